"""Optimiser steps. Each is one launch, and returns the updated tensors."""

from collections.abc import Callable, Collection
from inspect import signature
from typing import Any

from npu import float32
from opsnn.checks import require, require_dtype
from opsnn.context import Context
from opsnn.dtypes import FLOATS
from opsnn.elementwise import Value, constant, fma, maximum, run_job
from opsnn.ops.division import pow_
from opsnn.registry import F, register
from opsnn.tensor import Tensor

_ONE_ELEMENT = ("beta1_power", "beta2_power", "lr", "beta1", "beta2", "epsilon", "step")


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


def _averaged(old: Value, new: Value, keep: Value | float) -> Value:
    return fma(old, keep, new * (1 - keep))


@_optimizer(["var"])
def apply_gradient_descent(var: Value, lr: Value, grad: Value) -> Value:
    return var - lr * grad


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
    m, v = _averaged(m, grad, beta1), _averaged(v, grad * grad, beta2)
    rate = (1 - beta2_power).sqrt() * lr / (1 - beta1_power)
    change = rate * (_averaged(m, grad, beta1) if use_nesterov else m)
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
    m, v = _averaged(m, -grad if maximize else grad, beta1), _averaged(v, grad * grad, beta2)
    squares = [v] if max_v is None else [v, maximum(v, max_v)]
    change = m * lr / (first * (squares[-1].sqrt() / second.sqrt() + eps))
    return [var * (1 - lr * weight_decay) - change, m, *squares]
