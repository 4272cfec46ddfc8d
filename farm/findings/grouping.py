"""Reads a run's findings out of its stored results, alone or against a baseline's. It runs nothing."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from cases import Case
from farm.findings.causes import causes_of, finding_id
from farm.findings.changes import Pair
from farm.findings.sampling import cases_with
from farm.findings.waivers import Waivers
from farm.statuses import is_worse
from farm.store import results
from farm.store.database import Store
from farm.store.packed import Results
from farm.store.results import Failed
from farm.store.tables import Finding, Run


@dataclass
class Grouping:
    findings: list[Finding] = field(default_factory=list)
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

    def _passing(self, run: Run, op: str) -> Callable[[], Sequence[Case]]:
        @cache
        def sample() -> Sequence[Case]:
            stored = results.start_of_op(self.store, run.id, op)
            return list(cases_with(self.store, run, op, stored.rows["key"][stored.having("pass")]).values())

        return sample

    def alone(self, op: str) -> None:
        self._add(op, None, results.failed_of(self.store, self.run.id, op), self._passing(self.run, op))

    def against(self, baseline: Run, ops: list[str]) -> None:
        comparable = self.run.fingerprint == baseline.fingerprint
        notes: dict[str, Any] = {"paired": 0, "gained": {}, "errors_grew": [], "time_ratio": {}}
        for op in ops:
            old = results.of_op(self.store, baseline.id, op, replays=True)
            self._add_changed(op, baseline, old)
            pair = Pair(self.store, self.run, op, results.of_op(self.store, self.run.id, op), old)
            for finding in (*pair.lost_support(), *(pair.slowdowns() if comparable else ())):
                finding.waiver = self.waivers.covering(op, finding.id, finding.kind)
                self.done.findings.append(finding)
            notes["paired"] += len(pair.new)
            notes["errors_grew"] += pair.grown_errors()
            if gained := pair.gained_support():
                notes["gained"][op] = gained
            if (ratio := pair.time_ratio()) is None and pair.passing.any():
                self.done.unsimulated.append(op)
            elif ratio and comparable:
                notes["time_ratio"][op] = ratio
        unpaired = [max(0, sum(one.counts.values()) - notes["paired"]) for one in (self.run, baseline)]
        self.done.comparison = notes | {
            "unpaired": unpaired[0],
            "baseline_unpaired": unpaired[1],
            "times_comparable": comparable,
        }

    def _add_changed(self, op: str, baseline: Run, old: Results) -> None:
        """New or known is decided for each case before grouping, or a known fault would mask a new one."""
        failed, failed_before = (results.failed_of(self.store, one.id, op) for one in (self.run, baseline))
        if not failed and not failed_before:
            return
        before = {one.key: one.status for one in failed_before}
        shared = set(old.rows["key"].tolist())
        by_change: dict[str | None, list[Failed]] = {"known": [], "new": [], None: []}
        for one in failed:
            known = one.key in before and not is_worse(one.status, before[one.key])
            by_change["known" if known else "new" if one.key in shared else None].append(one)
        passing = self._passing(self.run, op)
        for change, members in by_change.items():
            self._add(op, change, members, passing)
        new = results.of_op(self.store, self.run.id, op, replays=True)
        mended = set(new.rows["key"][new.having("pass")].tolist())
        self._add(
            op, "fixed", [one for one in failed_before if one.key in mended], self._passing(baseline, op)
        )

    def _add(
        self, op: str, change: str | None, failed: list[Failed], passing: Callable[[], Sequence[Case]]
    ) -> None:
        for waiver, members in self._by_waiver(op, change, failed):
            for cause in causes_of(self.store, members, passing):
                name = self._unused_id(op, cause.status, cause.symptom, change)
                reason = waiver or (
                    None if change == "fixed" else self.waivers.covering(op, name, cause.status)
                )
                if reason:
                    self.done.waived.setdefault(op, set()).update(one.key for one in cause.members)
                self.done.findings.append(
                    Finding(
                        run_id=self.run.id,
                        id=name,
                        op=op,
                        kind=cause.status,
                        change=change,
                        cases=sum(not one.replayed for one in cause.members) or len(cause.members),
                        symptoms=cause.symptoms,
                        condition=cause.condition.text,
                        message=cause.smallest.message,
                        lines=cause.smallest.lines,
                        example=cause.smallest.case,
                        waiver=reason,
                    )
                )

    def _by_waiver(
        self, op: str, change: str | None, failed: list[Failed]
    ) -> Iterator[tuple[str | None, list[Failed]]]:
        """A waiver for a dtype or a kind takes its own cases out before they can hide in a wider cause."""
        parts: dict[str | None, list[Failed]] = {None: []}
        for one in failed:
            reason = None if change == "fixed" else self.waivers.covering(op, None, one.status, one.dtype)
            parts.setdefault(reason, []).append(one)
        yield from parts.items()

    def _unused_id(self, op: str, status: str, symptom: str, change: str | None) -> str:
        """A new fault may show the very symptom of a known one."""
        taken = {finding.id for finding in self.done.findings}
        parts = [status, symptom]
        while finding_id(op, *parts) in taken:
            parts.append(change or "again")
        return finding_id(op, *parts)
