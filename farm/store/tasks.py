"""The queue. A task is leased, may run twice, and is written once.

Whoever needs both locks takes the run's before the task's.
"""

from collections.abc import Callable, Collection, Mapping
from itertools import islice
from typing import Any

from sqlalchemy import Update, bindparam
from sqlalchemy.orm import contains_eager
from sqlmodel import Session, and_, col, func, or_, select, update

from farm.results.statuses import OPEN_STATES, RunState
from farm.store import runs, workers
from farm.store.clock import NOW
from farm.store.database import Store
from farm.store.tables import Run, Task, TaskKind, TaskState, Worker

MAX_FAILURES = 3
# After this many attempts, even a fault that should pass by itself counts as a failure.
MAX_EXCUSED_ATTEMPTS = 10

# Writes a task's results. It gets the run locked, and may change it or add tasks.
Write = Callable[[Session, Run], None]
# The operator and the streaks of some shards, in the run's order. One that is being run has None.
Earlier = list[tuple[str, Mapping[str, str] | None]]

# Building a statement costs more than running it, so those that every shard needs are built once.
_UNFINISHED = or_(Task.state == TaskState.PENDING, Task.state == TaskState.LEASED)
_LAPSED = and_(Task.state == TaskState.LEASED, col(Task.lease_until) < NOW)
_RUN_IS_OPEN = or_(*(Run.state == state for state in OPEN_STATES))
_OF_RUN = col(Task.run_id) == bindparam("run")
_THE_TASK = col(Task.id) == bindparam("task")

_OPEN_RUNS = (
    select(Run)
    .filter_by(local=False, serves_id=None)
    .where(_RUN_IS_OPEN)
    .order_by(col(Run.priority).desc(), col(Run.id))
)
_FREE_IDS = [
    select(Task.id).where(free, _OF_RUN).order_by(col(Task.id)).limit(bindparam("limit"))
    for free in (_LAPSED, Task.state == TaskState.PENDING)
]
_CLAIMABLE = (
    select(Task, NOW)
    .join(Run)
    .options(contains_eager(Task.run))  # type: ignore[arg-type]
    .where(or_(Task.state == TaskState.PENDING, _LAPSED), _RUN_IS_OPEN)
    .order_by(col(Task.id))
    .limit(1)
    .with_for_update(of=Task, skip_locked=True)
)
_CLAIMABLE_BY_ID, _CLAIMABLE_OF_RUN = _CLAIMABLE.where(_THE_TASK), _CLAIMABLE.where(_OF_RUN)
_RUNNING = and_(Task.state == TaskState.LEASED, col(Task.lease_until) >= NOW)
_SHARDS = (
    select(Task.op, Task.streaks, _RUNNING)
    .where(_OF_RUN, Task.kind == TaskKind.SHARD, col(Task.id) < bindparam("task"))
    .order_by(col(Task.id))
)
_LOCKED_RUN = select(Run).where(Run.id == bindparam("run")).with_for_update()
_ANY_LEFT = select(Task.id).where(_UNFINISHED, _OF_RUN).limit(1)
# Each claim counts an attempt, so the count tells the present holder from an earlier one.
_IF_HELD = update(Task).where(_THE_TASK).filter_by(state=TaskState.LEASED, attempts=bindparam("attempt"))
_FINISH = _IF_HELD.values(state=TaskState.DONE, lease_until=None, finished_at=NOW)


def _update_if_held(session: Session, statement: Update, task: Task) -> bool:
    return session.connection().execute(statement, {"task": task.id, "attempt": task.attempts}).rowcount > 0


def open_runs(session: Session) -> list[Run]:
    """The runs that wait for workers, in the order in which they are served."""
    return list(session.exec(_OPEN_RUNS))


def ready(store: Store, worker: Worker, limit: int, *, besides: Collection[int] = ()) -> list[int]:
    """The ids of the most urgent tasks that this worker could claim."""
    with store.read() as session:
        found = (
            task_id
            for run in filter(worker.can_take, open_runs(session))
            for query in _FREE_IDS
            for task_id in session.connection()
            .scalars(query, {"run": run.id, "limit": limit + len(besides)})
            .all()
            if task_id not in besides
        )
        return list(islice(found, limit))


def claim(
    store: Store,
    worker: str,
    *,
    run_id: int | None = None,
    task_id: int | None = None,
    accepts: Callable[[Run], bool] = lambda _: True,
) -> Task | None:
    """Leases the given task, or the next of the given run, unless it is done or another holds it."""
    query = _CLAIMABLE_BY_ID if task_id else _CLAIMABLE_OF_RUN
    with store.write() as session:
        found = session.exec(query, params={"task": task_id, "run": run_id}).first()
        if found is None or not accepts(found[0].run):
            return None
        task, now = found
        task.losses += task.state == TaskState.LEASED
        task.state, task.worker, task.attempts = TaskState.LEASED, worker, task.attempts + 1
        task.lease_until = now + store.settings.lease_seconds
    if task.run.state == RunState.QUEUED:
        with store.write() as session:
            runs.set_state(session, task.run_id, RunState.RUNNING, only_from=[RunState.QUEUED])
    return task


