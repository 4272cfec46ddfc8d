"""Operators that pick elements or slices by index."""

import math
from collections.abc import Sequence

import numpy as np

from cases.defining.complex_forms import MOVED
from cases.defining.draw import Call, Draw
from cases.defining.registry import operator
from cases.dtypes import EVERY, Array
from cases.errors import NotCoveredError, require
from cases.references.approx import Approx
from cases.shapes import Output, axis_of, broadcast
from cases.tensor import Shape, Tensor


def require_indices(index: Tensor) -> None:
    if not index.size and index.dtype not in ("int32", "int64"):
        raise NotCoveredError("an empty index that is not of an index dtype")
    if index.dtype in ("bool", "uint8"):
        raise NotCoveredError("a mask as an index")
    require(index.dtype in ("int32", "int64"), "indices must be int32 or int64")


def in_range(index: Approx, extent: int, *, from_end: bool = False) -> Array:
    places = index.value
    require(((-extent * from_end <= places) & (places < extent)).all(), "an index is out of range")
    return np.where(places < 0, places + extent, places)


def with_axis(shape: Shape, axis: int, *extents: int) -> Shape:
    return (*shape[:axis], *extents, *shape[axis + 1 :])


def draw_vector_of_indices(d: Draw, x: Tensor, dim: int, *, distinct: bool = False) -> Tensor:
    extent = (x.shape or (1,))[dim]
    most = extent if distinct or not extent else min(4 * extent, d.most * extent // max(x.size, 1))
    count = min(d.size(most) * d.chance(0.95), most) if x.ndim else 1
    return d.indices(
        (count,), extent, "int64" if distinct else d.choice(("int64", "int32")), distinct=distinct
    )


def draw_index_select(d: Draw) -> Call:
    x = d.tensor(d.shape())
    dim = d.axis(x.ndim)
    return d.call(x, draw_vector_of_indices(d, x, dim), dim=dim)


def index_select_output(x: Tensor, index: Tensor, *, dim: int) -> Output:
    require_indices(index)
    require(index.ndim <= 1 and (x.ndim or index.size == 1), "index must be a vector")
    axis = axis_of(dim, x.ndim)
    return Output(x.dtype, with_axis(x.shape, axis, index.size) if x.ndim else ())


@operator("indexing", dtypes=EVERY, outputs=index_select_output, draw=draw_index_select, complex=MOVED)
def index_select(x: Approx, index: Approx, *, dim: int) -> Approx:
    """The slices at these places along an axis"""
    places = in_range(index, (x.shape or (1,))[dim]).reshape(-1)
    return x.moved(lambda array: np.take(array, places, dim)) if x.ndim else x


def draw_embedding(d: Draw) -> Call:
    weight = d.tensor(d.shape(2, 2))
    words, width = weight.shape
    count = d.size(min(d.most // max(width, 1), max(2 * words, 300))) * (words > 0)
    shape = d.choice(((count,), (count // 3, 3), (1, count), () if words else (0,)))
    return d.call(d.indices(shape, words, d.choice(("int64", "int32"))), weight)


def embedding_output(index: Tensor, weight: Tensor) -> Output:
    require_indices(index)
    require(weight.ndim == 2, "weight must be a matrix")
    return Output(weight.dtype, (*index.shape, weight.shape[1]))


@operator("indexing", dtypes=EVERY, data=1, outputs=embedding_output, draw=draw_embedding, complex=MOVED)
def embedding(index: Approx, weight: Approx) -> Approx:
    """A row of weight for each index"""
    return weight[in_range(index, weight.shape[0]), :]


def draw_signed_indices(d: Draw, shape: Sequence[int], extent: int) -> Tensor:
    return Tensor("int64", tuple(shape), range=(-extent * d.chance(0.5), max(extent - 1, 0)))


def draw_take(d: Draw) -> Call:
    x = d.tensor(d.shape())
    return d.call(x, draw_signed_indices(d, d.broadcastable(x.shape) if x.size else (0,), x.size))


def take_output(x: Tensor, index: Tensor) -> Output:
    require_indices(index)
    return Output(x.dtype, index.shape)


@operator("indexing", dtypes=EVERY, outputs=take_output, draw=draw_take, complex=MOVED)
def take(x: Approx, index: Approx) -> Approx:
    """Elements by their places in row-major order"""
    return x.moved(lambda array: np.asarray(array.reshape(-1)[in_range(index, x.size, from_end=True)]))


def draw_element_indices(d: Draw, x: Tensor, dim: int) -> Tensor:
    """Often as large as x outside `dim`, and at times smaller."""
    if not x.ndim:
        return d.indices((), 1)
    shape = tuple(n - 1 if n > 1 and d.chance(0.15) else n for n in x.shape)
    return d.indices(with_axis(shape, dim % x.ndim, draw_vector_of_indices(d, x, dim).size), x.shape[dim])


def draw_gather(d: Draw) -> Call:
    x = d.tensor(d.shape())
    dim = d.axis(x.ndim)
    return d.call(x, draw_element_indices(d, x, dim), dim=dim)


def gather_output(x: Tensor, index: Tensor, *, dim: int) -> Output:
    require_indices(index)
    axis, shape, picks = axis_of(dim, x.ndim), x.shape or (1,), index.shape or (1,)
    fits = len(shape) == len(picks) and all(
        m <= n or at == axis for at, (m, n) in enumerate(zip(picks, shape, strict=True))
    )
    require(fits or not index.size, "index must have the rank of x, and be no larger outside dim")
    return Output(x.dtype, index.shape)


def element_places(x: Approx, index: Approx, dim: int) -> Array:
    """The row-major place in x that each element of `index` stands for."""
    if not index.size:
        return np.zeros(index.shape, np.int64)
    shape, picks = x.shape or (1,), index.shape or (1,)
    grid = list(np.indices(picks, sparse=True))
    grid[dim] = in_range(index, shape[dim]).reshape(picks)
    places: Array = sum(at * math.prod(shape[axis + 1 :]) for axis, at in enumerate(grid)) + np.zeros(
        picks, np.int64
    )
    return places.reshape(index.shape)


@operator("indexing", dtypes=EVERY, outputs=gather_output, draw=draw_gather, complex=MOVED)
def gather(x: Approx, index: Approx, *, dim: int) -> Approx:
    """For each element of index, the one of x at that place along an axis"""
    return take(x, x.like(element_places(x, index, dim)))


def draw_leading_indices(d: Draw, x: Tensor) -> list[Tensor]:
    count = d.integer(1, min(x.ndim, 3))
    lead, width = math.prod(x.shape[:count]), math.prod(x.shape[count:])
    picks = d.size(min(2 * lead, d.most // max(width, 1))) * (lead > 0)
    shape = d.choice(((picks,), (picks // 2, 2), (picks, 1)))
    shapes = [
        shape,
        *(d.choice((shape, d.broadcastable(shape))) if lead else shape for _ in range(count - 1)),
    ]
    return [draw_signed_indices(d, each, extent) for each, extent in zip(shapes, x.shape, strict=False)]


def draw_index(d: Draw) -> Call:
    x = d.tensor(d.shape(1, 7))
    return d.call(x, draw_leading_indices(d, x))


def index_output(x: Tensor, indices: tuple[Tensor, ...]) -> Output:
    require(0 < len(indices) <= x.ndim, "there must be an index for one or more leading axes")
    for each in indices:
        require_indices(each)
    return Output(x.dtype, broadcast(*[each.shape for each in indices]) + x.shape[len(indices) :])


def leading_places(x: Approx, indices: Sequence[Approx]) -> tuple[Array, ...]:
    return tuple(
        in_range(each, extent, from_end=True) for each, extent in zip(indices, x.shape, strict=False)
    )


@operator("indexing", dtypes=EVERY, outputs=index_output, draw=draw_index, complex=MOVED)
def index(x: Approx, indices: list[Approx]) -> Approx:
    """x[indices[0], indices[1], ...], with the indices broadcast together"""
    return x.moved(lambda array: np.asarray(array[leading_places(x, indices)]))


def draw_coordinates(d: Draw, x: Tensor) -> Tensor:
    indices = draw_leading_indices(d, x)
    return draw_signed_indices(d, (*indices[0].shape, len(indices)), min(x.shape[: len(indices)]))


def draw_gather_nd(d: Draw) -> Call:
    x = d.tensor(d.shape(1, 7))
    return d.call(x, draw_coordinates(d, x))


def gather_nd_output(x: Tensor, indices: Tensor) -> Output:
    require_indices(indices)
    require(
        indices.ndim and 0 < indices.shape[-1] <= x.ndim, "the last axis of indices must address axes of x"
    )
    return Output(x.dtype, indices.shape[:-1] + x.shape[indices.shape[-1] :])


def coordinates(indices: Approx) -> list[Approx]:
    return [indices[..., at] for at in range(indices.shape[-1])]


@operator("indexing", dtypes=EVERY, outputs=gather_nd_output, draw=draw_gather_nd, complex=MOVED)
def gather_nd(x: Approx, indices: Approx) -> Approx:
    """The slices whose leading coordinates the last axis of indices gives"""
    return index(x, coordinates(indices))


def draw_repeat_interleave(d: Draw) -> Call:
    most = d.choice((1, 2, 3, 17))
    x = d.tensor(d.shape(most=d.most // most))
    dim = d.optional(d.axis(x.ndim)) if x.ndim else None
    if d.chance(0.5):
        return d.call(x, repeats=most * d.chance(0.95), dim=dim)
    shape = (x.size if dim is None else x.shape[dim],) if d.chance(0.8) else d.choice(((), (1,)))
    return d.call(x, Tensor(d.choice(("int64", "int32")), shape, range=(d.choice((0, 1)), most)), dim=dim)


def repeat_interleave_output(
    x: Tensor, counts: Tensor | None, *, repeats: int | None, dim: int | None
) -> Output:
    require((counts is None) != (repeats is None), "give either counts or repeats")
    if dim is not None and not x.ndim:
        raise NotCoveredError("repeat_interleave along a dim of a 0-d tensor")
    shape, axis = ((x.size,), 0) if dim is None else (x.shape, axis_of(dim, x.ndim))
    if counts is None:
        require(repeats is not None and repeats >= 0, "repeats must not be negative")
        return Output(x.dtype, with_axis(shape, axis, shape[axis] * (repeats or 0)))
    require_indices(counts)
    require(
        counts.ndim <= 1 and counts.size in (1, shape[axis]),
        "counts must be one number, or one for each slice",
    )
    return Output(x.dtype, None)


def _repeated_elements(x: Tensor, counts: Tensor | None, *, repeats: int | None, dim: int | None) -> int:
    most = 1 if counts is None else max(counts.values or counts.range or (counts.constant or 1,), default=1)
    return x.size * int(most)


@operator(
    "indexing",
    dtypes=EVERY,
    outputs=repeat_interleave_output,
    draw=draw_repeat_interleave,
    work=_repeated_elements,
    complex=MOVED,
)
def repeat_interleave(
    x: Approx, counts: Approx | None = None, *, repeats: int | None = None, dim: int | None = None
) -> Approx:
    """Each slice several times in a row: as often as the attribute `repeats` says, or the input `counts`"""
    times = np.asarray(repeats) if counts is None else counts.value
    require((times >= 0).all(), "counts must not be negative")
    return x.moved(lambda array: np.repeat(array, times, dim))


def draw_nonzero(d: Draw) -> Call:
    shape = d.shape(most=d.most // 4)
    if d.cell.values == "ordinary" and d.chance(0.7):
        return d.call(Tensor(d.dtype, shape, constant=d.choice((0, 1)), include=(0, 1) * d.choice((1, 20))))
    return d.call(d.tensor(shape))


@operator("indexing", dtypes=EVERY, outputs=lambda x: Output("int64", None), draw=draw_nonzero)
def nonzero(x: Approx) -> Approx:
    """The coordinates of each element that is not zero"""
    if not x.is_exact:
        raise NotCoveredError("nonzero of subnormals, which an implementation may take for zero")
    return x.like(np.argwhere(x.value))


@operator("indexing", dtypes=EVERY, outputs=lambda x: Output("int64", None), draw=draw_nonzero)
def nonzero_transposed(x: Approx) -> Approx:
    """A row for each axis, with the coordinates of the elements that are not zero"""
    return nonzero(x).transpose((1, 0))
