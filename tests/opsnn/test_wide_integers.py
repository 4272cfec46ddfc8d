"""int64 by pairs of words, at the values where a carry or a sign passes from one to the other."""

import operator

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import opsnn

EDGES = [sign * 2**bit + off for sign in (1, -1) for bit in (0, 16, 31, 32, 62) for off in (-1, 0, 1)]
DRAWN = np.random.default_rng(0).integers(-(2**63), 2**63 - 1, 31)
NUMBERS = np.array([*EDGES, -(2**63), 2**63 - 1, 2**32 + 2**31, *DRAWN])
BINARY = {name: getattr(operator, name) for name in ("add", "sub", "mul", "lt", "le", "gt", "ge", "eq", "ne")}
BINARY |= {"maximum": np.maximum, "minimum": np.minimum, "bitwise_xor": operator.xor}


def run(op, *inputs, **attrs):
    return opsnn.run(op, list(inputs), attrs)[0]


@pytest.mark.parametrize("op", BINARY)
def test_every_pair_is_exact_and_wraps(op):
    assert_array_equal(run(op, NUMBERS[:, None], NUMBERS), BINARY[op](NUMBERS[:, None], NUMBERS))


@pytest.mark.parametrize(("op", "function"), [("neg", np.negative), ("abs", np.abs), ("sign", np.sign)])
def test_signs(op, function):
    assert_array_equal(run(op, NUMBERS), function(NUMBERS))


def test_products_and_sums_wrap():
    x = NUMBERS.reshape(8, 8)
    assert_array_equal(run("matmul", x, x.T), x @ x.T)
    assert_array_equal(run("cumsum", x, dim=1), x.cumsum(1))
    assert_array_equal(run("index_add", x[:1], np.zeros(8, int), x, dim=0, alpha=-3), x[:1] - 3 * x.sum(0))


def test_division_is_unsupported_and_never_done_in_one_word():
    with pytest.raises(NotImplementedError, match="int64"):
        run("floor_divide", NUMBERS, NUMBERS | 1)
