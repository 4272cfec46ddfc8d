"""Quantisation fused with the activation, norm or product before it, and int4 on the way back."""

import numpy as np

from cases.defining.cuts import between_samples
from cases.defining.draw import Call, Draw
from cases.defining.registry import operator
from cases.dtypes import CHIP_FLOATS
from cases.errors import require
from cases.ops.activation import silu
from cases.ops.embeddings import draw_boundaries
from cases.ops.gated import clipped_swiglu, halves
from cases.ops.group_norm import draw_groups, group_norm_silu, with_statistics
from cases.ops.norm import EPS, affine, require_parameters
from cases.ops.quantised_norms import dynamic_quant
from cases.ops.quantization import Real, ascend_anti_quant, levels, packed_int4, saturated
from cases.references import maths, sums
from cases.references.approx import Approx
from cases.shapes import Output, same_dtype
from cases.target import AnyOf
from cases.tensor import Tensor

NIBBLES = 8  # in an int32
ANY_WORD = (-(2**31), 2**31 - 1)
_LARGEST_INT4 = 7


def draw_group_norm_silu_quant(d: Draw) -> Call:
    x, groups = draw_groups(d)
    scale = d.plain(d.choice((x.shape[1:2], (1,))), "float32", (0.02, 0.5))
    return d.call(x, d.plain(x.shape[1:2]), d.plain(x.shape[1:2]), scale, num_groups=groups)


def group_norm_silu_quant_outputs(
    x: Tensor, weight: Tensor, bias: Tensor, scale: Tensor, *, num_groups: int, eps: float
) -> list[Output]:
    statistics = with_statistics(x, weight, bias, num_groups=num_groups)[1:]
    require_parameters((1,) if scale.size == 1 else x.shape[1:2], scale)
    return [Output("int8", x.shape), *statistics]


@operator(
    "quant",
    dtypes=CHIP_FLOATS,
    outputs=group_norm_silu_quant_outputs,
    draw=draw_group_norm_silu_quant,
    choices=EPS,
    without=("limits",),
)
def group_norm_silu_quant(
    x: Approx, weight: Approx, bias: Approx, scale: Approx, *, num_groups: int, eps: float = 1e-5
) -> list[Approx]:
    """group_norm_silu, whose result y becomes round(y / scale) as int8"""
    y, *statistics = group_norm_silu(x, weight, bias, num_groups=num_groups, eps=eps)
    return [levels(y / scale.reshape((-1, *[1] * (x.ndim - 2)))), *statistics]


