"""Which failures and findings a waiver is for.

A finding's id stands only for an operator and a symptom, so a waiver by id also has the finding's condition.
A stored one names the version that it was given for, and `farm.triage.waiving` holds each case to that.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from fnmatch import fnmatchcase
from functools import cached_property, partial
from itertools import islice
from typing import Any, NotRequired, TypedDict

import cases
from cases import Case, Condition
from cases.judging.check_result import Check, CheckResult
from farm.compare.findings import FindingInVersion
from farm.compare.sameness import FaultProfile
from farm.compare.version_results import VersionResults
from farm.results.statuses import FAILING, Status
from farm.results.symptoms import NOT_FINITE, family, ids_for
from farm.store import tables, versions, waivers
from farm.store.database import Store
from farm.store.tables import Finding, Run

# What `when` says for a finding without a condition.
ALWAYS = "always"
EXPIRED = "expired"
# A waived slowdown may measure this much worse in another run.
GROWTH_MARGIN = 1.05
_SAME_SYMPTOM = 6  # findings of one operator


class StaleWaiver(TypedDict):
    op: str
    finding: NotRequired[str]
    dtype: NotRequired[str]
    kind: NotRequired[str]
    when: NotRequired[str]
    reason: str
    until: NotRequired[str]
    why: str


@dataclass(frozen=True)
class WaiverScope:
    """What a finding was when it was waived. This is stored."""

    # The ids of the version that had it, and of that run's baseline.
    version: int
    baseline: int | None
    # Of a slowdown: new over old.
    growth: float
    condition: str
    clauses: list[dict[str, Any]]
    symptoms: list[list[str]]
    # Whether that version can be asked again about a single case.
    steady: bool
    # A FaultProfile. None if the finding's failures were pruned, or were stored without their extent.
    profile: dict[str, Any] | None = None

    @cached_property
    def fault(self) -> FaultProfile | None:
        return FaultProfile.from_json(self.profile) if self.profile else None


@dataclass(eq=False)
class Waiver:
    reason: str
    op: str = "*"
    finding: str | None = None
    dtype: str | None = None
    kind: str | None = None
    # The condition as it was typed, and what it means.
    when: str | None = None
    clauses: list[dict[str, Any]] | None = None
    until: str | None = None
    # Only a stored waiver has one.
    scope: WaiverScope | None = None
    used: bool = False

    @property
    def defect(self) -> str | None:
        """Why it can cover nothing."""
        if self.until and self.until < date.today().isoformat():
            return EXPIRED
        return "has no `when`" if self.finding and self.when is None else None

    def as_stale(self) -> StaleWaiver:
        given = {name: getattr(self, name) for name in StaleWaiver.__annotations__ if name != "why"}
        entry: Any = {name: value for name, value in given.items() if value is not None}
        return StaleWaiver(**entry, why=self.defect or "matches no failure")  # type: ignore[no-any-return,typeddict-item]

    @cached_property
    def condition(self) -> Condition:
        return Condition.from_json(self.clauses or ())

    def _symptoms(self, op: str, seen: Sequence[str]) -> list[tuple[str, ...]]:
        """Those of its finding. A suite gives only the id, which is a hash of one of them."""
        if self.scope:
            return list(map(tuple, self.scope.symptoms))
        likely = [
            tuple(seen),
            (Status.IMPRECISE, "rounding"),
            *((Status.WRONG, one) for one in cases.SYMPTOMS),
        ]
        return [one for one in likely if self.finding in set(islice(ids_for(op, one), _SAME_SYMPTOM))]

    def is_for(self, op: str, status: str, symptom: str, dtype: str | None) -> bool:
        """Whether such a failure could be covered, whatever its case."""
        if self.kind not in (None, status) or self.dtype not in (None, dtype):
            return False
        return self.finding is None or any(
            (status, symptom) == one
            or (family(*one) == family(status, symptom) and FAILING.index(status) <= FAILING.index(one[0]))
            for one in self._symptoms(op, (status, symptom))
        )

    def covers(self, case: Case, status: str, symptom: str) -> bool:
        """By its own words. Without a condition, only the very symptoms of its finding count."""
        if not self.is_for(case.op, status, symptom, case.cell.dtype):
            return False
        if self.finding and not self.condition.clauses:
            return (status, symptom) in self._symptoms(case.op, (status, symptom))
        return self.condition.holds(case)

    def covers_check(self, case: Case, check: CheckResult, before: Iterable[CheckResult]) -> bool:
        """For a suite's waiver, which has no version to ask. `before` are the baseline's milder failures."""
        if not self.covers(case, check.status, check.symptom):
            return False
        if self.finding is None:
            return True
        has_grown = any((one.check, one.position) == (check.check, check.position) for one in before)
        is_named = (check.status, check.symptom) in self._symptoms(case.op, (check.status, check.symptom))
        return not has_grown and (
            is_named or (check.check == Check.VALUES and check.symptom not in NOT_FINITE)
        )


class Waivers:
    """The waivers of one run, from its suites and from the store."""

    def __init__(self, store: Store, run: Run) -> None:
        stored = waivers.listed(store, versions.get(store, run.version_id).library)
        self.all = [*(Waiver(**entry) for entry in run.options.waivers), *map(_from_store, stored)]
        self._is_same_code = partial(versions.is_same_code, store)

    def in_force(self, op: str) -> list[Waiver]:
        return [one for one in self.all if not one.defect and fnmatchcase(op, one.op)]

    def _reason(self, op: str, applies: Callable[[Waiver], bool]) -> str | None:
        for waiver in filter(applies, self.in_force(op)):
            waiver.used = True
            return waiver.reason
        return None

    def for_regression(
        self, finding: Finding, affected: Callable[[], Collection[Case]], version: int, baseline: int | None
    ) -> str | None:
        """For a slowdown or lost support between these versions. Another baseline shows another change."""

        def applies(waiver: Waiver) -> bool:
            scope, (kind, symptom) = waiver.scope, finding.symptoms[0]
            if scope and waiver.finding == finding.id and self._is_same_code(scope.version, version):
                return True
            if scope and (
                not self._is_same_code(scope.baseline, baseline)
                or finding.growth > scope.growth * GROWTH_MARGIN
            ):
                return False
            if not waiver.is_for(finding.op, kind, symptom, waiver.dtype):
                return False
            return bool(affected()) and all(waiver.covers(case, kind, symptom) for case in affected())

        return self._reason(finding.op, applies)

    def for_examples(self, finding: Finding, examples: Collection[Case]) -> str | None:
        """For a finding that has no failing cases, such as a claim that is declined."""
        kind, symptom = finding.symptoms[0]
        return self._reason(
            finding.op, lambda waiver: all(waiver.covers(one, kind, symptom) for one in examples)
        )

    def for_stored(self, finding: Finding, stored_id: str, version: int) -> str | None:
        """Today's reason for a finding of an ended run. `finding.waiver` is the one that the run gave it."""
        recorded = finding.waiver
        # A suite's waiver applies to the run that had it, even after it has expired.
        if any(one.reason == recorded and not one.scope for one in self.all):
            return recorded

        def applies(waiver: Waiver) -> bool:
            scope = waiver.scope
            return bool(
                scope
                and (waiver.reason == recorded or (waiver.finding, scope.version) == (stored_id, version))
            )

        return self._reason(finding.op, applies)

    def stale(self, ops: Collection[str]) -> list[StaleWaiver]:
        """Those that are for operators of this run, and covered nothing."""
        return [
            one.as_stale() for one in self.all if not one.used and any(fnmatchcase(op, one.op) for op in ops)
        ]


def _from_store(row: tables.Waiver) -> Waiver:
    scope = WaiverScope(**row.scope) if row.scope else None
    when, clauses = (scope.condition or ALWAYS, scope.clauses) if scope else (None, None)
    return Waiver(row.reason, row.op, row.finding, when=when, clauses=clauses, until=row.until, scope=scope)


def apply_waivers(found: Iterable[FindingInVersion], old: VersionResults | None) -> None:
    """A stored waiver holds from when it is given until it ends, whenever the run was."""
    of_run: dict[int, Waivers] = {}
    for one in found:
        finding, version = one.finding, one.tested.id
        if finding.run_id not in of_run:
            of_run[finding.run_id] = Waivers(one.tested.store, one.run)
        waivers = of_run[finding.run_id]
        if one.regression:
            finding.waiver = waivers.for_regression(
                finding, one.regression.sample, version, old.id if old else None
            )
        elif one.stored_id:
            finding.waiver = waivers.for_stored(finding, one.stored_id, version)
