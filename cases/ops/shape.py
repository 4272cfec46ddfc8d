"""Operators that only move data."""

import math
from functools import reduce
from itertools import accumulate, pairwise

import numpy as np

from cases.defining.complex_forms import MOVED
from cases.defining.draw import Call, Draw
from cases.defining.fillers import draw_filler, filled_like, require_fits
from cases.defining.registry import operator
from cases.dtypes import EVERY, promote_pair
from cases.errors import NotCoveredError, require
from cases.ops.gather import with_axis
from cases.references import maths
from cases.references.approx import Approx
from cases.shapes import Output, axes_of, axis_of, broadcast
from cases.tensor import Tensor


def draw_reshape(d: Draw) -> Call:
    x = d.tensor(d.shape())
    extents = d.shuffled(x.shape)
    cut = d.integer(0, x.ndim)
    shape = [*extents[:cut], math.prod(extents[cut:])] if d.chance(0.8) or x.size != 1 else []
    if shape and x.size and d.chance(0.6):
        shape[d.choice((-1, 0))] = -1
    return d.call(x, shape=shape)


def reshape_output(x: Tensor, *, shape: list[int]) -> Output:
    known = math.prod(n for n in shape if n != -1)
    require(all(n >= -1 for n in shape) and shape.count(-1) <= (known != 0), "shape leaves its sizes open")
    sizes = tuple(x.size // known if n == -1 else n for n in shape)
    require(math.prod(sizes) == x.size, "shape must hold exactly the elements of x")
    return Output(x.dtype, sizes)


@operator("shape", dtypes=EVERY, outputs=reshape_output, draw=draw_reshape, complex=MOVED)
def reshape(x: Approx, *, shape: list[int]) -> Approx:
    """The same elements in another shape"""
    return x.reshape(shape)


def draw_flatten(d: Draw) -> Call:
    x = d.tensor(d.shape())
    first, last = sorted((d.axis(x.ndim), d.axis(x.ndim)), key=lambda dim: axis_of(dim, x.ndim))
    return d.call(x, start_dim=first, end_dim=last)


def flatten_output(x: Tensor | Approx, *, start_dim: int, end_dim: int) -> Output:
    first, last = axis_of(start_dim, x.ndim), axis_of(end_dim, x.ndim)
    require(first <= last, "start_dim must not come after end_dim")
    return Output(x.dtype, (*x.shape[:first], math.prod(x.shape[first : last + 1]), *x.shape[last + 1 :]))


@operator("shape", dtypes=EVERY, outputs=flatten_output, draw=draw_flatten, complex=MOVED)
def flatten(x: Approx, *, start_dim: int = 0, end_dim: int = -1) -> Approx:
    """Several neighbouring axes as one"""
    return x.reshape(flatten_output(x, start_dim=start_dim, end_dim=end_dim).shape or ())


def draw_unsqueeze(d: Draw) -> Call:
    x = d.tensor(d.shape(max_rank=7))
    return d.call(x, dim=d.axis(x.ndim + 1))


def unsqueeze_output(x: Tensor, *, dim: int) -> Output:
    axis = axis_of(dim, x.ndim + 1)
    return Output(x.dtype, (*x.shape[:axis], 1, *x.shape[axis:]))


@operator("shape", dtypes=EVERY, outputs=unsqueeze_output, draw=draw_unsqueeze, complex=MOVED)
def unsqueeze(x: Approx, *, dim: int) -> Approx:
    """With one more axis of length 1"""
    return x.moved(lambda array: np.expand_dims(array, dim))


def draw_squeeze(d: Draw) -> Call:
    x = d.tensor([1 if d.chance(0.3) else n for n in d.shape()])
    return d.call(x, dim=d.optional(d.axis(x.ndim)))


def squeeze_output(x: Tensor | Approx, *, dim: int | None) -> Output:
    axes = axes_of(dim, x.ndim)
    return Output(x.dtype, tuple(n for axis, n in enumerate(x.shape) if n != 1 or axis not in axes))


@operator("shape", dtypes=EVERY, outputs=squeeze_output, draw=draw_squeeze, complex=MOVED)
def squeeze(x: Approx, *, dim: int | None = None) -> Approx:
    """Without an axis of length 1, or without all of them"""
    return x.reshape(squeeze_output(x, dim=dim).shape or ())


def draw_permute(d: Draw) -> Call:
    x = d.tensor(d.shape())
    return d.call(x, dims=[axis - x.ndim * d.chance(0.3) for axis in d.shuffled(range(x.ndim))])


def permute_output(x: Tensor, *, dims: list[int]) -> Output:
    axes = [axis_of(dim, x.ndim) for dim in dims]
    require(sorted(axes) == list(range(x.ndim)), "dims must name each axis once")
    return Output(x.dtype, tuple(x.shape[axis] for axis in axes))


@operator("shape", dtypes=EVERY, outputs=permute_output, draw=draw_permute, complex=MOVED)
def permute(x: Approx, *, dims: list[int]) -> Approx:
    """The axes in another order"""
    return x.transpose(dims)


def draw_transpose(d: Draw) -> Call:
    x = d.tensor(d.shape())
    return d.call(x, dim0=d.axis(x.ndim), dim1=d.integer(-max(x.ndim, 1), max(x.ndim, 1) - 1))


def transpose_output(x: Tensor, *, dim0: int, dim1: int) -> Output:
    a, b = axis_of(dim0, x.ndim), axis_of(dim1, x.ndim)
    return Output(x.dtype, tuple(x.shape[{a: b, b: a}.get(axis, axis)] for axis in range(x.ndim)))


@operator("shape", dtypes=EVERY, outputs=transpose_output, draw=draw_transpose, complex=MOVED)
def transpose(x: Approx, *, dim0: int, dim1: int) -> Approx:
    """Two axes swapped"""
    return x.moved(lambda array: np.swapaxes(array, dim0, dim1)) if x.ndim else x


def draw_broadcast_to(d: Draw) -> Call:
    size = d.shape()
    return d.call(d.tensor(d.broadcastable(size)), size=size)


def broadcast_to_output(x: Tensor, *, size: list[int]) -> Output:
    if -1 in size:
        raise NotCoveredError("broadcast_to with -1 in size")
    require(
        min(size, default=0) >= 0 and broadcast(tuple(size), x.shape) == tuple(size),
        "x must broadcast to size",
    )
    return Output(x.dtype, tuple(size))


@operator("shape", dtypes=EVERY, outputs=broadcast_to_output, draw=draw_broadcast_to, complex=MOVED)
def broadcast_to(x: Approx, *, size: list[int]) -> Approx:
    """Repeated along its axes of length 1, and new leading ones"""
    return x.broadcast_to(size)


def draw_flip(d: Draw) -> Call:
    x = d.tensor(d.shape())
    return d.call(x, dims=d.axes(x.ndim))


def flip_output(x: Tensor, *, dims: list[int]) -> Output:
    axes_of(dims, x.ndim)
    return Output(x.dtype, x.shape)


@operator("shape", dtypes=EVERY, outputs=flip_output, draw=draw_flip, complex=MOVED)
def flip(x: Approx, *, dims: list[int]) -> Approx:
    """Reversed along some axes"""
    return x.moved(lambda array: np.flip(array, tuple(dims))) if x.ndim else x


def draw_slice(d: Draw) -> Call:
    x = d.tensor(d.shape(min_rank=1))
    dim = d.axis(x.ndim)
    n = x.shape[dim]
    start = d.choice((None, 0, 1, 17, -3, -n - 1, d.integer(0, n // 2)))
    end = d.choice((None, -1, -16, n + 2, 2**63 - 1, d.integer(n // 2, n)))
    return d.call(x, dim=dim, start=start, end=end)


def slice_output(x: Tensor, *, dim: int, start: int | None, end: int | None, step: int) -> Output:
    require(x.ndim and step > 0, "x must have an axis, and step must be positive")
    axis = axis_of(dim, x.ndim)
    return Output(x.dtype, with_axis(x.shape, axis, len(range(x.shape[axis])[start:end:step])))


@operator(
    "shape",
    dtypes=EVERY,
    outputs=slice_output,
    draw=draw_slice,
    choices={"step": (1, 1, 2, 3, 17)},
    complex=MOVED,
)
def slice_(
    x: Approx, *, dim: int = 0, start: int | None = None, end: int | None = None, step: int = 1
) -> Approx:
    """x[start:end:step] along an axis"""
    return x[(slice(None),) * (dim % x.ndim) + (slice(start, end, step),)]


def draw_tile(d: Draw) -> Call:
    dims = [d.choice((1, 2, 2, 3, 0 if d.chance(0.1) else 1)) for _ in range(d.integer(1, 3))]
    return d.call(d.tensor(d.shape(most=d.most // max(1, math.prod(dims)))), dims=dims)


def tile_output(x: Tensor, *, dims: list[int]) -> Output:
    require(min(dims, default=0) >= 0, "dims must not be negative")
    rank = max(x.ndim, len(dims))
    pairs = zip(*([1] * (rank - len(each)) + list(each) for each in (x.shape, dims)), strict=True)
    return Output(x.dtype, tuple(n * times for n, times in pairs))


@operator("shape", dtypes=EVERY, outputs=tile_output, draw=draw_tile, complex=MOVED)
def tile(x: Approx, *, dims: list[int]) -> Approx:
    """Whole copies side by side"""
    return x.moved(lambda array: np.tile(array, dims))


def draw_full_like(d: Draw) -> Call:
    return d.call(d.tensor(d.shape()), fill_value=draw_filler(d))


def full_like_output(x: Tensor, *, fill_value: float) -> Output:
    require_fits(fill_value, x.dtype)
    return Output(x.dtype, x.shape)


@operator("shape", dtypes=EVERY, outputs=full_like_output, draw=draw_full_like)
def full_like(x: Approx, *, fill_value: float) -> Approx:
    """One value, in the shape and dtype of x"""
    return filled_like(x, fill_value, x.shape)


def draw_split(d: Draw) -> Call:
    x = d.tensor(d.shape(min_rank=1))
    dim = d.axis(x.ndim)
    edges = sorted([0, x.shape[dim], *(d.integer(0, x.shape[dim]) for _ in range(d.choice((0, 1, 1, 2, 4))))])
    return d.call(x, split_sizes=[end - start for start, end in pairwise(edges)], dim=dim)


def split_outputs(x: Tensor, *, split_sizes: list[int], dim: int) -> list[Output]:
    require(x.ndim and min(split_sizes, default=-1) >= 0, "x must have an axis, and split_sizes lengths")
    axis = axis_of(dim, x.ndim)
    require(sum(split_sizes) == x.shape[axis], "split_sizes must add up to the length of the axis")
    return [Output(x.dtype, with_axis(x.shape, axis, size)) for size in split_sizes]


@operator("shape", dtypes=EVERY, outputs=split_outputs, draw=draw_split)
def split_with_sizes(x: Approx, *, split_sizes: list[int], dim: int = 0) -> list[Approx]:
    """Consecutive parts of an axis"""
    return [
        slice_(x, dim=dim, start=start, end=end) for start, end in pairwise([0, *accumulate(split_sizes)])
    ]


def draw_cat(d: Draw) -> Call:
    count = d.choice((1, 2, 2, 3, 5))
    shape = d.shape(min_rank=1, most=d.most // count)
    dim = d.axis(len(shape))
    axis = dim % len(shape)
    lengths = [shape[axis], *(d.size(shape[axis]) * d.chance(0.85) for _ in range(count - 1))]
    dtypes = [d.dtype, *(d.partner_dtype() for _ in range(count - 1))]
    parts = [d.tensor(with_axis(shape, axis, n), dtype) for n, dtype in zip(lengths, dtypes, strict=True)]
    return d.call(parts, dim=dim)


def _common(tensors: tuple[Tensor, ...]) -> str:
    require(tensors, "there must be a tensor")
    return reduce(promote_pair, [x.dtype for x in tensors])


def cat_output(tensors: tuple[Tensor, ...], *, dim: int) -> Output:
    dtype = _common(tensors)
    require(all(x.ndim for x in tensors), "each tensor must have an axis")
    # PyTorch lets a tensor of shape [0] go with any other, and takes any dim if there are only such.
    parts = [x for x in tensors if x.shape != (0,)]
    if not parts and dim not in (0, -1):
        raise NotCoveredError("cat of nothing but empty vectors along another dim")
    first = (parts or tensors)[0]
    axis = axis_of(dim, first.ndim)
    before, after = first.shape[:axis], first.shape[axis + 1 :]
    alike = all((x.ndim, x.shape[:axis], x.shape[axis + 1 :]) == (first.ndim, before, after) for x in parts)
    require(alike, "the tensors must have one shape but for dim")
    return Output(dtype, (*before, sum(x.shape[axis] for x in parts), *after))


@operator("shape", dtypes=EVERY, outputs=cat_output, draw=draw_cat, complex=MOVED)
def cat(tensors: list[Approx], *, dim: int = 0) -> Approx:
    """Tensors end to end along an axis"""
    return maths.concatenate([x for x in tensors if x.shape != (0,)] or tensors, dim)


def draw_stack(d: Draw) -> Call:
    count = d.choice((1, 2, 3, 5))
    shape = d.shape(max_rank=7, most=d.most // count)
    return d.call([d.tensor(shape) for _ in range(count)], dim=d.axis(len(shape) + 1))


def stack_output(tensors: tuple[Tensor, ...], *, dim: int) -> Output:
    require(len({x.shape for x in tensors}) == 1, "the tensors must have one shape")
    shape, axis = tensors[0].shape, axis_of(dim, tensors[0].ndim + 1)
    return Output(_common(tensors), (*shape[:axis], len(tensors), *shape[axis:]))


@operator("shape", dtypes=EVERY, outputs=stack_output, draw=draw_stack, complex=MOVED)
def stack(tensors: list[Approx], *, dim: int = 0) -> Approx:
    """Tensors side by side along a new axis"""
    return maths.joined(lambda arrays: np.stack(arrays, dim), tensors)
