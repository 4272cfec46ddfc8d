"""The queue. A task is leased, may run twice, and is written once."""

from collections.abc import Callable

from sqlmodel import Session, and_, col, or_, select, update

from farm.statuses import OPEN_STATES
from farm.store import runs
from farm.store.database import Store
from farm.store.tables import Run, Task

LEASE_SECONDS = 30.0
MAX_ATTEMPTS = 3

# Writes a task's results. It gets the run locked, and may change it or add tasks.
Write = Callable[[Session, Run], None]


def claim(store: Store, worker: str, *, run_id: int | None = None, task_id: int | None = None) -> Task | None:
    """Leases the given task, or the next of the given run, unless it is done or another holds it."""
    lapsed = and_(Task.state == "leased", col(Task.lease_until) < store.now())
    query = (
        select(Task, Run.state)
        .join(Run)
        .where(col(Task.id) == task_id if task_id else col(Task.run_id) == run_id)
        .where(or_(Task.state == "pending", lapsed), col(Run.state).in_(OPEN_STATES))
        .order_by(col(Task.id))
        .limit(1)
        .with_for_update(of=Task, skip_locked=True)  # type: ignore[arg-type]
    )
    with store.write() as session:
        found = session.exec(query).first()
        if found is None:
            return None
        task, run_state = found
        task.state, task.worker, task.attempts = "leased", worker, task.attempts + 1
        task.lease_until = session.exec(select(store.now())).one() + LEASE_SECONDS
    if run_state == "queued":
        with store.write() as session:
            runs.set_state(session, task.run_id, "running", only_from=["queued"])
    return task


def renew(store: Store, task: Task) -> bool:
    """False once there is no point in going on: the run has ended, or the task is another's."""
    run_is_open = select(Run.id).where(Run.id == task.run_id, col(Run.state).in_(OPEN_STATES)).exists()
    held = update(Task).filter_by(id=task.id, state="leased", worker=task.worker).where(run_is_open)
    with store.write() as session:
        return session.connection().execute(held.values(lease_until=store.now() + LEASE_SECONDS)).rowcount > 0


def release(store: Store, worker: str, error: str) -> None:
    """Gives back what a worker holds, after a fault of the farm or of its machine."""
    with store.write() as session:
        for task in session.exec(select(Task).filter_by(state="leased", worker=worker)):
            task.state, task.lease_until, task.published_at, task.last_error = "pending", None, None, error
            if task.attempts >= MAX_ATTEMPTS:
                why = f"the farm failed {task.attempts} times on {task.op or task.kind}: {error}"
                runs.set_state(session, task.run_id, "failed", only_from=OPEN_STATES, error=why)


def complete(store: Store, task: Task, write: Write) -> bool:
    """Writes the results with the completion, unless another did first, and moves the run on."""
    with store.write() as session:
        run = session.get_one(Run, task.run_id, with_for_update=True)
        if run.state not in OPEN_STATES:
            return False
        finish = update(Task).where(col(Task.id) == task.id, col(Task.state) != "done")
        if not session.connection().execute(finish.values(state="done", lease_until=None)).rowcount:
            return False
        write(session, run)
        advance(session, run)
    return True


def advance(session: Session, run: Run) -> None:
    """When a phase has no task left: from the shards to the findings, and from those to the end."""
    left = select(Task.id).where(col(Task.state).in_(("pending", "leased")), Task.run_id == run.id)
    if session.exec(left.limit(1)).first():
        return
    if run.phase == "shards":
        run.phase = "findings"
        runs.add_tasks(session, run.id, [Task(kind="group")])
    else:
        runs.set_state(session, run.id, "done", only_from=OPEN_STATES)
