import json

from sqlmodel import select, update

import cases
from farm.reports.document import report_of
from farm.runs import local, planning
from farm.runs.request import Selection
from farm.store import failures, pruning, results, runs
from farm.store.tables import Outline, Run, Summary
from tests.farm.workers.farming import SLOW_LIBRARY, queue, register, tasks_of


def history(store):
    with store.read() as session:
        return [[row.model_dump() for row in session.exec(select(table))] for table in (Summary, Outline)]


def test_a_pruned_run_loses_its_cases_and_keeps_its_report_and_trends(store, tmp_path):
    listed = [{"op": "relu", "inputs": [{"dtype": "float32", "shape": [n]}]} for n in (1, 2, 3, 99)]
    (tmp_path / "suite.json").write_text(json.dumps({"cases": listed}))
    selection = Selection(suites=[cases.load_suite(str(tmp_path / "suite.json"))], max_elements=50)
    version = register(store, SLOW_LIBRARY)
    run = local.work(store, planning.submit(store, selection, version, version, local=True).id, jobs=1)
    report, trends = report_of(store, run.id), history(store)
    assert report["counts"] == {"pass": 2, "wrong": 1, "skipped": 1}

    pruning.prune(store, run.id)

    assert (report_of(store, run.id), history(store)) == (report, trends)
    assert tasks_of(store) == []
    for run_id in (run.id, run.baseline_id):
        assert runs.get(store, run_id).pruned
        assert results.of_op(store, run_id, "relu").counts() == {"skipped": 1}
        assert failures.of_runs(store, [run_id], ["relu"]) == []


def test_open_recent_and_newest_runs_are_spared(store):
    old, cancelled, newest, recent, _open = (queue(store).id for _ in range(5))
    with store.write() as session:
        session.exec(update(Run).where(Run.id <= newest).values(state="done", finished_at=1.0))
        session.exec(update(Run).where(Run.id == cancelled).values(state="cancelled"))
    runs.cancel(store, recent)

    assert pruning.old_runs(store, days=30, keep=1) == [old, cancelled]
    assert pruning.old_runs(store, days=0, keep=0) == [old, cancelled, newest, recent]
