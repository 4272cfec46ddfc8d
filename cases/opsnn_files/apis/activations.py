"""Activations beyond the core ones, their gated forms, and their gradients."""

from math import prod

from cases.ops.activation import SELU_ALPHA, SELU_SCALE
from cases.opsnn_files.apis.core import gelu_form
from cases.opsnn_files.entry import Entry
from cases.opsnn_files.language import Apis, MappedCall, call, directly, only, unsupported
from cases.tensor import Tensor

FAST_GELU_BETA = 1.702


def elu_backward(
    grad: Tensor,
    x: Tensor,
    *,
    alpha: float = 1,
    scale: float = 1,
    input_scale: float = 1,
    is_result: bool = False,
) -> MappedCall:
    return call(
        "elu_backward", grad, x, alpha=alpha, scale=scale, input_scale=input_scale, is_result=is_result
    )


def swish_backward(grad: Tensor, x: Tensor, scale: float | None = None) -> MappedCall:
    return call("swish_backward", grad, x, beta=None if scale is None else float(scale))


def swiglu(x: Tensor, dim: int = -1, *, entry: Entry) -> MappedCall:
    """Most of ops-nn's rows repeat the shape of x as that of the output, which is half as large."""
    entry.outputs = [
        out._replace(shape=None) if out and out.shape == x.shape else out for out in entry.outputs
    ]
    return call("swiglu", x, dim=dim)


def rrelu(
    x: Tensor, noise: Tensor, lower: float, upper: float, training: bool, seed: int, offset: int
) -> MappedCall:
    only("training", training, False)
    return call("leaky_relu", x, negative_slope=(lower + upper) / 2)


def clipped_swiglu(
    x: Tensor,
    group_index: Tensor | None,
    dim: int,
    alpha: float,
    limit: float,
    bias: float,
    interleaved: bool,
    *,
    entry: Entry,
) -> MappedCall:
    if group_index and sum(entry.numbers(group_index)) < prod(x.shape[:dim]):
        unsupported("a group_index that leaves rows out")
    return call("clipped_swiglu", x, dim=dim, alpha=alpha, limit=limit, bias=bias, interleaved=interleaved)


APIS: Apis = {
    "aclnnElu aclnnInplaceElu elu": lambda x, alpha=1, scale=1, input_scale=1: call(
        "elu", x, alpha=alpha, scale=scale, input_scale=input_scale
    ),
    "aclnnFastGelu fast_gelu": lambda x: call("swish", x, beta=FAST_GELU_BETA),
    "aclnnHardsigmoid aclnnHardsigmoidV2 hard_sigmoid": lambda x, *, alpha=None, beta=None: call(
        "hardsigmoid", x, alpha=alpha, beta=beta
    ),
    "leaky_relu": lambda x, negative_slope=0: call("leaky_relu", x, negative_slope=negative_slope),
    "log_sigmoid": directly("logsigmoid"),
    "aclnnRReluWithNoise": rrelu,
    "softplus": lambda x, beta=None, threshold=None: call("softplus", x, beta=beta, threshold=threshold),
    # Gated forms.
    "aclnnGlu glu": lambda x, dim=-1: call("glu", x, dim=dim),
    "aclnnSwiGlu swi_glu": swiglu,
    "aclnnGeGlu aclnnGeGluV3 ge_glu_v2": lambda x, dim=-1, approximate=1, activate_left=False: call(
        "geglu", x, dim=dim, approximate=gelu_form(approximate), activate_left=activate_left
    ),
    "aclnnGeluMul": lambda x, approximate: call("gelu_mul", x, approximate=gelu_form(approximate or "none")),
    "aclnnFatreluMul": lambda x, threshold, *, entry: call(
        "fatrelu_mul", x, threshold=entry.number(threshold)
    ),
    "aclnnSituGlu": lambda x, dim, beta, linear_beta, activate_left: call(
        "situ_glu", x, dim=dim, beta=beta, linear_beta=linear_beta, activate_left=activate_left
    ),
    "aclnnSituGluGrad": lambda grad, x, dim, beta, linear_beta, activate_left: call(
        "situ_glu_backward", grad, x, dim=dim, beta=beta, linear_beta=linear_beta, activate_left=activate_left
    ),
    "aclnnClippedSwiglu": clipped_swiglu,
    "aclnnSwiGluGrad swi_glu_grad": lambda grad, x, dim=-1: call("swiglu_backward", grad, x, dim=dim),
    "aclnnGeGluBackward aclnnGeGluV3Backward ge_glu_grad_v2": (
        lambda grad, x, gelu, dim=-1, approximate=1, activate_left=False: call(
            "geglu_backward",
            grad,
            x,
            gelu,
            dim=dim,
            approximate=gelu_form(approximate),
            activate_left=activate_left,
        )
    ),
    # Gradients. Some are also given the forward pass's output, which they do not need.
    "aclnnEluBackward": lambda grad, alpha, scale, input_scale, is_result, x: elu_backward(
        grad, x, alpha=alpha, scale=scale, input_scale=input_scale, is_result=is_result
    ),
    "elu_grad_v2": elu_backward,
    "elu_grad": lambda grad, y: elu_backward(grad, y, is_result=True),
    "aclnnSeluBackward": lambda grad, y: elu_backward(
        grad, y, alpha=SELU_ALPHA, scale=SELU_SCALE, is_result=True
    ),
    "aclnnFastGeluBackward fast_gelu_grad": lambda grad, x: swish_backward(grad, x, FAST_GELU_BETA),
    "aclnnGeluBackward gelu_grad": lambda grad, x, y=None: call("gelu_backward", grad, x, approximate="tanh"),
    "aclnnGeluBackwardV2 gelu_grad_v2": lambda grad, x, approximate="none": call(
        "gelu_backward", grad, x, approximate=gelu_form(approximate)
    ),
    "aclnnLeakyReluBackward leaky_relu_grad": lambda grad, x, negative_slope=0, self_is_result=False: call(
        "leaky_relu_backward", grad, x, negative_slope=negative_slope, self_is_result=bool(self_is_result)
    ),
    "aclnnLogitGrad": lambda x, grad, eps: call("logit_backward", grad, x, eps=eps),
    "aclnnLogSigmoidBackward log_sigmoid_grad": lambda grad, x, buffer=None: call(
        "log_sigmoid_backward", grad, x
    ),
    "sigmoid_grad": lambda y, grad: call("sigmoid_backward", grad, y),
    "aclnnPreluBackward": directly("prelu_backward"),
    "mish_grad": lambda grad, x, tanh_x=None: call("mish_backward", grad, x),
    "silu_grad": directly("silu_backward"),
    "aclnnSwishBackward": swish_backward,
    "swish_grad": lambda grad, x, y, *, scale=None: swish_backward(grad, x, scale),
    "relu_grad": lambda grad, x: call("threshold_backward", grad, x, threshold=0),
    "hardtanh_grad": lambda x, grad, *, min_val=-1, max_val=1: call(
        "hardtanh_backward", grad, x, min_val=min_val, max_val=max_val
    ),
    "aclnnModulate": directly("modulate"),
}
