"""Batch, group and instance norms, their pieces and their gradients."""

import math
from typing import Any

from cases.opsnn_files.entry import Entry
from cases.opsnn_files.language import (
    Apis,
    MappedCall,
    Mapping,
    call,
    channels_first,
    directly,
    only,
    reshaped,
    unsupported,
    within,
)
from cases.tensor import Tensor


def group_norm_kernel(op: str, default_format: str) -> Mapping:
    def mapping(
        x: Tensor,
        gamma: Tensor,
        beta: Tensor,
        *,
        num_groups: int,
        data_format: str = default_format,
        eps: float = 1e-4,
        is_training: bool = True,
    ) -> MappedCall:
        return call(op, channels_first(x, data_format), gamma, beta, num_groups=num_groups, eps=eps)

    return mapping


def group_norm_silu(
    x: Tensor,
    gamma: Tensor | None,
    beta: Tensor | None,
    num_groups: int,
    eps: float = 1e-5,
    activate_silu: bool = True,
    swish_scale: float | None = None,
) -> MappedCall:
    if not activate_silu:
        return call("native_group_norm", x, gamma, beta, num_groups=num_groups, eps=eps)
    return call("group_norm_silu", x, gamma, beta, num_groups=num_groups, eps=eps, beta=swish_scale)


def group_norm_backward(
    dy: Tensor, x: Tensor, mean: Tensor, rstd: Tensor, gamma: Tensor, groups: int, layout: str = "NCHW"
) -> MappedCall:
    mean, rstd = (reshaped(each, x.shape[0], groups) for each in (mean, rstd))
    dy, x = channels_first(dy, layout), channels_first(x, layout)
    return call("group_norm_backward", dy, x, mean, rstd, gamma, num_groups=groups)


def group_norm_grad(
    dy: Tensor,
    mean: Tensor,
    rstd: Tensor,
    x: Tensor,
    gamma: Tensor,
    *,
    num_groups: int,
    data_format: str = "NCHW",
    dx_is_require: bool = True,
    dgamma_is_require: bool = True,
    dbeta_is_require: bool = True,
) -> MappedCall:
    """Outputs that are not required are checked all the same."""
    return group_norm_backward(dy, x, mean, rstd, gamma, num_groups, data_format)


def group_norm_swish_grad(*arguments: Any) -> MappedCall:
    dy, mean, rstd, x, gamma, beta, groups, layout, scale = arguments[:9]
    plain = group_norm_backward(dy, x, mean, rstd, gamma, groups, layout)
    return call("group_norm_silu_backward", *plain.inputs, beta, num_groups=groups, beta=scale)


def instance_norm(
    x: Tensor, gamma: Tensor, beta: Tensor, *, data_format: str = "NDHWC", epsilon: float = 1e-6
) -> MappedCall:
    x = channels_first(x, data_format)
    return call("group_norm_moments", x, gamma, beta, num_groups=max(x.shape[1], 1), eps=epsilon)


def batch_norm_v3(
    x: Tensor,
    weight: Tensor,
    bias: Tensor,
    running_mean: Tensor,
    running_var: Tensor,
    entry: Entry,
    *,
    epsilon: float = 1e-5,
    momentum: float = 0.1,
    is_training: bool = True,
) -> MappedCall:
    if not is_training:
        unsupported("the saved statistics of batch_norm_v3 outside training")
    inputs = channels_first(x, entry.layout), running_mean, running_var, weight, bias
    saves_variance = entry.chip == "ascend910b" or None  # in the output that is named save_rstd
    attrs = {"momentum": momentum, "eps": epsilon, "saves_variance": saves_variance}
    return call("batch_norm_with_update", *inputs, **attrs).giving(0, 3, 4, 1, 2)


def batch_norm_grad_v3(
    *inputs: Tensor, entry: Entry, is_training: bool = True, epsilon: float = 1e-5
) -> MappedCall:
    data = [channels_first(each, entry.layout) for each in inputs[:2]]
    return call("batch_norm_backward", *data, *inputs[2:], train=bool(is_training), eps=epsilon)


def tf_batch_norm(
    x: Tensor,
    scale: Tensor,
    offset: Tensor,
    mean: Tensor | None = None,
    variance: Tensor | None = None,
    *,
    epsilon: float = 1e-4,
    data_format: str = "NHWC",
    is_training: bool = True,
    exponential_avg_factor: float = 1.0,
) -> MappedCall:
    """The last output is only there because TensorFlow has it."""
    if not is_training:
        unsupported("the statistics of batch_norm outside training")
    inputs = channels_first(x, data_format), mean, variance, scale, offset
    updating = call("batch_norm_with_update", *inputs, momentum=exponential_avg_factor, eps=epsilon)
    return updating.giving(0, 3, 4, 1, 2, None)


