"""Finds the first version that has a finding's fault."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from textwrap import shorten
from typing import Any

from farm.errors import LoadError, UsageError
from farm.libraries.built_in import OPSNN
from farm.libraries.git import Repository
from farm.libraries.naming import snapshot_at, snapshot_of
from farm.libraries.snapshot import Snapshot
from farm.store import versions
from farm.triage.probe import Probe, Reading
from farm.triage.subject import Subject

_READING_SHOWN = 50


@dataclass(frozen=True)
class Candidate:
    name: str
    # Taken only if this version is tried.
    snapshot: Callable[[], Snapshot]
    describe: Callable[[], str] | None = None

    @property
    def title(self) -> str:
        return self.describe() if self.describe else self.name


def named_versions(subject: Subject, names: Sequence[str]) -> list[Candidate]:
    """Libraries as `--lib` takes them; a bare number is that release of the finding's library."""
    texts = [
        f"{subject.bad.library}=={name}"
        if name[0].isdigit() and "=" not in name and not name.endswith(".py")
        else name
        for name in names
    ]
    settings = subject.store.settings
    return [
        Candidate(name, partial(snapshot_of, text, settings)) for name, text in zip(names, texts, strict=True)
    ]


def history_of(subject: Subject, good: str | None, bad: str | None) -> list[Candidate]:
    """Git's commits where the library has them, and otherwise the versions that the farm has stored."""
    place = subject.bad.origin.removesuffix(f"@{subject.bad.commit}")
    place = next((ref.rpartition("@")[0] or "." for ref in (bad, good) if ref and "@" in ref), place)
    good, bad = (ref and ref.rpartition("@")[2] for ref in (good, bad))
    from_git = good or bad or subject.bad.commit or (subject.good and subject.good.commit)
    if (subject.bad.module == OPSNN and place != OPSNN) or (place.endswith(".py") and from_git):
        try:
            return _commits(subject, Repository(place, subject.store.settings), good, bad)
        except UsageError:
            if good or bad or subject.bad.commit:
                raise
    if good or bad:
        raise UsageError(f"{subject.bad.library} did not come from git: list its versions with --versions")
    stored = versions.history(subject.store, subject.bad.library)
    last = max(place for place, version in enumerate(stored) if version.digest == subject.bad.digest)
    return [
        Candidate(one.title, partial(versions.snapshot_of, subject.store, one)) for one in stored[: last + 1]
    ]


def _commits(subject: Subject, repository: Repository, good: str | None, bad: str | None) -> list[Candidate]:
    start = good or (subject.good and subject.good.commit) or None
    commits = repository.commits_between(start, bad or subject.bad.commit or "HEAD")
    line = [
        Candidate(commit, partial(snapshot_at, repository, commit), partial(repository.title, commit))
        for commit in commits
    ]
    return line if bad or subject.bad.commit else [*line, Candidate("the working tree", lambda: subject.bad)]


def bisect(subject: Subject, line: Sequence[Candidate], tell: Callable[[str], None]) -> dict[str, Any]:
    """`line` is oldest first. Versions that do not load, or fail in another way, are stepped over."""
    if len(line) < 2:
        raise UsageError("there is only one version to try: give --good REF or --versions A,B,...")
    snapshot = cache(lambda place: line[place].snapshot())
    readings: dict[int, Reading] = {}
    by_digest: dict[str, Reading] = {}
    probe = Probe(
        subject.finding, subject.hosts_of(snapshot(0)) if subject.finding.kind == "slower" else None
    )
    # A slowdown counts from where half of it has come, so that a small step elsewhere is not blamed.
    half_way = math.nan

    def present(place: int) -> bool | None:
        if place not in readings:
            try:
                digest = snapshot(place).digest
                if digest not in by_digest:
                    by_digest[digest] = probe.read(subject.hosts_of(snapshot(place)))
                readings[place] = by_digest[digest]
            except (LoadError, UsageError) as error:
                readings[place] = Reading(None, str(error))
            if not math.isnan(half_way + readings[place].ratio):
                readings[place] = replace(readings[place], present=readings[place].ratio >= half_way)
            word = {True: "bad", False: "good", None: "skipped"}[readings[place].present]
            # The finding has told what is wrong with a bad version, but not why another was skipped.
            why = readings[place].text.splitlines()[0]
            why = shorten(why, _READING_SHOWN, placeholder=" ...") if word == "bad" else why
            tell(f"{line[place].title}: {word} ({why})")
        return readings[place].present

    # The newest versions of a list may have mended it again.
    high = next((place for place in reversed(range(len(line))) if present(place)), None)
    low = -1
    if high is not None:
        half_way = math.sqrt(readings[high].ratio)
        while untried := [place for place in range(low + 1, high) if place not in readings]:
            middle = untried[len(untried) // 2]
            low, high = {True: (low, middle), False: (middle, high), None: (low, high)}[present(middle)]
    return {
        "finding": subject.finding.id,
        "first_bad": None if high is None else line[high].name,
        "commit": None if high is None else snapshot(high).commit or None,
        "last_good": line[low].name if low >= 0 else None,
        "undecided": [one.name for one in line[low + 1 : high or 0]],
        "tried": [
            {"version": line[at].name, "bad": one.present, "reading": one.text}
            for at, one in sorted(readings.items())
        ],
    }
