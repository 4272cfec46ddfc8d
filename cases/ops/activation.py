"""Activations."""

import math
from typing import Literal

import numpy as np

from cases import maths
from cases.approx import Approx
from cases.dtypes import EVERY, NUMBERS, Array
from cases.registry import elementwise
from cases.shapes import promoted_to_float


@elementwise("activation", dtypes=EVERY, outputs=promoted_to_float)
def sigmoid(x: Approx) -> Approx:
    """1 / (1 + exp(-x))"""
    return maths.sigmoid(x)


@elementwise("activation", dtypes=NUMBERS)
def relu(x: Approx) -> Approx:
    """max(x, 0)"""
    return maths.maximum(x, 0)


@elementwise("activation")
def silu(x: Approx) -> Approx:
    """x * sigmoid(x)"""
    return x * maths.sigmoid(x)


def _twice_tanh_argument(x: Array) -> Array:
    x = np.minimum(np.maximum(x, -30), 30)  # saturated long before the cube could overflow
    return math.sqrt(8 / math.pi) * x * (1 + 0.044715 * x * x)


@elementwise("activation")
def gelu(x: Approx, *, approximate: Literal["none", "tanh"] = "none") -> Approx:
    """x times the normal distribution function of x, or its tanh approximation"""
    if approximate == "none":
        return x * maths.normal_cdf(x)
    # (1 + tanh(z)) / 2 is sigmoid(2z).
    return x * maths.sigmoid(maths.apply(_twice_tanh_argument, x))
