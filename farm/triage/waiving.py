"""Gives waivers, and takes the failures that one covers out of a run's."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from datetime import date
from typing import NamedTuple

from cases import Case
from farm.checking.later_calls import check_case
from farm.compare.comparison import compare
from farm.compare.result_sets import ResultSet
from farm.compare.sameness import FaultProfile, is_measured, new_failures
from farm.compare.version_results import VersionResults
from farm.compare.waivers import Waiver, WaiverScope
from farm.errors import LoadError, UsageError
from farm.host.host import Manner
from farm.hosting import Hosts
from farm.results.statuses import Change, FindingKind
from farm.store import failures, findings, runs, tables, versions, waivers
from farm.store.database import Store
from farm.store.failures import Failed
from farm.store.stored_cases import failing_cases
from farm.store.tables import Run
from farm.triage.clustering import causes_of

# A condition is only nearly right, so a cause with this share of its cases in scope is the waived one.
MOSTLY = 2 / 3


def waive(
    store: Store, finding_id: str, reason: str, until: date | None, run_id: int | None = None
) -> tables.Waiver:
    """Covers the finding in its library's later runs."""
    if not reason.strip():
        raise UsageError("a waiver needs a reason")
    if until and until < date.today():
        raise UsageError(f"{until} is in the past")
    finding, run = findings.latest(store, finding_id, run_id)
    old = runs.get(store, run.baseline_id) if run.baseline_id else None
    had_it = old if old and finding.change == Change.FIXED else run
    members = [
        one
        for one in failures.of_runs(store, [had_it.id], [finding.op])
        if one.finding == finding.id and is_measured(one.checks[0])
    ]
    scope = WaiverScope(
        version=had_it.version_id,
        baseline=old.version_id if old else None,
        growth=finding.growth,
        condition=finding.condition,
        clauses=finding.clauses,
        symptoms=finding.symptoms,
        steady=finding.kind != FindingKind.FLAKY and "before" not in finding.example,
        profile=FaultProfile.of(members).to_json() if members else None,
    )
    waiver = tables.Waiver(
        library=versions.get(store, run.version_id).library,
        finding=finding.id,
        op=finding.op,
        reason=reason,
        until=until.isoformat() if until else None,
        scope=asdict(scope),
    )
    # Renewing keeps the scope: a waived finding is not studied, so it says less than the first did.
    return waivers.put(store, waiver, keep_scope=bool(finding.waiver))


class Split(NamedTuple):
    covered: list[Failed]
    # A failure of which only some checks are covered is here, with the others.
    rest: list[Failed]


@dataclass(frozen=True)
class Waiving:
    """For one operator of one run. `passing` gives some of its cases that did not fail."""

    store: Store
    run: Run
    op: str
    passing: Callable[[], Sequence[Case]]

    def split(self, waiver: Waiver, failed: list[Failed]) -> Split:
        if waiver.scope is None:
            return self._by_its_words(waiver, failed)
        covered = {one.id for one in self._by_its_version(waiver, waiver.scope, failed)}
        waiver.used |= bool(covered)
        return Split(*([one for one in failed if (one.id in covered) == side] for side in (True, False)))

    def _by_its_words(self, waiver: Waiver, failed: list[Failed]) -> Split:
        alike = [
            one
            for one in failed
            if any(waiver.is_for(self.op, c.status, c.symptom, one.dtype) for c in one.checks)
        ]
        remaining = {one.id: one for one in failed}
        covered = []
        for one, case in failing_cases(self.store, alike):
            milder = one.baseline_checks if one.change == Change.NEW else ()
            left = [check for check in one.checks if not waiver.covers_check(case, check, milder)]
            waiver.used |= len(left) < len(one.checks)
            if left:
                remaining[one.id] = one.narrowed_to(left)
            else:
                covered.append(remaining.pop(one.id))
        return Split(covered, list(remaining.values()))

    def _by_its_version(self, waiver: Waiver, scope: WaiverScope, failed: list[Failed]) -> set[Failed]:
        alike = [one for one in failed if waiver.is_for(self.op, one.status, one.symptom, one.dtype)]
        rerun = self._fail_there_too(scope, alike) if alike and scope.steady else None
        as_bad = self._like_its_results(scope, alike) if rerun is None else rerun
        covered = {
            one
            for one, case in failing_cases(self.store, as_bad)
            if waiver.covers(case, one.status, one.symptom)
        }
        if (rerun or scope.fault) and 0 < len(covered) < len(as_bad):
            for cause in causes_of(self.store, as_bad, self.passing):
                if len(covered.intersection(cause.members)) >= MOSTLY * len(cause.members):
                    covered.update(cause.members)
        return covered

    def _fail_there_too(self, scope: WaiverScope, failed: list[Failed]) -> list[Failed] | None:
        """Those that the waiver's own version fails as badly. None if it cannot be run any more."""
        if (
            versions.get(self.store, scope.version).digest
            == versions.get(self.store, self.run.version_id).digest
        ):
            return failed
        try:
            with Hosts(self.store).new(scope.version, self.run.options) as host:
                host.manner = Manner.HURRY
                return [
                    one
                    for one, case in failing_cases(self.store, failed)
                    if not new_failures(one.checks, check_case(case, host).failures)
                ]
        except (LoadError, UsageError):  # such as an installed package that has since been upgraded
            return None

    def _like_its_results(self, scope: WaiverScope, failed: list[Failed]) -> list[Failed]:
        """Those no worse than that version's stored result of the same case, or else than its fault."""
        if scope.fault is None or not failed:
            return failed
        before: dict[int, Failed] = {}
        if scope.steady:
            version = versions.get(self.store, scope.version)
            stored = VersionResults(
                self.store, version, runs.of_version(self.store, version.id), version.title
            )
            [compared] = compare(
                stored.result_set().only(self.op), ResultSet(self.store, {self.op: [self.run]})
            )
            before = {one.id: one for one in compared.failures if one.change}
        return [
            one
            for one in failed
            if (
                not new_failures(one.checks, before[one.id].baseline_checks)
                if one.id in before
                else scope.fault.covers(one)
            )
        ]
