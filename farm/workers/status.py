"""The workers and the queue at this moment, and why a run is not moving."""

from dataclasses import dataclass

from sqlmodel import Session, case, col, func, select

from farm.results.statuses import OPEN_STATES
from farm.store import tasks, workers
from farm.store.clock import NOW
from farm.store.database import Store
from farm.store.tables import Run, Task, TaskKind, TaskState, Worker

# Time left is judged by the work finished in this many recent seconds.
PACE_SECONDS = 300.0


@dataclass(frozen=True)
class WorkerStatus:
    name: str
    tags: list[str]
    farm_version: str
    # The run that it works on and the operator or step in hand. None when it is idle.
    run: int | None
    doing: str | None
    problem: str | None


@dataclass(frozen=True)
class QueuedRun:
    run: int
    name: str
    state: str
    priority: int
    tags: list[str]
    cases: int
    cases_done: int
    tasks_left: int
    # None until the run has a pace, and while it cannot move.
    seconds_left: float | None
    waiting_for: str | None
    # A fault of the farm or of a machine, after which a task is being tried again.
    retrying: str | None


@dataclass(frozen=True)
class FarmStatus:
    dispatchers: list[str]
    workers: list[WorkerStatus]
    # In the order in which the runs are served.
    queue: list[QueuedRun]


def farm_status(store: Store) -> FarmStatus:
    with store.read() as session:
        crew = workers.alive(session, "worker")
        dispatchers = workers.alive(session, "dispatcher")
        in_hand = _in_hand(session)
        queue = [_queued(session, run, _obstacle(run, crew, dispatchers)) for run in tasks.open_runs(session)]
    statuses = []
    for one in crew:
        run_id, doing = in_hand.get(one.name, (None, None))
        statuses.append(
            WorkerStatus(one.name, one.tags, one.farm_version, run_id, doing, one.problem or None)
        )
    return FarmStatus([one.name for one in dispatchers], statuses, queue)


def why_waiting(store: Store, run: Run) -> str | None:
    """What must change before this submitted run can move. None if it only has to wait for its turn."""
    if run.local or run.state not in OPEN_STATES:
        return None
    with store.read() as session:
        return _obstacle(run, workers.alive(session, "worker"), workers.alive(session, "dispatcher"))


def _obstacle(run: Run, crew: list[Worker], dispatchers: list[Worker]) -> str | None:
    start_worker = " ".join(["farm worker", *(f"--tag {tag}" for tag in run.tags)])
    if not crew:
        also = "" if dispatchers else ", and the dispatcher with `farm serve`"
        return f"no worker is running: start one with `{start_worker}`{also}"
    able = [one for one in crew if one.can_take(run)]
    if not able:
        versions = sorted({one.farm_version for one in crew})
        if run.farm_version in versions:
            return f"no worker has the tags that it asks for: start one with `{start_worker}`"
        return (
            f"no worker can take it: it was submitted by npu-farm {run.farm_version} and the workers "
            f"are {', '.join(versions)}. Submit it again from their version, or start a worker of its own"
        )
    if not dispatchers:
        return "no dispatcher is running: start one with `farm serve`"
    if all(one.problem for one in dispatchers):
        return f"the dispatcher {dispatchers[0].problem}"
    if all(one.problem for one in able):
        return f"the worker {able[0].name} {able[0].problem}"
    return None


def _in_hand(session: Session) -> dict[str, tuple[int, str]]:
    query = select(Task.worker, Task.run_id, Task.op, Task.kind).join(Run)
    query = query.where(Task.state == TaskState.LEASED, col(Task.lease_until) >= NOW)
    return {
        worker: (run_id, op if kind == TaskKind.SHARD else "findings")
        for worker, run_id, op, kind in session.exec(query.where(col(Run.state).in_(OPEN_STATES)))
    }


def _queued(session: Session, run: Run, obstacle: str | None) -> QueuedRun:
    now = session.exec(select(NOW)).one()
    unfinished, recent = col(Task.state) != TaskState.DONE, col(Task.finished_at) > now - PACE_SECONDS
    totals = select(
        func.count(case((unfinished, 1))),
        func.sum(case((unfinished, Task.cost))),
        func.sum(case((recent, Task.cost))),
        func.max(case((unfinished, Task.last_error))),
    )
    tasks_left, cost_left, cost_recently_done, error = session.exec(totals.where(Task.run_id == run.id)).one()
    seconds_left = None
    if run.started_at and cost_left and cost_recently_done and not obstacle:
        watched = min(PACE_SECONDS, max(0.0, now - run.started_at))
        seconds_left = round(watched * cost_left / cost_recently_done, 1)
    done = sum(run.counts.values())
    return QueuedRun(
        run.id,
        run.name,
        run.state,
        run.priority,
        run.tags,
        run.cases,
        done,
        tasks_left,
        seconds_left,
        obstacle,
        error or None,
    )
