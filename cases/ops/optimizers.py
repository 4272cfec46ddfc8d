"""Optimiser steps. Each returns the updated tensors, where ops-nn's operators overwrite their inputs."""

from collections.abc import Callable, Collection
from inspect import signature
from typing import Any

from cases.defining.draw import Call, Draw, Range, Typical
from cases.defining.operands import widened
from cases.defining.registry import elementwise, operator
from cases.errors import require
from cases.ops.division import power
from cases.references import maths
from cases.references.approx import Approx
from cases.shapes import Output, promoted
from cases.tensor import Tensor

Reference = Callable[..., Any]
# The inputs of these names have one element, in this range.
_SETTINGS: dict[str, Range] = {
    "beta1_power": (0.1, 0.9),
    "beta2_power": (0.1, 0.99),
    "lr": (0.001, 0.5),
    "beta1": (0.5, 0.95),
    "beta2": (0.9, 0.99),
    "epsilon": (1e-4, 0.01),
    "step": (1, 100),
    "momentum": (0.5, 0.99),
    "weight_decay": (0, 0.3),
    "l1": (0, 0.5),
    "l2": (0, 0.5),
    "lr_power": (-0.9, -0.1),
}
_SQUARES = ("v", "max_v", "accum")


def _draw(d: Draw) -> Call:
    shape, inputs = d.shape(), []
    for parameter in d.spec.inputs:
        if parameter.name in _SETTINGS:
            dtype = "int32" if parameter.name == "step" else d.choice((d.dtype, "float32"))
            low, high = _SETTINGS[parameter.name]
            from_zero = 0 < low < 1 and d.chance(0.2)
            inputs.append(d.plain((1,) if shape else (), dtype, (0 if from_zero else low, high)))
        else:
            inputs.append(
                d.plain(shape, within=Typical((0.01, 2))) if parameter.name in _SQUARES else d.tensor(shape)
            )
    return d.call(*[x if p.required else d.optional(x) for p, x in zip(d.spec.inputs, inputs, strict=True)])


def _optimizer(updated: Collection[str], **options: Any) -> Callable[[Reference], Reference]:
    """The outputs are the new values of the `updated` inputs."""

    def register(reference: Reference) -> Reference:
        names = list(signature(reference).parameters)

        def outputs(*tensors: Tensor | None, **_: Any) -> list[Output]:
            given = {name: tensor for name, tensor in zip(names, tensors, strict=False) if tensor is not None}
            for name, tensor in given.items():
                if name in _SETTINGS:
                    require(tensor.size == 1, f"{name} must have one element")
                else:
                    require(tensor.shape == given["var"].shape, f"{name} must have the shape of var")
            return [Output(given[name].dtype, given[name].shape) for name in given if name in updated]

        return operator("optimizer", outputs=outputs, draw=_draw, **options)(reference)

    return register


def _numbers(*settings: Approx) -> list[Approx]:
    return [setting.reshape(()) for setting in settings]


def averaged(old: Approx, new: Approx, keep: Approx | float) -> Approx:
    """A moving average, with the error of old + (1 - keep) * (new - old) as well as of the weighted sum."""
    rest = 1 - old.lift(keep)
    return (old * keep + new * rest).give_or_take(old.magnitude * (2 * old.precision.ulp))


@_optimizer(["var"])
def apply_gradient_descent(var: Approx, lr: Approx, grad: Approx) -> Approx:
    """var - lr * grad"""
    return var - lr.reshape(()) * grad


@_optimizer(["var", "accum"])
def apply_adagrad(
    var: Approx, accum: Approx, lr: Approx, grad: Approx, *, update_slots: bool = True
) -> list[Approx]:
    """A step of Adagrad: the new var and accum"""
    accum = accum + grad * grad if update_slots else accum
    return [var - lr.reshape(()) * grad / maths.sqrt(accum), accum]


@_optimizer(["var", "m", "v"])
def apply_adam(
    var: Approx,
    m: Approx,
    v: Approx,
    beta1_power: Approx,
    beta2_power: Approx,
    lr: Approx,
    beta1: Approx,
    beta2: Approx,
    epsilon: Approx,
    grad: Approx,
    *,
    use_nesterov: bool = False,
) -> list[Approx]:
    """A step of Adam as TensorFlow defines it: the new var, m and v"""
    power1, power2, lr, beta1, beta2, epsilon = _numbers(beta1_power, beta2_power, lr, beta1, beta2, epsilon)
    m, v = averaged(m, grad, beta1), averaged(v, grad * grad, beta2)
    direction = averaged(m, grad, beta1) if use_nesterov else m
    rate = lr * maths.sqrt(1 - power2) / (1 - power1)
    return [var - rate * direction / (maths.sqrt(v) + epsilon), m, v]


@_optimizer(
    ["var", "m", "v", "max_v"], choices={"lr": (0.001, 0.1), "beta1": (0.9, 0.5), "weight_decay": (0.01, 0.3)}
)
def adamw(
    var: Approx,
    m: Approx,
    v: Approx,
    grad: Approx,
    step: Approx,
    max_v: Approx | None = None,
    *,
    lr: float = 0.001,
    beta1: float = 0.9,
    beta2: float = 0.999,
    weight_decay: float = 0.01,
    eps: float = 1e-8,
    maximize: bool = False,
) -> list[Approx]:
    """PyTorch's AdamW after `step` earlier steps: the new var, m and v, and with AMSGrad's max_v that too"""
    grad, count = -grad if maximize else grad, step.reshape(()).real() + 1
    m, v = averaged(m, grad, beta1), averaged(v, grad * grad, beta2)
    squares = [v] if max_v is None else [v, maths.maximum(max_v, v)]
    first, second = (1 - power(var.lift(float(beta)), count) for beta in (beta1, beta2))
    change = m / first * lr / (maths.sqrt(squares[-1]) / maths.sqrt(second) + eps)
    return [var * (1 - var.lift(lr * weight_decay)) - change, m, *squares]


