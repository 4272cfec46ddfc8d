"""Softmax, its gradients and masked forms, and reductions."""

import math
from typing import Any

from cases.opsnn_files.entry import Entry
from cases.opsnn_files.language import (
    DTYPE_CODES,
    Apis,
    MappedCall,
    Mapping,
    call,
    choice,
    one,
    only,
    unsupported,
)
from cases.tensor import Tensor

INFINITE_ORDERS = {2**31 - 1: math.inf, -(2**31): -math.inf}


def along_axis(op: str) -> Mapping:
    """The kernels take a list of axes, under either name."""

    def mapping(
        *tensors: Tensor, axes: Any = None, axis: Any = -1, half_to_float: bool = False
    ) -> MappedCall:
        dim = one("axes", axis if axes is None else axes)
        return call(op, *tensors, dim=dim, dtype="float32" if half_to_float else None)

    return mapping


def masked(op: str) -> Mapping:
    def mapping(*arguments: Any) -> MappedCall:
        *tensors, scale, fixed_triu_mask = arguments
        only("fixedTriuMask", fixed_triu_mask, False)
        return call(op, *tensors, scale=scale)

    return mapping


def order(p: float) -> float:
    if math.isnan(p):
        unsupported("a norm whose order is NaN")
    return INFINITE_ORDERS.get(int(p), p) if math.isfinite(p) else p


def vector_norm(x: Tensor, p: float, dims: list[int], keepdim: bool, dtype: int | None = None) -> MappedCall:
    result = None if dtype is None else choice("dtype", dtype, DTYPE_CODES)
    return call("vector_norm", x, ord=order(p), dim=dims, keepdim=bool(keepdim), dtype=result)


def lp_norm(
    x: Tensor, *, p: float = 2, axes: Any = None, keepdim: bool = False, epsilon: float = 1e-12
) -> MappedCall:
    only("epsilon", epsilon, 0, 1e-12)
    return vector_norm(x, p, axes, keepdim)


def foreach_norm(tensors: tuple[Tensor, ...], p: Any, entry: Entry) -> MappedCall:
    return call("foreach_norm", tensors, ord=order(entry.number(p)))


def lp_norm_update(x: Tensor, *, p: float = 2, epsilon: float = 1e-12) -> MappedCall:
    """In float16 the kernel raises an epsilon that would round to zero."""
    eps = max(epsilon, 1e-7) if epsilon and x.dtype == "float16" else epsilon
    return call("lp_norm_update", x, p=p if math.isfinite(order(p)) else 1, eps=eps)


APIS: Apis = {
    "lp_norm_update": lp_norm_update,
    "global_lp_pool": lambda x, *, p=2.0: vector_norm(x, p, list(range(2, x.ndim)), True),
    "softmax_v2": along_axis("softmax"),
    "log_softmax_v2": along_axis("log_softmax"),
    "softmax_grad": lambda y, dy, *, axes=-1: call("softmax_backward", dy, y, dim=one("axes", axes)),
    "log_softmax_grad": along_axis("log_softmax_backward"),
    "aclnnScaledMaskedSoftmax": masked("scaled_masked_softmax"),
    "aclnnScaledMaskedSoftmaxBackward": masked("scaled_masked_softmax_backward"),
    "aclnnMaskedSoftmaxWithRelPosBias": lambda x, mask, bias, scale, _precision_mode=0: call(
        "masked_softmax_with_rel_pos_bias", x, mask, bias, scale=scale
    ),
    "aclnnLinalgVectorNorm aclnnNorm": vector_norm,
    "lp_norm_v2": lp_norm,
    "aclnnForeachNorm foreach_norm": foreach_norm,
    "aclnnRenorm aclnnInplaceRenorm": lambda x, p, dim, max_norm: call(
        "renorm", x, p=p, dim=dim, maxnorm=max_norm
    ),
}
