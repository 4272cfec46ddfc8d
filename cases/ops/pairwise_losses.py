"""Losses over all pairs: of points from two sets, and of a sample's classes."""

import math

import numpy as np

from cases.defining.draw import Call, Draw
from cases.defining.registry import operator
from cases.dtypes import Array
from cases.errors import require
from cases.ops.norm import require_alike
from cases.ops.row_losses import Reduction
from cases.references import maths, sums
from cases.references.approx import Approx
from cases.references.tiles import piece_count, stretches
from cases.shapes import Output, same_dtype
from cases.target import AnyOf
from cases.tensor import Shape, Tensor

_MOST_PAIRS = 1_500_000


def _stretches(extent: int, pairs_each: int) -> list[slice]:
    """Pieces of an axis, so that memory grows with the inputs and not with their pairs."""
    return stretches(extent, piece_count(extent * pairs_each)) if extent else []


def _nearest(own: Approx, others: Approx) -> tuple[Approx, AnyOf]:
    """The first nearest point, or another that rounding could make the nearest."""
    index = np.zeros(own.shape[1:], np.int64)
    for part in _stretches(own.shape[2], index.size):
        index[:, part] = np.square(own.value[:, :, part, None] - others.value[:, :, None]).sum(0).argmin(2)

    def point(at: Array) -> Approx:
        return others.moved(lambda array: np.take_along_axis(array, at[None], 2))

    def distance(at: Array) -> Approx:
        offsets = own - point(at)
        return sums.total(offsets * offsets, 0, exact=False)

    least = distance(index)

    def accepts(actual: Array) -> Array:
        given = np.clip(actual, 0, max(own.shape[2] - 1, 0))
        other, is_twin = distance(given), (point(given).value == point(index).value).all(0)
        may_win = np.isfinite(least.value) & ~(other.value - other.errors > least.value + least.errors)
        right: Array = (actual == index) | ((actual == given) & may_win & ~is_twin)
        return right

    return least, AnyOf(own.like(index), accepts)


def _draw_short_rows(d: Draw, min_rank: int, most: int) -> Shape:
    """The work grows with the square of a row's length, so a large tensor gets more rows instead."""
    shape = d.shape(min_rank, 2, most=most)
    size = math.prod(shape)
    row = max(_MOST_PAIRS // max(size, 1), 2)
    return shape if shape[-1] <= row else (-(-size // row), row)


def draw_point_sets(d: Draw) -> Call:
    batch, points = _draw_short_rows(d, 2, d.most // (2 if d.wants_giant else 8))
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
    (there, to), (back, fro) = _nearest(first, second), _nearest(second, first)
    return [there, back, to, fro]


def draw_point_gradients(d: Draw) -> Call:
    shape = _draw_short_rows(d, 2, d.most // (2 if d.wants_giant else 8))
    indices = [d.indices(shape, shape[1], "int32") for _ in range(2)]
    return d.call(d.tensor([*shape, 2]), d.plain([*shape, 2]), *indices, d.plain(shape), d.plain(shape))


def point_gradients_outputs(first: Tensor, second: Tensor, *per_point: Tensor) -> list[Output]:
    require_alike(first, second)
    require(first.ndim == 3 and first.shape[2] == 2, "the points must be [batch, count, 2]")
    require(
        all(each.shape == first.shape[:2] for each in per_point), "each point has an index and a gradient"
    )
    require([each.dtype for each in per_point[:2]] == ["int32"] * 2, "the indices must be int32")
    require_alike(*per_point[2:])
    same_dtype(first, per_point[2])
    return [Output(first.dtype, first.shape)] * 2


@operator(
    "loss",
    outputs=point_gradients_outputs,
    draw=draw_point_gradients,
    work=lambda first, *_: first.size * first.shape[1],
)
def chamfer_distance_backward(
    first: Approx, second: Approx, index1: Approx, index2: Approx, grad1: Approx, grad2: Approx
) -> list[Approx]:
    """The gradients of chamfer_distance for both sets of points, here [batch, count, 2]"""
    batch, count = np.arange(first.shape[0])[:, None], first.shape[1]

    def pull(own: Approx, others: Approx, index: Approx, grad: Approx) -> tuple[Approx, Approx]:
        """On each point from its nearest, and on each of the others from all that it is the nearest of."""
        require(((index.value >= 0) & (index.value < count)).all(), "an index names no point")

        def gathered(array: Array) -> Array:
            total = np.zeros(array.shape)
            np.add.at(total, (batch, index.value), array)
            return total

        force = (own - others[batch, index.value]) * grad[..., None] * 2
        return force, sums.linear(gathered, force, count)

    (on_first, to_second), (on_second, to_first) = (
        pull(first, second, index1, grad1),
        pull(second, first, index2, grad2),
    )
    return [on_first - to_first, on_second - to_second]


def draw_multilabel(d: Draw) -> Call:
    x = d.tensor(_draw_short_rows(d, 1, d.most))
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
    nonfinite={"x": (np.inf, -np.inf)},
)
def multilabel_margin_loss(x: Approx, target: Approx, *, reduction: Reduction = "mean") -> Approx:
    """The hinge loss between each of a sample's classes, listed up to a -1, and each other class"""
    classes, listed = x.shape[-1], target.value
    require(((listed >= -1) & (listed < classes)).all(), "a target is neither a class nor -1")
    counts = np.logical_and.accumulate(listed >= 0, -1)
    is_rival = np.ones(x.shape, bool)
    is_rival[(*np.nonzero(counts)[:-1], listed[counts])] = False
    scores = x.moved(lambda array: np.take_along_axis(array, np.maximum(listed, 0), -1))
    parts = []
    for part in _stretches(classes, x.size):
        margins = 1 - scores[..., part, None] + x[..., None, :]
        applies = counts[..., part, None] & is_rival[..., None, :] & ~np.isnan(margins.value)
        parts.append(sums.total(maths.where(x.like(applies), maths.maximum(margins, 0), 0.0), -1))
    losses = sums.total(maths.concatenate(parts, -1), -1) / classes
    if reduction == "mean" and not losses.size:
        return losses.like(np.asarray(np.nan))
    return losses if reduction == "none" else sums.mean(losses) if reduction == "mean" else sums.total(losses)
