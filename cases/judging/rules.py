"""Reading a tolerance rule, and applying one to an output."""

import math
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple, get_args, get_type_hints

import numpy as np

from cases.catalogue import select_ops
from cases.dtypes import Array, dtype_named, is_float
from cases.errors import SuiteError, unknown
from cases.evaluating.expected_output import ExpectedOutput
from cases.judging.standards import STANDARDS, Compared, ErrorRatios
from cases.references.plain import as_float64, patched, peak, same, select, upper_limit
from cases.references.tiles import stretches
from cases.rule import Rule

RULE_NAMES = ("default", "quant", *STANDARDS)
# Under these, an output passes if each of its elements does. The others also weigh the whole.
ELEMENT_BY_ELEMENT = frozenset(("default", "quant", "allclose", "torch", "ulp", "binary"))
_FORGIVING = frozenset(("close", "mixed", "ttk_mixed"))  # these pass then too, and at times otherwise
_GROSS = 2.0**-4  # of the output's scale
_OFF_BY_ONE = 1.000001
# An output of up to so many elements is held whole: to describe its errors, or for a rule to weigh them.
# A larger one is taken a stretch at a time.
_MOST_DESCRIBED, _MOST_WEIGHED, _STRETCH = 2**22, 2**27, 2**20


def _apply(rule: Rule, compared: Compared) -> ErrorRatios:
    options = rule.options
    if "note" in options:
        options = {name: value for name, value in options.items() if name != "note"}
    return STANDARDS[rule.name](compared, **options)


def tolerances(rule: Rule, expected: ExpectedOutput) -> Array:
    """The distance at which each element of a float output reaches the limit of the rule."""
    assert expected.bound is not None
    if rule.name not in STANDARDS or not expected.value.size:
        return expected.bound
    golden, bound = np.nan_to_num(expected.value, posinf=0, neginf=0), np.nan_to_num(expected.bound, nan=1)
    # Ratios grow in step with the distance, so any distance shows the limit, if float64 does not lose it.
    probe = np.maximum(bound, np.abs(golden) * 2.0**-20)
    compared = Compared(
        expected.dtype, golden + probe, golden, probe, bound, lambda: np.zeros(probe.size, bool)
    )
    return np.where(np.isnan(expected.bound), np.nan, probe / _apply(rule, compared).each)


def as_shown(rule: Rule, expected: ExpectedOutput) -> ExpectedOutput:
    """For messages: with the rule's tolerance as its bound. `cosine` has none for an element."""
    if expected.accepts:
        return expected
    if not is_float(expected.dtype):
        derived = np.zeros(expected.value.size) if expected.bound is None else expected.bound
        return expected._replace(bound=np.maximum(derived, 1)) if rule.name == "quant" else expected
    return expected._replace(bound=None if rule.name == "cosine" else tolerances(rule, expected))


def _is_under_a_standard(rule: Rule, expected: ExpectedOutput) -> bool:
    return (
        rule.name in STANDARDS
        and expected.bound is not None
        and not expected.accepts
        and is_float(expected.dtype)
    )


def _compared(expected: ExpectedOutput, actual: Array) -> tuple[Compared, Array]:
    """Also an array that is finite only where every number in play is."""
    assert expected.bound is not None
    got, total = as_float64(actual), expected.bound
    distance = np.abs(got - expected.value)
    for golden in expected.roundings():
        off = np.abs(got - golden)
        distance, total = np.minimum(distance, off), total + off

    def gross() -> Array:
        return ~(expected.near(actual, _GROSS) | (expected.error_ratios(actual) <= 1))

    return Compared(expected.dtype, got, expected.value, distance, expected.bound, gross), total


def _matched(expected: ExpectedOutput, got: Array, value: Array, bound: Array) -> Array:
    """A standard sees the finite elements. The derived bound judges the others."""
    right = (np.abs(got - value) / bound <= 1) | expected.always_right(got, value, bound)
    return np.where(right, 0.0, math.inf)


def element_ratios(rule: Rule, expected: ExpectedOutput, actual: Array) -> Array | None:
    """Each element's error ratio. A flat output passes if none is above 1. None if the rule asks for more."""
    if not _is_under_a_standard(rule, expected):
        ratios = expected.error_ratios(actual)
        if rule.name == "quant" and not is_float(expected.dtype) and not expected.accepts:
            distance = np.abs(actual.astype(np.float64) - expected.value)
            if actual.itemsize == 8:  # float64 loses the last bits of a large one
                gap = np.maximum(actual, expected.value) - np.minimum(actual, expected.value)
                distance = gap.view(np.uint64).astype(np.float64)
            ratios = np.minimum(ratios, np.maximum(distance, 1) / _OFF_BY_ONE)
        return ratios
    if rule.name not in ELEMENT_BY_ELEMENT | _FORGIVING:
        return None
    c, total = _compared(expected, actual)
    ratios = _apply(rule, c).each
    if upper_limit(total) < math.inf:
        return ratios
    unusual = ~(total < math.inf)
    settled = unusual & same(c.actual, c.golden)  # which leaves few elements to look into
    return patched(
        select(settled, 0.0, ratios),
        unusual ^ settled,
        partial(_matched, expected),
        c.actual,
        c.golden,
        c.bound,
    )


