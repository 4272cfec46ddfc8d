"""Arithmetic on operands that broadcast."""

import numpy as np

from cases.defining.complex_forms import LINEAR, MOVED, ComplexForm
from cases.defining.operands import check_factor, number_operand, promoted_numbers, scaled
from cases.defining.registry import elementwise
from cases.dtypes import EVERY, NUMBERS, is_float, promote_pair
from cases.errors import NotCoveredError, require
from cases.ops.binary_maths import hypot
from cases.references import maths
from cases.references.approx import Approx
from cases.references.complex_numbers import Complex
from cases.shapes import Output, promoted, promoted_to_float
from cases.tensor import Tensor

FACTORS = (1, 1, 1, 2, -1, 0.5, -2.5)


def _multiple(y: Approx, alpha: float, x: Approx) -> Approx:
    """alpha * y, which PyTorch rounds to the dtype of the result before it adds x."""
    product = scaled(y, alpha)
    return product.stored(promote_pair(x.dtype, y.dtype)) if alpha != 1 and y.is_real else product


def scaled_sum_output(x: Tensor, y: Tensor, *, alpha: float) -> Output:
    output = promoted(x, y)
    check_factor("alpha", alpha, output.dtype)
    if output.dtype == "bool" and alpha != 1:
        raise NotCoveredError("the farm has no reference for truth values scaled by alpha")
    return output


@elementwise(
    "arithmetic", dtypes=EVERY, outputs=scaled_sum_output, choices={"alpha": FACTORS}, complex=LINEAR
)
def add(x: Approx, y: Approx, *, alpha: float = 1) -> Approx:
    """x + alpha * y"""
    return x + _multiple(y, alpha, x)


def difference_output(x: Tensor, y: Tensor, *, alpha: float) -> Output:
    require("bool" not in (x.dtype, y.dtype), "truth values cannot be subtracted")
    return scaled_sum_output(x, y, alpha=alpha)


@elementwise(
    "arithmetic", dtypes=NUMBERS, outputs=difference_output, choices={"alpha": FACTORS}, complex=LINEAR
)
def sub(x: Approx, y: Approx, *, alpha: float = 1) -> Approx:
    """x - alpha * y"""
    return x - _multiple(y, alpha, x)


@elementwise("arithmetic", dtypes=EVERY, complex=ComplexForm(Complex.__mul__))
def mul(x: Approx, y: Approx) -> Approx:
    """x * y"""
    return x * y


@elementwise("arithmetic", dtypes=NUMBERS, complex=MOVED)
def neg(x: Approx) -> Approx:
    """-x"""
    return -x


@elementwise(
    "arithmetic", dtypes=NUMBERS, complex=ComplexForm(lambda z: hypot(z.real, z.imag), gives_real=True)
)
def abs_(x: Approx) -> Approx:
    """|x|"""
    return abs(x)


@elementwise("arithmetic", dtypes=EVERY)
def sign(x: Approx) -> Approx:
    """-1, 0 or 1; 0 for NaN"""
    return maths.step(lambda value: (value > 0) * 1.0 - (value < 0), x)


@elementwise("arithmetic", dtypes=NUMBERS)
def square(x: Approx) -> Approx:
    """x * x"""
    return x * x


@elementwise("arithmetic", dtypes=EVERY, outputs=promoted_to_float)
def reciprocal(x: Approx) -> Approx:
    """1 / x"""
    return 1 / x


def addcmul_output(x: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: float) -> Output:
    output = promoted_numbers(x, tensor1, tensor2)
    if not is_float(output.dtype) and (isinstance(value, float) or (output.dtype == "uint8" and value < 0)):
        raise NotCoveredError(f"libraries differ on a value of {value} for {output.dtype} inputs")
    return output


@elementwise("arithmetic", dtypes=NUMBERS, outputs=addcmul_output, choices={"value": FACTORS})
def addcmul(x: Approx, tensor1: Approx, tensor2: Approx, *, value: float = 1) -> Approx:
    """x + value * tensor1 * tensor2"""
    return x + scaled(tensor1, value) * tensor2


def addcdiv_output(x: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: float) -> Output:
    require(is_float(tensor1.dtype) or is_float(tensor2.dtype), "tensor1 or tensor2 must be real")
    return promoted(x, tensor1, tensor2)


@elementwise("arithmetic", outputs=addcdiv_output, choices={"value": FACTORS})
def addcdiv(x: Approx, tensor1: Approx, tensor2: Approx, *, value: float = 1) -> Approx:
    """x + value * tensor1 / tensor2"""
    return x + scaled(tensor1, value) / tensor2


def lerp_output(x: Tensor, end: Tensor, weights: Tensor | None, *, weight: float | None) -> Output:
    require((weights is None) != (weight is None), "weight must be given once: as a tensor or as a number")
    return promoted(x, end, weights)


@elementwise(
    "arithmetic", outputs=lerp_output, promotes=False, choices={"weight": (None, None, 0.3, 0.9, -2.0)}
)
def lerp(x: Approx, end: Approx, weights: Approx | None = None, *, weight: float | None = None) -> Approx:
    """x + weight * (end - x)"""
    share = number_operand(x, weight or 0.0) if weights is None else weights
    gap = end - x
    forward, backward = x + share * gap, end - (1 - share) * gap  # libraries start from either end
    disagree = np.isinf(x.value) | np.isinf(end.value) | np.isinf(share.value)
    return x.like(forward.value, np.maximum(forward.errors, backward.errors)).undefined(disagree)
