"""What is kept of a finished run for trends: small to read, and still there after pruning."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from sqlmodel import Session, SQLModel, insert

from farm.statuses import STATUSES, checked
from farm.store import results
from farm.store.database import Store
from farm.store.neighbours import Neighbours
from farm.store.packed import CELL, Results
from farm.store.tables import Outline, Summary

# The sides of a coverage cell, within one dtype.
SIDES = CELL[1:]
# The upper ends of the histogram's bins, as shares of the bound. One more bin holds what is above it.
SHARE_BINS = np.linspace(0, 1, 11)

Row = tuple[type[SQLModel], dict[str, Any]]


def summarise(store: Store, run_id: int, waived: Mapping[str, Collection[int]]) -> Iterator[Row]:
    neighbours = Neighbours(store, run_id)
    outline = {}
    for op in results.ops_of(store, run_id):
        stored = results.of_op(store, run_id, op)
        if not len(stored):
            continue
        stored.waive(waived.get(op, ()))
        checked_dtypes = []
        for dtype, part in stored.split_by("dtype").items():
            counts = part.counts()
            checked_dtypes += [dtype] if checked(counts) else []
            measures = {"classes": _classes(part)} | _times(part) | _errors(part)
            yield (
                Summary,
                {"run_id": run_id, "op": op, "dtype": dtype, "counts": counts, "measures": measures},
            )
        outline[op] = {
            "counts": stored.counts(),
            "dtypes": checked_dtypes,
            # Runs that begin with the same case repeat or extend one another.
            "first": int(stored.rows["key"][0]),
            "links": neighbours.links(op, stored),
        }
    yield Outline, {"run_id": run_id, "ops": outline}


def _classes(part: Results) -> dict[str, dict[str, dict[str, int]]]:
    """The counts of each class of each side."""
    classes: dict[str, dict[str, dict[str, int]]] = {side: {} for side in SIDES}
    for side in SIDES:
        tally = np.bincount(part.rows[side] * len(STATUSES) + part.rows["status"])
        for at in np.flatnonzero(tally).tolist():
            word, status = divmod(at, len(STATUSES))
            classes[side].setdefault(part.words[word], {})[STATUSES[status]] = int(tally[at])
    return classes


def _times(part: Results) -> dict[str, Any]:
    times = part.rows["time_us"][part.having("pass") & (part.rows["time_us"] > 0)].astype(float)
    return {"timed": len(times), "time_us": float(np.exp(np.log(times).mean())) if len(times) else None}


def _errors(part: Results) -> dict[str, Any]:
    shares = part.rows["share"]
    passing = shares[part.having("pass") & np.isfinite(shares)]
    # A rule that forgives some elements can pass a share above 1.
    bins = np.bincount(np.searchsorted(SHARE_BINS, np.minimum(passing, 1)), minlength=len(SHARE_BINS))
    beyond = np.count_nonzero(part.having("imprecise", "wrong", "waived") & (shares > 1))
    return {
        "shares": [*bins.tolist(), int(beyond)],
        "mean_share": float(passing.mean()) if len(passing) else None,
        "worst_share": float(passing.max()) if len(passing) else None,
    }


def write(session: Session, rows: Sequence[Row]) -> None:
    for table in (Summary, Outline):
        if own := [row for kind, row in rows if kind is table]:
            session.connection().execute(insert(table), own)
