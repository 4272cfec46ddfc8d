from datetime import date, timedelta

from sqlmodel import update

from farm.compare.assessment import assess
from farm.compare.gate import Answer
from farm.history import finding_history
from farm.history.versions import History
from farm.store import pruning, runs
from farm.store.tables import Run, Waiver
from farm.triage.waiving import waive
from tests.farm.history import toy

HALF = {"relu": ["float16"]}


def newest_verdict(store):
    history = History(store, "toy")
    return assess(history.versions[-1], history.baseline_of(history.versions[-1]))


def states(verdict):
    return [(one.finding.op, one.state) for one in verdict.findings]


def slower(assessment):
    return [one.finding.op for one in assessment.verdict.blocking if one.finding.kind == "slower"]


def test_a_fault_is_new_then_known_then_fixed(tmp_path, database_url):
    store = toy.open_store(tmp_path, database_url)
    # Run out of order: the history follows the versions.
    for label, tail in [("1.10", None), ("1.2", HALF), ("1.1", None), ("1.9", HALF)]:
        toy.run(store, toy.register(store, label, tail=tail))
    history = History(store, "toy")
    verdicts = [assess(one, history.before(one)) for one in history.versions]

    assert [one.headline for one in verdicts] == [
        "toy 1.1 can be released: it has no findings.",
        "Do not release toy 1.2: 1 new finding against 1.1.",
        "toy 1.9 can be released, with 1 known finding: no new finding against 1.2.",
        "toy 1.10 can be released: no new finding against 1.9.",
    ]
    assert [states(one) for one in verdicts] == [
        [],
        [("relu", "new")],
        [("relu", "known")],
        [("relu", "fixed")],
    ]
    [ever] = finding_history.of_library(history)
    life = finding_history.life_of(history, ever.finding.id, history.versions[-1])
    assert (ever.tested.title, life.shown.tested.title, life.since.title) == ("1.9", "1.9", "1.2")
    assert [bool(count) for count in life.cases.values()] == [False, True, True, False]


def test_a_known_fault_does_not_mask_one_that_spreads(store):
    toy.run(store, toy.register(store, "1", tail=HALF))
    toy.run(store, toy.register(store, "2", tail={"relu": ["float16", "float32"]}))
    assert states(newest_verdict(store)) == [("relu", "new"), ("relu", "known")]


def test_a_fault_with_the_id_of_a_fixed_one_is_not_known(store):
    toy.run(store, toy.register(store, "1", tail=HALF), ops=["relu"], dtypes=["float16"])
    second = toy.register(store, "2", tail={"relu": ["float32"]})
    toy.run(store, second, ops=["relu"], dtypes=["float16"])
    [fixed] = newest_verdict(store).findings
    toy.run(store, second, ops=["relu"], dtypes=["float32"])
    verdict = newest_verdict(store)
    assert [one.stored_id for one in verdict.findings] == [fixed.finding.id] * 2
    assert (verdict.verdict.answer, states(verdict)[0]) == (Answer.UNKNOWN, ("relu", "uncompared"))


def test_fixing_a_fault_may_cost_as_much_time_as_a_run_allows(store):
    toy.run(store, toy.register(store, "1", tail=HALF))
    toy.run(store, toy.register(store, "2", slow={"relu": 1.05, "mul": 1.05}))
    assert slower(newest_verdict(store)) == ["mul"]


def test_a_small_later_run_hides_no_failure(store):
    version = toy.register(store, "1", tail=HALF)
    large = toy.run(store, version)
    small = toy.run(store, version, cases=1)
    assert "wrong" in large.counts and "wrong" not in small.counts
    assert toy.versions_of(store)[0].counts == large.counts
    assert newest_verdict(store).verdict.answer == Answer.FAIL

    other = toy.run(store, version, seed=5, cases=8)
    assert sum(toy.versions_of(store)[0].counts.values()) == large.cases + other.cases


def test_a_baseline_counts_for_its_version(store):
    toy.run(store, toy.register(store, "2", tail=HALF, slow={"mul": 1.02}), toy.register(store, "1"))
    old, new = toy.versions_of(store)
    assert sum(old.counts.values()) == 3 * 48
    assert assess(new, old).headline == "Do not release toy 2: 2 new findings against 1."


def test_serving_as_a_baseline_does_not_change_a_versions_findings(store):
    old = toy.register(store, "1", tail=HALF)
    new = toy.register(store, "2", tail={"relu": ["float16", "float32"]})
    toy.run(store, new, old, ops=["relu"])
    toy.run(store, toy.register(store, "3"), new, ops=["relu"])
    first, second, _ = toy.versions_of(store)
    assert states(assess(second, first)) == [("relu", "new"), ("relu", "known")]


def test_lost_support_and_slowdowns_need_no_baseline_run(store):
    toy.run(store, toy.register(store, "1"))
    toy.run(store, toy.register(store, "2", lacks=("sigmoid",), slow={"mul": 1.02}))
    verdict = newest_verdict(store)
    assert verdict.headline == "Do not release toy 2: 2 new findings against 1."
    assert [(one.op, round(one.time_ratio, 4)) for one in verdict.operators if one.slower.count] == [
        ("mul", 1.02)
    ]
    assert [(one.finding.op, one.finding.kind) for one in verdict.findings] == [
        ("sigmoid", "unsupported"),
        ("mul", "slower"),
    ]


