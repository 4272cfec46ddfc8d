"""Products with int8 factors: into int32, dequantised on the way out, or with only the weights quantised."""

from collections.abc import Collection
from typing import Literal

from npu import DType, bfloat16, float16, float32, int8, int32
from opsnn.checks import require, require_dtype
from opsnn.context import Context
from opsnn.cube import Epilogue, multiply, multiply_fed
from opsnn.dtypes import named
from opsnn.elementwise import Value, run_job, saturated, scaled
from opsnn.ops.matmul import check_factors, product
from opsnn.rearrange import contiguous
from opsnn.registry import operator
from opsnn.tensor import Tensor
from opsnn.tiling import ceil_div

HALVES = (float16, bfloat16)
REALS = (*HALVES, float32)


def _per_column(x: Tensor | None, name: str, n: int, dtypes: Collection[DType]) -> Tensor | None:
    if x is None:
        return None
    require_dtype(x, name, dtypes)
    require(x.shape in ((1,), (n,)), f"{name} must have 1 or {n} values, and is {x}")
    return x.expand(n)


@operator(strided=True)
def int_mm(ctx: Context, a: Tensor, b: Tensor) -> Tensor:
    require_dtype(a, "a", [int8])
    require_dtype(b, "b", [int8])
    check_factors(a, b, (2, 2))
    return multiply(ctx, a, b, int32)


def _dequantise(y: Value, row_scale: Value | None, *terms: Value | None, to_int8: bool) -> Value:
    y = scaled(y, row_scale)
    for term in terms:
        y = y if term is None else y + term
    return saturated(y, int8) if to_int8 else y


@operator(strided=True)
def quant_matmul(
    ctx: Context,
    a: Tensor,
    b: Tensor,
    scale: Tensor,
    offset: Tensor | None = None,
    bias: Tensor | None = None,
    pertoken_scale: Tensor | None = None,
    *,
    output_dtype: Literal["float16", "bfloat16", "float32", "int8"] = "float16",
) -> Tensor:
    """An int32 bias starts the sums, and fixpipe scales them to float16. The rest takes the vector cores."""
    require_dtype(a, "a", [int8])
    require_dtype(b, "b", [int8])
    require(min(a.ndim, b.ndim) >= 2, f"a and b must be matrices, and are {a} and {b}")
    check_factors(a, b)
    m, n, dtype = a.shape[-2], b.shape[-1], named(output_dtype)
    bias, offset = _per_column(bias, "bias", n, (int32, *REALS)), _per_column(offset, "offset", n, REALS)
    whole_bias, real_bias = (None, bias) if bias and bias.dtype.is_float else (bias, None)
    epilogue = Epilogue(whole_bias, _per_column(scale, "scale", n, REALS))
    if pertoken_scale:
        require_dtype(pertoken_scale, "pertoken_scale", REALS)
        require(pertoken_scale.shape == (m,), f"pertoken_scale must have {m} values, and is {pertoken_scale}")
    operands = [pertoken_scale and pertoken_scale.expand(1, m).permute(1, 0), real_bias, offset]
    if any(operands) or dtype is int8:
        epilogue = epilogue._replace(formula=_dequantise, operands=operands, attrs={"to_int8": dtype is int8})
    return multiply(ctx, a, b, dtype, epilogue)


def _real_weight(weight: Value, scale: Value, offset: Value | None) -> Value:
    return (weight if offset is None else weight + offset) * scale


def real_weights(ctx: Context, weight: Tensor, scale: Tensor, offset: Tensor | None) -> Tensor:
    """int8 weights in the dtype of their scale, rounded once."""
    return run_job(ctx, _real_weight, [weight, scale, offset], [scale.dtype], operands=float32)[0]


def _real_groups(ctx: Context, weight: Tensor, scale: Tensor, offset: Tensor | None, size: int) -> Tensor:
    """Groups that come out even are planes, each with its row of scales. Others get a row for every row."""
    (k, n), groups, size = weight.shape, scale.shape[0], min(size, weight.shape[0])

    def beside(rows: Tensor) -> Tensor:
        planes = rows.expand(size, groups, n).permute(1, 0, 2)
        if k == groups * size:
            return planes
        return contiguous(ctx, planes).reshape(groups * size, n).narrow(0, 0, k)

    if k == groups * size:
        weight = weight.as_strided((groups, size, n), (size * weight.strides[0], *weight.strides))
    return real_weights(ctx, weight, beside(scale), offset and beside(offset)).reshape(k, n)


@operator(strided=True)
def weight_quant_matmul(
    ctx: Context,
    x: Tensor,
    weight: Tensor,
    scale: Tensor,
    offset: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    group_size: int = 0,
) -> Tensor:
    """The vector cores turn the weights into x's dtype, since the cube takes two factors alike."""
    require_dtype(x, "x", HALVES)
    require_dtype(weight, "weight", [int8])
    require_dtype(scale, "scale", [x.dtype])
    require(weight.ndim == 2, f"weight must be a matrix, and is {weight}")
    require(group_size >= 0, f"group_size must not be negative, and is {group_size}")
    k, n = weight.shape
    shapes = [(ceil_div(k, group_size), n)] if group_size else [(n,), (1, n), (1,), (1, 1)]
    require(
        scale.shape in shapes, f"scale must have the shape {' or '.join(map(str, shapes))}, and is {scale}"
    )
    alike = offset is None or (offset.dtype, offset.shape) == (scale.dtype, scale.shape)
    require(alike, f"offset must be like scale {scale}, and is {offset}")
    epilogue = Epilogue(_per_column(bias, "bias", n, (x.dtype, float32)))
    if group_size:
        return product(ctx, x, _real_groups(ctx, weight, scale, offset, group_size), epilogue=epilogue)
    fed = multiply_fed(ctx, x, _real_weight, weight, [scale, offset], epilogue.bias)
    return fed or product(ctx, x, real_weights(ctx, weight, scale, offset), epilogue=epilogue)
