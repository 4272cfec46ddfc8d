"""The generators of element-wise operators reach the faults that real libraries have had."""

import numpy as np
import pytest

import cases
from cases.ops.division import _real_power, power
from cases.references.approx import Approx
from cases.references.precision import SINGLE


def clamp_missing_bound_is_zero(inputs, attrs):
    return np.minimum(np.maximum(inputs[0], attrs.get("min", 0)), attrs.get("max", 0))


def nan_of_second_operand_dropped(pick):
    return lambda inputs, attrs: np.where(np.isnan(inputs[1]), inputs[0], pick(*inputs))


def ties_round_away_from_zero(inputs, attrs):
    x = inputs[0].astype(np.float64)
    return np.trunc(x + np.copysign(0.5, x)).astype(inputs[0].dtype)


@pytest.mark.parametrize(
    ("op", "faulty"),
    [
        ("clamp", clamp_missing_bound_is_zero),
        ("maximum", nan_of_second_operand_dropped(np.maximum)),
        ("minimum", nan_of_second_operand_dropped(np.minimum)),
        ("round", ties_round_away_from_zero),
        ("le", lambda inputs, attrs: np.less(*inputs)),
    ],
)
def test_a_fault_only_in_float16_is_found_within_300_cases(op, faulty):
    symptoms = set()
    for case in cases.Generation(op, seed=3, count=300, max_elements=2000).cases():
        if {tensor.dtype for tensor in case.tensors} == {"float16"} and (op != "clamp" or case.attrs):
            inputs = cases.make_inputs(case)
            verdict = cases.expect(case, inputs).judge([np.asarray(faulty(inputs, case.attrs))])
            symptoms.add(verdict.symptom)
    assert "" in symptoms  # the fault is not in every case
    assert symptoms - {"", "dtype", "shape"}


def test_the_quick_power_is_numpys():
    numbers = np.array([0, 0.5, 1, 2, 2.5, 3, 2.0**53 + 2, np.inf, np.nan])
    base, exponent = np.meshgrid(*[np.concatenate([numbers, -numbers])] * 2)
    with np.errstate(all="ignore"):
        got, wanted = _real_power(base, exponent), np.power(base, exponent)
    np.testing.assert_allclose(got, wanted, rtol=1e-15)
    assert (np.signbit(got) == np.signbit(wanted))[~np.isnan(wanted)].all()


def test_a_square_of_what_may_be_zero_keeps_a_tight_bound():
    x = Approx(np.array([0.0, 1e-9, 2.0]), SINGLE, carried=1e-3)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(power(x, x.lift(2.0)).errors, [1e-6, 1e-6, 4e-3], rtol=0.01)
