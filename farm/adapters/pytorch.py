"""PyTorch as a library under test."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable
from typing import Any

import torch

from farm.adapters.torch_arrays import to_numpy, to_torch
from farm.adapters.torch_device import Device
from farm.adapters.torch_functions import function_for
from farm.adapters.torch_outputs import call_into

_LACKING = re.compile(
    r"not implemented for|Could not run|mixed dtype|[Uu]nsupported (dtype|data ?type|memory format)"
    r"|input image .* smaller than kernel size"  # avg_pool3d alone does not count the padding
)
# None for the CPU.
_device: Device | None = None

torch.set_num_threads(1)


def configure(options: dict[str, Any]) -> None:
    """`device` is any that PyTorch knows, or npu where torch_npu is installed."""
    global _device
    name = options.get("device", "cpu")
    _device = None if name == "cpu" else Device(name, options.get("precision"))
    torch.set_num_threads(options.get("threads", 1))


def last_report() -> dict[str, Any]:
    return {"wall_us": _device.wall_us} if _device else {}


def run(op: str, inputs: list[Any], attrs: dict[str, Any]) -> list[Any]:
    return run_function(lambda tensors: apply(op, tensors, attrs), inputs)


def run_into(op: str, inputs: list[Any], attrs: dict[str, Any], outputs: list[Any]) -> None:
    if _device:
        raise NotImplementedError("only the CPU shares the outputs' memory")

    def call(tensors: list[Any]) -> list[Any]:
        shared = dict(zip(map(id, inputs), tensors, strict=True))
        targets = [shared[id(array)] if id(array) in shared else to_torch(array) for array in outputs]
        call_into(lambda: apply(op, tensors, attrs), targets)
        return []

    run_function(call, inputs)


def apply(op: str, tensors: list[Any], attrs: dict[str, Any]) -> list[Any]:
    attrs = {
        name: getattr(torch, value) if name == "dtype" and value else value for name, value in attrs.items()
    }
    result = function_for(op)(*tensors, **attrs)
    return list(result) if isinstance(result, list | tuple) else [result]


def run_function(call: Callable[[list[Any]], list[Any]], inputs: list[Any]) -> list[Any]:
    """A function from tensors to tensors, on arrays."""
    try:
        with torch.no_grad(), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            result = _device.call(call, inputs) if _device else call([to_torch(item) for item in inputs])
    except RuntimeError as error:
        if _LACKING.search(str(error)):
            raise NotImplementedError(str(error).partition("\n")[0]) from None
        raise
    return list(map(to_numpy, result))