def test_what_was_not_run_again_is_not_called_fixed_or_releasable(store):
    toy.run(store, toy.register(store, "1", tail=HALF))
    toy.run(store, toy.register(store, "2", tail=HALF), ops=["mul"])
    verdict = newest_verdict(store)
    assert (verdict.verdict.answer, states(verdict)) == (Answer.UNKNOWN, [("relu", "not retested")])
    assert "relu, sigmoid: not run" in verdict.headline


def test_a_smaller_suite_or_fewer_chips_do_not_vouch_for_a_release(store):
    old = toy.register(store, "1")
    toy.run(store, old, ops=["relu"], dtypes=["float32"])
    toy.run(store, old, ops=["relu"], dtypes=["float32"], chip="310p3", cases=8)
    toy.run(store, toy.register(store, "2"), ops=["relu"], dtypes=["float32"], cases=8)
    verdict = newest_verdict(store)
    assert verdict.verdict.answer == Answer.UNKNOWN
    assert verdict.verdict.doubts == [
        "it was not run on 310p3, and 1 was",
        "it has only 8 cases, against 48 in one run of 1",
    ]


def test_other_cases_are_not_compared(store):
    toy.run(store, toy.register(store, "1"))
    toy.run(store, toy.register(store, "2", slow={"mul": 2}), seed=1)
    verdict = newest_verdict(store)
    assert (verdict.verdict.answer, slower(verdict)) == (Answer.UNKNOWN, [])
    assert "no case in common" in verdict.headline


def test_times_of_another_simulator_are_not_compared_until_the_baseline_is_run_again(store):
    old, new = toy.register(store, "1"), toy.register(store, "2", slow={"mul": 2})
    toy.run(store, old)
    with store.write() as session:
        session.exec(update(Run).values(fingerprint="an older simulator"))
    toy.run(store, new)
    verdict = newest_verdict(store)
    assert slower(verdict) == []
    assert verdict.verdict.not_compared[0].startswith("simulated time, because the simulator")
    assert verdict.comparison.paired == 3 * 48

    toy.run(store, old)
    assert slower(newest_verdict(store)) == ["mul"]
    assert sum(toy.versions_of(store)[0].counts.values()) == 3 * 48


def test_an_unfinished_run_withholds_the_verdict(store):
    version = toy.register(store, "1", tail=HALF)
    toy.run(store, version, ops=["mul"])
    assert newest_verdict(store).verdict.answer == Answer.PASS
    run = toy.submit(store, version)
    assert newest_verdict(store).headline == f"No verdict on toy 1: run {run.id} is queued."
    toy.work(store, run.id, most=1)
    runs.cancel(store, run.id)
    assert "was not finished, and has" in newest_verdict(store).headline


def test_a_version_whose_first_run_is_still_queued(store):
    toy.run(store, toy.register(store, "1", tail=HALF), ops=["relu"])
    toy.submit(store, toy.register(store, "2"))
    old, new = toy.versions_of(store)
    assert assess(new, old).headline == "No verdict on toy 2: run 2 is queued."
    assert states(assess(old, new)) == [("relu", "uncompared")]


def test_nothing_checked_is_no_verdict(store):
    toy.run(store, toy.register(store, "1", lacks=toy.OPS))
    assert newest_verdict(store).headline == "No verdict on toy 1: no case was checked."


def test_a_waiver_holds_from_when_it_is_given_until_it_ends(store):
    version = toy.register(store, "1", tail=HALF)
    toy.run(store, version)
    waive(store, newest_verdict(store).findings[0].finding.id, "next release", None)
    assert newest_verdict(store).verdict.answer == Answer.PASS

    assert "waived" in toy.run(store, version).counts
    with store.write() as session:
        session.exec(update(Waiver).values(until=(date.today() - timedelta(days=1)).isoformat()))
    assert newest_verdict(store).verdict.answer == Answer.FAIL


def test_a_waived_fault_does_not_make_a_worse_one_on_its_cases_known(store):
    def run(version, **more):
        return toy.run(store, version, ops=["relu"], dtypes=("float16",), **more)

    version = toy.register(store, "1", tail=HALF)
    run(version, waivers=[{"op": "relu", "kind": "wrong", "reason": "next release"}])
    run(toy.register(store, "2", tail=HALF, fault="1 / 0"))
    assert newest_verdict(store).headline == "Do not release toy 2: 1 new finding against 1."


def test_one_suites_waiver_does_not_hide_another_suites_finding(store):
    version = toy.register(store, "1", tail=HALF)
    toy.run(store, version, waivers=[{"op": "relu", "reason": "not in this product"}])
    assert states(newest_verdict(store)) == [("relu", "waived")]
    toy.run(store, version, seed=3)
    assert newest_verdict(store).verdict.answer == Answer.FAIL


def test_pruned_cases_leave_counts_and_no_false_release(store):
    first = toy.run(store, toy.register(store, "1"))
    toy.run(store, toy.register(store, "2", slow={"mul": 2}))
    assert newest_verdict(store).verdict.answer == Answer.FAIL
    pruning.prune(store, first.id)
    old, new = toy.versions_of(store)
    assert (old.counts, assess(new, old).comparison.paired) == (first.counts, 0)
    assert "pruned" in newest_verdict(store).headline
