"""Optimiser steps. Each is one launch, and returns the updated tensors."""

from collections.abc import Callable, Collection
from inspect import signature
from typing import Any

from npu import float32
from opsnn.checks import require, require_dtype
from opsnn.context import Context
from opsnn.dtypes import FLOATS, promoted
from opsnn.elementwise import Value, constant, elementwise, fma, maximum, run_job, where
from opsnn.ops.division import pow_
from opsnn.registry import F, register
from opsnn.tensor import Tensor

_ONE_ELEMENT = (
    *("beta1_power", "beta2_power", "lr", "beta1", "beta2", "epsilon", "step"),
    *("momentum", "weight_decay", "l1", "l2", "lr_power"),
)


def _optimizer(updated: Collection[str]) -> Callable[[F], F]:
    """Define an operator by a formula that gives the new values of the `updated` inputs."""

    def define(formula: F) -> F:
        names = list(signature(formula).parameters)

        def host(ctx: Context, var: Tensor, *others: Tensor | None, **attrs: Any) -> list[Tensor]:
            require_dtype(var, "var", FLOATS)
            inputs = dict(zip(names, (var, *others), strict=False))
            for name, tensor in inputs.items():
                if tensor and name in _ONE_ELEMENT:
                    require(tensor.size == 1, f"{name} must have one element")
                    inputs[name] = tensor.reshape()
                else:
                    require(not tensor or tensor.shape == var.shape, f"{name} must have the shape of var")
            dtypes = [tensor.dtype for name, tensor in inputs.items() if tensor and name in updated]
            return run_job(ctx, formula, list(inputs.values()), dtypes, attrs, float32)

        register(formula.__name__, host, formula, strided=True)
        return formula

    return define


def averaged(old: Value, new: Value, keep: Value | float) -> Value:
    return fma(old, keep, new * (1 - keep))


@_optimizer(["var"])
def apply_gradient_descent(var: Value, lr: Value, grad: Value) -> Value:
    return fma(grad, -lr, var)


@_optimizer(["var", "accum"])
def apply_adagrad(
    var: Value, accum: Value, lr: Value, grad: Value, *, update_slots: bool = True
) -> list[Value]:
    if update_slots:
        accum = fma(grad, grad, accum)
    return [var - lr * grad / accum.sqrt(), accum]


@_optimizer(["var", "m", "v"])
def apply_adam(
    var: Value,
    m: Value,
    v: Value,
    beta1_power: Value,
    beta2_power: Value,
    lr: Value,
    beta1: Value,
    beta2: Value,
    epsilon: Value,
    grad: Value,
    *,
    use_nesterov: bool = False,
) -> list[Value]:
    m, v = averaged(m, grad, beta1), averaged(v, grad * grad, beta2)
    rate = (1 - beta2_power).sqrt() * lr / (1 - beta1_power)
    change = rate * (averaged(m, grad, beta1) if use_nesterov else m)
    return [var - change / (v.sqrt() + epsilon), m, v]


@_optimizer(["var", "m", "v", "max_v"])
def adamw(
    var: Value,
    m: Value,
    v: Value,
    grad: Value,
    step: Value,
    max_v: Value | None = None,
    *,
    lr: float = 0.001,
    beta1: float = 0.9,
    beta2: float = 0.999,
    weight_decay: float = 0.01,
    eps: float = 1e-8,
    maximize: bool = False,
) -> list[Value]:
    first, second = (1 - pow_(constant(beta, float32), step + 1) for beta in (beta1, beta2))
    m, v = averaged(m, -grad if maximize else grad, beta1), averaged(v, grad * grad, beta2)
    squares = [v] if max_v is None else [v, maximum(v, max_v)]
    change = m * lr / (first * (squares[-1].sqrt() / second.sqrt() + eps))
    return [var * (1 - lr * weight_decay) - change, m, *squares]


@_optimizer(["var", "m", "v"])
def apply_adam_w(
    var: Value,
    m: Value,
    v: Value,
    beta1_power: Value,
    beta2_power: Value,
    lr: Value,
    weight_decay: Value,
    beta1: Value,
    beta2: Value,
    epsilon: Value,
    grad: Value,
    max_v: Value | None = None,
    *,
    maximize: bool = False,
) -> list[Value]:
    m, v = averaged(m, -grad if maximize else grad, beta1), averaged(v, grad * grad, beta2)
    root = ((v if max_v is None else maximum(v, max_v)) / (1 - beta2_power * beta2)).sqrt()
    return [var * (1 - lr * weight_decay) - m / (1 - beta1_power * beta1) * lr / (root + epsilon), m, v]


@_optimizer(["var", "m", "v", "average"])
def ema_adam(
    var: Value,
    m: Value,
    v: Value,
    average: Value,
    grad: Value,
    step: Value,
    *,
    lr: float = 0.001,
    ema_decay: float = 0.9999,
    beta1: float = 0.9,
    beta2: float = 0.999,
    eps: float = 1e-8,
    weight_decay: float = 0.0,
    decoupled: bool = True,
    bias_correction: bool = True,
) -> list[Value]:
    def corrected(moment: Value, beta: float) -> Value:
        return moment / (1 - pow_(constant(beta, float32), step)) if bias_correction else moment

    if not decoupled:
        grad = fma(var, weight_decay, grad)
    m, v = averaged(m, grad, beta1), averaged(v, grad * grad, beta2)
    change = corrected(m, beta1) / (corrected(v, beta2).sqrt() + eps)
    var = var - (fma(var, weight_decay, change) if decoupled else change) * lr
    return [var, m, v, averaged(average, var, ema_decay)]


@elementwise(result=lambda *tensors: [promoted(*tensors)] * 3, promotes=False)
def adam_apply_one(
    grad: Value,
    v: Value,
    m: Value,
    var: Value,
    lr: Value,
    beta1: Value,
    rest1: Value,
    beta2: Value,
    rest2: Value,
    epsilon: Value,
    weight_decay: Value | None = None,
) -> list[Value]:
    v, m = fma(grad * grad, rest2, v * beta2), fma(m, beta1, grad * rest1)
    change = m / (v.sqrt() + epsilon)
    return [v, m, var - (change if weight_decay is None else fma(var, weight_decay, change)) * lr]


@_optimizer(["var", "velocity"])
def apply_momentum(
    var: Value, velocity: Value, lr: Value, grad: Value, momentum: Value, *, use_nesterov: bool = False
) -> list[Value]:
    velocity = fma(velocity, momentum, grad)
    return [var - (fma(grad, lr, velocity * momentum * lr) if use_nesterov else velocity * lr), velocity]


@_optimizer(["var", "velocity"])
def apply_keras_momentum(
    var: Value, velocity: Value, lr: Value, grad: Value, momentum: Value, *, use_nesterov: bool = False
) -> list[Value]:
    descent = -grad * lr
    velocity = fma(velocity, momentum, descent)
    return [var + (fma(velocity, momentum, descent) if use_nesterov else velocity), velocity]


@_optimizer(["var", "accum", "linear"])
def apply_ftrl(
    var: Value, accum: Value, linear: Value, grad: Value, lr: Value, l1: Value, l2: Value, lr_power: Value
) -> list[Value]:
    squares = fma(grad, grad, accum)
    rate = pow_(squares, -lr_power)
    linear = linear + grad - (rate - pow_(accum, -lr_power)) / lr * var
    excess = where(linear > 0, l1, -l1) - linear
    return [where(abs(linear) > l1, excess / fma(l2, 2.0, rate / lr), 0.0), squares, linear]