def tf_batch_norm_grad(
    grad: Tensor,
    x: Tensor,
    scale: Tensor,
    mean: Tensor,
    spread: Tensor,
    _unused: Tensor | None = None,
    *,
    epsilon: float = 1e-4,
    data_format: str = "NHWC",
    is_training: bool = True,
    output_mask: Any = None,
) -> MappedCall:
    """`spread` is the saved inverse deviation in training, and otherwise the running variance."""
    data = [channels_first(each, data_format) for each in (grad, x)]
    statistics = (None, None, mean, spread) if is_training else (mean, spread)
    gradients = call("batch_norm_backward", *data, scale, *statistics, train=bool(is_training), eps=epsilon)
    return gradients.giving(0, 1, 2, None, None)


def training_update(*order: int) -> Mapping:
    return lambda x, total, squares, scale, offset, *, epsilon: call(
        "batch_norm_training_update", x, total, squares, scale, offset, eps=epsilon
    ).giving(*order)


def gather_stats(*arguments: Any) -> MappedCall:
    *tensors, momentum, eps, counts = arguments
    inputs = *tensors, within(counts, 1, math.inf)
    return call("batch_norm_gather_stats_with_counts", *inputs, momentum=momentum, eps=eps)


def quantized_batch_norm(x: Tensor, mean: Tensor, variance: Tensor, *rest: Any) -> MappedCall:
    names = "input_scale", "input_zero_point", "output_scale", "output_zero_point"
    weight, bias, eps = rest[4:]
    attrs = dict(zip(names, rest, strict=False))
    return call("quantized_batch_norm", x, weight, bias, mean, variance, eps=eps, **attrs)


def group_norm_silu_quant(
    x: Tensor, gamma: Tensor, beta: Tensor, scale: Tensor, group: int, eps: float, activate_silu: bool
) -> MappedCall:
    only("activateSilu", activate_silu, True)
    return call("group_norm_silu_quant", x, gamma, beta, scale, num_groups=group, eps=eps)


APIS: Apis = {
    "aclnnGroupNormSiluQuant": group_norm_silu_quant,
    "sync_batch_norm_gather_stats": lambda *inputs, momentum=0.1, eps=1e-5: call(
        "batch_norm_gather_sums", *inputs, momentum=momentum, eps=eps
    ),
    "aclnnGroupNorm": lambda x, gamma, beta, _n, _c, _hw, groups, eps: call(
        "native_group_norm", x, gamma, beta, num_groups=groups, eps=eps
    ),
    "group_norm": group_norm_kernel("group_norm_moments", "NCHW"),
    "group_norm_v2": group_norm_kernel("native_group_norm", "NHWC"),
    "aclnnGroupNormSilu aclnnGroupNormSiluV2 group_norm_silu": group_norm_silu,
    "aclnnGroupNormSwish": lambda x, gamma, beta, groups, layout, eps, activate, scale: group_norm_silu(
        channels_first(x, layout), gamma, beta, groups, eps, activate, scale
    ),
    "aclnnGroupNormBackward": lambda dy, x, mean, rstd, gamma, _n, _c, _hw, groups, _output_mask: (
        group_norm_backward(dy, x, mean, rstd, gamma, groups)
    ),
    "group_norm_grad": group_norm_grad,
    "aclnnGroupNormSwishGrad": group_norm_swish_grad,
    "instance_norm": instance_norm,
    "in_infer_v2": lambda x, gamma, beta, mean, variance, *, epsilon=1e-5: call(
        "instance_norm_inference", x, mean, variance, gamma, beta, eps=epsilon
    ),
    "aclnnBatchNorm": lambda x, weight, bias, mean, variance, training, momentum, eps: call(
        "batch_norm", x, mean, variance, weight, bias, training=bool(training), momentum=momentum, eps=eps
    ),
    "batch_norm_v3": batch_norm_v3,
    "batch_norm": tf_batch_norm,
    "batch_norm_grad": tf_batch_norm_grad,
    "bn_training_update_v2": training_update(0, 1, 2),
    "bn_training_update_v3": training_update(0, 1, 3, 1, 2),
    "aclnnBatchNormElemt": lambda x, weight, bias, mean, invstd, eps: call(
        "batch_norm_elemt", x, weight, bias, mean, invstd, eps=eps
    ),
    "aclnnBatchNormGatherStatsWithCounts": gather_stats,
    "aclnnQuantizedBatchNorm": quantized_batch_norm,
    "aclnnBatchNormBackward": lambda *arguments: call(
        "batch_norm_backward", *arguments[:7], train=bool(arguments[7]), eps=arguments[8]
    ),
    "batch_norm_grad_v3": batch_norm_grad_v3,
    "aclnnBatchNormReduceBackward": lambda *arguments: call("batch_norm_backward_reduce", *arguments[:5]),
    "aclnnBatchNormElemtBackward": directly("batch_norm_backward_elemt"),
    "sync_batch_norm_backward_reduce": directly("sync_batch_norm_backward_reduce"),
    "sync_batch_norm_backward_elemt": directly("sync_batch_norm_backward_elemt"),
}
