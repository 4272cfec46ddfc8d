"""Rules for operators that read or write at given indices."""

import math

import numpy as np

from cases.dtypes import Array
from cases.onnx.reading.site import Site, Value, only_if, rule


def _from_start(indices: Array, extent: int) -> Array:
    """ONNX counts negative indices from the end. One that is out of range must stay so."""
    return np.where((-extent <= indices) & (indices < 0), indices + extent, indices)


def from_start(n: Site, indices: Value, extent: int) -> Value:
    """For those of our operators that refuse negative indices."""
    if n.is_known(indices):
        return n.constant(_from_start(n.known(indices), extent), "int64")
    narrow = n.cast(indices, "int32")
    is_negative = n.call("lt", narrow, n.constant(0, "int32"))
    return n.cast(
        n.call("where", is_negative, n.call("add", narrow, n.constant(extent, "int32")), narrow), "int64"
    )


@rule("Gather")
def gather(n: Site, x: Value, indices: Value) -> Value:
    axis = n.attr("axis") % x.ndim
    if indices.name in n.graph.constants:
        flat = n.constant(_from_start(n.known(indices).ravel(), x.shape[axis]), "int64")
        picked = n.call("index_select", x, flat, dim=axis)
        return n.reshape(picked, [*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]])
    y = n.call("index", n.permute(x, [axis, *range(axis), *range(axis + 1, x.ndim)]), [indices])
    rank = indices.ndim
    return n.permute(y, [*range(rank, rank + axis), *range(rank), *range(rank + axis, y.ndim)])


@rule("GatherElements")
def gather_elements(n: Site, x: Value, indices: Value) -> Value:
    axis = n.attr("axis")
    return n.call("gather", x, from_start(n, indices, x.shape[axis]), dim=axis)


_COMBINING = {"mul": "mul", "max": "maximum", "min": "minimum"}
_MOST_TURNS = 64


def _combined(n: Site, rows: Value, places: Array, updates: Value) -> Value:
    """Combines each row of `updates` with the row at its place. One turn takes each place once."""
    op, order = _COMBINING[n.attr("reduction")], np.argsort(places, kind="stable")
    turns = np.arange(places.size) - np.searchsorted(places[order], places[order])
    only_if(turns.max(initial=0) < _MOST_TURNS, f"a scatter that reduces over {_MOST_TURNS} updates by {op}")
    for turn in np.unique(turns):
        chosen, at = (
            n.constant(order[turns == turn], "int64"),
            n.constant(places[order[turns == turn]], "int64"),
        )
        new = n.call(
            op, n.call("index_select", rows, at, dim=0), n.call("index_select", updates, chosen, dim=0)
        )
        rows = n.call("index_put", rows, [at], new)
    return rows


def _reduction(n: Site) -> str:
    reduction: str = n.attr("reduction", "none")
    only_if(reduction in ("none", "add", *_COMBINING), f"a scatter that reduces by {reduction}")
    return reduction


@rule("ScatterElements")
def scatter_elements(n: Site, x: Value, indices: Value, updates: Value) -> Value:
    axis, reduction = n.attr("axis"), _reduction(n)
    if reduction not in _COMBINING:
        op = "scatter_add" if reduction == "add" else "scatter"
        return n.call(op, x, from_start(n, indices, x.shape[axis]), updates, dim=axis)
    coordinates = np.indices(indices.shape)
    coordinates[axis] = _from_start(n.known(indices), x.shape[axis])
    places = np.ravel_multi_index(tuple(coordinates), x.shape).ravel()
    return n.reshape(_combined(n, n.reshape(x, [-1]), places, n.reshape(updates, [-1])), x.shape)


def _coordinates(n: Site, indices: Value) -> list[Value]:
    """One tensor of indices for each axis that they address."""
    columns = (n.call("slice", indices, dim=-1, start=at, end=at + 1) for at in range(indices.shape[-1]))
    return [n.reshape(column, indices.shape[:-1]) for column in columns]


@rule("GatherND")
def gather_nd(n: Site, x: Value, indices: Value) -> Value:
    if not (shared := n.attr("batch_dims")):
        return n.call("gather_nd", x, indices)
    grids = np.indices(indices.shape[:-1], sparse=True)[:shared]
    return n.call(
        "index", x, [*(n.constant(grid, indices.dtype) for grid in grids), *_coordinates(n, indices)]
    )


@rule("ScatterND")
def scatter_nd(n: Site, x: Value, indices: Value, updates: Value) -> Value:
    reduction, depth = _reduction(n), indices.shape[-1]
    if reduction == "none":
        return n.call("scatter_nd", x, indices, updates)
    if reduction == "add":
        return n.call("index_put", x, _coordinates(n, indices), updates, accumulate=True)
    coordinates = map(_from_start, n.known(indices).reshape(-1, depth).T, x.shape)
    places = np.ravel_multi_index(tuple(coordinates), x.shape[:depth])
    rows, new = (n.reshape(one, [-1, math.prod(x.shape[depth:])]) for one in (x, updates))
    return n.reshape(_combined(n, rows, np.asarray(places), new), x.shape)


@rule("NonZero")
def nonzero(n: Site, x: Value) -> Value:
    return n.call("nonzero_transposed", x)
