import numpy as np
import pytest
from numpy.testing import assert_array_equal

import npu
from npu import Compare, RoundMode, bfloat16, float16, float32, int8, int16, int32, int64, uint8
from tests.npu.bench import in_ub

RNG = np.random.default_rng(0)
SPECIAL = [0.0, -0.0, np.inf, -np.inf, np.nan, 1e-40, -1.5, 2.5, 65504, 3e38]
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def sample(dtype, shape=(3, 77)):
    if not dtype.is_float:
        limits = np.iinfo(dtype.numpy)
        return RNG.integers(limits.min, limits.max, shape, dtype.numpy)
    x = RNG.normal(0, 30, shape)
    x.flat[RNG.choice(x.size, len(SPECIAL), replace=False)] = SPECIAL
    return x.astype(dtype.numpy)


def apply(instruction, result, *inputs, **options):
    rows, width = (1, *inputs[0].shape)[-2:]
    return in_ub(lambda *t: instruction(*t, width, rows, **options), inputs, (result, inputs[0].shape))


@pytest.mark.parametrize("dtype", [float16, float32, int16, int32], ids=str)
@pytest.mark.parametrize(
    ("ours", "numpys"),
    [
        (npu.add, np.add),
        (npu.sub, np.subtract),
        (npu.mul, np.multiply),
        (npu.maximum, np.maximum),
        (npu.minimum, np.minimum),
    ],
)
def test_arithmetic_is_ieee_and_integers_wrap(ours, numpys, dtype):
    a, b = sample(dtype), sample(dtype)
    assert_array_equal(apply(ours, dtype, a, b), numpys(a, b))


@pytest.mark.parametrize(("ours", "numpys"), [(npu.exp, np.exp), (npu.ln, np.log), (npu.sqrt, np.sqrt)])
def test_functions_are_within_an_ulp_and_a_half(ours, numpys):
    anything = RNG.integers(0, 2**32, 8000, np.uint32).view(np.float32)
    x = np.concatenate([anything, RNG.uniform(-105, 90, 6000), RNG.uniform(0.5, 2, 6000), SPECIAL]).astype(
        "f"
    )
    got, exact = apply(ours, float32, x), numpys(x.astype(float))
    finite = np.isfinite(exact.astype("f"))
    assert_array_equal(got[~finite], exact.astype("f")[~finite])
    assert np.max(abs(got - exact)[finite] / np.spacing(abs(exact).astype("f"))[finite]) < 1.5


def test_reciprocal_has_about_nine_bits():
    x = RNG.uniform(1, 100, 1000).astype("f")
    assert 1e-3 < abs(apply(npu.reciprocal, float32, x) * x - 1).max() < 2.1e-3


def test_relu_keeps_nan():
    x = sample(float32)
    assert_array_equal(apply(npu.relu, float32, x), np.maximum(x, 0))


@pytest.mark.parametrize(
    ("source", "result"),
    [
        (float32, float16),
        (float32, bfloat16),
        (bfloat16, float32),
        (float16, float32),
        (int8, float16),
        (uint8, float16),
        (int32, float32),
        (int32, int16),
        (int32, int64),
        (int64, int32),
        (int64, float32),
    ],
    ids=str,
)
def test_casts_agree_with_numpy(source, result):
    x = sample(source)
    assert_array_equal(apply(npu.cast, result, x).astype(float), x.astype(result.numpy).astype(float))


@pytest.mark.parametrize(
    ("mode", "whole", "steps"),
    [
        (RoundMode.RINT, [2, -2, 2, -2], [2, -2, 2, -2]),
        (RoundMode.ROUND, [3, -3, 2, -2], [3, -3, 2, -2]),
        (RoundMode.FLOOR, [2, -3, 1, -2], [2, -3, 1, -2]),
        (RoundMode.CEIL, [3, -2, 2, -1], [3, -2, 2, -1]),
        (RoundMode.TRUNC, [2, -2, 1, -1], [2, -2, 1, -1]),
    ],
)
def test_round_modes(mode, whole, steps):
    x = np.float32([2.5, -2.5, 1.75, -1.75])
    assert apply(npu.cast, int32, x, mode=mode).tolist() == whole
    assert apply(npu.cast, float32, x, mode=mode).tolist() == whole
    base = np.copysign(np.float32(1024), x)  # where float16 steps by one
    assert (apply(npu.cast, float16, base + x, mode=mode) - base).tolist() == steps