def _weighs(rule: Rule, expected: ExpectedOutput) -> bool:
    return rule.name not in ELEMENT_BY_ELEMENT and _is_under_a_standard(rule, expected)


def error_ratios_under(rule: Rule, expected: ExpectedOutput, actual: Array) -> tuple[float, Array]:
    """The worst error ratio of a plain flat output under a rule, and each element's."""
    if not _weighs(rule, expected):
        ratios = element_ratios(rule, expected, actual)
        assert ratios is not None
        return peak(ratios), ratios
    c, total = _compared(expected, actual)
    if actual.size and peak(total) < math.inf:
        return (judged := _apply(rule, c)).worst, judged.each
    finite = total < math.inf
    ratios = np.where(finite, 0.0, _matched(expected, c.actual, c.golden, c.bound))
    if not finite.any():
        return peak(ratios), ratios
    got, golden, distance, bound = (side[finite] for side in (c.actual, c.golden, c.distance, c.bound))
    judged = _apply(rule, Compared(c.dtype, got, golden, distance, bound, lambda: c.gross()[finite]))
    worst = max(judged.worst, peak(ratios))
    ratios[finite] = judged.each
    return worst, ratios


class JudgedStretch(NamedTuple):
    start: int
    expected: ExpectedOutput
    actual: Array
    worst: float
    ratios: Array


def judged_stretches(
    rule: Rule, expected: ExpectedOutput, actual: Array, *, little_memory: bool = False
) -> Iterator[JudgedStretch]:
    """Just one, unless the flat output is too large to hold in float64."""
    most = 0 if little_memory else _MOST_WEIGHED if _weighs(rule, expected) else _MOST_DESCRIBED
    is_whole = expected.accepts or actual.size <= most
    places = stretches(actual.size, 1 if is_whole else actual.size // _STRETCH)
    for place, part in zip(places, expected.parts(places), strict=True):
        yield JudgedStretch(place.start, part, actual[place], *error_ratios_under(rule, part, actual[place]))


def _option(rule: str, name: str, value: Any) -> Any:
    hints = get_type_hints(STANDARDS[rule]) if rule in STANDARDS else {}
    valid = {"note", *hints} - {"c", "return"}
    if name not in valid:
        raise SuiteError(unknown(f"option of the rule {rule}", name, {*valid, "dtypes", "ops", "outputs"}))
    if name == "note":
        return str(value)
    if words := [word for word in get_args(hints[name]) if isinstance(word, str)]:
        if str(value).upper() not in words:
            raise SuiteError(unknown(name, value, words))
        return value.upper()
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if not 0 <= number < math.inf:
        raise SuiteError(f"{name} of the rule {rule} must be a number from 0 up, not {value!r:.80}")
    return number


def _from_text(text: str) -> dict[str, Any]:
    name, _, rest = text.partition(":")
    pairs = (pair.partition("=") for pair in rest.split(",") if pair.strip())
    return {"name": name, **{key.strip(): value.strip() for key, _, value in pairs}}


def parse_rule(given: str | Mapping[str, Any]) -> Rule:
    """A rule from its name, from `allclose:rtol=1e-3,atol=1e-5`, or from a suite's mapping."""
    if not isinstance(given, str | Mapping):
        raise SuiteError(f"a rule is a name or a mapping with `name`, not {given!r:.80}")
    data = _from_text(given) if isinstance(given, str) else dict(given)
    text = str(data.pop("name", "default"))
    name = text.strip().lower().replace("-", "_").replace("/", "_")
    if name not in RULE_NAMES:
        raise SuiteError(unknown("rule", text, RULE_NAMES))
    outputs, dtypes, ops = data.pop("outputs", []), data.pop("dtypes", {}), data.pop("ops", {})
    if not (isinstance(outputs, list) and isinstance(dtypes, dict) and isinstance(ops, dict)):
        raise SuiteError("a rule's `outputs` is a list of rules; its `dtypes` and `ops` map names to rules")
    return Rule(
        name,
        {key: _option(name, key, value) for key, value in data.items()},
        tuple(None if rule is None else parse_rule(rule) for rule in outputs),
        {dtype_named(str(dtype)): parse_rule(rule) for dtype, rule in dtypes.items()},
        {op: parse_rule(rule) for pattern, rule in ops.items() for op in select_ops([str(pattern)])},
    )
