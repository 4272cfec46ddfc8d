"""The PyTorch function for each operator. Most are found by name; the table holds the exceptions."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial
from itertools import compress
from typing import Any

import torch
from torch.nn import functional

from farm.adapters.torch_calls import call_aten, call_by_name

_ALL = [True] * 3  # the gradients wanted


def function_for(op: str) -> Callable[..., Any]:
    """It takes the operator's tensors in order, and its attributes by name."""
    if op in _EXCEPTIONS:
        return _EXCEPTIONS[op]
    if re.fullmatch(r"conv\dd", op):
        return partial(_convolution, getattr(functional, op))
    if re.fullmatch(r"\w+_pool\dd", op):
        return partial(_pool, op)
    return lambda *tensors, **attrs: call_by_name(op, list(tensors), attrs)


def _lacks(what: str) -> Any:
    raise NotImplementedError(f"PyTorch has no {what}")


def _is_by_side(padding: Any) -> bool:
    return isinstance(padding, list) and any(isinstance(pad, list) for pad in padding)


def _convolution(
    function: Any, x: Any, weight: Any, bias: Any = None, *, padding: Any = 0, **attrs: Any
) -> Any:
    if _is_by_side(padding):
        sides = padding * ((weight.ndim - 2) // len(padding))
        x, padding = functional.pad(x, [pad for side in reversed(sides) for pad in side]), 0
    return function(x, weight, bias, padding=padding, **attrs)


def _grouped_matmul(
    x: Any,
    weight: Any,
    group_list: Any = None,
    bias: Any = None,
    *scales: Any,
    groups: list[int] | None = None,
    group_list_type: int = 0,
    output_dtype: Any = None,
) -> Any:
    """PyTorch's takes no bias, and only rows of whole 16 bytes, so those are filled out with zeros."""
    if any(each is not None for each in (bias, *scales)) or not x.is_floating_point():
        _lacks("grouped product with a bias or with int8")
    if not (x.numel() and weight.numel()):
        _lacks("grouped product of empty tensors")
    listed = torch.tensor(groups, device=x.device) if group_list is None else group_list
    ends, (k, n) = listed.cumsum(0) if group_list_type else listed, weight.shape[1:]
    factors = functional.pad(x, (0, -k % 8)), functional.pad(weight, (0, -n % 8, 0, -k % 8))
    return torch._grouped_mm(*_dense(*factors), ends.int().contiguous())[:, :n]


def _pool(op: str, x: Any, **attrs: Any) -> Any:
    if _is_by_side(attrs.get("padding")):
        _lacks("pooling with padding given for each side")
    given = {name: value for name, value in attrs.items() if value is not None}
    return getattr(functional, op)(x, **given)


def _with_running_statistics(name: str) -> Callable[..., Any]:
    """PyTorch updates them in place, which the protocol forbids."""

    def function(x: Any, *others: Any, **attrs: Any) -> Any:
        return call_by_name(name, [x, *[None if t is None else t.clone() for t in others]], attrs)

    return function


def _hardsigmoid(x: Any, alpha: float = 1 / 6, beta: float = 0.5) -> Any:
    return (
        functional.hardsigmoid(x) if (alpha, beta) == (1 / 6, 0.5) else _lacks("hardsigmoid of another slope")
    )


def _foreach_pow(x: Any, y: Any = None, exponent: Any = None, base: Any = None) -> Any:
    return torch._foreach_pow(x, y or exponent) if base is None else torch._foreach_pow(base, x)


def _foreach_zero(x: Any) -> Any:
    torch._foreach_zero_(zeroed := [tensor.clone() for tensor in x])
    return zeroed


def _foreach_copy(x: Any) -> Any:
    torch._foreach_copy_(copies := [torch.empty_like(tensor) for tensor in x], x)
    return copies


def _image_sizes(x: Any) -> tuple[int, int, int]:
    return x.shape[0], x.shape[1], x.shape[2:].numel()


def _native_group_norm(
    x: Any, weight: Any = None, bias: Any = None, *, num_groups: int, eps: float = 1e-5
) -> Any:
    return torch.native_group_norm(*_dense(x, weight, bias), *_image_sizes(x), num_groups, eps)


def _nll_loss(direction: str, scores: int, *tensors: Any, ignore_index: int = -100, **attrs: Any) -> Any:
    """ATen has one operator for rows and one for images, and nll_loss hands them dense tensors."""
    rank = tensors[scores].ndim
    if rank not in (1, 2, 4):
        _lacks(f"nll_loss_{direction} of this rank")
    name = f"nll_loss{'2d' if rank == 4 else ''}_{direction}"
    return call_aten(name, _dense(*tensors), {**attrs, "ignore_index": ignore_index})


def _dense(*tensors: Any) -> list[Any]:
    return [None if tensor is None else tensor.contiguous() for tensor in tensors]


def _convolution_backward(*tensors: Any, **attrs: Any) -> Any:
    if _is_by_side(attrs.get("padding")):
        _lacks("convolution_backward with padding given for each side")
    gradients = call_aten("convolution_backward", list(tensors), attrs)
    return list(compress(gradients, attrs["output_mask"]))


def _fake_quantize(x: Any, *, enabled: bool = True, **attrs: Any) -> Any:
    """Only the form that takes its numbers as tensors can be switched off."""
    if enabled:
        return call_aten("fake_quantize_per_tensor_affine_cachemask", [x], attrs)
    numbers = (attrs.pop("scale"), torch.float32), (attrs.pop("zero_point"), torch.int32), (0, torch.int64)
    tensors = [torch.tensor([number], dtype=dtype, device=x.device) for number, dtype in numbers]
    return call_aten("fake_quantize_per_tensor_affine_cachemask_tensor_qparams", [x, *tensors], attrs)


def _add_relu(x: Any, y: Any, alpha: float = 1) -> Any:
    return torch._add_relu(x, y, alpha=alpha) if x.dtype == y.dtype else _lacks("add_relu of two dtypes")


def _alike(*tensors: Any) -> list[Any]:
    """ATen's norm gradients take dense tensors, and differ by device in which mixed dtypes they allow."""
    if len({tensor.dtype for tensor in tensors if tensor is not None}) > 1:
        _lacks("norm gradient of mixed dtypes on every device")
    return _dense(*tensors)


def _layer_norm_backward(
    *tensors: Any, normalized_shape: list[int], parameter_dtype: str | None = None
) -> Any:
    grad, x, mean, rstd, *given = _alike(*tensors)
    if parameter_dtype:
        _lacks("layer_norm_backward with parameter_dtype")
    weight = x.new_ones(normalized_shape) if not given or given[0] is None else given[0]
    bias = torch.zeros_like(weight)
    return torch.ops.aten.native_layer_norm_backward(
        grad, x, normalized_shape, mean, rstd, weight, bias, _ALL
    )


def _group_norm_backward(*tensors: Any, num_groups: int) -> Any:
    return torch.ops.aten.native_group_norm_backward(
        *_alike(*tensors), *_image_sizes(tensors[1]), num_groups, _ALL
    )


def _batch_norm_backward(*tensors: Any, train: bool, eps: float = 1e-5) -> Any:
    if not tensors[1].numel():
        _lacks("native_batch_norm_backward of an empty tensor: batch_norm never calls it so")
    return call_aten(
        "native_batch_norm_backward", _alike(*tensors), {"train": train, "eps": eps, "output_mask": _ALL}
    )


def _gradients(function: Callable[..., Any], wanted: int, grad: Any, *tensors: Any, **attrs: Any) -> Any:
    """For the first few inputs, where ATen's own backward operator takes what the forward one saved."""
    with torch.enable_grad():
        leaves = [tensor.detach().requires_grad_() for tensor in tensors[:wanted]]
        return torch.autograd.grad(function(*leaves, *tensors[wanted:], **attrs), leaves, grad)


_EXCEPTIONS: dict[str, Callable[..., Any]] = {
    "cast": lambda x, dtype: x.to(dtype),
    "logsigmoid": functional.logsigmoid,
    "hardsigmoid": _hardsigmoid,
    "foreach_pow": _foreach_pow,
    "foreach_zero": _foreach_zero,
    "foreach_copy": _foreach_copy,
    "batch_norm": _with_running_statistics("batch_norm"),
    "instance_norm": _with_running_statistics("instance_norm"),
    "native_group_norm": _native_group_norm,
    "nll_loss_forward": partial(_nll_loss, "forward", 0),
    "nll_loss_backward": partial(_nll_loss, "backward", 1),
    "convolution_backward": _convolution_backward,
    "group_norm": lambda *tensors, **attrs: call_aten("group_norm", list(tensors), attrs),
    "layer_norm_backward": _layer_norm_backward,
    "group_norm_backward": _group_norm_backward,
    "batch_norm_backward": _batch_norm_backward,
    "add_relu": _add_relu,
    "fake_quantize_per_tensor_affine_cachemask": _fake_quantize,
    "grouped_matmul": _grouped_matmul,
    "unique": torch.unique,
    "unique_consecutive": torch.unique_consecutive,
    "ctc_loss": functional.ctc_loss,
    "ctc_loss_backward": partial(_gradients, functional.ctc_loss, 1, reduction="none"),
    "prelu_backward": partial(_gradients, functional.prelu, 2),
    "log_sigmoid_backward": lambda grad, x: torch.ops.aten.log_sigmoid_backward(
        grad, x, torch.ops.aten.log_sigmoid_forward(x)[1]
    ),
    "softmax_backward": lambda grad, y, dim: torch._softmax_backward_data(grad, y, dim, y.dtype),
    "log_softmax_backward": lambda grad, y, dim: torch._log_softmax_backward_data(grad, y, dim, y.dtype),
}
