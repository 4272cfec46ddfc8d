"""Numbers as operands of element-wise operators, and draws that several such operators share."""

import math

import numpy as np

from cases.defining.draw import Draw
from cases.dtypes import is_float, limits
from cases.errors import NotCoveredError, require
from cases.references.approx import Approx
from cases.shapes import Output, promoted
from cases.tensor import Tensor

# The first whole number that changes if a library passes it through float32.
_BEYOND_FLOAT32 = 2**24 + 1
_REAL_NUMBERS = (0.5, 2.0, -1.5, 3.0, 0.1, -0.3, 1.0, 0.0, 7.25)


def promoted_numbers(*tensors: Tensor | None, **_: object) -> Output:
    """As `promoted`, for an operator that truth values do not have."""
    for tensor in tensors:
        if tensor is not None and tensor.dtype == "bool":
            raise NotCoveredError("the farm has no reference for this operator on truth values")
    return promoted(*tensors)


def number_tensor(x: Tensor, number: float) -> Tensor:
    """The 0-d tensor that promotes with `x` as a Python number does."""
    if is_float(x.dtype):
        return Tensor(x.dtype, ())
    if isinstance(number, float):
        return Tensor("float32", ())
    dtype = "int64" if x.dtype == "bool" else x.dtype
    if not limits(dtype).low <= number <= limits(dtype).high:
        raise NotCoveredError(f"libraries differ on the number {number}, which {dtype} does not hold")
    return Tensor(dtype, ())


def number_operand(x: Approx, number: float) -> Approx:
    """A number beside the input `x`. An implementation may first round it to the dtype of `x`."""
    if not x.is_real and isinstance(number, int):
        return Approx(np.asarray(int(number)), x.precision, dtype=x.dtype)
    return x.like(np.asarray(float(number))).stored(x.dtype if is_float(x.dtype) else "float32")


def scaled(x: Approx, factor: float) -> Approx:
    return x if factor == 1 else x * factor


def check_factor(name: str, factor: float, dtype: str) -> None:
    require(is_float(dtype) or isinstance(factor, int), f"{name} must be an integer for integer inputs")


def draw_number(d: Draw) -> float:
    """A number of the kind of the cell's dtype, which that dtype holds."""
    if is_float(d.dtype):
        return d.choice(_REAL_NUMBERS)
    if limits(d.dtype).high > _BEYOND_FLOAT32 and d.chance(0.15):
        return _BEYOND_FLOAT32
    return d.integer(max(limits(d.dtype).low, -5), 5)


def draw_pair(d: Draw) -> tuple[Tensor, Tensor]:
    """Two operands that broadcast, now and then of different dtypes."""
    first, second = d.broadcasting(d.shape(), 2)
    return d.tensor(first), d.tensor(second, d.partner_dtype())


def widened(x: Approx, other: Approx) -> Approx:
    """`x` in the shape that it has once broadcast with `other`."""
    return x.broadcast_to(np.broadcast_shapes(x.shape, other.shape))


def is_infinite(x: Approx) -> Approx:
    return abs(x).compare(np.equal, x.like(np.asarray(math.inf)))
