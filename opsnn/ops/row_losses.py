"""Losses over a row of class scores, and their gradients.

A target picks its class by comparison with each position, so one that is no class picks nothing.
"""

from npu import DType, float32, int32, int64, uint8
from opsnn.checks import require, require_alike, require_dtype, require_shaped
from opsnn.context import Context
from opsnn.dtypes import FLOATS
from opsnn.elementwise import Formula, Value, map_elements, same, scaled, where
from opsnn.ops.exponential import log1p
from opsnn.ops.softmax import log_probabilities, log_softmax
from opsnn.rearrange import constant
from opsnn.registry import operator
from opsnn.rowwise import LENGTH, POSITION, LossReduction, largest, map_rows, mean, reduce_rows, total
from opsnn.tensor import Tensor, along


class Classes:
    """A checked target and class weights, as views that broadcast over the scores."""

    def __init__(self, x: Tensor, target: Tensor, weight: Tensor | None = None) -> None:
        require_dtype(x, "x", FLOATS)
        require_dtype(target, "target", (int64, int32, uint8))
        axis = min(x.ndim - 1, 1)
        require(x.ndim and x.shape[axis], f"x must have at least one class, not {x}")
        before, after = x.shape[:axis], x.shape[axis + 1 :]
        require(target.shape == before + after, f"target must have the shape of {x} without the classes")
        require_shaped([x.shape[axis]], weight=weight)
        self.axes = [axis]
        self.samples = target.shape
        self.target = target.reshape(*before, 1, *after)
        self.weight = weight and along(weight, axis, x.ndim)

    def gradient(self, grad_output: Tensor, reduction: LossReduction) -> Tensor:
        require_shaped(self.samples if reduction == "none" else (), grad_output=grad_output)
        return grad_output.reshape(*self.target.shape) if reduction == "none" else grad_output


def _picked(x: Value, target: Value) -> Value:
    return total(where(target == POSITION, x, 0.0))


def _weight_of(target: Value, weight: Value | None, *, ignored: int) -> Value:
    return where(target != ignored, 1.0 if weight is None else _picked(weight, target), 0.0)


def _sample_losses(
    x: Value,
    target: Value,
    weight: Value | None,
    *,
    scores: Formula,
    ignored: int,
    smoothing: float,
    weighed: bool,
) -> list[Value]:
    """Each sample's loss, and if it is `weighed` for a mean, its weight."""
    weighted = scaled(scores(x), weight)
    gain = _picked(weighted, target)
    if smoothing:
        gain = gain * (1 - smoothing) + mean(weighted) * smoothing
    loss = where(target != ignored, -gain, 0.0)
    return [loss, _weight_of(target, weight, ignored=ignored)] if weighed else [loss]


def _overall(losses: Value, weights: Value | None = None) -> Value:
    return total(losses) if weights is None else total(losses) / total(weights)


def _class_loss(
    ctx: Context, x: Tensor, classes: Classes, reduction: LossReduction, **attrs: object
) -> Tensor:
    dtypes = {"none": [x.dtype], "sum": [float32], "mean": [float32] * 2}[reduction]
    inputs, weighed = [x, classes.target, classes.weight], reduction == "mean"
    samples = map_rows(ctx, _sample_losses, inputs, classes.axes, (), dtypes, weighed=weighed, **attrs)
    if reduction == "none":
        return samples[0].reshape(*classes.samples)
    return reduce_rows(ctx, _overall, samples, range(x.ndim), x.dtype)


@operator()
def nll_loss(
    ctx: Context,
    x: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    *,
    ignore_index: int = -100,
    reduction: LossReduction = "mean",
) -> Tensor:
    classes = Classes(x, target, weight)
    return _class_loss(ctx, x, classes, reduction, scores=same, ignored=ignore_index, smoothing=0)


def _total_weight(ctx: Context, classes: Classes, ignored: int, dtype: DType) -> Tensor:
    weights = reduce_rows(
        ctx, _weight_of, [classes.target, classes.weight], classes.axes, float32, ignored=ignored
    )
    return reduce_rows(ctx, total, [weights], range(weights.ndim), dtype)


@operator()
def nll_loss_forward(
    ctx: Context,
    x: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    *,
    ignore_index: int = -100,
    reduction: LossReduction = "mean",
) -> list[Tensor]:
    loss = nll_loss(ctx, x, target, weight, ignore_index=ignore_index, reduction=reduction)
    if reduction == "none" and x.ndim > 1:  # PyTorch then adds up no weights
        return [loss, constant(ctx, 0, x.dtype)]
    return [loss, _total_weight(ctx, Classes(x, target, weight), ignore_index, x.dtype)]


