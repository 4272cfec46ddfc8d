"""Reading a tolerance rule, and applying one to an output."""

import math
from collections.abc import Mapping
from typing import Any, get_args, get_type_hints

import numpy as np

from cases.catalogue import select_ops
from cases.dtypes import Array, dtype_named, is_float
from cases.errors import SuiteError, unknown
from cases.evaluating.expected_output import ExpectedOutput
from cases.judging.standards import STANDARDS, Compared, ErrorRatios
from cases.references.plain import as_float64, peak
from cases.references.tiles import is_large, tiles
from cases.rule import Rule

RULE_NAMES = ("default", "quant", *STANDARDS)
# Under these, an output passes if each of its elements does. The others also weigh the whole.
ELEMENT_BY_ELEMENT = frozenset(("default", "quant", "allclose", "torch", "ulp", "binary"))
_FORGIVING = frozenset(("close", "mixed", "ttk_mixed"))  # these pass then too, and at times otherwise
_GROSS = 2.0**-4  # of the output's scale
_OFF_BY_ONE = 1.000001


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
    return np.where(np.isnan(expected.bound), np.nan, probe / _apply(rule, compared)[1])


def as_shown(rule: Rule, expected: ExpectedOutput) -> ExpectedOutput:
    """For messages: with the rule's tolerance as its bound. `cosine` has none for an element."""
    if expected.accepts:
        return expected
    if not is_float(expected.dtype):
        derived = np.zeros(expected.value.size) if expected.bound is None else expected.bound
        return expected._replace(bound=np.maximum(derived, 1)) if rule.name == "quant" else expected
    return expected._replace(bound=None if rule.name == "cosine" else tolerances(rule, expected))


def quick_pass(rule: Rule, expected: ExpectedOutput, actual: Array) -> float | None:
    """The worst error ratio of a flat output, if a look that needs little memory shows that it passes."""
    if rule.name == "default":
        ratio = expected.worst_error_ratio(actual)
    elif is_large(actual.size) and not expected.accepts and rule.name in ELEMENT_BY_ELEMENT | _FORGIVING:
        parts = (part for (part,) in tiles(actual.shape))
        ratio = peak(
            np.array([peak(error_ratios_under(rule, expected.part(at), actual[at])[1]) for at in parts])
        )
    else:
        return None
    return ratio if ratio <= 1 else None


def error_ratios_under(rule: Rule, expected: ExpectedOutput, actual: Array) -> ErrorRatios:
    """The worst error ratio of a flat output under a rule, and each element's."""
    if (
        rule.name in STANDARDS
        and expected.bound is not None
        and not expected.accepts
        and is_float(expected.dtype)
    ):
        return _under_a_standard(rule, expected, expected.bound, actual)
    derived = expected.error_ratios(actual)
    if rule.name == "quant" and not is_float(expected.dtype) and not expected.accepts:
        derived = np.minimum(
            derived, np.maximum(np.abs(actual.astype(np.float64) - expected.value), 1) / _OFF_BY_ONE
        )
    return peak(derived), derived


def _under_a_standard(rule: Rule, expected: ExpectedOutput, bound: Array, actual: Array) -> ErrorRatios:
    """The standard sees the finite elements. The derived bound judges the others."""
    got = as_float64(actual)
    distance = np.abs(got - expected.value)
    total = bound  # finite only where every number in play is
    for golden in expected.roundings():
        off = got - golden
        np.minimum(distance, np.abs(off, out=off), out=distance)
        total = np.add(total, off, out=off)

    def under_it(part: slice | Array) -> ErrorRatios:
        def gross() -> Array:
            return ~(expected.near(actual, _GROSS)[part] | (expected.error_ratios(actual, part) <= 1))

        sides = got[part], expected.value[part], distance[part], bound[part]
        return _apply(rule, Compared(expected.dtype, *sides, gross))

    if got.size and peak(total) < math.inf:
        return under_it(slice(None))
    finite = total < math.inf
    unusual = (~finite).nonzero()[0]
    unmatched = np.where(expected.error_ratios(actual, unusual) <= 1, 0.0, math.inf)
    if unusual.size == got.size:
        return peak(unmatched), unmatched
    if rule.name in ELEMENT_BY_ELEMENT:  # Picking out the finite ones costs more than judging all.
        ratios = under_it(slice(None))[1]
        ratios[unusual] = unmatched
        return peak(ratios), ratios
    ratios = np.zeros(got.size)
    ratios[unusual] = unmatched
    ratio, ratios[finite] = under_it(finite)
    return max(ratio, peak(unmatched)), ratios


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
