"""Arithmetic on operands that broadcast."""

from cases.approx import Approx
from cases.case import Tensor
from cases.dtypes import EVERY, is_float
from cases.errors import NotCoveredError, require
from cases.registry import elementwise
from cases.shapes import Output, promoted


def scaled_sum_output(x: Tensor, y: Tensor, *, alpha: float) -> Output:
    output = promoted(x, y)
    require(is_float(output.dtype) or isinstance(alpha, int), "alpha must be an integer for integer inputs")
    if output.dtype == "bool" and alpha != 1:
        raise NotCoveredError("the farm has no reference for truth values scaled by alpha")
    return output


@elementwise(
    "arithmetic", dtypes=EVERY, outputs=scaled_sum_output, choices={"alpha": (1, 1, 1, 2, -1, 0.5, -2.5)}
)
def add(x: Approx, y: Approx, *, alpha: float = 1) -> Approx:
    """x + alpha * y"""
    return x + (y if alpha == 1 else y * alpha)


@elementwise("arithmetic", dtypes=EVERY)
def mul(x: Approx, y: Approx) -> Approx:
    """x * y"""
    return x * y
