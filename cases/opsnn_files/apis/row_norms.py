"""Layer and RMS norms, their fused forms and their gradients."""

from typing import Any

from cases.opsnn_files.entry import Entry
from cases.opsnn_files.language import Apis, MappedCall, Mapping, call, only, optional, reshaped, unsupported
from cases.tensor import Tensor


def layer_norm(x: Tensor, normalized_shape: list[int], *rest: Any) -> MappedCall:
    if len(rest) == 2:  # the module's form: (eps, elementwise_affine), and weights of one and zero
        return call("layer_norm", x, normalized_shape=normalized_shape, eps=rest[0])
    weight, bias, eps = rest[:3]
    return call("layer_norm", x, weight, bias, normalized_shape=normalized_shape, eps=eps)


def layer_norm_kernel(default_epsilon: float, *, gives_variance: bool) -> Mapping:
    def mapping(
        x: Tensor,
        gamma: Tensor,
        beta: Tensor,
        *,
        begin_norm_axis: int = 0,
        begin_params_axis: int = 0,
        epsilon: float = default_epsilon,
    ) -> MappedCall:
        row = x.shape[begin_norm_axis:]
        if x.shape[begin_params_axis:] != row:
            unsupported("begin_params_axis other than begin_norm_axis")
        if gives_variance:
            return call("layer_norm_moments", x, gamma, beta, eps=epsilon)
        return call("layer_norm_with_rstd", x, gamma, beta, normalized_shape=list(row), eps=epsilon)

    return mapping


def per_row(statistic: Tensor, x: Tensor, rank: int) -> Tensor:
    """Some files leave out the axes that a row's statistic has 1 for."""
    return reshaped(statistic, *x.shape[: x.ndim - rank], *[1] * rank)


def layer_norm_backward(
    dy: Tensor,
    x: Tensor,
    row: list[int],
    mean: Tensor,
    rstd: Tensor,
    weight: Tensor | None,
    _bias: Tensor | None,
    _output_mask: Any,
) -> MappedCall:
    mean, rstd = (per_row(each, x, len(row)) for each in (mean, rstd))
    return call("layer_norm_backward", dy, x, mean, rstd, weight, normalized_shape=row)


def layer_norm_grad_v3(
    dy: Tensor, x: Tensor, rstd: Tensor, mean: Tensor, gamma: Tensor, entry: Entry, *, output_mask: Any = None
) -> MappedCall:
    """Outputs that the mask leaves out are checked all the same."""
    listed = entry.outputs[1]
    attrs = {"normalized_shape": list(gamma.shape), "parameter_dtype": listed and listed.dtype}
    return call("layer_norm_backward", dy, x, mean, rstd, gamma, **attrs)


def add_layer_norm(
    x1: Tensor,
    x2: Tensor,
    gamma: Tensor,
    beta: Tensor,
    bias: Tensor | None = None,
    epsilon: float = 1e-5,
    additional_output: bool = False,
) -> MappedCall:
    return call("add_layer_norm", x1, x2, gamma, beta, bias, eps=epsilon)


def ada_layer_norm(
    x: Tensor, scale: Tensor, shift: Tensor, weight: Tensor, bias: Tensor, epsilon: float
) -> MappedCall:
    """The scale and the shift have one row for each sequence, with or without an axis of 1 for its length."""
    scale, shift = (reshaped(each, *x.shape[:-2], 1, x.shape[-1]) for each in (scale, shift))
    return call("ada_layer_norm", x, scale, shift, optional(weight), optional(bias), eps=epsilon)


def add_rms_norm_quant(
    x1: Tensor,
    x2: Tensor,
    gamma: Tensor,
    scale1: Tensor,
    scale2: Tensor | None = None,
    zero1: Tensor | None = None,
    zero2: Tensor | None = None,
    axis: int = -1,
    epsilon: float = 1e-6,
    div_mode: bool = True,
) -> MappedCall:
    only("axis", axis, -1)
    only("div_mode", div_mode, True)
    return call("add_rms_norm_quant", x1, x2, gamma, scale1, scale2 or scale1, zero1, zero2, eps=epsilon)


def deep_norm_backward(
    dy: Tensor, x: Tensor, gx: Tensor, _beta: Tensor, gamma: Tensor, mean: Tensor, rstd: Tensor, alpha: float
) -> MappedCall:
    """The file's statistics are placeholders, which its script replaces by float32 ones."""
    statistics = Tensor("float32", (), (-1, 1)), Tensor("float32", (), (0.5, 2))
    mean, rstd = (per_row(each, x, gamma.ndim) for each in statistics)
    return call("deep_norm_backward", dy, x, gx, mean, rstd, gamma, alpha=alpha)


