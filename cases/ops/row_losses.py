"""Losses over a row of class scores, and their gradients."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np

from cases.defining.draw import Call, Draw, Typical
from cases.defining.registry import operator
from cases.dtypes import CHIP_FLOATS, is_float
from cases.errors import NotCoveredError, require
from cases.ops.norm import require_alike, require_parameters
from cases.ops.softmax import log_shares, log_softmax, softmax
from cases.references import maths, sums
from cases.references.approx import Approx
from cases.shapes import Output, reduced
from cases.tensor import Shape, Tensor

Reduction = Literal["none", "mean", "sum"]
SMOOTHING = {"label_smoothing": (0.0, 0.0, 0.1, 0.6)}
WEIGHTS = Typical((0.1, 2))


def _class_axis(rank: int) -> int:
    return min(rank - 1, 1)


def _samples(x: Tensor, target: Tensor, weight: Tensor | None = None) -> Shape:
    """Checks scores, class indices and class weights, and gives the shape of the samples."""
    require(x.ndim and x.shape[_class_axis(x.ndim)], "x must have an axis of classes, with at least one")
    samples = reduced(x.shape, [_class_axis(x.ndim)], False)
    require(target.dtype in ("int64", "int32", "uint8"), "target must hold class indices")
    require(target.shape == samples, "target must have the shape of x without the classes")
    require_parameters((x.shape[_class_axis(x.ndim)],), weight)
    return samples


def _draw_classes(d: Draw, x: Tensor) -> tuple[Tensor, Tensor | None, int]:
    """A target, a weight and an index to ignore."""
    axis = _class_axis(x.ndim)
    target = d.indices(reduced(x.shape, [axis], False), x.shape[axis])
    ignored = d.choice((-100, -100, -100, -1, 255, 0, 1))
    if d.chance(0.6):  # as padding is marked
        target = replace(target, include=(*target.include[:1], *[ignored] * min(target.size // 3 + 1, 8)))
    return target, d.optional(d.plain([x.shape[axis]], within=WEIGHTS)), ignored


def draw_class_loss(d: Draw, max_rank: int = 8) -> Call:
    x = d.tensor(d.shape(1, max_rank))
    target, weight, ignored = _draw_classes(d, x)
    return d.call(x, target, weight, ignore_index=ignored)


def class_loss_output(
    x: Tensor, target: Tensor, weight: Tensor | None, *, reduction: str, **_: float
) -> Output:
    samples = _samples(x, target, weight)
    return Output(x.dtype, samples if reduction == "none" else ())


class Labels:
    """The targets of some scores. Every array keeps the axis of classes, so that it broadcasts over them."""

    def __init__(self, x: Approx, target: Approx, weight: Approx | None, ignore_index: int | None) -> None:
        self.axis = _class_axis(x.ndim)
        classes, given = x.shape[self.axis], np.expand_dims(target.value, self.axis)
        along = [classes if axis == self.axis else 1 for axis in range(x.ndim)]
        self.kept = x.like(np.ones(given.shape, bool) if ignore_index is None else given != ignore_index)
        self._index = np.where(self.kept.value, given, 0)
        require(((self._index >= 0) & (self._index < classes)).all(), "a target is not a class")
        self.chosen = x.like(np.arange(classes).reshape(along) == given) & self.kept
        self.class_weights = x.like(np.ones(along)) if weight is None else weight.reshape(along)
        self.weights = self.of_kept(self.pick(self.class_weights.broadcast_to(x.shape)))

    def pick(self, scores: Approx) -> Approx:
        return scores.moved(lambda array: np.take_along_axis(array, self._index, self.axis))

    def surprise(self, scores: Approx) -> Approx:
        return -log_shares(scores, [self.axis], self.pick(scores))

    def of_kept(self, values: Approx) -> Approx:
        return maths.where(self.kept, values, 0.0)

    def reduce(self, losses: Approx, reduction: Reduction) -> Approx:
        losses = self.of_kept(losses)
        if reduction == "none":
            return losses.moved(lambda array: array.squeeze(self.axis))
        if reduction == "mean" and not self.kept.value.any():
            return losses.like(np.asarray(np.nan))
        return sums.total(losses) / sums.total(self.weights) if reduction == "mean" else sums.total(losses)

    def spread(self, grad_output: Approx, reduction: Reduction) -> Approx:
        return grad_output.reshape(self.kept.shape if reduction == "none" else ())


@operator("loss", outputs=class_loss_output, draw=draw_class_loss)
def nll_loss(
    x: Approx,
    target: Approx,
    weight: Approx | None = None,
    *,
    ignore_index: int = -100,
    reduction: Reduction = "mean",
) -> Approx:
    """-weight[target] * x[target]; the mean is weighted"""
    labels = Labels(x, target, weight, ignore_index)
    return labels.reduce(-labels.pick(x) * labels.weights, reduction)


def with_total_weight(x: Tensor, *others: Any, reduction: str, **_: int) -> list[Output]:
    if x.ndim > 2:
        raise NotCoveredError("nll_loss_forward takes one sample or a batch of them, not images")
    return [class_loss_output(x, *others, reduction=reduction), Output(x.dtype, ())]


@operator("loss", outputs=with_total_weight, draw=lambda d: draw_class_loss(d, max_rank=2))
def nll_loss_forward(
    x: Approx,
    target: Approx,
    weight: Approx | None = None,
    *,
    ignore_index: int = -100,
    reduction: Reduction = "mean",
) -> list[Approx]:
    """nll_loss, and the sum of the targets' weights, which is 0 if a batch is not reduced"""
    loss = nll_loss(x, target, weight, ignore_index=ignore_index, reduction=reduction)
    weights = sums.total(Labels(x, target, weight, ignore_index).weights)
    return [loss, x.like(np.zeros(())) if reduction == "none" and x.ndim > 1 else weights]


