"""Calls from outside: arrays go to the device, an operator runs, and arrays and a report come back."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

import npu
from opsnn import registry
from opsnn.complex_numbers import is_complex, run_complex
from opsnn.context import Context
from opsnn.dtypes import named
from opsnn.rearrange import download, materialised
from opsnn.session import forget_last_call, last_report, session, settings
from opsnn.signatures import check_signature, is_dynamic, map_signature, members

Array = NDArray[Any]
Attrs = Mapping[str, Any]
MOST_STAND_IN_ELEMENTS = 1 << 28


def run(op: str, inputs: Sequence[Any], attrs: Attrs) -> list[Array]:
    """Run an operator, tiled for these shapes. A hazard raises `npu.HazardError`, with any outputs."""
    return _run(op, inputs, attrs, None, False)


def prepare(op: str, signature: Sequence[Any], attrs: Attrs) -> Callable[[Sequence[Any]], list[Array]]:
    """A function of the inputs. If any dimension is None, it takes the operator's general path."""
    forget_last_call()
    registry.find(op)
    dynamic = is_dynamic(signature)
    return lambda inputs: _run(op, inputs, attrs, signature, dynamic)


def prepare_graph(
    graph: Mapping[str, Any], signature: Sequence[Any]
) -> Callable[[Sequence[Any]], list[Array]]:
    """A function of the graph's inputs. Its report also has `passes`, and the time of each of its `nodes`."""
    from opsnn.graph.running import prepare  # late: it loads every kernel that it fuses

    forget_last_call()
    return prepare(graph, signature, is_dynamic(signature), settings().passes)


def profile(op: str, signature: Sequence[Any], attrs: Attrs) -> dict[str, Any]:
    """The report of a call, without its arrays. A kernel that reads values gets zeros: `assumed_values`."""
    try:
        with suppress(npu.HazardError), session(values=False) as ctx:
            inputs = map_signature(signature, lambda dtype, shape: ctx.placeholder(named(dtype), shape))
            for output in registry.find(op)(ctx, inputs, attrs):
                materialised(ctx, output)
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
        if is_complex(inputs):
            outputs = [run_complex(ctx, op, inputs, attrs)]
            ctx.device.raise_hazards(outputs)
            return outputs
        tensors = [_upload(ctx, given, operator.input_name(i)) for i, given in enumerate(inputs)]
        if signature is not None:
            check_signature(list(members(tensors)), list(members(signature)))
        outputs = [download(ctx, output) for output in operator(ctx, tensors, attrs)]
        ctx.device.raise_hazards(outputs)
        return outputs


def _upload(ctx: Context, given: Any, name: str) -> Any:
    if isinstance(given, list | tuple):
        return [_upload(ctx, member, f"{name}[{i}]") for i, member in enumerate(given)]
    return None if given is None else ctx.upload(given, name)
