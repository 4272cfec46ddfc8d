"""Optimiser steps. They update their inputs in place, and our operators return the new values."""

from cases.opsnn_files.entry import Entry
from cases.opsnn_files.language import Apis, MappedCall, call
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
) -> MappedCall:
    settings = {"lr": lr, "beta1": beta1, "beta2": beta2, "weight_decay": weight_decay, "eps": eps}
    return call("adamw", var, m, v, grad, step, max_v if amsgrad else None, maximize=maximize, **settings)


APIS: Apis = {
    "apply_adam apply_adam_d aclnnApplyAdamD": adam,
    "apply_adam_w_v2": adamw,
    "aclnnApplyAdamWV2": lambda var, m, v, max_v, grad, step, *settings: adamw(
        var, m, v, grad, step, max_v, *settings
    ),
    "apply_gradient_descent aclnnApplyGradientDescent": lambda var, alpha, delta, use_locking=False: call(
        "apply_gradient_descent", var, alpha, delta
    ),
    "apply_adagrad_d": lambda var, accum, lr, grad, *, update_slots=True, use_locking=False: call(
        "apply_adagrad", var, accum, lr, grad, update_slots=update_slots
    ),
}