def draw_dequant_swiglu_quant(d: Draw) -> Call:
    rows, half = (max(n, 1) for n in d.shape(2, 2, most=d.most // 2))
    groups, dynamic = d.choice((1, d.integer(1, min(rows, 4)))), d.chance(0.5)
    scales = [
        d.plain(shape, "float32", (0.05, 0.5)) for shape in ((groups, 2 * half), (rows,), (groups, half))
    ]
    bias, offset = (
        d.plain((groups, 2 * half), d.choice(CHIP_FLOATS)),
        d.plain((groups, half), "float32", (-9, 9)),
    )
    sizes = np.diff([*draw_boundaries(d, groups, rows), rows]).tolist()
    x = d.tensor((rows, 2 * half), usual=(-100, 100), within=(-1000, 1000))
    return d.call(
        x,
        scales[0] if d.dtype == "int32" else None,
        d.optional(scales[1]) if d.dtype == "int32" else None,
        d.optional(scales[2]),
        d.optional(bias),
        None if dynamic else d.optional(offset),
        group_sizes=sizes if groups > 1 else d.choice((sizes, None)),
        dynamic=dynamic,
    )


def dequant_swiglu_quant_outputs(
    x: Tensor,
    weight_scale: Tensor | None,
    activation_scale: Tensor | None,
    quant_scale: Tensor | None,
    bias: Tensor | None,
    quant_offset: Tensor | None,
    *,
    group_sizes: list[int] | None,
    dynamic: bool,
    **_: object,
) -> list[Output]:
    require(
        x.ndim == 2 and x.shape[1] and x.shape[1] % 2 == 0,
        "x must be a matrix with an even number of columns",
    )
    group_sizes = [x.shape[0]] if group_sizes is None else group_sizes
    (rows, width), groups = x.shape, len(group_sizes)
    require(weight_scale or x.dtype != "int32", "an int32 x needs weight_scale")
    require(
        sum(group_sizes) == rows and min(group_sizes, default=0) >= 0,
        "group_sizes must share out the rows of x",
    )
    require(not (dynamic and quant_offset), "dynamic quantisation has no offset")
    require_parameters((groups, width), weight_scale, bias)
    require_parameters((groups, width // 2), quant_scale, quant_offset)
    require_parameters((rows,), activation_scale)
    return [Output("int8", (rows, width // 2)), *[Output("float32", (rows,))] * dynamic]


@operator(
    "quant",
    dtypes=("int32", "float16", "bfloat16"),
    outputs=dequant_swiglu_quant_outputs,
    draw=draw_dequant_swiglu_quant,
    choices={"limit": (None, 7.0)},
)
def dequant_swiglu_quant(
    x: Approx,
    weight_scale: Approx | None = None,
    activation_scale: Approx | None = None,
    quant_scale: Approx | None = None,
    bias: Approx | None = None,
    quant_offset: Approx | None = None,
    *,
    group_sizes: list[int] | None = None,
    dynamic: bool = False,
    activate_left: bool = False,
    limit: float | None = None,
    alpha: float = 1.702,
    glu_bias: float = 1.0,
) -> list[Approx]:
    """Dequantises rows by group, gates them as swiglu (with a limit, clipped_swiglu), and quantises"""
    sizes = [x.shape[0]] if group_sizes is None else group_sizes
    group = np.repeat(np.arange(len(sizes)), sizes)
    by_column, start, scale, offset = (
        None if table is None else table[group] for table in (weight_scale, bias, quant_scale, quant_offset)
    )
    by_row = None if activation_scale is None else activation_scale[:, None]
    real = affine(affine(x.real(), by_column, None), by_row, start)
    if limit is None:
        gate, plain = halves(real, -1)[:: 1 if activate_left else -1]
        y = silu(gate) * plain
    else:
        y = clipped_swiglu(real, alpha=alpha, limit=limit, bias=glu_bias)
    if dynamic:
        return dynamic_quant(affine(y, scale, None))
    return [levels(affine(y if scale is None else y / scale, None, offset))]


def draw_flat_quant(d: Draw) -> Call:
    side = int(d.most**0.5)
    count, rows, columns = (max(n, 1) for n in d.shape(3, 3))
    size = count * rows * columns
    rows, columns = min(rows, side, 128), NIBBLES * max(min(columns, side, 128) // NIBBLES, 1)
    count = max(count, -(-size // (rows * columns)))  # so that a large shape stays large
    x = d.tensor((max(min(count, d.most // (rows * columns)), 1), rows, columns), within=(-8, 8))
    return d.call(x, d.plain((rows, rows), within=(-1, 1)), d.plain((columns, columns), within=(-1, 1)))


def flat_quant_outputs(x: Tensor, left: Tensor, right: Tensor, *, clip_ratio: float) -> list[Output]:
    require(
        x.ndim == 3 and x.size and x.shape[2] % NIBBLES == 0,
        "x must be matrices whose rows fill whole int32",
    )
    count, rows, columns = x.shape
    require(
        (left.shape, right.shape) == ((rows, rows), (columns, columns)),
        "left and right must be square, and fit x",
    )
    require(0 < clip_ratio <= 1, "clip_ratio must lie above 0, up to 1")
    same_dtype(x, left, right)
    return [Output("int32", (count, rows, columns // NIBBLES)), Output("float32", (count,))]


@operator(
    "quant",
    dtypes=("float16", "bfloat16"),
    outputs=flat_quant_outputs,
    draw=draw_flat_quant,
    choices={"clip_ratio": (1.0, 0.8)},
    without=("tiny",),
    cut=between_samples,
)
def flat_quant(x: Approx, left: Approx, right: Approx, *, clip_ratio: float = 1.0) -> list[Approx | AnyOf]:
    """left @ x @ right as int4, eight to an int32, and each matrix's scale, max|y| * clip_ratio / 7"""
    y = sums.matmul(left, sums.matmul(x, right).stored(x.dtype)).stored(x.dtype)
    scale = sums.largest(abs(y), (1, 2), keepdims=True) * (clip_ratio / _LARGEST_INT4)
    whole = maths.step(np.rint, y / scale)
    return [packed_int4(saturated(whole, -_LARGEST_INT4 - 1, _LARGEST_INT4)), scale.reshape((-1,))]


def unpacked_int4(x: Approx) -> Approx:
    nibbles = (x.value[..., None] >> 4 * np.arange(NIBBLES) & 15 ^ 8) - 8
    return x.like(nibbles.reshape(*x.shape[:-1], x.shape[-1] * NIBBLES))


def draw_anti_quant_int4(d: Draw) -> Call:
    x = d.tensor(d.shape(min_rank=1, most=d.most // NIBBLES), usual=ANY_WORD)
    scale = d.plain(d.choice(((x.shape[-1] * NIBBLES,), (1,))), "float32")
    return d.call(x, scale, d.optional(d.plain(scale.shape, "float32")))


def anti_quant_int4_output(
    x: Tensor, scale: Tensor, offset: Tensor | None, *, dtype: str, **_: bool
) -> Output:
    require(x.ndim, "x must have an axis")
    shape = (*x.shape[:-1], x.shape[-1] * NIBBLES)
    for each in filter(None, (scale, offset)):
        require(
            each.shape in ((1,), shape[-1:]),
            "scale and offset must have one value, or one for each int4 of a row",
        )
    return Output(dtype, shape)


@operator("quant", dtypes=("int32",), outputs=anti_quant_int4_output, draw=draw_anti_quant_int4)
def ascend_anti_quant_int4(
    x: Approx,
    scale: Approx,
    offset: Approx | None = None,
    *,
    sqrt_mode: bool = False,
    dtype: Real = "float16",
) -> Approx:
    """ascend_anti_quant of int4 that come eight to an int32, the first in the lowest bits"""
    return ascend_anti_quant(unpacked_int4(x), scale, offset, sqrt_mode=sqrt_mode)
