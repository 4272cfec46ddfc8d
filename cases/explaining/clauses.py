"""A clause: one statement about one trait of a case."""

import operator
from collections.abc import Callable, Mapping
from enum import StrEnum
from typing import Any, NamedTuple

from cases.explaining.traits import Trait, TraitKind, Traits, frozen
from cases.strict_json import encode


class Relation(StrEnum):
    ONE_OF = "one_of"  # the clause's value is a tuple of alternatives
    OTHER_THAN = "other_than"
    EQUAL = "equal"
    ABOVE = "above"
    AT_LEAST = "at_least"
    BELOW = "below"
    AT_MOST = "at_most"
    MULTIPLE_OF = "multiple_of"
    NOT_MULTIPLE_OF = "not_multiple_of"


ALIGNMENTS = (Relation.NOT_MULTIPLE_OF, Relation.MULTIPLE_OF)
# Each takes the trait's value and the clause's. Those of counts also take an array of counts.
TESTS: dict[Relation, Callable[[Any, Any], Any]] = {
    Relation.ONE_OF: lambda value, alternatives: value in alternatives,
    Relation.OTHER_THAN: operator.ne,
    Relation.EQUAL: operator.eq,
    Relation.ABOVE: operator.gt,
    Relation.AT_LEAST: operator.ge,
    Relation.BELOW: operator.lt,
    Relation.AT_MOST: operator.le,
    Relation.MULTIPLE_OF: lambda count, unit: count % unit == 0,
    Relation.NOT_MULTIPLE_OF: lambda count, unit: count % unit > 0,
}


class Clause(NamedTuple):
    trait: Trait
    relation: Relation
    value: Any

    def holds(self, traits: Traits) -> bool:
        """It does not hold of a case that lacks the trait."""
        found: Mapping[Trait, Any] = traits.counts if self.trait.is_count else traits.categories
        return self.trait in found and bool(TESTS[self.relation](found[self.trait], self.value))

    def to_json(self) -> dict[str, Any]:
        named = {"name": self.trait.name} if self.trait.name else {}
        value = encode(self.value)
        return {"trait": self.trait.kind.value, **named, "relation": self.relation.value, "value": value}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Clause":
        trait = Trait(TraitKind(data["trait"]), data.get("name", ""))
        value = float(data["value"]) if trait.is_count else frozen(data["value"])
        return cls(trait, Relation(data["relation"]), value)
