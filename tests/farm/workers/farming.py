"""Submits small runs of many shards, and reads what became of them."""

from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

from sqlmodel import select

from farm.errors import StoreError
from farm.identity import farm_version
from farm.libraries.naming import snapshot_of
from farm.results.statuses import OPEN_STATES
from farm.runs import planning
from farm.runs.request import Selection
from farm.store import failures, findings, results, runs, shards, versions, workers
from farm.store.packed import WORD_COLUMNS
from farm.store.tables import Run, Task
from tests.services import wait_for

SLOW_LIBRARY = Path(__file__).with_name("slow_library.py")
SHARD_CASES = 32


def register(store, library):
    return versions.register(store, snapshot_of(str(library), store.settings))


def submit(store, shard_count, library=SLOW_LIBRARY, **columns):
    selection = Selection(ops=["relu"], cases=shard_count * SHARD_CASES, max_elements=64)
    with (
        patch.object(shards, "SHARD_COST", SHARD_CASES * (shards.CASE_OVERHEAD + 64)),
        # So that a run is the same whichever runs came before it.
        patch.object(findings, "examples_to_replay", return_value=[]),
    ):
        return planning.submit(store, selection, register(store, library), **columns)


def queue(store, tasks=1, **columns):
    """A run whose tasks can be leased, though not executed."""
    run = Run(version_id=register(store, SLOW_LIBRARY).id, **{"farm_version": farm_version()} | columns)
    return runs.create(store, run, None, [Task(kind="shard", op="relu", cost=1) for _ in range(tasks)])


def join(store, name, role="worker", tags=(), **columns):
    member = workers.this_process(role, tags).sqlmodel_update({"name": name} | columns)
    workers.beat(store, member)
    return member


def tasks_of(store, **columns):
    with store.read() as session:
        return session.exec(select(Task).filter_by(**columns).order_by(Task.id)).all()


def eventually(condition, what, timeout=180):
    """Like `wait_for`, while the database may be restarting."""

    def attempt():
        with suppress(StoreError):
            return condition()

    return wait_for(attempt, what, timeout, interval=0.2)


def ended(store, run):
    eventually(lambda: runs.get(store, run.id).state not in OPEN_STATES, f"run {run.id} to end")
    return runs.get(store, run.id)


def outcome(store, run):
    """All that must not depend on who did the work, or on what happened to them."""
    run = ended(store, run)
    stored = results.of_op(store, run.id, "relu")
    columns = [stored.rows["key"], stored.rows["status"], stored.rows["error_ratio"].view("u4")]
    return {
        "state": (run.state, run.error),
        "counts": run.counts,
        "cases": list(zip(*columns, *map(stored.text, WORD_COLUMNS), strict=True)),
        "failures": [repr(one[2:]) for one in failures.of_runs(store, [run.id], ["relu"])],
        # Not the example, nor the condition that is tested around it: shrinking stops by the clock.
        "findings": sorted((one.id, one.kind, one.cases) for one in findings.of_run(store, run.id)),
    }
