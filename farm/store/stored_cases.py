"""Recovers the descriptions of stored cases, which a pass does not keep."""

from collections.abc import Collection, Iterator, Sequence
from typing import TypeVar

import numpy as np

import cases
from cases import Case
from farm.results.statuses import Status
from farm.store import failures, results
from farm.store.database import Store
from farm.store.failures import Failed
from farm.store.shards import Shard, result_key
from farm.store.tables import Run

SAMPLE = 400

T = TypeVar("T")


def spread(items: Sequence[T], count: int = SAMPLE) -> Sequence[T]:
    """At most `count` of them, evenly spaced, the first among them."""
    return items[:: -(-len(items) // count) or 1]


def cases_with(
    store: Store, run: Run, op: str, keys: Collection[int], limit: int = SAMPLE
) -> dict[int, Case]:
    """Up to `limit` of the cases with these keys. One that today's generator no longer makes is left out."""
    found: dict[int, Case] = {}
    wanted = np.fromiter(keys, np.int64)
    for task, stored in results.shards_of(store, run, op):
        places = np.flatnonzero(np.isin(stored.rows["key"], wanted))[: limit - len(found)]
        if not len(places):
            continue
        shard = Shard.from_task(task)
        if shard.generation and op not in cases.specs():  # The dashboard never loads a user's specs.
            continue
        for place in places.tolist():
            case = shard.case(place)
            if result_key(case) == stored.rows["key"][place]:
                found[result_key(case)] = case
        if len(found) >= limit:
            break
    return found


def passing_cases(store: Store, run: Run, op: str) -> list[Case]:
    stored = results.start_of_op(store, run.id, op)
    return list(cases_with(store, run, op, stored.rows["key"][stored.having(Status.PASS)]).values())


def failing_cases(store: Store, failed: Sequence[Failed]) -> Iterator[tuple[Failed, Case]]:
    for start in range(0, len(failed), SAMPLE):
        some = failed[start : start + SAMPLE]
        rows = failures.rows(store, [one.id for one in some])
        yield from zip(some, (Case.from_json(row.case) for row in rows), strict=True)
