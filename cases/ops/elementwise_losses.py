"""Losses that compare a prediction with a target element by element, and their gradients.

Gradients take aten's arguments, but name the reduction by its word, as the losses do.
"""

from collections.abc import Callable, Mapping
from typing import Any, Literal

import numpy as np

from cases.cells.values import NONFINITE
from cases.defining.draw import Call, Draw, Range, Typical
from cases.defining.operands import widened
from cases.defining.registry import operator
from cases.dtypes import promote
from cases.errors import NotCoveredError, require
from cases.ops.activation import log_one_plus_exp
from cases.ops.arithmetic import sign
from cases.ops.norm import affine
from cases.ops.row_losses import Reduction
from cases.references import maths, sums
from cases.references.approx import Approx
from cases.shapes import Output, broadcast, promoted
from cases.tensor import Tensor

BatchReduction = Literal["none", "mean", "sum", "batchmean"]
Reference = Callable[..., Approx]
_UNIT = (0, 1)
_PROBABILITIES = {"x": _UNIT, "target": _UNIT}
_LEAST_LOG, _LEAST_VARIANCE = -100, 1e-12  # where PyTorch cuts binary cross entropy and its gradient off


def _check_widths(beta: float = 0, delta: float = 1, **_: Any) -> None:
    require(beta >= 0, "beta must not be negative")
    require(delta > 0, "delta must be positive")


def _loss_output(x: Tensor, target: Tensor, *weights: Tensor | None, reduction: str, **attrs: Any) -> Output:
    _check_widths(**attrs)
    dtype, shape = promote([x, target]), broadcast(x.shape, target.shape)
    for weight in filter(None, weights):
        require(broadcast(shape, weight.shape) == shape, "a weight must broadcast to the shape of x")
    return Output(dtype, shape if reduction == "none" else ())


def _gradient_output(grad_output: Tensor, x: Tensor, *others: Tensor | None, **_: Any) -> Output:
    return Output(x.dtype, promoted(grad_output, x, *others).shape)


def _loss(within: Mapping[str, Range] | None = None, **options: Any) -> Callable[[Reference], Reference]:
    """A loss, or with a first input `grad_output` its gradient. `within` confines inputs by name."""

    def draw(d: Draw) -> Call:
        shape, reduction = d.shape(), d.choice(d.spec.attr_choices["reduction"])
        inputs: list[Tensor | None] = []
        for parameter in d.spec.inputs:
            if parameter.name == "grad_output":
                inputs.append(d.plain(shape if reduction == "none" else ()))
            elif parameter.required:
                inputs.append(d.tensor(shape, within=(within or {}).get(parameter.name)))
            else:
                inputs.append(d.optional(d.plain(d.broadcastable(shape), within=Typical((0, 3)))))
        return d.call(*inputs, reduction=reduction)

    def register(reference: Reference) -> Reference:
        is_gradient = reference.__name__.endswith("_backward")
        outputs = _gradient_output if is_gradient else _loss_output
        return operator("loss", outputs=outputs, draw=draw, data=int(is_gradient), **options)(reference)

    return register


def _divisor(x: Approx, reduction: BatchReduction) -> int:
    return x.size if reduction == "mean" else x.shape[0] if reduction == "batchmean" and x.ndim else 1


def _reduced(losses: Approx, reduction: BatchReduction, x: Approx) -> Approx:
    """An implementation may keep the losses in the dtype of `x` before it adds them up."""
    if reduction == "none":
        return losses
    # The sum of no losses is exactly zero, so their mean is NaN.
    total = sums.total(losses.stored(x.dtype), exact=False) if losses.size else losses.like(np.zeros(()))
    return total if reduction == "sum" else total / _divisor(losses, reduction)


def _chained(slope: Approx, grad_output: Approx, reduction: BatchReduction, x: Approx) -> Approx:
    divisor = _divisor(x, reduction)
    return slope * grad_output * (1 if divisor <= 1 else x.lift(1 / divisor))


@_loss()
def mse_loss(x: Approx, target: Approx, *, reduction: Reduction = "mean") -> Approx:
    """The squared error"""
    gap = x - target
    return _reduced(gap * gap, reduction, x)


@_loss()
def mse_loss_backward(
    grad_output: Approx, x: Approx, target: Approx, *, reduction: Reduction = "mean"
) -> Approx:
    """The gradient of mse_loss"""
    return _chained((x - target) * 2, grad_output, reduction, x)


@_loss()
def l1_loss(x: Approx, target: Approx, *, reduction: Reduction = "mean") -> Approx:
    """The absolute error"""
    return _reduced(abs(x - target), reduction, x)


@_loss()
def l1_loss_backward(
    grad_output: Approx, x: Approx, target: Approx, *, reduction: Reduction = "mean"
) -> Approx:
    """The gradient of l1_loss"""
    return _chained(sign(_gap(x, target)), grad_output, reduction, x)


def _gap(x: Approx, target: Approx) -> Approx:
    """x - target, which is surely zero for equal inputs."""
    gap = x - target
    equal = (x.value == target.value) & (x.reach + target.reach == 0)
    return gap.like(gap.value, np.where(equal, 0.0, gap.rounding))


def _huber(gap: Approx, width: float) -> Approx:
    """`width` times smooth_l1_loss, without a branch whose sides would differ by rounding."""
    size = abs(gap)
    inner = maths.minimum(size, width)
    return inner * (size - inner * 0.5)


