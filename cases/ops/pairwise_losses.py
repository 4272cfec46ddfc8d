"""Losses over all pairs: of points from two sets, and of a sample's classes."""

import numpy as np

from cases import maths, sums
from cases.approx import Approx
from cases.case import Tensor
from cases.draw import Call, Draw
from cases.dtypes import Array
from cases.errors import require
from cases.ops.norm import require_alike
from cases.ops.reduction import position_of_largest
from cases.ops.row_losses import Reduction
from cases.registry import operator
from cases.shapes import Output
from cases.target import AnyOf


def draw_point_sets(d: Draw) -> Call:
    batch, points = d.shape(2, 2, most=min(d.most // 2, 1200))
    return d.call(d.tensor([2, batch, points]), d.plain([2, batch, points]))


def point_sets_outputs(first: Tensor, second: Tensor) -> list[Output]:
    require_alike(first, second)
    require(first.ndim == 3 and first.shape[0] == 2, "the points must be [2, batch, count]")
    return [Output(dtype, first.shape[1:]) for dtype in (first.dtype, first.dtype, "int32", "int32")]


@operator(
    "loss",
    outputs=point_sets_outputs,
    draw=draw_point_sets,
    work=lambda first, _: first.size * first.shape[-1] // 2,
    without=("limits",),
)
def chamfer_distance(first: Approx, second: Approx) -> list[Approx | AnyOf]:
    """For each point of two sets in the plane, the squared distance to the other's nearest, and its index"""
    if not first.size:
        nothing: Array = np.zeros(first.shape[1:], np.int64)
        return [first[0], first[0], first.like(nothing), first.like(nothing)]
    across, up = (first[plane, :, :, None] - second[plane, :, None, :] for plane in range(2))
    squares = across * across + up * up
    nearest = [position_of_largest(-squares, axis, False) for axis in (2, 1)]
    return [sums.smallest(squares, 2), sums.smallest(squares, 1), *nearest]


def draw_multilabel(d: Draw) -> Call:
    x = d.tensor(d.shape(1, 2, most=min(d.most, 1200)))
    classes = x.shape[-1]
    return d.call(x, Tensor("int64", x.shape, range=(-1, d.choice((classes - 1, min(classes - 1, 4))))))


def multilabel_output(x: Tensor, target: Tensor, *, reduction: str) -> Output:
    require(
        x.ndim in (1, 2) and x.shape[-1], "x must be [classes] or [samples, classes], with at least one class"
    )
    require(
        target.shape == x.shape and target.dtype in ("int64", "int32"), "target must be indices shaped as x"
    )
    return Output(x.dtype, x.shape[:-1] if reduction == "none" else ())


@operator(
    "loss",
    outputs=multilabel_output,
    draw=draw_multilabel,
    work=lambda x, _, **__: x.size * x.shape[-1],
    without=("special", "limits"),
)
def multilabel_margin_loss(x: Approx, target: Approx, *, reduction: Reduction = "mean") -> Approx:
    """The hinge loss between each of a sample's classes, listed up to a -1, and each other class"""
    classes, listed = x.shape[-1], target.value
    require(((listed >= -1) & (listed < classes)).all(), "a target is neither a class nor -1")
    counts = np.logical_and.accumulate(listed >= 0, -1)[..., None]
    is_target = (counts & (listed[..., None] == np.arange(classes))).any(-2, keepdims=True)
    scores = x.moved(lambda array: np.take_along_axis(array, np.maximum(listed, 0), -1))
    margins = 1 - scores[..., None] + x[..., None, :]
    hinges = maths.where(
        x.like(counts & ~is_target & ~np.isnan(margins.value)), maths.maximum(margins, 0), 0.0
    )
    losses = sums.total(hinges, (-2, -1)) / classes
    return losses if reduction == "none" else sums.mean(losses) if reduction == "mean" else sums.total(losses)
