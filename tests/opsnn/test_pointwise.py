"""What generated cases seldom reach in the element-wise kernels: all of float32, and hard arguments."""

import math

import numpy as np
import pytest

import cases
import opsnn
from cases import Case, Tensor

FUNCTIONS = [name for name, spec in cases.specs().items() if spec.family == "maths" and len(spec.inputs) == 1]
INT32 = np.iinfo(np.int32)


def run(op, *inputs, **attrs):
    return opsnn.run(op, list(inputs), attrs)[0]


def verdict(op, *inputs):
    case = Case(op, tuple(Tensor(x.dtype.name, x.shape) for x in inputs), {})
    return cases.expect(case, inputs).judge([run(op, *inputs)])


def every_magnitude(count, seed=0):
    return np.random.default_rng(seed).integers(0, 2**32, count, np.uint32).view(np.float32)


@pytest.mark.parametrize("op", FUNCTIONS)
def test_a_function_is_within_its_bound_over_all_of_float32(op):
    near_one = 1 + np.arange(-200, 200, dtype=np.float32) * np.float32(2**-24)
    dense = np.linspace(-12, 12, 40_000, dtype=np.float32)
    found = verdict(op, np.concatenate([every_magnitude(40_000), dense, near_one, -near_one]))
    assert found.status == "pass", found.message


@pytest.mark.parametrize("op", ["sin", "cos", "tan"])
def test_angles_next_to_a_multiple_of_a_right_angle_keep_their_precision(op):
    closest = 16367173 * 2.0**72  # of all float32s
    multiples = np.arange(1, 20_000) * (math.pi / 2)
    found = verdict(op, np.array([closest, closest * 2, *multiples], np.float32))
    assert found.status == "pass", found.message


def test_integer_division_is_exact_beyond_what_float32_holds():
    rng = np.random.default_rng(1)
    edges = [INT32.min, INT32.min + 1, INT32.max, INT32.max - 1, 2**24 + 1, 1, -1, 2, 3, -7]
    drawn = rng.integers(INT32.min, INT32.max, 200) >> rng.integers(0, 28, 200) | 1
    y = np.array([*edges, *drawn], np.int32)
    x = y[:, None]
    wide = x.astype(np.int64)
    assert np.array_equal(run("floor_divide", x, y), (wide // y).astype(np.int32))
    assert np.array_equal(run("remainder", x, y), wide % y)
    assert np.array_equal(run("fmod", x, y), np.fmod(wide, y))
    truncated = (wide - np.fmod(wide, y)) // y
    assert np.array_equal(run("div", x, y, rounding_mode="trunc"), truncated.astype(np.int32))


def test_fmod_of_reals_is_exact_for_any_quotient():
    x, y = every_magnitude(20_000), every_magnitude(20_000, seed=1)
    y[~(np.abs(y) > 2**-126)] = 3
    with np.errstate(invalid="ignore"):
        assert np.array_equal(run("fmod", x, y), np.fmod(x, y), equal_nan=True)


@pytest.mark.parametrize("op", ["pow", "atan2"])
def test_every_pair_of_special_operands(op):
    sizes = np.array([0, 0.5, 1, 2, 3, 2.5, np.inf, np.nan], np.float32)
    operands = np.concatenate([sizes, -sizes])
    found = verdict(op, operands[:, None], operands)
    assert found.status == "pass", found.message


def test_a_scalar_tensor_wraps_into_the_dtype_of_the_other_operand():
    assert run("maximum", np.array([50, 7], np.int8), np.array(300, np.int32)).tolist() == [50, 44]


def test_quantize_rounds_ties_to_even_before_it_adds_the_zero_point():
    x, scale, zero = np.float32([1, 3, -1, 900]), np.float32([2]), np.int32([1])
    assert run("quantize", x, scale, zero).tolist() == [1, 3, 1, 127]


def test_foreach_is_one_launch_whatever_the_scalars():
    tensors = [np.ones(size, np.float16) for size in (3, 0, 70_000, 1)]
    results = opsnn.run("foreach_mul", [tensors], {"scalars": [2, 3, 4.5, 5]})
    assert [y.astype(float).sum() for y in results] == [6, 0, 315_000, 5]
    assert opsnn.last_report()["launches"] == 1


def test_gelu_keeps_its_digits_in_the_tail_and_the_sign_of_zero():
    x = np.linspace(-8, 6, 5000, dtype=np.float32)
    exact = [float(each) * math.erfc(-float(each) / math.sqrt(2)) / 2 for each in x]
    np.testing.assert_allclose(run("gelu", x), exact, rtol=2e-6)
    assert np.signbit(run("gelu", np.float32([0, -0.0, -30]))).tolist() == [False, True, True]
