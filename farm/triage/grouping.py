"""Reads a run's findings out of its stored results, alone or against a baseline's."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

import numpy as np

from cases import Case
from farm.results.statuses import STATUSES, change_of
from farm.store import results
from farm.store.database import Store
from farm.store.results import Failed
from farm.store.tables import Finding, Run
from farm.triage.causes import Cause, ids_for
from farm.triage.changes import Changes
from farm.triage.clustering import causes_of
from farm.triage.sampling import passing_cases, spread
from farm.triage.waivers import Waiver, Waivers
from farm.triage.waiving import covered_by

FAILURES_STUDIED = 150

Passing = Callable[[], Sequence[Case]]


@dataclass
class Grouping:
    findings: list[Finding] = field(default_factory=list)
    # By finding, the row ids of some of its failures, smallest first.
    failures: dict[str, list[int]] = field(default_factory=dict)
    # Keys of the failing cases that a waiver covers, by operator.
    waived: dict[str, set[int]] = field(default_factory=dict)
    # Operators that pass on both versions and have only a wall-clock time.
    unsimulated: list[str] = field(default_factory=list)
    # What the report says beside the findings.
    comparison: dict[str, Any] = field(default_factory=dict)


def group(store: Store, run: Run, baseline: Run | None) -> Grouping:
    grouper = _Grouper(store, run, Waivers.of(store, run))
    ops = results.ops_of(store, run.id)
    if baseline is None:
        for op in ops:
            grouper.alone(op)
    else:
        grouper.against(baseline, ops)
    grouper.done.comparison["stale_waivers"] = grouper.waivers.stale(ops)
    return grouper.done


class _Grouper:
    def __init__(self, store: Store, run: Run, waivers: Waivers) -> None:
        self.store, self.run, self.waivers = store, run, waivers
        self.done = Grouping()

    def _passing(self, run: Run, op: str) -> Passing:
        return cache(partial(passing_cases, self.store, run, op))

    def alone(self, op: str) -> None:
        self._add(op, None, results.failed_of(self.store, self.run.id, op), self._passing(self.run, op))

    def against(self, baseline: Run, ops: list[str]) -> None:
        comparable = self.run.fingerprint == baseline.fingerprint
        notes: dict[str, Any] = {"paired": 0, "gained": {}, "errors_grew": [], "time_ratio": {}}
        for op in ops:
            self._add_changed(op, baseline)
            changes = Changes(self.store, self.run, baseline, op)
            for finding, affected in (*changes.lost_support(), *(changes.slowdowns() if comparable else ())):
                finding.waiver = self.waivers.for_change(finding, affected, self.run, baseline)
                self.done.findings.append(finding)
            notes["paired"] += changes.paired
            notes["errors_grew"] += changes.grown_errors()
            if changes.gained:
                notes["gained"][op] = changes.gained
            if (ratio := changes.time_ratio()) is None and changes.passing:
                self.done.unsimulated.append(op)
            elif ratio and comparable:
                notes["time_ratio"][op] = ratio
        unpaired = [max(0, sum(one.counts.values()) - notes["paired"]) for one in (self.run, baseline)]
        self.done.comparison = notes | {
            "unpaired": unpaired[0],
            "baseline_unpaired": unpaired[1],
            "times_comparable": comparable,
        }

    def _keys_in(self, run: Run, op: str, failed: list[Failed], statuses: Collection[str]) -> set[int]:
        """Of these failures' cases, those that the run has with one of the statuses."""
        keys, found = np.array([one.key for one in failed], np.int64), set()
        for _, shard in results.shards_of(self.store, run, op) if failed else ():
            own = shard.rows["key"][shard.having(*statuses)]
            found.update(own[np.isin(own, keys)].tolist())
        return found

    def _add_changed(self, op: str, baseline: Run) -> None:
        """New or known is decided for each case before grouping, or a known fault would mask a new one."""
        failed, failed_before = (results.failed_of(self.store, one.id, op) for one in (self.run, baseline))
        before = {one.key: one.status for one in failed_before}
        shared = self._keys_in(baseline, op, failed, STATUSES)
        by_change: dict[str | None, list[Failed]] = {"known": [], "new": [], None: []}
        for one in failed:
            change = change_of(before.get(one.key, "pass"), one.status) if one.key in shared else None
            by_change[change].append(one)
        passing = self._passing(self.run, op)
        # The baseline's faults are named first, so that a new one with their symptom cannot take their ids.
        self._add(op, "known", by_change.pop("known"), passing)
        mended = self._keys_in(self.run, op, failed_before, ["pass"])
        fixed = [one for one in failed_before if one.key in mended]
        for cause in causes_of(self.store, fixed, self._passing(baseline, op)):
            self._add_finding(op, "fixed", cause)
        for change, members in by_change.items():
            self._add(op, change, members, passing)

    def _add(self, op: str, change: str | None, failed: list[Failed], passing: Passing) -> None:
        """Each waiver takes its own cases out before they can hide in a wider cause, or another in them."""
        for waiver in self.waivers.in_force(op):
            if covered := covered_by(waiver, self.store, self.run, op, failed, passing):
                waiver.used = True
                keys = self.done.waived.setdefault(op, set())
                keys.update(one.key for one in covered)
                failed = [one for one in failed if one.key not in keys]
                whole = [Cause(covered, waiver.condition)]
                for cause in whole if waiver.finding else causes_of(self.store, covered, passing):
                    self._add_finding(op, change, cause, waiver)
        for cause in causes_of(self.store, failed, passing):
            self._add_finding(op, change, cause)

    def _add_finding(self, op: str, change: str | None, cause: Cause, waiver: Waiver | None = None) -> None:
        name = cause.symptoms[0]
        taken = set(self.done.failures)
        if waiver and waiver.finding and waiver.finding not in taken:
            identity = waiver.finding
        else:
            # A new fault may show the very symptom of a known one, or of a waived one.
            taken |= {one.finding for one in self.waivers.in_force(op) if one.finding and change != "fixed"}
            identity = next(one for one in ids_for(op, name) if one not in taken)
        [smallest] = results.failures(
            self.store, [next(one.id for one in cause.members if (one.status, one.symptom) == name)]
        )
        self.done.failures[identity] = [one.id for one in spread(cause.members, FAILURES_STUDIED)]
        self.done.findings.append(
            Finding(
                run_id=self.run.id,
                id=identity,
                op=op,
                kind=name[0],
                change=change,
                cases=sum(not one.replayed for one in cause.members) or len(cause.members),
                symptoms=list(map(list, cause.symptoms)),
                condition=cause.condition.text,
                message=smallest.message,
                lines=smallest.lines,
                example=smallest.case,
                waiver=waiver.reason if waiver else None,
            )
        )
