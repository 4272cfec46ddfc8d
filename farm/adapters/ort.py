"""onnxruntime as a library under test. The farm builds each call's model, so `onnx` is not needed here."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
import onnxruntime

from farm.adapters.ort_device import DEVICES, Device

_FATAL_ONLY = 4  # errors arrive as exceptions, and need not be logged as well
_NEEDS_THE_CPU = "fallback to CPU EP has been explicitly disabled"
_LACKING = re.compile(
    r"NOT_IMPLEMENTED|Unsupported model IR version|support for models stamped with official released"
    r"|can't be converted to MLDataType|No corresponding Numpy type|data type is not supported"
    rf"|{_NEEDS_THE_CPU}"
)
# A model may note inputs for which ONNX's definition parts from ours.
_NOTES: dict[str, Callable[[Any], Any]] = {
    "unless empty": lambda array: not array.size,
    "unless NaN": lambda array: np.isnan(array).any(),
    "unless Inf": lambda array: np.isinf(array).any(),
}
# None for the CPU.
_device: Device | None = None
_threads = 1
_report: dict[str, Any] = {}

onnxruntime.set_default_logger_severity(_FATAL_ONLY)


def configure(options: dict[str, Any]) -> None:
    """`device` is cpu, cuda or npu, with an index if need be: cuda:1."""
    global _device, _threads
    kind, _, number = options.get("device", "cpu").partition(":")
    if kind != "cpu" and not (kind in DEVICES and DEVICES[kind][0] in onnxruntime.get_available_providers()):
        advice = "cuda needs onnxruntime-gpu, and npu needs onnxruntime-cann"
        raise ValueError(f"this onnxruntime has no provider for the device {kind!r}: {advice}")
    _device = None if kind == "cpu" else Device(kind, int(number or 0), options.get("precision"))
    _threads = options.get("threads", 1)


def last_report() -> dict[str, Any]:
    return _report


def run(op: str, inputs: list[Any], attrs: dict[str, Any]) -> list[Any]:
    raise NotImplementedError("onnxruntime runs models: call prepare() with one")


def prepare(op: str, signature: list[Any], attrs: dict[str, Any], model: bytes) -> Callable[[list[Any]], Any]:
    return _prepared(model, _device, _threads)


@lru_cache(maxsize=64)
def _prepared(model: bytes, device: Device | None, threads: int) -> Callable[[list[Any]], Any]:
    session = _unless_lacking(_session, model, device, threads)
    names = [declared.name for declared in session.get_inputs()]
    outputs = [declared.name for declared in session.get_outputs()]
    notes = session.get_modelmeta().custom_metadata_map
    refusals = [(applies, notes[key]) for key, applies in _NOTES.items() if key in notes]

    def call(inputs: list[Any]) -> Any:
        arrays = [
            a for item in inputs if item is not None for a in (item if isinstance(item, list) else [item])
        ]
        for applies, reason in refusals:
            if any(map(applies, arrays)):
                raise NotImplementedError(reason)
        named = dict(zip(names, arrays, strict=True))
        if device is None:
            return _unless_lacking(session.run, outputs, named)
        results, _report["wall_us"] = _unless_lacking(device.run, session, outputs, named)
        return results

    return call


def _session(model: bytes, device: Device | None, threads: int) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.inter_op_num_threads = threads, 1
    options.log_severity_level = _FATAL_ONLY
    options.enable_cpu_mem_arena = False  # or each cached session keeps the memory of its largest call
    if device:  # a pass on the CPU would say nothing about the device
        options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    provider = device.provider() if device else "CPUExecutionProvider"
    session = onnxruntime.InferenceSession(model, options, [provider], enable_fallback=False)
    session.disable_fallback()
    return session


def _unless_lacking(function: Callable[..., Any], *arguments: Any) -> Any:
    """onnxruntime's exceptions share no base, and mostly only their words tell a gap from a fault."""
    try:
        return function(*arguments)
    except Exception as error:
        if _LACKING.search(str(error)):
            raise NotImplementedError(_gap(str(error))) from None
        raise


def _gap(message: str) -> str:
    if _NEEDS_THE_CPU in message:
        return "the device lacks a kernel for this call, which would run on the CPU"
    kernel = re.search(r"implementation for (\w+)", message)
    return f"onnxruntime has no {kernel[1]} kernel for this dtype" if kernel else message.rpartition(" : ")[2]
