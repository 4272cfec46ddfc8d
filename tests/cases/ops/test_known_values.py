"""Operators that PyTorch lacks, on values worked out by other means."""

import numpy as np
import pytest

import cases
from cases import Case
from cases.tensor import Tensor


def given(values, dtype="float32"):
    return Tensor(dtype, np.shape(values), values=tuple(np.ravel(values).tolist()))


def expectation(op, *inputs, **attrs):
    case = Case(op, inputs, attrs)
    return cases.expect(case, cases.make_inputs(case))


PROBABILITIES = [[0.125, 0.5, 0.0625, 0.25, 0.0625]]


@pytest.mark.parametrize(
    ("k", "p", "min_p", "left"),
    [
        (0, 1, 0, [0, 1, 2, 3, 4]),
        (2, 1, 0, [1, 3]),
        (4, 1, 0, [0, 1, 2, 3]),
        (0, 0.8, 0, [0, 1, 3]),
        (0, 0, 0, [1]),
        (0, 1, 0.2, [0, 1, 3]),
        (0, 1, 1, [1]),
    ],
)
def test_sampling_takes_the_luckiest_token_that_the_filters_leave(k, p, min_p, left):
    q = [[0.1, 1, 0.01, 0.3, 0.001]]
    inputs = given(PROBABILITIES), given([k], "int32"), given([p]), given(q), given([min_p])
    sampling = expectation("top_k_top_p_sample", *inputs, input_is_logits=False)
    token = max(left, key=lambda at: PROBABILITIES[0][at] / q[0][at])
    filtered = np.where(np.isin(range(5), left), PROBABILITIES, 0).astype(np.float32)
    assert sampling.judge([np.array([token]), filtered]).status == "pass"
    assert sampling.judge([np.array([(token + 1) % 5]), filtered]).status == "wrong"
    assert sampling.judge([np.array([token]), np.roll(filtered, 1)]).status == "wrong"


def test_fractal_nz_keeps_each_block_of_columns_together():
    blocks = np.zeros((2, 2, 16, 8), np.float32)
    for row, column in np.ndindex(17, 9):
        blocks[column // 8, row // 16, row % 16, column % 8] = 1 + row * 9 + column
    matrix = 1 + np.arange(17 * 9, dtype=np.float32).reshape(17, 9)
    assert expectation("to_nz", given(matrix)).judge([blocks]).status == "pass"
    assert expectation("from_nz", given(blocks), rows=17, columns=9).judge([matrix]).status == "pass"


@pytest.mark.parametrize("transposed", [False, True])
def test_int4_factors_come_eight_to_a_word_with_the_first_lowest(transposed):
    def packed(matrix):
        words = [sum((int(n) & 15) << 4 * at for at, n in enumerate(row)) for row in matrix]
        return given(np.array(words, np.uint32).view(np.int32)[:, None], "int32")

    a, b = np.random.default_rng(4).integers(-8, 8, (2, 8, 8))
    inputs = packed(a), packed(b.T if transposed else b), given([0.5])
    product = expectation("quant_matmul_int4", *inputs, transposed=transposed, output_dtype="float32")
    assert product.judge([(a @ b / 2).astype(np.float32)]).status == "pass"
    assert product.judge([(a @ b.T / 2).astype(np.float32)]).status == "wrong"
