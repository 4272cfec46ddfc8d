"""Reductions that count, skip elements, or give two results."""

from npu import bool_, int64, uint8
from opsnn.checks import axes_of, require_dtype
from opsnn.context import Context
from opsnn.dtypes import FLOATS
from opsnn.elementwise import Formula, Value, where
from opsnn.ops import reductions
from opsnn.ops.reductions import Dims
from opsnn.ops.selection import cast
from opsnn.ops.sorting import sort
from opsnn.registry import operator
from opsnn.rowwise import reduce_rows, total
from opsnn.tensor import Tensor


def _some(x: Value) -> Value:
    return total(x.to(bool_)) != 0


def _every(x: Value) -> Value:
    return total(~x.to(bool_)) == 0


def _truth(ctx: Context, formula: Formula, x: Tensor, dim: Dims, keepdim: bool) -> Tensor:
    dtype = uint8 if x.dtype is uint8 else bool_
    x = cast(ctx, x, dtype="bool") if x.dtype is int64 else x
    return reduce_rows(ctx, formula, [x], axes_of(dim, x.ndim), dtype, keepdim)


@operator()
def any_(ctx: Context, x: Tensor, *, dim: Dims = None, keepdim: bool = False) -> Tensor:
    return _truth(ctx, _some, x, dim, keepdim)


@operator()
def all_(ctx: Context, x: Tensor, *, dim: Dims = None, keepdim: bool = False) -> Tensor:
    return _truth(ctx, _every, x, dim, keepdim)


def _total_of_numbers(x: Value) -> Value:
    return total(where(x == x, x, 0.0))


@operator()
def nansum(ctx: Context, x: Tensor, *, dim: Dims = None, keepdim: bool = False) -> Tensor:
    require_dtype(x, "x", FLOATS)
    return reduce_rows(ctx, _total_of_numbers, [x], axes_of(dim, x.ndim), x.dtype, keepdim)


@operator()
def aminmax(ctx: Context, x: Tensor, *, dim: int | None = None, keepdim: bool = False) -> list[Tensor]:
    return [pick(ctx, x, dim=dim, keepdim=keepdim) for pick in (reductions.amin, reductions.amax)]


@operator()
def max_(ctx: Context, x: Tensor, *, dim: int | None = None, keepdim: bool = False) -> list[Tensor]:
    picks = [reductions.amax] if dim is None else [reductions.amax, reductions.argmax]
    return [pick(ctx, x, dim=dim, keepdim=keepdim) for pick in picks]


@operator()
def min_(ctx: Context, x: Tensor, *, dim: int | None = None, keepdim: bool = False) -> list[Tensor]:
    picks = [reductions.amin] if dim is None else [reductions.amin, reductions.argmin]
    return [pick(ctx, x, dim=dim, keepdim=keepdim) for pick in picks]


@operator()
def var_mean(
    ctx: Context, x: Tensor, *, dim: Dims = None, correction: float = 1, keepdim: bool = False
) -> list[Tensor]:
    variance = reductions.var(ctx, x, dim=dim, correction=correction, keepdim=keepdim)
    return [variance, reductions.mean_(ctx, x, dim=dim, keepdim=keepdim)]


@operator()
def std_mean(
    ctx: Context, x: Tensor, *, dim: Dims = None, correction: float = 1, keepdim: bool = False
) -> list[Tensor]:
    deviation = reductions.std(ctx, x, dim=dim, correction=correction, keepdim=keepdim)
    return [deviation, reductions.mean_(ctx, x, dim=dim, keepdim=keepdim)]


@operator(strided=True)
def argsort(
    ctx: Context, x: Tensor, *, dim: int = -1, descending: bool = False, stable: bool = False
) -> Tensor:
    return sort(ctx, x, dim=dim, descending=descending)[1]
