"""Operators that return a copy of x with some elements or slices replaced, or added to."""

import math

from npu import DType, bool_, int16, int32, uint16, uint32
from opsnn.checks import axis_of, broadcast, require, require_dtype
from opsnn.context import Context
from opsnn.elementwise import Value, map_elements, where
from opsnn.indexing import add_rows, locate, offsets, put_rows
from opsnn.indexing.addresses import (
    coordinates,
    elements_at,
    leading_slices_at,
    require_index_within,
    slices_at,
)
from opsnn.rearrange import clone, constant, contiguous
from opsnn.registry import operator
from opsnn.tensor import Shape, Tensor, at_least_1d, dense_strides

_SIGNED = {uint16: int16, uint32: int32}  # sums that wrap have the same bits in either


def element_rows(ctx: Context, x: Tensor, index: Tensor, src: Tensor, dim: int) -> tuple[Tensor, Tensor, int]:
    """The places, the part of `src` that goes there, and the number of groups that cannot collide."""
    axis = axis_of(dim, x.ndim)
    require_dtype(src, "src", [x.dtype])
    require_index_within(x, index, axis)
    if not index.size:
        return index, ctx.empty(x.dtype, [0]), 1
    index, src = at_least_1d(index), at_least_1d(src)
    fits = index.ndim == src.ndim and all(m <= n for m, n in zip(index.shape, src.shape, strict=True))
    require(fits, "index must have the rank of src, and be no larger")
    rows = elements_at(ctx, x.shape or (1,), index, axis)
    return rows, src.as_strided(index.shape, src.strides), math.prod(index.shape[:axis])


@operator(strided=True)
def scatter(
    ctx: Context, x: Tensor, index: Tensor, src: Tensor | None = None, *, dim: int, value: float | None = None
) -> Tensor:
    require((src is None) != (value is None), "give either the input src or the attribute value")
    src = src or constant(ctx, value or 0, x.dtype).expand(*index.shape)
    return put_rows(ctx, clone(ctx, x), *element_rows(ctx, x, index, src, dim))


@operator(strided=True)
def scatter_add(ctx: Context, x: Tensor, index: Tensor, src: Tensor, *, dim: int) -> Tensor:
    return add_rows(ctx, x, *element_rows(ctx, x, index, src, dim)[:2])


def _slices(ctx: Context, x: Tensor, index: Tensor, dim: int) -> tuple[Tensor, Shape, int]:
    """The row numbers, the shape of what goes there, and the number of groups that cannot collide."""
    axis, shape = axis_of(dim, x.ndim), x.shape or (1,)
    require(index.ndim <= 1, "index must be a vector")
    rows = slices_at(ctx, shape, contiguous(ctx, index), axis)
    return rows, (*shape[:axis], index.size, *shape[axis + 1 :]), math.prod(shape[:axis])


def _require_source(source: Tensor, dtype: DType, shape: Shape, name: str) -> None:
    require_dtype(source, name, [dtype])
    require(
        (source.shape or (1,)) == (shape or (1,)),
        f"{name} must have the shape {list(shape)}, not {list(source.shape)}",
    )


@operator(strided=True)
def index_add(
    ctx: Context, x: Tensor, index: Tensor, source: Tensor, *, dim: int, alpha: float = 1
) -> Tensor:
    rows, shape, _ = _slices(ctx, x, index, dim)
    _require_source(source, x.dtype, shape, "source")
    if signed := _SIGNED.get(x.dtype):
        table, addends = (Tensor(each.gm.view(signed), each.shape, each.strides) for each in (x, source))
        return Tensor(add_rows(ctx, table, rows, addends, int(alpha)).gm.view(x.dtype), x.shape)
    return add_rows(ctx, x, rows, source, alpha if x.dtype.is_float else int(alpha), index.size)


@operator(strided=True)
def index_copy(ctx: Context, x: Tensor, index: Tensor, source: Tensor, *, dim: int) -> Tensor:
    rows, shape, groups = _slices(ctx, x, index, dim)
    _require_source(source, x.dtype, shape, "source")
    return put_rows(ctx, clone(ctx, x), rows, source, groups)


@operator(strided=True)
def index_fill(ctx: Context, x: Tensor, index: Tensor, *, dim: int, value: float) -> Tensor:
    rows, shape, groups = _slices(ctx, x, index, dim)
    return put_rows(ctx, clone(ctx, x), rows, constant(ctx, value, x.dtype).expand(*shape), groups)


@operator(strided=True)
def index_put(
    ctx: Context, x: Tensor, indices: list[Tensor], values: Tensor, *, accumulate: bool = False
) -> Tensor:
    rows, shape = leading_slices_at(ctx, x, indices)
    require_dtype(values, "values", [x.dtype])
    require(broadcast(shape, values.shape) == shape, f"values must broadcast to {list(shape)}")
    values = values.expand(*shape)
    return add_rows(ctx, x, rows, values) if accumulate else put_rows(ctx, clone(ctx, x), rows, values)


@operator(strided=True)
def scatter_nd(ctx: Context, x: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    rows, shape = leading_slices_at(ctx, x, coordinates(indices))
    _require_source(updates, x.dtype, shape, "updates")
    return put_rows(ctx, clone(ctx, x), rows, updates)


@operator(strided=True)
def scatter_at_offsets(ctx: Context, x: Tensor, starts: Tensor, updates: Tensor, *, dim: int) -> Tensor:
    axis = axis_of(dim, x.ndim)
    require(
        axis and starts.shape == x.shape[:1],
        "dim must not be the batch, and starts must have one entry for each",
    )
    require(updates.ndim == x.ndim and updates.shape[axis] <= x.shape[axis], f"updates must fit into {x}")
    _require_source(updates, x.dtype, (*x.shape[:axis], updates.shape[axis], *x.shape[axis + 1 :]), "updates")
    base = offsets(ctx, updates.shape[: axis + 1], dense_strides(x.shape[: axis + 1]))
    by_batch = starts.as_strided(starts.shape + (1,) * axis, starts.strides + (1,) * axis)
    rows = locate(ctx, by_batch, x.shape[axis] - updates.shape[axis] + 1, base=base, name="starts")
    return put_rows(ctx, clone(ctx, x), rows, updates, rows.size)


def _filled(x: Value, mask: Value, filler: Value) -> Value:
    return where(mask, filler, x)


@operator(strided=True)
def masked_fill(ctx: Context, x: Tensor, mask: Tensor, *, value: float) -> Tensor:
    require_dtype(mask, "mask", [bool_])
    return map_elements(ctx, _filled, [x, mask, constant(ctx, value, x.dtype)], x.dtype)
