"""Reading a condition that a user typed, or copied from a report."""

import ast
import json
import re
from contextlib import suppress
from typing import Any

from cases.dtypes import NUMPY, dtype_named
from cases.errors import SuiteError, unknown
from cases.explaining.clauses import ALIGNMENTS, Clause, Relation
from cases.explaining.traits import Trait, TraitKind, frozen, in_order
from cases.explaining.wording import COMPARISONS, COUNT_NAMES, PHRASES

ALWAYS = "always"  # the condition without clauses

_COUNTS = {name: Trait(kind) for kind, name in COUNT_NAMES.items()}
_RELATIONS = {words: relation for relation, words in COMPARISONS.items()}
_COMPARISON = re.compile(
    rf"({'|'.join(_COUNTS)}) ?({'|'.join(_RELATIONS)}) ?(\d[\d,]*(?:\.\d+)?(?:e[-+]?\d+)?)", re.IGNORECASE
)
_FIXED_PHRASES = [
    (text, Trait(kind), value)
    for kind, phrases in PHRASES.items()
    for value, text in phrases.items()
    if "{}" not in text
]
_NAMING_PHRASES = [
    *(
        (text.format(r"(\w+)"), kind, value)
        for kind, phrases in PHRASES.items()
        for value, text in phrases.items()
        if "{}" in text
    ),
    (r"(\w+) given", TraitKind.GIVEN, True),
]
_VALUE_WORDS = ("NaN", "Inf")
_NO_DTYPE = "none"  # of a call without tensors


def _split(text: str, separator: str) -> list[str]:
    """At each match of a pattern that is outside brackets and quotes."""
    parts, start, depth = [], 0, 0
    for token in re.finditer(
        rf'"(?:\\.|[^"\\])*"|(?P<open>[(\[])|(?P<close>[)\]])|(?P<cut>{separator})', text
    ):
        depth += bool(token["open"]) - bool(token["close"])
        if token["cut"] and not depth:
            parts.append(text[start : token.start()])
            start = token.end()
    return [part.strip() for part in (*parts, text[start:])]


def _attribute_value(text: str) -> Any:
    """JSON, a Python literal, `inf` or a bare word."""
    for read in (json.loads, ast.literal_eval, float):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError):
            if isinstance(value := read(text), int | float | str | list | tuple | None):
                return frozen(value)
    if not text.isidentifier():
        raise SuiteError(f"{text!r:.80} is no value of an attribute: write a number, a list or a quoted word")
    return text


def _meanings(phrase: str) -> dict[Trait, Any]:
    """The traits that a phrase may be about, each with the value that it states."""
    # Letter case matters here: `no nan` is about an attribute of nan_to_num, and `no NaN` about values.
    for pattern, kind, value in _NAMING_PHRASES:
        if (found := re.fullmatch(pattern, phrase, re.IGNORECASE)) and found[1] not in _VALUE_WORDS:
            return {Trait(kind, found[1]): value}
    if fixed := {trait: value for text, trait, value in _FIXED_PHRASES if text.lower() == phrase.lower()}:
        return fixed
    with suppress(SuiteError):
        return {Trait(TraitKind.DTYPE): phrase if phrase == _NO_DTYPE else dtype_named(phrase)}
    if found := re.fullmatch(r"only (\w+) given", phrase, re.IGNORECASE):
        return {Trait(TraitKind.GIVEN_ALONE): found[1]}
    if found := re.fullmatch(r"(\w+) ?= ?(.+)", phrase):
        return {Trait(TraitKind.ATTRIBUTE, found[1]): _attribute_value(found[2])}
    number = next(iter(re.findall(r"(?<= )\d[\d,.]*$", phrase)), "16")
    comparisons = (f"{name} {words} {number}" for name in _COUNTS for words in _RELATIONS)
    raise SuiteError(
        unknown("clause", phrase, {*NUMPY, *(text for text, *_ in _FIXED_PHRASES), *comparisons})
    )


def _clause(text: str) -> Clause:
    if found := _COMPARISON.fullmatch(text):
        relation, number = _RELATIONS[found[2].lower()], float(found[3].replace(",", ""))
        if relation in ALIGNMENTS and not number:
            raise SuiteError(f"the clause {text!r:.80} needs a number above 0")
        return Clause(_COUNTS[found[1].lower()], relation, number)
    if found := re.fullmatch(r"(\w+) = (.+) or \1 other than \2", text):  # as stored conditions say it
        return Clause(Trait(TraitKind.NUMERIC, found[1]), Relation.ONE_OF, (True,))
    if found := re.fullmatch(r"(\w+) other than (.+)", text):
        return Clause(Trait(TraitKind.ATTRIBUTE, found[1]), Relation.OTHER_THAN, _attribute_value(found[2]))
    alternatives = [_meanings(phrase) for phrase in _split(text, " or ")]
    for trait in alternatives[0]:
        if all(trait in meanings for meanings in alternatives):
            return Clause(trait, Relation.ONE_OF, in_order(meanings[trait] for meanings in alternatives))
    raise SuiteError(f"the alternatives in {text!r:.80} must be about one thing, as in 'float16 or bfloat16'")


def parse_clauses(text: str) -> tuple[Clause, ...]:
    words = " ".join(filter(None, _split(text, r"\s+")))
    if words.lower() in ("", ALWAYS):
        return ()
    # A comma before three digits lies within a number.
    return tuple(map(_clause, _split(words.removesuffix(","), r",(?!\d{3})")))
