"""Quantisation fused with the activation, norm or product before it, and int4 on the way back."""

import numpy as np

from npu import bfloat16, float16, float32, int8, int16, int32
from opsnn.checks import require, require_dtype, require_shaped
from opsnn.context import Context
from opsnn.elementwise import Value, run_job, saturated, scaled
from opsnn.ops.activations import silu
from opsnn.ops.gated import clipped
from opsnn.ops.gathers import index_select
from opsnn.ops.group_norms import in_groups
from opsnn.ops.matmul import matmul
from opsnn.ops.quantised_norms import by_own_scale
from opsnn.ops.quantization import ChipReal, ascend_anti_quant, ascend_quant
from opsnn.ops.row_norms import normalised
from opsnn.ops.selection import cast
from opsnn.rearrange import contiguous
from opsnn.registry import operator
from opsnn.rowwise import largest, map_rows
from opsnn.tensor import Tensor

NIBBLES = 8  # in an int32
LARGEST_INT4 = 7


def _norm_silu_quant(x: Value, weight: Value, bias: Value, scale: Value, *, eps: float) -> list[Value]:
    y, *statistics = normalised(x, weight, bias, eps=eps)
    return [saturated(silu(y) / scale, int8), *statistics]


@operator()
def group_norm_silu_quant(
    ctx: Context,
    x: Tensor,
    weight: Tensor,
    bias: Tensor,
    scale: Tensor,
    *,
    num_groups: int,
    eps: float = 1e-5,
) -> list[Tensor]:
    each_channel = (
        contiguous(ctx, scale.expand(*x.shape[1:2])) if scale.shape == (1,) and x.ndim > 1 else scale
    )
    inputs = in_groups(x, num_groups, weight=weight, bias=bias, scale=each_channel)
    y, *statistics = map_rows(ctx, _norm_silu_quant, inputs, (2, 3), [int8], [x.dtype] * 2, eps=eps)
    return [y.reshape(*x.shape), *[each.reshape(x.shape[0], num_groups) for each in statistics]]


def _dequant_swiglu_quant(
    *inputs: Value | None, dynamic: bool, limit: float | None, alpha: float, glu_bias: float
) -> list[Value]:
    """The inputs are x, its column scales and its bias, each for the gate and then for the other half."""
    *parts, row_scale, scale, offset = inputs
    gate, plain = (
        scaled(scaled(x.to(float32), column_scale), row_scale, bias)
        for x, column_scale, bias in (parts[0::2], parts[1::2])
        if x is not None
    )
    y = silu(gate) * plain if limit is None else clipped(gate, plain, alpha=alpha, limit=limit, bias=glu_bias)
    if dynamic:
        return by_own_scale(scaled(y, scale))
    return [saturated(scaled(y if scale is None else y / scale, None, offset), int8)]


@operator()
def dequant_swiglu_quant(
    ctx: Context,
    x: Tensor,
    weight_scale: Tensor | None = None,
    activation_scale: Tensor | None = None,
    quant_scale: Tensor | None = None,
    bias: Tensor | None = None,
    quant_offset: Tensor | None = None,
    *,
    group_sizes: list[int] | None = None,
    dynamic: bool = False,
    activate_left: bool = False,
    limit: float | None = None,
    alpha: float = 1.702,
    glu_bias: float = 1.0,
) -> list[Tensor]:
    """One launch, unless there are several groups, or a limit, with which the halves are interleaved."""
    require_dtype(x, "x", [int32, float16, bfloat16])
    require(x.ndim == 2 and x.shape[1] and x.shape[1] % 2 == 0, f"x must be a matrix of even width, not {x}")
    sizes = [x.shape[0]] if group_sizes is None else group_sizes
    (rows, width), groups, half = x.shape, len(sizes), x.shape[1] // 2
    require(sum(sizes) == rows and min(sizes, default=0) >= 0, f"group_sizes must add up to {rows}")
    require(not (dynamic and quant_offset), "quant_offset must be absent in dynamic quantisation")
    require(weight_scale or x.dtype is not int32, "an int32 x needs weight_scale")
    require_shaped((groups, width), weight_scale=weight_scale, bias=bias)
    require_shaped((groups, half), quant_scale=quant_scale, quant_offset=quant_offset)
    require_shaped((rows,), activation_scale=activation_scale)
    tables = [weight_scale, bias, quant_scale, quant_offset]
    if groups != 1:
        group = ctx.lookup(np.repeat(np.arange(groups, dtype=np.int32), sizes))
        tables = [table and index_select(ctx, table, group, dim=0) for table in tables]

    def gate_and_plain(whole: Tensor | None) -> list[Tensor | None]:
        if whole is None:
            return [None, None]
        if limit is not None:
            return [whole.narrow(1, first, half, 2) for first in (0, 1)]
        return [whole.narrow(1, first, half) for first in ((0, half) if activate_left else (half, 0))]

    inputs = [part for whole in (x, *tables[:2]) for part in gate_and_plain(whole)]
    inputs += [activation_scale and activation_scale.reshape(rows, 1), *tables[2:]]
    attrs = {"dynamic": dynamic, "limit": limit, "alpha": alpha, "glu_bias": glu_bias}
    if not dynamic:
        return run_job(ctx, _dequant_swiglu_quant, inputs, [int8], attrs)
    levels, scale = map_rows(ctx, _dequant_swiglu_quant, inputs, [1], [int8], [float32], **attrs)
    return [levels, scale.reshape(rows)]


