"""Finds what makes a model's output wrong: a node, a graph pass, or error that builds up."""

import math
from bisect import bisect_left
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from cases.conventions import PYTORCH, Conventions
from cases.dtypes import Array, is_float
from cases.graph import Graph
from farm.errors import UsageError
from farm.host.host import Host
from farm.models.distance import NOISE_FLOOR
from farm.models.reading import Model
from farm.models.running import Ran, run_whole
from farm.models.stepping import Step, Stepped, drift, step_through
from farm.models.straying import KERNEL_SLACK, MODEL_SLACK, Stray, first_stray, kernel_results, rounding_in
from farm.results.statuses import UNCHECKED, Status

LEAST_COSINE_WIDE, LEAST_COSINE_NARROW = 0.9999, 0.999
# A last bit can move a value by a whole step, so even sound runs of a quantised model can part below 0.99.
LEAST_COSINE_QUANTISED = 0.95
_UNLIKE = "a result has another shape or dtype, or NaN or Inf in other places"


@dataclass
class Blame:
    cause: str  # operator, pass, graph, accumulated, noise, or unchecked
    summary: str
    step: Step | None = None
    guilty_pass: str | None = None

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
        self.switches = dict.fromkeys(switched_off, False)
        self.stepped: Stepped = step_through(model, host, conventions)
        self.outputs = list(model.graph.outputs.values())
        self.whole = self.run() if self.stepped.complete and host.offers("prepare_graph") else None
        if self.whole and self.whole.failure.startswith(Status.UNSUPPORTED):
            self.whole = None
        offered = self.whole.passes if self.whole else {}
        if self.switches and self.stepped.complete and not offered:
            why = self.whole.failure if self.whole else "the library does not run it as a graph"
            raise UsageError(f"cannot switch off {', '.join(self.switches)}: {why or 'no pass is reported'}")
        self.least_cosine = _least_cosine(model.graph)
        self.final = self.whole.values if self.whole else self.stepped.actual
        self.accuracy = drift(model.graph, self.final, self.stepped.expected, self.outputs)
        self.blame = self._faulty_node() or self._faulty_graph() or self._without_a_fault()

    def run(self, off: Iterable[str] = (), watched: Iterable[str] = ()) -> Ran:
        switches = self.switches | dict.fromkeys(off, False)
        return run_whole(
            self.model, self.host, self.stepped.on_cpu, switches, set(watched), dynamic=self.dynamic
        )

    def _faulty_node(self) -> Blame | None:
        for step in self.stepped.steps:
            if step.faulty:
                return Blame(
                    "operator", f"{_title(step)} is at fault on its own inputs: {step.message}", step
                )
        return None

    def _stray(self, ran: Ran, watched: set[str]) -> Stray | None:
        if ran.failure:
            return Stray([], math.inf)
        slack = KERNEL_SLACK if watched else MODEL_SLACK
        return first_stray(self.model.graph, self.host, ran.values, self.stepped.actual, slack)

    def _faulty_graph(self) -> Blame | None:
        if (whole := self.whole) is None:
            return None
        if watched := kernel_results(self.model.graph, whole):
            ran = self.run(watched=watched)
            if self._stray(ran, watched):
                return self._blame_a_pass(ran, watched)
            if (
                not whole.failure
                and not drift(self.model.graph, whole.values, ran.values, self.outputs).largest_error
            ):
                return None
        # Being watched may hide a fault, such as a buffer that is reused too soon.
        return self._blame_a_pass(whole, set()) if self._stray(whole, set()) else None

    def _blame_a_pass(self, ran: Ran, watched: set[str]) -> Blame:
        """Passes are switched on in order. The guilty one is the first with which the graph strays."""
        assert self.whole
        names = list(self.whole.passes)

        @cache
        def with_first(count: int) -> tuple[Ran, Stray | None]:
            trial = ran if count == len(names) else self.run(names[count:], watched)
            return trial, self._stray(trial, watched)

        count = bisect_left(range(len(names)), True, key=lambda on: bool(with_first(on)[1]))
        trial, stray = with_first(count)
        assert stray
        error = f"the error there is {stray.largest_error:.3g}"
        harm = trial.failure or (error if stray.largest_error < math.inf else _UNLIKE)
        guilty = names[count - 1] if count else None
        step = self._place(stray, trial.passes[guilty].applied if guilty in trial.passes else [])
        where = f" at {_title(step)}" if step else ""
        if guilty is None:
            told = f"the graph goes wrong{where}" + " even with no pass" * bool(names)
            return Blame("graph", f"Each node is right alone, but {told}: {harm}", step)
        told = f"the pass {guilty} spoils the graph{where}"
        return Blame("pass", f"Each node is right alone, but {told}: {harm}", step, guilty)

    def _place(self, stray: Stray, rewritten: list[list[str]]) -> Step | None:
        """Where the rewrite behind a stray result begins, or else the node that strays by itself."""
        behind = [node.name for node in stray.nodes]
        suspects = [names for names in rewritten if not behind or set(names) & set(behind)]
        name = suspects[0][0] if len(suspects) == 1 else behind[0] if len(behind) == 1 else None
        steps = self.stepped.steps
        return next((step for step in steps for node in step.layer.nodes if node.name == name), None)

    def _without_a_fault(self) -> Blame:
        steps, expected = self.stepped.steps, self.stepped.expected
        unchecked = sum(step.status in (*UNCHECKED, "cpu") for step in steps)
        if unchecked == len(steps):
            return Blame("unchecked", "No node was checked: the library runs none of them.")
        if not self.stepped.complete:
            return Blame("unchecked", f"The run stopped at {_title(steps[-1])}: {steps[-1].message}")
        if any(map(self._has_drifted, self.outputs)):
            return Blame("accumulated", f"No node is at fault, but {self._building_up()}.")
        if all(
            expected[name].size and is_float(expected[name].dtype.name) and np.isnan(expected[name]).all()
            for name in self.outputs
        ):
            return Blame(
                "unchecked", "On these inputs even the reference gives only NaN: give others with --inputs."
            )
        summary = "No node is at fault: the output differs from the reference only by rounding."
        if imprecise := [step for step in steps if step.status == Status.IMPRECISE]:
            which = f"{len(imprecise):,} of {len(steps):,} nodes, first {_title(imprecise[0])}"
            summary += f" Slightly outside the bound: {which}."
        if unchecked:
            summary += f" Not checked on the library: {unchecked:,} of {len(steps):,} nodes."
        return Blame("noise", summary)

    def _has_drifted(self, output: str) -> bool:
        """A result that cancels to zero is all rounding, and its cosine says nothing."""
        graph, expected = self.model.graph, self.stepped.expected
        apart = drift(graph, self.final, expected, [output])
        if apart.cosine >= self.least_cosine:
            return False
        last = [node for node in graph.nodes() if output in node.outputs]
        terms = min(1.0, _largest(expected[name] for node in last for name in node.reads))
        cancels = _largest([expected[output]]) < terms * NOISE_FLOOR / 10
        return not (cancels and apart.largest_error < terms * rounding_in(graph, last))

    def _building_up(self) -> str:
        """Follows the low cosines back from the output. A dip that the model gets over is no cause."""
        needed, start = set(self.outputs), None
        for step in reversed(self.stepped.steps):
            if step.drift.cosine < self.least_cosine and needed.intersection(step.layer.writes.values()):
                needed.update(step.layer.reads.values())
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
            "ran_whole": self.whole is not None,
            "passes": {name: one.model_dump() for name, one in self.whole.passes.items()}
            if self.whole
            else {},
        }


def _least_cosine(graph: Graph) -> float:
    if any(layer.kind.endswith("QuantizeLinear") for layer in graph.layers):
        return LEAST_COSINE_QUANTISED
    return LEAST_COSINE_WIDE if rounding_in(graph, graph.nodes()) == NOISE_FLOOR else LEAST_COSINE_NARROW


def _largest(arrays: Iterable[Array]) -> float:
    return max((float(np.abs(array.astype(float)).max(initial=0)) for array in arrays), default=0.0)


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
