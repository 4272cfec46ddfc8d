"""Operators whose result is one of their operands, and conversions."""

import math
from dataclasses import replace

import numpy as np

from cases.defining.complex_forms import MOVED
from cases.defining.draw import Call, Draw
from cases.defining.operands import draw_number, draw_pair, is_infinite, number_tensor, promoted_numbers
from cases.defining.registry import elementwise
from cases.dtypes import EVERY, NUMBERS, is_float, limits, promote
from cases.errors import NotCoveredError, require
from cases.references import maths
from cases.references.approx import Approx
from cases.references.plain import select
from cases.shapes import Output, promoted, same_dtype
from cases.tensor import Tensor


def _draw_extremes(d: Draw) -> Call:
    """Vector units keep a NaN of one operand and drop that of the other, so NaN comes often, on one side."""
    pair, side = list(draw_pair(d)), d.integer(0, 1)
    if d.chance(0.3) and is_float(pair[side].dtype):
        pair[side] = replace(pair[side], include=(math.nan,))
    return d.call(*pair)


@elementwise("selection", dtypes=EVERY, draw=_draw_extremes)
def maximum(x: Approx, y: Approx) -> Approx:
    """The larger of x and y; NaN if either is"""
    return maths.maximum(x, y)


@elementwise("selection", dtypes=EVERY, draw=_draw_extremes)
def minimum(x: Approx, y: Approx) -> Approx:
    """The smaller of x and y; NaN if either is"""
    return maths.minimum(x, y)


def _clamp_output(
    x: Tensor, low: Tensor | None, high: Tensor | None, *, min: float | None, max: float | None
) -> Output:
    numbers = [number_tensor(x, bound) for bound in (min, max) if bound is not None]
    require(bool(numbers) != bool(low or high), "min or max must be given, as numbers or else as tensors")
    return promoted_numbers(x, low, high, *numbers)


def _draw_clamp(d: Draw) -> Call:
    x = d.tensor(d.shape())
    given = d.choice((("min",), ("max",), ("min", "max"), ("min", "max")))
    if d.chance(0.5):
        shapes = [d.choice((x.shape, x.shape, d.broadcastable(x.shape))) for _ in range(2)]
        return d.call(x, *[d.tensor(shapes.pop()) if end in given else None for end in ("min", "max")])
    bounds = [draw_number(d) for _ in given]
    return d.call(x, **dict(zip(given, sorted(bounds, reverse=d.chance(0.1)), strict=True)))


@elementwise("selection", dtypes=NUMBERS, outputs=_clamp_output, draw=_draw_clamp)
def clamp(
    x: Approx,
    low: Approx | None = None,
    high: Approx | None = None,
    *,
    min: float | None = None,
    max: float | None = None,
) -> Approx:
    """x kept between two bounds, of which either may be absent; the upper one wins"""
    return maths.clamp(x, min if low is None else low, max if high is None else high)


def _rounded_twice(x: Approx) -> Approx:
    """Admit that a conversion to a 16-bit float goes by way of float32."""
    return x.give_or_take(x.magnitude * 2.0**-24)


def _where_output(condition: Tensor, x: Tensor, y: Tensor) -> Output:
    if condition.dtype == "uint8":
        raise NotCoveredError("a condition in uint8 is deprecated")
    require(condition.dtype == "bool", "condition must be bool")
    return Output(promote([x, y]), promoted(condition, x, y).shape)


def _draw_where(d: Draw) -> Call:
    shapes = d.broadcasting(d.shape(), 3)
    return d.call(
        d.plain(shapes[0], "bool", (0, 1)), d.tensor(shapes[1]), d.tensor(shapes[2], d.partner_dtype())
    )


@elementwise(
    "selection", dtypes=EVERY, data=1, promotes=False, outputs=_where_output, draw=_draw_where, complex=MOVED
)
def where(condition: Approx, x: Approx, y: Approx) -> Approx:
    """x where the condition holds, and y elsewhere"""
    chosen = maths.where(condition, x, y)
    return _rounded_twice(chosen) if chosen.is_real and x.dtype != y.dtype else chosen


def _heaviside_output(x: Tensor, values: Tensor) -> Output:
    return Output(same_dtype(x, values), promoted(x, values).shape)


@elementwise("selection", dtypes=EVERY, promotes=False, outputs=_heaviside_output)
def heaviside(x: Approx, values: Approx) -> Approx:
    """1 above zero, `values` at zero, and 0 elsewhere"""
    return maths.where(x.compare(np.equal, 0), values, maths.where(x > 0, 1, 0))


_STAND_INS = (None, None, 7.0, -0.5)


@elementwise("selection", choices={"nan": _STAND_INS, "posinf": _STAND_INS, "neginf": _STAND_INS})
def nan_to_num(
    x: Approx, *, nan: float | None = None, posinf: float | None = None, neginf: float | None = None
) -> Approx:
    """Numbers in place of NaN and the infinities: by default 0 and the limits of the dtype"""
    low, high = limits(x.dtype)[:2]
    ends = select(x.value > 0, high if posinf is None else posinf, low if neginf is None else neginf)
    return maths.where(x.like(np.isnan(x.value)), nan or 0.0, maths.where(is_infinite(x), x.like(ends), x))


def _cast_output(x: Tensor, *, dtype: str) -> Output:
    if dtype not in EVERY:
        raise NotCoveredError(f"the farm has no reference for a cast to {dtype}")
    return Output(dtype, x.shape)


def _draw_cast(d: Draw) -> Call:
    dtype = d.choice(EVERY)
    held = is_float(d.dtype) and not is_float(dtype) and dtype != "bool"
    within = (limits(dtype).low, limits(dtype).high) if held else None
    usual = within and (max(within[0], -100), 100)
    return d.call(d.tensor(d.shape(), usual=usual, within=within), dtype=dtype)


@elementwise("selection", dtypes=EVERY, outputs=_cast_output, draw=_draw_cast)
def cast(x: Approx, *, dtype: str) -> Approx:
    """`Tensor.to(dtype)`: reals are cut towards zero, and integers wrap"""
    if dtype == "bool":
        return x.compare(np.not_equal, 0)
    if is_float(dtype):
        return x.real() if dtype in ("float32", "float64") else _rounded_twice(x.real())
    if not x.is_real:
        return x
    cut = maths.step(np.trunc, x)
    whole = cut.value
    held = (whole >= limits(dtype).low) & (whole < float(limits(dtype).high + 1))
    return x.like(select(held, whole, 0).astype(np.int64), cut.carried).undefined(~held)
