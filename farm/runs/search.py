"""`--search`: Hypothesis climbs toward the largest error, and what it finds joins the run as a shard."""

import heapq
import math
from collections.abc import Sequence
from dataclasses import replace

from sqlmodel import Session

import cases
from cases import Case, Generation
from farm.checking.checks import check_one
from farm.errors import UsageError
from farm.hosting import Hosts
from farm.results.statuses import FAILING
from farm.store import runs
from farm.store.shards import listed_shards
from farm.store.tables import Run, Task, TaskKind
from farm.store.tasks import Write

CASES_KEPT = 20
# The score of a failure that has no size, such as a crash.
_FAILED = 1e6


def search_tasks(generations: Sequence[Generation], seconds: float) -> list[Task]:
    distinct = list(dict.fromkeys(generations))
    if not distinct:
        raise UsageError("--search needs generated cases: give --op, or a suite with `generate`")
    return [
        Task(
            kind=TaskKind.SEARCH,
            op=one.op,
            payload={"generation": one.to_json(), "seconds": seconds / len(distinct)},
        )
        for one in distinct
    ]


def search_operator(hosts: Hosts, run: Run, task: Task) -> Write:
    host = hosts.of_run(run)[0]
    host.wait_until_loaded()

    def score(case: Case) -> float:
        outcome = check_one(case, host)
        share = (
            outcome.error_ratio
            if math.isfinite(outcome.error_ratio)
            else _FAILED * (outcome.status in FAILING)
        )
        return min(share, _FAILED)

    scores = cases.search(Generation.from_json(task.payload["generation"]), score, task.payload["seconds"])
    worst = heapq.nlargest(CASES_KEPT, filter(scores.get, scores), key=scores.__getitem__)
    largest = max(scores.values(), default=0)
    reached = "a failure" if largest > 1 else f"{largest:.0%} of the bound"
    note = f"Search tried {len(scores):,} cases of {task.op}; the largest error was {reached}."

    def write(session: Session, run: Run) -> None:
        run.options = replace(run.options, notes=[*run.options.notes, note])
        for one in filter(None, [run.id, run.baseline_id]):
            session.get_one(Run, one).cases += len(worst)
        runs.add_tasks(session, run.id, [shard.to_task() for shard in listed_shards(worst)])

    return write
