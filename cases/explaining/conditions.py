"""A condition: clauses about a case's traits, all of which must hold.

What needs numpy is imported late, so that showing a stored condition is quick.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from cases.case import Case
from cases.defining.signature import Signature
from cases.errors import SuiteError, unknown
from cases.explaining.clauses import Clause
from cases.explaining.wording import clause_text


@dataclass(frozen=True)
class Condition:
    clauses: tuple[Clause, ...] = ()

    @classmethod
    def parse(cls, text: str) -> "Condition":
        """Read what `text` gives, or `always`. Raises SuiteError for a clause that names no trait."""
        from cases.explaining.parsing import parse_clauses

        return cls(parse_clauses(text))

    @property
    def text(self) -> str:
        """For people. Empty if nothing sets the failing cases apart."""
        return ", ".join(map(clause_text, self.clauses))

    def to_json(self) -> list[dict[str, Any]]:
        return [clause.to_json() for clause in self.clauses]

    @classmethod
    def from_json(cls, data: Iterable[Mapping[str, Any]]) -> "Condition":
        return cls(tuple(map(Clause.from_json, data)))

    def check_arguments(self, operators: Iterable[Signature]) -> None:
        """Raises SuiteError if a clause names an input or attribute that none of the operators has."""
        known = {argument.name for op in operators for argument in (*op.inputs, *op.attrs.values())}
        for clause in self.clauses:
            if clause.trait.name and clause.trait.name not in known:
                raise SuiteError(unknown("input or attribute", clause.trait.name, known))

    def misses(self, case: Case) -> int:
        """How many clauses do not hold."""
        from cases.explaining.case_traits import traits

        return sum(not clause.holds(traits(case)) for clause in self.clauses)

    def holds(self, case: Case) -> bool:
        return not self.misses(case)
