"""A library's versions in order, and what all the runs of each say together."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from sqlmodel import col, func, select

from farm import statuses
from farm.store import versions
from farm.store.database import Store
from farm.store.tables import Outline, Run, Summary, Version

Counts = dict[str, int]
# A page reads no more of a history than this, so that it is as quick after years.
VERSIONS_READ = 200


def added(parts: Iterable[Mapping[str, int]]) -> Counts:
    total: Counts = {}
    for part in parts:
        for status, count in part.items():
            total[status] = total.get(status, 0) + count
    return total


def pass_rate(counts: Mapping[str, int]) -> float | None:
    """Of the checked cases. A waived failure is no pass."""
    checked = statuses.checked(counts)
    return counts.get("pass", 0) / checked if checked else None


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


@dataclass(eq=False)
class Tested:
    """A version with its runs, those made as another's baseline included."""

    store: Store
    version: Version
    # Oldest first, in any state.
    runs: list[Run]
    # Unlike the label, unique in its library.
    title: str

    @property
    def id(self) -> int:
        return self.version.id

    @property
    def name(self) -> str:
        return f"{self.version.library} {self.title}"

    @cached_property
    def done(self) -> dict[int, Run]:
        return {run.id: run for run in self.runs if run.state == "done"}

    @cached_property
    def outlines(self) -> Outlines:
        done = (Done(r.id, r.chip, r.fingerprint, r.pruned, r.finished_at) for r in self.done.values())
        return _outlines(self.store, tuple(done))

    @property
    def counts(self) -> Counts:
        return self.outlines.counts

    @property
    def pruned(self) -> bool:
        """Whether some of its counted cases can no longer be listed or compared."""
        return any(self.done[run].pruned for runs in self.outlines.counted.values() for run in runs)


class History:
    """The versions of one library that have runs, oldest first."""

    def __init__(self, store: Store, library: str) -> None:
        self.store, self.library = store, library
        by_version: dict[int, list[Run]] = {}
        query = select(Run).join(Version).where(Version.library == library).order_by(col(Run.id))
        with store.read() as session:
            for run in session.exec(query):
                by_version.setdefault(run.version_id, []).append(run)
        known = versions.history(store, library)
        titles = titles_of(known)
        self.versions = [
            Tested(store, one, by_version[one.id], titles[one.id]) for one in known if one.id in by_version
        ]

    def _ending_before(self, stop: int) -> list[Tested]:
        found = self.versions[:stop][-VERSIONS_READ:]
        Outlines.read([one.outlines for one in found])
        return found

    def up_to(self, tested: Tested) -> list[Tested]:
        return self._ending_before(self.versions.index(tested) + 1)

    def around(self, tested: Tested) -> list[Tested]:
        """The versions that a chart of this one shows."""
        return self._ending_before(self.versions.index(tested) + VERSIONS_READ // 2)

    def operators_of(self, tested: Tested) -> list[str]:
        """Those that it or the newest version was run on."""
        return sorted({*tested.outlines.by_op, *self.versions[-1].outlines.by_op})

    def before(self, tested: Tested) -> Tested | None:
        """The nearest earlier version on which something was checked."""
        earlier = reversed(self.versions[: self.versions.index(tested)])
        return next((one for one in earlier if statuses.checked(one.counts)), None)


def titles_of(known: list[Version]) -> dict[int, str]:
    """Edited working trees share a label; their digests tell them apart."""
    uses = Counter((one.library, one.title) for one in known)
    return {
        one.id: one.title if uses[one.library, one.title] == 1 else f"{one.title} ({one.digest[:8]})"
        for one in known
    }


def libraries(store: Store) -> list[str]:
    """Those that have runs, the one last put under test first."""
    query = select(Version.library).join(Run).group_by(col(Version.library))
    newest = func.max(func.coalesce(col(Run.serves_id) - 0.5, col(Run.id)))
    with store.read() as session:
        return list(session.exec(query.order_by(newest.desc())))


def summaries_of(tested: list[Tested], op: str | None = None) -> dict[int, list[Summary]]:
    """By version, the summaries of the runs that speak for it."""
    found: dict[int, list[Summary]] = {one.id: [] for one in tested}
    owners = {
        (run, name): one.id
        for one in tested
        for name, runs in one.outlines.counted.items()
        if op in (None, name)
        for run in runs
    }
    if owners:
        query = select(Summary).where(col(Summary.run_id).in_({run for run, _ in owners}))
        with tested[0].store.read() as session:
            for summary in session.exec(query if op is None else query.filter_by(op=op)):
                if owner := owners.get((summary.run_id, summary.op)):
                    found[owner].append(summary)
    return found
