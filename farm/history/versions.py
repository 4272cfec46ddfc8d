"""A library's versions in order, each with its runs."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from sqlmodel import col, func, select

from farm.history.outlines import Outlines, outlines_of
from farm.results import statuses
from farm.results.statuses import Counts
from farm.store import versions
from farm.store.database import Store
from farm.store.tables import Run, Summary, Version

# A page reads no more of a history than this, so that it is as quick after years.
VERSIONS_READ = 200


@dataclass(eq=False)
class VersionResults:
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
        return outlines_of(self.store, self.done.values())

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
            VersionResults(store, one, by_version[one.id], titles[one.id])
            for one in known
            if one.id in by_version
        ]

    def _ending_before(self, stop: int) -> list[VersionResults]:
        found = self.versions[:stop][-VERSIONS_READ:]
        Outlines.read([one.outlines for one in found])
        return found

    def up_to(self, tested: VersionResults) -> list[VersionResults]:
        return self._ending_before(self.versions.index(tested) + 1)

    def around(self, tested: VersionResults) -> list[VersionResults]:
        """The versions that a chart of this one shows."""
        return self._ending_before(self.versions.index(tested) + VERSIONS_READ // 2)

    def operators_of(self, tested: VersionResults) -> list[str]:
        """Those that it or the newest version was run on."""
        return sorted({*tested.outlines.by_op, *self.versions[-1].outlines.by_op})

    def before(self, tested: VersionResults) -> VersionResults | None:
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


def summaries_of(tested: list[VersionResults], op: str | None = None) -> dict[int, list[Summary]]:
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
