"""What fused nodes run. Only passes call these, so they are not among the library's operators."""

import math
from typing import Any

import npu
from opsnn.context import Context
from opsnn.cube import Epilogue, convolve, multiply
from opsnn.dtypes import named
from opsnn.elementwise import Value, map_elements, run_job, saturated, times
from opsnn.ops.activations import gelu
from opsnn.ops.convolution import check_filters, conv_sweeps
from opsnn.ops.matmul import product
from opsnn.rearrange import contiguous
from opsnn.tensor import Tensor, along, collapse


def _flat(x: Tensor) -> Tensor:
    """A bias or a scale without its axes of length 1."""
    return x.as_strided([x.size], collapse(x.shape, [x.strides])[1][0])


def _finished(y: Value, residual: Value | None = None, *, activation: str | None, approximate: Any) -> Value:
    y = y if residual is None else y + residual
    return gelu(y, approximate=approximate) if activation == "gelu" else y.relu() if activation else y


def _epilogue(
    bias: Tensor | None, residual: Tensor | None, activation: str | None, approximate: str
) -> Epilogue:
    bias = bias and _flat(bias)
    if residual or activation == "gelu":
        attrs = {"activation": activation, "approximate": approximate}
        return Epilogue(bias, formula=_finished, operands=[residual] if residual else (), attrs=attrs)
    return Epilogue(bias, relu=activation == "relu")


def fused_conv(
    ctx: Context,
    parts: list[Tensor],
    weight: Tensor,
    bias: Tensor | None = None,
    residual: Tensor | None = None,
    *,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
    activation: str | None = None,
    approximate: str = "none",
) -> Tensor:
    """`activation(conv(cat(parts), weight) + bias + residual)`"""
    parts = [part for part in parts if part.shape[1]] or parts
    x = parts[0]
    check_filters(x, sum(part.shape[1] for part in parts), weight, groups)
    sweeps = conv_sweeps(x.shape[2:], weight, stride, padding, dilation)
    return convolve(
        ctx, parts, weight, sweeps, groups, x.dtype, _epilogue(bias, residual, activation, approximate)
    )


def fused_matmul(
    ctx: Context,
    a: Tensor,
    b: Tensor,
    bias: Tensor | None = None,
    *,
    transposed: bool,
    activation: str | None = None,
    approximate: str = "none",
) -> Tensor:
    """`activation(a @ b + bias)`"""
    b = b.permute(1, 0) if transposed else b
    return product(ctx, a, b, epilogue=_epilogue(bias, None, activation, approximate))


def _requantised(y: Value, bias: Value | None, step: Value | None) -> Value:
    y = y if bias is None else y + bias
    return y if step is None else saturated(y / step, npu.int8)


def fused_int8_matmul(
    ctx: Context, a: Tensor, b: Tensor, scale: Tensor, bias: Tensor | None, step: Tensor | None, *, dtype: str
) -> Tensor:
    """`(a @ b * scale + bias) / step`, summed in int32."""
    epilogue = Epilogue(scale=_flat(scale).expand(b.shape[-1]))
    if bias or step:
        operands = [bias and _flat(bias), step and _flat(step)]
        epilogue = epilogue._replace(formula=_requantised, operands=operands)
    rows = contiguous(ctx, a).reshape(math.prod(a.shape[:-1]), a.shape[-1])
    return multiply(ctx, rows, b, named(dtype), epilogue).reshape(*a.shape[:-1], b.shape[-1])


def joint_scale(ctx: Context, first: Tensor, second: Tensor) -> Tensor:
    return map_elements(ctx, times, [first, second], npu.float32)


def _gain_and_shift(
    bias: Value | None, mean: Value, variance: Value, gain: Value | None, shift: Value | None, *, eps: float
) -> list[Value]:
    factor = (1 if gain is None else gain) / (variance + eps).sqrt()
    moved = (-mean if bias is None else bias - mean) * factor
    return [factor, moved if shift is None else moved + shift]


def fold_batch_norm(ctx: Context, weight: Tensor, *channelwise: Tensor | None, eps: float) -> list[Tensor]:
    """The weight and bias of a convolution that also does the normalisation after it."""
    factor, bias = run_job(ctx, _gain_and_shift, channelwise, [npu.float32, weight.dtype], {"eps": eps})
    return [map_elements(ctx, times, [weight, along(factor, 0, weight.ndim)], weight.dtype), bias]


KERNELS: dict[str, Any] = {
    host.__name__: host
    for host in (fused_conv, fused_matmul, fused_int8_matmul, joint_scale, fold_batch_norm)
}
