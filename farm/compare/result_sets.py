"""The stored results of one version, read a few operators at a time so that any run fits in memory."""

import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from sqlmodel import col, select

from farm.results.statuses import FAILING, STATUSES, UNCHECKED, Status
from farm.store import failures, results
from farm.store.database import Store
from farm.store.failures import Failed
from farm.store.packed import Results, selected
from farm.store.tables import Record, Run

# Where two runs disagree on a case, the later of these holds.
_GRAVITY = np.array([(*UNCHECKED, Status.PASS, Status.WAIVED, *FAILING).index(one) for one in STATUSES])


def _hashed(text: str) -> int:
    return zlib.crc32(text.encode())


@dataclass(frozen=True)
class CaseTable:
    """One operator's results, with what else is known of each row."""

    results: Results
    # `run`, `replayed`, `simulator` (a hash of the run's fingerprint) and `case`, by which rows are paired.
    origins: NDArray[Any]

    def __len__(self) -> int:
        return len(self.origins)

    def __getitem__(self, selection: Any) -> "CaseTable":
        return CaseTable(self.results[selection], selected(self.origins, selection))

    def one_per_case(self, simulators: Collection[int] = ()) -> "CaseTable":
        """Each case once, with its worst result. Among equals, a result from one of `simulators` is kept."""
        origins = self.origins
        if np.diff(np.sort(origins["case"])).all():
            return self
        elsewhere = ~np.isin(origins["simulator"], list(simulators))
        order = np.lexsort((elsewhere, origins["replayed"], -_GRAVITY[self.results.rows["status"]]))
        _, first = np.unique(origins["case"][order], return_index=True)
        return self[np.sort(order[first])]


_ORIGIN = np.dtype([("run", "i4"), ("replayed", "?"), ("simulator", "u4"), ("case", "i8")])
NO_CASES = CaseTable(Results.joined([]), np.empty(0, _ORIGIN))


class Shard(NamedTuple):
    op: str
    place: int
    cases: int


@dataclass(frozen=True)
class ResultSet:
    """The runs of one version that are read for each operator."""

    store: Store
    runs_by_op: Mapping[str, Sequence[Run]]

    @classmethod
    def of_run(cls, store: Store, run: Run) -> Self:
        return cls(store, {op: [run] for op in results.ops_of(store, run.id)})

    def only(self, op: str) -> "ResultSet":
        return ResultSet(self.store, {op: self.runs_by_op.get(op, ())})

    @cached_property
    def runs(self) -> dict[int, Run]:
        return {run.id: run for runs in self.runs_by_op.values() for run in runs}

    @cached_property
    def _wanted(self) -> set[tuple[int, str]]:
        """A pruned run has lost its passing cases, so the rest would mislead."""
        return {(run.id, op) for op, runs in self.runs_by_op.items() for run in runs if not run.pruned}

    @property
    def chips(self) -> set[str]:
        return {run.chip for run in self.runs.values()}

    @property
    def simulators(self) -> set[int]:
        return {_hashed(run.fingerprint) for run in self.runs.values()}

    def case_of(self, key: Any, run_id: int, *, by_chip: bool) -> Any:
        """From a result's key, or an array of them. `by_chip` keeps one case's results on two chips apart."""
        return key ^ _hashed(self.runs[run_id].chip) if by_chip else key

    def shards(self) -> Iterator[Shard]:
        query = select(Record.run_id, Record.op, Record.place, Record.counts)
        with self.store.read() as session:
            found = session.exec(query.where(col(Record.run_id).in_(self.runs))).all()
        return (
            Shard(op, at, sum(counts.values())) for run, op, at, counts in found if (run, op) in self._wanted
        )

    def tables(
        self, ops: Collection[str], places: Sequence[int] | None = None, *, by_chip: bool = True
    ) -> dict[str, CaseTable]:
        """With `places`, only the shards from the first of them to the last."""
        query = select(Record.op, Record.run_id, Record.replayed, Record.packed)
        query = query.where(col(Record.run_id).in_(self.runs), col(Record.op).in_(ops))
        query = query.order_by(col(Record.op), col(Record.run_id).desc(), col(Record.place))
        if places:
            query = query.where(col(Record.place).between(places[0], places[-1]))
        with self.store.read() as session:
            found = [row for row in session.exec(query) if (row[1], row[0]) in self._wanted]
        tables = {}
        for op, records in groupby(found, key=lambda row: row[0]):
            parts, origins = [], []
            for _, run_id, replayed, packed in records:
                parts.append(part := Results.unpack(packed))
                origins.append(origin := np.empty(len(part), _ORIGIN))
                origin[:] = run_id, replayed, _hashed(self.runs[run_id].fingerprint), 0
                origin["case"] = self.case_of(part.rows["key"], run_id, by_chip=by_chip)
            if len(parts) == 1:
                tables[op] = CaseTable(part, origin)
            else:
                tables[op] = CaseTable(Results.joined(parts), np.concatenate(origins, dtype=_ORIGIN))
        return tables

    def failures(self, ops: Collection[str]) -> dict[str, list[Failed]]:
        found: dict[str, list[Failed]] = {op: [] for op in ops}
        for one in failures.of_runs(self.store, self.runs, ops):
            if (one.run_id, one.op) in self._wanted:
                found[one.op].append(one)
        return found
