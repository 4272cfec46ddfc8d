"""Products with int4 factors. The vector cores widen them to int8 first."""

from typing import Literal

from opsnn.checks import require
from opsnn.context import Context
from opsnn.ops.fused_quantization import unpacked_int4
from opsnn.ops.quant_matmul import quant_matmul, weight_quant_matmul
from opsnn.registry import operator
from opsnn.tensor import Tensor


def _factor(ctx: Context, packed: Tensor, transposed: bool = False) -> Tensor:
    require(packed.ndim >= 2, f"an int4 factor must be a matrix, and is {packed}")
    factor = unpacked_int4(ctx, packed)
    return factor.movedim(-1, -2) if transposed else factor


@operator(strided=True)
def quant_matmul_int4(
    ctx: Context,
    a: Tensor,
    b: Tensor,
    scale: Tensor,
    offset: Tensor | None = None,
    bias: Tensor | None = None,
    pertoken_scale: Tensor | None = None,
    *,
    transposed: bool = False,
    output_dtype: Literal["float16", "bfloat16", "float32", "int8"] = "float16",
) -> Tensor:
    factors = _factor(ctx, a), _factor(ctx, b, transposed)
    return quant_matmul(ctx, *factors, scale, offset, bias, pertoken_scale, output_dtype=output_dtype)


@operator(strided=True)
def weight_quant_matmul_int4(
    ctx: Context,
    x: Tensor,
    weight: Tensor,
    scale: Tensor,
    offset: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    transposed: bool = False,
    group_size: int = 0,
) -> Tensor:
    factor = _factor(ctx, weight, transposed)
    return weight_quant_matmul(ctx, x, factor, scale, offset, bias, group_size=group_size)
