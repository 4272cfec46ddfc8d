"""Sorting and top-k. NaN counts as the largest number, and equal elements may come in any order."""

import numpy as np

from cases.defining.cuts import beside_dim
from cases.defining.draw import Call, Draw
from cases.defining.registry import operator
from cases.dtypes import NUMBERS, Array
from cases.errors import NotCoveredError, require
from cases.ops.gather import with_axis
from cases.references.approx import Approx
from cases.references.plain import same
from cases.references.precision import SINGLE
from cases.shapes import Output, axis_of, reduced
from cases.target import AnyOf
from cases.tensor import Tensor


def _alike(a: Array, b: Array, slack: float) -> Array:
    return np.asarray(same(a, b) | (np.abs(a - b) < slack))


def _first(
    x: Approx, k: int, dim: int, largest: bool, *, in_order: bool, stable: bool
) -> list[Approx | AnyOf]:
    rows = x.value.reshape(x.shape or (1,))
    # Mirrored, so that the earlier of equal elements leads in either direction.
    ascending = np.argsort(np.flip(rows, dim) if largest else rows, dim, kind="stable")
    order = np.take(rows.shape[dim] - 1 - np.flip(ascending, dim) if largest else ascending, range(k), dim)
    expected, shape = np.take_along_axis(rows, order, dim), order.shape if x.ndim else ()
    slack = 0 if x.is_exact else 2 * x.precision.tiny  # Subnormals may all be taken for zero.

    def right_values(actual: Array) -> Array:
        got = actual.reshape(order.shape).astype(rows.dtype)
        return (
            _alike(got, expected, slack)
            if in_order
            else _alike(np.sort(got, dim), np.sort(expected, dim), slack)
        )

    def right_places(actual: Array) -> Array:
        places = actual.reshape(order.shape)
        inside = (places >= 0) & (places < rows.shape[dim])
        repeated = (np.diff(np.sort(places, dim), axis=dim) == 0).any(dim, keepdims=True)
        right: Array = inside & ~repeated & right_values(np.take_along_axis(rows, places * inside, dim))
        return right

    places = x.like(order.reshape(shape))
    return [
        AnyOf(x.like(expected.reshape(shape)), right_values),
        places if stable and x.is_exact else AnyOf(places, right_places),
    ]


def draw_topk(d: Draw) -> Call:
    x = d.tensor(d.shape())
    dim = d.axis(x.ndim)
    length = (x.shape or (1,))[dim]
    return d.call(
        x, k=min(length, d.choice((1, 2, 5, 17, 100, length, int(d.chance(0.7) or not x.ndim)))), dim=dim
    )


def topk_outputs(x: Tensor, *, k: int, dim: int, **_: bool) -> list[Output]:
    axis = axis_of(dim, x.ndim)
    require(0 <= k <= (x.shape or (1,))[axis], "k must lie between 0 and the length of dim")
    if not (x.ndim or k):
        raise NotCoveredError("topk of none of a 0-d tensor")
    shape = with_axis(x.shape, axis, k) if x.ndim else ()
    return [Output(x.dtype, shape), Output("int64", shape)]


def values_are_at_places(x: Array, values: Array, places: Array, *, dim: int, **_: object) -> Array:
    x, values, places = np.atleast_1d(x, values, places)
    picked = np.take_along_axis(x, places, dim)
    flushed = (values == 0) & (np.abs(picked.astype(np.float64)) < SINGLE.tiny)
    return np.asarray(same(picked, values) | flushed)


@operator(
    "indexing",
    dtypes=NUMBERS,
    outputs=topk_outputs,
    draw=draw_topk,
    cut=beside_dim,
    agreement=values_are_at_places,
)
def topk(
    x: Approx, *, k: int, dim: int = -1, largest: bool = True, sorted: bool = True
) -> list[Approx | AnyOf]:
    """The k largest or smallest elements along an axis, and their places"""
    return _first(x, k, dim, largest, in_order=sorted, stable=False)


def draw_sort(d: Draw) -> Call:
    x = d.tensor(d.shape())
    return d.call(x, dim=d.axis(x.ndim))


def sort_outputs(x: Tensor, *, dim: int, **_: bool) -> list[Output]:
    axis_of(dim, x.ndim)
    return [Output(x.dtype, x.shape), Output("int64", x.shape)]


