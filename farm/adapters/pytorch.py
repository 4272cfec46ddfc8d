"""PyTorch as a library under test."""

from __future__ import annotations

import re
import warnings
from importlib import import_module
from typing import Any

import numpy as np
import torch

from farm.adapters.torch_functions import function_for

# Dtypes that numpy lacks cross over as integers of their size.
_CARRIERS = {"bfloat16": "int16", "float8_e4m3fn": "uint8", "float8_e5m2": "uint8"}
_LACKING = re.compile(
    r"not implemented for|Could not run|mixed dtype|[Uu]nsupported (dtype|data ?type|memory format)"
    r"|input image .* smaller than kernel size"  # avg_pool3d alone does not count the padding
)
_device = torch.device("cpu")

torch.set_num_threads(1)


def configure(options: dict[str, Any]) -> None:
    """`device` is any that PyTorch knows, or npu where torch_npu is installed."""
    global _device
    name = options.get("device", "cpu")
    if name.startswith("npu"):
        import_module("torch_npu")
    _device = torch.empty(0, device=name).device


def run(op: str, inputs: list[Any], attrs: dict[str, Any]) -> list[Any]:
    tensors = [_to_torch(item) for item in inputs]
    attrs = {
        name: getattr(torch, value) if name == "dtype" and value else value for name, value in attrs.items()
    }
    try:
        with torch.no_grad(), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            result = function_for(op)(*tensors, **attrs)
    except RuntimeError as error:
        if _LACKING.search(str(error)):
            raise NotImplementedError(str(error).partition("\n")[0]) from None
        raise
    return [_to_numpy(tensor) for tensor in (result if isinstance(result, list | tuple) else [result])]


def _to_torch(item: Any) -> Any:
    """On the CPU a tensor shares the array's memory, so that a changed input is seen."""
    if not isinstance(item, np.ndarray):
        return item and [_to_torch(member) for member in item]
    if any(stride < 0 for stride in item.strides):
        item = item.copy()
    if carrier := _CARRIERS.get(item.dtype.name):
        return torch.from_numpy(item.view(carrier)).view(getattr(torch, item.dtype.name)).to(_device)
    return torch.from_numpy(item).to(_device)


def _to_numpy(tensor: Any) -> Any:
    name = str(tensor.dtype).removeprefix("torch.")
    if carrier := _CARRIERS.get(name):
        return (
            tensor.cpu().view(getattr(torch, carrier)).numpy().view(getattr(import_module("ml_dtypes"), name))
        )
    return tensor.cpu().numpy()
