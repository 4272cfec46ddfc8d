"""Quantisation with given scales, and its inverses."""

from math import prod
from typing import Any

from cases.opsnn_files.entry import Entry
from cases.opsnn_files.language import (
    DTYPE_CODES,
    Apis,
    MappedCall,
    call,
    choice,
    only,
    reshaped,
    unsupported,
    within,
)
from cases.tensor import Tensor

_QUANTIZED = {
    "int8": "int8",
    "uint8": "uint8",
    "int32": "int32",
    "torch.qint8": "int8",
    "torch.quint8": "uint8",
    "torch.qint32": "int32",
}
_ASCEND_TYPES = {2: "int8", 3: "int4"}  # 3 is int32, which here holds eight int4
_REALS = {code: DTYPE_CODES[code] for code in (0, 1, 27)}


def ascend_quant(
    x: Tensor,
    scale: Tensor,
    offset: Tensor | None = None,
    sqrt_mode: bool = False,
    round_mode: str = "round",
    dst_type: int = 2,
    axis: int = -1,
) -> MappedCall:
    dtype = choice("dst_type", dst_type, _ASCEND_TYPES)
    attrs = {"sqrt_mode": sqrt_mode, "round_mode": round_mode.lower(), "dtype": dtype, "axis": axis}
    return call("ascend_quant", x, scale, offset, **attrs)


def ascend_quant_kernel(
    x: Tensor,
    *,
    scale: float,
    offset: float,
    sqrt_mode: bool = False,
    round_mode: str = "round",
    dst_type: int = 2,
) -> MappedCall:
    scales, offsets = (Tensor("float32", (1,), constant=number) for number in (scale, offset))
    return ascend_quant(x, scales, offsets, sqrt_mode, round_mode, dst_type)


def group_quant(
    x: Tensor, scale: Tensor, group_index: Tensor, offset: Tensor | None, dst_type: int
) -> MappedCall:
    """The file's boundaries are random, and its script puts them in order."""
    only("dstType", dst_type, 2)
    ends = Tensor(
        group_index.dtype, group_index.shape, within(group_index, 0, x.shape[0]).range, fill="ascending"
    )
    return call("group_quant", x, scale, ends, offset)


def fake_quantize(
    x: Tensor, scale: Tensor, zero_point: Tensor, enabled: float, low: int, high: int, *, entry: Entry
) -> MappedCall:
    low, high = sorted((low, high))  # as the file's script does
    numbers = {"scale": entry.number(scale), "zero_point": entry.number(zero_point)}
    numbers |= {"enabled": False} if enabled < 1 else {}
    return call("fake_quantize_per_tensor_affine_cachemask", x, **numbers, quant_min=low, quant_max=high)


def dequant_swiglu_quant(*arguments: Any) -> MappedCall:
    x, weight_scale, activation_scale, bias, quant_scale, quant_offset, group_sizes = arguments[:7]
    activate_left, quant_mode, dst_type, round_mode, activate_dim, swiglu_mode, limit, alpha, shift = (
        arguments[7:]
    )
    only("dst_type", dst_type, 2)
    only("round_mode", round_mode, "rint")
    only("activate_dim", activate_dim, -1)
    is_static = choice("quant_mode", quant_mode, {"static": True, "dynamic": False})
    inputs = x, weight_scale, activation_scale, quant_scale, bias, quant_offset if is_static else None
    attrs = {"group_sizes": [int(size) for size in group_sizes], "dynamic": not is_static}
    if choice("swiglu_mode", swiglu_mode, (False, True)):
        return call("dequant_swiglu_quant", *inputs, **attrs, limit=limit, alpha=alpha, glu_bias=shift)
    return call("dequant_swiglu_quant", *inputs, **attrs, activate_left=activate_left)


def dequant_swiglu_quant_kernel(
    x: Tensor, *others: Tensor | None, quant_mode: str = "static", activate_left: bool = False, **attrs: Any
) -> MappedCall:
    """Any axes before the last are rows, and a vector of scales is those of one group."""
    weight_scale, activation_scale, bias, quant_scale, quant_offset, group_index = (*others, *[None] * 6)[:6]
    only("group_index", group_index, None)
    usual = {"dst_type": (2,), "round_mode": ("rint",), "activate_dim": (-1, x.ndim - 1), "swiglu_mode": (0,)}
    for name, value in attrs.items():
        only(name, value, *usual.get(name, ()))
    if bias and bias.dtype == "int32":
        unsupported("an int32 bias")
    rows = reshaped(x, prod(x.shape[:-1]), *x.shape[-1:])
    by_row = activation_scale and reshaped(activation_scale, activation_scale.size)
    by_column, *tables = (
        t and reshaped(t, 1, t.size) for t in (weight_scale, quant_scale, bias, quant_offset)
    )
    dynamic = choice("quant_mode", quant_mode, {"static": False, "dynamic": True})
    inputs = rows, by_column, by_row, *tables
    mapped = call("dequant_swiglu_quant", *inputs, dynamic=dynamic, activate_left=activate_left)
    return mapped if dynamic else mapped.giving(0, None)


APIS: Apis = {
    "dequant_swiglu_quant": dequant_swiglu_quant_kernel,
    "aclnnDequantSwigluQuantV2": dequant_swiglu_quant,
    "aclnnFlatQuant": lambda x, p1, p2, clip_ratio: call("flat_quant", x, p1, p2, clip_ratio=clip_ratio),
    "aclnnQuantize quantize": lambda x, scales, zero_points=None, dtype="int8", axis=1: call(
        "quantize", x, scales, zero_points, dtype=choice("dtype", dtype, _QUANTIZED), axis=axis
    ),
    "aclnnAscendQuant aclnnAscendQuantV3 ascend_quant_v2": ascend_quant,
    "ascend_quant": ascend_quant_kernel,
    "aclnnAscendAntiQuant": lambda x, scale, offset, dst_type, sqrt_mode: call(
        "ascend_anti_quant_int4" if x.dtype == "int32" else "ascend_anti_quant",
        x,
        scale,
        offset,
        dtype=choice("dstType", dst_type, _REALS),
        sqrt_mode=sqrt_mode,
    ),
    "aclnnDequantBias": lambda x, weight_scale, activation_scale, bias, dtype: call(
        "dequant_bias", x, weight_scale, activation_scale, bias, dtype=choice("outputDtype", dtype, _REALS)
    ),
    "aclnnFakeQuantPerChannelAffineCachemask": lambda x, scale, zero_point, axis, low, high: call(
        "fake_quantize_per_channel_affine_cachemask",
        x,
        scale,
        zero_point,
        axis=axis,
        quant_min=low,
        quant_max=high,
    ),
    "aclnnGroupQuant": group_quant,
    "aclnnTransQuantParamV2": lambda scale, offset=None: call("trans_quant_param", scale, offset),
    "aclnnFakeQuantPerTensorAffineCachemask": fake_quantize,
}
