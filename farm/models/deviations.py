"""Finds where a whole graph's run departs from its nodes' by more than rounding can explain.

Each result that the run shows is judged on the shown values that it was computed from. So a fused kernel
answers only for itself, and a fault is seen even if later layers wash it out.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from cases.defining.nodes import Node, ancestors
from cases.graph import Graph, Values
from farm.checking.checks import call_of
from farm.host.host import Runner
from farm.models.distance import NOISE_FLOOR, distance, rounding_of
from farm.models.quantising import QUANTISATION_STEP, has_another_scale, is_quantisation_of
from farm.models.references import by_reference, case_on
from farm.models.running import Ran
from farm.models.stepping import drift

# A rewritten graph rounds in other places, so it may be so many times as far out as its nodes run singly.
KERNEL_SLACK, MODEL_SLACK = 4, 8
# What a kernel may be off by before it quantises, as when it rounds its bias to a whole number.
BEFORE_QUANTISING = QUANTISATION_STEP / 32


@dataclass
class Deviation:
    nodes: list[Node]  # those behind the result, since the last values that were shown
    largest_error: float
    output: str = ""  # of a model or a part that was run for its outputs alone


def kernel_results(graph: Graph, whole: Ran) -> set[str]:
    """The values that can be watched without undoing a fusion. None, if the passes are not reported."""
    inner = {name for told in whole.passes.values() for names in told.applied for name in names[:-1]}
    shown = [node for node in graph.nodes() if whole.passes and node.name not in inner]
    return {name for node in shown for name in node.outputs}


def rounding_in(graph: Graph, nodes: Iterable[Node]) -> float:
    steps = [
        QUANTISATION_STEP if node.op == "quantize" else rounding_of(graph.types[name].dtype)
        for node in nodes
        for name in node.outputs
    ]
    return max([NOISE_FLOOR, *steps])


def first_deviation(
    graph: Graph, host: Runner, shown: Values, singly: Values, slack: int
) -> Deviation | None:
    """`singly` holds the values of the run node by node."""
    nodes = graph.nodes()
    for at, node in enumerate(nodes):
        for name in filter(shown.__contains__, node.outputs):
            if not (apart := distance(shown[name], singly[name]).relative_error):
                continue
            behind = ancestors(nodes[: at + 1], node.outputs, shown)
            if _is_misscaled(graph, behind, name, shown, singly) or _quantises_otherwise(
                graph, host, behind, shown, slack
            ):
                return Deviation(behind, distance(shown[name], singly[name]).largest_error)
            noise = slack * rounding_in(graph, behind)
            if apart <= noise or (expected := by_reference(graph, behind, shown)) is None:
                continue
            error = drift(graph, shown, expected, [name])
            if error.relative_error > noise:
                alone = drift(graph, _by_library(host, behind, shown), expected, [name])
                if error.relative_error > slack * alone.relative_error:
                    return Deviation(behind, error.largest_error)
    return None


def _is_misscaled(graph: Graph, nodes: list[Node], name: str, shown: Values, singly: Values) -> bool:
    """A dynamic quantisation's range follows its input, so the scale must differ on the shown inputs too."""
    if not has_another_scale(nodes, shown[name], singly[name]):
        return False
    expected = by_reference(graph, nodes, shown)
    return expected is None or has_another_scale(nodes, shown[name], expected[name])


def _quantises_otherwise(graph: Graph, host: Runner, nodes: list[Node], shown: Values, slack: int) -> bool:
    """Rounding moves a quantised value by a step only if it lay near the border between two."""
    *before, last = nodes
    if last.op != "quantize" or (expected := by_reference(graph, before, shown)) is None:
        return False
    largest = np.abs(graph.widened(expected[last.reads[0]])).max(initial=0)
    margin = slack * max(BEFORE_QUANTISING, rounding_in(graph, before)) * largest

    def within(values: Values) -> bool:
        return is_quantisation_of(values.get(last.outputs[0]), graph, last, expected, margin)

    return not within(shown) and within(_by_library(host, nodes, shown))


def _by_library(host: Runner, nodes: list[Node], shown: Values) -> Values:
    values = dict(shown)
    for node in nodes:
        [answer] = host.run([call_of(case_on(node, values), node.arguments(values))])
        if len(answer.outputs or ()) != len(node.outputs):
            return {}
        values.update(zip(node.outputs, answer.outputs or (), strict=True))
    return values
