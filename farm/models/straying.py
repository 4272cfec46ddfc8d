"""Finds where a whole graph's run departs from its nodes' by more than rounding can explain.

Each result that the run shows is judged on the shown values that it was computed from. So a fused kernel
answers only for itself, and a fault is seen even if later layers wash it out.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from cases.graph import Graph, Node
from farm.host.host import Runner
from farm.models.distance import NOISE_FLOOR, distance, rounding_of
from farm.models.reading import Values
from farm.models.references import case_on, reference
from farm.models.running import Ran
from farm.models.stepping import drift
from farm.running.checking import call_of

# A rewritten graph rounds in other places, so it may be so many times as far out as its nodes run singly.
KERNEL_SLACK, MODEL_SLACK = 4, 8
QUANTISATION_STEP = 1 / 127


@dataclass
class Stray:
    nodes: list[Node]  # those behind the result, since the last values that were shown
    largest_error: float


def kernel_results(graph: Graph, whole: Ran) -> set[str]:
    """The values that can be watched without undoing a fusion. None, if the passes are not reported."""
    inner = {name for told in whole.passes.values() for names in told["applied"] for name in names[:-1]}
    shown = [node for node in graph.nodes() if whole.passes and node.name not in inner]
    return {name for node in shown for name in node.outputs}


def rounding_in(graph: Graph, nodes: Iterable[Node]) -> float:
    steps = [
        QUANTISATION_STEP if node.op == "quantize" else rounding_of(graph.types[name].dtype)
        for node in nodes
        for name in node.outputs
    ]
    return max([NOISE_FLOOR, *steps])


def first_stray(graph: Graph, host: Runner, shown: Values, singly: Values, slack: int) -> Stray | None:
    """`singly` holds the values of the run node by node."""
    nodes = graph.nodes()
    for at, node in enumerate(nodes):
        for name in filter(shown.__contains__, node.outputs):
            if not (apart := distance(shown[name], singly[name]).relative_error):
                continue
            behind = _behind(nodes[: at + 1], shown)
            noise = slack * rounding_in(graph, behind)
            if apart <= noise or (due := _by_reference(graph, behind, shown)) is None:
                continue
            error = drift(graph, shown, due, [name])
            if error.relative_error > noise:
                alone = drift(graph, _by_library(host, behind, shown), due, [name])
                if error.relative_error > slack * alone.relative_error:
                    return Stray(behind, error.largest_error)
    return None


def _behind(nodes: list[Node], shown: Values) -> list[Node]:
    """The last node, after those whose hidden results it needs."""
    found, needed = [], set(nodes[-1].outputs)
    for node in reversed(nodes):
        if needed.intersection(node.outputs):
            found.append(node)
            needed.update(name for name in node.reads if name not in shown)
    return found[::-1]


def _by_reference(graph: Graph, nodes: list[Node], shown: Values) -> Values | None:
    values = dict(shown)
    for node in nodes:
        if not (results := reference(graph, node, values)):
            return None
        values.update(zip(node.outputs, results, strict=True))
    return values


def _by_library(host: Runner, nodes: list[Node], shown: Values) -> Values:
    values = dict(shown)
    for node in nodes:
        [answer] = host.run([call_of(case_on(node, values), node.arguments(values))])
        if len(answer.outputs or ()) != len(node.outputs):
            return {}
        values.update(zip(node.outputs, answer.outputs or (), strict=True))
    return values
