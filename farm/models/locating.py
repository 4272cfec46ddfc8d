"""Finds what makes a model's output wrong: a node, a graph pass, or error that builds up."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from cases.conventions import PYTORCH, Conventions
from cases.dtypes import Array, is_float
from cases.graph import Graph
from farm.host.host import Host
from farm.models.deviations import rounding_in
from farm.models.distance import NOISE_FLOOR
from farm.models.quantising import quantises
from farm.models.reading import Model
from farm.models.stepping import Step, Stepped, drift, step_through
from farm.models.whole_graph import WholeGraph
from farm.results.statuses import UNCHECKED, Status

LEAST_COSINE_WIDE, LEAST_COSINE_NARROW = 0.9999, 0.999
# A last bit can move a value by a whole step, so even sound runs of a quantised model can part below 0.99.
LEAST_COSINE_QUANTISED = 0.95


@dataclass
class Blame:
    cause: str  # operator, pass, graph, accumulated, noise, or unchecked
    summary: str
    step: Step | None = None
    guilty_pass: str | None = None
    subgraph: Model | None = None  # the smallest that shows the fault

    @property
    def exit_status(self) -> int:
        return {"noise": 0, "unchecked": 3}.get(self.cause, 1)


class Examination:
    """A model on a library: node by node, and as a whole if the library can."""

    def __init__(
        self,
        model: Model,
        host: Host,
        switched_off: Iterable[str] = (),
        *,
        dynamic: bool = False,
        conventions: Conventions = PYTORCH,
    ) -> None:
        self.model, self.host, self.dynamic = model, host, dynamic
        self.stepped: Stepped = step_through(model, host, conventions)
        self.outputs = model.graph.output_tensors()
        self.as_a_whole = WholeGraph(model, host, self.stepped, switched_off, dynamic=dynamic)
        self.whole = self.as_a_whole.ran
        self.least_cosine = _least_cosine(model.graph)
        fault = self._faulty_node() or self._faulty_graph()
        is_comparable = self.whole and not self.as_a_whole.parts_at_a_step
        self.final = self.whole.values if self.whole and is_comparable else self.stepped.actual
        self.accuracy = drift(model.graph, self.final, self.stepped.expected, self.outputs)
        self.blame = fault or self._without_a_fault()

    def _faulty_node(self) -> Blame | None:
        for step in self.stepped.steps:
            if step.faulty:
                return Blame(
                    "operator", f"{_title(step)} is at fault on its own inputs: {step.message}", step
                )
        return None

    def _faulty_graph(self) -> Blame | None:
        if (fault := self.as_a_whole.fault()) is None:
            return None
        step = next((one for one in self.stepped.steps if one.layer is fault.layer), None)
        where = f" at {_title(step)}" if step else ""
        if fault.guilty_pass:
            cause, told = "pass", f"the pass {fault.guilty_pass} corrupts the graph{where}"
        else:
            has_passes = bool(self.whole and self.whole.passes) and fault.is_steady
            cause, told = "graph", f"the graph goes wrong{where}" + " even with no pass" * has_passes
        summary = f"Each node is right alone, but {told}: {fault.harm}"
        return Blame(cause, summary, step, fault.guilty_pass, fault.subgraph)

    def _without_a_fault(self) -> Blame:
        steps, expected = self.stepped.steps, self.stepped.expected
        unchecked = sum(not _is_checked(step) for step in steps)
        if unchecked == len(steps):
            return Blame("unchecked", "No node was checked: the library runs none of them.")
        if not self.stepped.complete:
            return Blame("unchecked", f"The run stopped at {_title(steps[-1])}: {steps[-1].message}")
        has_drifted = any(map(self._has_drifted, self.outputs))
        if has_drifted and not self._magnifies_steps():
            return Blame("accumulated", f"No node is at fault, but {self._building_up()}.")
        if all(
            expected[name].size and is_float(expected[name].dtype.name) and np.isnan(expected[name]).all()
            for name in self.outputs
        ):
            return Blame(
                "unchecked", "On these inputs even the reference gives only NaN: give others with --inputs."
            )
        summary = "No node is at fault: the output differs from the reference only by rounding."
        if has_drifted:
            summary = (
                f"No node is at fault, but {self._building_up()}. This quantised model magnifies last bits,"
                " so sound runs differ as much."
            )
        if imprecise := [step for step in steps if step.status == Status.IMPRECISE]:
            which = f"{len(imprecise):,} of {len(steps):,} nodes, first {_title(imprecise[0])}"
            summary += f" Slightly outside the bound: {which}."
        if unchecked:
            summary += f" Not checked on the library: {unchecked:,} of {len(steps):,} nodes."
        if why := self.as_a_whole.why_not_run:
            summary += f" The whole graph was not run, so no fusion or other pass was checked: {why}."
        elif has_drifted or self.as_a_whole.parts_at_a_step:
            summary += " The whole graph differs, but rounding can explain it. Its parts were compared."
        return Blame("noise", summary)

    def _magnifies_steps(self) -> bool:
        """Whether a quantised model, in its own dtypes, drifts even where each node is within its bound."""
        graph, run = self.model.graph, self.stepped
        if (
            not _is_quantised(graph)
            or graph.narrowed
            or any(one.status == Status.IMPRECISE for one in run.steps)
        ):
            return False
        return drift(graph, run.actual, run.expected, self.outputs).cosine < self.least_cosine

    def _has_drifted(self, output: str) -> bool:
        """A result that cancels to zero is all rounding, and its cosine says nothing."""
        graph, expected = self.model.graph, self.stepped.expected
        apart = drift(graph, self.final, expected, [output])
        if apart.cosine >= self.least_cosine:
            return False
        last = [node for node in graph.nodes() if output in node.outputs]
        reads = [
            name
            for layer in graph.layers
            if output in graph.written_by(layer)
            for name in graph.read_by(layer)
        ]
        terms = min(1.0, _largest(expected[name] for name in reads))
        cancels = _largest([expected[output]]) < terms * NOISE_FLOOR / 10
        return not (cancels and apart.largest_error < terms * rounding_in(graph, last))

    def _building_up(self) -> str:
        """Follows the low cosines back from the output. A dip that the model gets over is no cause."""
        graph, needed, start = self.model.graph, set(self.outputs), None
        for step in reversed(self.stepped.steps):
            if step.drift.cosine < self.least_cosine and needed.intersection(graph.written_by(step.layer)):
                needed.update(graph.read_by(step.layer))
                start = step
        if start and self.model.graph.narrowed and start.drift.largest_error == math.inf:
            return f"{self.model.graph.narrowed} cannot hold the values of {_title(start)}"
        since = f" from {_title(start)} on" if start else ""
        return f"error builds up: the cosine is below {self.least_cosine}{since}"

    def to_json(self) -> dict[str, Any]:
        blame, step = self.blame, self.blame.step
        return {
            "node": step and step.layer.name,
            "op": step and step.op,
            "onnx_op": step and step.layer.kind,
            "pass": blame.guilty_pass,
            "cause": blame.cause,
            "summary": blame.summary,
            "model": self.model.graph.name,
            "dims": self.model.graph.dims,
            "output": self.accuracy._asdict(),
            "faulty": [one.layer.name for one in self.stepped.steps if one.faulty],
            "layers": [_row(one) for one in self.stepped.steps],
            "least_cosine": self.least_cosine,
            "time_us": (self.whole and self.whole.time_us) or None,
            "checked": sum(map(_is_checked, self.stepped.steps)) / max(len(self.stepped.steps), 1),
            "subgraph": blame.subgraph and [layer.name for layer in blame.subgraph.graph.layers],
            "ran_whole": self.whole is not None,
            "passes": {name: one.model_dump() for name, one in self.whole.passes.items()}
            if self.whole
            else {},
        }


def _is_quantised(graph: Graph) -> bool:
    return any(quantises(layer) or layer.kind == "QuantizeLinear" for layer in graph.layers)


def _least_cosine(graph: Graph) -> float:
    if _is_quantised(graph):
        return LEAST_COSINE_QUANTISED
    return LEAST_COSINE_WIDE if rounding_in(graph, graph.nodes()) == NOISE_FLOOR else LEAST_COSINE_NARROW


def _largest(arrays: Iterable[Array]) -> float:
    return max((float(np.abs(array.astype(float)).max(initial=0)) for array in arrays), default=0.0)


def _is_checked(step: Step) -> bool:
    return step.status not in (*UNCHECKED, "cpu")


def _title(step: Step) -> str:
    return f"{step.layer.name} ({step.layer.kind})"


def _row(step: Step) -> Mapping[str, Any]:
    told = {"node": step.layer.name, "onnx_op": step.layer.kind, "op": step.op, "status": step.status}
    return told | {
        "faulty": step.faulty,
        "share": step.share,
        "message": step.message,
        **step.drift._asdict(),
    }
