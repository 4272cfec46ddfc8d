"""What becomes of a case. Suites use these words too, in waivers and in reasons to skip."""

from dataclasses import dataclass, field
from enum import StrEnum


class Status(StrEnum):
    # Stored results hold a status as its place here, so new ones go at the end.
    PASS = "pass"
    IMPRECISE = "imprecise"
    WRONG = "wrong"
    HAZARD = "hazard"
    ERROR = "error"
    CRASH = "crash"
    TIMEOUT = "timeout"
    WAIVED = "waived"
    UNSUPPORTED = "unsupported"
    SKIPPED = "skipped"


# From the mildest to the worst.
FAILING = (Status.IMPRECISE, Status.WRONG, Status.HAZARD, Status.ERROR, Status.CRASH, Status.TIMEOUT)
UNCHECKED = (Status.UNSUPPORTED, Status.SKIPPED)


class FindingKind(StrEnum):
    """The kinds of finding that are no failing status."""

    SLOWER = "slower"
    FLAKY = "flaky"
    UNSUPPORTED = "unsupported"


FINDING_KINDS = tuple(map(str, (*FAILING, *FindingKind)))


@dataclass(frozen=True)
class SkipReason:
    """Why a case is not checked."""

    status: Status  # UNSUPPORTED or SKIPPED
    message: str
    # The operator's spec raised an exception. That is a fault to fix, not something that the farm lacks.
    reference_failed: bool = False
    # The call breaks a rule of its operator, so no library need take it.
    is_illegal: bool = field(default=False, compare=False)

    @classmethod
    def unsupported(cls, message: str) -> "SkipReason":
        return cls(Status.UNSUPPORTED, message)

    @classmethod
    def skipped(cls, message: str) -> "SkipReason":
        return cls(Status.SKIPPED, message)
