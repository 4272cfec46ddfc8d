"""What becomes of a task whose workers keep dying.

A shard is split until one case is left. That case is then run with a library left out, while the farm
still makes its inputs and reference. The library is blamed only if the worker survives without it.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations, pairwise

from sqlmodel import Session

from cases.statuses import Status
from farm.host.calls import HostCall
from farm.host.host import Runner
from farm.host.replies import HostReply
from farm.results.statuses import OPEN_STATES, RunState
from farm.store import runs
from farm.store.shards import Shard
from farm.store.tables import Run, Task, TaskKind
from farm.store.tasks import Write

# Machines die for their own reasons too, so no step is taken on a single loss.
SPLIT_AFTER = 2
SUSPECT_AFTER = 4
TRIES_PER_SUSPECT = 2
PIECES = 16


class _LeftOut:
    """Answers in place of a library that takes its worker down with it."""

    def run(self, calls: Sequence[HostCall]) -> list[HostReply]:
        message = "the call kills the worker that makes it, every time"
        return [HostReply(failure=Status.CRASH, cause="kills its worker", message=message) for _ in calls]


def instead_of_running(task: Task, run: Run) -> Write | None:
    """What to write for a task that is not worth another worker's life as it stands."""
    if task.losses < SPLIT_AFTER:
        return None
    if task.kind == TaskKind.GROUP:
        return _fail("grouping the failures", task) if task.losses >= SUSPECT_AFTER else None
    if task.kind != TaskKind.SHARD:
        # A finding that cannot be studied is reported as it was found.
        return (lambda _session, _run: None) if task.losses >= SUSPECT_AFTER else None
    shard = Shard.from_task(task)
    if len(shard) > 1:
        return lambda session, _: runs.add_tasks(session, run.id, _pieces(shard, task.place))
    if _suspects(task, 2 if run.baseline_id else 1) is None:
        return _fail(f"the farm's own work on the case {next(shard.cases()).to_json()}", task)
    return None


def without_suspects(task: Task, hosts: Sequence[Runner]) -> list[Runner]:
    suspects = _suspects(task, len(hosts)) or ()
    return [_LeftOut() if side in suspects else host for side, host in enumerate(hosts)]


def _suspects(task: Task, sides: int) -> tuple[int, ...] | None:
    """The sides to leave out: none, each in turn, then all. None when even that did not help."""
    if task.losses < SUSPECT_AFTER:
        return ()
    ladder = [group for size in range(1, sides + 1) for group in combinations(range(sides), size)]
    step = (task.losses - SUSPECT_AFTER) // TRIES_PER_SUSPECT
    return ladder[step] if step < len(ladder) else None


def _pieces(shard: Shard, place: int) -> list[Task]:
    edges = sorted({len(shard) * piece // PIECES for piece in range(PIECES + 1)})
    pieces = []
    for start, stop in pairwise(edges):
        piece = replace(
            shard,
            cost=shard.cost * (stop - start) / len(shard),
            start=shard.start + start,
            stop=shard.start + stop,
            listed=shard.listed[start:stop],
        ).to_task()
        piece.losses, piece.inherited_place = SPLIT_AFTER - 1, place + start
        pieces.append(piece)
    return pieces


def _fail(what: str, task: Task) -> Write:
    def write(session: Session, run: Run) -> None:
        why = f"{task.losses} workers died during {what}. They may be short of memory."
        runs.set_state(session, run.id, RunState.FAILED, only_from=OPEN_STATES, error=why)

    return write
