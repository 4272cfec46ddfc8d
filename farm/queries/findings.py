"""A version's findings: which are new against another version, and which versions have each."""

import shlex
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sqlalchemy import select as select_columns
from sqlalchemy.orm import defer
from sqlmodel import col, select

from cases import Case
from farm import statuses
from farm.findings.waivers import Waivers
from farm.queries.case_tables import salt
from farm.queries.comparison import Comparison, compare
from farm.queries.history import History, Tested
from farm.running.shards import result_key
from farm.statuses import STATUSES, change_of
from farm.store.tables import Failure, Finding, Run, Version

# `uncompared`: the other version has none of its cases. `not retested`: this one has none of them.
STATES = ("new", "uncompared", "known", "not retested", "waived", "fixed")
# These say how a version differs from its run's baseline, and nothing about it alone.
RELATIVE_KINDS = ("slower", "unsupported")
KINDS = (*statuses.FAILING, "flaky", *RELATIVE_KINDS)


@dataclass
class Seen:
    """A finding as the best run of one version saw it."""

    finding: Finding
    tested: Tested
    state: str = "uncompared"
    # The reason of the waiver that covers it today.
    waiver: str | None = None

    @property
    def run(self) -> Run:
        return self.tested.done[self.finding.run_id]

    @property
    def is_relative(self) -> bool:
        return self.finding.kind in RELATIVE_KINDS

    def matches(self, text: str) -> bool:
        one = self.finding
        words = " ".join([one.id, one.kind, one.condition, one.message, *one.lines]).casefold()
        return all(word in words for word in text.casefold().split())


def _stored(tested: list[Tested], finding_id: str | None = None) -> list[Seen]:
    """Each version's findings in each of its runs. Evidence is bulky, and comes only for one finding."""
    owners = {run: one for one in tested for run in one.done}
    if not owners:
        return []
    query = select(Finding).where(
        col(Finding.run_id).in_(owners), col(Finding.change).is_distinct_from("fixed")
    )
    query = query.filter_by(id=finding_id) if finding_id else query.options(defer(Finding.evidence))  # type: ignore[arg-type]
    with tested[0].store.read() as session:
        return [Seen(finding, owners[finding.run_id]) for finding in session.exec(query)]


def _without_repeats(sightings: list[Seen]) -> list[Seen]:
    """As a baseline, a version repeats its own run's failures, but grouped with no regard to what is new."""

    def outcome(seen: Seen) -> tuple[Any, ...]:
        part = seen.tested.outlines.by_run[seen.run.id].get(seen.finding.op, {})
        return seen.finding.op, seen.run.chip, part.get("first"), *part.get("counts", {}).items()

    own = {outcome(one) for one in sightings if one.run.serves_id is None and not one.is_relative}
    return [one for one in sightings if one.run.serves_id is None or outcome(one) not in own]


def _best(sightings: list[Seen]) -> dict[str, Seen]:
    """By id. A baseline's findings are not shrunk, so those of a version's own runs come first."""
    ranked = sorted(sightings, key=lambda one: (one.run.serves_id is None, one.finding.cases, one.run.id))
    return {one.finding.id: one for one in ranked}


def _apply_waivers(sightings: Collection[Seen]) -> None:
    """A waiver in the store holds from when it is given until it ends, whenever the run was."""
    waivers: dict[int, Waivers] = {}
    for one in sightings:
        finding, run = one.finding, one.run
        if run.id not in waivers:
            waivers[run.id] = Waivers.of(one.tested.store, run)
        one.waiver = waivers[run.id].for_stored(finding.op, finding.id, finding.kind, run, finding.waiver)
        if one.waiver and one.state != "fixed":
            one.state = "waived"


def of_version(new: Tested, old: Tested | None) -> list[Seen]:
    """The findings of `new`, and those of `old` that it lacks, the most pressing first."""
    sightings = _without_repeats(_stored([new]))
    # A suite's waiver speaks for that suite's run, and must not hide what another run found.
    _apply_waivers(sightings)
    active = [one for one in sightings if not one.waiver]
    gone: list[Seen] = []
    if old is not None:
        comparison = compare(old, new)
        ids = {one.finding.id for one in sightings}
        earlier = _best([one for one in _without_repeats(_stored([old])) if not one.is_relative])
        failures = _Failures([*active, *earlier.values()])
        for one in earlier.values():
            one.state = _state_of_earlier(one, failures, comparison)
        # The id of a fault that was mended says nothing about another with its symptom.
        unmended = {name for name, one in earlier.items() if one.state != "fixed"}
        for one in active:
            one.state = _state_now(one, old, one.finding.id in unmended, failures, comparison)
        gone = [one for name, one in earlier.items() if name not in ids and one.state != "known"]
        _apply_waivers(gone)
    by_id: dict[str, Seen] = {}
    for state in reversed(STATES):
        by_id |= _best([one for one in (*sightings, *gone) if one.state == state])
    return sorted(
        by_id.values(), key=lambda one: (STATES.index(one.state), -one.finding.cases, one.finding.id)
    )