@_optimizer(["var", "m", "v"])
def apply_adam_w(
    var: Approx,
    m: Approx,
    v: Approx,
    beta1_power: Approx,
    beta2_power: Approx,
    lr: Approx,
    weight_decay: Approx,
    beta1: Approx,
    beta2: Approx,
    epsilon: Approx,
    grad: Approx,
    max_v: Approx | None = None,
    *,
    maximize: bool = False,
) -> list[Approx]:
    """AdamW with its settings as tensors, and the betas' powers of the step before: the new var, m and v"""
    power1, power2, lr, decay = _numbers(beta1_power, beta2_power, lr, weight_decay)
    beta1, beta2, epsilon = _numbers(beta1, beta2, epsilon)
    m, v = averaged(m, -grad if maximize else grad, beta1), averaged(v, grad * grad, beta2)
    spread = maths.sqrt((v if max_v is None else maths.maximum(max_v, v)) / (1 - power2 * beta2))
    return [var * (1 - lr * decay) - m / (1 - power1 * beta1) * lr / (spread + epsilon), m, v]


@_optimizer(["var", "m", "v", "average"], choices={"lr": (0.001, 0.1), "weight_decay": (0.0, 0.3)})
def ema_adam(
    var: Approx,
    m: Approx,
    v: Approx,
    average: Approx,
    grad: Approx,
    step: Approx,
    *,
    lr: float = 0.001,
    ema_decay: float = 0.9999,
    beta1: float = 0.9,
    beta2: float = 0.999,
    eps: float = 1e-8,
    weight_decay: float = 0.0,
    decoupled: bool = True,
    bias_correction: bool = True,
) -> list[Approx]:
    """Adam's step number `step`, and a moving average of var: the new var, m, v and average"""
    grad = grad if decoupled else grad + var * weight_decay
    m, v = averaged(m, grad, beta1), averaged(v, grad * grad, beta2)
    count = step.reshape(()).real()
    first, second = (
        1 - power(var.lift(float(beta)), count) if bias_correction else 1 for beta in (beta1, beta2)
    )
    change = m / first / (maths.sqrt(v / second) + eps)
    var = var - (change + var * weight_decay if decoupled else change) * lr
    return [var, m, v, averaged(average, var, ema_decay)]


_WEIGHTS = dict.fromkeys(
    ("v", "lr", "beta1", "rest1", "beta2", "rest2", "epsilon", "weight_decay"), (0.01, 1)
)


@elementwise("optimizer", outputs=lambda *tensors: [promoted(*tensors)] * 3, within=_WEIGHTS, promotes=False)
def adam_apply_one(
    grad: Approx,
    v: Approx,
    m: Approx,
    var: Approx,
    lr: Approx,
    beta1: Approx,
    rest1: Approx,
    beta2: Approx,
    rest2: Approx,
    epsilon: Approx,
    weight_decay: Approx | None = None,
) -> list[Approx]:
    """Adam without bias correction, on inputs that broadcast; rest1 is 1 - beta1: the new v, m and var"""
    v, m = grad * grad * rest2 + v * beta2, m * beta1 + grad * rest1
    change = m / (maths.sqrt(v) + epsilon)
    var = var - (change if weight_decay is None else change + var * weight_decay) * lr
    return [widened(v, var), widened(m, var), var]


@_optimizer(["var", "velocity"])
def apply_momentum(
    var: Approx, velocity: Approx, lr: Approx, grad: Approx, momentum: Approx, *, use_nesterov: bool = False
) -> list[Approx]:
    """Gradient descent with momentum: the new var and velocity"""
    lr, momentum = _numbers(lr, momentum)
    velocity = velocity * momentum + grad
    return [var - (grad * lr + velocity * momentum * lr if use_nesterov else velocity * lr), velocity]


@_optimizer(["var", "velocity"])
def apply_keras_momentum(
    var: Approx, velocity: Approx, lr: Approx, grad: Approx, momentum: Approx, *, use_nesterov: bool = False
) -> list[Approx]:
    """As apply_momentum, with the learning rate inside the velocity"""
    lr, momentum = _numbers(lr, momentum)
    velocity = velocity * momentum - grad * lr
    return [var + velocity * momentum - grad * lr if use_nesterov else var + velocity, velocity]


@_optimizer(["var", "accum", "linear"])
def apply_ftrl(
    var: Approx,
    accum: Approx,
    linear: Approx,
    grad: Approx,
    lr: Approx,
    l1: Approx,
    l2: Approx,
    lr_power: Approx,
) -> list[Approx]:
    """A step of FTRL-Proximal: the new var, accum and linear"""
    lr, l1, l2, lr_power = _numbers(lr, l1, l2, lr_power)
    squares = accum + grad * grad
    before, after = power(accum, -lr_power), power(squares, -lr_power)
    linear = linear + grad - (after - before) / lr * var
    shrunk = (maths.where(linear > 0.0, l1, -l1) - linear) / (after / lr + l2 * 2)
    return [maths.where(abs(linear) > l1, shrunk, 0.0), squares, linear]