def cross_entropy_output(
    x: Tensor, target: Tensor, weight: Tensor | None, *, reduction: str, label_smoothing: float, **_: int
) -> Output:
    if is_float(target.dtype) and target.shape == x.shape:
        raise NotCoveredError("the farm has no reference for cross_entropy with probabilities as targets")
    require(0 <= label_smoothing <= 1, "label_smoothing must be between 0 and 1")
    return class_loss_output(x, target, weight, reduction=reduction)


@operator("loss", outputs=cross_entropy_output, draw=draw_class_loss, choices=SMOOTHING)
def cross_entropy(
    x: Approx,
    target: Approx,
    weight: Approx | None = None,
    *,
    ignore_index: int = -100,
    reduction: Reduction = "mean",
    label_smoothing: float = 0.0,
) -> Approx:
    """nll_loss of log_softmax, with a share of each target spread over all classes"""
    labels = Labels(x, target, weight, ignore_index)
    losses = labels.surprise(x) * labels.weights
    if label_smoothing:
        surprise = -log_softmax(x, dim=labels.axis)
        everywhere = sums.mean(surprise * labels.class_weights, labels.axis, keepdims=True)
        losses = losses * (1 - label_smoothing) + everywhere * label_smoothing
    return labels.reduce(losses, reduction)


@operator(
    "loss",
    outputs=lambda x, *others, **attrs: [cross_entropy_output(x, *others, **attrs), Output(x.dtype, x.shape)],
    draw=draw_class_loss,
    choices=SMOOTHING,
)
def cross_entropy_with_log_probs(
    x: Approx,
    target: Approx,
    weight: Approx | None = None,
    *,
    ignore_index: int = -100,
    reduction: Reduction = "mean",
    label_smoothing: float = 0.0,
) -> list[Approx]:
    """cross_entropy, and the log_softmax that its gradient needs"""
    loss = cross_entropy(
        x, target, weight, ignore_index=ignore_index, reduction=reduction, label_smoothing=label_smoothing
    )
    return [loss, log_softmax(x, dim=min(x.ndim - 1, 1))]


def draw_class_gradient(d: Draw) -> Call:
    x, reduction = d.plain(d.shape(min_rank=1), within=(-8, 0)), d.choice(("none", "mean", "sum"))
    target, weight, ignored = _draw_classes(d, x)
    inputs = [
        d.tensor(target.shape if reduction == "none" else ()),
        x,
        target,
        weight,
        d.plain((), None, WEIGHTS),
    ]
    return d.call(*inputs[: len(d.spec.inputs)], reduction=reduction, ignore_index=ignored)


def class_gradient_output(
    grad_output: Tensor,
    x: Tensor,
    target: Tensor,
    weight: Tensor | None,
    *scalars: Tensor,
    reduction: str,
    **_: float,
) -> Output:
    require_parameters(class_loss_output(x, target, weight, reduction=reduction).shape or (), grad_output)
    require_parameters((), *scalars)
    return Output(x.dtype, x.shape)


