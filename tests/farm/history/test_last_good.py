import pytest

from farm.history.last_good import last_good_before
from farm.store import findings, pruning, waivers
from farm.triage.waiving import waive
from tests.farm.history import toy

BROKEN = {"raises": {"mul": "no"}}


@pytest.fixture
def night(store):
    """Runs a version against `last`, and gives the label of that baseline."""

    def run(label, cases=6, **faults):
        version = toy.register(store, label, **faults)
        baseline = last_good_before(store, version).version
        toy.run(store, version, baseline, ops=["relu", "mul"], cases=cases, dtypes=["float32"], study=False)
        return baseline and baseline.label

    return run


def baseline_of_next(store):
    return last_good_before(store, toy.register(store, "99")).version.label


def test_a_regression_stays_new_until_it_is_fixed(store, night):
    assert [night("1"), night("2"), night("3", **BROKEN), night("4", **BROKEN)] == [None, "1", "2", "2"]
    assert [night("5"), baseline_of_next(store)] == ["2", "5"]
    assert last_good_before(store, toy.register(store, "2")).version.label == "1"
    for run in toy.versions_of(store)[1].runs:
        pruning.prune(store, run.serves_id or run.id)
    assert baseline_of_next(store) == "5"


def test_a_waiver_counts_only_while_it_holds(store, night):
    night("1")
    night("2", **BROKEN)
    [finding] = findings.ids(store)
    waive(store, finding, "later", None, None)
    assert baseline_of_next(store) == "2"
    waivers.unwaive(store, finding)
    assert baseline_of_next(store) == "1"


def test_without_a_good_verdict_the_oldest_is_taken(store, night):
    assert [night("1", **BROKEN), night("2", raises={"mul": "worse"})] == [None, "1"]
    assert baseline_of_next(store) == "1"


def test_neither_a_smoke_test_nor_a_failed_run_without_a_baseline_vouches_for_a_version(store, night):
    night("1", cases=12)
    night("2", cases=2)
    for label in ("3", "4"):
        version = toy.register(store, label, **BROKEN)
        toy.run(store, version, ops=["relu", "mul"], cases=12, dtypes=["float32"], study=False)
    assert baseline_of_next(store) == "1"


def test_a_revert_that_brings_back_a_fixed_fault_is_compared_with_the_fix(farm, adapter, suite, repository):
    def night(fault):
        adapter(fault, name="repo/lib.py")
        commit = repository()
        return commit[:7], farm("run", suite(5), "--json --baseline last --lib repo/lib.py@main")

    (faulty, _), (fixed, _), (_, reverted) = night("y += 1"), night(""), night("y += 1")
    assert (reverted.status, reverted.finding["change"]) == (1, "new")
    headline = f"Do not release lib main ({faulty}): 1 new finding against main ({fixed})."
    assert (
        reverted.json["verdict"]["headline"] == farm("verdict --json").json["verdict"]["headline"] == headline
    )
