"""What the finished runs of one version say together."""

from collections.abc import Iterable
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from sqlmodel import col, select

from farm.results import statuses
from farm.results.statuses import Counts, added
from farm.store.database import Store
from farm.store.tables import Outline, Run


def _weight(counts: Counts) -> tuple[int, int, int]:
    checked = statuses.checked(counts)
    return checked - counts.get("pass", 0), checked, sum(counts.values())


class Done(NamedTuple):
    """A finished run. Nothing stored about it changes unless one of these does, so it is a cache key."""

    id: int
    chip: str
    fingerprint: str
    pruned: bool
    finished_at: float | None


class Outlines:
    """The finished runs of one version, merged operator by operator.

    Runs that begin with the same case repeat or extend one another, and one of them speaks for all:
    the one with the most failures, so that a small later run hides none. Other runs add up.
    """

    def __init__(self, store: Store, done: tuple[Done, ...]) -> None:
        self.store, self.runs = store, {run.id: run for run in done}
        self._by_run: dict[int, dict[str, Any]] | None = None

    @staticmethod
    def read(several: "list[Outlines]") -> None:
        """Fetches those that are still unread, in one query."""
        if unread := [one for one in several if one._by_run is None]:
            runs = [run for one in unread for run in one.runs]
            with unread[0].store.read() as session:
                query = select(Outline.run_id, Outline.ops).where(col(Outline.run_id).in_(runs))
                found = dict(session.exec(query).all())
            for one in unread:
                one._by_run = {run: dict(found.get(run, {})) for run in one.runs}

    @property
    def by_run(self) -> dict[int, dict[str, Any]]:
        if self._by_run is None:
            self.read([self])
        return self._by_run or {}

    def _speakers(self, apart: str) -> dict[str, list[int]]:
        """For each operator, the runs that speak for the rest. Runs that differ in `apart` are no repeats."""
        best: dict[tuple[str, str, int], int] = {}
        for run, ops in sorted(self.by_run.items()):
            setting = getattr(self.runs[run], apart)
            for op, part in ops.items():
                rival = best.setdefault(family := (op, setting, part["first"]), run)
                theirs = self.by_run[rival][op]["counts"]
                if theirs == part["counts"] or _weight(part["counts"]) >= _weight(theirs):
                    best[family] = run
        speakers: dict[str, list[int]] = {}
        for (op, _, _), run in best.items():
            speakers.setdefault(op, []).append(run)
        return speakers

    @cached_property
    def counted(self) -> dict[str, list[int]]:
        return self._speakers("chip")

    @cached_property
    def comparable(self) -> dict[str, list[int]]:
        """Also the repeats under another simulator, whose times another version may need."""
        return self._speakers("fingerprint")

    @cached_property
    def by_op(self) -> dict[str, Counts]:
        return {
            op: added(self.by_run[run][op]["counts"] for run in runs) for op, runs in self.counted.items()
        }

    @cached_property
    def counts(self) -> Counts:
        parts = (self.by_run[run][op]["counts"] for op, runs in self.counted.items() for run in runs)
        return statuses.in_order(added(parts))

    @cached_property
    def checked_dtypes(self) -> dict[str, set[str]]:
        return {
            op: {dtype for run in runs for dtype in self.by_run[run][op]["dtypes"]}
            for op, runs in self.counted.items()
        }


_outlines = lru_cache(maxsize=512)(Outlines)


def outlines_of(store: Store, done: Iterable[Run]) -> Outlines:
    return _outlines(store, tuple(Done(*(getattr(run, name) for name in Done._fields)) for run in done))
