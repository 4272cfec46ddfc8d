"""Runs a model as a whole. If that goes wrong, finds the pass and the smallest subgraph that show it."""

import math
import time
from bisect import bisect_left
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, partial

from cases.graph import Layer
from farm.errors import UsageError
from farm.host.host import Host
from farm.models.deviations import KERNEL_SLACK, MODEL_SLACK, Deviation, first_deviation, kernel_results
from farm.models.files import run_file
from farm.models.quantising import is_coarse
from farm.models.reading import Model
from farm.models.running import Ran, run_whole
from farm.models.stepping import Stepped, drift
from farm.models.subgraphs import Subgraph, Subgraphs

_UNLIKE = "a result has another shape or dtype, or NaN or Inf in other places"
_SOMETIMES = "it does so only in some runs"
_REPEATS, _REPEAT_SECONDS = 50, 10
# A run with these passes switched off, and where it goes wrong if it does.
Trial = Callable[[list[str]], tuple[Ran, Deviation | None]]


@dataclass
class GraphFault:
    harm: str
    guilty_pass: str | None
    layer: Layer | None  # where it begins, if that is known
    subgraph: Model | None = None
    is_steady: bool = True


def _harm(ran: Ran, deviation: Deviation) -> str:
    error = f"the error is {deviation.largest_error:.3g}"
    return ran.failure.partition("\n")[0] or (error if deviation.largest_error < math.inf else _UNLIKE)


