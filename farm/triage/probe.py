"""Asks of any version whether it has one finding's fault. Replaying and bisecting both come down to this."""

import math
from dataclasses import dataclass

from cases import Case
from farm.checking.checks import check_one
from farm.host.host import Runner
from farm.results.case_result import CaseResult
from farm.results.statuses import FAILING
from farm.store.tables import Finding
from farm.triage import changes, wall_clock
from farm.triage.study import shows
from farm.triage.wall_clock import NewHost

FLAKY_TRIES = 50
_UNITS = {"time_us": "µs of simulated time", "peak_bytes": "bytes of device memory"}


@dataclass(frozen=True)
class Reading:
    # None when the version fails in another way, which may hide this fault.
    present: bool | None
    text: str
    outcome: CaseResult | None = None
    # For a slowdown: this version's figure over the reference version's.
    ratio: float = math.nan


def replay(finding: Finding, host: Runner) -> Reading:
    """For a finding about what a call returns."""
    case = Case.from_json(finding.example)
    for _ in range(FLAKY_TRIES if finding.kind == "flaky" else 1):
        outcome = check_one(case, host)
        if outcome.status in FAILING:
            break
    text = ": ".join(filter(None, [outcome.status, outcome.worst.message]))
    if shows(finding, outcome) or outcome.status == finding.kind == "unsupported":
        return Reading(True, text, outcome)
    return Reading(None if outcome.status in FAILING else False, text, outcome)


class Probe:
    """`reference` makes a host of the version that a slowdown is measured against."""

    def __init__(self, finding: Finding, reference: NewHost | None) -> None:
        self.finding, self.reference = finding, reference
        self._reference_figure: float | None = None

    def read(self, new_host: NewHost) -> Reading:
        if self.finding.kind != "slower":
            with new_host() as host:
                return replay(self.finding, host)
        assert self.reference is not None
        case, measure = Case.from_json(self.finding.example), self.finding.evidence["measure"]
        if measure == "wall_us":
            for timing in wall_clock.time_cases([case], self.reference, new_host, 1):
                text = f"{timing.ratio - 1:+.0%} of wall-clock time, from {timing.old_us:,.0f} µs"
                return Reading(timing.slower, text, ratio=timing.ratio)
            return Reading(None, "the case does not run")
        if self._reference_figure is None:
            self._reference_figure = _figure(case, measure, self.reference)
        before, after = self._reference_figure, _figure(case, measure, new_host)
        if math.isnan(ratio := after / before):
            return Reading(None, "the case does not pass on both versions")
        text = f"{after:,.2f} {_UNITS[measure]}, {ratio - 1:+.1%} from {before:,.2f}"
        return Reading(
            ratio >= (changes.SLOWER if measure == "time_us" else changes.MORE_MEMORY), text, ratio=ratio
        )


def _figure(case: Case, measure: str, new_host: NewHost) -> float:
    with new_host() as host:
        outcome = check_one(case, host)
    return float(getattr(outcome.report, measure) or math.nan) if outcome.status == "pass" else math.nan
