"""Losses that compare a prediction with a target element by element, and their gradients.

A loss and its reduction are one launch, with the sum kept in float32.
"""

import inspect
from collections.abc import Callable
from typing import Any, Literal

from opsnn.checks import broadcast, require, require_dtype
from opsnn.context import Context
from opsnn.dtypes import FLOATS, promoted
from opsnn.elementwise import Formula, Value, between, map_elements, maximum, scaled, where
from opsnn.ops.activations import log_one_plus_exp, sigmoid
from opsnn.ops.arithmetic import sign
from opsnn.ops.exponential import log1p
from opsnn.registry import F, register
from opsnn.rowwise import LossReduction, reduce_loss
from opsnn.tensor import Tensor

BatchReduction = Literal["none", "mean", "sum", "batchmean"]


def _share(*inputs: Value | None, member: Formula, shares: int, **attrs: Any) -> Value:
    result: Value = member(*inputs, **attrs)
    return result if shares == 1 else result / shares


def _batch(x: Tensor) -> int:
    return x.shape[0] if x.ndim else 1


def _run_loss(
    ctx: Context, formula: Formula, inputs: list[Any], reduction: BatchReduction, **attrs: Any
) -> Tensor:
    x, target, *weights = inputs
    require_dtype(x, "x", FLOATS)
    shape, dtype = broadcast(x.shape, target.shape), promoted(x, target)
    for weight in filter(None, weights):
        require(broadcast(shape, weight.shape) == shape, "weight must broadcast to the shape of x")
    if reduction != "batchmean":
        return reduce_loss(ctx, formula, inputs, dtype, reduction, **attrs)
    if not _batch(x):
        return reduce_loss(ctx, formula, inputs, dtype, "mean", **attrs)  # nothing over nothing
    return reduce_loss(ctx, _share, inputs, dtype, "sum", member=formula, shares=_batch(x), **attrs)


def _run_gradient(
    ctx: Context, formula: Formula, inputs: list[Any], reduction: BatchReduction, **attrs: Any
) -> Tensor:
    x = inputs[1]
    require_dtype(x, "x", FLOATS)
    shares = {"mean": x.size, "batchmean": _batch(x)}.get(reduction, 1)
    return map_elements(ctx, _share, inputs, x.dtype, member=formula, shares=shares, **attrs)


def _with_reduction(run: Callable[..., Tensor], reductions: object = LossReduction) -> Callable[[F], F]:
    """Define an operator by its formula for one element. It gets the attribute `reduction` too."""

    def define(formula: F) -> F:
        def host(ctx: Context, *inputs: Tensor | None, **attrs: Any) -> Tensor:
            return run(ctx, formula, list(inputs), **attrs)

        own = inspect.signature(formula).parameters.values()
        added = inspect.Parameter(
            "reduction", inspect.Parameter.KEYWORD_ONLY, default="mean", annotation=reductions
        )
        host.__signature__ = inspect.Signature([*own, added])  # type: ignore[attr-defined]
        register(formula.__name__, host, host, strided=True)
        return formula

    return define


loss, gradient = _with_reduction(_run_loss), _with_reduction(_run_gradient)


@loss
def mse_loss(x: Value, target: Value) -> Value:
    gap = x - target
    return gap * gap


@gradient
def mse_loss_backward(grad_output: Value, x: Value, target: Value) -> Value:
    return (x - target) * 2 * grad_output


@loss
def l1_loss(x: Value, target: Value) -> Value:
    return abs(x - target)


@gradient
def l1_loss_backward(grad_output: Value, x: Value, target: Value) -> Value:
    return sign(x - target) * grad_output


@loss
def smooth_l1_loss(x: Value, target: Value, *, beta: float = 1.0) -> Value:
    require(beta >= 0, "beta must not be negative")
    size = l1_loss(x, target)
    return where(size < beta, size * size * (0.5 / beta), size - beta / 2) if beta else size


@gradient
def smooth_l1_loss_backward(grad_output: Value, x: Value, target: Value, *, beta: float) -> Value:
    if not beta:
        return l1_loss_backward(grad_output, x, target)
    return between((x - target) / beta, -1, 1) * grad_output


@loss
def huber_loss(x: Value, target: Value, *, delta: float = 1.0) -> Value:
    require(delta > 0, "delta must be positive")
    return smooth_l1_loss(x, target, beta=delta) * delta


@loss
def binary_cross_entropy(x: Value, target: Value, weight: Value | None = None) -> Value:
    losses = maximum(log1p(-x), -100) * (target - 1) - maximum(x.log(), -100) * target
    return scaled(losses, weight)


@gradient
def binary_cross_entropy_backward(
    grad_output: Value, x: Value, target: Value, weight: Value | None = None
) -> Value:
    return scaled((x - target) / maximum((1 - x) * x, 1e-12), weight) * grad_output


def _emphasised(x: Value, target: Value, pos_weight: Value | None) -> Value:
    return x if pos_weight is None else x * ((pos_weight - 1) * target + 1)


@loss
def binary_cross_entropy_with_logits(
    x: Value, target: Value, weight: Value | None = None, pos_weight: Value | None = None
) -> Value:
    return scaled(_emphasised(log_one_plus_exp(-x), target, pos_weight) + (1 - target) * x, weight)


@gradient
def binary_cross_entropy_with_logits_backward(
    grad_output: Value, x: Value, target: Value, weight: Value | None = None, pos_weight: Value | None = None
) -> Value:
    slope = _emphasised(sigmoid(x), target, pos_weight) - scaled(target, pos_weight)
    return scaled(slope, weight) * grad_output


@_with_reduction(_run_loss, BatchReduction)
def kl_div(x: Value, target: Value, *, log_target: bool = False) -> Value:
    if log_target:
        return target.exp() * (target - x)
    return (where(target != 0, target.log(), 0) - x) * target


@_with_reduction(_run_gradient, BatchReduction)
def kl_div_backward(grad_output: Value, x: Value, target: Value, *, log_target: bool = False) -> Value:
    return -(target.exp() if log_target else target) * grad_output


@loss
def soft_margin_loss(x: Value, target: Value) -> Value:
    return log_one_plus_exp(-(x * target))


@gradient
def soft_margin_loss_backward(grad_output: Value, x: Value, target: Value) -> Value:
    return -target / ((x * target).exp() + 1) * grad_output
