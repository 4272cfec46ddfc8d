"""Products of matrices with 8-bit factors."""

from typing import Literal

import numpy as np

from cases.defining.draw import Call, Draw
from cases.defining.registry import operator
from cases.dtypes import CHIP_FLOATS, Array
from cases.errors import NotCoveredError, require
from cases.ops.matmul import draw_factors, draw_rows_and_weight, product_shape, product_work, require_ranks
from cases.ops.quantization import levels
from cases.references import sums
from cases.references.approx import Approx
from cases.shapes import Output
from cases.tensor import Tensor

_LONGEST_SUM = 2**17 - 1  # of int8 products, that int32 is sure to hold


def _whole_product(a: Approx, b: Approx) -> Approx:
    """Exact, as float64 holds every sum of int8 products, and quick, as BLAS takes no integers."""
    product: Array = np.matmul(a.value.astype(np.float64), b.value.astype(np.float64))
    return a.like(product.astype(np.int64))


def _require_int8(a: Tensor, b: Tensor) -> None:
    require(b.dtype == "int8", "both factors must be int8")
    if a.shape[-1] > _LONGEST_SUM:
        raise NotCoveredError("an int8 product so long that int32 may overflow")


def _require_per_column(name: str, tensor: Tensor | None, columns: int, dtypes: tuple[str, ...]) -> None:
    if tensor is not None:
        require(tensor.shape in ((1,), (columns,)), f"{name} must have one value, or one for each column")
        require(tensor.dtype in dtypes, f"{name} must be {' or '.join(dtypes)}")


def draw_int_mm(d: Draw) -> Call:
    return d.call(*map(d.tensor, draw_factors(d, (2, 2))))


def int_mm_output(a: Tensor, b: Tensor) -> Output:
    require_ranks(a, b, (2, 2))
    _require_int8(a, b)
    return Output("int32", product_shape(a.shape, b.shape))


@operator("matmul", dtypes=("int8",), outputs=int_mm_output, draw=draw_int_mm, work=product_work)
def int_mm(a: Approx, b: Approx) -> Approx:
    """The int32 product of two int8 matrices (torch._int_mm)"""
    return _whole_product(a, b)


def draw_dequantising(d: Draw, m: int, n: int) -> list[Tensor | None]:
    """A scale, and perhaps an offset, a bias and a scale for each row."""
    columns = (d.choice((n, n, 1)),)
    scale = d.plain(columns, d.choice(("float32", "float32", "bfloat16")), (0.001, 0.05))
    offset = d.plain(columns, "float32", (-20, 20))
    bias = d.plain((n,), d.choice(("int32", "int32", *CHIP_FLOATS)), (-500, 500))
    per_token = d.plain((m,), "float32", (0.01, 2))
    return [scale, *[extra if d.chance(0.4) else None for extra in (offset, bias, per_token)]]


def draw_quant_matmul(d: Draw) -> Call:
    a, b = draw_factors(d)
    a, b = a if len(a) > 1 else (1, *a), b if len(b) > 1 else (*b, 1)
    others = draw_dequantising(d, a[-2], b[-1])
    return d.call(d.tensor(a), d.tensor(b), *others)


def quant_matmul_output(
    a: Tensor,
    b: Tensor,
    scale: Tensor,
    offset: Tensor | None,
    bias: Tensor | None,
    pertoken_scale: Tensor | None,
    *,
    output_dtype: str,
) -> Output:
    require(min(a.ndim, b.ndim) >= 2, "the factors must be matrices, or batches of them")
    _require_int8(a, b)
    _require_per_column("scale", scale, b.shape[-1], CHIP_FLOATS)
    _require_per_column("offset", offset, b.shape[-1], CHIP_FLOATS)
    _require_per_column("bias", bias, b.shape[-1], ("int32", *CHIP_FLOATS))
    if pertoken_scale is not None:
        require(pertoken_scale.shape == a.shape[-2:-1], "pertoken_scale must have one value for each row")
        require(pertoken_scale.dtype in CHIP_FLOATS, "pertoken_scale must be real")
    return Output(output_dtype, product_shape(a.shape, b.shape))


@operator(
    "matmul",
    dtypes=("int8",),
    outputs=quant_matmul_output,
    draw=draw_quant_matmul,
    work=product_work,
)
def quant_matmul(
    a: Approx,
    b: Approx,
    scale: Approx,
    offset: Approx | None = None,
    bias: Approx | None = None,
    pertoken_scale: Approx | None = None,
    *,
    output_dtype: Literal["float16", "bfloat16", "float32", "int8"] = "float16",
) -> Approx:
    """(a @ b + an int32 bias) * scale * pertoken_scale + a real bias + offset"""
    y = _whole_product(a, b)
    if bias is not None and not bias.is_real:
        y, bias = y + bias, None
    y = y * scale
    if pertoken_scale is not None:
        y = y * pertoken_scale[:, None]
    for term in (bias, offset):
        y = y if term is None else y + term
    return levels(y) if output_dtype == "int8" else y


def draw_weight_scales(d: Draw, k: int, n: int) -> tuple[list[Tensor | None], int]:
    """A scale, and perhaps an offset and a bias; and the size of their groups."""
    group_size = d.choice((0, 0, 0, 32, 64))
    scales = (-(-k // group_size), n) if group_size else d.choice(((n,), (1, n), (1,)))
    scale, offset = d.plain(scales, within=(0.002, 0.05)), d.plain(scales, within=(-8, 8))
    bias = d.plain((n,), d.choice((d.dtype, "float32")))
    return [scale, d.optional(offset), d.optional(bias)], group_size


def draw_weight_quant_matmul(d: Draw) -> Call:
    x, (k, n) = draw_rows_and_weight(d)
    others, group_size = draw_weight_scales(d, k, n)
    return d.call(d.tensor(x), d.tensor((k, n), "int8"), *others, group_size=group_size)


def weight_quant_matmul_output(
    x: Tensor, weight: Tensor, scale: Tensor, offset: Tensor | None, bias: Tensor | None, *, group_size: int
) -> Output:
    require(weight.ndim == 2 and weight.dtype == "int8", "weight must be an int8 matrix")
    require(group_size >= 0, "group_size must not be negative")
    k, n = weight.shape
    shapes = [(-(-k // group_size), n)] if group_size else [(n,), (1, n), (1,), (1, 1)]
    require(scale.shape in shapes, "scale must have one value, or one for each column of each group")
    require(scale.dtype == x.dtype, "scale must have the dtype of x")
    require(not offset or (offset.dtype, offset.shape) == (x.dtype, scale.shape), "offset must be like scale")
    _require_per_column("bias", bias, n, (x.dtype, "float32"))
    return Output(x.dtype, product_shape(x.shape, weight.shape))


@operator(
    "matmul",
    dtypes=("float16", "bfloat16"),
    outputs=weight_quant_matmul_output,
    draw=draw_weight_quant_matmul,
    work=product_work,
)
def weight_quant_matmul(
    x: Approx,
    weight: Approx,
    scale: Approx,
    offset: Approx | None = None,
    bias: Approx | None = None,
    *,
    group_size: int = 0,
) -> Approx:
    """x @ ((weight + offset) * scale) + bias, with a row of scales for each `group_size` rows of weight"""
    rows = np.arange(weight.shape[0]) // group_size if group_size else ...
    shifted = weight if offset is None else (weight + offset[rows]).stored(x.dtype)
    return sums.matmul(x, (shifted * scale[rows]).stored(x.dtype), bias)
