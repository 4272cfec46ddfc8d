"""The life of a run: created, perhaps cancelled or resumed, ended."""

import time
from collections.abc import Iterable, Sequence

from sqlmodel import Session, col, func, insert, or_, select, update

from farm.errors import UsageError
from farm.identity import farm_version
from farm.results.statuses import OPEN_STATES, RunState
from farm.store.database import Store
from farm.store.tables import Run, Task, TaskState, Version

MAX_ID = 2**31 - 1


def create(store: Store, run: Run, baseline: Version | None, tasks: Iterable[Task]) -> Run:
    with store.write() as session:
        session.add(run)
        session.flush()
        if baseline is not None:
            twin = Run(
                **run.model_dump(exclude={"id", "version_id", "serves_id", "options"}),
                options=run.options,
                version_id=baseline.id,
                serves_id=run.id,
            )
            session.add(twin)
            session.flush()
            run.baseline_id = twin.id
        add_tasks(session, run.id, tasks)
    return run


def add_tasks(session: Session, run_id: int, tasks: Iterable[Task]) -> None:
    rows = [task.model_dump(exclude={"id"}) | {"run_id": run_id} for task in tasks]
    if rows:
        session.connection().execute(insert(Task), rows)


def get(store: Store, run_id: int) -> Run:
    with store.read() as session:
        run = session.get(Run, run_id) if 0 < run_id <= MAX_ID else None
    if run is None:
        raise UsageError(f"there is no run {run_id}: `farm runs` lists them")
    return run


def of_version(store: Store, version_id: int) -> list[Run]:
    with store.read() as session:
        return list(session.exec(select(Run).filter_by(version_id=version_id).order_by(col(Run.id))))


def require_cases(run: Run) -> Run:
    if run.pruned:
        raise UsageError(f"run {run.id} was pruned: its report and findings are kept, but not its cases")
    return run


def newest(store: Store, limit: int) -> list[tuple[Run, Version]]:
    query = select(Run, Version).join(Version).where(col(Run.serves_id).is_(None))
    with store.read() as session:
        return list(session.exec(query.order_by(col(Run.id).desc()).limit(limit)))


def set_state(
    session: Session, run_id: int, state: str, *, only_from: Iterable[str], error: str = ""
) -> bool:
    """Moves a run, with its baseline's, to another state. False if it was in none of `only_from`."""
    change = update(Run).where(or_(Run.id == run_id, Run.serves_id == run_id), col(Run.state).in_(only_from))
    change = change.values(
        state=state, error=error, finished_at=None if state in OPEN_STATES else time.time()
    )
    if state == RunState.RUNNING:
        change = change.values(started_at=time.time())
    return session.connection().execute(change).rowcount > 0


def fail(store: Store, run_id: int, error: str) -> None:
    with store.write() as session:
        set_state(session, run_id, RunState.FAILED, only_from=OPEN_STATES, error=error)


def cancel(store: Store, run_id: int) -> bool:
    """False if the run had already ended."""
    run = get(store, run_id)
    with store.write() as session:
        return set_state(session, run.serves_id or run.id, RunState.CANCELLED, only_from=OPEN_STATES)


def reopen(store: Store, run_id: int) -> Run:
    """Takes up an unfinished run on this machine; the shards that it completed are kept."""
    run = require_cases(get(store, run_id))
    if run.state == RunState.DONE or run.serves_id:
        raise UsageError(f"run {run_id} has nothing left to do: see `farm report {run.serves_id or run_id}`")
    if run.farm_version != farm_version():
        raise UsageError(f"run {run_id} was started by another version of the farm, whose cases may differ")
    with store.write() as session:
        set_state(
            session, run_id, RunState.QUEUED, only_from=(*OPEN_STATES, RunState.CANCELLED, RunState.FAILED)
        )
        session.exec(update(Run).where(col(Run.id) == run_id).values(local=True, notified=False))
        unfinished = update(Task).where(col(Task.run_id) == run_id, col(Task.state) != TaskState.DONE)
        session.exec(unfinished.values(state=TaskState.PENDING, lease_until=None, losses=0, failed_on=[]))
    return get(store, run_id)


def awaiting_notification(store: Store, within_seconds: float) -> Sequence[int]:
    """The submitted runs that ended lately, and whose message no process has taken on."""
    query = select(Run.id).filter_by(local=False, serves_id=None, notified=False).order_by(col(Run.id))
    ended = func.coalesce(Run.finished_at, Run.created_at)  # A run with no case is created as failed.
    query = query.where(col(Run.state).not_in(OPEN_STATES), ended > time.time() - within_seconds)
    with store.read() as session:
        return session.exec(query).all()


def claim_notification(store: Store, run_id: int) -> bool:
    """True for only one caller, and only once the run has ended."""
    change = update(Run).filter_by(id=run_id, notified=False).where(col(Run.state).not_in(OPEN_STATES))
    with store.write() as session:
        return session.connection().execute(change.values(notified=True)).rowcount > 0
