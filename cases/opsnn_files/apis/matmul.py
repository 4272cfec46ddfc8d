"""Products of matrices, plain and quantised."""

from typing import Any

from cases.ops.fused_quantization import ANY_WORD, NIBBLES
from cases.opsnn_files.entry import Entry
from cases.opsnn_files.language import (
    Apis,
    MappedCall,
    Mapping,
    call,
    only,
    optional,
    reshaped,
    transposed,
    unsupported,
)
from cases.tensor import Tensor

_NZ = "FRACTAL_NZ"
_INT4 = ("int4", "int32")


def product_kernel(
    a: Tensor, b: Tensor, bias: Tensor | None, offset_w: Tensor | None, offset_x: int
) -> MappedCall:
    only("offset_w", offset_w, None)
    only("offset_x", offset_x, 0)
    if bias is None:
        return call("matmul", a, b)
    if b.ndim == 2:
        return call("linear", a, transposed(b), bias)
    return call("baddbmm", bias, a, b)


def transposing_kernel(
    entry: Entry, a: Tensor, b: Tensor, bias: Tensor | None, transposes: tuple[int, int], *offsets: Any
) -> MappedCall:
    a = transposed(a, transposes[0])
    if entry.formats[1:2] != [_NZ]:
        return product_kernel(a, transposed(b, transposes[1]), bias, *offsets)
    only("an offset", offsets, (None, 0))
    listed = entry.outputs[0]
    if not (listed and listed.shape):
        unsupported("a product with no listed shape")
    product = call("matmul_nz", a, b, bias, columns=listed.shape[-1], transposed=bool(transposes[1]))
    return product._replace(blocked_format=_NZ)


def fused_product(
    a: Tensor, b: Tensor, bias: Tensor | None, addend: Tensor | None, fused_op_type: str
) -> MappedCall:
    if fused_op_type == "add" and bias is None:
        return call("addmm" if a.ndim == 2 else "baddbmm", addend, a, b)
    only("fused_op_type", fused_op_type, "")
    return product_kernel(a, b, bias, None, 0)


def added_product(op: str) -> Mapping:
    return lambda x, a, b, beta=1, alpha=1: call(op, x, a, b, beta=beta + 0, alpha=alpha + 0)


def gemm(
    a: Tensor, b: Tensor, c: Tensor, alpha: float, beta: float, trans_a: int, trans_b: int
) -> MappedCall:
    return call("addmm", c, transposed(a, trans_a), transposed(b, trans_b), beta=beta, alpha=alpha)


