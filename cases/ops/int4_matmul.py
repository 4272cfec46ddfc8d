"""Products with int4 factors, which come eight to an int32 along their last axis, the first lowest."""

from typing import Any, Literal

from cases.defining.draw import Call, Draw
from cases.defining.registry import operator
from cases.errors import require
from cases.ops import quant_matmul as int8
from cases.ops.fused_quantization import ANY_WORD, NIBBLES, unpacked_int4
from cases.ops.matmul import draw_factors, product_work
from cases.references.approx import Approx
from cases.shapes import Output
from cases.tensor import Tensor


def _draw_packed(d: Draw, rows: int, columns: int) -> Tensor:
    return d.tensor((rows, columns // NIBBLES), "int32", usual=ANY_WORD)


def _draw_sizes(d: Draw) -> tuple[int, ...]:
    (m, k), (_, n) = draw_factors(d, (2, 2))
    return m, *(NIBBLES * max(extent // NIBBLES, 1) for extent in (k, n))


def _as_int8(packed: Tensor, transposed: bool = False) -> Tensor:
    require(packed.dtype == "int32" and packed.ndim >= 2, "an int4 factor must be a matrix of int32")
    *batch, rows, words = packed.shape
    return Tensor("int8", (*batch, words * NIBBLES, rows) if transposed else (*batch, rows, words * NIBBLES))


def _unpacked(packed: Approx, transposed: bool = False) -> Approx:
    return unpacked_int4(packed).moved(lambda array: array.swapaxes(-1, -2) if transposed else array)


def _draw_both(d: Draw) -> Call:
    (m, k, n), transposed = _draw_sizes(d), d.chance(0.5)
    factors = _draw_packed(d, m, k), _draw_packed(d, *((n, k) if transposed else (k, n)))
    return d.call(*factors, *int8.draw_dequantising(d, m, n), transposed=transposed)


def _both_output(a: Tensor, b: Tensor, *others: Any, transposed: bool, output_dtype: str) -> Output:
    return int8.quant_matmul_output(_as_int8(a), _as_int8(b, transposed), *others, output_dtype=output_dtype)


@operator(
    "matmul",
    dtypes=("int32",),
    outputs=_both_output,
    draw=_draw_both,
    work=lambda a, b, *_, transposed, **__: product_work(_as_int8(a), _as_int8(b, transposed)),
)
def quant_matmul_int4(
    a: Approx,
    b: Approx,
    scale: Approx,
    offset: Approx | None = None,
    bias: Approx | None = None,
    pertoken_scale: Approx | None = None,
    *,
    transposed: bool = False,
    output_dtype: Literal["float16", "bfloat16", "float32", "int8"] = "float16",
) -> Approx:
    """quant_matmul of packed int4. If `transposed`, each row of b is a column of the factor"""
    factors = _unpacked(a), _unpacked(b, transposed)
    return int8.quant_matmul(*factors, scale, offset, bias, pertoken_scale, output_dtype=output_dtype)


def _draw_weight(d: Draw) -> Call:
    (m, k, n), transposed = _draw_sizes(d), d.chance(0.5)
    weight = _draw_packed(d, *((n, k) if transposed else (k, n)))
    others, group_size = int8.draw_weight_scales(d, k, n)
    return d.call(d.tensor((m, k)), weight, *others, transposed=transposed, group_size=group_size)


def _weight_output(x: Tensor, weight: Tensor, *others: Any, transposed: bool, group_size: int) -> Output:
    return int8.weight_quant_matmul_output(x, _as_int8(weight, transposed), *others, group_size=group_size)


@operator(
    "matmul",
    dtypes=("float16", "bfloat16"),
    outputs=_weight_output,
    draw=_draw_weight,
    work=lambda x, weight, *_, transposed, **__: product_work(x, _as_int8(weight, transposed)),
)
def weight_quant_matmul_int4(
    x: Approx,
    weight: Approx,
    scale: Approx,
    offset: Approx | None = None,
    bias: Approx | None = None,
    *,
    transposed: bool = False,
    group_size: int = 0,
) -> Approx:
    """weight_quant_matmul of packed int4. If `transposed`, each row of weight is a column of the factor"""
    return int8.weight_quant_matmul(
        x, _unpacked(weight, transposed), scale, offset, bias, group_size=group_size
    )
