"""Quantisation with given scales, and its inverses. Scales for each channel broadcast as views."""

from collections.abc import Sequence
from typing import Any, Literal

from npu import DType, RoundMode, bool_, float32, int8, int16, int32, int64, uint8
from opsnn.checks import axis_of, broadcast, require, require_dtype
from opsnn.context import Context
from opsnn.dtypes import FLOATS, named
from opsnn.elementwise import Formula, Value, between, map_elements, minimum, run_job
from opsnn.indexing.addresses import row_numbers
from opsnn.ops.gathers import index_select
from opsnn.rearrange import constant, copy_views
from opsnn.registry import operator
from opsnn.rowwise import reduce_rows, total
from opsnn.tensor import Tensor, along

ChipReal = Literal["float32", "float16", "bfloat16"]
_MODES = {"round": RoundMode.RINT, "floor": RoundMode.FLOOR, "ceil": RoundMode.CEIL, "trunc": RoundMode.TRUNC}
# The cast to int32 saturates by itself.
_RANGES = {"int4": (-8, 7), "int8": (-128, 127), "uint8": (0, 255), "int32": (None, None)}


def _beside(x: Tensor, parameter: Tensor, axis: int) -> Tensor:
    """A scale or an offset as a view that broadcasts with x. A vector lies along the axis."""
    if parameter.size == 1:
        return parameter.reshape()
    if parameter.ndim == 1:
        parameter = along(parameter, axis_of(axis, x.ndim, "axis"), x.ndim)
    fits = broadcast(x.shape, parameter.shape) == x.shape
    require(fits, "scale and offset must have one element, or one for each channel of x")
    return parameter


def _by_channel(
    ctx: Context,
    formula: Formula,
    x: Tensor,
    parameters: Sequence[Tensor | None],
    axis: int,
    result: DType,
    **attrs: Any,
) -> Tensor:
    """A formula of x, a scale and an offset, all as reals."""
    inputs = [x, *[given and _beside(x, given, axis) for given in parameters]]
    return run_job(ctx, formula, inputs, [result], attrs, float32)[0]


def _quantized(x: Value, scale: Value, zero: Value | None, *, dtype: str, real_zero: bool) -> Value:
    steps = x / scale
    if zero is not None:
        steps = (steps if real_zero else steps.round()) + zero
    return between(steps.round(), *_RANGES[dtype])


@operator(strided=True)
def quantize(
    ctx: Context,
    x: Tensor,
    scale: Tensor,
    zero_point: Tensor | None = None,
    *,
    dtype: Literal["int8", "uint8", "int32"] = "int8",
    axis: int = 1,
) -> Tensor:
    require_dtype(x, "x", FLOATS)
    real_zero = zero_point is not None and zero_point.dtype.is_float
    return _by_channel(
        ctx, _quantized, x, [scale, zero_point], axis, named(dtype), dtype=dtype, real_zero=real_zero
    )


def _dequantized(x: Value, scale: Value, zero: Value | None) -> Value:
    return (x if zero is None else x - zero) * scale


@operator(strided=True)
def dequantize(
    ctx: Context,
    x: Tensor,
    scale: Tensor,
    zero_point: Tensor | None = None,
    *,
    dtype: ChipReal = "float32",
    axis: int = 1,
) -> Tensor:
    require_dtype(x, "x", [int8, uint8, int32])
    return _by_channel(ctx, _dequantized, x, [scale, zero_point], axis, named(dtype))


def _scaled(x: Value, scale: Value, twice: bool) -> Value:
    return x * scale * scale if twice else x * scale


def _ascend_quantized(
    x: Value, scale: Value, offset: Value | None, *, twice: bool, mode: str, dtype: str
) -> Value:
    y = _scaled(x, scale, twice)
    return between((y if offset is None else y + offset).round(_MODES[mode]), *_RANGES[dtype])


def _two_nibbles(two_bytes: Value) -> Value:
    return two_bytes & 0x0F | two_bytes >> 4 & 0xF0


