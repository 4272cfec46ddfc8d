"""Asks of any version whether it has one finding's fault. Replaying and bisecting both come down to this."""

import math
from dataclasses import dataclass
from enum import Enum

from cases import Case
from farm.checking.checks import check_one
from farm.checking.later_calls import check_case
from farm.compare.pairs import MORE_MEMORY, SLOWER
from farm.host.host import Restartable
from farm.results.case_result import CaseResult
from farm.results.statuses import FindingKind, Status
from farm.store.tables import Finding
from farm.triage import wall_clock
from farm.triage.matching import beyond_baseline, matching
from farm.triage.wall_clock import NewHost

FLAKY_TRIES = 50
_UNITS = {"time_us": "µs of simulated time", "peak_bytes": "bytes of device memory"}


class Presence(Enum):
    """Whether a version has the fault. The values are those of the JSON output."""

    PRESENT = True
    ABSENT = False
    # It does not run, or fails in another way, which may hide this fault.
    UNKNOWN = None

    @classmethod
    def of(cls, has_fault: bool) -> "Presence":
        return cls.PRESENT if has_fault else cls.ABSENT


@dataclass(frozen=True)
class Replay:
    presence: Presence
    message: str
    result: CaseResult | None = None
    # For a slowdown: this version's figure over the reference version's.
    ratio: float = math.nan


def replay_failure(finding: Finding, host: Restartable) -> Replay:
    """For a finding about what a call returns."""
    case = Case.from_json(finding.example)
    for _ in range(FLAKY_TRIES if finding.kind == FindingKind.FLAKY else 1):
        result = check_case(case, host)
        if failures := beyond_baseline(finding, result):
            break
    check = matching(finding, failures) or result.worst
    message = ": ".join(filter(None, [check.status, check.message]))
    is_declined = finding.kind == FindingKind.UNSUPPORTED and result.status == Status.UNSUPPORTED
    if matching(finding, failures) or is_declined:
        return Replay(Presence.PRESENT, message, result)
    return Replay(Presence.UNKNOWN if failures else Presence.ABSENT, message, result)


class Replayer:
    """`reference` makes a host of the version that a slowdown is measured against."""

    def __init__(self, finding: Finding, reference: NewHost | None) -> None:
        self.finding, self.reference = finding, reference
        self._reference_figure: float | None = None

    def replay(self, new_host: NewHost) -> Replay:
        if self.finding.kind != FindingKind.SLOWER:
            with new_host() as host:
                return replay_failure(self.finding, host)
        assert self.reference is not None
        case, measure = Case.from_json(self.finding.example), self.finding.evidence["measure"]
        if measure == "wall_us":
            for timing in wall_clock.time_cases([case], self.reference, new_host):
                message = (
                    f"{timing.ratio - 1:+.0%} ({timing.measured.interval_text}) from {timing.old_us:,.0f} µs"
                )
                return Replay(Presence.of(timing.slower), message, ratio=timing.ratio)
            return Replay(Presence.UNKNOWN, "the case does not run")
        if self._reference_figure is None:
            self._reference_figure = _figure(case, measure, self.reference)
        before, after = self._reference_figure, _figure(case, measure, new_host)
        if math.isnan(ratio := after / before):
            return Replay(Presence.UNKNOWN, "the case does not pass on both versions")
        message = f"{after:,.2f} {_UNITS[measure]}, {ratio - 1:+.1%} from {before:,.2f}"
        limit = SLOWER if measure == "time_us" else MORE_MEMORY
        return Replay(Presence.of(ratio >= limit), message, ratio=ratio)


def _figure(case: Case, measure: str, new_host: NewHost) -> float:
    with new_host() as host:
        result = check_one(case, host)
    return float(getattr(result.report, measure) or math.nan) if result.status == Status.PASS else math.nan
