"""Finding the traits of a case."""

import math
from collections.abc import Hashable
from functools import lru_cache
from typing import Any

import numpy as np

from cases.case import Case
from cases.catalogue import specs
from cases.defining.node_lists import NodeList
from cases.dtypes import NUMPY, is_float
from cases.explaining.traits import IN_BYTES, Trait, TraitKind, Traits, frozen
from cases.generating.inputs import make_array
from cases.generating.simpler_graphs import node_list_of
from cases.shapes import axes_of
from cases.tensor import Tensor

_MOST_READ = 2**22  # elements; of more, only the value class is known


def _unnamed(values: dict[TraitKind, Any]) -> dict[Trait, Any]:
    return {Trait(kind): value for kind, value in values.items()}


def _reduced_axes(case: Case, data: Tensor) -> tuple[int, ...] | None:
    if isinstance(row := case.attrs.get("normalized_shape"), list):
        return tuple(range(max(data.ndim - len(row), 0), data.ndim))
    spec = specs().get(case.op)
    attrs = (spec.defaults if spec else {}) | case.attrs
    try:
        return axes_of(attrs["dim"], data.ndim) if "dim" in attrs else None
    except (TypeError, ValueError):  # an invalid call
        return None


def _argument_traits(case: Case) -> dict[Trait, Hashable]:
    spec = specs().get(case.op)
    defaults = spec.defaults if spec else {}
    attrs: dict[str, Any] = defaults | case.attrs
    if graph := node_list_of(case):
        return {Trait(TraitKind.ATTRIBUTE, "fused"): attrs["fused"]} | _node_traits(graph)
    optional = [name for name, default in defaults.items() if default is None]
    found: dict[Trait, Hashable] = {}
    for name, value in attrs.items():
        numbers = [n for n in (value if isinstance(value, list) else [value]) if type(n) in (int, float)]
        if name in optional:
            found[Trait(TraitKind.GIVEN, name)] = value is not None
        found[Trait(TraitKind.NEGATIVE, name)] = any(n < 0 for n in numbers)
        found[Trait(TraitKind.ATTRIBUTE, name)] = frozen(value)
        if name in defaults and not isinstance(defaults[name], bool | str | None):
            found[Trait(TraitKind.NUMERIC, name)] = not isinstance(value, str)
    if len(optional) > 1 and len(given := [name for name in optional if attrs[name] is not None]) == 1:
        found[Trait(TraitKind.GIVEN_ALONE)] = given[0]
    for parameter, item in zip(spec.inputs, spec.padded(case.inputs), strict=False) if spec else ():
        found[Trait(TraitKind.GIVEN, parameter.name)] = item is not None
    return found


def _node_traits(graph: NodeList) -> dict[Trait, Hashable]:
    """The operators that a graph has, which of them feeds which, and their switches. Others it lacks."""
    writers = {name: node.op for node in graph.nodes for name in node.outputs}
    names = [node.op for node in graph.nodes]
    for node in graph.nodes:
        names += [f"{writers[name]}_into_{node.op}" for name in node.reads if name in writers]
        switches = {name: value for name, value in node.attrs.items() if isinstance(value, bool | str)}
        names += [f"{node.op}_{name}_{value}".lower().replace("-", "_") for name, value in switches.items()]
    return {Trait(TraitKind.GIVEN, name): True for name in names}


def _value_traits(case: Case) -> Traits:
    value_class = _unnamed({TraitKind.VALUE_CLASS: case.cell.values})
    data = {at: t for at, t in enumerate(case.tensors) if t.dtype == case.cell.dtype and t.dtype in NUMPY}
    if not data or sum(tensor.storage + tensor.size for tensor in data.values()) > _MOST_READ:
        return Traits(value_class, {})
    with np.errstate(all="ignore"):
        arrays = [make_array(tensor, case.seed, at).astype(np.float64).ravel() for at, tensor in data.items()]
    values = np.concatenate(arrays)
    has_nan = bool(np.isnan(values).any())
    largest, least = (float(extreme.reduce(values, initial=0)) for extreme in (np.fmax, np.fmin))
    has_inf = math.isinf(magnitude := max(largest, -least))
    specials = {TraitKind.NAN: has_nan, TraitKind.INF: has_inf, TraitKind.FINITE: not (has_nan or has_inf)}
    extremes = {TraitKind.LARGEST_MAGNITUDE: magnitude, TraitKind.LARGEST_VALUE: largest}
    return Traits(_unnamed(specials) | value_class, _unnamed(extremes))


def _call_traits(case: Case) -> dict[Trait, Hashable]:
    cell, tensors = case.cell, case.tensors
    return _unnamed(
        {
            TraitKind.DTYPE: cell.dtype,
            TraitKind.FLOAT: is_float(cell.dtype),
            TraitKind.MODE: case.mode,
            TraitKind.LATER_CALL: bool(case.before),
            TraitKind.INVALID: case.invalid,
            TraitKind.EMPTY: cell.shape == "empty",
            TraitKind.ZERO_DIM: any(not tensor.shape for tensor in tensors),
            TraitKind.CONTIGUOUS: cell.layout in ("dense", "offset"),
            TraitKind.LAYOUT: cell.layout,
            TraitKind.VIEW: cell.layout != "dense",
            TraitKind.GIVEN_OUTPUT: case.into is not None,
            TraitKind.DESTINATION: str(case.into or "new"),
            TraitKind.MIXED_DTYPES: len({tensor.dtype for tensor in tensors}) > 1,
            TraitKind.MIXED_SHAPES: len({tensor.shape for tensor in tensors}) > 1,
        }
    )


def _shape_traits(case: Case) -> Traits:
    if not case.tensors:
        return Traits({}, {})
    spec = specs().get(case.op)
    named = spec and not spec.pointwise and spec.data_tensor(case.inputs)
    data = named or max(case.tensors, key=lambda tensor: tensor.size)
    row, width = data.shape[-1] if data.shape else 1, NUMPY[data.dtype].itemsize if data.dtype in NUMPY else 1
    categories, counts = {}, {TraitKind.LAST_DIMENSION: row} if data.shape else {}
    counts[TraitKind.ELEMENTS] = data.size
    if (axes := _reduced_axes(case, data)) is not None:
        categories[TraitKind.LAST_AXIS] = data.ndim - 1 in axes
        counts[TraitKind.REDUCED_LENGTH] = math.prod(data.shape[axis] for axis in axes)
    counts |= {IN_BYTES[kind]: count * width for kind, count in counts.items()}
    counts |= {
        TraitKind.ROWS: data.size // max(row, 1),
        TraitKind.LONGEST_AXIS: max(data.shape, default=1),
        TraitKind.RANK: data.ndim,
        TraitKind.FIRST_DIMENSION: data.shape[0] if data.shape else 1,
    }
    if shape := next((output.shape for output in case.inferred[0]), None):
        counts |= {TraitKind.OUTPUT_LAST_DIMENSION: shape[-1], TraitKind.OUTPUT_ELEMENTS: math.prod(shape)}
    if lists := [len(item) for item in case.inputs if isinstance(item, tuple)]:
        counts[TraitKind.LIST_LENGTH] = max(lists)
    return Traits(_unnamed(categories), _unnamed(counts))


@lru_cache(maxsize=8192)
def traits(case: Case) -> Traits:
    values, shapes = _value_traits(case), _shape_traits(case)
    categories = _call_traits(case) | _argument_traits(case) | values.categories | shapes.categories
    return Traits(categories, shapes.counts | values.counts)
