"""The queue. A task is leased, may run twice, and is written once.

Whoever needs both locks takes the run's before the task's.
"""

from collections.abc import Callable, Collection
from itertools import islice

from sqlalchemy import ColumnElement, Update
from sqlmodel import Session, and_, col, or_, select, update

from farm.statuses import OPEN_STATES
from farm.store import runs, workers
from farm.store.database import Store
from farm.store.tables import Run, Task, Worker

MAX_FAILURES = 3
# After this many attempts, even a fault that should pass by itself counts as a failure.
MAX_EXCUSED_ATTEMPTS = 10

# Writes a task's results. It gets the run locked, and may change it or add tasks.
Write = Callable[[Session, Run], None]

_UNFINISHED = col(Task.state).in_(("pending", "leased"))


def _lapsed(store: Store) -> ColumnElement[bool]:
    return and_(Task.state == "leased", col(Task.lease_until) < store.now())


def _update_if_held(task: Task) -> Update:
    return update(Task).filter_by(id=task.id, state="leased", worker=task.worker, attempts=task.attempts)


def open_runs(session: Session) -> list[Run]:
    """The runs that wait for workers, in the order in which they are served."""
    query = select(Run).filter_by(local=False, serves_id=None).where(col(Run.state).in_(OPEN_STATES))
    return list(session.exec(query.order_by(col(Run.priority).desc(), col(Run.id))))


def ready(store: Store, worker: Worker, limit: int, *, besides: Collection[int] = ()) -> list[int]:
    """The ids of the most urgent tasks that this worker could claim."""
    with store.read() as session:
        found = (
            task_id
            for run in filter(worker.can_take, open_runs(session))
            for free in (_lapsed(store), Task.state == "pending")
            for task_id in session.exec(
                select(Task.id)
                .where(free, Task.run_id == run.id)
                .order_by(col(Task.id))
                .limit(limit + len(besides))
            )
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
    query = (
        select(Task, Run, store.now())
        .join(Run)
        .where(col(Task.id) == task_id if task_id else col(Task.run_id) == run_id)
        .where(or_(Task.state == "pending", _lapsed(store)), col(Run.state).in_(OPEN_STATES))
        .order_by(col(Task.id))
        .limit(1)
        .with_for_update(of=Task, skip_locked=True)  # type: ignore[arg-type]
    )
    with store.write() as session:
        found = session.exec(query).first()
        if found is None or not accepts(found[1]):
            return None
        task, run, now = found
        task.losses += task.state == "leased"
        task.state, task.worker, task.attempts = "leased", worker, task.attempts + 1
        task.lease_until = now + store.settings.lease_seconds
    if run.state == "queued":
        with store.write() as session:
            runs.set_state(session, run.id, "running", only_from=["queued"])
    return task


def renew(store: Store, task: Task) -> bool:
    """False once there is no point in going on: the run has ended, or the task is another's."""
    run_is_open = select(Run.id).where(Run.id == task.run_id, col(Run.state).in_(OPEN_STATES)).exists()
    until = store.now() + store.settings.lease_seconds
    with store.write() as session:
        return session.exec(_update_if_held(task).where(run_is_open).values(lease_until=until)).rowcount > 0


def expire(store: Store, worker: str) -> None:
    """Ends the leases of a worker that is known to have died."""
    with store.write() as session:
        session.exec(update(Task).filter_by(state="leased", worker=worker).values(lease_until=0))


def release(store: Store, worker: str, error: str, *, passing: bool = False) -> None:
    """Gives back what a worker holds, after a fault of the farm or of its machine.

    The run fails once retrying is hopeless. A `passing` fault, like a database restart, is no sign of it.
    """
    held = select(Task).filter_by(state="leased", worker=worker)
    with store.write() as session:
        their_runs = select(Run).where(col(Run.id).in_(held.with_only_columns(col(Task.run_id))))
        for run in session.exec(their_runs.order_by(col(Run.id)).with_for_update()).all():
            for task in session.exec(held.filter_by(run_id=run.id).with_for_update()).all():
                task.state, task.lease_until, task.last_error = "pending", None, error
                if not passing or task.attempts > MAX_EXCUSED_ATTEMPTS:
                    task.failed_on = [*task.failed_on, worker]
                if len(task.failed_on) >= MAX_FAILURES and _every_worker_failed(store, session, run):
                    why = f"{error} ({len(task.failed_on)} attempts at {task.op or task.kind} failed)"
                    runs.set_state(session, run.id, "failed", only_from=OPEN_STATES, error=why)


def _every_worker_failed(store: Store, session: Session, run: Run) -> bool:
    """One broken machine must not fail a run that another could finish."""
    troubled = select(Task.failed_on).where(_UNFINISHED, Task.run_id == run.id, Task.last_error != "")
    failed = {name for names in session.exec(troubled) for name in names}
    return all(one.name in failed for one in workers.alive(store, session, "worker") if one.can_take(run))


def complete(store: Store, task: Task, write: Write) -> bool:
    """Writes the results with the completion and moves the run on, unless the task has become another's."""
    finish = _update_if_held(task).values(state="done", lease_until=None, finished_at=store.now())
    with store.write() as session:
        run = session.get_one(Run, task.run_id, with_for_update=True)
        if run.state not in OPEN_STATES or not session.connection().execute(finish).rowcount:
            return False
        write(session, run)
        if run.state in OPEN_STATES:
            advance(session, run)
    return True


def advance(session: Session, run: Run) -> None:
    """When a phase has no task left: from the shards to the findings, and from those to the end."""
    if session.exec(select(Task.id).where(_UNFINISHED, Task.run_id == run.id).limit(1)).first():
        return
    if run.phase == "shards":
        run.phase = "findings"
        runs.add_tasks(session, run.id, [Task(kind="group")])
    else:
        runs.set_state(session, run.id, "done", only_from=OPEN_STATES)
