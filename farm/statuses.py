"""What can become of a case, and of a run."""

from collections.abc import Mapping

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

FAILING = ("imprecise", "wrong", "hazard", "error", "crash", "timeout")
UNCHECKED = ("unsupported", "skipped")

# A case that moves up this scale has a new fault, though it failed before.
SEVERITY = {"imprecise": 1, "wrong": 2, "hazard": 2, "error": 2, "crash": 3, "timeout": 3}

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