def add_rms_norm_dynamic_quant(
    x1: Tensor,
    x2: Tensor,
    gamma: Tensor,
    smooth1: Tensor | None = None,
    smooth2: Tensor | None = None,
    beta: Tensor | None = None,
    *,
    epsilon: float = 1e-6,
    output_mask: Any = None,
    dst_type: int = 2,
) -> MappedCall:
    only("output_mask", output_mask or None, None)
    only("dst_type", dst_type, 2)
    mapped = call("add_rms_norm_dynamic_quant", x1, x2, gamma, smooth1, smooth2, beta, eps=epsilon)
    return mapped.giving(0, 3, 1, 2, 4) if smooth2 else mapped.giving(0, None, 1, 2, None)


def add_rms_norm_quant_kernel(
    *inputs: Any, axis: int = -1, epsilon: float = 1e-6, div_mode: bool = True
) -> MappedCall:
    for beta in inputs[7:]:
        only("beta", beta, None)
    return add_rms_norm_quant(*inputs[:7], axis=axis, epsilon=epsilon, div_mode=div_mode)  # type: ignore[misc]


APIS: Apis = {
    "layer_norm_grad": lambda dy, x, variance, mean, gamma: call(
        "layer_norm_moments_backward",
        dy,
        x,
        mean,
        variance,
        gamma,
        eps=1e-12 if x.dtype == "float32" else 1e-5,
    ),
    "aclnnDeepNormGrad": deep_norm_backward,
    "add_rms_norm_dynamic_quant": add_rms_norm_dynamic_quant,
    "add_rms_norm_quant": add_rms_norm_quant_kernel,
    "add_rms_norm_cast": lambda x1, x2, gamma, *, epsilon=1e-6: call(
        "add_rms_norm_cast", x1, x2, gamma, eps=epsilon
    ),
    "mvnv2": lambda x, *, axes=None, eps=1e-9: call("mean_variance_norm", x, dim=axes or [0, 2, 3], eps=eps),
    "aclnnLayerNorm aclnnLayerNormWithImplMode": layer_norm,
    "layer_norm": layer_norm_kernel(1e-12, gives_variance=True),
    "layer_norm_v3": layer_norm_kernel(1e-5, gives_variance=False),
    "layer_norm_v4": lambda x, normalized_shape, gamma=None, beta=None, *, epsilon=1e-5: call(
        "layer_norm_with_rstd",
        *(x, gamma, beta),
        normalized_shape=list(x.shape[x.ndim - normalized_shape.size :]),
        eps=epsilon,
    ),
    "aclnnLayerNormBackward": layer_norm_backward,
    "layer_norm_grad_v3": layer_norm_grad_v3,
    "aclnnAddLayerNorm add_layer_norm": add_layer_norm,
    "aclnnAddLayerNormGrad": lambda dy, x1, x2, rstd, mean, gamma, dsum=None: call(
        "add_layer_norm_backward", dy, x1, x2, mean, rstd, gamma, dsum
    ),
    "aclnnDeepNorm deep_norm": lambda x, gx, beta, gamma, alpha=0.3, epsilon=1e-6: call(
        "deep_norm", x, gx, gamma, beta, alpha=alpha, eps=epsilon
    ).giving(1, 2, 0),
    "aclnnAdaLayerNorm": ada_layer_norm,
    "aclnnRmsNorm": lambda x, gamma, epsilon: call(
        "rms_norm", x, gamma, normalized_shape=list(gamma.shape), eps=epsilon
    ),
    "rms_norm": lambda x, gamma, *, epsilon=1e-6: call("rms_norm_with_rstd", x, gamma, eps=epsilon),
    "aclnnGemmaRmsNorm": lambda x, gamma, epsilon: call("gemma_rms_norm", x, gamma, eps=epsilon),
    "aclnnRmsNormGrad rms_norm_grad": lambda dy, x, rstd, gamma, *, epsilon=None: call(
        "rms_norm_backward", dy, x, per_row(rstd, x, gamma.ndim), gamma
    ),
    "aclnnAddRmsNorm add_rms_norm inplace_add_rms_norm": lambda x1, x2, gamma, epsilon=1e-6: call(
        "add_rms_norm", x1, x2, gamma, eps=epsilon
    ),
    "aclnnAddRmsNormQuant": add_rms_norm_quant,
}
