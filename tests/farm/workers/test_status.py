import pytest
from sqlmodel import update

from farm.store import tasks, workers
from farm.store.tables import Run, Worker
from farm.workers.status import farm_status, why_waiting
from tests.farm.workers.farming import join, queue


def test_each_obstacle_is_named_until_none_is_left(store):
    run = queue(store, tags=["card"])
    assert "no worker is running: start one with `farm worker --tag card`" in why_waiting(store, run)
    join(store, "old", tags=["card"], farm_version="0.0.1+old")
    assert "the workers are 0.0.1+old" in why_waiting(store, run)
    join(store, "plain")
    assert "no worker has the tags" in why_waiting(store, run)
    join(store, "fit", tags=["card"])
    assert "`farm serve`" in why_waiting(store, run)
    join(store, "hub", "dispatcher", problem="cannot use the broker")
    assert "cannot use the broker" in why_waiting(store, run)
    join(store, "hub", "dispatcher")
    assert why_waiting(store, run) is None


def test_a_silent_worker_is_not_counted(store):
    join(store, "a")
    with store.write() as session:
        session.exec(update(Worker).values(seen_at=Worker.seen_at - workers.SILENT_SECONDS - 1))
    assert farm_status(store).workers == []


def test_time_left_follows_from_the_pace_so_far(store):
    run = queue(store, tasks=4)
    join(store, "busy"), join(store, "idle"), join(store, "hub", "dispatcher")
    assert farm_status(store).queue[0].seconds_left is None
    tasks.complete(store, tasks.claim(store, "busy", run_id=run.id), lambda *_: None)
    tasks.claim(store, "busy", run_id=run.id)
    with store.write() as session:
        session.exec(update(Run).values(started_at=Run.started_at - 200))

    status = farm_status(store)

    assert [(one.name, one.run, one.doing) for one in status.workers] == [
        ("busy", run.id, "relu"),
        ("idle", None, None),
    ]
    assert status.queue[0].tasks_left == 3
    assert status.queue[0].seconds_left == pytest.approx(600, rel=0.2)
