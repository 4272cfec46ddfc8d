"""A likely cause is named only if variants of the failing cases bear it out."""

import pytest

from tests.farm.triage.faults import TAIL

RUN = "run --op relu --dtype float16 --cases 150 --max-elements 5000 --json --lib"
LOST_NAN = "\ny = np.where(np.isnan(x), np.float16(0), y)\n"


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (TAIL, "partial block"),
        (LOST_NAN, "drops NaN"),
        ("y = np.zeros_like(y)", "never written"),
        ("if not x.flags.c_contiguous: y = y[..., ::-1] + 1", "strides"),
        ("y = np.where(x < 0.5, np.float16(0), y)", None),
        ("y = np.trunc(y)", None),
    ],
)
def test_the_cause_is_the_true_one_or_none(farm, adapter, fault, cause):
    named = [one.get("likely_cause") for one in farm(RUN, adapter(fault)).json["findings"]]
    assert named
    assert all(cause in (text or "") if cause else text is None for text in named), named


@pytest.mark.parametrize("seed", range(3))
def test_a_dropped_tail_and_a_lost_nan_are_two_findings(farm, adapter, seed):
    found = farm(RUN, adapter(TAIL + LOST_NAN), "--seed", seed).json["findings"]
    assert sorted(one["likely_cause"][:12] for one in found) == ["a comparison", "a last parti"], found
