"""Quantisation fused with the activation, norm or product before it, and int4 on the way back."""

import numpy as np

from npu import bfloat16, float16, float32, int8, int32
from opsnn.checks import require, require_dtype, require_shaped
from opsnn.context import Context
from opsnn.elementwise import Value, map_elements, run_job, saturated, scaled, times
from opsnn.ops.activations import silu
from opsnn.ops.gated import clipped_swiglu, halves
from opsnn.ops.gathers import index_select
from opsnn.ops.group_norms import in_groups
from opsnn.ops.matmul import matmul
from opsnn.ops.quantised_norms import dynamic_quant
from opsnn.ops.quantization import ChipReal, ascend_anti_quant, ascend_quant
from opsnn.ops.row_norms import normalised
from opsnn.ops.selection import cast
from opsnn.ops.shapes import stack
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


def _dequantised(x: Value, column_scale: Value, row_scale: Value, bias: Value | None) -> Value:
    return scaled(x * column_scale, row_scale, bias)


def _swiglu(gate: Value, plain: Value) -> Value:
    return silu(gate) * plain


def _quantised(y: Value, scale: Value, offset: Value | None) -> Value:
    return saturated(scaled(y / scale, None, offset), int8)


@operator()
def dequant_swiglu_quant(
    ctx: Context,
    x: Tensor,
    weight_scale: Tensor,
    activation_scale: Tensor,
    quant_scale: Tensor,
    bias: Tensor | None = None,
    quant_offset: Tensor | None = None,
    *,
    group_sizes: list[int],
    dynamic: bool = False,
    activate_left: bool = False,
    limit: float | None = None,
    alpha: float = 1.702,
    glu_bias: float = 1.0,
) -> list[Tensor]:
    require_dtype(x, "x", [int32])
    require(x.ndim == 2 and x.shape[1] and x.shape[1] % 2 == 0, f"x must be a matrix of even width, not {x}")
    (rows, width), groups = x.shape, len(group_sizes)
    require(
        sum(group_sizes) == rows and min(group_sizes, default=0) >= 0, f"group_sizes must add up to {rows}"
    )
    require(not (dynamic and quant_offset), "quant_offset must be absent in dynamic quantisation")
    require_shaped((groups, width), weight_scale=weight_scale, bias=bias)
    require_shaped((groups, width // 2), quant_scale=quant_scale, quant_offset=quant_offset)
    require_shaped((rows,), activation_scale=activation_scale)
    group = ctx.lookup(np.repeat(np.arange(groups, dtype=np.int32), group_sizes))

    def by_row(table: Tensor | None) -> Tensor | None:
        return table and index_select(ctx, table, group, dim=0)

    inputs = [x, by_row(weight_scale), activation_scale.reshape(rows, 1), by_row(bias)]
    real = map_elements(ctx, _dequantised, inputs, float32)
    if limit is None:
        y = map_elements(ctx, _swiglu, halves(real, -1)[:: 1 if activate_left else -1], float32)
    else:
        y = clipped_swiglu(ctx, real, alpha=alpha, limit=limit, bias=glu_bias)
    if dynamic:
        return dynamic_quant(ctx, map_elements(ctx, times, [y, by_row(quant_scale)], float32))
    return [map_elements(ctx, _quantised, [y, by_row(quant_scale), by_row(quant_offset)], int8)]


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


def _nibbles(word: Value) -> list[Value]:
    return [word << shift >> 28 if shift else word >> 28 for shift in range(28, -1, -4)]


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
    require_dtype(x, "x", [int32])
    require(x.ndim, "x must have an axis")
    shape = (*x.shape[:-1], x.shape[-1] * NIBBLES)
    for each in filter(None, (scale, offset)):
        require(
            each.shape in ((1,), shape[-1:]),
            f"scale and offset must have 1 or {shape[-1]} values, not {each}",
        )
    unpacked = stack(ctx, run_job(ctx, _nibbles, [x], [int8] * NIBBLES), dim=-1).reshape(*shape)
    return ascend_anti_quant(ctx, unpacked, scale, offset, sqrt_mode=sqrt_mode, dtype=dtype)
