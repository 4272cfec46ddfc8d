"""A condition: clauses about a case's traits. It is only text, so it can be stored and read back."""

import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from cases.case import Case
from cases.explaining.traits import traits

# Each takes a count, or an array of counts, and the clause's number.
RELATIONS: dict[str, Callable[[Any, float], Any]] = {
    "not a multiple of": lambda count, unit: count % unit > 0,
    "a multiple of": lambda count, unit: count % unit == 0,
    "above": operator.gt,
    "at least": operator.ge,
    "below": operator.lt,
    "at most": operator.le,
    "=": operator.eq,
}
_ABOUT_A_COUNT = re.compile(rf"(.+?) ({'|'.join(RELATIONS)}) (\d[\d,]*(?:\.\d+)?(?:e[-+]\d+)?)")
# Commas part the clauses, but not those in brackets, in quotes or within a number.
_CLAUSE = re.compile(r'(?:"[^"]*"|\[[^=]*\]|\([^)]*\)|,(?! )|[^,])+')


class Comparison(NamedTuple):
    """A clause about a count."""

    name: str
    relation: str
    number: float

    def __str__(self) -> str:
        whole = self.number < 1e19 and self.number == int(self.number)
        return f"{self.name} {self.relation} {f'{int(self.number):,}' if whole else repr(self.number)}"

    @classmethod
    def read(cls, clause: str) -> "Comparison | None":
        found = _ABOUT_A_COUNT.fullmatch(clause)
        if not found or (found[2].endswith("multiple of") and not float(found[3].replace(",", ""))):
            return None
        return cls(found[1], found[2], float(found[3].replace(",", "")))


def _meets(case: Case, clause: str) -> bool:
    words, counts = traits(case)
    if (comparison := Comparison.read(clause)) and comparison.name in counts:
        return bool(RELATIONS[comparison.relation](counts[comparison.name], comparison.number))
    return any(phrase in words.values() for phrase in clause.split(" or "))


@dataclass(frozen=True)
class Condition:
    clauses: tuple[str, ...] = ()

    @classmethod
    def read(cls, text: str) -> "Condition":
        """A clause that names no trait holds of no case."""
        return cls(tuple(clause.strip() for clause in _CLAUSE.findall(text)))

    @property
    def text(self) -> str:
        """Empty if nothing tells the failing cases apart."""
        return ", ".join(self.clauses)

    def misses(self, case: Case) -> int:
        return sum(not _meets(case, clause) for clause in self.clauses)

    def holds(self, case: Case) -> bool:
        return not self.misses(case)