class WholeGraph:
    def __init__(
        self, model: Model, host: Host, stepped: Stepped, switched_off: Iterable[str], *, dynamic: bool
    ) -> None:
        self.model, self.host, self.stepped, self.dynamic = model, host, stepped, dynamic
        self.switches = dict.fromkeys(switched_off, False)
        # The outputs differ from those of the run node by node, but only as sound runs can.
        self.parts_at_a_step = False
        self.ran: Ran | None = None
        self.why_not_run = ""
        self._pass_names: list[str] = []
        if not stepped.complete:
            self.why_not_run = "the run node by node stopped early"
        elif not (host.offers("prepare_graph") or host.offers("load_onnx")):
            self.why_not_run = "the library has neither prepare_graph nor load_onnx"
        elif (ran := self.run()).lacking:
            self.why_not_run = ran.failure
        else:
            self.ran = ran
        if self.switches and stepped.complete and not (self.ran and self.ran.passes):
            why = self.ran.failure if self.ran else self.why_not_run
            raise UsageError(f"cannot switch off {', '.join(self.switches)}: {why or 'no pass is reported'}")

    def run(self, off: Iterable[str] = (), watched: Iterable[str] = (), model: Model | None = None) -> Ran:
        model, switches = model or self.model, self.switches | dict.fromkeys(off, False)
        if self.stepped.ran_own_nodes:
            return run_file(model, self.host, self.stepped.actual, switches)
        return run_whole(model, self.host, self.stepped.on_cpu, switches, set(watched), dynamic=self.dynamic)

    def fault(self) -> GraphFault | None:
        if self.ran is None:
            return None
        subgraphs = Subgraphs(self.model, self.stepped, lambda part, off: self.run(off, model=part))
        told = self.ran
        if told.failure and (first := subgraphs.first_layer()):
            told = self.run(model=first)  # a run that fails may report only some passes
        self._pass_names = list(told.passes or self.ran.passes)
        if self.stepped.ran_own_nodes:
            return self._fault_of_the_file(self.ran, subgraphs) or self._race(subgraphs)
        fault = self._fault_of_a_kernel(self.ran)
        if fault and (found := subgraphs.smallest(subgraphs.layers, self._passes_after(fault))):
            fault.subgraph = found.model
            fault.layer = fault.layer or found.model.graph.layers[0]
        if not (fault or any(told.applied for told in self.ran.passes.values())):
            fault = self._fault_of_a_part(subgraphs)  # no kernel could be watched
        return fault or self._race(subgraphs)

    def _race(self, subgraphs: Subgraphs) -> GraphFault | None:
        """On several threads one right run says little."""
        if self.host.options.get("threads", 1) == 1 or self.parts_at_a_step:
            return None
        deadline = time.monotonic() + _REPEAT_SECONDS
        for _ in range(_REPEATS):
            if deviation := subgraphs.deviation_in(self.model, ran := self.run()):
                return GraphFault(f"{_SOMETIMES}, and {_harm(ran, deviation)}", None, None, is_steady=False)
            if time.monotonic() > deadline:
                break
        return None

    def _passes_after(self, fault: GraphFault) -> list[str]:
        """With them on, a smaller subgraph could show the fault of another pass."""
        names = self._pass_names
        return names[names.index(fault.guilty_pass) + 1 :] if fault.guilty_pass else []

    def _fault_of_the_file(self, whole: Ran, subgraphs: Subgraphs) -> GraphFault | None:
        """A runtime shows no values but the outputs, so parts of the file are run to tell more."""
        if (deviation := subgraphs.deviation_in(self.model, whole)) is None:
            return self._fault_of_a_part(subgraphs)
        found = Subgraph(self.model, whole, deviation)
        if is_coarse(self.model.graph.layers) and not whole.failure:  # shrinking the whole may end at a step
            fault = self._fault_of_a_part(subgraphs) or self._examined(found, subgraphs)
        else:
            fault = self._examined(found, subgraphs) or self._fault_of_a_part(subgraphs)
        self.parts_at_a_step = fault is None
        return fault

    def _fault_of_a_part(self, subgraphs: Subgraphs) -> GraphFault | None:
        faults = (self._examined(part, subgraphs) for part in subgraphs.parts_going_wrong())
        return next(filter(None, faults), None)

    def _examined(self, found: Subgraph, subgraphs: Subgraphs) -> GraphFault | None:
        """None if rounding explains the difference."""

        def trial(off: list[str]) -> tuple[Ran, Deviation | None]:
            ran = self.run(off, model=found.model)
            return ran, subgraphs.deviation_in(found.model, ran)

        fault = self._first_guilty_pass(trial)
        layers = subgraphs.layers if found.model is self.model else found.model.graph.layers
        smallest = subgraphs.smallest(layers, self._passes_after(fault))
        if subgraphs.is_rounding(smallest or found):
            return None
        if smallest:
            fault.subgraph, fault.layer = smallest.model, smallest.model.graph.layers[0]
        return fault

    def _fault_of_a_kernel(self, whole: Ran) -> GraphFault | None:
        graph = self.model.graph
        if watched := kernel_results(graph, whole):
            ran, deviation = self._watching(watched, [])
            if deviation:
                return self._first_guilty_pass(partial(self._watching, watched))
            if not (
                whole.failure or drift(graph, whole.values, ran.values, graph.output_tensors()).largest_error
            ):
                return None
        # Being watched may hide a fault, such as a buffer that is reused too soon.
        return (
            self._first_guilty_pass(partial(self._watching, set()))
            if self._deviation(whole, MODEL_SLACK)
            else None
        )

    def _deviation(self, ran: Ran, slack: int) -> Deviation | None:
        if ran.failure:
            return Deviation([], math.inf)
        return first_deviation(self.model.graph, self.host, ran.values, self.stepped.actual, slack)

    def _watching(self, watched: set[str], off: list[str]) -> tuple[Ran, Deviation | None]:
        ran = self.run(off, watched)
        return ran, self._deviation(ran, KERNEL_SLACK if watched else MODEL_SLACK)

    def _first_guilty_pass(self, trial: Trial) -> GraphFault:
        """Passes are switched on in order. The guilty one is the first with which the graph goes wrong."""
        names = self._pass_names
        with_first = cache(lambda count: trial(names[count:]))
        count = bisect_left(range(len(names)), True, key=lambda on: bool(with_first(on)[1]))
        ran, deviation = with_first(count)
        if deviation is None:
            return GraphFault(_SOMETIMES, None, None, is_steady=False)
        guilty = names[count - 1] if count else None
        layer = self._place(deviation, ran.passes[guilty].applied if guilty in ran.passes else [])
        return GraphFault(_harm(ran, deviation), guilty, layer)

    def _place(self, deviation: Deviation, rewritten: list[list[str]]) -> Layer | None:
        """Where the rewrite behind a deviating result begins, or else the node that deviates by itself."""
        behind = [node.name for node in deviation.nodes]
        suspects = [names for names in rewritten if not behind or set(names) & set(behind)]
        name = suspects[0][0] if len(suspects) == 1 else behind[0] if len(behind) == 1 else None
        return next(
            (layer for layer in self.model.graph.layers for node in layer.nodes if node.name == name), None
        )
