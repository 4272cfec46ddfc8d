"""Reductions over any set of axes."""

import math

import numpy as np

from cases.defining.complex_forms import LINEAR
from cases.defining.cuts import beside_dim
from cases.defining.draw import Call, Draw
from cases.defining.registry import operator
from cases.dtypes import EVERY, NUMBERS, Array, floating, is_float
from cases.errors import require
from cases.references import maths, sums
from cases.references.approx import Approx
from cases.shapes import Output, axes_of, reduced
from cases.target import AnyOf
from cases.tensor import Tensor

Dims = int | list[int] | None


def draw_reduction(d: Draw) -> Call:
    x = d.tensor(d.shape())
    if d.chance(0.1):
        return d.call(x, keepdim=False)
    return d.call(x, dim=d.axis(x.ndim) if d.chance(0.6) else d.axes(x.ndim))


def draw_one_axis(d: Draw) -> Call:
    x = d.tensor(d.shape())
    return d.call(x, keepdim=False) if d.chance(0.15) else d.call(x, dim=d.axis(x.ndim))


def accumulated(dtype: str) -> str:
    return dtype if is_float(dtype) else "int64"


def sum_output(x: Tensor, *, dim: Dims, keepdim: bool) -> Output:
    return Output(accumulated(x.dtype), reduced(x.shape, axes_of(dim, x.ndim), keepdim))


def real_output(x: Tensor, *, dim: Dims, keepdim: bool, **_: object) -> Output:
    return Output(floating(x.dtype), reduced(x.shape, axes_of(dim, x.ndim), keepdim))


def extreme_output(x: Tensor, *, dim: Dims, keepdim: bool) -> Output:
    axes = axes_of(dim, x.ndim)
    require(all(x.shape[axis] for axis in axes), "an axis of length zero has no extreme")
    return Output(x.dtype, reduced(x.shape, axes, keepdim))


@operator("reduction", dtypes=EVERY, outputs=sum_output, draw=draw_reduction, complex=LINEAR)
def sum_(x: Approx, *, dim: Dims = None, keepdim: bool = False) -> Approx:
    """The sum over the given axes"""
    return sums.total(x, axes_of(dim, x.ndim), keepdim)


@operator("reduction", dtypes=EVERY, outputs=extreme_output, draw=draw_reduction)
def amax(x: Approx, *, dim: Dims = None, keepdim: bool = False) -> Approx:
    """The largest element over the given axes"""
    return sums.largest(x, axes_of(dim, x.ndim), keepdim)


@operator("reduction", dtypes=EVERY, outputs=extreme_output, draw=draw_reduction)
def amin(x: Approx, *, dim: Dims = None, keepdim: bool = False) -> Approx:
    """The smallest element over the given axes"""
    return sums.smallest(x, axes_of(dim, x.ndim), keepdim)


@operator("reduction", outputs=real_output, draw=draw_reduction, complex=LINEAR)
def mean(x: Approx, *, dim: Dims = None, keepdim: bool = False) -> Approx:
    """The mean over the given axes"""
    axes = axes_of(dim, x.ndim)
    return sums.mean(x, axes, keepdim) if x.size else x.like(np.full(reduced(x.shape, axes, keepdim), np.nan))


CORRECTIONS = {"correction": (1, 1, 0, 0, 2, 0.5)}


@operator("reduction", outputs=real_output, draw=draw_reduction, choices=CORRECTIONS)
def var(x: Approx, *, dim: Dims = None, correction: float = 1, keepdim: bool = False) -> Approx:
    """sum((x - mean)^2) / (count - correction)"""
    axes = axes_of(dim, x.ndim)
    count = sums.count(x, axes)
    if count <= 1:  # nothing is rounded, so that 0 / 0 is surely NaN
        return x.like((x.value - x.value).sum(axes, keepdims=keepdim) / max(count - correction, 0))
    centred = x - sums.mean(x, axes, keepdims=True)
    return sums.total(centred * centred, axes, keepdim) / max(count - correction, 0)


@operator("reduction", outputs=real_output, draw=draw_reduction, choices=CORRECTIONS)
def std(x: Approx, *, dim: Dims = None, correction: float = 1, keepdim: bool = False) -> Approx:
    """The square root of var"""
    return maths.sqrt(var(x, dim=dim, correction=correction, keepdim=keepdim))


def draw_logsumexp(d: Draw) -> Call:
    x = d.tensor(d.shape())
    return d.call(x, dim=d.axis(x.ndim) if d.chance(0.6) else d.axes(x.ndim))


@operator("reduction", dtypes=EVERY, outputs=real_output, draw=draw_logsumexp)
def logsumexp(x: Approx, *, dim: int | list[int], keepdim: bool = False) -> Approx:
    """log(sum(exp(x))) over the given axes"""
    x, axes = x.real(), axes_of(dim, x.ndim)
    top = sums.largest(x, axes, keepdims=True)
    logarithm = maths.log(sums.total(maths.exp(x - top), axes, keepdims=True))
    result = maths.where(x.like(np.isfinite(top.value)), logarithm + top, top)
    return result.reshape(reduced(x.shape, axes, keepdim))


