"""Whether a case's result shows the fault that a finding stands for."""

from collections.abc import Iterable
from typing import Any

from cases.judging.check_result import Check, CheckResult, worst_of
from farm.compare.sameness import new_failures
from farm.results.case_result import CaseResult
from farm.store.tables import Finding

HAZARDS_KEPT = 5


def matching(finding: Finding, checks: Iterable[CheckResult]) -> CheckResult | None:
    """The worst of these failed checks that has one of the finding's symptoms."""
    alike = [one for one in checks if [one.status, one.symptom] in finding.symptoms]
    return worst_of(alike) if alike else None


def beyond_baseline(finding: Finding, result: CaseResult) -> list[CheckResult]:
    """The failed checks of the finding's example, less those that the baseline failed as badly."""
    before = [CheckResult.from_json(one) for one in finding.evidence.get("baseline_checks", ())]
    return new_failures(result.failures, before)


def evidence_of(result: CaseResult) -> dict[str, Any]:
    evidence: dict[str, Any] = {}
    if hazards := result.report.hazards:
        evidence["hazards"] = [hazard.model_dump() for hazard in hazards[:HAZARDS_KEPT]]
    shows_values = not hazards or any(one.check == Check.VALUES for one in result.failures)
    if shows_values and result.expectation and result.reply and result.reply.outputs is not None:
        evidence["values"] = result.expectation.explain(result.reply.outputs)
    return evidence
