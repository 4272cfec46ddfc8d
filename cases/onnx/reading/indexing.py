"""Rules for operators that read or write at given indices."""

import numpy as np

from cases.onnx.reading.site import Site, Value, only_if, rule


def from_start(n: Site, indices: Value, extent: int) -> Value:
    """ONNX counts negative indices from the end, where some of our operators refuse them."""
    if n.is_known(indices):
        return n.constant(n.known(indices) % max(extent, 1), "int64")
    return n.cast(n.call("remainder", n.cast(indices, "int32"), n.constant(extent, "int32")), "int64")


@rule("Gather")
def gather(n: Site, x: Value, indices: Value) -> Value:
    axis = n.attr("axis") % x.ndim
    if indices.name in n.graph.constants:
        flat = n.constant(n.known(indices).ravel() % max(x.shape[axis], 1), "int64")
        picked = n.call("index_select", x, flat, dim=axis)
        return n.reshape(picked, [*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]])
    y = n.call("index", n.permute(x, [axis, *range(axis), *range(axis + 1, x.ndim)]), [indices])
    rank = indices.ndim
    return n.permute(y, [*range(rank, rank + axis), *range(rank), *range(rank + axis, y.ndim)])


@rule("GatherElements")
def gather_elements(n: Site, x: Value, indices: Value) -> Value:
    axis = n.attr("axis")
    return n.call("gather", x, from_start(n, indices, x.shape[axis]), dim=axis)


def _adds(n: Site) -> bool:
    reduction = n.attr("reduction", "none")
    only_if(reduction in ("none", "add"), f"a scatter that reduces by {reduction}")
    return bool(reduction == "add")


@rule("ScatterElements")
def scatter_elements(n: Site, x: Value, indices: Value, updates: Value) -> Value:
    axis, op = n.attr("axis"), "scatter_add" if _adds(n) else "scatter"
    return n.call(op, x, from_start(n, indices, x.shape[axis]), updates, dim=axis)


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
    if not _adds(n):
        return n.call("scatter_nd", x, indices, updates)
    return n.call("index_put", x, _coordinates(n, indices), updates, accumulate=True)


@rule("NonZero")
def nonzero(n: Site, x: Value) -> Value:
    return n.call("nonzero_transposed", x)