def _packed(factor: Tensor) -> Tensor:
    """The files give an int4 factor by its plain shape. Its words get any bits."""
    *others, last = transposed(factor, factor.strides).shape
    if last % NIBBLES:
        unsupported("int4 rows that do not fill whole words")
    return Tensor("int32", (*others, last // NIBBLES), range=ANY_WORD)


def quant_product(entry: Entry, a: Tensor, b: Tensor, scale: Tensor, *extras: Tensor | None) -> MappedCall:
    """ATK files that list no output have a bfloat16 scale or bias, which makes it bfloat16."""
    offset, bias, pertoken_scale = map(optional, extras)
    if scale.dtype in ("int64", "uint64"):  # The files' scripts pack a float32 scale into it.
        scale = Tensor("float32", scale.shape, range=(0, 1))
    listed = entry.outputs[0] if entry.outputs else None
    dtypes = {scale.dtype, bias.dtype if bias else None}
    dtype = listed.dtype if listed else "bfloat16" if "bfloat16" in dtypes else "float16"
    only("the output's dtype", dtype, "float16", "bfloat16", "float32", "int8")
    offset = offset if dtype == "int8" else None  # it belongs to requantising
    others = scale, offset, bias, pertoken_scale
    if a.dtype not in _INT4:
        return call("quant_matmul", a, b, *others, output_dtype=dtype)
    only("transposeX1 of int4", a.strides, None)
    return call(
        "quant_matmul_int4", _packed(a), _packed(b), *others, transposed=bool(b.strides), output_dtype=dtype
    )


def quant_matmul_v4(
    entry: Entry,
    x1: Tensor,
    x2: Tensor,
    scale: Tensor,
    offset: Tensor | None = None,
    pertoken_scale: Tensor | None = None,
    bias: Tensor | None = None,
    transpose_x1: bool = False,
    transpose_x2: bool = False,
) -> MappedCall:
    factors = transposed(x1, transpose_x1), transposed(x2, transpose_x2)
    return quant_product(entry, *factors, scale, offset, bias, pertoken_scale)


def quant_matmul_v3(
    entry: Entry,
    x1: Tensor,
    x2: Tensor,
    scale: Tensor,
    offset: Tensor | None = None,
    bias: Tensor | None = None,
    transpose_x1: bool = False,
    transpose_x2: bool = False,
) -> MappedCall:
    return quant_matmul_v4(entry, x1, x2, scale, offset, None, bias, transpose_x1, transpose_x2)


def quant_matmul_weight_nz(
    entry: Entry,
    x1: Tensor,
    x2: Tensor,
    x1_scale: Tensor | None,
    x2_scale: Tensor,
    y_scale: Tensor | None,
    x1_offset: Tensor | None,
    x2_offset: Tensor | None,
    y_offset: Tensor | None,
    bias: Tensor | None,
    transpose_x1: bool = False,
    transpose_x2: bool = False,
    group_size: int = 0,
) -> MappedCall:
    """The files give x2 by its plain shape, and fill the arguments that are not used with any tensor."""
    only("group_size", group_size, 0)
    rows = transposed(x1, transpose_x1).shape[-2:-1]
    per_token = x1_scale if x1_scale and x1_scale.shape == rows else None
    return quant_matmul_v4(entry, x1, x2, x2_scale, None, per_token, bias, transpose_x1, transpose_x2)


def quant_matmul_kernel(
    entry: Entry,
    x1: Tensor,
    x2: Tensor,
    scale: Tensor,
    offset: Tensor | None = None,
    bias: Tensor | None = None,
    pertoken_scale: Tensor | None = None,
    *,
    dtype: int | None = None,  # the row lists the output too
    transpose_x1: bool = False,
    transpose_x2: bool = False,
    group_size: int = 0,
) -> MappedCall:
    only("group_size", group_size, 0)
    return quant_matmul_v4(entry, x1, x2, scale, offset, pertoken_scale, bias, transpose_x1, transpose_x2)


def weight_quant_matmul(
    x: Tensor,
    weight: Tensor,
    scale: Tensor,
    offset: Tensor | None = None,
    quant_scale: Tensor | None = None,
    quant_offset: Tensor | None = None,
    bias: Tensor | None = None,
    antiquant_group_size: int = 0,
    inner_precise: int = 0,
    *,
    transpose_x: bool = False,
    transpose_weight: bool = False,
) -> MappedCall:
    only("quant_scale", optional(quant_scale), None)
    only("quant_offset", optional(quant_offset), None)
    if weight.dtype not in ("int8", "int4"):
        unsupported(f"weights in {weight.dtype}")
    row = optional(bias)
    dequantising = [t and transposed(t, transpose_weight) for t in (weight, scale, optional(offset))]
    inputs = transposed(x, transpose_x), *dequantising, row and reshaped(row, row.size)
    if (factor := inputs[1]) and factor.dtype == "int4":
        attrs = {"transposed": bool(transpose_weight), "group_size": antiquant_group_size}
        return call("weight_quant_matmul_int4", inputs[0], _packed(factor), *inputs[2:], **attrs)
    return call("weight_quant_matmul", *inputs, group_size=antiquant_group_size)


def cross_entropy_gradient(
    grad: Tensor,
    x: Tensor,
    weight: Tensor,
    foreign: Tensor,
    target: Tensor,
    label_smoothing: float,
    logits_max: Tensor | None = None,
    sum_exp_logits: Tensor | None = None,
    softmax: Tensor | None = None,
) -> MappedCall:
    only("label_smoothing", label_smoothing, 0)
    if optional(softmax) is None:
        unsupported("a softmax that is to be worked out again")
    return call("fused_linear_cross_entropy_backward", grad, x, weight, foreign, target, softmax)


APIS: Apis = {
    "aclnnMatmul aclnnMm aclnnMv aclnnBatchMatMul": lambda a, b: call("matmul", a, b),
    "torch.matmul torch.mm torch.bmm torch.mv": lambda a, b: call("matmul", a, b),
    "mat_mul_v3": lambda entry, a, b, bias=None, offset_w=None, transpose_x1=0, transpose_x2=0, offset_x=0: (
        transposing_kernel(entry, a, b, bias, (transpose_x1, transpose_x2), offset_w, offset_x)
    ),
    "batch_mat_mul_v3": lambda a, b, bias=None, offset_w=None, *, entry, adj_x1=0, adj_x2=0, offset_x=0: (
        transposing_kernel(entry, a, b, bias, (adj_x1, adj_x2), offset_w, offset_x)
    ),
    "aclnnFusedMatmul torch_npu.npu_fused_matmul fused_mat_mul": (
        lambda a, b, bias=None, x3=None, *, transpose_x1=0, transpose_x2=0, fused_op_type="": fused_product(
            transposed(a, transpose_x1), transposed(b, transpose_x2), bias, x3, fused_op_type
        )
    ),
    "aclnnAddmm aclnnInplaceAddmm torch.addmm": added_product("addmm"),
    "aclnnAddbmm aclnnInplaceAddbmm torch.addbmm": added_product("addbmm"),
    "aclnnBaddbmm aclnnInplaceBaddbmm torch.baddbmm": added_product("baddbmm"),
    "aclnnAddmv": lambda x, a, b, alpha=1, beta=1: added_product("addmv")(x, a, b, beta, alpha),
    "aclnnGemm": gemm,
    "aclnnFusedLinearCrossEntropyLossGrad": cross_entropy_gradient,
    "aclnnFusedLinearOnlineMaxSum": lambda x, weight, target, start, end, logits: call(
        "fused_linear_online_max_sum",
        x,
        weight,
        target,
        vocab_start=start,
        vocab_end=end,
        return_logits=logits,
    ),
    "aclnnEinsum": lambda operands, equation: call("einsum", operands, equation=equation),
    "aclnnQuantMatmulV3": quant_matmul_v3,
    "aclnnQuantMatmulV4": quant_matmul_v4,
    "aclnnQuantMatmulWeightNz": quant_matmul_weight_nz,
    "quant_batch_matmul_v3": quant_matmul_kernel,
    "aclnnWeightQuantBatchMatmulV2 aclnnWeightQuantBatchMatmulV3 weight_quant_batch_matmul_v2": (
        weight_quant_matmul
    ),
}
