"""What the finished runs of one version say together."""

from collections.abc import Iterable
from functools import cached_property, lru_cache
from typing import Any, Literal, NamedTuple

from sqlmodel import col, select

from farm.results import statuses
from farm.results.statuses import Counts, Status, added
from farm.store.database import Store
from farm.store.tables import Outline, Run


def _weight(counts: Counts) -> tuple[int, int, int]:
    checked = statuses.checked(counts)
    return checked - counts.get(Status.PASS, 0), checked, sum(counts.values())


class FinishedRun(NamedTuple):
    """A finished run. Nothing stored about it changes unless one of these does, so it is a cache key."""

    id: int
    chip: str
    pruned: bool
    finished_at: float | None


class Outlines:
    """The finished runs of one version, merged operator by operator.

    Runs that begin with the same case repeat or extend one another, and only one of them is counted:
    the one with the most failures, so that a small later run hides none. Other runs add up.
    """

    def __init__(self, store: Store, done: tuple[FinishedRun, ...]) -> None:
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

    @cached_property
    def counted(self) -> dict[str, list[int]]:
        """For each operator, the runs that are counted. Runs on different chips are no repeats."""
        best: dict[tuple[str, str, int], int] = {}
        for run, ops in sorted(self.by_run.items()):
            for op, part in ops.items():
                rival = best.setdefault(repeats := (op, self.runs[run].chip, part["first"]), run)
                theirs = self.by_run[rival][op]["counts"]
                if theirs == part["counts"] or _weight(part["counts"]) >= _weight(theirs):
                    best[repeats] = run
        counted: dict[str, list[int]] = {}
        for (op, _, _), run in best.items():
            counted.setdefault(op, []).append(run)
        return counted

    def total(self, passes: Literal["compared", "refused"]) -> int:
        """Of the passes in which values were compared, or in which an invalid call was refused."""
        return sum(self.by_run[run][op][passes] for op, runs in self.counted.items() for run in runs)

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
    return _outlines(
        store, tuple(FinishedRun(*(getattr(run, name) for name in FinishedRun._fields)) for run in done)
    )
