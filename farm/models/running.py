"""Runs a model through a library's `prepare_graph`, in stretches between the nodes that fall to the CPU."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, groupby

from cases.defining.nodes import Node, graph_json
from cases.graph import Graph, Values, node_case
from farm.checking.reply_checks import check_reply
from farm.host.calls import HostCall
from farm.host.host import Runner
from farm.host.messages import GRAPH
from farm.host.replies import HostReply
from farm.host.report import PassReport, Report
from farm.models import cpu
from farm.models.reading import Model
from farm.results.statuses import Status

Switches = bool | Mapping[str, bool]


@dataclass
class Ran:
    values: Values
    reports: list[Report] = field(default_factory=list)  # the library's, for each stretch
    transfers: dict[str, float] = field(default_factory=dict)  # microseconds, by the layer on the CPU
    failure: str = ""
    lacking: bool = False  # the failure says only that the library does not run such a graph

    def take(self, reply: HostReply, graph: Graph, outputs: Sequence[str]) -> None:
        self.reports.append(reply.report)
        self.lacking = reply.failure == Status.UNSUPPORTED
        if reply.changed_inputs:
            self.failure = "the library wrote to one of its inputs or constants"
        elif failures := check_reply(reply):
            self.failure = f"{failures[0].status}: {failures[0].message}"
        elif [y.dtype.name for y in reply.outputs or ()] != [graph.types[name].dtype for name in outputs]:
            self.failure = "its outputs differ in number or dtype from those asked for"
        else:
            self.values.update(zip(outputs, reply.outputs or (), strict=True))

    def total(self, *keys: str) -> float:
        return float(sum(report.count(key) for report in self.reports for key in keys))

    @property
    def time_us(self) -> float:
        return sum(report.time_us or 0 for report in self.reports) + sum(self.transfers.values())

    @property
    def passes(self) -> dict[str, PassReport]:
        """For each pass that was on, in order: the nodes it rewrote, and the matches it skipped."""
        merged: dict[str, PassReport] = {}
        for report in self.reports:
            for name, told in report.passes.items():
                whole = merged.setdefault(name, PassReport())
                whole.applied.extend(told.applied)
                whole.skipped.extend(told.skipped)
        return merged


def run_whole(
    model: Model,
    host: Runner,
    on_cpu: Collection[str],
    passes: Switches = True,
    watched: Collection[str] = (),
    *,
    dynamic: bool = False,
) -> Ran:
    """The result holds the model's outputs, and the `watched` values too.

    If it is `dynamic`, the library is not told the model's symbolic dimensions.
    """
    graph, ran = model.graph, Ran(model.values())
    working = [layer for layer in graph.layers if layer.nodes or layer.name in on_cpu]
    last_read = {name: at for at, layer in enumerate(working) for name in graph.read_by(layer)}
    kept = {*graph.output_tensors(), *watched}
    # A stretch also ends where only running tells a shape, since the next one is prepared for its shapes.
    open_ended = graph.observed.keys() - graph.parameters - {*graph.inputs.values()}
    cuts = [0, *accumulate(not open_ended.isdisjoint(graph.written_by(layer)) for layer in working)]
    for (falls_back, _), group in groupby(
        enumerate(working), lambda one: (one[1].name in on_cpu, cuts[one[0]])
    ):
        places, layers = zip(*group, strict=True)
        if falls_back:
            for layer in layers:
                written = cpu.run_layer(graph, layer, ran.values, host)
                read = {
                    name: ran.values[name] for name in graph.read_by(layer) if name not in graph.constants
                }
                ran.transfers[layer.name] = cpu.transfer_time(read, written)
                ran.values |= {name: graph.as_read(name, array) for name, array in written.items()}
            continue
        nodes = [node for layer in layers for node in layer.nodes]
        written_here = (name for node in nodes for name in node.outputs)
        outputs = [name for name in written_here if name in kept or last_read.get(name, -1) > places[-1]]
        if outputs:
            ran.take(host.run([_call(graph, nodes, ran.values, outputs, passes, dynamic)])[0], graph, outputs)
        if ran.failure:
            break
        ran.values |= {
            name: graph.as_read(name, ran.values[name]) for name in open_ended.intersection(outputs)
        }
    return ran


def _call(
    graph: Graph, nodes: Sequence[Node], values: Values, outputs: list[str], passes: Switches, dynamic: bool
) -> HostCall:
    own = {name for node in nodes for name in node.outputs}
    read = list(dict.fromkeys(name for node in nodes for name in node.reads if name not in own))
    inputs = [name for name in read if name not in graph.constants]
    constants = [name for name in read if name in graph.constants]
    types = graph.types
    return HostCall(
        GRAPH,
        [[types[name].dtype, _open_shape(graph, name) if dynamic else types[name].shape] for name in inputs],
        graph_json(nodes, types, inputs, constants, outputs),
        [values[name] for name in (*inputs, *constants)],
        options={"passes": passes},
        cost=sum(node_case(node, types).cost for node in nodes),
    )


def _open_shape(graph: Graph, name: str) -> list[int | None]:
    """Of what the CPU or an earlier stretch made, no dimension is promised."""
    shape = graph.types[name].shape
    open_axes = graph.open_axes.get(name, range(len(shape)))
    return [None if axis in open_axes else extent for axis, extent in enumerate(shape)]
