"""Operators that return a copy of x with some elements or slices replaced, or added to.

Each is described by a row-major place in x for every element of its source.
"""

from functools import partial

import numpy as np

from cases.defining.complex_forms import LINEAR, MOVED
from cases.defining.cuts import Cut, beside_dim
from cases.defining.draw import Call, Draw
from cases.defining.fillers import draw_filler, filled_like, require_fits
from cases.defining.registry import operator
from cases.dtypes import EVERY, NUMBERS, WIDE_UNSIGNED, Array, is_float, limits
from cases.errors import NotCoveredError, require
from cases.ops import gather
from cases.ops.gather import with_axis
from cases.references import maths, sums
from cases.references.approx import Approx
from cases.references.plain import same
from cases.references.tiles import is_large
from cases.shapes import Output, axis_of, broadcast, same_dtype
from cases.target import AnyOf
from cases.tensor import Tensor

_updating = partial(operator, "indexing", updates=True)


def replaced(x: Approx, places: Array, source: Approx) -> Approx | AnyOf:
    """Where several elements go to one place, any of them may stay."""
    places, source = places.reshape(-1), source.broadcast_to(places.shape).reshape([-1])

    def overwritten(arrays: list[Array]) -> Array:
        result = arrays[0].flatten()
        result[places] = arrays[1]
        return result.reshape(x.shape)

    result = maths.joined(overwritten, [x, source])
    if np.bincount(places, minlength=1).max() <= 1:
        return result

    def accepts(actual: Array) -> Array:
        got = actual.reshape(-1)
        right = np.array(_matches(got, result.reshape([-1])).value)
        right[places[_matches(got[places], source).value]] = True
        return right

    return AnyOf(result, accepts)


def _matches(actual: Array, expected: Approx) -> Approx:
    got = actual.astype(expected.value.dtype)
    flushed = (got == 0) & (expected.reach > 0)
    return expected.like(same(got, expected.value) | flushed)


def added(x: Approx, places: Array, source: Approx) -> Approx:
    """Atomic additions happen in the tensor's own dtype, so each of them may round to it."""
    if is_large(x.size) and x.size > 4 * places.size > 0:  # most of it stays as it is
        touched, among = np.unique(places, return_inverse=True)

        def put(arrays: list[Array]) -> Array:
            result = arrays[0].flatten()
            result[touched] = arrays[1]
            return result.reshape(x.shape)

        return maths.joined(put, [x, added(x.reshape([-1])[touched], among.reshape(places.shape), source)])
    flat = np.concatenate([np.arange(x.size), places.reshape(-1)])
    terms = maths.concatenate([x.reshape([-1]), source.broadcast_to(places.shape).reshape([-1])])
    hits = np.bincount(flat, minlength=x.size).reshape(x.shape)

    def gathered(array: Array) -> Array:
        result = np.zeros(x.size, array.dtype)
        np.add.at(result, flat, array)
        return result.reshape(x.shape)

    total = sums.linear(gathered, terms, int(hits.max(initial=1)))
    if not x.is_real:
        return total
    own, mass = limits(x.dtype), gathered(terms.magnitude)
    exact = total.is_exact & (mass * own.eps <= 2)
    slack = np.where(
        exact, 0, mass * own.eps / 2 * np.minimum(hits, 2 + 2 * np.sqrt(hits)) + own.subnormal * hits
    )
    # A sum that has stopped growing, as a narrow one does after a few thousand terms, is no rounding error.
    slack = np.minimum(slack, mass / 8 + own.subnormal * hits)
    result = total.give_or_take(slack).undefined(mass > own.high)
    return maths.where(x.like(hits > 1), result, x)


def _places_of(x: Approx) -> Approx:
    return x.like(np.arange(x.size).reshape(x.shape))


def draw_scatter_add(d: Draw) -> Call:
    x = d.tensor(d.shape())
    dim = d.axis(x.ndim)
    index = gather.draw_element_indices(d, x, dim)
    return d.call(x, index, d.tensor([n + d.chance(0.15) for n in index.shape]), dim=dim)


def draw_scatter(d: Draw) -> Call:
    (x, index, src), attrs = draw_scatter_add(d)
    return (
        d.call(x, index, src, **attrs) if d.chance(0.7) else d.call(x, index, value=draw_filler(d), **attrs)
    )


def scatter_add_output(x: Tensor, index: Tensor, src: Tensor, *, dim: int) -> Output:
    gather.gather_output(x, index, dim=dim)
    picks, given = index.shape or (1,), src.shape or (1,)
    fits = len(picks) == len(given) and all(m <= n for m, n in zip(picks, given, strict=True))
    require(fits or not index.size, "index must have the rank of src, and be no larger")
    return Output(same_dtype(x, src), x.shape)


def scatter_output(x: Tensor, index: Tensor, src: Tensor | None, *, dim: int, value: float | None) -> Output:
    require((src is None) != (value is None), "give either src or value")
    require_fits(value or 0, x.dtype)
    return scatter_add_output(x, index, src or Tensor(x.dtype, index.shape), dim=dim)


