"""Shrinks a finding's example, reruns it to tell a flaky fault from a steady one, and tests its condition."""

import heapq
import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, cycle, islice

import cases
from cases import Case
from cases.judging.check_result import Check, CheckResult
from farm.checking.huge_cases import is_huge
from farm.checking.later_calls import check_case
from farm.compare.sameness import new_failures
from farm.host.host import Host, Manner
from farm.results.case_result import CaseResult
from farm.results.statuses import Change, FindingKind, Status
from farm.store.tables import Finding
from farm.triage.causes import tested_cause
from farm.triage.matching import evidence_of, matching
from farm.triage.refining import ConditionRefiner
from farm.triage.undeclared import undeclared_cause

RERUNS = 6
SHRINK_SECONDS = 5.0
SEQUENCES_TRIED = 5
NEAR_MISSES = 8
# A flaky fault is counted in so many calls on each version. It stays if it is at most so much commoner.
FLAKY_CALLS, FLAKY_SECONDS, MUCH_COMMONER = 300, 10.0, 3
_LARGE_COST = 1e6


def _with_lines(check: CheckResult) -> str:
    return f"{check.message} (at {', '.join(check.lines)})" if check.lines else check.message


class Study:
    """Improves `finding` in place.

    `host` has the fault. `other` is the version that does not, for a finding that is new or fixed.
    `siblings` are the operator's other findings on `host`.
    """

    def __init__(self, finding: Finding, siblings: Sequence[Finding], host: Host, other: Host | None) -> None:
        self.finding, self.host, self.other = finding, host, other
        self.siblings = [(one, one.fitted_condition) for one in siblings]
        self.condition = finding.fitted_condition
        self.passed: list[Case] = []
        self.original = Case.from_json(finding.example)

    def run(self, failed: Sequence[Case], passing: Sequence[Case]) -> None:
        """`failed` are some of its cases, smallest first."""
        self._mark_known_if_other_was_lucky(failed)
        small = cases.shrink(self.original, self._fails, SHRINK_SECONDS)
        if is_huge(small):
            return  # Its shard has run it twice, and each further try would take minutes.
        failed = [case for case in failed if not is_huge(case)] or [small]
        if check := self._take_if_steady(small):
            self._refine_condition(small, failed, passing)
            if check.check == Check.VALUES:
                self._find_cause(failed)
            return
        # It may need what an earlier call left behind, so each try now gets a process of its own.
        if steady := self._steady_or_marked_flaky(failed):
            case, result = steady
            if not self._take_if_steady(cases.shrink(case, self._fails_afresh, SHRINK_SECONDS)):
                self._take_example(case, result)

    def settle_change(self, failed: Sequence[Case]) -> None:
        """Only the part of `run` that the verdict depends on: whether both versions have the fault."""
        self._mark_known_if_other_was_lucky(failed)
        self._steady_or_marked_flaky(failed)

    def _steady_or_marked_flaky(self, failed: Sequence[Case]) -> tuple[Case, CaseResult] | None:
        sequences = (case for case in failed if case.before)
        for case in chain([self.original], filter(self._fails_afresh, islice(sequences, SEQUENCES_TRIED))):
            results = self._alone(case)
            if failing := [one for one in results if matching(self.finding, one.failures)]:
                break
        if len(failing) == len(results):
            return case, failing[0]
        self._mark_flaky(failing, len(results), failed)
        return None

    def _mark_known_if_other_was_lucky(self, failed: Sequence[Case]) -> None:
        self.host.restart()
        if self._other_was_lucky(failed):
            self.finding.change, self.other = Change.KNOWN, None

    def _other_was_lucky(self, failed: Sequence[Case]) -> bool:
        """Whether it fails every case as badly on a second try. Unwritten memory may have been right."""
        if self.other is None or len(failed) < self.finding.cases:
            return False
        self.other.restart()
        tries = ((self._check(case, self.host).failures, self._on_other(case)) for case in failed)
        return all(own and not new_failures(own, theirs) for own, theirs in tries)

    def _find_cause(self, failed: Sequence[Case]) -> None:
        symptom = self.finding.symptoms[0][1]
        if cause := undeclared_cause(failed, self.host) or tested_cause(symptom, failed, self.host):
            self.finding.evidence["cause"] = cause

    def _belongs_to_a_sibling(self, case: Case, check: CheckResult) -> bool:
        for sibling, condition in self.siblings:
            if matching(sibling, [check]) and condition.holds(case):
                # Our own condition was not fitted to shut out the cases that were set apart before grouping.
                set_apart = sibling.waiver or sibling.change != self.finding.change
                if not condition.holds(self.original) if set_apart else not self.condition.holds(case):
                    return True
        return False

    def _on_other(self, case: Case) -> list[CheckResult]:
        return self._check(case, self.other).failures if self.other else []

    def _own_failure(self, case: Case, result: CaseResult) -> CheckResult | None:
        """Or a case could slide from this fault into another, or into one that both versions have."""
        if not matching(self.finding, result.failures):
            return None
        check = matching(self.finding, new_failures(result.failures, self._on_other(case)))
        return None if check is None or self._belongs_to_a_sibling(case, check) else check

    def _check(self, case: Case, host: Host) -> CaseResult:
        """Every case that is tried is followed up as the example is."""
        with host.calling(Manner.HURRY if self.finding.kind == Status.TIMEOUT else Manner.PLAIN):
            return check_case(replace(case, then=self.original.then, repeat=self.original.repeat), host)

    def _fails(self, case: Case) -> bool:
        result = self._check(case, self.host)
        if result.status == Status.PASS:
            self.passed.append(case)
        check = self._own_failure(case, result)
        return check is not None and check.status == self.finding.kind

    def _fails_afresh(self, case: Case) -> bool:
        self.host.restart()
        return self._fails(case)

    def _has_fault(self, case: Case) -> bool | None:
        result = self._check(case, self.host)
        return False if result.status == Status.PASS else bool(self._own_failure(case, result)) or None

    def _refine_condition(self, example: Case, failing: Sequence[Case], passing: Sequence[Case]) -> None:
        if example.before or example.invalid or self.finding.kind == Status.TIMEOUT:
            return
        # The shrinker's last misses say exactly where a limit lies.
        smaller = (case for case in self.passed if case.elements < example.elements)
        near = heapq.nlargest(NEAR_MISSES, smaller, key=lambda case: case.elements)
        refiner = ConditionRefiner([example, *failing], [*passing, *near], self._has_fault)
        self.finding.set_condition(refiner.refine(self.condition))

    def _alone(self, case: Case) -> list[CaseResult]:
        """Reruns in a new process, where no earlier case can have left anything behind."""
        self.host.restart()
        slow = self.finding.kind in (Status.TIMEOUT, Status.CRASH) or case.cost > _LARGE_COST
        results = []
        for turn in range(2 if slow else RERUNS):
            if case.before and turn % 2:
                # Or a fault of every third call would keep step with a sequence of three.
                self._check(case.earlier()[0], self.host)
            results.append(self._check(case, self.host))
        return results

    def _take_if_steady(self, case: Case) -> CheckResult | None:
        results = self._alone(case)
        steady = all(matching(self.finding, one.failures) for one in results)
        return self._take_example(case, results[0]) if steady else None

    def _take_example(self, case: Case, result: CaseResult) -> CheckResult:
        finding, before = self.finding, self._on_other(case)
        failures = new_failures(result.failures, before) or result.failures
        check = matching(finding, failures) or result.worst
        finding.example, finding.message, finding.lines = case.to_json(), check.message, list(check.lines)
        finding.evidence = evidence_of(result)
        # An exception that comes with a hazard only repeats it.
        distinct = (one for one in failures if (one.check, one.status) != (Check.CALL, Status.HAZARD))
        if others := [_with_lines(one) for one in distinct if one is not check]:
            finding.evidence["also"] = others
        if before and finding.change == Change.NEW:
            finding.evidence["baseline_checks"] = [one.to_json() for one in before]
        return check

    def _mark_flaky(self, failing: Sequence[CaseResult], reruns: int, failed: Sequence[Case]) -> None:
        finding = self.finding
        finding.kind = FindingKind.FLAKY
        finding.message = (
            f"failed in the run, then in {len(failing)} of {reruns} reruns alone: {finding.message}"
        )
        finding.evidence = evidence_of(failing[0]) if failing else {}
        if self.other and self._is_as_common_on(self.other, failed):
            finding.change = Change.KNOWN

    def _is_as_common_on(self, other: Host, failed: Sequence[Case]) -> bool:
        """A flaky fault that only stays hits other cases on each version, which looks like a change."""
        deadline = time.monotonic() + FLAKY_SECONDS
        own: list[CheckResult] = []
        theirs: list[CheckResult] = []
        for case in islice(cycle(failed), FLAKY_CALLS):
            if time.monotonic() > deadline:
                break
            own += filter(None, [matching(self.finding, self._check(case, self.host).failures)])
            theirs += filter(None, [matching(self.finding, self._check(case, other).failures)])
        same_ways = {way for one in own for way in one.ways} <= {way for one in theirs for way in one.ways}
        return bool(theirs) and same_ways and len(own) <= MUCH_COMMONER * (len(theirs) + 1)
