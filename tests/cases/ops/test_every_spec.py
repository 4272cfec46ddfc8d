"""What must hold for any operator's spec and generator."""

import json
from functools import cache
from itertools import chain

import numpy as np
import pytest

import cases
from cases import Case, Generation
from cases.explaining.shrinking import complexity

pytestmark = pytest.mark.parametrize("op", sorted(cases.specs()))
MOST = 2000
# Dropout is random, and PyTorch's avg_pool1d has no divisor.
NEVER_VARIED = {"scaled_dot_product_attention": {"dropout_p"}, "avg_pool1d": {"divisor_override"}}


@cache
def generated(op):
    return list(Generation(op, seed=11, count=64, max_elements=MOST).cases())


def test_cases_are_legal_and_small_enough(op):
    assert len(generated(op)) == 64
    assert cases.specs()[op].summary
    for case in generated(op):
        assert case.inferred[1] is None
        assert case.elements <= MOST


def test_every_attribute_varies(op):
    spec, first = cases.specs()[op], generated(op)[0]
    constant = set(spec.attrs)
    for case in chain(generated(op), Generation(op, 12, 200, max_elements=MOST, extra_attrs=True).cases()):
        values = spec.defaults | first.attrs, spec.defaults | case.attrs
        if not (constant := {name for name in constant if values[0][name] == values[1][name]}):
            break
    assert constant == NEVER_VARIED.get(op, set())


def test_a_case_written_down_reads_back_the_same(op):
    text = json.dumps({"cases": [case.to_json() for case in generated(op)]}, allow_nan=False)
    keys = [case.key for case in generated(op)]
    assert [Case.from_json(data).key for data in json.loads(text)["cases"]] == keys
    assert [case.key for case in cases.parse_suite(text.encode(), "all.json").cases] == keys


def test_the_reference_judges_most_cases_and_passes_itself(op):
    skipped = {}  # by cell, since a sequence repeats its values
    for case in generated(op):
        expectation = cases.expect(case, cases.make_inputs(case))
        if expectation.skip_reason:
            reason = expectation.skip_reason
            assert reason.status == "skipped" or "of subnormals" in reason.message, (case.describe(), reason)
            # Goals put an infinity into each input in turn, and one in a weight may reach every output.
            if not any(np.isinf(tensor.include).any() for tensor in case.tensors):
                skipped[case.cell] = case.describe()
            continue
        with np.errstate(all="ignore"):
            ideal = [t.value.astype(t.dtype).reshape(t.shape) for t in expectation.expected]
        verdict = expectation.judge(ideal)
        assert verdict.status == "pass", (case.describe(), verdict.message)
    assert len(skipped) <= 8, skipped


def test_a_dynamic_sequence_shares_its_signature(op):
    calls = generated(op)
    for at, case in enumerate(calls):
        if case.before:
            assert case.follows(calls[at - 1])
            assert case.signature() == calls[at - 1].signature()
            assert [call.key for call in case.earlier()] == [c.key for c in calls[at - len(case.before) : at]]


def test_shrinking_offers_only_legal_cases_and_never_grows(op):
    offered = []

    def fails(candidate):
        offered.append(candidate)
        return True

    for case in generated(op)[3:40:12]:
        assert complexity(cases.shrink(case, fails, seconds=0.1)) <= complexity(case)
    assert all(candidate.inferred[1] is None for candidate in offered)


def test_invalid_calls_break_a_stated_condition(op):
    mixed = Generation(op, seed=11, count=32, max_elements=MOST, invalid=True).cases()
    for case, plain in zip(mixed, generated(op), strict=False):
        if case.invalid:
            assert case.inferred[1].message.startswith("not a legal call")
        else:
            assert case.key == plain.key