@operator("loss", outputs=class_gradient_output, draw=draw_class_gradient)
def nll_loss_backward(
    grad_output: Approx,
    x: Approx,
    target: Approx,
    weight: Approx | None,
    total_weight: Approx,
    *,
    reduction: Reduction = "mean",
    ignore_index: int = -100,
) -> Approx:
    """The gradient of nll_loss, given the sum of the targets' weights"""
    labels = Labels(x, target, weight, ignore_index)
    grad = labels.spread(grad_output, reduction)
    grad = (grad / total_weight).stored(x.dtype) if reduction == "mean" else grad  # as PyTorch keeps it
    return maths.where(labels.chosen, -grad * labels.weights, 0.0)


@operator("loss", outputs=class_gradient_output, draw=draw_class_gradient, choices=SMOOTHING)
def cross_entropy_backward(
    grad_output: Approx,
    log_probs: Approx,
    target: Approx,
    weight: Approx | None = None,
    *,
    reduction: Reduction = "mean",
    ignore_index: int = -100,
    label_smoothing: float = 0.0,
) -> Approx:
    """The gradient of cross_entropy, from the log_softmax of its scores"""
    labels, probabilities = Labels(log_probs, target, weight, ignore_index), maths.exp(log_probs)
    slope = (probabilities - labels.chosen) * labels.weights
    if label_smoothing:
        even = labels.class_weights / log_probs.shape[labels.axis]
        slope = slope * (1 - label_smoothing) + (probabilities * sums.total(even) - even) * label_smoothing
    grad = labels.spread(grad_output, reduction)
    grad = grad / sums.total(labels.weights) if reduction == "mean" else grad
    return labels.of_kept(grad * slope)


def _loss_and_gradient(x: Tensor) -> list[Output]:
    require(x.ndim == 2 and x.shape[1], "x must be [samples, classes], with at least one class")
    return [Output(x.dtype, x.shape[:1]), Output(x.dtype, x.shape)]


def draw_soft_labels(d: Draw) -> Call:
    x = d.tensor(d.shape(2, 2))
    return d.call(x, d.plain(x.shape, within=(0.01, 1)))


def soft_labels_outputs(x: Tensor, labels: Tensor) -> list[Output]:
    require_alike(x, labels)
    return _loss_and_gradient(x)


@operator("loss", outputs=soft_labels_outputs, draw=draw_soft_labels)
def softmax_cross_entropy_with_logits(x: Approx, labels: Approx) -> list[Approx]:
    """-sum(labels * log_softmax(x)) for each row, and softmax(x) - labels"""
    return [-sums.total(labels * log_softmax(x, dim=1), 1), softmax(x, dim=1) - labels]


def draw_sparse_labels(d: Draw) -> Call:
    x = d.tensor(d.shape(2, 2))
    return d.call(x, d.indices(x.shape[:1], x.shape[1], d.choice(("int64", "int32"))))


def sparse_labels_outputs(x: Tensor, target: Tensor) -> list[Output]:
    _samples(x, target)
    return _loss_and_gradient(x)


@operator("loss", outputs=sparse_labels_outputs, draw=draw_sparse_labels)
def sparse_softmax_cross_entropy_with_logits(x: Approx, target: Approx) -> list[Approx]:
    """-log_softmax(x)[target] for each row, and its gradient"""
    labels = Labels(x, target, None, None)
    return [labels.reduce(labels.surprise(x), "none"), softmax(x, dim=1) - labels.chosen]


def draw_max_sum(d: Draw) -> Call:
    logits = d.tensor(d.shape(2, 2), usual=(-5, 5), within=(-60, 60))
    return d.call(
        *[d.plain(logits.shape[:1], "float32", span) for span in ((-5, 5), (1, 9), (-5, 0))], logits
    )


def max_sum_outputs(top: Tensor, sum_exp: Tensor, predicted: Tensor, logits: Tensor | None) -> list[Output]:
    require(top.ndim == 1, "logits_max must have one element for each row")
    require_alike(top, sum_exp, predicted)
    if logits is None:
        return [Output(top.dtype, top.shape)]
    require(logits.ndim == 2 and logits.shape[:1] == top.shape, "logits must have a row for each maximum")
    return [Output(top.dtype, top.shape), Output(top.dtype, logits.shape)]


@operator("loss", outputs=max_sum_outputs, draw=draw_max_sum, data=3, dtypes=CHIP_FLOATS)
def fused_cross_entropy_with_max_sum(
    logits_max: Approx, sum_exp: Approx, predicted: Approx, logits: Approx | None = None
) -> list[Approx]:
    """The loss, and the softmax of any logits, from each row's maximum and sum over all devices"""
    loss = maths.log(sum_exp) - predicted
    return [loss] if logits is None else [loss, maths.exp(logits - logits_max[:, None]) / sum_exp[:, None]]
