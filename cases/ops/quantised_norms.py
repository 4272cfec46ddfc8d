"""Norms whose results are integers."""

import numpy as np

from cases.defining.draw import Call, Draw
from cases.defining.registry import operator
from cases.dtypes import CHIP_FLOATS, limits
from cases.errors import require
from cases.ops.batch_norm import POSITIVE, channels_of, normalised_by
from cases.ops.norm import EPS, add_rms_norm, add_rms_norm_outputs, affine, draw_rows, require_parameters
from cases.ops.quantization import levels
from cases.references import maths, sums
from cases.references.approx import Approx
from cases.shapes import Output
from cases.tensor import Tensor


def dynamic_quant_outputs(x: Tensor) -> list[Output]:
    require(x.ndim and x.shape[-1], "x must have a last axis with elements")
    return [Output("int8", x.shape), Output("float32", x.shape[:-1])]


@operator(
    "quant",
    dtypes=CHIP_FLOATS,
    outputs=dynamic_quant_outputs,
    draw=lambda d: d.call(d.tensor(d.shape(min_rank=1))),
)
def dynamic_quant(x: Approx) -> list[Approx]:
    """round(x / scale) as int8, and scale = max|x| / 127, for each row of the last axis"""
    top = sums.largest(abs(x), -1, keepdims=True)
    scale = top / 127
    steps = x / maths.where(x.like(top.value == 0), 1.0, scale)
    return [levels(steps).undefined(~np.isfinite(top.value)), scale.reshape(x.shape[:-1])]


def draw_add_rms_norm_dynamic_quant(d: Draw) -> Call:
    x = d.tensor(d.shape(min_rank=1))
    row = x.shape[-1:]
    smoothing = d.plain(row, within=(0.2, 4))
    extras = [extra if d.chance(0.4) else None for extra in (smoothing, smoothing, d.plain(row))]
    return d.call(x, d.plain(x.shape), d.plain(row), *extras)


def add_rms_norm_dynamic_quant_outputs(
    x: Tensor, residual: Tensor, weight: Tensor, *others: Tensor | None, eps: float
) -> list[Output]:
    total = add_rms_norm_outputs(x, residual, weight, eps=eps)[-1]
    require_parameters(x.shape[-1:], weight, *others)
    steps, scale = dynamic_quant_outputs(x)
    return [steps, total, scale, *((steps, scale) if others[1] else ())]


@operator(
    "quant",
    dtypes=CHIP_FLOATS,
    outputs=add_rms_norm_dynamic_quant_outputs,
    draw=draw_add_rms_norm_dynamic_quant,
    choices=EPS,
    without=("limits",),
)
def add_rms_norm_dynamic_quant(
    x: Approx,
    residual: Approx,
    weight: Approx,
    smooth_scale: Approx | None = None,
    smooth_scale2: Approx | None = None,
    bias: Approx | None = None,
    *,
    eps: float = 1e-6,
) -> list[Approx]:
    """dynamic_quant of (add_rms_norm + bias) * smooth_scale: the levels, x + residual, and the scales

    With `smooth_scale2`, its levels and scales follow.
    """
    y, _, total = add_rms_norm(x, residual, weight, eps=eps)
    y = affine(y, None, bias)
    steps, scale = dynamic_quant(affine(y, smooth_scale, None))
    return [steps, total, scale, *(() if smooth_scale2 is None else dynamic_quant(y * smooth_scale2))]


def draw_add_rms_norm_quant(d: Draw) -> Call:
    x, row = draw_rows(d)
    scales = [d.plain(row, "float32", (0.02, 0.5)) for _ in range(2)]
    zero_points = [d.optional(d.plain(row, d.choice(("int32", d.dtype)), (-9, 9))) for _ in range(2)]
    return d.call(x, d.plain(x.shape), d.plain(row), *scales, *zero_points)


def add_rms_norm_quant_outputs(
    x: Tensor, residual: Tensor, weight: Tensor, *quantisers: Tensor | None, eps: float
) -> list[Output]:
    total = add_rms_norm_outputs(x, residual, weight, eps=eps)[-1]
    require_parameters(weight.shape, *quantisers[:2])
    require(
        all(z is None or z.shape == weight.shape for z in quantisers), "zero points must match the weight"
    )
    return [Output("int8", x.shape), Output("int8", x.shape), total]


@operator(
    "quant",
    dtypes=CHIP_FLOATS,
    outputs=add_rms_norm_quant_outputs,
    draw=draw_add_rms_norm_quant,
    choices=EPS,
    without=("limits",),
)
def add_rms_norm_quant(
    x: Approx,
    residual: Approx,
    weight: Approx,
    scale1: Approx,
    scale2: Approx,
    zero_point1: Approx | None = None,
    zero_point2: Approx | None = None,
    *,
    eps: float = 1e-6,
) -> list[Approx]:
    """add_rms_norm's result y twice as int8, round(y / scale + zero_point), and x + residual"""
    y, _, total = add_rms_norm(x, residual, weight, eps=eps)
    pairs = (scale1, zero_point1), (scale2, zero_point2)
    return [*[levels(affine(y / scale, None, zero)) for scale, zero in pairs], total]


def draw_quantized_batch_norm(d: Draw) -> Call:
    x = d.tensor(
        d.shape(min_rank=2), within=(max(limits(d.dtype).low, -1000), min(limits(d.dtype).high, 1000))
    )
    weight, bias, mean = (d.plain(x.shape[1:2], "float32") for _ in range(3))
    return d.call(x, d.optional(weight), d.optional(bias), mean, d.plain(x.shape[1:2], "float32", POSITIVE))


def quantized_batch_norm_output(x: Tensor, *parameters: Tensor | None, **_: float) -> Output:
    channels_of(x, *parameters)
    return Output(x.dtype, x.shape)


@operator(
    "quant",
    dtypes=("int8", "uint8", "int32"),
    outputs=quantized_batch_norm_output,
    draw=draw_quantized_batch_norm,
    choices=EPS
    | {f"{side}_scale": (0.1, 0.03, 1.0) for side in ("input", "output")}
    | {f"{side}_zero_point": (0, 7, 100) for side in ("input", "output")},
)
def quantized_batch_norm(
    x: Approx,
    weight: Approx | None,
    bias: Approx | None,
    mean: Approx,
    var: Approx,
    *,
    eps: float,
    input_scale: float,
    input_zero_point: int,
    output_scale: float,
    output_zero_point: int,
) -> Approx:
    """batch_norm of (x - input_zero_point) * input_scale, quantised again to x's dtype"""
    real = (x.real() - input_zero_point) * float(input_scale)
    y = normalised_by(real, mean, maths.rsqrt(var + eps), weight, bias)
    return levels(y / float(output_scale) + output_zero_point, x.dtype)
