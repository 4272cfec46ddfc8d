"""Judging small cases as one must give what judging each alone does."""

from dataclasses import replace

import numpy as np
import pytest

import cases
from cases import Case, Generation, Tensor
from cases.judging.evidence import unchecked
from cases.judging.rules import ELEMENT_BY_ELEMENT
from cases.judging.together import together

POINTWISE = [op for op in cases.operators() if cases.specs()[op].pointwise]


def made(op, count, **settings):
    todo = list(Generation(op, 3, count, max_elements=128, **settings).cases())
    return todo, [cases.make_inputs(case) for case in todo]


def bounds(target):
    return np.zeros(target.value.size) if target.bound is None else target.bound


@pytest.mark.parametrize("op", POINTWISE)
def test_an_elements_value_and_bound_do_not_depend_on_its_neighbours(op):
    todo, inputs = made(op, 120)
    groups = list(together(todo, inputs))
    assert groups
    for group in groups:
        for at, start in zip(group.members, group.starts, strict=True):
            alone = cases.expect(todo[at], inputs[at]).expected
            for own, joint in zip(alone, group.expectation.expected, strict=True):
                part, case = slice(start, start + own.value.size), todo[at].describe()
                assert own.dtype == joint.dtype
                assert np.array_equal(own.value, joint.value[part], equal_nan=True), case
                assert np.allclose(bounds(own), bounds(joint)[part], 1e-9, 0, equal_nan=True), case


def corrupted(output, rng):
    """Right, slightly off, far off in one element, or of another form."""
    output, way = output.copy(), rng.integers(8)
    if way < 3 and output.size:
        at = rng.integers(output.size)
        output.flat[at] = (output.flat[at] * 1.002, output.flat[at] + 7, 0)[way]
    return [[output], [output.astype(np.int16)], [output[None]], [output, output], []][
        rng.integers(20) // 16 * way % 5
    ]


@pytest.mark.parametrize("rule", sorted(ELEMENT_BY_ELEMENT))
@pytest.mark.parametrize("op", ["sigmoid", "tan", "div", "lt"])
@np.errstate(all="ignore")
def test_the_same_cases_pass_with_the_same_error_ratios(op, rule):
    todo, inputs = made(op, 160, rule=cases.parse_rule(rule))
    alone = [cases.expect(*pair) for pair in zip(todo, inputs, strict=True)]
    rng = np.random.default_rng(0)
    outputs = [
        corrupted(one.expected[0].value.astype(one.expected[0].dtype).reshape(one.expected[0].shape), rng)
        if one.expected
        else None
        for one in alone
    ]
    seen = set()
    for group in together(todo, inputs):
        passes = group.passes(outputs)
        for at in group.members:
            verdict = alone[at].judge(outputs[at])
            seen.add(at in passes)
            if at in passes:
                assert (verdict.status, verdict.error_ratio) == ("pass", pytest.approx(passes[at]))
            else:
                assert verdict.status != "pass" or unchecked(alone[at].expected[0], alone[at].rule(0)).any()
    assert seen == {True, False}


@pytest.mark.parametrize("rule", sorted(set(cases.RULE_NAMES) - ELEMENT_BY_ELEMENT))
def test_a_rule_that_weighs_the_whole_output_judges_each_case_alone(rule):
    assert not list(together(*made("sigmoid", 40, rule=cases.parse_rule(rule))))


def test_one_long_integer_does_not_loosen_its_neighbours():
    case = Case("log", (Tensor("int64", (2,), values=(0, 2**40 + 1)),))
    expectation = cases.expect(case, cases.make_inputs(case))
    assert expectation.judge([np.float32([5, 40 * np.log(2)])]).status == "wrong"
    assert expectation.judge([np.float32([-np.inf, 40 * np.log(2)])]).status == "pass"


def test_calls_that_differ_in_more_than_shapes_and_values_are_not_joined():
    plain = Case("add", (Tensor("float32", (4,)),) * 2, {"alpha": 1})
    others = [
        replace(plain, attrs={"alpha": 2}),
        replace(plain, precision="float16"),
        replace(plain, rule=cases.parse_rule("allclose")),
        replace(plain, invalid=True),
        replace(plain, inputs=(Tensor("float32", (4,)), Tensor("float16", (4,)))),
        replace(plain, inputs=(Tensor("float32", (4,)), Tensor("float32", ()))),
    ]
    todo = [plain] * 3 + others
    groups = together(todo, [cases.make_inputs(case) for case in todo])
    assert [group.members for group in groups] == [[0, 1, 2]]
