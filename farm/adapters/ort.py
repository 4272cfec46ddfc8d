"""onnxruntime as a library under test. The farm builds each call's model, so `onnx` is not needed here."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any

import onnxruntime

from farm.adapters.ort_device import DEVICES, Device
from farm.adapters.ort_passes import LEVELS, level_without, passes_in
from farm.adapters.standard_error import collecting_standard_error

_FATAL_ONLY = 4  # errors arrive as exceptions, and need not be logged as well
_NEEDS_THE_CPU = "fallback to CPU EP has been explicitly disabled"
_LACKING = re.compile(
    r"NOT_IMPLEMENTED|Unsupported model IR version|support for models stamped with official released"
    r"|can't be converted to MLDataType|No corresponding Numpy type|data type is not supported"
    rf"|{_NEEDS_THE_CPU}"
)
_INFO = 1
_LARGEST_CACHED = 2**16  # bytes of a model whose session is kept
# None for the CPU.
_device: Device | None = None
_threads = 1
_switched_off: frozenset[str] = frozenset()
# Finding out which passes there are costs a session, so only a dict of switches asks for that.
_reports_passes = False
_known_passes: list[str] = []
_report: dict[str, Any] = {}

onnxruntime.set_default_logger_severity(_FATAL_ONLY)


def configure(options: dict[str, Any]) -> None:
    """`device` is cpu, cuda or npu, with an index if need be: cuda:1. `passes` are switches."""
    global _device, _threads, _switched_off, _reports_passes
    kind, _, number = options.get("device", "cpu").partition(":")
    if kind != "cpu" and not (kind in DEVICES and DEVICES[kind][0] in onnxruntime.get_available_providers()):
        advice = "cuda needs onnxruntime-gpu, and npu needs onnxruntime-cann"
        raise ValueError(f"this onnxruntime has no provider for the device {kind!r}: {advice}")
    _device = None if kind == "cpu" else Device(kind, int(number or 0), options.get("precision"))
    _threads = options.get("threads", 1)
    passes = options.get("passes", True)
    _reports_passes = isinstance(passes, dict)
    switches = passes if _reports_passes else dict.fromkeys(LEVELS, passes)
    _switched_off = frozenset(name for name, is_on in switches.items() if not is_on)


def last_report() -> dict[str, Any]:
    return _report


def load_onnx(model: bytes) -> Callable[[dict[str, Any]], Any]:
    _report.clear()
    if _reports_passes:
        _report["passes"] = {name: {} for name in _passes(model) if name not in _switched_off}
    load = _cached_session if len(model) <= _LARGEST_CACHED else _session
    device, session = _device, _unless_lacking(load, model, _device, _threads, _switched_off)
    outputs = [declared.name for declared in session.get_outputs()]

    def call(inputs: dict[str, Any]) -> Any:
        if device is None:
            return _unless_lacking(session.run, outputs, inputs)
        results, _report["wall_us"] = _unless_lacking(device.run, session, outputs, inputs)
        return results

    return call


def _passes(model: bytes) -> list[str]:
    """Only the log tells them. Older versions log none, and so have only their levels."""
    known = _known_passes
    if not known:
        log, loads = list[str](), False
        with collecting_standard_error(log), suppress(Exception):  # the session that follows raises it again
            loads = bool(_session(model, _device, 1, frozenset(), _INFO))
        known = passes_in("".join(log))
        _known_passes.extend(known if loads else ())
    if _known_passes and (unknown := _switched_off.difference(known)):
        raise ValueError(f"onnxruntime has no pass {min(unknown)}: it has {', '.join(known)}")
    return known


def _session(
    model: bytes, device: Device | None, threads: int, off: frozenset[str], severity: int = _FATAL_ONLY
) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.inter_op_num_threads = threads, 1
    options.log_severity_level = severity
    options.graph_optimization_level = level_without(off)
    options.enable_cpu_mem_arena = False  # or each cached session keeps the memory of its largest call
    if device:  # a pass on the CPU would say nothing about the device
        options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    provider = device.provider() if device else "CPUExecutionProvider"
    session = onnxruntime.InferenceSession(
        model, options, [provider], enable_fallback=False, disabled_optimizers=set(off)
    )
    session.disable_fallback()
    return session


_cached_session = lru_cache(maxsize=64)(_session)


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
