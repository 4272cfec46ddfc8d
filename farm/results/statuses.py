"""What can become of a case, and of a run."""

from collections.abc import Iterable, Mapping
from enum import StrEnum

from cases.statuses import FAILING as FAILING
from cases.statuses import UNCHECKED as UNCHECKED
from cases.statuses import FindingKind as FindingKind
from cases.statuses import Status as Status

STATUSES = tuple(Status)
CODE: dict[str, int] = {status: code for code, status in enumerate(STATUSES)}


class Change(StrEnum):
    """What happened to a case, or to a finding, from one version to the next."""

    NEW = "new"
    KNOWN = "known"
    FIXED = "fixed"
    LOST = "lost"
    GAINED = "gained"


class RunState(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"
    CANCELLED = "cancelled"
    FAILED = "failed"


OPEN_STATES = (RunState.QUEUED, RunState.RUNNING)

# How two reasons to skip a case begin. A comparison tells them from the others.
STOPPED_EARLY, OUT_OF_MEMORY = "stopped early", "too large for the library to run in"

# Cases by status.
Counts = dict[str, int]


def failed(counts: Mapping[str, int]) -> int:
    return sum(counts.get(status, 0) for status in FAILING)


def unchecked(counts: Mapping[str, int]) -> int:
    return sum(counts.get(status, 0) for status in UNCHECKED)


def checked(counts: Mapping[str, int]) -> int:
    return sum(counts.values()) - unchecked(counts)


def pass_rate(counts: Mapping[str, int]) -> float | None:
    """Of the checked cases. A waived failure is no pass."""
    return counts.get(Status.PASS, 0) / checked(counts) if checked(counts) else None


def added(parts: Iterable[Mapping[str, int]]) -> Counts:
    total: Counts = {}
    for part in parts:
        for status, count in part.items():
            total[status] = total.get(status, 0) + count
    return total


def in_order(counts: Mapping[str, int]) -> Counts:
    """The statuses that have cases, best first."""
    return {status: int(counts[status]) for status in STATUSES if counts.get(status)}


def tally(counts: Mapping[str, int]) -> str:
    """The counts in words."""
    return ", ".join(f"{count:,} {status}" for status, count in in_order(counts).items()) or "no cases"
