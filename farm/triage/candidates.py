"""The versions that a bisection chooses from, oldest first: commits, releases or stored versions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from packaging.requirements import Requirement

from farm.errors import UsageError
from farm.libraries import releases
from farm.libraries.git import Repository
from farm.libraries.naming import snapshot_at, snapshot_of
from farm.libraries.snapshot import Snapshot
from farm.store import versions
from farm.triage.stored_finding import StoredFinding


@dataclass
class Candidate:
    name: str
    # Called only if this version is tried.
    take_snapshot: Callable[[], Snapshot]
    describe: Callable[[], str] | None = None

    @cached_property
    def snapshot(self) -> Snapshot:
        return self.take_snapshot()

    @property
    def title(self) -> str:
        return self.describe() if self.describe else self.name


def named_versions(stored: StoredFinding, names: Sequence[str]) -> list[Candidate]:
    """Libraries as `--lib` takes them, or releases or labels of the finding's library."""
    return [Candidate(name, _snapshot_taker(stored, name)) for name in names]


def _snapshot_taker(stored: StoredFinding, name: str) -> Callable[[], Snapshot]:
    bad, settings = stored.bad, stored.store.settings
    requested = releases.requested_by(bad)
    before, wanted = releases.split_requirements(name)
    is_number = name[0].isdigit() and not wanted and "@" not in name and not Path(name).exists()
    if requested and is_number and (good := stored.good) and good.requirements and good.number == name:
        return lambda: good  # With whatever else that release needed, such as an older numpy.
    if requested and is_number:
        return partial(releases.with_requirements, bad, releases.at_release(requested, name), settings)
    if requested and wanted and not before and releases.name_of(wanted[0]) == releases.name_of(requested[0]):
        return partial(releases.with_requirements, bad, wanted, settings)
    labelled = [one for one in versions.history(stored.store, bad.library) if one.label == name]
    if labelled and not Path(name).exists():
        return partial(versions.snapshot_of, stored.store, max(labelled, key=lambda one: one.id))
    if is_number:
        # The library's name is only a name in the history: a package of that name may be a stranger's.
        raise UsageError(
            f"no version of {bad.library} has the label {name}, and it was not installed as a package. "
            f'Name each version in full, as in --versions "my_adapter.py PACKAGE=={name},..."'
        )
    return partial(snapshot_of, name, settings, bad)


def history_of(stored: StoredFinding, good: str | None, bad: str | None) -> list[Candidate]:
    """Git's commits where the library has them, and otherwise the versions that the farm has stored."""
    named = next((ref.rpartition("@")[0] or "." for ref in (bad, good) if ref and "@" in ref), None)
    good, bad = (ref and ref.rpartition("@")[2] for ref in (good, bad))
    place = named or stored.bad.place
    is_tree = stored.bad.commit or (Path(place).is_absolute() and not place.endswith(".whl"))
    if named or (is_tree and (good or bad or _changed_by_commits(stored))):
        try:
            return _commits(stored, place, good, bad)
        except UsageError:
            if good or bad or stored.bad.commit:
                raise
    if good or bad:
        raise UsageError(f"{stored.bad.library} did not come from git: list its versions with --versions")
    history = versions.history(stored.store, stored.bad.library)
    last = max(index for index, version in enumerate(history) if version.digest == stored.bad.digest)
    return [
        Candidate(one.title, partial(versions.snapshot_of, stored.store, one)) for one in history[: last + 1]
    ]


def _changed_by_commits(stored: StoredFinding) -> bool:
    bad, good = stored.bad, stored.good
    if good and _typed_requirements(good) != _typed_requirements(bad):
        return False
    if bad.commit or (good and good.commit):
        return True
    # No commit holds a shared library that was built by hand.
    is_whole = bool(bad.build) or not any(name.endswith(".so") for name in bad.files)
    return is_whole and Path(bad.place).is_dir()


def _typed_requirements(snapshot: Snapshot) -> list[Requirement]:
    """Those of the command line hold for every commit. Those of a farm.toml are each commit's own."""
    return [Requirement(one) for one in snapshot.requested if one not in snapshot.project.requires]


def _commits(stored: StoredFinding, place: str, good: str | None, bad: str | None) -> list[Candidate]:
    newest = stored.bad
    repository = Repository(place, stored.store.settings, commit="" if good or bad else newest.commit)
    start = good or (stored.good and stored.good.commit) or None
    take_snapshot = partial(snapshot_at, repository, newer=newest, wanted=_typed_requirements(newest))
    commits = [
        Candidate(commit, partial(take_snapshot, commit), partial(repository.title, commit))
        for commit in repository.commits_between(start, bad or newest.commit or "HEAD")
    ]
    return commits if bad or newest.commit else [*commits, Candidate("the working tree", lambda: newest)]
