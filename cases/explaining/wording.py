"""The English for a clause."""

import json
from typing import Any

from cases.cells.cell import MODES, Destination
from cases.cells.layouts import LAYOUTS
from cases.explaining.clauses import Clause, Relation
from cases.explaining.traits import Trait, TraitKind
from cases.strict_json import decode, encode


def _either(yes: str, no: str) -> dict[Any, str]:
    return {True: yes, False: no}


# For each value of a trait that has few. `{}` stands for the name of an input or attribute.
PHRASES: dict[TraitKind, dict[Any, str]] = {
    TraitKind.FLOAT: _either("a float dtype", "an integer dtype"),
    TraitKind.MODE: {mode: f"{mode} shapes" for mode in MODES},
    TraitKind.LATER_CALL: _either("after a call with other shapes", "on the first call"),
    TraitKind.INVALID: _either("an invalid call", "a valid call"),
    TraitKind.EMPTY: _either("an empty tensor", "no empty tensor"),
    TraitKind.ZERO_DIM: _either("a 0-d tensor", "no 0-d tensor"),
    TraitKind.CONTIGUOUS: _either("contiguous inputs", "a non-contiguous input"),
    TraitKind.LAYOUT: {name: f"an input that is {name}" for name in LAYOUTS} | {"dense": "dense inputs"},
    TraitKind.VIEW: _either("an input that is a view", "dense inputs"),
    TraitKind.GIVEN_OUTPUT: _either("into given outputs", "into new outputs"),
    TraitKind.DESTINATION: {one.value: f"into {one} outputs" for one in Destination}
    | {Destination.INPUT.value: "in place", "new": "into new outputs"},
    TraitKind.MIXED_DTYPES: _either("mixed dtypes", "one dtype"),
    TraitKind.MIXED_SHAPES: _either("inputs of different shapes", "inputs of one shape"),
    TraitKind.LAST_AXIS: _either("along the last axis", "along an inner axis"),
    TraitKind.NAN: _either("NaN among the values", "no NaN"),
    TraitKind.INF: _either("Inf among the values", "no Inf"),
    TraitKind.FINITE: _either("finite values", "a value that is not finite"),
    TraitKind.VALUE_CLASS: {
        "ordinary": "ordinary values",
        "exact": "small whole numbers",
        "special": "special values (NaN, Inf, zeros)",
        "wide": "values of many magnitudes",
        "large_mean": "values with a large mean",
        "spikes": "a few outlying values",
        "negative": "all values negative",
        "constant_rows": "constant rows",
        "tiny": "tiny values",
        "huge": "huge values",
        "limits": "values at the dtype's limits",
    },
    TraitKind.GIVEN: _either("with {}", "no {}"),
    TraitKind.NUMERIC: _either("{} in numbers", "{} as a word"),
    TraitKind.NEGATIVE: _either("negative {}", "{} not negative"),
}
COUNT_NAMES = {
    TraitKind.LAST_DIMENSION: "last dimension",
    TraitKind.ELEMENTS: "element count",
    TraitKind.REDUCED_LENGTH: "reduced length",
    TraitKind.LAST_DIMENSION_BYTES: "last dimension in bytes",
    TraitKind.BYTES: "element count in bytes",
    TraitKind.REDUCED_BYTES: "reduced length in bytes",
    TraitKind.ROWS: "row count",
    TraitKind.LONGEST_AXIS: "longest axis",
    TraitKind.RANK: "rank",
    TraitKind.FIRST_DIMENSION: "first dimension",
    TraitKind.OUTPUT_LAST_DIMENSION: "last dimension of the output",
    TraitKind.OUTPUT_ELEMENTS: "element count of the output",
    TraitKind.LIST_LENGTH: "list length",
    TraitKind.LARGEST_MAGNITUDE: "largest magnitude",
    TraitKind.LARGEST_VALUE: "largest value",
}
COMPARISONS = {
    Relation.NOT_MULTIPLE_OF: "not a multiple of",
    Relation.MULTIPLE_OF: "a multiple of",
    Relation.ABOVE: "above",
    Relation.AT_LEAST: "at least",
    Relation.BELOW: "below",
    Relation.AT_MOST: "at most",
    Relation.EQUAL: "=",
}


def _literal(value: Any) -> str:
    return json.dumps(decode(encode(value)))


def phrase(trait: Trait, value: Any) -> str:
    """Say that a trait which is no count has this value."""
    if trait.kind == TraitKind.ATTRIBUTE:
        return f"{trait.name} = {_literal(value)}"
    if trait.kind == TraitKind.GIVEN_ALONE:
        return f"only {value} given"
    return PHRASES.get(trait.kind, {}).get(value, str(value)).format(trait.name)


def clause_text(clause: Clause) -> str:
    trait, relation, value = clause
    if relation == Relation.ONE_OF:
        return " or ".join(sorted(phrase(trait, one) for one in value))
    if relation == Relation.OTHER_THAN:
        return f"{trait.name} other than {_literal(value)}"
    number = f"{int(value):,}" if value < 1e19 and value == int(value) else repr(value)
    return f"{COUNT_NAMES[trait.kind]} {COMPARISONS[relation]} {number}"