def draw_product(d: Draw) -> Call:
    """The more factors, the nearer to 1 they lie, or every product would overflow or vanish."""
    shape = d.shape()
    dim = d.axis(len(shape)) if d.chance(0.85) else None
    factors = math.prod(shape[axis] for axis in axes_of(dim, len(shape)))
    reach = round(math.exp(min(60 / max(factors, 1), 9)), 6)
    near = min(reach, 2)
    usual = d.choice(((1 / near, near), (-near, -1 / near)))
    x = d.tensor(shape, usual=usual, within=(-reach, reach)) if is_float(d.dtype) else d.tensor(shape)
    return d.call(x, keepdim=False) if dim is None else d.call(x, dim=dim)


@operator("reduction", dtypes=EVERY, outputs=sum_output, draw=draw_product)
def prod(x: Approx, *, dim: int | None = None, keepdim: bool = False) -> Approx:
    """The product along an axis, or of all elements"""
    axes = axes_of(dim, x.ndim)
    value = x.value.prod(axes, keepdims=keepdim)
    if not x.is_real:
        return x.like(value)
    # In some order of the factors, a partial product gets as large as this, or underflows before they come.
    growth = np.maximum(x.magnitude, 1).prod(axes, keepdims=keepdim)
    factors = sums.count(x, axes)
    product = x.like(value, growth * (factors * x.precision.tiny), ulps=factors / 2)
    if not x.is_exact:
        reached = (x.magnitude + x.errors).prod(axes, keepdims=keepdim)
        product = product.give_or_take(reached - x.magnitude.prod(axes, keepdims=keepdim))
    may_vanish = np.where(x.magnitude > 0, np.minimum(x.magnitude, 1), 1).prod(axes, keepdims=keepdim)
    zero_times_infinity = (may_vanish < x.precision.tiny) & np.isinf(x.value).any(axes, keepdims=keepdim)
    return product.undefined((growth > x.precision.largest) | zero_times_infinity)


def position_output(x: Tensor, *, dim: int | None, keepdim: bool) -> Output:
    return Output("int64", extreme_output(x, dim=dim, keepdim=keepdim).shape)


def _position_of_largest(x: Approx, dim: int | None, keepdim: bool) -> Approx | AnyOf:
    """The first of equal elements. Where rounding could change the order, any that might be the largest."""
    shape = reduced(x.shape, axes_of(dim, x.ndim), keepdim)
    if dim is None or not x.ndim:
        x, dim = x.reshape([-1]), 0
    first = x.value.argmax(dim, keepdims=True)
    if x.is_exact:
        return x.like(first.reshape(shape))
    floor = np.take_along_axis(x.value - x.errors, first, dim)
    unsure = (x.errors > 0) | (np.take_along_axis(x.errors, first, dim) > 0)
    rivals = unsure & ~(x.value + x.errors < floor) & ~np.isnan(np.take_along_axis(x.value, first, dim))

    def accepts(actual: Array) -> Array:
        given = actual.reshape(first.shape)
        inside = np.clip(given, 0, x.shape[dim] - 1)
        right: Array = (given == first) | ((given == inside) & np.take_along_axis(rivals, inside, dim))
        return right

    return AnyOf(x.like(first.reshape(shape)), accepts)


@operator("reduction", dtypes=NUMBERS, outputs=position_output, draw=draw_one_axis)
def argmax(x: Approx, *, dim: int | None = None, keepdim: bool = False) -> Approx | AnyOf:
    """Where the largest element, or NaN, first occurs"""
    return _position_of_largest(x, dim, keepdim)


@operator("reduction", dtypes=NUMBERS, outputs=position_output, draw=draw_one_axis)
def argmin(x: Approx, *, dim: int | None = None, keepdim: bool = False) -> Approx | AnyOf:
    """Where the smallest element, or NaN, first occurs"""
    return _position_of_largest(-x if x.is_real else ~x, dim, keepdim)


def draw_along_axis(d: Draw) -> Call:
    x = d.tensor(d.shape())
    return d.call(x, dim=d.axis(x.ndim))


def cumsum_output(x: Tensor, *, dim: int) -> Output:
    axes_of(dim, x.ndim)
    return Output(accumulated(x.dtype), x.shape)


@operator(
    "reduction", dtypes=EVERY, outputs=cumsum_output, draw=draw_along_axis, cut=beside_dim, complex=LINEAR
)
def cumsum(x: Approx, *, dim: int) -> Approx:
    """Running sums along an axis"""
    terms = sums.count(x, axes_of(dim, x.ndim))
    return sums.linear(lambda array: np.cumsum(array, dim).reshape(x.shape), x, terms)
