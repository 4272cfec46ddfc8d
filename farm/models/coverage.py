"""Which of a model's nodes a library runs itself. Each distinct call is put to it, as the model makes it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from cases import Case, expect, make_inputs
from cases.defining.nodes import Node
from cases.dtypes import NUMPY
from cases.graph import Graph, Layer
from cases.onnx.excerpts import excerpt
from cases.onnx.reading import recomposed
from farm.checking.checks import call_of
from farm.host.host import Host
from farm.host.replies import HostReply
from farm.host.wire import flattened
from farm.models import cpu
from farm.models.files import model_call, takes_own_nodes
from farm.results.statuses import Status

COVERED = ("native", "composed", "constant")


class Placed(NamedTuple):
    layer: Layer
    how: str  # one of COVERED, or else cpu or missing
    why: str = ""


@dataclass
class Coverage:
    name: str
    dims: dict[str, int]
    placed: list[Placed]
    cases: list[Case]

    @property
    def missing(self) -> Counter[str]:
        return Counter(one.layer.kind for one in self.placed if one.how not in COVERED)


def mapping_of(placed: Sequence[Placed], last_tests: Mapping[str, str]) -> list[dict[str, Any]]:
    """A row for each ONNX operator and way of running it, gaps first."""
    groups: dict[tuple[str, str, str], list[Layer]] = {}
    for one in placed:
        groups.setdefault((one.layer.kind, one.how, one.why), []).append(one.layer)
    rows: list[dict[str, Any]] = []
    for (kind, how, why), layers in groups.items():
        ops = list(dict.fromkeys(node.op for layer in layers for node in layer.nodes))
        tests = [f"{op}: " * (len(ops) > 1) + last_tests.get(op, "never tested") for op in ops]
        if ops and last_tests.keys().isdisjoint(ops):
            tests = ["never tested"]
        row = {"operator": kind, "nodes": len(layers), "runs": how, "as": ", ".join(ops)}
        rows.append(row | {"last test": "; ".join(tests), "why": why})
    return sorted(
        rows,
        key=lambda row: (row["runs"] in COVERED, row["runs"] == "constant", -row["nodes"], row["operator"]),
    )


def totals(models: Sequence[Coverage]) -> dict[str, Any]:
    nodes, missing = sum(len(one.placed) for one in models), sum((one.missing for one in models), Counter())
    share = (nodes - missing.total()) / nodes if nodes else 1.0
    return {"coverage": share, "nodes": nodes, "missing": dict(missing.most_common())}


def _require_fitting_sizes(graph: Graph) -> None:
    """A node that even the CPU refuses at these sizes is no missing operator."""
    for layer in graph.layers if graph.dims else ():
        if layer.may_be_illegal and cpu.could_run(graph, layer):
            types = {name: graph.types[name] for name in graph.read_by(layer)}
            if all(one.dtype in NUMPY for one in types.values()) and graph.parameters.isdisjoint(types):
                zeros = {name: np.zeros(one.shape, NUMPY[one.dtype]) for name, one in types.items()}
                cpu.run_layer(graph, layer, zeros, None)
        if not graph.guessed.isdisjoint(layer.writes.values()):
            return  # later shapes are our guesses


def coverage_of(graph: Graph, host: Host) -> Coverage:
    _require_fitting_sizes(graph)
    answers: dict[str, str] = {}

    def lacking(node: Node) -> str:
        if (call := graph.call_key(node)) not in answers:
            answers[call] = _probe(graph, node, host)
        return answers[call]

    def refusal_of_own_node(layer: Layer) -> str:
        kinds = [graph.types[name] for name in graph.read_by(layer)]
        if (call := repr((layer.source.domain, layer.kind, kinds, layer.source.attribute))) not in answers:
            [reply] = host.run([model_call(graph, [layer], excerpt(graph, [layer], layer.writes), None)])
            answers[call] = _why_not(layer.kind, reply)
        return answers[call]

    def with_subgraphs(layer: Layer) -> list[Placed]:
        """A runtime that loads a node has loaded its subgraphs, whose shapes we could only guess."""
        outer, inner = placed(layer), graph.every_layer(layer.inner)
        return [outer, *(Placed(one, outer.how) if outer.how in COVERED else placed(one) for one in inner)]

    def placed(layer: Layer) -> Placed:
        if takes_own_nodes(graph, host) and (layer.nodes or layer.unmapped):
            if not (refusal := refusal_of_own_node(layer)):
                return Placed(layer, "native")
            return Placed(layer, "cpu" if cpu.could_run(graph, layer) else "missing", refusal)
        gap = next(filter(lacking, layer.nodes), None)
        if not (gap or layer.unmapped):
            return Placed(layer, {0: "constant", 1: "native"}.get(len(layer.nodes), "composed"))
        why = lacking(gap) if gap else layer.unmapped
        other = gap and recomposed(graph, layer, gap)
        if other and (instead := placed(other)).how in COVERED:
            return Placed(instead.layer, "composed", why)
        return Placed(layer, "cpu" if cpu.could_run(graph, layer) else "missing", why)

    every = [one for layer in graph.layers for one in with_subgraphs(layer)]
    return Coverage(graph.name, graph.dims, every, graph.cases())


def _probe(graph: Graph, node: Node, host: Host) -> str:
    """Why the library cannot make this call, if it cannot. A profile needs no arrays."""
    case = graph.case_of(node)
    if host.offers("profile") and not host.run([call_of(case, None)])[0].failure:
        return ""
    made = dict(zip(node.reads, flattened(make_inputs(case)), strict=True))
    inputs = node.arguments(made | {name: graph.constants[name] for name in made if name in graph.constants})
    [reply] = host.run([call_of(case, inputs)])
    # The values are our guess. A library that refuses illegal ones has the operator.
    if reply.failure not in (None, Status.UNSUPPORTED):
        reason = expect(case, inputs).skip_reason
        if reason and reason.is_illegal:
            return ""
    return _why_not(case.op, reply)


def _why_not(op: str, reply: HostReply) -> str:
    if reply.failure == Status.UNSUPPORTED:
        return f"the library lacks {op}" + (f": {reply.message}" if reply.message else "")
    return f"{op} ends in {reply.cause}: {reply.message:.200}" if reply.failure else ""