@_loss(choices={"beta": (1.0, 1.0, 0.5, 0.0, 3.0)})
def smooth_l1_loss(x: Approx, target: Approx, *, reduction: Reduction = "mean", beta: float = 1.0) -> Approx:
    """The absolute error less beta / 2, with a parabola within beta of the target"""
    return _reduced(_huber(x - target, beta) / beta if beta else abs(x - target), reduction, x)


@_loss(choices={"beta": (1.0, 1.0, 0.5, 3.0)})
def smooth_l1_loss_backward(
    grad_output: Approx, x: Approx, target: Approx, *, reduction: Reduction = "mean", beta: float
) -> Approx:
    """The gradient of smooth_l1_loss"""
    slope = maths.clamp(x - target, -beta, beta) / beta if beta else sign(_gap(x, target))
    return _chained(slope, grad_output, reduction, x)


@_loss(choices={"delta": (1.0, 0.5, 3.0)})
def huber_loss(x: Approx, target: Approx, *, reduction: Reduction = "mean", delta: float = 1.0) -> Approx:
    """Half the squared error within delta of the target, growing by delta for each unit beyond"""
    return _reduced(_huber(x - target, delta), reduction, x)


@_loss(within=_PROBABILITIES, without=("special",), nonfinite={"weight": NONFINITE})
def binary_cross_entropy(
    x: Approx, target: Approx, weight: Approx | None = None, *, reduction: Reduction = "mean"
) -> Approx:
    """The cross entropy of probabilities, with each logarithm at least -100"""
    if not all(sums.smallest(t).value >= 0 and sums.largest(t).value <= 1 for t in (x, target)):
        raise NotCoveredError("binary_cross_entropy is defined only for x and target between 0 and 1")
    # Libraries take log(1 - x) as well as log1p(-x), so its error near zero is absolute.
    log_rest = maths.log1p(-x).give_or_take(x.precision.ulp)
    miss, hit = (maths.maximum(log, _LEAST_LOG) for log in (log_rest, maths.log(x)))
    return _reduced(affine((target - 1) * miss - target * hit, weight), reduction, x)


@_loss(within=_PROBABILITIES)
def binary_cross_entropy_backward(
    grad_output: Approx,
    x: Approx,
    target: Approx,
    weight: Approx | None = None,
    *,
    reduction: Reduction = "mean",
) -> Approx:
    """The gradient of binary_cross_entropy"""
    slope = _gap(x, target) / maths.maximum(
        (1 - x) * x, x.like(np.asarray(_LEAST_VARIANCE)).stored("float32")
    )
    return _chained(affine(slope, weight), grad_output, reduction, x)


def _emphasis(target: Approx, pos_weight: Approx | None) -> Approx:
    return target.lift(1.0) if pos_weight is None else (pos_weight - 1) * target + 1


@_loss(within={"target": _UNIT})
def binary_cross_entropy_with_logits(
    x: Approx,
    target: Approx,
    weight: Approx | None = None,
    pos_weight: Approx | None = None,
    *,
    reduction: Reduction = "mean",
) -> Approx:
    """binary_cross_entropy of sigmoid(x), with pos_weight on the positive term"""
    losses = (1 - target) * x + _emphasis(target, pos_weight) * log_one_plus_exp(-x)
    return _reduced(affine(losses, weight), reduction, x)


@_loss(within={"target": _UNIT})
def binary_cross_entropy_with_logits_backward(
    grad_output: Approx,
    x: Approx,
    target: Approx,
    weight: Approx | None = None,
    pos_weight: Approx | None = None,
    *,
    reduction: Reduction = "mean",
) -> Approx:
    """The gradient of binary_cross_entropy_with_logits"""
    slope = _emphasis(target, pos_weight) * maths.sigmoid(x) - affine(target, pos_weight)
    return _chained(affine(slope, weight), grad_output, reduction, x)


def _divergences(x: Approx, target: Approx) -> Approx:
    nonzero = maths.where(x.like(target.value == 0), 1.0, target)
    # With the target factored out, as is also sound, an infinite one gives Inf and not NaN.
    return (target * maths.log(nonzero) - target * x).undefined(np.isinf(target.value))


@_loss(within={"target": _UNIT})
def kl_div(
    x: Approx, target: Approx, *, reduction: BatchReduction = "mean", log_target: bool = False
) -> Approx:
    """The Kullback-Leibler divergence of the target from the distribution whose logarithm is x"""
    if log_target:
        return _reduced(maths.exp(target) * (target - x), reduction, x)
    return _reduced(_divergences(x, target), reduction, x)


@_loss(within={"target": _UNIT})
def kl_div_backward(
    grad_output: Approx,
    x: Approx,
    target: Approx,
    *,
    reduction: BatchReduction = "mean",
    log_target: bool = False,
) -> Approx:
    """The gradient of kl_div"""
    slope = widened(-(maths.exp(target) if log_target else target), x)
    return _chained(slope, grad_output, reduction, x)


@_loss(within={"target": (-1, 1)})
def soft_margin_loss(x: Approx, target: Approx, *, reduction: Reduction = "mean") -> Approx:
    """log(1 + exp(-target * x))"""
    return _reduced(log_one_plus_exp(-(x * target)), reduction, x)


@_loss(within={"target": (-1, 1)})
def soft_margin_loss_backward(
    grad_output: Approx, x: Approx, target: Approx, *, reduction: Reduction = "mean"
) -> Approx:
    """The gradient of soft_margin_loss"""
    return _chained(-target * maths.sigmoid(-(x * target)), grad_output, reduction, x)
