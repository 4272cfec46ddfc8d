"""What can become of a case, and of a run."""

from collections.abc import Mapping

from cases.statuses import FAILING as FAILING
from cases.statuses import UNCHECKED as UNCHECKED

# Stored results hold a status as its index here, so new ones go at the end.
STATUSES = (
    "pass",
    "imprecise",
    "wrong",
    "hazard",
    "error",
    "crash",
    "timeout",
    "waived",
    "unsupported",
    "skipped",
)
CODE = {status: code for code, status in enumerate(STATUSES)}

OPEN_STATES = ("queued", "running")


def failed(counts: Mapping[str, int]) -> int:
    return sum(counts.get(status, 0) for status in FAILING)


def unchecked(counts: Mapping[str, int]) -> int:
    return sum(counts.get(status, 0) for status in UNCHECKED)


def checked(counts: Mapping[str, int]) -> int:
    return sum(counts.values()) - unchecked(counts)


def in_order(counts: Mapping[str, int]) -> dict[str, int]:
    """The statuses that have cases, best first."""
    return {status: int(counts[status]) for status in STATUSES if counts.get(status)}


def is_worse(status: str, before: str) -> bool:
    """Whether a case that already failed now shows a new fault. So does a wrong value for an exception."""
    return FAILING.index(status) > FAILING.index(before) or (status, before) == ("wrong", "error")
