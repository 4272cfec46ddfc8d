"""Runs a model node by node on any library, and judges each node on the inputs that it really got.

Beside it the references run on their own results. The distance between the two is the error built up so far.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from cases.conventions import PYTORCH, Conventions
from cases.defining.nodes import Node
from cases.dtypes import Array
from cases.graph import Graph, Layer
from cases.judging.check_result import Check
from cases.onnx.reading import recomposed
from farm.checking.checks import check_on
from farm.host.host import Runner
from farm.models import cpu
from farm.models.distance import NOISE_FLOOR, UNRELATED, Distance, distance, rounding_of, worst
from farm.models.reading import Model, Values
from farm.models.references import case_on, reference, values_of
from farm.results.case_result import CaseResult
from farm.results.statuses import FAILING, Status

# An error outside the bound is still only noise within so many roundings of the tensor's largest value.
NOISE_ROUNDINGS = 2


@dataclass
class Step:
    layer: Layer
    op: str  # ours: of the layer's calls, the one that fared worst
    status: str  # a case's status, or cpu
    message: str = ""
    share: float = 0.0  # its own worst error, as a share of the bound
    faulty: bool = False
    drift: Distance = UNRELATED
    time_us: float | None = None


@dataclass
class Stepped:
    actual: Values
    expected: Values
    conventions: Conventions  # by which the library's nodes are judged
    steps: list[Step] = field(default_factory=list)
    complete: bool = True  # not if a fault left nothing to go on with

    @property
    def on_cpu(self) -> set[str]:
        return {step.layer.name for step in self.steps if step.status == "cpu"}


def step_through(model: Model, host: Runner, conventions: Conventions = PYTORCH) -> Stepped:
    graph, run = model.graph, Stepped(model.values(), model.wide_values(), conventions)
    for layer in graph.layers:
        if not (layer.nodes or layer.unmapped):
            continue
        step = (
            _on_library(graph, layer, run, host)
            if layer.nodes
            else Step(layer, layer.kind, "cpu", layer.unmapped)
        )
        if step.status == "cpu":
            written = cpu.run_layer(graph, layer, run.actual)
            run.expected |= cpu.run_layer(graph, layer, run.expected, narrow=False)
            run.actual |= written
        run.steps.append(step)
        if not all(name in run.actual for name in layer.writes.values()):
            run.complete = False
            break
        step.drift = drift(graph, run.actual, run.expected, layer.writes.values())
    # Where an operator is at fault, its smaller errors beyond the bound are the same fault, and not noise.
    faulty_ops = {step.op for step in run.steps if step.faulty}
    for step in run.steps:
        step.faulty |= step.status == Status.IMPRECISE and step.op in faulty_ops
    return run


def drift(graph: Graph, actual: Values, expected: Values, names: Iterable[str]) -> Distance:
    return worst(
        [
            distance(graph.widened(actual[name]), graph.widened(expected[name]))
            if name in actual
            else UNRELATED
            for name in names
        ]
    )


def _on_library(graph: Graph, layer: Layer, run: Stepped, host: Runner) -> Step:
    steps = []
    for node in layer.nodes:
        case = replace(case_on(node, run.actual), conventions=run.conventions)
        outcome = check_on(case, node.arguments(run.actual), host)
        assert outcome.reply and outcome.expectation
        if outcome.reply.failure == Status.UNSUPPORTED:
            lacking = Step(layer, node.op, "cpu", f"the library lacks {node.op}: {outcome.worst.message}")
            return _recomposed(graph, layer, node, run, host) or lacking
        due = values_of(outcome.expectation)
        usable = outcome.reply.outputs and all(one.check != Check.FORM for one in outcome.failures)
        got = (usable and outcome.reply.outputs) or due
        step = Step(
            layer,
            node.op,
            outcome.status,
            outcome.worst.message,
            outcome.error_ratio,
            _is_fault(outcome, got, due),
        )
        step.time_us = outcome.report.time_us
        steps.append(step)
        if not got:
            return step
        if graph.narrowed or not all(np.array_equal(run.actual[x], run.expected[x]) for x in node.reads):
            due = reference(graph, node, run.expected)
        run.actual.update(zip(node.outputs, got, strict=True))
        run.expected.update(zip(node.outputs, due or got, strict=True))
    step = max(steps, key=lambda one: (one.faulty, one.status != Status.PASS, one.share))
    step.time_us = step.time_us and sum(one.time_us or 0 for one in steps)
    return step


def _recomposed(graph: Graph, layer: Layer, node: Node, run: Stepped, host: Runner) -> Step | None:
    """If the library can run an equivalent of the node that it lacks, the layer becomes that."""
    if (other := recomposed(graph, layer, node)) is None:
        return None
    run.actual |= graph.constants
    run.expected |= graph.constants | graph.unrounded
    step = _on_library(graph, other, run, host)
    if step.status == "cpu":
        return None
    layer.nodes, step.layer = other.nodes, layer
    return step


def _is_fault(outcome: CaseResult, got: list[Array], due: list[Array]) -> bool:
    if outcome.status != Status.IMPRECISE:
        return outcome.status in FAILING
    return any(
        distance(one, other).relative_error
        > max(NOISE_FLOOR, NOISE_ROUNDINGS * rounding_of(other.dtype.name))
        for one, other in zip(got, due, strict=True)
    )
