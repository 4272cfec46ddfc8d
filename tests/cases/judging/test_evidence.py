"""A pass is evidence: an output that could be all zeros, or a quarter too large, does not pass."""

from dataclasses import replace

import numpy as np
import pytest

import cases
from cases import Case, Generation, Tensor
from cases.conventions import Conventions
from cases.dtypes import is_float, limits

FLUSHING = Conventions(flushes_subnormals=True)
LONG_SOFTMAX = Case("softmax", (Tensor("float16", (2, 60_000), range=(-0.5, 0.5)),), {"dim": -1})


def expectation_of(case):
    return cases.expect(case, cases.make_inputs(case))


@np.errstate(all="ignore")
def right_outputs(expectation):
    return [one.value.astype(one.dtype).reshape(one.shape) for one in expectation.expected]


def corruptions(output):
    """Those that differ from the right output."""
    larger = output.astype(np.float64) * 1.25
    if not is_float(output.dtype.name):
        larger = np.where(np.abs(larger) < limits(output.dtype.name).high, larger, 0)
    for wrong in (np.zeros_like(output), np.asarray(larger).astype(output.dtype)):
        if not np.array_equal(wrong.astype(np.float64), output.astype(np.float64), equal_nan=True):
            yield wrong


@np.errstate(all="ignore")
def test_no_operator_passes_a_corrupt_output_and_few_cases_are_skipped():
    total = skipped = 0
    for op in cases.specs():
        for case in Generation(op, seed=5, count=16, max_elements=600).cases():
            expectation = expectation_of(case)
            right = right_outputs(expectation)
            total += 1
            skipped += expectation.judge(right).status != "pass"
            for at, output in list(enumerate(right))[:6]:
                for wrong in corruptions(output):
                    verdict = expectation.judge([*right[:at], wrong, *right[at + 1 :]])
                    assert verdict.status != "pass", (case.describe(), at)
    assert skipped <= 0.02 * total


@pytest.mark.parametrize("op", ["sigmoid", "mul", "exp", "gelu"])
def test_cases_judged_together_need_the_same_evidence(op):
    todo = [
        Case(op, (Tensor("float32", (3,), constant=value),) * len(cases.specs()[op].inputs))
        for value in (1, -95, 1e-20, 1e-40, -7, 0, -200, 2)
    ]
    alone = [expectation_of(case) for case in todo]
    outputs = [right_outputs(one) for one in alone]
    [group] = cases.together(todo, [cases.make_inputs(case) for case in todo])
    passing = {at for at, one in enumerate(alone) if one.judge(outputs[at]).status == "pass"}
    assert set(group.passes(outputs)) == passing != set(range(len(todo)))


def test_well_checked_outputs_do_not_vouch_for_an_unchecked_one():
    parameter = Tensor("float32", (1,), constant=1.5)
    case = Case("layer_norm_moments", (Tensor("float32", (40, 1), constant=1e11), parameter, parameter))
    expectation = expectation_of(case)
    y, mean, variance = right_outputs(expectation)
    verdict = expectation.judge([y + 999, mean, variance])
    assert verdict.status == "skipped" and verdict.message.startswith("output 0: ill-conditioned")
    assert expectation.judge([y, mean * 2, variance]).status == "wrong"


def test_float16_subnormals_must_be_right_unless_flushing_is_declared():
    zeros = [np.zeros((2, 60_000), np.float16)]
    assert expectation_of(LONG_SOFTMAX).judge(zeros).status == "wrong"
    assert expectation_of(replace(LONG_SOFTMAX, conventions=FLUSHING)).judge(zeros).status == "skipped"


@pytest.mark.parametrize("op", ["relu", "abs", "mul"])
@pytest.mark.parametrize(("dtype", "subnormal"), [("float16", 2.0**-16), ("float32", 2.0**-130)])
@pytest.mark.parametrize(("factor", "passes"), [(1, True), (0, True), (0.5, False), (2, False), (-1, False)])
def test_a_flushed_result_is_right_or_zero_and_nothing_between(op, dtype, subnormal, factor, passes):
    inputs = Tensor(dtype, (2,), values=(1, subnormal)), Tensor(dtype, (2,), constant=1)
    case = Case(op, inputs[: 1 + (op == "mul")], conventions=FLUSHING)
    verdict = expectation_of(case).judge([np.array([1, subnormal * factor], dtype)])
    assert (verdict.status == "pass") == passes