@operator()
def cross_entropy(
    ctx: Context,
    x: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    *,
    ignore_index: int = -100,
    reduction: LossReduction = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    if target.dtype.is_float and target.shape == x.shape:
        raise NotImplementedError("cross_entropy takes class indices as targets, not probabilities")
    require(0 <= label_smoothing <= 1, f"label_smoothing must lie between 0 and 1, not {label_smoothing}")
    attrs = {"scores": log_probabilities, "ignored": ignore_index, "smoothing": label_smoothing}
    return _class_loss(ctx, x, Classes(x, target, weight), reduction, **attrs)


@operator()
def cross_entropy_with_log_probs(
    ctx: Context,
    x: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    *,
    ignore_index: int = -100,
    reduction: LossReduction = "mean",
    label_smoothing: float = 0.0,
) -> list[Tensor]:
    loss = cross_entropy(
        ctx,
        x,
        target,
        weight,
        ignore_index=ignore_index,
        reduction=reduction,
        label_smoothing=label_smoothing,
    )
    return [loss, log_softmax(ctx, x, dim=min(x.ndim - 1, 1))]


def _nll_gradient(
    _x: Value, grad: Value, target: Value, weight: Value | None, divisor: Value | None, *, ignored: int
) -> Value:
    slope = -grad if divisor is None else -grad / divisor
    return where((target == POSITION) & (target != ignored), scaled(slope, weight), 0.0)


@operator()
def nll_loss_backward(
    ctx: Context,
    grad_output: Tensor,
    x: Tensor,
    target: Tensor,
    weight: Tensor | None,
    total_weight: Tensor,
    *,
    reduction: LossReduction = "mean",
    ignore_index: int = -100,
) -> list[Tensor]:
    classes = Classes(x, target, weight)
    require_shaped((), total_weight=total_weight)
    divisor = total_weight if reduction == "mean" else None
    inputs = [x, classes.gradient(grad_output, reduction), classes.target, classes.weight, divisor]
    return map_rows(ctx, _nll_gradient, inputs, classes.axes, [x.dtype], ignored=ignore_index)


def _cross_entropy_gradient(
    logs: Value,
    grad: Value,
    target: Value,
    weight: Value | None,
    divisor: Value | None,
    *,
    ignored: int,
    smoothing: float,
) -> Value:
    chances = logs.exp()
    slope = where(target == POSITION, chances - 1, chances) * _weight_of(target, weight, ignored=ignored)
    if smoothing:
        even = chances - 1 / LENGTH if weight is None else chances * mean(weight) - weight / LENGTH
        slope = slope * (1 - smoothing) + even * smoothing
    return where(target != ignored, slope * (grad if divisor is None else grad / divisor), 0.0)


@operator()
def cross_entropy_backward(
    ctx: Context,
    grad_output: Tensor,
    log_probs: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    *,
    reduction: LossReduction = "mean",
    ignore_index: int = -100,
    label_smoothing: float = 0.0,
) -> list[Tensor]:
    classes = Classes(log_probs, target, weight)
    grad = classes.gradient(grad_output, reduction)
    divisor = _total_weight(ctx, classes, ignore_index, float32) if reduction == "mean" else None
    inputs, dtypes = [log_probs, grad, classes.target, classes.weight, divisor], [log_probs.dtype]
    attrs = {"ignored": ignore_index, "smoothing": label_smoothing}
    return map_rows(ctx, _cross_entropy_gradient, inputs, classes.axes, dtypes, (), **attrs)


def _gradient_and_loss(x: Value, labels: Value) -> list[Value]:
    """`labels` are a row of probabilities, or the index of a class."""
    shifted = x - largest(x)
    powers = shifted.exp()
    mass = total(powers)
    chances = powers * (1 / mass)
    if labels.is_float:
        return [chances - labels, -total((shifted - mass.log()) * labels)]
    # A chance near 1 has lost the digits that the sum of the other chances still has.
    others = total(where(labels == POSITION, 0.0, powers)) / mass
    is_likely = others < 0.5
    slope = where(labels == POSITION, where(is_likely, -others, chances - 1), chances)
    return [slope, where(is_likely, -log1p(-others), mass.log() - _picked(shifted, labels))]


def _with_logits(ctx: Context, x: Tensor, labels: Tensor) -> list[Tensor]:
    require(x.ndim == 2 and x.shape[1], f"x must be [samples, classes] with at least one class, not {x}")
    gradient, loss = map_rows(ctx, _gradient_and_loss, [x, labels], [1], [x.dtype], [x.dtype])
    return [loss.reshape(x.shape[0]), gradient]


@operator()
def softmax_cross_entropy_with_logits(ctx: Context, x: Tensor, labels: Tensor) -> list[Tensor]:
    require_alike(x=x, labels=labels)
    return _with_logits(ctx, x, labels)


@operator()
def sparse_softmax_cross_entropy_with_logits(ctx: Context, x: Tensor, target: Tensor) -> list[Tensor]:
    return _with_logits(ctx, x, Classes(x, target).target)


def _shared_loss(mass: Value, predicted: Value) -> Value:
    return mass.log() - predicted


def _shared_softmax(logits: Value, top: Value, mass: Value, predicted: Value) -> list[Value]:
    return [(logits - top).exp() / mass, _shared_loss(mass, predicted)]


@operator()
def fused_cross_entropy_with_max_sum(
    ctx: Context, logits_max: Tensor, sum_exp: Tensor, predicted: Tensor, logits: Tensor | None = None
) -> list[Tensor]:
    require(logits_max.ndim == 1, f"logits_max must have one element for each row, not {logits_max}")
    require_alike(logits_max=logits_max, sum_exp=sum_exp, predicted=predicted)
    rows, dtypes = logits_max.size, [logits_max.dtype]
    if logits is None:
        return [map_elements(ctx, _shared_loss, [sum_exp, predicted], logits_max.dtype)]
    require_dtype(logits, "logits", FLOATS)
    require(logits.ndim == 2 and logits.shape[0] == rows, f"logits must be [{rows}, classes], not {logits}")
    per_row = [each.reshape(rows, 1) for each in (logits_max, sum_exp, predicted)]
    chances, loss = map_rows(ctx, _shared_softmax, [logits, *per_row], [1], dtypes, dtypes)
    return [loss.reshape(rows), chances]
