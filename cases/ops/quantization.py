"""Quantisation with given scales, and its inverses."""

from typing import Any, Literal

import numpy as np

from cases.defining.draw import Call, Draw, Typical
from cases.defining.registry import operator
from cases.dtypes import CHIP_FLOATS, Array, limits
from cases.errors import NotCoveredError, require
from cases.references import maths
from cases.references.approx import Approx
from cases.shapes import Output, axis_of, broadcast, promoted
from cases.target import AnyOf
from cases.tensor import Shape, Tensor

Real = Literal["float32", "float16", "bfloat16"]
_ROUNDING = {"round": np.rint, "floor": np.floor, "ceil": np.ceil, "trunc": np.trunc}
_NIBBLES = 4 * np.arange(8)  # where each of eight int4 lies in its int32


def _channel_shape(shape: Shape, axis: int, rank: int) -> Shape:
    """A vector lies along the axis. Anything else broadcasts as it is."""
    if np.prod(shape) == 1:
        return ()
    return (*shape, *[1] * (rank - 1 - axis_of(axis, rank))) if len(shape) == 1 else shape


def _check_channels(x: Tensor, axis: int, *parameters: Tensor | None) -> None:
    for parameter in filter(None, parameters):
        fits = broadcast(x.shape, _channel_shape(parameter.shape, axis, x.ndim)) == x.shape
        require(fits, "a scale or an offset must have one element, or one for each channel")


def _by_channel(x: Approx, axis: int, *parameters: Approx | None) -> list[Approx]:
    """The parameters in shapes that broadcast with `x`. An absent one is zero."""
    return [x.lift(0) if p is None else p.reshape(_channel_shape(p.shape, axis, x.ndim)) for p in parameters]


def _draw_channels(d: Draw, x: Tensor) -> tuple[Tensor, int]:
    """Scales, for the whole tensor or for each channel, and their axis. Powers of two make exact ties."""
    axis = d.axis(x.ndim)
    shape = (x.shape[axis],) if x.ndim and d.chance(0.6) else (1,)
    if d.chance(0.3):
        return Tensor("float32", shape, constant=d.choice((2.0, 0.5, 0.0625))), axis
    return d.plain(shape, "float32", Typical(d.choice(((0.01, 0.1), (0.5, 2))))), axis


def _steps(x: Approx, scale: Approx) -> Approx:
    """x / scale. Dividing by a power of two is exact, so the rounding of ties is checked there."""
    quotient = x / scale
    exact = (np.frexp(scale.value)[0] == 0.5) & (x.reach + scale.reach == 0) & (quotient.magnitude > 1e-30)
    return x.like(quotient.value, np.where(exact, 0.0, quotient.errors))


def saturated(whole: Approx, low: int, high: int) -> Approx:
    """NaN has no integer."""
    kept = maths.clamp(whole, low, high).undefined(np.isnan(whole.value))
    return kept.like(np.nan_to_num(kept.value), kept.carried)


def levels(x: Approx, dtype: str = "int8") -> Approx:
    """Rounded and saturated."""
    return saturated(maths.step(np.rint, x), *limits(dtype)[:2])


def _quantize_output(x: Tensor, *parameters: Tensor | None, dtype: str, axis: int, **_: Any) -> Output:
    _check_channels(x, axis, *parameters)
    return Output(dtype, x.shape)


def _draw_quantize(d: Draw) -> Call:
    x = d.tensor(d.shape())
    scale, axis = _draw_channels(d, x)
    dtype = d.choice(d.spec.attr_choices["dtype"])
    is_signed = "uint8" not in (x.dtype, dtype)
    zero_point = d.optional(d.plain(scale.shape, "int32", (-20 * is_signed, 20)))
    return d.call(x, scale, zero_point, axis=axis, dtype=dtype)


@operator("quant", outputs=_quantize_output, draw=_draw_quantize, dtypes=CHIP_FLOATS)
def quantize(
    x: Approx,
    scale: Approx,
    zero_point: Approx | None = None,
    *,
    dtype: Literal["int8", "uint8", "int32"] = "int8",
    axis: int = 1,
) -> Approx:
    """round(x / scale) + zero_point, saturated; with one scale, or one for each index of the axis"""
    scale, zero = _by_channel(x, axis, scale, zero_point)
    steps = _steps(x, scale)
    whole = maths.step(np.rint, steps + zero) if zero.is_real else maths.step(np.rint, steps) + zero
    return saturated(whole, *limits(dtype)[:2])


@operator("quant", outputs=_quantize_output, draw=_draw_quantize, dtypes=("int8", "uint8", "int32"))
def dequantize(
    x: Approx, scale: Approx, zero_point: Approx | None = None, *, dtype: Real = "float32", axis: int = 1
) -> Approx:
    """(x - zero_point) * scale; with one scale, or one for each index of the axis"""
    scale, zero = _by_channel(x, axis, scale, zero_point)
    return (x.real() - zero) * scale


