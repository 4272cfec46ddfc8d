"""Which of a model's nodes a library runs itself. Each distinct call is put to it, as the model makes it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from cases import Case, make_inputs
from cases.defining.nodes import Node
from cases.graph import Graph, Layer
from cases.onnx.reading import recomposed
from farm.checking.checks import call_of
from farm.host.host import Host
from farm.models import cpu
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


def coverage_of(graph: Graph, host: Host) -> Coverage:
    answers: dict[str, str] = {}

    def lacking(node: Node) -> str:
        if (call := graph.call_key(node)) not in answers:
            answers[call] = _probe(graph.case_of(node), host)
        return answers[call]

    def placed(layer: Layer) -> Placed:
        gap = next(filter(lacking, layer.nodes), None)
        if not (gap or layer.unmapped):
            return Placed(layer, {0: "constant", 1: "native"}.get(len(layer.nodes), "composed"))
        why = lacking(gap) if gap else layer.unmapped
        other = gap and recomposed(graph, layer, gap)
        if other and (instead := placed(other)).how in COVERED:
            return Placed(instead.layer, "composed", why)
        return Placed(layer, "cpu" if cpu.could_run(graph, layer) else "missing", why)

    return Coverage(graph.name, graph.dims, [placed(layer) for layer in graph.every_layer()], graph.cases())


def _probe(case: Case, host: Host) -> str:
    """Why the library cannot make this call, if it cannot. A profile needs no arrays."""
    call = call_of(case, None)
    answer = host.run([call])[0] if host.offers("profile") else None
    if answer is None or answer.failure:
        [answer] = host.run([replace(call, inputs=make_inputs(case), _encoded=None)])
    if answer.failure == Status.UNSUPPORTED:
        return f"the library lacks {case.op}" + (f": {answer.message}" if answer.message else "")
    return f"{case.op} ends in {answer.cause}: {answer.message:.200}" if answer.failure else ""
