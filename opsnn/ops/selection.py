"""Operators whose result is one of their operands, and conversions."""

import math

import ml_dtypes

from npu import DType, bool_, int64
from opsnn.checks import require, require_dtype
from opsnn.context import Context
from opsnn.dtypes import EVERY, FLOATS, NUMBERS, named, promoted, with_numbers
from opsnn.elementwise import Value, between, elementwise, map_elements, run_job, same, value
from opsnn.rearrange import clone
from opsnn.registry import operator
from opsnn.tensor import Tensor


@elementwise(takes=EVERY)
def maximum(x: Value, y: Value) -> Value:
    return value.maximum(x, y)


@elementwise(takes=EVERY)
def minimum(x: Value, y: Value) -> Value:
    return value.minimum(x, y)


def _clamp_dtype(*tensors: Tensor | None, min: float | None, max: float | None) -> DType:
    has_numbers = min is not None or max is not None
    require(has_numbers != any(tensors[1:]), "min or max must be given, as numbers or else as tensors")
    return with_numbers(promoted(*tensors), min, max)


@elementwise(takes=NUMBERS, result=_clamp_dtype)
def clamp(
    x: Value,
    low: Value | None = None,
    high: Value | None = None,
    *,
    min: float | None = None,
    max: float | None = None,
) -> Value:
    return between(x, min if low is None else low, max if high is None else high)


def _where_dtype(condition: Tensor, x: Tensor, y: Tensor) -> DType:
    require_dtype(condition, "condition", [bool_])
    return promoted(x, y)


@elementwise(takes=EVERY, result=_where_dtype)
def where(condition: Value, x: Value, y: Value) -> Value:
    return value.where(condition, x, y)


def _heaviside_dtype(x: Tensor, values: Tensor) -> DType:
    require_dtype(values, "values", [x.dtype])
    return x.dtype


@elementwise(takes=EVERY, result=_heaviside_dtype)
def heaviside(x: Value, values: Value) -> Value:
    return value.where(x == 0, values, x > 0)


def _replaced(x: Value, *, nan: float, posinf: float, neginf: float) -> Value:
    finite = value.where(x != math.inf, value.where(x != -math.inf, x, neginf), posinf)
    return value.where(x == x, finite, nan)


@operator(strided=True)
def nan_to_num(
    ctx: Context,
    x: Tensor,
    *,
    nan: float | None = None,
    posinf: float | None = None,
    neginf: float | None = None,
) -> Tensor:
    if x.dtype not in FLOATS:
        return clone(ctx, x)
    largest = float(ml_dtypes.finfo(x.dtype.numpy).max)
    posinf, neginf = largest if posinf is None else posinf, -largest if neginf is None else neginf
    return map_elements(ctx, _replaced, [x], x.dtype, nan=nan or 0.0, posinf=posinf, neginf=neginf)


@operator(strided=True)
def cast(ctx: Context, x: Tensor, *, dtype: str) -> Tensor:
    target = named(dtype)
    if target is x.dtype:
        return clone(ctx, x)
    # An int64 has no working type of its own, so it is converted on the way in.
    return run_job(ctx, same, [x], [target], operands=target if x.dtype is int64 else None)[0]
