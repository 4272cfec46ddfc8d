"""Arithmetic on operands that broadcast."""

from npu import DType, bool_
from opsnn.checks import require
from opsnn.dtypes import EVERY, NUMBERS, floating, promoted
from opsnn.elementwise import Value, elementwise, fma
from opsnn.tensor import Tensor


def one_of(tensor: Value | None, number: float | None, name: str) -> Value | float:
    """An operand that may be given as a tensor or as a number."""
    given = [operand for operand in (tensor, number) if operand is not None]
    require(len(given) == 1, f"{name} must be given once: as a tensor or as a number")
    return given[0]


def _plus_multiple(x: Value, y: Value, factor: float, name: str) -> Value:
    require(x.is_float or isinstance(factor, int), f"{name} must be an integer for integer inputs")
    if factor in (1, -1):
        return x + y if factor == 1 else x - y
    return fma(y, factor, x) if x.is_float else x + y * factor


@elementwise(takes=EVERY)
def add(x: Value, y: Value, *, alpha: float = 1) -> Value:
    return _plus_multiple(x, y, alpha, "alpha")


def _difference_dtype(x: Tensor, y: Tensor, **_: object) -> DType:
    require(bool_ not in (x.dtype, y.dtype), "x and y must not be bool")
    return promoted(x, y)


@elementwise(takes=NUMBERS, result=_difference_dtype)
def sub(x: Value, y: Value, *, alpha: float = 1) -> Value:
    return _plus_multiple(x, y, -alpha, "alpha")


@elementwise(takes=EVERY)
def mul(x: Value, y: Value) -> Value:
    return x * y


@elementwise(takes=NUMBERS)
def neg(x: Value) -> Value:
    return -x


@elementwise(takes=NUMBERS)
def abs_(x: Value) -> Value:
    return abs(x)


@elementwise(takes=EVERY)
def sign(x: Value) -> Value:
    return x if x.dtype is bool_ else x.alike(x > 0) - x.alike(x < 0)


@elementwise(takes=NUMBERS)
def square(x: Value) -> Value:
    return x * x


@elementwise(takes=EVERY, result=floating)
def reciprocal(x: Value) -> Value:
    return 1 / x


@elementwise(takes=NUMBERS)
def addcmul(x: Value, tensor1: Value, tensor2: Value, *, value: float = 1) -> Value:
    if x.is_float:
        return x + tensor1 * value * tensor2
    return _plus_multiple(x, tensor1 * tensor2, value, "value")


def _addcdiv_dtype(x: Tensor, tensor1: Tensor, tensor2: Tensor, **_: object) -> DType:
    require(tensor1.dtype.is_float or tensor2.dtype.is_float, "tensor1 or tensor2 must be real")
    return promoted(x, tensor1, tensor2)


@elementwise(result=_addcdiv_dtype)
def addcdiv(x: Value, tensor1: Value, tensor2: Value, *, value: float = 1) -> Value:
    return x + tensor1 * value / tensor2


@elementwise()
def lerp(x: Value, end: Value, weights: Value | None = None, *, weight: float | None = None) -> Value:
    share = one_of(weights, weight, "weight")
    return fma(end - x, share, x)