def _cut_elements(x: Tensor, index: Tensor, src: Tensor | None, *, dim: int, **_: object) -> Cut | None:
    """Only along an axis on which all are equally long."""
    cut = beside_dim(x, index, src, dim=dim) if index.ndim == x.ndim and index.size else None
    return cut if cut and len({t.shape[cut.outputs] for t in (x, index, src or x)}) == 1 else None


def used_part(src: Approx, index: Approx) -> Approx:
    if not index.size:
        return src.reshape([-1])[:0].reshape(index.shape)
    return src.reshape(src.shape or (1,))[tuple(map(slice, index.shape or (1,)))].reshape(index.shape)


@_updating(dtypes=EVERY, outputs=scatter_output, draw=draw_scatter, cut=_cut_elements, complex=MOVED)
def scatter(
    x: Approx, index: Approx, src: Approx | None = None, *, dim: int, value: float | None = None
) -> Approx | AnyOf:
    """Each element of src, or a value, at the place that index gives along an axis"""
    source = filled_like(x, value or 0, ()) if src is None else used_part(src, index)
    return replaced(x, gather.element_places(x, index, dim), source)


@_updating(
    dtypes=NUMBERS, outputs=scatter_add_output, draw=draw_scatter_add, cut=_cut_elements, complex=LINEAR
)
def scatter_add(x: Approx, index: Approx, src: Approx, *, dim: int) -> Approx:
    """Each element of src added at the place that index gives along an axis"""
    return added(x, gather.element_places(x, index, dim), used_part(src, index))


def _draw_slices(d: Draw, *, distinct: bool) -> tuple[Tensor, Tensor, Tensor, int]:
    x = d.tensor(d.shape())
    dim = d.axis(x.ndim)
    index = gather.draw_vector_of_indices(d, x, dim, distinct=distinct)
    return x, index, d.tensor(with_axis(x.shape, dim % x.ndim, index.size) if x.ndim else ()), dim


def draw_index_add(d: Draw) -> Call:
    *inputs, dim = _draw_slices(d, distinct=d.chance(0.3))
    return d.call(*inputs, dim=dim, alpha=d.choice((1, 1, -1, 0.3) if is_float(d.dtype) else (1, 1, 3)))


def index_copy_output(x: Tensor, index: Tensor, source: Tensor, *, dim: int, **_: float) -> Output:
    picked = gather.index_select_output(x, index, dim=dim).shape
    if (x.ndim == 0) != (source.ndim == 0):
        raise NotCoveredError("a 0-d tensor beside one that is not")
    require(source.shape == picked, "source must have the shape of the slices that index picks")
    return Output(same_dtype(x, source), x.shape)


def _cut_slices(
    x: Tensor, index: Tensor, source: Tensor | None = None, *, dim: int, **_: object
) -> Cut | None:
    return beside_dim(x, None, source, dim=dim)


def _slice_places(x: Approx, index: Approx, dim: int) -> Array:
    return gather.index_select(_places_of(x), index, dim=dim).value


@operator(
    "indexing",
    dtypes=(*NUMBERS, *WIDE_UNSIGNED),
    outputs=index_copy_output,
    draw=draw_index_add,
    cut=_cut_slices,
    complex=LINEAR,
)
def index_add(x: Approx, index: Approx, source: Approx, *, dim: int, alpha: float = 1) -> Approx:
    """alpha times each slice of source, added to the slice that index gives"""
    if alpha != 1:
        source = (
            (source * source.lift(float(alpha)).stored(x.dtype)).stored(x.dtype)
            if x.is_real
            else source * int(alpha)
        )
    return added(x, _slice_places(x, index, dim), source)


def draw_index_copy(d: Draw) -> Call:
    *inputs, dim = _draw_slices(d, distinct=True)
    return d.call(*inputs, dim=dim)


@_updating(dtypes=EVERY, outputs=index_copy_output, draw=draw_index_copy, cut=_cut_slices, complex=MOVED)
def index_copy(x: Approx, index: Approx, source: Approx, *, dim: int) -> Approx | AnyOf:
    """Each slice of source in place of the one that index gives"""
    return replaced(x, _slice_places(x, index, dim), source)


def draw_index_fill(d: Draw) -> Call:
    x, index, _, dim = _draw_slices(d, distinct=True)
    return d.call(x, d.indices(index.shape, (x.shape or (1,))[dim]), dim=dim, value=draw_filler(d))


def index_fill_output(x: Tensor, index: Tensor, *, dim: int, value: float) -> Output:
    require_fits(value, x.dtype)
    gather.index_select_output(x.resized(x.shape or (1,)), index, dim=dim)
    return Output(x.dtype, x.shape)