def _int4_scales(y: Value, *, clip_ratio: float) -> list[Value]:
    scale = largest(abs(y)) * (clip_ratio / LARGEST_INT4)
    return [scale, 1 / scale]


@operator()
def flat_quant(
    ctx: Context, x: Tensor, left: Tensor, right: Tensor, *, clip_ratio: float = 1.0
) -> list[Tensor]:
    require_dtype(x, "x", [float16, bfloat16])
    require(x.ndim == 3 and x.size, f"x must be a batch of matrices, not {x}")
    count, rows, columns = x.shape
    require_shaped((rows, rows), left=left)
    require_shaped((columns, columns), right=right)
    require(0 < clip_ratio <= 1, f"clip_ratio must lie above 0, up to 1, not {clip_ratio}")
    require_dtype(left, "left", [x.dtype])
    require_dtype(right, "right", [x.dtype])
    # In float32, since a scale is the size of a single element, and shows its every rounding.
    x, left, right = (cast(ctx, each, dtype="float32") for each in (x, left, right))
    y = contiguous(ctx, matmul(ctx, left, matmul(ctx, x, right)))
    scale, inverse = map_rows(ctx, _int4_scales, [y], (1, 2), (), [float32] * 2, clip_ratio=clip_ratio)
    return [ascend_quant(ctx, y, inverse.reshape(count), dtype="int4", axis=0), scale.reshape(count)]


def _nibbles(x: Value) -> Value:
    """The four int4 of an int16, as the bytes of an int32."""
    x &= 0xFFFF
    x = (x | x << 8) & 0x00FF00FF
    x = (x | x << 4) & 0x0F0F0F0F
    return x | (x & 0x08080808) * 30  # a sign fills the upper half of its byte


def unpacked_int4(ctx: Context, x: Tensor) -> Tensor:
    require(x.dtype is int32 and x.ndim, f"packed int4 must be int32 with an axis, not {x}")
    halves = Tensor(contiguous(ctx, x).gm.view(int16), [2 * x.size])
    [nibbles] = run_job(ctx, _nibbles, [halves], [int32], operands=int32)
    return Tensor(nibbles.gm.view(int8), (*x.shape[:-1], x.shape[-1] * NIBBLES))


@operator(strided=True)
def ascend_anti_quant_int4(
    ctx: Context,
    x: Tensor,
    scale: Tensor,
    offset: Tensor | None = None,
    *,
    sqrt_mode: bool = False,
    dtype: ChipReal = "float16",
) -> Tensor:
    unpacked = unpacked_int4(ctx, x)
    shape = unpacked.shape
    for each in filter(None, (scale, offset)):
        require(
            each.shape in ((1,), shape[-1:]),
            f"scale and offset must have 1 or {shape[-1]} values, not {each}",
        )
    return ascend_anti_quant(ctx, unpacked, scale, offset, sqrt_mode=sqrt_mode, dtype=dtype)
