from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlmodel import select, text

from farm.errors import StoreError
from farm.store import runs, tasks
from farm.store.tables import Run
from farm.workers.status import farm_status
from tests.farm.workers.farming import join, queue, tasks_of


def nothing(_session, _run):
    pass


def fail_once(store, run, worker, **how):
    assert tasks.claim(store, worker, run_id=run.id)
    tasks.release(store, worker, "disk full", **how)


def test_workers_that_race_get_each_task_once_and_the_phase_ends_once(store):
    run = queue(store, tasks=40)

    def work(name):
        done = []
        for task in tasks_of(store, kind="shard"):
            if claimed := tasks.claim(store, name, task_id=task.id):
                assert tasks.complete(store, claimed, nothing)
                done.append(task.id)
        return done

    with ThreadPoolExecutor(4) as pool:
        done = [task_id for ids in pool.map(work, "abcd") for task_id in ids]

    assert sorted(done) == [task.id for task in tasks_of(store, kind="shard")]
    assert [task.kind for task in tasks_of(store, run_id=run.id, state="pending")] == ["group"]


def test_a_worker_that_returns_after_its_lease_writes_nothing(store):
    run, writers = queue(store), []
    late = tasks.claim(store, "frozen", run_id=run.id)
    assert tasks.claim(store, "other", run_id=run.id) is None
    tasks.expire(store, "frozen")
    taken = tasks.claim(store, "other", run_id=run.id)

    assert taken.losses == 1
    assert not tasks.renew(store, late)
    assert not tasks.complete(store, late, lambda *_: writers.append("frozen"))
    assert tasks.complete(store, taken, lambda *_: writers.append("other"))
    assert not tasks.complete(store, taken, lambda *_: writers.append("again"))
    assert writers == ["other"]


def test_a_worker_frozen_inside_a_transaction_loses_its_locks_and_is_told_so(served_store):
    run = queue(served_store)
    with pytest.raises(StoreError), served_store.write() as frozen:
        assert frozen.scalar(text("SHOW idle_in_transaction_session_timeout")) != "0"
        frozen.exec(text("SET LOCAL idle_in_transaction_session_timeout = 200"))
        frozen.exec(select(Run).with_for_update()).all()
        assert runs.cancel(served_store, run.id)
        frozen.exec(select(Run))


def test_a_cancelled_run_gives_and_takes_nothing(store):
    run, worker = queue(store, tasks=2), join(store, "a")
    held = tasks.claim(store, "a", run_id=run.id)
    runs.cancel(store, run.id)

    assert tasks.ready(store, worker, 10) == []
    assert tasks.claim(store, "b", run_id=run.id) is None
    assert not tasks.renew(store, held)
    assert not tasks.complete(store, held, nothing)


def test_ready_tasks_come_by_priority_then_by_age(store):
    nightly, later, urgent = queue(store, 2), queue(store, 1), queue(store, 2, priority=5)
    expected = [task.id for run in (urgent, nightly, later) for task in tasks_of(store, run_id=run.id)]
    worker = join(store, "a")

    assert tasks.ready(store, worker, 10) == expected
    assert tasks.ready(store, worker, 2, besides=expected[:1]) == expected[1:3]


def test_a_worker_refuses_other_versions_missing_tags_and_local_runs(store):
    worker = join(store, "a", tags=["card", "910b2"])
    for columns in ({"farm_version": "0.0.1+old"}, {"tags": ["card", "310p"]}, {"local": True}):
        [task] = tasks_of(store, run_id=queue(store, **columns).id)
        assert tasks.claim(store, "a", task_id=task.id, accepts=worker.can_take) is None
    assert tasks.ready(store, worker, 10) == []

    [task] = tasks_of(store, run_id=queue(store, tags=["card"]).id)
    assert tasks.ready(store, worker, 10) == [task.id]


def test_one_broken_machine_fails_no_run_until_the_others_fail_too(store):
    run = queue(store)
    join(store, "broken"), join(store, "sound")
    for _ in range(2 * tasks.MAX_FAILURES):
        fail_once(store, run, "broken")
    assert runs.get(store, run.id).state == "running"
    assert farm_status(store).queue[0].retrying == "disk full"

    fail_once(store, run, "sound")
    failed = runs.get(store, run.id)
    assert (failed.state, failed.counts) == ("failed", {})
    assert "disk full" in failed.error


def test_passing_faults_are_retried_for_long_but_not_for_ever(store):
    run = queue(store)
    for _ in range(tasks.MAX_EXCUSED_ATTEMPTS + tasks.MAX_FAILURES):
        fail_once(store, run, "a", passing=True)
    assert runs.get(store, run.id).state == "failed"