@_updating(dtypes=EVERY, outputs=index_fill_output, draw=draw_index_fill, cut=_cut_slices, complex=MOVED)
def index_fill(x: Approx, index: Approx, *, dim: int, value: float) -> Approx | AnyOf:
    """A value throughout the slices that index gives"""
    return replaced(
        x, np.unique(_slice_places(x.reshape(x.shape or (1,)), index, dim)), filled_like(x, value, ())
    )


def draw_index_put(d: Draw) -> Call:
    x = d.tensor(d.shape(1, 7))
    indices = gather.draw_leading_indices(d, x)
    shape = gather.index_output(x, tuple(indices)).shape or ()
    return d.call(x, indices, d.tensor(shape if d.chance(0.7) else d.broadcastable(shape)))


def index_put_output(x: Tensor, indices: tuple[Tensor, ...], values: Tensor, *, accumulate: bool) -> Output:
    shape = gather.index_output(x, indices).shape or ()
    if values.ndim > len(shape):
        raise NotCoveredError("values with more axes than what they replace")
    require(broadcast(shape, values.shape) == shape, "values must broadcast to what the indices pick")
    return Output(same_dtype(x, values), x.shape)


@_updating(dtypes=NUMBERS, outputs=index_put_output, draw=draw_index_put, complex=LINEAR)
def index_put(
    x: Approx, indices: list[Approx], values: Approx, *, accumulate: bool = False
) -> Approx | AnyOf:
    """x[indices] = values, or x[indices] += values with every repeat counted"""
    return (added if accumulate else replaced)(x, gather.index(_places_of(x), indices).value, values)


def draw_scatter_nd(d: Draw) -> Call:
    x = d.tensor(d.shape(1, 7))
    indices = gather.draw_coordinates(d, x)
    return d.call(x, indices, d.tensor(gather.gather_nd_output(x, indices).shape or ()))


def scatter_nd_output(x: Tensor, indices: Tensor, updates: Tensor) -> Output:
    picked = gather.gather_nd_output(x, indices).shape
    require((updates.shape or (1,)) == (picked or (1,)), "updates must have the shape of what indices picks")
    return Output(same_dtype(x, updates), x.shape)


@_updating(dtypes=EVERY, outputs=scatter_nd_output, draw=draw_scatter_nd, complex=MOVED)
def scatter_nd(x: Approx, indices: Approx, updates: Approx) -> Approx | AnyOf:
    """Updates in place of the slices whose leading coordinates the last axis of indices gives"""
    places = gather.gather_nd(_places_of(x), indices).value
    return replaced(x, places, updates.reshape(places.shape))


def draw_at_offsets(d: Draw) -> Call:
    x = d.tensor(d.shape(min_rank=2))
    axis = d.integer(1, x.ndim - 1)
    length = min(d.size(x.shape[axis]), x.shape[axis])
    starts = d.indices(x.shape[:1], x.shape[axis] - length + 1, d.choice(("int64", "int32")))
    return d.call(x, starts, d.tensor(with_axis(x.shape, axis, length)), dim=axis - x.ndim * d.chance(0.5))


def at_offsets_output(x: Tensor, starts: Tensor, updates: Tensor, *, dim: int) -> Output:
    gather.require_indices(starts)
    axis = axis_of(dim, x.ndim)
    require(
        axis and starts.shape == x.shape[:1],
        "starts must have an entry for each batch, and dim be another axis",
    )
    fits = updates.ndim == x.ndim and updates.shape[axis] <= x.shape[axis]
    require(fits and with_axis(updates.shape, axis, x.shape[axis]) == x.shape, "updates must fit into x")
    return Output(same_dtype(x, updates), x.shape)


@_updating(dtypes=EVERY, outputs=at_offsets_output, draw=draw_at_offsets)
def scatter_at_offsets(x: Approx, starts: Approx, updates: Approx, *, dim: int) -> Approx | AnyOf:
    """Each batch of updates written into x from its own start along an axis, as into a key-value cache"""
    first = gather.in_range(starts, x.shape[dim] - updates.shape[dim] + 1).reshape(-1, *[1] * (x.ndim - 1))
    index = np.broadcast_to(first + np.indices(updates.shape, sparse=True)[dim], updates.shape)
    return scatter(x, x.like(index), updates, dim=dim)


def draw_masked_fill(d: Draw) -> Call:
    x = d.tensor(d.shape())
    mask = d.plain(x.shape if d.chance(0.6) else d.broadcastable(x.shape), "bool", (0, 1))
    return d.call(x, mask, value=draw_filler(d))


def masked_fill_output(x: Tensor, mask: Tensor, *, value: float) -> Output:
    require(mask.dtype == "bool", "mask must be bool")
    require_fits(value, x.dtype)
    return Output(x.dtype, broadcast(x.shape, mask.shape))


@_updating(dtypes=EVERY, outputs=masked_fill_output, draw=draw_masked_fill, complex=MOVED)
def masked_fill(x: Approx, mask: Approx, *, value: float) -> Approx:
    """A value wherever the mask is set"""
    return maths.where(mask, filled_like(x, value, ()), x)
