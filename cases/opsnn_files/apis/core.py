"""The core operators that are element-wise, and matmul."""

from cases.case import Tensor
from cases.opsnn_files.language import Apis, Call, call, choice, only, transposed, unsupported

GELU_FORMS = ("none", "tanh")


def swish(x: Tensor, scale: float | None = None) -> Call:
    return call("silu", x) if scale in (None, 1) else call("swish", x, beta=float(scale or 0))


def matrix_product(a: Tensor, b: Tensor, bias: Tensor | None, offset_w: Tensor | None, offset_x: int) -> Call:
    only("offset_w", offset_w, None)
    only("offset_x", offset_x, 0)
    if bias is not None and b.ndim != 2:
        unsupported("a bias on a batch of right-hand matrices")
    return call("matmul", a, b) if bias is None else call("linear", a, transposed(b), bias)


APIS: Apis = {
    "aclnnSigmoid aclnnInplaceSigmoid sigmoid": lambda x: call("sigmoid", x),
    "aclnnRelu aclnnInplaceRelu relu": lambda x: call("relu", x),
    "aclnnSilu": lambda x: call("silu", x),
    "aclnnSwish swish": swish,
    "aclnnGelu gelu": lambda x: call("gelu", x, approximate="tanh"),
    "aclnnGeluV2 gelu_v2": lambda x, approximate="none": call(
        "gelu", x, approximate=choice("approximate", approximate, GELU_FORMS)
    ),
    "aclnnAdd aclnnInplaceAdd": lambda x, y, alpha=1: call("add", x, y, alpha=alpha),
    "aclnnMul aclnnInplaceMul": lambda x, y: call("mul", x, y),
    "aclnnMatmul aclnnMm aclnnMv aclnnBatchMatMul": lambda a, b: call("matmul", a, b),
    "torch.matmul torch.mm torch.bmm torch.mv": lambda a, b: call("matmul", a, b),
    "mat_mul_v3": lambda a, b, bias=None, offset_w=None, *, transpose_x1=0, transpose_x2=0, offset_x=0: (
        matrix_product(transposed(a, transpose_x1), transposed(b, transpose_x2), bias, offset_w, offset_x)
    ),
    "batch_mat_mul_v3": lambda a, b, bias=None, offset_w=None, *, adj_x1=0, adj_x2=0, offset_x=0: (
        matrix_product(transposed(a, adj_x1), transposed(b, adj_x2), bias, offset_w, offset_x)
    ),
}
