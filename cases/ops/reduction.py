"""Reductions over any set of axes."""

from cases import sums
from cases.approx import Approx
from cases.case import Tensor
from cases.draw import Call, Draw
from cases.dtypes import EVERY, is_float
from cases.errors import require
from cases.registry import operator
from cases.shapes import Output, axes_of, reduced

Dims = int | list[int] | None


def draw_reduction(d: Draw) -> Call:
    x = d.tensor(d.shape())
    if d.chance(0.1):
        return d.call(x, keepdim=False)
    return d.call(x, dim=d.axis(x.ndim) if d.chance(0.6) else d.axes(x.ndim))


def sum_output(x: Tensor, *, dim: Dims, keepdim: bool) -> Output:
    return Output(x.dtype if is_float(x.dtype) else "int64", reduced(x.shape, axes_of(dim, x.ndim), keepdim))


def extreme_output(x: Tensor, *, dim: Dims, keepdim: bool) -> Output:
    axes = axes_of(dim, x.ndim)
    require(all(x.shape[axis] for axis in axes), "an axis of length zero has no extreme")
    return Output(x.dtype, reduced(x.shape, axes, keepdim))


@operator("reduction", dtypes=EVERY, outputs=sum_output, draw=draw_reduction)
def sum_(x: Approx, *, dim: Dims = None, keepdim: bool = False) -> Approx:
    """The sum over the given axes"""
    return sums.total(x, axes_of(dim, x.ndim), keepdim)


@operator("reduction", dtypes=EVERY, outputs=extreme_output, draw=draw_reduction)
def amax(x: Approx, *, dim: Dims = None, keepdim: bool = False) -> Approx:
    """The largest element over the given axes"""
    return sums.largest(x, axes_of(dim, x.ndim), keepdim)
