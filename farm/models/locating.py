"""Finds what makes a model's output wrong: a node, a graph pass, or error that builds up."""

from bisect import bisect_left
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from farm.errors import UsageError
from farm.host.host import Host
from farm.models.distance import UNRELATED, Distance, distance, worst
from farm.models.reading import Model, Values
from farm.models.running import Ran, run_whole
from farm.models.stepping import NOISE_FLOOR, Step, Stepped, rounding_of, step_through
from farm.statuses import UNCHECKED

LEAST_COSINE_WIDE, LEAST_COSINE_NARROW = 0.9999, 0.999
# A rewritten graph rounds in other places, so it may be this many times as far out as its nodes were.
REWRITING_SLACK = 8
QUANTISATION_STEP = 1 / 255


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

    def __init__(self, model: Model, host: Host, switched_off: Iterable[str] = ()) -> None:
        self.model, self.host = model, host
        self.switches = dict.fromkeys(switched_off, False)
        self.stepped: Stepped = step_through(model, host)
        self.outputs = list(model.graph.outputs.values())
        self.whole = self.run() if self.stepped.complete and host.offers("prepare_graph") else None
        if self.whole and self.whole.failure.startswith("unsupported"):
            self.whole = None
        offered = self.whole.passes if self.whole else {}
        if self.switches and self.stepped.complete and not offered:
            why = self.whole.failure if self.whole else "the library does not run it as a graph"
            raise UsageError(f"cannot switch off {', '.join(self.switches)}: {why or 'no pass is reported'}")
        nodes = [node for layer in model.graph.layers for node in layer.nodes]
        roundings = [rounding_of(model.graph.types[name].dtype) for node in nodes for name in node.outputs]
        roundings += [QUANTISATION_STEP for node in nodes if node.op == "quantize"]
        self._rounding = max([NOISE_FLOOR, *roundings])
        self.least_cosine = LEAST_COSINE_WIDE if self._rounding == NOISE_FLOOR else LEAST_COSINE_NARROW
        self.accuracy = self._distance(
            (self.whole.values if self.whole else self.stepped.actual), self.outputs
        )
        self.blame = self._blame()

    def run(self, off: Iterable[str] = (), watched: Iterable[str] = ()) -> Ran:
        switches = self.switches | dict.fromkeys(off, False)
        return run_whole(self.model, self.host, self.stepped.on_cpu, switches, set(watched))

    def _distance(self, values: Values, names: Iterable[str]) -> Distance:
        expected = self.stepped.expected
        return worst(
            [distance(values[name], expected[name]) if name in values else UNRELATED for name in names]
        )

    def _strays(self, values: Values, name: str) -> bool:
        alone = self._distance(self.stepped.actual, [name]).relative_error
        return self._distance(values, [name]).relative_error > REWRITING_SLACK * max(alone, self._rounding)

    def _is_wrong(self, ran: Ran) -> bool:
        return bool(ran.failure) or any(self._strays(ran.values, name) for name in self.outputs)

    def _blame(self) -> Blame:
        steps = self.stepped.steps
        if step := next((step for step in steps if step.faulty), None):
            return Blame("operator", f"{_title(step)} is at fault on its own inputs: {step.message}", step)
        if self.whole and self._is_wrong(self.whole):
            return self._blame_a_pass(self.whole)
        unchecked = sum(step.status in (*UNCHECKED, "cpu") for step in steps)
        if unchecked == len(steps):
            return Blame("unchecked", "No node was checked: the library runs none of them.")
        if self.accuracy.cosine < self.least_cosine:
            since = next(
                (f" from {_title(one)} on" for one in steps if one.drift.cosine < self.least_cosine), ""
            )
            told = f"error builds up: the cosine is below {self.least_cosine}{since}"
            return Blame("accumulated", f"No node is at fault, but {told}.")
        summary = "No node is at fault: the output differs from the reference only by rounding."
        if unchecked:
            summary += f" Not checked on the library: {unchecked:,} of {len(steps):,} nodes."
        return Blame("noise", summary)

    def _blame_a_pass(self, whole: Ran) -> Blame:
        """Passes are switched on in order. The guilty one is the first with which the output is wrong."""
        names = list(whole.passes)
        count = bisect_left(range(len(names)), True, key=lambda on: self._is_wrong(self.run(names[on:])))
        harm = whole.failure or f"its largest error is {self.accuracy.largest_error:.3g}"
        if not count:
            return Blame("graph", f"Each node is right alone, but not the graph, even with no pass: {harm}")
        guilty, later = names[count - 1], names[count:]
        step = self._first_spoilt(self.run(later).passes.get(guilty, {}).get("applied", []), later)
        where = f" at {_title(step)}" if step else ""
        summary = f"Each node is right alone, but the pass {guilty} spoils the graph{where}: {harm}"
        return Blame("pass", summary, step, guilty)

    def _first_spoilt(self, rewritten: list[list[str]], off: list[str]) -> Step | None:
        """Of the places that a pass rewrote, the first whose result strays."""
        nodes = {node.name: (step, node) for step in self.stepped.steps for node in step.layer.nodes}
        places = [(nodes[names[0]][0], nodes[names[-1]][1].outputs[0]) for names in rewritten]
        ran = self.run(off, [result for _, result in places])
        if ran.failure:
            return places[0][0] if len(places) == 1 else None
        return next((step for step, result in places if self._strays(ran.values, result)), None)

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
            "ran_whole": self.whole is not None,
            "passes": self.whole.passes if self.whole else {},
        }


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
