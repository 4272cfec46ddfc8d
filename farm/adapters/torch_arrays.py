"""Between numpy's arrays and PyTorch's tensors."""

from __future__ import annotations

from importlib import import_module
from typing import Any

import numpy as np
import torch

# Dtypes that numpy lacks cross over as integers of their size.
_CARRIERS = {"bfloat16": "int16", "float8_e4m3fn": "uint8", "float8_e5m2": "uint8"}


def to_torch(item: Any) -> Any:
    """A tensor on the CPU. It shares the array's memory, so that a changed input is seen."""
    if not isinstance(item, np.ndarray):
        return item and [to_torch(member) for member in item]
    if any(stride < 0 for stride in item.strides):
        item = item.copy()
    if carrier := _CARRIERS.get(item.dtype.name):
        return torch.from_numpy(item.view(carrier)).view(getattr(torch, item.dtype.name))
    return torch.from_numpy(item)


def to_numpy(tensor: Any) -> Any:
    name = str(tensor.dtype).removeprefix("torch.")
    if carrier := _CARRIERS.get(name):
        return (
            tensor.cpu().view(getattr(torch, carrier)).numpy().view(getattr(import_module("ml_dtypes"), name))
        )
    return tensor.cpu().numpy()
