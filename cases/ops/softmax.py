"""Softmax and its relatives."""

from cases import maths, sums
from cases.approx import Approx
from cases.case import Tensor
from cases.draw import Call, Draw
from cases.registry import operator
from cases.shapes import Output, axes_of, axis_of


def draw_along_axis(d: Draw) -> Call:
    x = d.tensor(d.shape())
    return d.call(x, dim=d.axis(x.ndim))


def along_axis_output(x: Tensor, *, dim: int) -> Output:
    axis_of(dim, x.ndim)
    return Output(x.dtype, x.shape)


@operator("activation", outputs=along_axis_output, draw=draw_along_axis)
def softmax(x: Approx, *, dim: int) -> Approx:
    """exp(x) / sum(exp(x)) along an axis"""
    axes = axes_of(dim, x.ndim)
    powers = maths.exp(x - sums.largest(x, axes, keepdims=True))
    return powers / sums.total(powers, axes, keepdims=True)
