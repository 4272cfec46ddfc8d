"""What becomes of a case. Suites use these words too, in waivers and in reasons to skip."""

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
FINDING_KINDS = (*FAILING, "slower", "flaky", Status.UNSUPPORTED)
