"""Shrinks a finding's example, reruns it to tell a flaky fault from a steady one, and tests its condition."""

import heapq
from collections.abc import Sequence
from itertools import chain, islice
from typing import Any

import cases
from cases import Case, Condition
from farm.checking.checks import check_one
from farm.host.host import Host
from farm.results.case_result import CaseResult
from farm.results.statuses import FAILING, change_of
from farm.secrets import redact
from farm.store.tables import Finding
from farm.triage.refining import ConditionRefiner

RERUNS = 6
SHRINK_SECONDS = 5.0
SEQUENCES_TRIED = 5
HAZARDS_KEPT = 5
NEAR_MISSES = 8


def shows(finding: Finding, outcome: CaseResult) -> bool:
    """Whether this outcome is a failure of the kind that the finding stands for."""
    return [outcome.status, redact(outcome.worst.symptom)] in finding.symptoms


def evidence_of(outcome: CaseResult) -> dict[str, Any]:
    if outcome.status == "hazard":
        return {"hazards": [hazard.model_dump() for hazard in outcome.report.hazards[:HAZARDS_KEPT]]}
    if outcome.expectation and outcome.reply and outcome.reply.outputs is not None:
        return {"values": outcome.expectation.explain(outcome.reply.outputs)}
    return {}


def _failing(outcomes: list[CaseResult]) -> list[CaseResult]:
    return [outcome for outcome in outcomes if outcome.status in FAILING]


class Study:
    """`host` has the fault. `other` is the version that does not, for a finding that is new or fixed.

    `siblings` are the operator's other findings on `host`.
    """

    def __init__(self, finding: Finding, siblings: Sequence[Finding], host: Host, other: Host | None) -> None:
        self.finding, self.host, self.other = finding, host, other
        self.siblings = [(one, Condition.parse(one.condition)) for one in siblings]
        self.condition = Condition.parse(finding.condition)
        self.passed: list[Case] = []
        self.original = Case.from_json(finding.example)

    def _is_of(self, sibling: Finding, condition: Condition, case: Case) -> bool:
        if not condition.holds(case):
            return False
        # Its own condition was not fitted to shut out the cases that were set apart before grouping.
        set_apart = sibling.waiver or sibling.change != self.finding.change
        return not condition.holds(self.original) if set_apart else not self.condition.holds(case)

    def _is_own(self, case: Case, outcome: CaseResult) -> bool:
        """Or a case could slide from this fault into another, or into one that both versions have."""
        if not shows(self.finding, outcome):
            return False
        if any(shows(one, outcome) and self._is_of(one, condition, case) for one, condition in self.siblings):
            return False
        if self.other is None:
            return True
        return change_of(check_one(case, self.other).status, outcome.status) == "new"

    def _fails(self, case: Case) -> bool:
        outcome = check_one(case, self.host)
        if outcome.status == "pass":
            self.passed.append(case)
        return outcome.status == self.finding.kind and self._is_own(case, outcome)

    def _has_fault(self, case: Case) -> bool | None:
        outcome = check_one(case, self.host)
        return False if outcome.status == "pass" else self._is_own(case, outcome) or None

    def _sharpened(self, example: Case, failing: Sequence[Case], passing: Sequence[Case]) -> str:
        if example.before or example.invalid or self.finding.kind == "timeout":
            return self.finding.condition
        # The shrinker's last misses say exactly where a limit lies.
        smaller = (case for case in self.passed if case.elements < example.elements)
        near = heapq.nlargest(NEAR_MISSES, smaller, key=lambda case: case.elements)
        return (
            ConditionRefiner([example, *failing], [*passing, *near], self._has_fault)
            .refine(self.condition)
            .text
        )

    def _fails_afresh(self, case: Case) -> bool:
        self.host.stop()
        return self._fails(case)

    def _alone(self, case: Case) -> list[CaseResult]:
        """Reruns in a new process, where no earlier case can have left anything behind."""
        self.host.stop()
        slow = self.finding.kind in ("timeout", "crash") or case.cost > 1e6
        outcomes = []
        for turn in range(2 if slow else RERUNS):
            if case.before and turn % 2:
                # Or a fault of every third call would keep step with a sequence of three.
                check_one(case.earlier()[0], self.host)
            outcomes.append(check_one(case, self.host))
        return outcomes

    def _steady(self, case: Case) -> dict[str, Any] | None:
        outcomes = self._alone(case)
        return self._shown_by(case, outcomes[0]) if len(_failing(outcomes)) == len(outcomes) else None

    def result(self, failed: Sequence[Case], passing: Sequence[Case]) -> dict[str, Any]:
        """The columns of the finding that change. `failed` are some of its cases, smallest first."""
        small = cases.shrink(self.original, self._fails, SHRINK_SECONDS)
        if shown := self._steady(small):
            return shown | {"condition": self._sharpened(small, failed, passing)}
        sequences = (case for case in failed if case.before)
        # It may need what an earlier call left behind, so each try now gets a process of its own.
        for case in chain([self.original], filter(self._fails_afresh, islice(sequences, SEQUENCES_TRIED))):
            outcomes = self._alone(case)
            if failing := _failing(outcomes):
                break
        if len(failing) == len(outcomes):
            small = cases.shrink(case, self._fails_afresh, SHRINK_SECONDS)
            return self._steady(small) or self._shown_by(case, failing[0])
        message = f"failed in the run, then in {len(failing)} of {len(outcomes)} reruns alone"
        evidence = evidence_of(failing[0]) if failing else {}
        return {"kind": "flaky", "message": f"{message}: {self.finding.message}", "evidence": evidence}

    def _shown_by(self, case: Case, outcome: CaseResult) -> dict[str, Any]:
        return {
            "example": case.to_json(),
            "message": redact(outcome.worst.message),
            "lines": list(outcome.worst.lines),
            "evidence": evidence_of(outcome),
        }
