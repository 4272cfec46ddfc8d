"""A library's versions in order, each with its runs."""

from functools import lru_cache

from sqlmodel import col, func, select

from farm.compare.outlines import Outlines
from farm.compare.version_results import VersionResults, titles_of
from farm.results import statuses
from farm.store import runs, versions
from farm.store.database import Store
from farm.store.tables import Run, Summary, Version

# A page reads no more of a history than this, so that it is as quick after years.
VERSIONS_READ = 200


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

    @property
    def newest(self) -> VersionResults:
        """A version that has only been a baseline was never put forward, so it counts only if none was."""
        put_forward = [one for one in self.versions if any(run.serves_id is None for run in one.runs)]
        return (put_forward or self.versions)[-1]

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

    def baseline_of(self, tested: VersionResults) -> VersionResults | None:
        """What a version is judged against: the baseline of its latest run, or else the version before it."""
        own = [run for run in tested.runs if run.serves_id is None and run.baseline_id]
        if not own:
            return self.before(tested)
        version = versions.get(self.store, runs.get(self.store, own[-1].baseline_id or 0).version_id)
        if version.id == tested.id:
            return self.before(tested)
        history = self if version.library == self.library else History(self.store, version.library)
        return next(one for one in history.versions if one.id == version.id)

    def before(self, tested: VersionResults) -> VersionResults | None:
        """The nearest earlier version on which something was checked."""
        earlier = reversed(self.versions[: self.versions.index(tested)])
        return next((one for one in earlier if statuses.checked(one.counts)), None)


def libraries(store: Store) -> list[str]:
    """Those that have runs, the one last put under test first."""
    query = select(Version.library).join(Run).group_by(col(Version.library))
    newest = func.max(func.coalesce(col(Run.serves_id) - 0.5, col(Run.id)))
    with store.read() as session:
        return list(session.exec(query.order_by(newest.desc())))


def summaries_of(tested: list[VersionResults], op: str | None = None) -> dict[int, list[Summary]]:
    """By version, the summaries of the runs that are counted for it."""
    if op is None:
        return {one.id: _every_summary(one.outlines) for one in tested}
    found = _summaries([one.outlines for one in tested], op)
    return {one.id: found[one.outlines] for one in tested}


@lru_cache(maxsize=2)  # They are thousands of rows, and two pages show them.
def _every_summary(outlines: Outlines) -> list[Summary]:
    return _summaries([outlines], None)[outlines]


def _summaries(several: list[Outlines], op: str | None) -> dict[Outlines, list[Summary]]:
    found: dict[Outlines, list[Summary]] = {one: [] for one in several}
    owners = {
        (run, name): one
        for one in several
        for name, counted in one.counted.items()
        if op in (None, name)
        for run in counted
    }
    if owners:
        query = select(Summary).where(col(Summary.run_id).in_({run for run, _ in owners}))
        with several[0].store.read() as session:
            for summary in session.exec(query if op is None else query.filter_by(op=op)):
                if owner := owners.get((summary.run_id, summary.op)):
                    found[owner].append(summary)
    return found
