"""Decides which failures a waiver covers.

A finding's id stands only for an operator and a symptom, so a waiver by id also has a scope: the finding's
condition and its worst status. A stored one has a witness too, the version that it was given for, and covers
a case only if that version fails it as badly.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from datetime import date
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import islice
from typing import Any

import cases
from cases import Case
from farm.results.statuses import FAILING
from farm.store import versions, waivers
from farm.store.database import Store
from farm.store.tables import Finding, Run
from farm.triage.causes import family, ids_for

# What `when` says for a finding without a condition.
ALWAYS = "always"
# A waived slowdown may measure this much worse in another run.
GROWTH_MARGIN = 1.05
_SAME_SYMPTOM = 6  # causes of one operator


@dataclass(eq=False)
class Waiver:
    reason: str
    op: str = "*"
    finding: str | None = None
    dtype: str | None = None
    kind: str | None = None
    when: str | None = None
    clauses: list[dict[str, Any]] | None = None  # of `when`
    until: str | None = None
    # Of a stored waiver: see farm.store.waivers.waive.
    scope: dict[str, Any] = field(default_factory=dict)
    used: bool = False

    @property
    def defect(self) -> str | None:
        """Why it can cover nothing."""
        if self.until and self.until < date.today().isoformat():
            return "expired"
        return "has no `when`" if self.finding and self.when is None else None

    @property
    def entry(self) -> dict[str, Any]:
        names = ("op", "finding", "dtype", "kind", "when", "reason", "until")
        return {name: getattr(self, name) for name in names if getattr(self, name) is not None}

    @cached_property
    def condition(self) -> "cases.Condition":
        if self.clauses is not None:
            return cases.Condition.from_json(self.clauses)
        return cases.Condition.parse(self.when or "")

    def _named(self, op: str, seen: Sequence[str]) -> list[Sequence[str]]:
        """The symptoms of its finding. A suite gives only the id, which is a hash of one of them."""
        if self.scope:
            return list(self.scope["symptoms"])
        likely = [seen, ("imprecise", "rounding"), *(("wrong", name) for name in cases.LIKELY_CAUSES)]
        return [one for one in likely if self.finding in set(islice(ids_for(op, one), _SAME_SYMPTOM))]

    def is_for(self, op: str, status: str, symptom: str, dtype: str | None) -> bool:
        """Whether such a failure could be covered, whatever its case."""
        if self.kind not in (None, status) or self.dtype not in (None, dtype):
            return False
        return self.finding is None or any(
            (status, symptom) == tuple(one)
            or (family(*one) == family(status, symptom) and FAILING.index(status) <= FAILING.index(one[0]))
            for one in self._named(op, (status, symptom))
        )

    def covers(self, case: Case, status: str, symptom: str) -> bool:
        """Leaving the witness aside. Without a condition, only the very symptoms of the finding count."""
        if not self.is_for(case.op, status, symptom, case.cell.dtype):
            return False
        if self.finding and not self.condition.clauses:
            return (status, symptom) in map(tuple, self._named(case.op, (status, symptom)))
        return self.condition.holds(case)


class Waivers:
    """The waivers of one run, from its suites and from the store."""

    def __init__(self, entries: Sequence[dict[str, Any]]) -> None:
        self.all = [Waiver(**entry) for entry in entries]

    @classmethod
    def of(cls, store: Store, run: Run) -> "Waivers":
        stored = [
            one.model_dump(include={"op", "finding", "reason", "until", "scope"})
            | {"when": one.scope.get("condition")}
            for one in waivers.listed(store, versions.get(store, run.version_id).library)
        ]
        return cls([*run.options.waivers, *stored])

    def in_force(self, op: str) -> list[Waiver]:
        return [one for one in self.all if not one.defect and fnmatchcase(op, one.op)]

    def _reason(self, op: str, applies: Callable[[Waiver], bool]) -> str | None:
        for waiver in filter(applies, self.in_force(op)):
            waiver.used = True
            return waiver.reason
        return None

    def for_case(self, case: Case, status: str, symptom: str) -> str | None:
        return self._reason(case.op, lambda waiver: waiver.covers(case, status, symptom))

    def for_change(self, finding: Finding, affected: Collection[Case], run: Run, old: Run) -> str | None:
        """For a slowdown or lost support. Against another baseline it would be another change."""

        def applies(waiver: Waiver) -> bool:
            scope, (kind, symptom) = waiver.scope, finding.symptoms[0]
            if scope and waiver.finding == finding.id and scope["version"] == run.version_id:
                return True
            if scope and (
                scope["baseline"] != old.version_id or finding.growth > scope["growth"] * GROWTH_MARGIN
            ):
                return False
            return bool(affected) and all(waiver.covers(case, kind, symptom) for case in affected)

        return self._reason(finding.op, applies)

    def for_stored(self, op: str, name: str, kind: str, run: Run, recorded: str | None) -> str | None:
        """For a finding of an ended run, today. `recorded` is the reason that the run gave it, if any."""

        def applies(waiver: Waiver) -> bool:
            if waiver.scope:
                own = waiver.finding == name and waiver.scope["version"] == run.version_id
                return own or waiver.reason == recorded
            whole = waiver.when in (None, ALWAYS) and waiver.dtype is None
            return whole and waiver.kind in (None, kind) and waiver.finding in (None, name)

        # A suite's waiver speaks for the run that had it, also once it has expired.
        from_suite = any(one.reason == recorded and not one.scope for one in self.all)
        return recorded if from_suite else self._reason(op, applies)

    def stale(self, ops: Collection[str]) -> list[dict[str, Any]]:
        """Those that are for operators of this run, and covered nothing."""
        return [
            one.entry | {"why": one.defect or "matches no failure"}
            for one in self.all
            if not one.used and any(fnmatchcase(op, one.op) for op in ops)
        ]
