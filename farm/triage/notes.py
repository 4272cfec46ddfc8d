"""A finding's ticket, its owner and the result of its bisection. None of them changes a verdict.

An id stands only for an operator and a symptom, so a later fault may have it again. A note is therefore
shown only as far along the history as no version is known to lack the fault that it was written for.
"""

from collections.abc import Iterable, Mapping, Sequence
from enum import StrEnum
from functools import cache
from typing import NamedTuple

import numpy as np

from cases import Case
from farm.compare.findings import FindingInVersion
from farm.compare.regressions import is_relative
from farm.errors import UsageError
from farm.results.statuses import FAILING, Change, FindingKind, RunState, Status
from farm.store import failures, findings, notes, results, runs, versions
from farm.store.database import Store
from farm.store.shards import result_key
from farm.store.tables import Finding, Note, Run

LONGEST_NOTE = 2000


class Topic(StrEnum):
    OWNER = "owner"
    TICKET = "ticket"
    # The first version that has the fault, as a bisection found it.
    SINCE = "since"


Notes = Mapping[Topic, str]


def record(store: Store, finding: Finding, run: Run, given: Notes) -> None:
    """An empty text removes the earlier one."""
    for topic, text in given.items():
        if len(text) > LONGEST_NOTE:
            raise UsageError(f"the {topic} is too long: the limit is {LONGEST_NOTE:,} characters")
    has_fault = run.baseline_id if run.baseline_id and finding.change == Change.FIXED else run.id
    rows = [
        Note(run_id=has_fault, finding=finding.id, topic=topic, text=" ".join(text.split()))
        for topic, text in given.items()
    ]
    notes.put(store, rows)


def notes_on(found: Sequence[FindingInVersion]) -> dict[str, Notes]:
    """By id, for each of these findings."""
    by_id = {one.finding.id: one for one in found}
    texts: dict[str, dict[Topic, str]] = {name: {} for name in by_id}
    if found:
        store = found[0].tested.store
        lineage_of = cache(lambda library: _Lineage(store, library))
        for note in notes.on_findings(store, by_id):
            one = by_id[note.finding]
            if lineage_of(one.tested.version.library).holds_for(note, _Sighting(one.finding, one.run)):
                texts[note.finding][Topic(note.topic)] = note.text
    return {name: {topic: own[topic] for topic in Topic if own.get(topic)} for name, own in texts.items()}


class _Sighting(NamedTuple):
    finding: Finding
    run: Run


class _Lineage:
    """One library's versions in order."""

    def __init__(self, store: Store, library: str) -> None:
        self._store = store
        self._versions = [one.id for one in versions.history(store, library)]
        self._places = {version: place for place, version in enumerate(self._versions)}

    def holds_for(self, note: Note, shown: _Sighting) -> bool:
        run = runs.get(self._store, note.run_id)
        if run.version_id == shown.run.version_id:
            return True
        if run.version_id not in self._places:
            return False
        stored = {one.run_id: one for one in findings.with_id(self._store, note.finding)}
        noted = _Sighting(stored.get(run.id, shown.finding), run)
        first, last = sorted((noted, shown), key=lambda one: self._places[one.run.version_id])
        start, stop = (self._places[one.run.version_id] for one in (first, last))
        if last.finding.change == Change.NEW and self._baseline_place(last.run) in range(start, stop):
            return False
        return not any(self._lacks(version, first, stored) for version in self._versions[start + 1 : stop])

    def _baseline_place(self, run: Run) -> int | None:
        baseline = runs.get(self._store, run.baseline_id) if run.baseline_id else None
        return self._places.get(baseline.version_id) if baseline else None

    def _lacks(self, version_id: int, earlier: _Sighting, stored: Mapping[int, Finding]) -> bool:
        done = [run for run in runs.of_version(self._store, version_id) if run.state == RunState.DONE]
        if changes := [stored[run.id].change for run in done if run.id in stored]:
            return all(change == Change.FIXED for change in changes)
        finding = earlier.finding
        tried = [run for run in done if finding.op in results.ops_of(self._store, run.id)]
        if is_relative(finding):  # It shows only against a baseline from before it.
            before = range(self._places[earlier.run.version_id])
            return any(self._baseline_place(run) in before for run in tried)
        if finding.kind == FindingKind.FLAKY:  # Its cases may have passed by chance.
            return False
        return any(run.pruned for run in tried) or self._pass_its_cases(tried, earlier)

    def _pass_its_cases(self, tried: Iterable[Run], earlier: _Sighting) -> bool:
        finding = earlier.finding
        failed = failures.of_runs(self._store, [earlier.run.id], [finding.op])
        keys = [one.key for one in failed if one.finding == finding.id]
        keys += [result_key(Case.from_json(finding.example))] if finding.example else []
        shared = [
            shard[np.isin(shard.rows["key"], keys)]
            for run in tried
            for _, shard in results.shards_of(self._store, run, finding.op)
        ]
        still_fails = any(one.having(*FAILING, Status.WAIVED).any() for one in shared)
        return not still_fails and any(one.having(Status.PASS).any() for one in shared)
