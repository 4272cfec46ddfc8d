"""Call a PyTorch operator by its name, given its tensors in order and its other arguments by name."""

from __future__ import annotations

import inspect
from functools import cache
from itertools import zip_longest
from typing import Any

import torch
from torch.nn import functional

_REDUCTIONS = {"none": 0, "mean": 1, "sum": 2}
_USUAL = {"eps": 1e-5, "momentum": 0.1, "reduction": "mean"}  # defaults of the Python API that ATen's lacks


def call_by_name(name: str, tensors: list[Any], attrs: dict[str, Any]) -> Any:
    """The function of torch.nn.functional if that is written in Python, or else ATen's operator."""
    if (parameters := _python_parameters(name)) and attrs.keys() <= parameters.keys():
        slots = [
            key for key, parameter in parameters.items() if _takes_tensor(parameter) and key not in attrs
        ]
        if len(tensors) <= len(slots):
            return getattr(functional, name)(**dict(zip_longest(slots, tensors)), **attrs)
    return call_aten(name, tensors, attrs)


def call_aten(name: str, tensors: list[Any], attrs: dict[str, Any]) -> Any:
    """The first overload whose schema takes these arguments."""
    overloads = _overloads(name)
    for overload, parameters in overloads:
        if (arguments := _bound(parameters, tensors, attrs)) is not None:
            return overload(*arguments[0], **arguments[1])
    raise NotImplementedError(f"PyTorch has no {name}{' with these arguments' if overloads else ''}")


@cache
def _python_parameters(name: str) -> dict[str, inspect.Parameter]:
    function = getattr(functional, name, None)
    return dict(inspect.signature(function).parameters) if inspect.isfunction(function) else {}


def _takes_tensor(parameter: inspect.Parameter) -> bool:
    return "Tensor" in str(parameter.annotation) or parameter.name == "input"


@cache
def _overloads(name: str) -> list[tuple[Any, list[tuple[Any, str]]]]:
    """Those that change no argument, each with its parameters and their types."""
    for prefix in ("", "_", "linalg_", "special_"):
        packet = getattr(torch.ops.aten, prefix + name, None)
        overloads = [getattr(packet, overload) for overload in packet.overloads()] if packet else []
        if pure := [overload for overload in overloads if not overload._schema.is_mutable]:
            return [(each, [(p, str(p.real_type)) for p in each._schema.arguments]) for each in pure]
    return []


def _bound(
    parameters: list[tuple[Any, str]], tensors: list[Any], attrs: dict[str, Any]
) -> tuple[list[Any], dict[str, Any]] | None:
    waiting, unused = list(tensors), {name for name, value in attrs.items() if value is not None}
    positional, by_name = [], {}
    for parameter, kind in parameters:
        name = parameter.name
        if "Tensor" in kind:
            value = waiting.pop(0) if waiting else None
            if value is not None and isinstance(value, list) != ("List" in kind):
                return None
        elif name in unused:
            unused.remove(name)
            value = _converted(name, attrs[name], kind)
            if isinstance(value, list) and "List" not in kind:
                return None
        elif parameter.has_default_value():
            value = parameter.default_value
        else:
            value = None if kind.startswith("Optional") else _converted(name, _USUAL.get(name), kind)
        if value is None and not kind.startswith("Optional"):
            return None
        if parameter.kwarg_only:
            by_name[name] = value
        else:
            positional.append(value)
    return None if unused or any(tensor is not None for tensor in waiting) else (positional, by_name)


def _converted(name: str, value: Any, kind: str) -> Any:
    if name == "reduction" and kind == "int":
        return _REDUCTIONS.get(value, value)
    return [value] if "List" in kind and isinstance(value, int | float) else value
