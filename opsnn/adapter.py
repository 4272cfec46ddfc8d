"""Calls from outside: arrays go to the device, an operator runs, and arrays and a report come back."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

import npu
from opsnn import registry
from opsnn.context import Context
from opsnn.dtypes import named
from opsnn.rearrange import clone
from opsnn.signatures import check_signature, is_dynamic, map_signature, members
from opsnn.tensor import Tensor
from opsnn.tiling import Overrides

Array = NDArray[Any]
Attrs = Mapping[str, Any]
MOST_STAND_IN_ELEMENTS = 1 << 28


@dataclass
class Settings:
    chip: npu.Chip = field(default_factory=npu.load_chip)
    tiling: Overrides = field(default_factory=Overrides)
    trace: bool = False
    synchronous: bool = False
    dynamic: bool = False  # take the general path even where shapes are known
    passes: bool | Mapping[str, bool] = True  # over graphs: all, none, or all but those set to false


_settings = Settings()
_last_device: npu.Device | None = None
_additions: dict[str, Any] = {}


def configure(options: Mapping[str, Any]) -> None:
    """Set the fields of `Settings`. What is left out returns to its default."""
    global _settings
    if options.get("device", "npu") != "npu":
        raise ValueError(f"device: opsnn runs only on the simulated npu, not on {options['device']!r}")
    _settings = Settings(
        npu.load_chip(options["chip"]) if options.get("chip") else npu.load_chip(),
        Overrides.of(options.get("tiling") or {}),
        bool(options.get("trace")),
        bool(options.get("synchronous")),
        bool(options.get("dynamic")),
        options.get("passes", True),
    )


def last_report() -> dict[str, Any]:
    """Hazards, modelled time and traffic of the last call, also if it raised."""
    additions = dict(_additions)
    if _last_device is None:
        with session():
            pass
    assert _last_device
    return _last_device.report() | additions


def add_to_report(**entries: Any) -> None:
    """They stay in the report until the next call."""
    _additions.update(entries)


@contextmanager
def session(dynamic: bool = False, values: bool = True) -> Iterator[Context]:
    """A fresh device as configured, whose report becomes the last one."""
    global _last_device
    _additions.clear()
    chip, trace, synchronous = _settings.chip, _settings.trace, _settings.synchronous
    with npu.Device(chip, values=values, trace=trace, synchronous=synchronous) as _last_device:
        yield Context(_last_device, _settings.tiling, dynamic or _settings.dynamic)


def run(op: str, inputs: Sequence[Any], attrs: Attrs) -> list[Array]:
    """Run an operator with tiling made for these shapes. A hazard raises `npu.HazardError`."""
    return _run(op, inputs, attrs, None, False)


def prepare(op: str, signature: Sequence[Any], attrs: Attrs) -> Callable[[Sequence[Any]], list[Array]]:
    """A function of the inputs. If any dimension is None, it takes the operator's general path."""
    global _last_device
    _last_device = None
    _additions.clear()
    registry.find(op)
    dynamic = is_dynamic(signature)
    return lambda inputs: _run(op, inputs, attrs, signature, dynamic)


def prepare_graph(
    graph: Mapping[str, Any], signature: Sequence[Any]
) -> Callable[[Sequence[Any]], list[Array]]:
    """A function of the graph's inputs. Its report also has `passes`, and the time of each of its `nodes`."""
    from opsnn.graph.running import prepare  # late: it loads every kernel that it fuses

    global _last_device
    _last_device = None
    return prepare(graph, signature, is_dynamic(signature), _settings.passes)


def profile(op: str, signature: Sequence[Any], attrs: Attrs) -> dict[str, Any]:
    """The report of a call, without its arrays. A kernel that reads values gets zeros: `assumed_values`."""
    try:
        with suppress(npu.HazardError), session(values=False) as ctx:
            inputs = map_signature(signature, lambda dtype, shape: ctx.placeholder(named(dtype), shape))
            for output in registry.find(op)(ctx, inputs, attrs):
                _dense(ctx, output)
    except npu.NeedsValuesError as error:
        if sum(math.prod(shape) for _, shape in members(signature)) > MOST_STAND_IN_ELEMENTS:
            raise NotImplementedError(f"{op} reads values, and these inputs are too large to make") from error
        with suppress(npu.HazardError):
            run(op, map_signature(signature, lambda dtype, shape: np.zeros(shape, named(dtype).numpy)), attrs)
        return last_report() | {"assumed_values": True}
    return last_report()


def _run(
    op: str, inputs: Sequence[Any], attrs: Attrs, signature: Sequence[Any] | None, dynamic: bool
) -> list[Array]:
    with session(dynamic) as ctx:
        operator = registry.find(op)
        tensors = [_upload(ctx, given, operator.input_name(i)) for i, given in enumerate(inputs)]
        if signature is not None:
            check_signature(list(members(tensors)), list(members(signature)))
        return [download(ctx, output) for output in operator(ctx, tensors, attrs)]


def _upload(ctx: Context, given: Any, name: str) -> Any:
    if isinstance(given, list | tuple):
        return [_upload(ctx, member, f"{name}[{i}]") for i, member in enumerate(given)]
    return None if given is None else ctx.upload(given, name)


def _dense(ctx: Context, output: Tensor) -> Tensor:
    """An output in storage of its own: a view has moved no data so far."""
    return output if output.is_contiguous and ctx.owns(output) else clone(ctx, output)


def download(ctx: Context, output: Tensor) -> Array:
    return ctx.read(_dense(ctx, output))