@operator(strided=True)
def ascend_quant(
    ctx: Context,
    x: Tensor,
    scale: Tensor,
    offset: Tensor | None = None,
    *,
    sqrt_mode: bool = False,
    round_mode: Literal["round", "floor", "ceil", "trunc"] = "round",
    dtype: Literal["int8", "int4"] = "int8",
    axis: int = -1,
) -> Tensor:
    """For int4, a second launch packs each two bytes of the first one's result into one."""
    require_dtype(x, "x", FLOATS)
    require(
        dtype == "int8" or (x.ndim and x.shape[-1] % 8 == 0), "x must have rows of a multiple of 8 for int4"
    )
    attrs = {"twice": sqrt_mode, "mode": round_mode, "dtype": dtype}
    y = _by_channel(ctx, _ascend_quantized, x, [scale, offset], axis, int8, **attrs)
    if dtype == "int8":
        return y
    packed = map_elements(ctx, _two_nibbles, [Tensor(y.gm.view(int16), [y.size // 2])], uint8)
    return Tensor(packed.gm.view(int32), [*x.shape[:-1], x.shape[-1] // 8])


def _anti_quantized(x: Value, scale: Value, offset: Value | None, *, twice: bool) -> Value:
    return _scaled(x if offset is None else x + offset, scale, twice)


@operator(strided=True)
def ascend_anti_quant(
    ctx: Context,
    x: Tensor,
    scale: Tensor,
    offset: Tensor | None = None,
    *,
    sqrt_mode: bool = False,
    dtype: ChipReal = "float16",
    axis: int = -1,
) -> Tensor:
    require_dtype(x, "x", [int8])
    return _by_channel(ctx, _anti_quantized, x, [scale, offset], axis, named(dtype), twice=sqrt_mode)


def _dequantized_with_bias(
    x: Value, column_scale: Value, row_scale: Value | None, bias: Value | None
) -> Value:
    y = (x if bias is None or bias.is_float else x.to(float32) + bias) * column_scale
    y = y if row_scale is None else y * row_scale
    return y + bias if bias is not None and bias.is_float else y


@operator(strided=True)
def dequant_bias(
    ctx: Context,
    x: Tensor,
    weight_scale: Tensor,
    activation_scale: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    dtype: ChipReal = "float16",
) -> Tensor:
    require_dtype(x, "x", [int32])
    require(x.ndim == 2, "x must be a matrix")
    vectors = {
        "weight_scale": (weight_scale, 1),
        "activation_scale": (activation_scale, 0),
        "bias": (bias, 1),
    }
    inputs = [x, *[vector and _channels(vector, name, x, axis) for name, (vector, axis) in vectors.items()]]
    return map_elements(ctx, _dequantized_with_bias, inputs, named(dtype))


def _channels(vector: Tensor, name: str, x: Tensor, axis: int) -> Tensor:
    require(vector.shape == (x.shape[axis],), f"{name} must be a vector of {x.shape[axis]} elements")
    return along(vector, axis, x.ndim)


def _faked(x: Value, scale: Value | float, zero: Value | float, *, low: int, high: int) -> list[Value]:
    require(low <= high, "quant_min must not be above quant_max")
    steps = (x / scale).round() + zero
    kept = between(steps, low, high)
    return [(kept - zero) * scale, kept == steps]


@operator(strided=True)
def fake_quantize_per_channel_affine_cachemask(
    ctx: Context, x: Tensor, scale: Tensor, zero_point: Tensor, *, axis: int, quant_min: int, quant_max: int
) -> list[Tensor]:
    require_dtype(x, "x", FLOATS)
    require(x.ndim, "x must have an axis of channels")
    axis = axis_of(axis, x.ndim, "axis")
    inputs = [x, _channels(scale, "scale", x, axis), _channels(zero_point, "zero_point", x, axis)]
    return run_job(ctx, _faked, inputs, [x.dtype, bool_], {"low": quant_min, "high": quant_max}, float32)


@operator(strided=True)
def fake_quantize_per_tensor_affine_cachemask(
    ctx: Context,
    x: Tensor,
    *,
    scale: float,
    zero_point: int,
    quant_min: int,
    quant_max: int,
    enabled: bool = True,
) -> list[Tensor]:
    require_dtype(x, "x", FLOATS)
    if not enabled:
        require(quant_min <= quant_max, "quant_min must not be above quant_max")
        return [x, constant(ctx, 1, bool_).expand(*x.shape)]
    attrs = {"scale": scale, "zero": zero_point, "low": quant_min, "high": quant_max}
    return run_job(ctx, _faked, [x], [x.dtype, bool_], attrs)


def _packed_words(scale: Value, offset: Value | None) -> list[Value | int]:
    """The low and the high 32 bits."""
    field = 0 if offset is None else between(offset.round(), -256, 255).to(int32) & 0x1FF
    return [scale.bits() & 0xFFFFE000, field << 5 | 1 << 14]


@operator(strided=True)
def trans_quant_param(ctx: Context, scale: Tensor, offset: Tensor | None = None) -> Tensor:
    """The chip has no int64 arithmetic, so the two words are made apart and then interleaved."""
    require_dtype(scale, "scale", [float32])
    require_dtype(offset or scale, "offset", [float32])
    words = run_job(ctx, _packed_words, [scale, offset], [int32, int32])
    packed = ctx.empty(int64, words[0].shape)
    pairs = Tensor(packed.gm.view(int32), [packed.size, 2])
    copy_views(ctx, [(pairs.narrow(1, at, 1), word.reshape(packed.size, 1)) for at, word in enumerate(words)])
    return packed


def _group_of(row: Value, ends: Value, *, last: int) -> Value:
    return minimum(total((ends <= row).to(float32)), last)


@operator()
def group_quant(ctx: Context, x: Tensor, scale: Tensor, ends: Tensor, offset: Tensor | None = None) -> Tensor:
    """Count the groups that end before each row, gather their scales, and quantise."""
    require_dtype(ends, "ends", [int32, int64])
    require(x.ndim == 2 and ends.ndim == 1 and ends.size, "x must be a matrix, and ends a vector")
    require(scale.shape == (ends.size, x.shape[1]), "scale must have a row for each group")
    require(not offset or offset.size == 1, "offset must have one element")
    rows = row_numbers(ctx, x.shape[0])
    groups = reduce_rows(ctx, _group_of, [rows, ends], [1], int32, last=ends.size - 1)
    return ascend_quant(ctx, x, index_select(ctx, scale, groups, dim=0), offset)