class _Failures:
    """The failing cases behind some findings."""

    def __init__(self, sightings: list[Seen]) -> None:
        self.keys: dict[tuple[Any, ...], list[int]] = {}
        if not sightings:
            return
        names = ("run_id", "op", "status", "symptom", "key")
        query = select_columns(*(getattr(Failure, name) for name in names)).where(
            col(Failure.run_id).in_({one.run.id for one in sightings}),
            col(Failure.op).in_({one.finding.op for one in sightings}),
        )
        with sightings[0].tested.store.read() as session:
            for row in session.connection().execute(query):
                self.keys.setdefault(row[:4], []).append(row[4])

    def elsewhere(self, seen: Seen, others: "pd.Series[int]") -> set[tuple[str, str]]:
        """The pairs of a status among this finding's cases and the same case's in another version."""
        pairs = set()
        for status, symptom in seen.finding.symptoms:
            keys = np.array(self.keys.get((seen.run.id, seen.finding.op, status, symptom), []), np.int64)
            places = others.index.get_indexer(pd.Index(keys ^ salt(seen.run.chip)))
            pairs |= {(status, STATUSES[code]) for code in np.unique(others.to_numpy()[places[places >= 0]])}
        return pairs


def _state_now(seen: Seen, old: Tested, had_it: bool, failures: _Failures, comparison: Comparison) -> str:
    if seen.run.baseline_id in old.done and seen.finding.change:
        return seen.finding.change
    if seen.is_relative:
        return "uncompared"
    changes = {change_of(before, now) for now, before in failures.elsewhere(seen, comparison.old_statuses)}
    # Case by case, as in a run: one case that used to pass makes it new, whatever else was known.
    return "new" if "new" in changes else "known" if changes or had_it else "uncompared"


def _state_of_earlier(seen: Seen, failures: _Failures, comparison: Comparison) -> str:
    """By its cases and its replayed example. `known`: they fail as they did."""
    now = {status for _, status in failures.elsewhere(seen, comparison.statuses)}
    if seen.finding.example:
        replayed = comparison.statuses.get(
            result_key(Case.from_json(seen.finding.example)) ^ salt(seen.run.chip)
        )
        now |= set() if replayed is None else {STATUSES[replayed]}
    if now <= set(statuses.UNCHECKED):
        return "not retested"
    return (
        "fixed" if now.isdisjoint(["waived", *(status for status, _ in seen.finding.symptoms)]) else "known"
    )


def of_library(history: History) -> list[Seen]:
    """Every finding that the library has had, as its newest version that has it saw it, newest first."""
    query = select(Finding.id, Run.version_id).join(Run).join(Version).distinct()
    query = query.where(Version.library == history.library, Run.state == "done")
    places = {one.id: place for place, one in enumerate(history.versions)}
    last: dict[str, int] = {}
    with history.store.read() as session:
        for finding_id, version in session.exec(query.where(col(Finding.change).is_distinct_from("fixed"))):
            last[finding_id] = max(last.get(finding_id, 0), places.get(version, 0))
    sightings = _stored([history.versions[place] for place in set(last.values())])
    found = _best([one for one in sightings if last.get(one.finding.id) == places[one.tested.id]]).values()
    _apply_waivers(found)
    return sorted(found, key=lambda one: (-places[one.tested.id], -one.finding.cases, one.finding.id))


@dataclass
class Life:
    """One finding through a library's history."""

    shown: Seen
    # For each version, its failing cases: 0 if the operator was checked without it, None if not checked.
    cases: dict[Tested, int | None]
    # Where the unbroken stretch of versions that ends with the shown one begins.
    since: Tested


def life_of(history: History, finding_id: str, tested: Tested) -> Life | None:
    """Shown as `tested` has it, or else as the newest version that has it."""
    sightings: dict[Tested, list[Seen]] = {}
    for one in _stored(history.versions, finding_id):
        sightings.setdefault(one.tested, []).append(one)
    if not sightings:
        return None
    tested = tested if tested in sightings else max(sightings, key=history.versions.index)
    shown = _best(sightings[tested])[finding_id]
    _apply_waivers([shown])
    cases: dict[Tested, int | None] = {}
    for version in history.around(tested):
        checked = statuses.checked(version.outlines.by_op.get(shown.finding.op, {}))
        cases[version] = max(
            (one.finding.cases for one in sightings.get(version, [])), default=0 if checked else None
        )
    since = tested
    for version in reversed(history.up_to(tested)):
        if cases.get(version, 0) == 0:
            break
        since = version if cases[version] else since
    return Life(shown, cases, since)


def commands_for(seen: Seen) -> list[str]:
    which = f"{shlex.quote(seen.finding.id)} --run {seen.run.id}"
    commands = [f"farm repro {which}"]
    commands += [] if seen.is_relative else [f"farm repro {which} --pytest test_finding.py"]
    return [*commands, f"farm bisect {which}"] if seen.tested.version.recipe["commit"] else commands