def test_floats_clamp_to_integers():
    assert apply(npu.cast, int8, np.float16([300, -300, np.nan, np.inf])).tolist() == [127, -128, 0, 127]
    assert apply(npu.cast, int32, np.float32([3e9, -3e9])).tolist() == [2**31 - 1, -(2**31)]


def test_saturation_mode():
    def saturating_add(*arguments):
        npu.set_saturation(True)
        npu.add(*arguments)
        npu.set_saturation(False)

    halves, shorts = np.float16([6e4, -6e4, np.nan]), np.int16([30000, -30000, 1])
    assert apply(saturating_add, float16, halves, halves).tolist() == [65504, -65504, 0]
    assert apply(saturating_add, int16, shorts, shorts).tolist() == [32767, -32768, 2]


@pytest.mark.parametrize("dtype", [float16, float32], ids=str)
@pytest.mark.parametrize("mode", Compare)
def test_compare_and_select(mode, dtype):
    def body(dst, a, b):
        mask = npu.local(uint8, 3 * 32)
        npu.compare(mask, a, b, mode, 77, 3)
        npu.select(dst, mask, a, 7.0, 77, 3)

    a, b = sample(dtype).round(-1), sample(dtype).round(-1)
    test = [np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal][mode]
    assert_array_equal(in_ub(body, [a, b], (dtype, a.shape)), np.where(test(a, b), a, 7))


@pytest.mark.parametrize("by", [0, 5, 31, 32])
def test_shifts(by):
    x = sample(int32, (40,))
    assert_array_equal(in_ub(lambda d, s: npu.shift_right(d, s, by, 40), [x], (int32, (40,))), x >> by)
    assert_array_equal(in_ub(lambda d, s: npu.shift_left(d, s, by, 40), [x], (int32, (40,))), x << by)


def test_an_instruction_leaves_the_rest_of_its_last_block_alone():
    def body(dst):
        npu.duplicate(dst, 1, 16)
        npu.adds(dst, dst, 2, 3)

    assert in_ub(body, [], (float32, (16,))).tolist() == [3] * 3 + [1] * 13


def test_block_strides():
    x = np.arange(64, dtype="f")
    got = in_ub(lambda d, s: npu.copy(d, s.strided(8, 2), 30), [x], (float32, (30,)))
    assert_array_equal(got, x.reshape(8, 8)[::2].ravel()[:30])


