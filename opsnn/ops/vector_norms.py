"""Vector norms, and what is made of them."""

import math

from npu import float32
from opsnn.checks import axes_of, axis_of, require, require_dtype
from opsnn.context import Context
from opsnn.dtypes import FLOATS, Real, named, promote_types
from opsnn.elementwise import Value, where
from opsnn.ops.reductions import Dims, filled_axes
from opsnn.registry import operator
from opsnn.rowwise import largest, map_rows, reduce_rows, smallest, total
from opsnn.tensor import Tensor

_PLAIN_ORDER = 5  # up to this, float32 holds the power of every float16


def _norm(x: Value, *, p: float) -> Value:
    if p == 0:
        return total((x != 0).to(float32))
    if p == 1:
        return total(abs(x))
    if p == 2:
        return total(x * x).sqrt()
    if math.isinf(p):
        return largest(abs(x)) if p > 0 else smallest(abs(x))
    if abs(p) > _PLAIN_ORDER:
        # As shares of the element that dominates, whose own power is 1, the powers stay within float32.
        extreme = largest(abs(x)).relu() if p > 0 else smallest(abs(x))
        shares = total(((abs(x) / extreme).log() * p).exp())
        return where((extreme > 0) & (extreme < math.inf), extreme * (shares.log() / p).exp(), extreme)
    powers = abs(x) * x * x if p == 3 else (abs(x).log() * p).exp()
    return (total(powers).log() / p).exp()


@operator()
def vector_norm(
    ctx: Context,
    x: Tensor,
    *,
    ord: float = 2,
    dim: Dims = None,
    keepdim: bool = False,
    dtype: Real | None = None,
) -> Tensor:
    require_dtype(x, "x", FLOATS)
    result = named(dtype) if dtype else x.dtype
    require(
        promote_types(x.dtype, result) is result, f"dtype must hold every {x.dtype}, and {result} does not"
    )
    axes = filled_axes(x, dim) if ord < 0 or ord == math.inf else axes_of(dim, x.ndim)
    return reduce_rows(ctx, _norm, [x], axes, result, keepdim, p=ord)


@operator()
def foreach_norm(ctx: Context, tensors: list[Tensor], *, ord: float = 2) -> list[Tensor]:
    require(tensors, "tensors must not be empty")
    return [vector_norm(ctx, x, ord=ord) for x in tensors]


def _limited(x: Value, *, p: float, most: float) -> Value:
    norm = _norm(x, p=p)
    return x * where(norm > most, most / (norm + 1e-7), 1.0)


@operator()
def renorm(ctx: Context, x: Tensor, *, p: float, dim: int, maxnorm: float) -> list[Tensor]:
    require_dtype(x, "x", FLOATS)
    require(x.ndim >= 2, f"x must have at least two dimensions, not {x}")
    require(p > 0, f"p must be positive, not {p}")
    require(maxnorm >= 0, f"maxnorm must not be negative, and is {maxnorm}")
    others = [axis for axis in range(x.ndim) if axis != axis_of(dim, x.ndim)]
    return map_rows(ctx, _limited, [x], others, [x.dtype], p=p, most=maxnorm)


def _half_squares(x: Value) -> Value:
    return total(x * x) * 0.5


@operator()
def l2_loss(ctx: Context, x: Tensor) -> Tensor:
    require_dtype(x, "x", FLOATS)
    return reduce_rows(ctx, _half_squares, [x], range(x.ndim), x.dtype)
