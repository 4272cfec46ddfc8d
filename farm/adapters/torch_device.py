"""Runs a PyTorch call on a card, so that the result says something about the card alone."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from time import perf_counter_ns
from typing import Any

import numpy as np
import torch

from farm.adapters.standard_error import collecting_standard_error
from farm.adapters.torch_arrays import to_torch

# Devices allocate at multiples of this, so a view keeps its distance from such a boundary.
_ALIGNMENT = 512
_FALLBACK = re.compile(r"operator '(\w+)::([\w.]+)' is not currently supported .*fall back to run on the CPU")
_16_BITS = ("float16", "bfloat16")


class Device:
    """`precision` is the lower working precision that the library has declared, if any."""

    def __init__(self, name: str, precision: str | None) -> None:
        self._kind = name.partition(":")[0]
        if self._kind == "npu":
            import_module("torch_npu")
        self._set_precision(precision)
        self._device = torch.empty(0, device=name).device
        self._backend = getattr(torch, self._kind, None)
        if hasattr(self._backend, "set_device"):
            self._backend.set_device(self._device)  # type: ignore[union-attr]  # It is the one synchronised.
        # Of the last call, without its transfers.
        self.wall_us: float | None = None

    def _set_precision(self, precision: str | None) -> None:
        """Both kinds of card round a float32 convolution's operands unless they are told not to."""
        if self._kind == "npu":
            torch.npu.conv.allow_hf32 = torch.npu.matmul.allow_hf32 = precision is not None
        elif self._kind == "cuda":
            matmul = torch.backends.cuda.matmul
            torch.backends.cudnn.allow_tf32 = matmul.allow_tf32 = precision in ("tf32", *_16_BITS)
            matmul.allow_fp16_reduced_precision_reduction = precision in _16_BITS
            matmul.allow_bf16_reduced_precision_reduction = precision == "bfloat16"

    def call(self, function: Callable[[list[Any]], Any], inputs: list[Any]) -> Any:
        self.wall_us = None
        copies: list[tuple[Any, Any]] = []
        with _refusing_fallbacks(self._device):
            tensors = [self._upload(item, copies) for item in inputs]
            self._synchronize()
            start = perf_counter_ns()
            result = function(tensors)
            self._synchronize()
            self.wall_us = (perf_counter_ns() - start) / 1e3
        # What the call wrote to its inputs goes back to the arrays, where the farm looks for it.
        for on_host, on_device in copies:
            on_host.copy_(on_device.cpu())
        return result

    def _synchronize(self) -> None:
        if synchronize := getattr(self._backend, "synchronize", None):
            synchronize()

    def _upload(self, item: Any, copies: list[tuple[Any, Any]]) -> Any:
        """`.to()` would make a view dense, so its memory is moved whole and the view is made there."""
        if not isinstance(item, np.ndarray):
            return item and [self._upload(member, copies) for member in item]
        view = to_torch(item)
        memory, offset = _memory_of(item, view)
        on_device = memory.to(self._device, copy=True)
        if on_device.dtype != memory.dtype:  # torch_npu makes float32 of float64
            raise NotImplementedError(f"the device has no {item.dtype.name}")
        copies.append((memory, on_device))
        return on_device.as_strided(view.shape, view.stride(), offset)


def _memory_of(array: Any, view: Any) -> tuple[Any, int]:
    """The elements from a boundary before the view up to its last, and the view's offset among them."""
    if not array.size:
        return view.reshape(0), 0
    length = 1 + sum((extent - 1) * stride for extent, stride in zip(view.shape, view.stride(), strict=True))
    if not isinstance(array.base, bytearray):
        return view.as_strided((length,), (1,)), 0
    whole = np.frombuffer(array.base, array.dtype)
    start = (array.ctypes.data - whole.ctypes.data) // array.itemsize
    offset = start % (_ALIGNMENT // array.itemsize)
    return to_torch(whole[start - offset : start + length]), offset


# PyTorch drops a registration when its library object is freed.
_refusals: dict[tuple[str, str], Any] = {}


@contextmanager
def _refusing_fallbacks(device: Any) -> Iterator[None]:
    """A backend runs an operator that it lacks on the CPU, and warns only the first time."""
    said: list[str] = []
    try:
        with _listening(said):
            yield
    finally:
        lacking = _FALLBACK.findall("\n".join(said))
        for namespace, name in lacking:
            _refuse_from_now_on(namespace, name, device)
        if lacking:
            raise _runs_on_the_cpu(*lacking[0])


def _runs_on_the_cpu(namespace: str, name: str) -> NotImplementedError:
    return NotImplementedError(f"the device lacks {namespace}::{name}, which would run on the CPU")


def _refuse_from_now_on(namespace: str, name: str, device: Any) -> None:
    def refuse(*_: object, **__: object) -> None:
        raise _runs_on_the_cpu(namespace, name)

    if (namespace, name) not in _refusals:
        library = _refusals[namespace, name] = torch.library.Library(namespace, "IMPL")
        library.impl(name, refuse, torch._C._dispatch_key_for_device(device.type))


@contextmanager
def _listening(said: list[str]) -> Iterator[None]:
    """Collects Python's warnings, and standard error, where torch_npu prints its own."""
    with collecting_standard_error(said), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            yield
        finally:
            said += [str(one.message) for one in caught]
