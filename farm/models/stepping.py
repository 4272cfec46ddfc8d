"""Runs a model node by node on any library, and judges each node on the inputs that it really got.

Beside it the references run on their own results. The distance between the two is the error built up so far.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from cases.conventions import PYTORCH, Conventions
from cases.defining.nodes import Node
from cases.dtypes import Array
from cases.graph import Graph, Layer, Values, node_case
from cases.judging.check_result import Check
from cases.onnx.excerpts import excerpt
from cases.onnx.reading import recomposed
from farm.checking.checks import check_call, check_on
from farm.errors import UsageError
from farm.host.host import Library, Runner
from farm.models import cpu
from farm.models.distance import NOISE_FLOOR, UNRELATED, Distance, distance, rounding_of, worst
from farm.models.files import expectation_for, model_call, require_valid, takes_own_nodes
from farm.models.reading import Model
from farm.models.references import by_reference, case_on, reference, values_of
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
    ran_own_nodes: bool  # the library took the file's nodes as they are, and not our operators
    steps: list[Step] = field(default_factory=list)
    complete: bool = True  # not if a fault left nothing to go on with

    @property
    def on_cpu(self) -> set[str]:
        return {step.layer.name for step in self.steps if step.status == "cpu"}


def step_through(model: Model, host: Library, conventions: Conventions = PYTORCH) -> Stepped:
    graph = model.graph
    run = Stepped(model.values(), model.wide_values(), conventions, takes_own_nodes(graph, host))
    for layer in graph.layers:
        if not (layer.nodes or layer.unmapped):
            continue
        run.steps.append(step := _step(graph, layer, run, host))
        written = graph.written_by(layer)
        if not all(name in run.actual for name in written):
            run.complete = False
            break
        for values in (run.actual, run.expected):
            values.update({name: graph.as_read(name, values[name]) for name in written})
        step.drift = drift(graph, run.actual, run.expected, filter(graph.holds, written))
    # Where an operator is at fault, its smaller errors beyond the bound are the same fault, and not noise.
    faulty_ops = {step.op for step in run.steps if step.faulty}
    for step in run.steps:
        step.faulty |= step.status == Status.IMPRECISE and step.op in faulty_ops
    return run


def drift(
    graph: Graph, actual: Mapping[str, Array], expected: Mapping[str, Array], names: Iterable[str]
) -> Distance:
    return worst(
        [
            distance(graph.widened(actual[name]), graph.widened(expected[name]))
            if name in actual
            else UNRELATED
            for name in names
        ]
    )


def _step(graph: Graph, layer: Layer, run: Stepped, host: Runner) -> Step:
    if layer.unmapped:
        step = Step(layer, layer.kind, "cpu", layer.unmapped)
    else:
        own = _as_its_own_node(graph, layer, run, host) if run.ran_own_nodes else None
        step = own or _on_library(graph, layer, run, host)
    if step.status == "cpu":
        written = cpu.run_layer(graph, layer, run.actual, host)
        if layer.is_random:
            run.expected |= {name: graph.widened(array) for name, array in written.items()}
        else:
            run.expected |= cpu.run_layer(graph, layer, run.expected, host, narrow=False)
        run.actual |= written
    return step


def _judged(layer: Layer, op: str, outcome: CaseResult) -> tuple[Step, list[Array], list[Array]]:
    """The step, the values to go on with, and the expected ones."""
    assert outcome.reply and outcome.expectation
    expected = values_of(outcome.expectation)
    usable = outcome.reply.outputs and all(one.check != Check.FORM for one in outcome.failures)
    got = (usable and outcome.reply.outputs) or expected
    faulty = _is_fault(outcome, got, expected)
    step = Step(layer, op, outcome.status, outcome.worst.message, outcome.error_ratio, faulty)
    step.time_us = outcome.report.time_us
    return step, got, expected


def _has_drifted_inputs(names: Iterable[str], run: Stepped) -> bool:
    pairs = ((run.actual[name], run.expected[name]) for name in names)
    return not all(one is other or np.array_equal(one, other) for one, other in pairs)


def _as_its_own_node(graph: Graph, layer: Layer, run: Stepped, host: Runner) -> Step | None:
    """None if no bound carries through the calls that the node became. They are then made one by one."""
    results = {name for node in layer.nodes for name in node.outputs}
    computed = {k: v for k, v in layer.writes.items() if not results.isdisjoint(graph.tensors_in([v]))}
    written = excerpt(graph, [layer], computed)
    if not (expectation := expectation_for([layer], written.outputs, run.actual, run.conventions)):
        return None
    op = max(layer.nodes, key=lambda node: node_case(node, graph.types).cost).op
    outcome = check_call(model_call(graph, [layer], written, run.actual), expectation, host)
    if outcome.status == Status.UNSUPPORTED:
        return Step(layer, op, "cpu", f"the library lacks {layer.kind}: {outcome.worst.message}")
    if outcome.status in (Status.ERROR, Status.CRASH):
        require_valid(graph, layer, written)
    step, got, expected = _judged(layer, op, outcome)
    if _has_drifted_inputs(graph.read_by(layer), run):
        values = by_reference(graph, layer.nodes, run.expected)
        expected = [values[name] for name in written.outputs] if values else got
    run.actual.update(zip(written.outputs, got, strict=True))
    run.expected.update(zip(written.outputs, expected, strict=True))
    return step


def _on_library(graph: Graph, layer: Layer, run: Stepped, host: Runner) -> Step:
    steps: list[Step] = []
    for node in layer.nodes:
        case = replace(case_on(node, run.actual), conventions=run.conventions)
        outcome = check_on(case, node.arguments(run.actual), host)
        assert outcome.reply and outcome.expectation
        if (reason := outcome.expectation.skip_reason) and reason.is_illegal:
            if not any(step.faulty for step in (*run.steps, *steps)):
                raise UsageError(graph.misfit(layer, reason.message))
            return Step(
                layer, node.op, Status.SKIPPED, f"after the fault it has no result ({reason.message})"
            )
        if outcome.reply.failure == Status.UNSUPPORTED:
            lacking = Step(layer, node.op, "cpu", f"the library lacks {node.op}: {outcome.worst.message}")
            return _recomposed(graph, layer, node, run, host) or lacking
        step, got, expected = _judged(layer, node.op, outcome)
        steps.append(step)
        if not got:
            return step
        if graph.narrowed or _has_drifted_inputs(node.reads, run):
            expected = reference(graph, node, run.expected)
        run.actual.update(zip(node.outputs, got, strict=True))
        run.expected.update(zip(node.outputs, expected or got, strict=True))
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


def _is_fault(outcome: CaseResult, got: list[Array], expected: list[Array]) -> bool:
    if outcome.status != Status.IMPRECISE:
        return outcome.status in FAILING
    return any(
        distance(one, other).relative_error
        > max(NOISE_FLOOR, NOISE_ROUNDINGS * rounding_of(other.dtype.name))
        for one, other in zip(got, expected, strict=True)
    )
