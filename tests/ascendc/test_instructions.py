"""Each form of the basic API, against numpy."""

import numpy as np
import pytest
from ml_dtypes import bfloat16

from tests.ascendc.compiled import on_tiles, zero_outside

random = np.random.default_rng(1)
X, Y = random.normal(0, 2, (2, 256)).astype(np.float32)
H, G = X.astype(np.float16), Y.astype(np.float16)
WHOLE = (X * 20000).astype(np.int32)
PLACE = np.arange(256)
ORDER = np.argsort(-X[:160], kind="stable")
RUNS = X[:64].reshape(2, 32)
ALL_HALVES = np.arange(0, 1 << 16, 9, dtype=np.uint16).view(np.float16)
# Ties, subnormals, and both ends of each range.
EDGES = np.float32(
    [
        *X,
        1 + 2**-11,
        1 + 3 * 2**-11,
        1 + 2**-8,
        65519,
        65520,
        2**-25,
        3e-8,
        6.1e-5,
        3.4e38,
        1e-40,
        -0.0,
        np.inf,
    ]
)


def floats(*parts):
    return np.hstack(parts).astype(np.float32)


with np.errstate(over="ignore"):
    CASES = {
        "add": ([X, Y], X + Y),
        "add_by_operator": ([X, Y], X + Y),
        "divide_by_pointer": ([H, G], H / G),
        "muls_half": ([H], H * np.float16(0.3)),
        "shift_right": ([WHOLE], WHOLE >> 3),
        "leading_lanes": ([X, Y], zero_outside(X - Y[PLACE % 64], PLACE % 64 < 10)),
        "lanes_by_bits": ([H], zero_outside(abs(H), PLACE % 2 == 0)),
        "block_strides": ([X], X.reshape(-1, 8)[::2] + 1),
        "mask_as_state": ([X], zero_outside(X + 1, PLACE % 64 // 8 == 1)),
        "counter_mode": ([X, Y], zero_outside(X * Y, PLACE < 150)),
        "copy_in_counter_mode": ([X], np.tile(X[:80], 3)),
        "repeats_wrap": ([X], zero_outside(X + 1, PLACE < 64)),
        "add_relu": ([X, Y], np.maximum(X + Y, 0)),
        "sub_relu_cast": ([X, Y], np.maximum(X - Y, 0).astype(np.float16)),
        "axpy_mixed": ([H], floats(H * 2)),
        "cast_floor": ([X], np.floor(X).astype(np.int32)),
        "cast_bfloat16": ([X], X.astype(bfloat16)),
        "cast_saturates": ([WHOLE], WHOLE.clip(-32768, 32767).astype(np.int16)),
        "cast_scaled": ([WHOLE], (WHOLE / 4).astype(np.float16)),
        "int4_and_back": ([H * 3], np.rint(H * 3).clip(-8, 7)),
        "select_smaller": ([X, Y], np.minimum(X, Y)),
        "select_scalar": ([H], np.where(H > 0, H, 7)),
        "select_same_bits": ([X, Y], zero_outside(np.where((X < Y)[PLACE % 64], X, Y), PLACE < 200)),
        "select_by_register": ([X, Y], np.maximum(X, Y)[:64]),
        "reduce_sum": ([np.rint(X)], floats([np.rint(X[:201]).sum()] * 2)),
        "reduce_max_index": ([X], floats(X.max(), X.argmax())),
        "reduce_repeats": ([np.rint(X)], np.rint(X).reshape(4, 64)[:, :50].sum(1)),
        "index_of_each_repeat": (
            [H],
            np.uint16([[row.argmin(), row.min().view(np.uint16)] for row in H.reshape(2, 128)]),
        ),
        "reduce_blocks": ([X], X.reshape(-1, 8).max(1)),
        "reduce_pairs": ([X], X[::2] + X[1::2]),
        "spread": ([X], X[:16].repeat(8)),
        "count_up": ([H], (PLACE + 5).astype(np.float16)),
        "reverse": ([X], X[::-1]),
        "swap_blocks": ([X], X[:128].reshape(8, 2, 8)[:, ::-1]),
        "odd_elements": ([X], floats(X[1::2], 128)),
        "positive_elements": ([X], floats(X[X > 0], (X > 0).sum())),
        "transpose_square": ([H], H.reshape(16, 16).T),
        "transpose_rows": ([X], X.reshape(16, 16).T),
        "channels_last": ([X], X.reshape(2, 4, 32).transpose(0, 2, 1)),
        "copy_every_second_block": ([X], X.reshape(-1, 8)[::2]),
        "sort_with_places": ([X[:160]], floats(X[ORDER], ORDER)),
        "merge_until_one_ends": ([X, Y], floats((RUNS.min(1).max() <= RUNS).sum(1))),
        "extreme_of_all_repeats": ([X], floats(X.max(), X.argmax())),
        "gather_with_mask": ([H], zero_outside(H, PLACE % 128 < 100)),
        "dequantised_relu": ([WHOLE], np.maximum(WHOLE / 4, 0).astype(np.float16)),
        "raw_instructions": ([X], X * X + 1),
        "scalar_halves": ([EDGES], EDGES.astype(np.float16)),
        "scalar_bfloats": ([EDGES], EDGES.astype(bfloat16)),
        "scalar_widening": ([ALL_HALVES], ALL_HALVES.astype(np.float32)),
    }


@pytest.mark.parametrize("name", CASES)
def test_an_instruction_gives_exactly_what_numpy_does(name):
    inputs, expected = CASES[name]
    result = on_tiles("instructions", name, inputs, expected)
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(result.astype(np.float64), expected.astype(np.float64))


@pytest.mark.parametrize(
    "name", ["add_relu", "sub_relu_cast", "axpy_mixed", "cast_scaled", "count_up", "reduce_sum"]
)
def test_an_instruction_of_several_steps_needs_no_barrier_from_the_compiler(name):
    inputs, expected = CASES[name]
    np.testing.assert_array_equal(on_tiles("instructions", name, inputs, expected, auto_sync=False), expected)