def _ascend_quant_output(x: Tensor, *parameters: Tensor | None, dtype: str, axis: int, **_: Any) -> Output:
    _check_channels(x, axis, *parameters)
    if dtype == "int8":
        return Output(dtype, x.shape)
    require(x.ndim > 0 and x.shape[-1] % 8 == 0, "for int4 the last axis must be a multiple of 8")
    return Output("int32", (*x.shape[:-1], x.shape[-1] // 8))


def _draw_ascend(d: Draw) -> Call:
    dtype = d.choice(d.spec.attr_choices["dtype"])
    shape = d.shape(min_rank=1)
    x = d.tensor((*shape[:-1], shape[-1] + -shape[-1] % 8) if dtype == "int4" else shape)
    scale, axis = _draw_channels(d, x)
    return d.call(x, scale, d.optional(d.plain(scale.shape, "float32", (-5, 5))), axis=axis, dtype=dtype)


def packed_int4(nibbles: Approx) -> AnyOf:
    groups = (*nibbles.shape[:-1], nibbles.shape[-1] // 8, 8)
    value, errors = nibbles.value.reshape(groups).astype(np.int64), nibbles.errors.reshape(groups)

    def accepts(actual: Array) -> Array:
        unpacked = ((actual[..., None] >> _NIBBLES & 15) ^ 8) - 8
        return np.asarray(~(np.abs(unpacked - value) > errors).any(-1))

    return AnyOf(nibbles.like(((value & 15) << _NIBBLES).sum(-1)), accepts)


@operator("quant", outputs=_ascend_quant_output, draw=_draw_ascend, dtypes=CHIP_FLOATS)
def ascend_quant(
    x: Approx,
    scale: Approx,
    offset: Approx | None = None,
    *,
    sqrt_mode: bool = False,
    round_mode: Literal["round", "floor", "ceil", "trunc"] = "round",
    dtype: Literal["int8", "int4"] = "int8",
    axis: int = -1,
) -> Approx | AnyOf:
    """round(x * scale + offset), saturated; sqrt_mode scales twice, and int4 come eight to an int32"""
    scale, offset = _by_channel(x, axis, scale, offset)
    whole = maths.step(_ROUNDING[round_mode], (x * scale * scale if sqrt_mode else x * scale) + offset)
    return saturated(whole, -128, 127) if dtype == "int8" else packed_int4(saturated(whole, -8, 7))


@operator("quant", outputs=_quantize_output, draw=_draw_ascend, dtypes=("int8",))
def ascend_anti_quant(
    x: Approx,
    scale: Approx,
    offset: Approx | None = None,
    *,
    sqrt_mode: bool = False,
    dtype: Real = "float16",
    axis: int = -1,
) -> Approx:
    """(x + offset) * scale; sqrt_mode scales twice"""
    scale, offset = _by_channel(x, axis, scale, offset)
    scaled = (x.real() + offset) * scale
    return scaled * scale if sqrt_mode else scaled


def _dequant_bias_output(
    x: Tensor, scale: Tensor, row_scale: Tensor | None, bias: Tensor | None, *, dtype: str
) -> Output:
    require(x.ndim == 2, "x must be a matrix")
    for vector, extent in ((scale, x.shape[1]), (row_scale, x.shape[0]), (bias, x.shape[1])):
        require(
            vector is None or vector.shape == (extent,), "the scales and the bias must be vectors that fit x"
        )
    return Output(dtype, x.shape)


def _draw_dequant_bias(d: Draw) -> Call:
    x = d.tensor(d.shape(2, 2))
    scale, row_scale = (d.plain((extent,), "float32", (0.001, 0.1)) for extent in x.shape[::-1])
    bias = d.plain(x.shape[1:], d.choice(("int32", *CHIP_FLOATS)), (-100, 100))
    return d.call(x, scale, d.optional(row_scale), d.optional(bias))


@operator("quant", outputs=_dequant_bias_output, draw=_draw_dequant_bias, dtypes=("int32",))
def dequant_bias(
    x: Approx,
    weight_scale: Approx,
    activation_scale: Approx | None = None,
    bias: Approx | None = None,
    *,
    dtype: Real = "float16",
) -> Approx:
    """x times a scale for each column and row; an integer bias is added before, a real one after"""
    y = (x.real() if bias is None or bias.is_real else x.real() + bias) * weight_scale
    y = y if activation_scale is None else y * activation_scale[:, None]
    return y + bias if bias is not None and bias.is_real else y


def _fake_outputs(
    x: Tensor, *parameters: Tensor, quant_min: int, quant_max: int, axis: int = 0, **_: Any
) -> Any:
    require(quant_min <= quant_max, "quant_min must not be above quant_max")
    for vector in parameters:
        fits = x.ndim > 0 and vector.shape == (x.shape[axis_of(axis, x.ndim)],)
        require(fits, "scale and zero_point must have one element for each channel")
        if not vector.size:
            raise NotCoveredError("libraries differ on whether there may be no channels")
    return [Output(x.dtype, x.shape), Output("bool", x.shape)]


def _faked(x: Approx, scale: Approx, zero: Approx, low: int, high: int) -> list[Approx]:
    whole = maths.step(np.rint, _steps(x, scale))
    # Steps and zero points are whole numbers, so the ends of the range are exact.
    least, most = (x.like(end - zero.value.astype(np.float64)) for end in (low, high))
    results = [maths.clamp(whole, least, most) * scale, (whole >= least) & (whole <= most)]
    return [result.undefined(~(np.abs(whole.value) < 2**31)) for result in results]  # beyond any integer


_QUANT_RANGES = {"quant_min": (-128, 0, -8), "quant_max": (127, 255, 7)}


def _draw_fake_per_channel(d: Draw) -> Call:
    x = d.tensor(d.shape(min_rank=1))
    axis = d.axis(x.ndim) % x.ndim
    channels, least = (x.shape[axis],), d.choice(_QUANT_RANGES["quant_min"])
    scale, zero_point = (
        d.plain(channels, "float32", (0.05, 1)),
        d.plain(channels, "int32", (max(least, -7), 7)),
    )
    return d.call(x, scale, zero_point, axis=axis, quant_min=least)


@operator(
    "quant", outputs=_fake_outputs, draw=_draw_fake_per_channel, dtypes=CHIP_FLOATS, choices=_QUANT_RANGES
)
def fake_quantize_per_channel_affine_cachemask(
    x: Approx, scale: Approx, zero_point: Approx, *, axis: int, quant_min: int, quant_max: int
) -> list[Approx]:
    """x quantised and dequantised by channel, and a mask of the elements that were in range"""
    scale, zero = _by_channel(x, axis, scale, zero_point)
    return _faked(x, scale, zero, quant_min, quant_max)


def _draw_fake_per_tensor(d: Draw) -> Call:
    least = d.choice(_QUANT_RANGES["quant_min"])
    return d.call(d.tensor(d.shape()), quant_min=least, zero_point=d.choice((0, 3, max(least, -5))))


@operator(
    "quant",
    outputs=_fake_outputs,
    draw=_draw_fake_per_tensor,
    dtypes=CHIP_FLOATS,
    choices={"scale": (0.1, 2.0, 0.037), "enabled": (*[True] * 7, False), **_QUANT_RANGES},
)
def fake_quantize_per_tensor_affine_cachemask(
    x: Approx, *, scale: float, zero_point: int, quant_min: int, quant_max: int, enabled: bool = True
) -> list[Approx]:
    """x quantised and dequantised, and a mask of the elements that were in range"""
    if not enabled:
        return [x, x.like(np.ones(x.shape, bool))]
    return _faked(x, x.lift(float(scale)), x.lift(zero_point), quant_min, quant_max)


def _packed_scale_output(scale: Tensor, offset: Tensor | None) -> Output:
    require(offset is None or offset.dtype == "float32", "offset must be float32")
    return Output("int64", promoted(scale, offset).shape)


def _draw_packed_scale(d: Draw) -> Call:
    scale = d.tensor(d.shape())
    return d.call(scale, d.optional(d.plain(d.broadcastable(scale.shape), within=(-300, 300))))


@operator("quant", outputs=_packed_scale_output, draw=_draw_packed_scale, dtypes=("float32",))
def trans_quant_param(scale: Approx, offset: Approx | None = None) -> Approx:
    """A scale's upper 19 bits and a 9-bit offset, packed into 64 bits as the cube's fixpipe takes them"""
    bits = scale.value.astype(np.float32).view(np.uint32).astype(np.int64) & 0xFFFFE000
    shift = np.zeros(()) if offset is None else np.clip(np.rint(offset.value), -256, 255)
    packed = scale.like(bits | 1 << 46 | (shift.astype(np.int64) & 0x1FF) << 37)
    return packed.undefined(np.isnan(scale.value + shift))


def _group_quant_output(x: Tensor, scale: Tensor, ends: Tensor, offset: Tensor | None) -> Output:
    require(x.ndim == 2 and ends.ndim == 1 and ends.size > 0, "x must be a matrix, and ends a vector")
    require(ends.dtype in ("int32", "int64"), "ends must be int32 or int64")
    require(scale.shape == (ends.size, x.shape[1]), "scale must have a row for each group")
    require(offset is None or offset.size == 1, "offset must have one element")
    return Output("int8", x.shape)


def _draw_group_quant(d: Draw) -> Call:
    x = d.tensor(d.shape(2, 2))
    groups = d.size(min(16, d.most // max(x.shape[1], 1)))
    rows = x.shape[0]
    values = (*sorted(d.integer(0, rows) for _ in range(groups - 1)), rows)[:groups]
    ends = Tensor(d.choice(("int32", "int64")), (groups,), values=values)
    return d.call(x, d.plain((groups, x.shape[1])), ends, d.optional(d.plain((1,))))


@operator("quant", outputs=_group_quant_output, draw=_draw_group_quant, dtypes=CHIP_FLOATS)
def group_quant(x: Approx, scale: Approx, ends: Approx, offset: Approx | None = None) -> Approx | AnyOf:
    """ascend_quant with a row of scales for each group of rows; the last group reaches to the end of x"""
    require(bool(np.all(np.diff(ends.value) >= 0)), "ends must not decrease")
    groups = np.searchsorted(ends.value[:-1], np.arange(x.shape[0]), side="right")
    return ascend_quant(x, scale[groups], offset)
