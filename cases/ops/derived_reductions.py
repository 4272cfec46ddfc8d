"""Reductions that count, skip elements, or give two results."""

import numpy as np

from cases.defining.draw import Call, Draw
from cases.defining.registry import operator
from cases.dtypes import EVERY, NUMBERS
from cases.errors import NotCoveredError
from cases.ops import order, reduction
from cases.ops.logic import isnan, logical_not
from cases.ops.reduction import CORRECTIONS, Dims, draw_one_axis, draw_reduction
from cases.references import maths, sums
from cases.references.approx import Approx
from cases.shapes import Output, axes_of, reduced
from cases.target import AnyOf
from cases.tensor import Tensor


def _draw_truths(d: Draw) -> Call:
    """Often all elements but a few are alike, or every row would give the same answer."""
    (x,), attrs = draw_reduction(d)
    if d.cell.values == "ordinary" and d.chance(0.7):
        assert isinstance(x, Tensor)
        usual = d.choice((0, 1))
        x = Tensor(x.dtype, x.shape, range=(usual, usual), include=(1 - usual,) * d.choice((0, 1, 3)))
    return d.call(x, **attrs)


def _truth_output(x: Tensor, *, dim: Dims, keepdim: bool) -> Output:
    if dim == []:
        raise NotCoveredError("libraries differ on an empty list of axes")
    return Output("uint8" if x.dtype == "uint8" else "bool", reduced(x.shape, axes_of(dim, x.ndim), keepdim))


@operator("reduction", dtypes=EVERY, outputs=_truth_output, draw=_draw_truths)
def any_(x: Approx, *, dim: Dims = None, keepdim: bool = False) -> Approx:
    """Whether some element over the given axes is not zero"""
    return reduction.sum_(~logical_not(x), dim=dim, keepdim=keepdim) > 0


@operator("reduction", dtypes=EVERY, outputs=_truth_output, draw=_draw_truths)
def all_(x: Approx, *, dim: Dims = None, keepdim: bool = False) -> Approx:
    """Whether no element over the given axes is zero"""
    return ~any_(logical_not(x), dim=dim, keepdim=keepdim)


@operator("reduction", outputs=reduction.real_output, draw=draw_reduction)
def nansum(x: Approx, *, dim: Dims = None, keepdim: bool = False) -> Approx:
    """The sum of the elements that are not NaN"""
    return reduction.sum_(maths.where(isnan(x), 0.0, x), dim=dim, keepdim=keepdim)


def _both_extremes(x: Tensor, *, dim: int | None, keepdim: bool) -> list[Output]:
    return [reduction.extreme_output(x, dim=dim, keepdim=keepdim)] * 2


@operator("reduction", dtypes=EVERY, outputs=_both_extremes, draw=draw_one_axis)
def aminmax(x: Approx, *, dim: int | None = None, keepdim: bool = False) -> list[Approx]:
    """The smallest and the largest element"""
    axes = axes_of(dim, x.ndim)
    return [sums.smallest(x, axes, keepdim), sums.largest(x, axes, keepdim)]


def _extreme_outputs(x: Tensor, *, dim: int | None, keepdim: bool) -> list[Output]:
    if dim is None and keepdim:
        raise NotCoveredError("keepdim without dim")
    value = reduction.extreme_output(x, dim=dim, keepdim=keepdim)
    return [value] if dim is None else [value, Output("int64", value.shape)]


@operator("reduction", dtypes=NUMBERS, outputs=_extreme_outputs, draw=draw_one_axis)
def max_(x: Approx, *, dim: int | None = None, keepdim: bool = False) -> list[Approx | AnyOf]:
    """The largest element; along an axis also where it first occurs"""
    value = reduction.amax(x, dim=dim, keepdim=keepdim)
    return [value] if dim is None else [value, reduction.argmax(x, dim=dim, keepdim=keepdim)]


@operator("reduction", dtypes=NUMBERS, outputs=_extreme_outputs, draw=draw_one_axis)
def min_(x: Approx, *, dim: int | None = None, keepdim: bool = False) -> list[Approx | AnyOf]:
    """The smallest element; along an axis also where it first occurs"""
    value = reduction.amin(x, dim=dim, keepdim=keepdim)
    return [value] if dim is None else [value, reduction.argmin(x, dim=dim, keepdim=keepdim)]


def _moments_outputs(x: Tensor, *, dim: Dims, keepdim: bool, correction: float) -> list[Output]:
    return [reduction.real_output(x, dim=dim, keepdim=keepdim)] * 2


@operator("reduction", outputs=_moments_outputs, draw=draw_reduction, choices=CORRECTIONS)
def var_mean(x: Approx, *, dim: Dims = None, correction: float = 1, keepdim: bool = False) -> list[Approx]:
    """var and mean"""
    mean = reduction.mean(x, dim=dim, keepdim=keepdim)
    # Welford's running mean turns an infinity into NaN, and a sum does not.
    mean = mean.undefined(np.isinf(mean.value))
    return [reduction.var(x, dim=dim, correction=correction, keepdim=keepdim), mean]


@operator("reduction", outputs=_moments_outputs, draw=draw_reduction, choices=CORRECTIONS)
def std_mean(x: Approx, *, dim: Dims = None, correction: float = 1, keepdim: bool = False) -> list[Approx]:
    """std and mean"""
    variance, mean = var_mean(x, dim=dim, correction=correction, keepdim=keepdim)
    return [maths.sqrt(variance), mean]


@operator(
    "indexing",
    dtypes=NUMBERS,
    outputs=lambda x, **attrs: order.sort_outputs(x, **attrs)[1],
    draw=order.draw_sort,
)
def argsort(x: Approx, *, dim: int = -1, descending: bool = False, stable: bool = False) -> Approx | AnyOf:
    """The places of the elements along an axis, in order"""
    return order.sort(x, dim=dim, descending=descending, stable=stable)[1]