@pytest.mark.parametrize("width", [1, 7, 64, 129, 3000])
def test_row_reductions_and_their_broadcast(width):
    def body(centred, sums, places, x):
        largest, blocks = npu.local(float32, 5), npu.local(float32, 40)
        npu.reduce_sum(sums, x, width, 5)
        npu.reduce_max(largest, x, width, 5, index=places)
        npu.brcb(blocks, largest, 5)
        npu.sub(centred, x, blocks.per_row(), width, 5)

    x = RNG.integers(-50, 50, (5, width)).astype("f")
    x[2, width // 2] = np.nan
    centred, sums, places = in_ub(body, [x], (float32, x.shape), (float32, (5,)), (int32, (5,)))
    assert_array_equal(centred, x - x.max(1, keepdims=True))
    assert_array_equal(sums, x.sum(1))
    assert_array_equal(places, x.argmax(1))


def test_a_float16_sum_overflows():
    x = np.full(100, 1000, np.float16)
    assert in_ub(lambda d, s: npu.reduce_sum(d, s, 100), [x], (float16, (1,)))[0] == np.inf


@pytest.mark.parametrize("dtype", [int8, int16, int32, int64], ids=str)
def test_gather_scatter_and_transpose(dtype):
    x, order = sample(dtype, (50,)), RNG.permutation(50).astype(np.int32)
    assert_array_equal(apply(npu.gather, dtype, x, order), x[order])
    assert_array_equal(apply(npu.scatter, dtype, x, order)[order], x)
    matrix = sample(dtype, (19, 35))
    assert_array_equal(in_ub(lambda d, s: npu.transpose(d, s, 35, 19), [matrix], (dtype, (35, 19))), matrix.T)


@pytest.mark.parametrize("width", [20, 500])
def test_sort_is_descending_and_stable(width):
    x = sample(float32, (2, width)).round(-1)
    values, places = in_ub(lambda *t: npu.sort(*t, width, 2), [x], (float32, x.shape), (int32, x.shape))
    assert_array_equal(places, np.lexsort((-x, ~np.isnan(x))))
    assert_array_equal(values, np.take_along_axis(x, places, 1))


def test_scalars_and_a_debugger_see_values_in_mid_kernel():
    seen = []

    def body(dst):
        npu.arange(dst, 5, 3)
        seen.append(repr(dst))
        dst.set_value(3, dst.get_value(2) * -2)

    assert in_ub(body, [], (int32, (4,))).tolist() == [5, 6, 7, -14]
    assert "[5 6 7 -- -- -- -- --]" in seen[0]


@pytest.mark.parametrize("debugging", [False, True])
def test_a_routine_runs_each_time_it_is_called(debugging):
    @npu.routine
    def double(x):
        npu.add(x, x, x, 1)
        if debugging:
            x.peek()

    def body(dst):
        npu.duplicate(dst, 1, 1)
        for _ in range(5):
            double(dst)

    assert in_ub(body, [], (float32, (1,)))[0] == 32


@pytest.mark.parametrize("mode", [RoundMode.ROUND, RoundMode.FLOOR, RoundMode.CEIL, RoundMode.TRUNC])
@pytest.mark.parametrize(
    ("source", "result"), [(int16, float16), (int32, float32), (int64, float32)], ids=str
)
def test_integers_round_to_floats_in_every_mode(source, result, mode):
    def expected(n):
        unit = 1 << max(0, abs(n).bit_length() - np.finfo(result.numpy).nmant - 1)
        down, up = n // unit * unit, -(-n // unit) * unit
        nearest = min((down, up), key=lambda m: (abs(m - n), -abs(m)))
        return {RoundMode.FLOOR: down, RoundMode.CEIL: up, RoundMode.ROUND: nearest}.get(
            mode, min(down, up, key=abs)
        )

    limits, tie = np.iinfo(source.numpy), 2 ** (np.finfo(result.numpy).nmant + 1) + 1
    x = np.array([*sample(source, 200), limits.min, limits.max, 0, -1, tie, -tie], source.numpy)
    assert [int(y) for y in apply(npu.cast, result, x, mode=mode)] == [expected(int(n)) for n in x]


def test_int4_packs_two_to_a_byte_and_clamps():
    x = np.float16([-9, -8, -0.6, 0, 1.5, 2.5, 7, 100])

    def body(packed, back, x):
        npu.cast_int4(packed, x, 8)
        npu.cast_int4(back, packed, 8)

    packed, back = in_ub(body, [x], (int8, (4,)), (float16, (8,)))
    assert (packed.tobytes().hex(), list(back)) == ("880f2277", [-8, -8, -1, 0, 2, 2, 7, 7])


@pytest.mark.parametrize("dtype", [int16, float16], ids=str)
def test_short_types_count_too(dtype):
    assert_array_equal(in_ub(lambda y: npu.arange(y, -3, 50), [], (dtype, (50,))), np.arange(-3, 47))


def test_a_gather_can_fetch_whole_blocks():
    x, offsets = np.arange(64, dtype="u4"), np.uint32([224, 0, 64])
    y = in_ub(lambda *t: npu.gather(*t, 3, by=npu.Indexing.BLOCKS), [x, offsets], (npu.uint32, (24,)))
    assert_array_equal(y.reshape(3, 8), x.reshape(8, 8)[[7, 0, 2]])
