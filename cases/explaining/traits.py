"""The facts about a case on which a fault may depend, each under a name that reads well in a sentence."""

import json
import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from cases.case import Case
from cases.catalogue import specs
from cases.dtypes import NUMPY, is_float
from cases.generating.inputs import make_array
from cases.shapes import axes_of
from cases.tensor import Tensor

_VALUES = {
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
}
REAL_COUNTS = ("largest magnitude", "largest value")
_MOST_READ = 2**22  # elements; of more, only the value class is told


class Traits(NamedTuple):
    """Within each part, the trait that explains a fault most plainly comes first."""

    words: dict[str, str]  # by subject, the phrase that is true of the case
    counts: dict[str, float]


def _either(truth: object, yes: str, no: str) -> str:
    return yes if truth else no


def _reduced_axes(case: Case, data: Tensor) -> tuple[int, ...] | None:
    if isinstance(row := case.attrs.get("normalized_shape"), list):
        return tuple(range(max(data.ndim - len(row), 0), data.ndim))
    try:
        return axes_of(case.attrs["dim"], data.ndim) if "dim" in case.attrs else None
    except (TypeError, ValueError):  # an invalid call
        return None


def _argument_words(case: Case) -> dict[str, str]:
    spec = specs().get(case.op)
    attrs: dict[str, Any] = {**(spec.defaults if spec else {}), **case.attrs}
    words = {}
    for name, value in attrs.items():
        numbers = [n for n in (value if isinstance(value, list) else [value]) if type(n) in (int, float)]
        if spec and name in spec.defaults and not isinstance(value, bool | str):
            default = spec.defaults[name]
            usual, other = (
                (f"no {name}", f"{name} given")
                if default is None
                else (f"{name} = {default}", f"{name} other than {default}")
            )
            words[f"{name} default"] = _either(value == default, usual, other)
        words[f"{name} sign"] = _either(
            any(n < 0 for n in numbers), f"negative {name}", f"{name} not negative"
        )
        words[f"{name} value"] = f"{name} = {json.dumps(value)}"
    optional = [name for name, default in (spec.defaults if spec else {}).items() if default is None]
    if len(optional) > 1 and len(given := [name for name in optional if attrs[name] is not None]) == 1:
        words["given alone"] = f"only {given[0]} given"
    for parameter, item in zip(spec.inputs, spec.padded(case.inputs), strict=False) if spec else ():
        words[f"input {parameter.name}"] = _either(
            item is None, f"no {parameter.name}", f"with {parameter.name}"
        )
    return words


def _value_traits(case: Case) -> Traits:
    kind = {"values": _VALUES.get(case.cell.values, case.cell.values)}
    data = {at: t for at, t in enumerate(case.tensors) if t.dtype == case.cell.dtype and t.dtype in NUMPY}
    if not data or sum(tensor.storage + tensor.size for tensor in data.values()) > _MOST_READ:
        return Traits(kind, {})
    with np.errstate(all="ignore"):
        arrays = [make_array(tensor, case.seed, at).astype(np.float64).ravel() for at, tensor in data.items()]
    values = np.concatenate(arrays)
    has_nan = np.isnan(values).any()
    largest, least = (float(extreme.reduce(values, initial=0)) for extreme in (np.fmax, np.fmin))
    has_inf = math.isinf(magnitude := max(largest, -least))
    words = {
        "values NaN": _either(has_nan, "NaN among the values", "no NaN"),
        "values Inf": _either(has_inf, "Inf among the values", "no Inf"),
        "values finite": _either(has_nan or has_inf, "a value that is not finite", "finite values"),
    }
    return Traits(words | kind, dict(zip(REAL_COUNTS, (magnitude, largest), strict=True)))


@lru_cache(maxsize=8192)
def traits(case: Case) -> Traits:
    cell, tensors, values = case.cell, case.tensors, _value_traits(case)
    words = {
        "dtype": cell.dtype,
        "dtype kind": _either(is_float(cell.dtype), "a float dtype", "an integer dtype"),
        "mode": f"{case.mode} shapes",
        "sequence": _either(case.before, "after a call with other shapes", "on the first call"),
        "validity": _either(case.invalid, "an invalid call", "a valid call"),
        "emptiness": _either(cell.shape == "empty", "an empty tensor", "no empty tensor"),
        "0-d": _either(any(not t.shape for t in tensors), "a 0-d tensor", "no 0-d tensor"),
        "contiguity": _either(
            cell.layout in ("dense", "offset"), "contiguous inputs", "a non-contiguous input"
        ),
        "layout": _either(cell.layout == "dense", "dense inputs", f"an input that is {cell.layout}"),
        "view": _either(cell.layout == "dense", "dense inputs", "an input that is a view"),
        "mixture": _either(len({t.dtype for t in tensors}) > 1, "mixed dtypes", "one dtype"),
        "shapes": _either(
            len({t.shape for t in tensors}) > 1, "inputs of different shapes", "inputs of one shape"
        ),
        **_argument_words(case),
        **values.words,
    }
    if not tensors:
        return Traits(words, {})
    spec = specs().get(case.op)
    data = (spec and not spec.pointwise and spec.data_tensor(case.inputs)) or max(
        tensors, key=lambda t: t.size
    )
    row, width = data.shape[-1] if data.shape else 1, NUMPY[data.dtype].itemsize if data.dtype in NUMPY else 1
    counts: dict[str, float] = {"last dimension": row} if data.shape else {}
    counts["element count"] = data.size
    if (axes := _reduced_axes(case, data)) is not None:
        words["axis"] = _either(data.ndim - 1 in axes, "along the last axis", "along an inner axis")
        counts["reduced length"] = math.prod(data.shape[axis] for axis in axes)
    counts |= {f"{name} in bytes": count * width for name, count in counts.items()}
    counts |= {
        "row count": data.size // max(row, 1),
        "longest axis": max(data.shape, default=1),
        "rank": data.ndim,
        "first dimension": data.shape[0] if data.shape else 1,
    }
    if shape := next((output.shape for output in case.inferred[0]), None):
        counts |= {"last dimension of the output": shape[-1], "element count of the output": math.prod(shape)}
    if lists := [len(item) for item in case.inputs if isinstance(item, tuple)]:
        counts["list length"] = max(lists)
    return Traits(words, counts | values.counts)
