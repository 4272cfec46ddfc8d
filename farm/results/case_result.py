"""What became of one case on one version: the result of each check that could run."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from cases.judging.check_result import Check, CheckResult, worst_of
from cases.statuses import SkipReason, Status
from farm.host.replies import HostReply
from farm.host.report import NO_REPORT, Report

if TYPE_CHECKING:
    from cases import Expectation


@dataclass(slots=True)
class CaseResult:
    checks: Sequence[CheckResult]
    # None for a case that never reached the library.
    reply: HostReply | None = None
    expectation: "Expectation | None" = None
    skip_reason: SkipReason | None = None
    # What the farm noticed that is no failure.
    remarks: Sequence[str] = ()
    # The check that gives the case its status.
    worst: CheckResult = field(init=False)

    def __post_init__(self) -> None:
        self.worst = self.checks[0] if len(self.checks) == 1 else worst_of(self.checks)

    @classmethod
    def not_run(cls, reason: SkipReason) -> "CaseResult":
        return cls([CheckResult(Check.CALL, reason.status, message=reason.message)], skip_reason=reason)

    @property
    def status(self) -> Status:
        return self.worst.status

    @property
    def failures(self) -> list[CheckResult]:
        return [one for one in self.checks if one.failed]

    @property
    def error_ratio(self) -> float:
        """The worst error divided by its bound; NaN if no value was compared."""
        return max((one.error_ratio for one in self.checks if one.check == Check.VALUES), default=math.nan)

    @property
    def doubt(self) -> str | None:
        """Why the run can have no good verdict, although this case did not fail."""
        if self.skip_reason and self.skip_reason.reference_failed:
            return self.skip_reason.message
        return f"{self.reply.doubt}: {self.reply.message}" if self.reply and self.reply.doubt else None

    @property
    def report(self) -> Report:
        return self.reply.report if self.reply else NO_REPORT
