"""Reruns a finding's example, to tell a flaky fault from a steady one, and shrinks it."""

from typing import Any

import cases
from cases import Case
from farm.checking import Outcome, check_one
from farm.host.host import Host
from farm.secrets import redact
from farm.statuses import FAILING, is_worse
from farm.store.tables import Finding

RERUNS = 6
SHRINK_SECONDS = 5.0
HAZARDS_KEPT = 5


def shows(finding: Finding, outcome: Outcome) -> bool:
    """Whether this outcome is a failure of the kind that the finding stands for."""
    return [outcome.status, redact(outcome.symptom)] in finding.symptoms


def evidence_of(outcome: Outcome) -> dict[str, Any]:
    if outcome.status == "hazard":
        hazards = outcome.report["hazards"]
        return {"hazards": hazards[:HAZARDS_KEPT] if isinstance(hazards, list) else [hazards]}
    if outcome.expectation and outcome.answer and outcome.answer.outputs is not None:
        return {"values": outcome.expectation.explain(outcome.answer.outputs)}
    return {}


class Study:
    """`host` has the fault. `other` is the version that does not, for a finding that is new or fixed."""

    def __init__(self, finding: Finding, host: Host, other: Host | None) -> None:
        self.finding, self.host, self.other = finding, host, other

    def _fails(self, case: Case) -> bool:
        outcome = check_one(case, self.host)
        if outcome.status != self.finding.kind or not shows(self.finding, outcome):
            return False
        if self.other is None:
            return True
        # Or the example could slide from the new fault into one that both versions have.
        elsewhere = check_one(case, self.other).status
        return elsewhere not in FAILING or is_worse(outcome.status, elsewhere)

    def _alone(self, case: Case) -> list[Outcome]:
        """Reruns in a new process, where no earlier case can have left anything behind."""
        self.host.stop()
        slow = self.finding.kind in ("timeout", "crash") or case.cost > 1e6
        return [check_one(case, self.host) for _ in range(2 if slow else RERUNS)]

    def result(self) -> dict[str, Any]:
        """The columns of the finding that change."""
        original = Case.from_json(self.finding.example)
        small = cases.shrink(original, self._fails, SHRINK_SECONDS)
        for case in dict.fromkeys([small, original]):
            outcomes = self._alone(case)
            failing = [outcome for outcome in outcomes if outcome.status in FAILING]
            if len(failing) == len(outcomes):
                return self._shown_by(case, failing[0])
        message = f"failed in the run, then in {len(failing)} of {len(outcomes)} reruns alone"
        evidence = evidence_of(failing[0]) if failing else {}
        return {"kind": "flaky", "message": f"{message}: {self.finding.message}", "evidence": evidence}

    def _shown_by(self, case: Case, outcome: Outcome) -> dict[str, Any]:
        return {
            "example": case.to_json(),
            "message": redact(outcome.message),
            "lines": list(outcome.lines),
            "evidence": evidence_of(outcome),
        }
