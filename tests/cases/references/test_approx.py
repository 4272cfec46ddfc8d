"""The error of a formula covers what float32 arithmetic makes of it, and little more."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cases import maths, sums
from cases.references.approx import Approx
from cases.references.precision import SINGLE

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

# Each step over Approx, and the same over float32 arrays.
STEPS = [
    (lambda a, b: a + b, np.add),
    (lambda a, b: b - a, lambda a, b: b - a),
    (lambda a, b: a * b, np.multiply),
    (lambda a, b: b / a, lambda a, b: b / a),
    (lambda a, b: a / b, np.divide),
    (lambda a, b: a * 0.1, lambda a, b: a * 0.1),
    (maths.maximum, np.maximum),
    (lambda a, b: maths.exp(a), lambda a, b: np.exp(a)),
    (lambda a, b: maths.log(a), lambda a, b: np.log(a)),
    (lambda a, b: maths.tanh(a), lambda a, b: np.tanh(a)),
    (lambda a, b: maths.sigmoid(a), lambda a, b: 1 / (1 + np.exp(-a))),
    (lambda a, b: maths.sigmoids(a)[1], lambda a, b: 1 / (1 + np.exp(a))),
    (lambda a, b: maths.expm1(a), lambda a, b: np.expm1(a)),
    (lambda a, b: maths.log1p(a), lambda a, b: np.log1p(a)),
    (lambda a, b: maths.sqrt(abs(a)), lambda a, b: np.sqrt(abs(a))),
    (lambda a, b: maths.step(np.floor, a), lambda a, b: np.floor(a)),
    (lambda a, b: maths.where(a > b, a, -b), lambda a, b: np.where(a > b, a, -b)),
    (lambda a, b: a - sums.mean(a, 1, keepdims=True), lambda a, b: a - a.mean(1, keepdims=True)),
    (lambda a, b: a - sums.smallest(a, 0, keepdims=True), lambda a, b: a - a.min(0, keepdims=True)),
    (sums.matmul, np.matmul),
]


def exact(*values):
    return Approx.of_input(np.array(values, np.float32), "float32", SINGLE)


@settings(max_examples=400, derandomize=True, database=None, deadline=None)
@given(st.lists(st.sampled_from(STEPS), min_size=1, max_size=4), st.integers(0, 999))
def test_float32_stays_within_the_error(steps, seed):
    plain, other = np.random.default_rng(seed).normal(0, 3, (2, 8, 8)).astype(np.float32)
    approx, operand = (Approx.of_input(array, "float32", SINGLE) for array in (plain, other))
    for on_approx, on_plain in steps:
        approx, plain = on_approx(approx, operand), on_plain(plain, other)
    same = (plain == approx.value) | (np.isnan(plain) & np.isnan(approx.value)) | np.isnan(approx.errors)
    assert (same | (abs(plain - approx.value) <= approx.errors)).all()


@pytest.mark.parametrize("name", ["expm1", "log", "log1p", "sqrt", "rsqrt", "normal_cdf"])
def test_a_slope_covers_both_ends_of_the_error_and_little_more(name):
    rng, f = np.random.default_rng(0), getattr(maths, name)
    value = rng.uniform(0.01, 4, 3000)
    error = value * 10 ** rng.uniform(-7, -0.5, value.size)
    y, low, high = (f(Approx(value + side * error, SINGLE)) for side in (0, -1, 1))
    moved = np.maximum(abs(low.value - y.value), abs(high.value - y.value))
    passed = f(Approx(value, SINGLE, error)).carried - (0 if y.carried is None else y.carried)
    assert (moved <= passed * 1.00001).all()
    assert (passed <= moved * (1.25 if name == "normal_cdf" else 1.002)).all()


def test_cancellation_keeps_the_error_of_the_terms():
    x = exact(1000.1)
    assert 0.03 < (x * x - 1000200).errors[0] < 0.5


def test_an_overflowing_intermediate_admits_anything_but_a_true_infinity_does_not():
    x = exact(1e30, np.inf, 2)
    assert np.isnan(maths.sqrt(x * x).errors).tolist() == [True, False, False]


def test_an_unsure_comparison_admits_either_branch():
    x = exact(3, 4)
    chosen = maths.where(x / 3 * 3 > 3, 10.0, 0.0)
    assert chosen.errors[0] >= 10
    assert chosen.errors[1] < 1e-5


def test_moving_data_moves_its_errors():
    x = exact(1, 1000) * 3.3
    joined = maths.concatenate([x[::-1], exact(5)])
    assert joined.errors.tolist() == [x.errors[1], x.errors[0], 0]