@operator("indexing", dtypes=NUMBERS, outputs=sort_outputs, draw=draw_sort, cut=beside_dim)
def sort(x: Approx, *, dim: int = -1, descending: bool = False, stable: bool = False) -> list[Approx | AnyOf]:
    """The elements along an axis in order, and their places"""
    return _first(x, (x.shape or (1,))[dim], dim, descending, in_order=True, stable=stable)


def _ranked(x: Approx, ranks: Array, dim: int, keepdim: bool) -> list[Approx | AnyOf]:
    """The element of each row that has so many before it in ascending order, and a place where it stands."""
    rows = x.value.reshape(x.shape or (1,))
    place = np.take_along_axis(np.argsort(rows, dim, kind="stable"), np.array(ranks, ndmin=rows.ndim), dim)
    expected, shape = np.take_along_axis(rows, place, dim), reduced(x.shape, [axis_of(dim, x.ndim)], keepdim)
    slack = 0 if x.is_exact else 2 * x.precision.tiny

    def right_values(actual: Array) -> Array:
        return _alike(actual.reshape(place.shape).astype(rows.dtype), expected, slack)

    def right_places(actual: Array) -> Array:
        places = actual.reshape(place.shape)
        inside = (places >= 0) & (places < rows.shape[dim])
        right: Array = inside & right_values(np.take_along_axis(rows, places * inside, dim))
        return right

    return [
        AnyOf(x.like(expected.reshape(shape)), right_values),
        AnyOf(x.like(place.reshape(shape)), right_places),
    ]


def draw_kthvalue(d: Draw) -> Call:
    x = d.tensor(d.shape())
    dim = d.axis(x.ndim)
    return d.call(x, k=d.integer(1, max((x.shape or (1,))[dim], 1)), dim=dim)


def kthvalue_outputs(x: Tensor, *, k: int, dim: int, keepdim: bool) -> list[Output]:
    axis = axis_of(dim, x.ndim)
    require(1 <= k <= (x.shape or (1,))[axis], "k must lie between 1 and the length of dim")
    return [Output(dtype, reduced(x.shape, [axis], keepdim)) for dtype in (x.dtype, "int64")]


@operator("indexing", dtypes=NUMBERS, outputs=kthvalue_outputs, draw=draw_kthvalue)
def kthvalue(x: Approx, *, k: int, dim: int = -1, keepdim: bool = False) -> list[Approx | AnyOf]:
    """The k-th smallest element along an axis, and a place where it stands"""
    return _ranked(x, np.asarray(k - 1), dim, keepdim)


def draw_median(d: Draw) -> Call:
    x = d.tensor(d.shape())
    return d.call(x, dim=d.axis(x.ndim)) if d.chance(0.7) else d.call(x, keepdim=False)


def median_outputs(x: Tensor, *, dim: int | None, keepdim: bool) -> list[Output]:
    if dim is not None:
        return kthvalue_outputs(x, k=1, dim=dim, keepdim=keepdim)
    if keepdim or not x.size:
        raise NotCoveredError("libraries differ on the median of all of no elements, or with keepdim")
    return [Output(x.dtype, ())]


def _middle(x: Approx, dim: int | None, keepdim: bool, *, skips_nan: bool) -> list[Approx | AnyOf]:
    if dim is None:
        return _middle(x.reshape([-1]), 0, False, skips_nan=skips_nan)[:1]
    is_nan = np.isnan(x.value.reshape(x.shape or (1,)))
    length, nans = is_nan.shape[dim], is_nan.sum(dim, keepdims=True)
    ranks = np.maximum(length - nans - 1, 0) // 2
    return _ranked(x, ranks if skips_nan else np.where(nans, length - 1, ranks), dim, keepdim)


@operator("indexing", dtypes=NUMBERS, outputs=median_outputs, draw=draw_median)
def median(x: Approx, *, dim: int | None = None, keepdim: bool = False) -> list[Approx | AnyOf]:
    """The lower middle element, or NaN if there is one; along an axis also its place"""
    return _middle(x, dim, keepdim, skips_nan=False)


@operator("indexing", dtypes=NUMBERS, outputs=median_outputs, draw=draw_median)
def nanmedian(x: Approx, *, dim: int | None = None, keepdim: bool = False) -> list[Approx | AnyOf]:
    """The median of the elements that are not NaN"""
    return _middle(x, dim, keepdim, skips_nan=True)
