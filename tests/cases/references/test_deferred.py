"""A formula means the same when its steps are put off, however a user writes it."""

import numpy as np
import pytest

from cases import Approx, maths
from cases.references import tiles
from cases.references.deferred import Deferred, deferred_input
from cases.references.precision import SINGLE


def function_of_a_loop_variable(x):
    y = x
    for power in (1, 3, 5):
        y = y + maths.apply(lambda value: value**power, x)  # noqa: B023
    return y


def function_of_a_whole_array(x):
    weights = np.linspace(1, 2, x.shape[-1])
    return maths.apply(lambda value: value * weights, x)


def array_that_is_overwritten(x):
    y, weights = x, np.ones(x.shape[-1], np.int64)
    for _ in range(3):
        y = y + x * weights + x * x.like(weights)
        weights *= 2
    return y


def long_iteration(x):
    y = x
    for _ in range(300):
        y = y * 0.5 + x
    return y


def operands_by_name(x):
    return maths.where(x > 0, chosen=x, otherwise=x * 2)


@pytest.mark.parametrize(
    "formula",
    [
        function_of_a_loop_variable,
        function_of_a_whole_array,
        array_that_is_overwritten,
        long_iteration,
        operands_by_name,
    ],
)
def test_a_formula_gives_what_it_gives_at_once(formula, monkeypatch):
    monkeypatch.setattr(tiles, "CHUNK", 16)
    array = np.linspace(-2, 2, 3 * 37, dtype=np.float32).reshape(3, 37)
    x = deferred_input(array, "float32", SINGLE)
    assert isinstance(x, Deferred)
    got, expected = formula(x), formula(Approx.of_input(array, "float32", SINGLE))
    np.testing.assert_allclose(got.value, expected.value, rtol=1e-12)
    np.testing.assert_allclose(got.errors, expected.errors, rtol=1e-6)
