"""A cause of failures: which symptoms it can have, which of them names it, and its id."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from cases import Condition
from farm.results.statuses import FAILING
from farm.store.results import Failed

Symptom = tuple[str, str]  # with its status first

# These are never a side effect of wrong arithmetic.
_STRUCTURAL = ("shape", "dtype", "count", "accepted", "input changed")
_BAD_MEMORY = ("SIGSEGV", "SIGABRT", "SIGBUS")
# A telling symptom shows only on some of a fault's cases, so it names the cause even as a minority.
_TELLING = {"tail": 4, "factor": 4, "slice": 3}


@dataclass(frozen=True)
class Cause:
    # Smallest first.
    members: list[Failed]
    condition: Condition

    @cached_property
    def symptoms(self) -> list[Symptom]:
        """The one that names the cause comes first."""
        return by_rank(Counter((one.status, one.symptom) for one in self.members))


def by_rank(counts: Mapping[Symptom, int]) -> list[Symptom]:
    return sorted(
        counts, key=lambda one: (-FAILING.index(one[0]), -counts[one] * _TELLING.get(one[1], 1), one)
    )


def finding_id(op: str, *symptom: str) -> str:
    return f"{op}-{hashlib.sha256(' '.join([op, *symptom]).encode()).hexdigest()[:6]}"


def ids_for(op: str, symptom: Sequence[str]) -> Iterator[str]:
    """The ids of the first cause with this symptom, of the second, and so on."""
    parts = list(symptom)
    while True:
        yield finding_id(op, *parts)
        parts.append("again")


def family(status: str, symptom: str) -> tuple[str, ...]:
    """Symptoms of different families never have one cause. What a sanitizer misses shows as wrong values."""
    if status == "crash" and symptom in _BAD_MEMORY:
        return ("bad memory",)
    spoils_values = status == "hazard" or (status in ("wrong", "imprecise") and symptom not in _STRUCTURAL)
    return ("values",) if spoils_values else (status, symptom)