def shards_before(store: Store, task: Task, op: str | None = None) -> Earlier:
    """Those that have streaks, or may yet get some."""
    query = _SHARDS.where(or_(Task.streaks != {}, _RUNNING))
    return _before(store, task, query.filter_by(op=op) if op else query)


def first_shard_before(store: Store, task: Task) -> Earlier:
    """Of the same operator, if there is one."""
    return _before(store, task, _SHARDS.filter_by(op=task.op).limit(1))


def _before(store: Store, task: Task, query: Any) -> Earlier:
    with store.read() as session:
        found = session.exec(query, params={"run": task.run_id, "task": task.id})
        return [(op, None if is_running else streaks) for op, streaks, is_running in found]


def keep_streaks(session: Session, task: Task, streaks: dict[str, str]) -> None:
    session.exec(update(Task).filter_by(id=task.id).values(streaks=streaks))


def operator_count(store: Store, run_id: int) -> int:
    query = select(func.count(col(Task.op).distinct())).filter_by(run_id=run_id, kind=TaskKind.SHARD)
    with store.read() as session:
        return session.exec(query).one()


def studies_done(store: Store, run_id: int) -> tuple[int, int]:
    """How many of the run's findings have been studied, and how many are to be."""
    query = select(Task.state).filter_by(run_id=run_id, kind=TaskKind.STUDY)
    with store.read() as session:
        states = session.exec(query).all()
    return states.count(TaskState.DONE), len(states)


def renew(store: Store, task: Task) -> bool:
    """False once there is no point in going on: the run has ended, or the task is another's."""
    run_is_open = select(Run.id).where(Run.id == task.run_id, _RUN_IS_OPEN).exists()
    extend = _IF_HELD.where(run_is_open).values(lease_until=NOW + store.settings.lease_seconds)
    with store.write() as session:
        return _update_if_held(session, extend, task)


def expire(store: Store, worker: str) -> None:
    """Ends the leases of a worker that is known to have died."""
    with store.write() as session:
        session.exec(update(Task).filter_by(state=TaskState.LEASED, worker=worker).values(lease_until=0))


def release(store: Store, worker: str, error: str, *, passing: bool = False) -> None:
    """Gives back what a worker holds, after a fault of the farm or of its machine.

    The run fails once retrying is hopeless. A `passing` fault, like a database restart, is no sign of it.
    """
    held = select(Task).filter_by(state=TaskState.LEASED, worker=worker)
    with store.write() as session:
        their_runs = select(Run).where(col(Run.id).in_(held.with_only_columns(col(Task.run_id))))
        for run in session.exec(their_runs.order_by(col(Run.id)).with_for_update()).all():
            for task in session.exec(held.filter_by(run_id=run.id).with_for_update()).all():
                task.state, task.lease_until, task.last_error = TaskState.PENDING, None, error
                if not passing or task.attempts > MAX_EXCUSED_ATTEMPTS:
                    task.failed_on = [*task.failed_on, worker]
                if len(task.failed_on) >= MAX_FAILURES and _every_worker_failed(session, run):
                    why = f"{error} ({len(task.failed_on)} attempts at {task.op or task.kind} failed)"
                    runs.set_state(session, run.id, RunState.FAILED, only_from=OPEN_STATES, error=why)


def _every_worker_failed(session: Session, run: Run) -> bool:
    """One broken machine must not fail a run that another could finish."""
    troubled = select(Task.failed_on).where(_UNFINISHED, Task.run_id == run.id, Task.last_error != "")
    failed = {name for names in session.exec(troubled) for name in names}
    able = (one for one in workers.alive(session, "worker") if one.can_take(run) and not one.problem)
    return all(one.name in failed for one in able)


def while_held(store: Store, task: Task, write: Write) -> None:
    """Writes something before the task's end, unless the task has become another's."""
    with store.write() as session:
        run = session.exec(_LOCKED_RUN, params={"run": task.run_id}).one()
        if run.state in OPEN_STATES and _update_if_held(session, _IF_HELD.values(worker=task.worker), task):
            write(session, run)


def complete(store: Store, task: Task, write: Write) -> bool:
    """Writes the results with the completion and moves the run on, unless the task has become another's."""
    with store.write() as session:
        run = session.exec(_LOCKED_RUN, params={"run": task.run_id}).one()
        if run.state not in OPEN_STATES or not _update_if_held(session, _FINISH, task):
            return False
        write(session, run)
        if run.state in OPEN_STATES:
            advance(session, run)
    return True


def advance(session: Session, run: Run) -> None:
    """When a phase has no task left: from the shards to the findings, and from those to the end."""
    if session.exec(_ANY_LEFT, params={"run": run.id}).first():
        return
    if run.phase == "shards":
        run.phase = "findings"
        runs.add_tasks(session, run.id, [Task(kind=TaskKind.GROUP)])
    else:
        runs.set_state(session, run.id, RunState.DONE, only_from=OPEN_STATES)
