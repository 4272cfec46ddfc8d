"""The twelve core operators, and the forms of the two norms that return their statistics."""

from typing import Any

from cases.case import Tensor
from cases.opsnn_files.language import Apis, Call, Mapping, call, choice, one, only, transposed, unsupported

GELU_FORMS = ("none", "tanh")


def swish(x: Tensor, scale: float | None = None) -> Call:
    return call("silu", x) if scale in (None, 1) else call("swish", x, beta=float(scale or 0))


def softmax_kernel(x: Tensor, *, axes: Any = -1, half_to_float: bool = False) -> Call:
    only("half_to_float", half_to_float, False)
    return call("softmax", x, dim=one("axes", axes))


def layer_norm(x: Tensor, normalized_shape: list[int], *rest: Any) -> Call:
    if len(rest) == 2:  # the module's form: (eps, elementwise_affine), and weights of one and zero
        return call("layer_norm", x, normalized_shape=normalized_shape, eps=rest[0])
    weight, bias, eps = rest[:3]
    return call("layer_norm", x, weight, bias, normalized_shape=normalized_shape, eps=eps)


def layer_norm_kernel(op: str, default_epsilon: float) -> Mapping:
    def mapping(
        x: Tensor,
        gamma: Tensor,
        beta: Tensor,
        *,
        begin_norm_axis: int = 0,
        begin_params_axis: int = 0,
        epsilon: float = default_epsilon,
    ) -> Call:
        if x.shape[begin_params_axis:] != x.shape[begin_norm_axis:]:
            unsupported("begin_params_axis other than begin_norm_axis")
        return call(op, x, gamma, beta, normalized_shape=list(x.shape[begin_norm_axis:]), eps=epsilon)

    return mapping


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
    "aclnnReduceSum": lambda x, dims, keep_dims: call("sum", x, dim=dims, keepdim=keep_dims),
    "aclnnAmax": lambda x, dim, keep_dim: call("amax", x, dim=dim, keepdim=keep_dim),
    "aclnnSoftmax": lambda x, dim: call("softmax", x, dim=dim),
    "softmax_v2": softmax_kernel,
    "aclnnLayerNorm aclnnLayerNormWithImplMode": layer_norm,
    "layer_norm": layer_norm_kernel("layer_norm_with_variance", 1e-12),
    "layer_norm_v3": layer_norm_kernel("native_layer_norm", 1e-5),
    "layer_norm_v4": lambda x, normalized_shape, gamma=None, beta=None, *, epsilon=1e-5: call(
        "native_layer_norm",
        *(x, gamma, beta),
        normalized_shape=list(x.shape[x.ndim - normalized_shape.size :]),
        eps=epsilon,
    ),
    "aclnnRmsNorm": lambda x, gamma, epsilon: call(
        "rms_norm", x, gamma, normalized_shape=list(gamma.shape), eps=epsilon
    ),
    "rms_norm": lambda x, gamma, *, epsilon=1e-6: call("rms_norm_with_rstd", x, gamma, eps=epsilon),
    "aclnnMatmul aclnnMm aclnnMv aclnnBatchMatMul": lambda a, b: call("matmul", a, b),
    "torch.matmul torch.mm torch.bmm torch.mv": lambda a, b: call("matmul", a, b),
    "mat_mul_v3": lambda a, b, bias=None, offset_w=None, *, transpose_x1=0, transpose_x2=0, offset_x=0: (
        matrix_product(transposed(a, transpose_x1), transposed(b, transpose_x2), bias, offset_w, offset_x)
    ),
    "batch_mat_mul_v3": lambda a, b, bias=None, offset_w=None, *, adj_x1=0, adj_x2=0, offset_x=0: (
        matrix_product(transposed(a, adj_x1), transposed(b, adj_x2), bias, offset_w, offset_x)
    ),
}
