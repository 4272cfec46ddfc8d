"""Reading a tolerance rule, and applying one to an output."""

import math
from collections.abc import Mapping
from typing import Any, get_args, get_type_hints

import numpy as np

from cases.approx import peak
from cases.case import Rule
from cases.dtypes import Array, dtype_named, is_float
from cases.errors import SuiteError, unknown
from cases.registry import select_ops
from cases.standards import STANDARDS, Compared, Shares
from cases.target import Target

RULE_NAMES = ("default", "quant", *STANDARDS)
_GROSS = 2.0**-4  # of the output's scale
_OFF_BY_ONE = 1.000001


def _apply(rule: Rule, compared: Compared) -> Shares:
    return STANDARDS[rule.name](compared, **{k: v for k, v in rule.options.items() if k != "note"})


def tolerances(rule: Rule, target: Target) -> Array:
    """The distance at which each element of a float output uses up its share of the rule."""
    assert target.bound is not None
    if rule.name not in STANDARDS or not target.value.size:
        return target.bound
    golden, probe = np.nan_to_num(target.value, posinf=0, neginf=0), np.nan_to_num(target.bound, nan=1)
    compared = Compared(
        target.dtype, golden + probe, golden, probe, probe, lambda: np.zeros(probe.size, bool)
    )
    return target.bound / _apply(rule, compared)[1]


def shares_under(rule: Rule, target: Target, actual: Array) -> Shares:
    """The worst share of the rule that a flat output uses, and each element's."""
    derived = target.shares(actual)
    if rule.name == "quant" and not is_float(target.dtype) and not target.accepts:
        derived = np.minimum(
            derived, np.maximum(np.abs(actual.astype(np.float64) - target.value), 1) / _OFF_BY_ONE
        )
    if rule.name not in STANDARDS or target.bound is None or target.accepts or not is_float(target.dtype):
        return peak(derived), derived
    got, (below, above) = actual.astype(np.float64), target.roundings()
    finite = np.isfinite(got) & np.isfinite(below) & np.isfinite(above) & np.isfinite(target.bound)
    shares = np.where(finite | (derived <= 1), 0.0, math.inf)
    if not finite.any():
        return peak(shares), shares
    distance = np.minimum.reduce([np.abs(got - golden) for golden in (target.value, below, above)])

    def gross() -> Array:
        return ~(target.near(actual, _GROSS) | (derived <= 1))[finite]

    compared = Compared(
        target.dtype, got[finite], target.value[finite], distance[finite], target.bound[finite], gross
    )
    unmatched = peak(shares)
    share, shares[finite] = _apply(rule, compared)
    return max(share, unmatched), shares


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
