"""Vector norms, and what is made of them."""

import math
from collections.abc import Sequence
from typing import Literal

import numpy as np

from cases.defining.draw import Call, Draw
from cases.defining.registry import operator
from cases.dtypes import promote_pair
from cases.errors import require
from cases.ops.reduction import Dims, draw_reduction
from cases.references import maths, sums
from cases.references.approx import Approx
from cases.shapes import Output, axes_of, axis_of, reduced
from cases.tensor import Tensor

ORDERS = {"ord": (2, 2, 2, 1, 1, 0, math.inf, -math.inf, 3, 1.5, -1)}
Real = Literal["float16", "bfloat16", "float32", "float64"]


def _power(x: Approx, exponent: float) -> Approx:
    """Of numbers that are not negative. Allows for exp(exponent * log(x)), whose error grows with the log."""
    y = maths.apply(lambda value: np.power(value, exponent), x, 4, maths.POSITIVE)
    logarithm = np.abs(np.log(np.where(y.magnitude > 0, y.magnitude, 1)))
    return y.give_or_take(y.magnitude * logarithm * (3 * x.precision.ulp))


def p_norm(x: Approx, p: float, axes: Sequence[int], keepdims: bool = False) -> Approx:
    if p == 0:
        return sums.total(x.compare(np.not_equal, 0), axes, keepdims).real()
    if p == 1:
        return sums.total(abs(x), axes, keepdims)
    if p == 2:
        return maths.sqrt(sums.total(x * x, axes, keepdims))
    if math.isinf(p):
        return (sums.largest if p > 0 else sums.smallest)(abs(x), axes, keepdims)
    norm = _power(sums.total(_power(abs(x), p), axes, keepdims), 1 / p)
    if not (lost := (norm.value == 0) | np.isinf(norm.value)).any() or not x.size:
        return norm
    # Where the powers leave even float64, only a kernel that scales them first finds the norm.
    extreme = p_norm(x, math.copysign(math.inf, p), axes, keepdims).value
    return norm.undefined(lost & (extreme > 0) & np.isfinite(extreme))


def _require_elements(x: Tensor, axes: Sequence[int], p: float) -> None:
    has_identity = not (p < 0 or p == math.inf)
    require(has_identity or all(x.shape[axis] for axis in axes), "no elements have no norm of this ord")


def vector_norm_output(x: Tensor, *, ord: float, dim: Dims, keepdim: bool, dtype: str | None) -> Output:
    axes, dtype = axes_of(dim, x.ndim), dtype or x.dtype
    _require_elements(x, axes, ord)
    require(promote_pair(x.dtype, dtype) == dtype, "dtype must hold every value of x's dtype")
    return Output(dtype, reduced(x.shape, axes, keepdim))


@operator(
    "reduction",
    outputs=vector_norm_output,
    draw=draw_reduction,
    choices=ORDERS | {"dtype": (None, None, None, None, "float32")},
)
def vector_norm(
    x: Approx, *, ord: float = 2, dim: Dims = None, keepdim: bool = False, dtype: Real | None = None
) -> Approx:
    """sum(|x|^ord)^(1 / ord) over the given axes"""
    return p_norm(x, ord, axes_of(dim, x.ndim), keepdim)


def draw_tensor_list(d: Draw) -> Call:
    count = d.choice((1, 2, 3, 3, 5))
    most = max(d.most // count, 1)
    others = [d.tensor([d.size(min(most, 500))]) for _ in range(count - 1)]
    return d.call([d.tensor(d.shape(most=most)), *others])


def foreach_norm_outputs(tensors: Sequence[Tensor], *, ord: float) -> list[Output]:
    require(tensors, "the list must have a tensor")
    for x in tensors:
        _require_elements(x, range(x.ndim), ord)
    return [Output(x.dtype, ()) for x in tensors]


@operator("foreach", outputs=foreach_norm_outputs, draw=draw_tensor_list, choices=ORDERS)
def foreach_norm(tensors: list[Approx], *, ord: float = 2) -> list[Approx]:
    """The vector norm of each tensor of a list"""
    return [p_norm(x, ord, range(x.ndim)) for x in tensors]


def draw_renorm(d: Draw) -> Call:
    x = d.tensor(d.shape(min_rank=2))
    return d.call(x, dim=d.axis(x.ndim))


def renorm_output(x: Tensor, *, p: float, dim: int, maxnorm: float) -> Output:
    require(x.ndim >= 2, "x must have at least two dimensions")
    require(p > 0, "p must be positive")
    require(maxnorm >= 0, "maxnorm must not be negative")
    axis_of(dim, x.ndim)
    return Output(x.dtype, x.shape)


@operator(
    "norm", outputs=renorm_output, draw=draw_renorm, choices={"p": (1, 2, 2, 3), "maxnorm": (0.5, 1, 3, 100)}
)
def renorm(x: Approx, *, p: float, dim: int, maxnorm: float) -> Approx:
    """Scales down each slice along dim whose p-norm is above maxnorm"""
    others = [axis for axis in range(x.ndim) if axis != dim % x.ndim]
    norm = p_norm(x, p, others, keepdims=True)
    # PyTorch keeps the factor in x's dtype.
    return x * maths.where(norm > maxnorm, (maxnorm / (norm + 1e-7)).stored(x.dtype), 1.0)


@operator("loss", outputs=lambda x: Output(x.dtype, ()), draw=lambda d: d.call(d.tensor(d.shape())))
def l2_loss(x: Approx) -> Approx:
    """sum(x^2) / 2"""
    return sums.total(x * x) * 0.5
