"""Optimiser steps. They update their inputs in place, and our operators return the new values."""

from typing import Any

from cases.opsnn_files.entry import Entry
from cases.opsnn_files.language import Apis, MappedCall, Mapping, call, choice, directly, reshaped
from cases.tensor import Tensor


def adam(
    var: Tensor,
    m: Tensor,
    v: Tensor,
    beta1_power: Tensor,
    beta2_power: Tensor,
    lr: Tensor,
    beta1: Tensor,
    beta2: Tensor,
    epsilon: Tensor,
    grad: Tensor,
    use_locking: bool = False,
    use_nesterov: bool = False,
    *,
    entry: Entry,
) -> MappedCall:
    settings = beta1_power, beta2_power, lr, beta1, beta2, epsilon
    step = call("apply_adam", var, m, v, *settings, grad, use_nesterov=use_nesterov)
    return step.giving(0) if len(entry.outputs) == 1 else step


def adamw(
    var: Tensor,
    m: Tensor,
    v: Tensor,
    grad: Tensor,
    step: Tensor,
    max_v: Tensor | None = None,
    lr: float = 0.1,
    beta1: float = 0.1,
    beta2: float = 0.1,
    weight_decay: float = 0.1,
    eps: float = 1e-8,
    amsgrad: bool = False,
    maximize: bool = False,
    *,
    entry: Entry,
) -> MappedCall:
    del entry.outputs[4 if amsgrad else 3 :]  # Without AMSGrad, max_v is listed and not written.
    settings = {"lr": lr, "beta1": beta1, "beta2": beta2, "weight_decay": weight_decay, "eps": eps}
    return call("adamw", var, m, v, grad, step, max_v if amsgrad else None, maximize=maximize, **settings)


def adam_w(*inputs: Tensor | None, amsgrad: bool = False, maximize: bool = False) -> MappedCall:
    return call("apply_adam_w", *inputs[: 12 if amsgrad else 11], maximize=maximize)


def ema_adam(
    grad: Tensor, var: Tensor, m: Tensor, v: Tensor, average: Tensor, step: Tensor, *settings: Any
) -> MappedCall:
    """The files give step any shape, and its first element is used."""
    names = "lr", "ema_decay", "beta1", "beta2", "eps", "decoupled", "bias_correction", "weight_decay"
    attrs = dict(zip(names, settings, strict=True))
    attrs["decoupled"] = choice("mode", attrs["decoupled"], (False, True))
    return call("ema_adam", var, m, v, average, grad, reshaped(step, 1), **attrs)


def with_momentum(op: str) -> Mapping:
    return lambda *inputs, use_nesterov=False, use_locking=False: call(op, *inputs, use_nesterov=use_nesterov)


def quantised_adamw(*arguments: Any) -> MappedCall:
    *settings, mode, block_size = arguments[9:]
    choice("quantMode", mode, {"blockwise": True})
    attrs = dict(zip(("lr", "beta1", "beta2", "weight_decay", "eps", "grad_scale"), settings, strict=True))
    return call("quantized_adamw", *arguments[:9], **attrs, block_size=block_size)


APIS: Apis = {
    "aclnnApplyAdamWQuant": quantised_adamw,
    "apply_adam_w": adam_w,
    "aclnnApplyFusedEmaAdam": ema_adam,
    "adam_apply_one": directly("adam_apply_one"),
    "adam_apply_one_with_decay adam_apply_one_with_decay_assign": lambda *inputs: call(
        "adam_apply_one", *inputs[:9], inputs[10], inputs[9]
    ),
    "apply_momentum": with_momentum("apply_momentum"),
    "apply_keras_momentum inplace_apply_keras_momentum": with_momentum("apply_keras_momentum"),
    "apply_ftrl aclnnApplyFtrl": lambda *inputs, use_locking=False: call("apply_ftrl", *inputs[:8]),
    "apply_adam apply_adam_d aclnnApplyAdamD": adam,
    "apply_adam_w_v2": adamw,
    "aclnnApplyAdamWV2": lambda var, m, v, max_v, grad, step, *settings, entry: adamw(
        var, m, v, grad, step, max_v, *settings, entry=entry
    ),
    "apply_gradient_descent aclnnApplyGradientDescent": lambda var, alpha, delta, use_locking=False: call(
        "apply_gradient_descent", var, alpha, delta
    ),
    "apply_adagrad_d": lambda var, accum, lr, grad, *, update_slots=True, use_locking=False: call(
        "apply_adagrad", var, accum, lr, grad, update_slots=update_slots
    ),
}
