"""A convolution's attributes as CANN spells them: a value for every axis, and padding for both its ends."""

from collections.abc import Mapping
from typing import Any

from ascendc.project.definition import Definition

_LAYOUTS = {"conv2d": "NCHW", "conv3d": "NCDHW"}
_NAMES = {"strides": "stride", "pads": "padding", "dilations": "dilation"}


def convolution_attrs(definition: Definition, op: str) -> dict[str, str]:
    """Ours for each of its names, if it is a convolution with CANN's attributes."""
    has_them = {one.name for one in definition.attrs} >= {*_NAMES, "data_format"}
    return _NAMES if op in _LAYOUTS and has_them else {}


def for_every_axis(op: str, attrs: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Our attributes in that form, and the operator's own that says so."""
    if isinstance(attrs["padding"], str):
        raise NotImplementedError("it takes its padding only as numbers")
    axes = len(_LAYOUTS[op]) - 2
    lists = {
        name: attrs[name] if isinstance(attrs[name], list) else [attrs[name]] for name in _NAMES.values()
    }
    stride, padding, dilation = (values * (axes // len(values)) for values in lists.values())
    ends = [size for size in padding for _ in range(2)]
    spread = {"stride": [1, 1, *stride], "padding": ends, "dilation": [1, 1, *dilation]}
    return {**attrs, **spread}, {"data_format": _LAYOUTS[op]}
