"""Sets a run's simulated times against those of the versions beside it, on the cases that they share.

These links are made once, when a run ends. A trend is their product, so it reads no case.
"""

from typing import NamedTuple

import numpy as np
from sqlmodel import col, select

from farm.results.statuses import RunState, Status
from farm.store import results, runs, versions
from farm.store.database import Store
from farm.store.packed import Results
from farm.store.tables import Run, Version

SIMULATED = "time_us"
# In each direction of the history.
RUNS_TRIED = 8
RUNS_TRIED_PER_VERSION = 3


class Link(NamedTuple):
    """This layout is stored."""

    other_run: int
    # Always SIMULATED. Stores from before schema 0003 also link single wall-clock times, which are noise.
    clock: str
    cases: int
    # Of log(this run's time / the other's), over those cases.
    mean: float
    lowest: float
    highest: float


class Neighbours:
    def __init__(self, store: Store, run_id: int) -> None:
        self.store, self.run = store, runs.get(store, run_id)
        library = versions.get(store, self.run.version_id).library
        order = [version.id for version in versions.history(store, library)]
        at = order.index(self.run.version_id)
        by_version = self._comparable_runs(library)
        self.sides = [
            [run for one in side for run in by_version.get(one, [])[:RUNS_TRIED_PER_VERSION]][:RUNS_TRIED]
            for side in (order[:at][::-1], order[at + 1 :])
        ]
        self.ops = {run.id: set(results.ops_of(store, run.id)) for side in self.sides for run in side}

    def _comparable_runs(self, library: str) -> dict[int, list[Run]]:
        """By version, those that are likeliest to have this run's cases first."""
        query = select(Run).join(Version).where(Version.library == library, ~col(Run.pruned))
        query = query.where(
            Run.fingerprint == self.run.fingerprint, col(Run.state).in_((RunState.RUNNING, RunState.DONE))
        )
        with self.store.read() as session:
            # A run that is still grouping failures counts, or two that end together would miss each other.
            found = [run for run in session.exec(query) if sum(run.counts.values()) >= run.cases]

        def likeness(run: Run) -> tuple[bool, bool, int, int]:
            twin = run.id in (self.run.baseline_id, self.run.serves_id)
            return twin, (run.name, run.cases) == (self.run.name, self.run.cases), run.cases, run.id

        by_version: dict[int, list[Run]] = {}
        for run in sorted(found, key=likeness, reverse=True):
            by_version.setdefault(run.version_id, []).append(run)
        return by_version

    def links(self, op: str, stored: Results) -> list[Link]:
        """To the nearest earlier and the nearest later version that timed some of the same cases."""
        timed = _timed(stored)
        found = []
        for side in self.sides if len(timed) else ():
            tried = (self._link(op, timed, run) for run in side if op in self.ops[run.id])
            found.append(next(filter(None, tried), None))
        return [link for link in found if link]

    def _link(self, op: str, timed: Results, other: Run) -> Link | None:
        own, theirs = timed.paired_with(_timed(results.start_of_op(self.store, other.id, op)))
        if not len(own):
            return None
        logs = np.log(own.rows[SIMULATED].astype(float) / theirs.rows[SIMULATED])
        spread = (round(float(value), 6) for value in (logs.mean(), logs.min(), logs.max()))
        return Link(other.id, SIMULATED, len(own), *spread)


def _timed(stored: Results) -> Results:
    return stored[stored.having(Status.PASS) & (stored.rows[SIMULATED] > 0)]
