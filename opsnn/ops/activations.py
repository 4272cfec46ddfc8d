"""Activations."""

import math
from typing import Literal

from opsnn.dtypes import EVERY, NUMBERS, floating
from opsnn.elementwise import Value, elementwise, polynomial, where

# The normal distribution's tail beyond x is exp(-x^2 / 2) t P(t), with t = 1 / (x + shift): a minimax fit.
_TAIL_SHIFT = 2.5
_TAIL = (-56.483356, 114.83322, -85.04442, 21.74792, 0.25164667, 2.3562608, 0.98501086, 0.39918208)


@elementwise(takes=EVERY, result=floating)
def sigmoid(x: Value) -> Value:
    return 1 / ((-x).exp() + 1)


@elementwise(takes=NUMBERS)
def relu(x: Value) -> Value:
    return x.relu()


@elementwise()
def silu(x: Value) -> Value:
    return x / ((-x).exp() + 1)


def normal_cdf(x: Value) -> Value:
    t = 1 / (abs(x) + _TAIL_SHIFT)
    tail = polynomial(t, _TAIL) * t * (x * x * -0.5).exp()
    return where(x < 0, tail, 1 - tail)


@elementwise()
def gelu(x: Value, *, approximate: Literal["none", "tanh"] = "none") -> Value:
    if approximate == "none":
        return x * normal_cdf(x)
    # (1 + tanh(z)) / 2 is sigmoid(2z).
    scale = -math.sqrt(8 / math.pi)
    return x / (((x * x * (0.044715 * scale) + scale) * x).exp() + 1)
