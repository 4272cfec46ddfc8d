"""What is kept of a finished run for trends: small to read, and still there after pruning."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from sqlmodel import Session, SQLModel, insert

from farm.results.statuses import STATUSES, Status, added, checked, in_order
from farm.store import features, results
from farm.store.database import Store
from farm.store.neighbours import Neighbours
from farm.store.packed import CELL, REFUSED, Results
from farm.store.tables import Outline, Summary

# The sides of a coverage cell, within one dtype.
SIDES = CELL[1:]
# The upper ends of the histogram's bins, as shares of the bound. One more bin holds what is above it.
SHARE_BINS = np.linspace(0, 1, 11)

Row = tuple[type[SQLModel], dict[str, Any]]


def summarise(store: Store, run_id: int, waived: Mapping[str, Collection[int]]) -> Iterator[Row]:
    neighbours = Neighbours(store, run_id)
    outline: dict[str, dict[str, Any]] = {}
    for op in results.ops_of(store, run_id):
        tallies: dict[str, _Tally] = defaultdict(_Tally)
        passes: Counter[str] = Counter()  # by their note
        for part in results.parts_of_op(store, run_id, op):
            passes.update(
                {note: len(some) for note, some in part[part.having(Status.PASS)].split_by("note").items()}
            )
            part.waive(waived.get(op, ()))
            if op not in outline:
                # Runs that begin with the same case repeat or extend one another.
                first = int(part.rows["key"][0])
                outline[op] = {"first": first, "links": neighbours.links(op, part[: results.PART_CASES])}
            for dtype, of_dtype in part.split_by("dtype").items():
                tallies[dtype].add(of_dtype)
                tallies[dtype].features += [one[dtype] for one in part.features if dtype in one]
        for dtype, tally in tallies.items():
            key = {"run_id": run_id, "op": op, "dtype": dtype}
            yield Summary, key | {"counts": in_order(tally.counts), "measures": tally.measures()}
        if tallies:
            outline[op]["counts"] = in_order(added(tally.counts for tally in tallies.values()))
            outline[op]["compared"], outline[op]["refused"] = passes[""], passes[REFUSED]
            outline[op]["dtypes"] = [dtype for dtype, tally in tallies.items() if checked(tally.counts)]
    yield Outline, {"run_id": run_id, "ops": outline}


class _Tally:
    """Running totals for one operator and dtype."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        # The counts of each class of each side.
        self.classes: dict[str, dict[str, Counter[str]]] = {side: defaultdict(Counter) for side in SIDES}
        self.features: list[dict[str, bool]] = []
        self.timed, self.log_time = 0, 0.0
        self.bins = np.zeros(len(SHARE_BINS), int)
        self.beyond, self.share_sum, self.worst_share = 0, 0.0, 0.0

    def add(self, part: Results) -> None:
        self.counts.update(part.counts())
        for side in SIDES:
            tally = np.bincount(part.rows[side] * len(STATUSES) + part.rows["status"])
            for at in np.flatnonzero(tally).tolist():
                word, status = divmod(at, len(STATUSES))
                self.classes[side][part.words[word]][STATUSES[status]] += int(tally[at])
        times = part.rows["time_us"][part.having(Status.PASS) & (part.rows["time_us"] > 0)].astype(float)
        self.timed += len(times)
        self.log_time += float(np.log(times).sum())
        shares = part.rows["error_ratio"]
        passing = shares[part.having(Status.PASS) & np.isfinite(shares)]
        # A rule that allows some wrong elements can pass a share above 1.
        self.bins += np.bincount(
            np.searchsorted(SHARE_BINS, np.minimum(passing, 1)), minlength=len(self.bins)
        )
        self.beyond += int(
            np.count_nonzero(part.having(Status.IMPRECISE, Status.WRONG, Status.WAIVED) & (shares > 1))
        )
        self.share_sum += float(passing.sum(dtype=float))
        self.worst_share = float(passing.max(initial=self.worst_share))

    def measures(self) -> dict[str, Any]:
        measured = int(self.bins.sum())
        return {
            "classes": self.classes,
            "features": features.joined(self.features),
            "timed": self.timed,
            "time_us": math.exp(self.log_time / self.timed) if self.timed else None,
            "shares": [*self.bins.tolist(), self.beyond],
            "mean_share": self.share_sum / measured if measured else None,
            "worst_share": self.worst_share if measured else None,
        }


def write(session: Session, rows: Sequence[Row]) -> None:
    for table in (Summary, Outline):
        if own := [row for kind, row in rows if kind is table]:
            session.connection().execute(insert(table), own)
