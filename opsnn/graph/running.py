"""A graph is rewritten once. Each call then runs its nodes in one stream, with results left on the device."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from opsnn import registry
from opsnn.context import Context
from opsnn.graph import passes
from opsnn.graph.graph import Array, Graph
from opsnn.graph.kernels import KERNELS
from opsnn.graph.node import Node
from opsnn.rearrange import clone, download
from opsnn.session import add_to_report, session
from opsnn.tensor import Tensor


def prepare(
    given: Mapping[str, Any], signature: Sequence[Any], dynamic: bool, switches: bool | Mapping[str, bool]
) -> Callable[[Sequence[Array]], list[Array]]:
    graph = Graph(given, signature, _evaluate)
    # Listed beforehand, so that the report names the passes even if one of them raises.
    rewrites: dict[str, Any] = {name: {"applied": [], "skipped": []} for name in passes.chosen(switches)}
    try:
        for name in rewrites:
            rewrites[name] = passes.rewrite(graph, name)
    finally:
        add_to_report(passes=rewrites)

    def call(inputs: Sequence[Array]) -> list[Array]:
        arrays = graph.constants | dict(zip(graph.inputs, inputs, strict=True))
        costs: list[dict[str, Any]] = []
        with session(dynamic) as ctx:
            add_to_report(passes=rewrites, nodes=costs)
            values, clock = _OnDevice(ctx, arrays), 0.0
            for node in graph.nodes.values():
                values.update(zip(node.outputs, _run(ctx, node, values), strict=True))
                before, clock = clock, ctx.device.report()["time_us"]
                spent = clock - before
                costs.append({"name": node.name, "op": node.op, "members": node.members, "time_us": spent})
            outputs = [download(ctx, values[name]) for name in graph.outputs]
            ctx.device.raise_hazards(outputs)
            return outputs

    return call


class _OnDevice(dict[str, Tensor]):
    """Values by name. An input or a constant is uploaded when it is first needed."""

    def __init__(self, ctx: Context, arrays: Mapping[str, Array]) -> None:
        self._ctx, self._arrays = ctx, arrays

    def __missing__(self, name: str) -> Tensor:
        return self.setdefault(name, self._ctx.upload(self._arrays[name], name))


def _run(ctx: Context, node: Node, values: _OnDevice) -> list[Tensor]:
    inputs = [
        [values[name] for name in item] if isinstance(item, list) else item and values[item]
        for item in node.inputs
    ]
    if node.op in KERNELS:
        results = KERNELS[node.op](ctx, *inputs, **node.attrs)
    else:
        results = registry.find(node.op)(ctx, inputs, node.attrs)
    outputs = [results] if isinstance(results, Tensor) else results
    if node.keeps_view:
        return outputs
    borrowed = {values[name].gm.buffer for name in node.reads}
    return [y if y.is_contiguous and y.gm.buffer not in borrowed else clone(ctx, y) for y in outputs]


def _evaluate(node: Node, constants: Mapping[str, Array]) -> list[Array]:
    with session() as ctx:
        return [download(ctx, y) for y in _run(ctx, node, _OnDevice(ctx, constants))]
