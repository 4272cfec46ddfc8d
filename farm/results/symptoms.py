"""Which symptoms one fault can have, which of them names its finding, and the id that follows."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence

from farm.results.statuses import FAILING, Status

Symptom = tuple[str, str]  # with its status first

NOT_FINITE = ("nan", "overflow")
BAD_MEMORY = ("SIGSEGV", "SIGABRT", "SIGBUS")
NONDETERMINISTIC = "nondeterministic"
OVERRUN = "output overrun"
# These are never a side effect of wrong arithmetic.
_STRUCTURAL = ("shape", "dtype", "count", "accepted", "input changed", OVERRUN, NONDETERMINISTIC)
# These show only on some of a fault's cases but say the most, so they name it even as a minority.
_WEIGHTS = {"tail": 4, "factor": 4, "slice": 3}


def by_rank(counts: Mapping[Symptom, int]) -> list[Symptom]:
    """The one that names the finding comes first."""
    return sorted(
        counts, key=lambda one: (-FAILING.index(one[0]), -counts[one] * _WEIGHTS.get(one[1], 1), one)
    )


def finding_id(op: str, *symptom: str) -> str:
    return f"{op}-{hashlib.sha256(' '.join([op, *symptom]).encode()).hexdigest()[:6]}"


def ids_for(op: str, symptom: Sequence[str]) -> Iterator[str]:
    """The ids of the first finding with this symptom, of the second, and so on."""
    parts = list(symptom)
    while True:
        yield finding_id(op, *parts)
        parts.append("again")


def family(status: str, symptom: str) -> tuple[str, ...]:
    """Symptoms of different families never have one cause. What a sanitizer misses shows as wrong values."""
    if status == Status.CRASH and symptom in BAD_MEMORY:
        return ("bad memory",)
    wrong_values = status in (Status.WRONG, Status.IMPRECISE) and symptom not in _STRUCTURAL
    return ("values",) if wrong_values or status == Status.HAZARD else (status, symptom)
