"""Runs parts of a model as models of their own, to find the smallest one that goes wrong."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from cases.graph import Layer
from farm.models.deviations import MODEL_SLACK, Deviation, has_another_scale, rounding_in
from farm.models.distance import distance
from farm.models.files import expectation_for
from farm.models.reading import Model
from farm.models.running import Ran
from farm.models.stepping import Stepped, drift

SHRINK_SECONDS = 60
_STRETCH = 64  # layers: more than any pass rewrites at once
_FEW = 16  # layers, through which a bound still says something
# A last bit in their input can change their result by a whole step.
_STEPPED = {"quantize", "round", "floor", "ceil", "sign", "nonzero_transposed", "argmax", "argmin", "topk"}
_STEPPED |= {"eq", "ne", "lt", "le", "gt", "ge"}


@dataclass
class Subgraph:
    """It goes wrong on the values that its inputs had in the run node by node."""

    model: Model
    ran: Ran
    deviation: Deviation


class Subgraphs:
    def __init__(self, model: Model, stepped: Stepped, run: Callable[[Model, Sequence[str]], Ran]) -> None:
        """`run` also takes the passes to switch off."""
        self.graph, self.stepped, self.run = model.graph, stepped, run
        self.layers = [layer for layer in self.graph.layers if layer.reads and not layer.is_random]
        self._deadline = time.monotonic() + SHRINK_SECONDS

    def stretches(self) -> Iterator[Sequence[Layer]]:
        """They overlap. In them a fault is seen even if later layers wash it out."""
        if len(self.layers) > _STRETCH:
            for start in range(0, len(self.layers) - _STRETCH // 2, _STRETCH // 2):
                yield self.layers[start : start + _STRETCH]

    def _model_of(self, layers: Sequence[Layer]) -> Model:
        graph, inside = self.graph, {layer.name for layer in layers}
        written = {label: name for layer in layers for label, name in layer.writes.items()}
        read = {label: name for layer in layers for label, name in layer.reads.items()}
        shown = {label for layer in graph.layers if layer.name not in inside for label in layer.reads}
        shown.update(graph.outputs)
        outputs = {k: v for k, v in written.items() if k in shown and v not in graph.constants}
        inputs = {k: v for k, v in read.items() if k not in written and v not in graph.constants}
        values = {name: self.stepped.actual[name] for name in graph.tensors_in(inputs.values())}
        return Model(
            replace(graph, source=None, layers=list(layers), inputs=inputs, outputs=outputs), values, {}
        )

    def deviation_in(self, model: Model, ran: Ran) -> Deviation | None:
        """Whether an output is much further from the run node by node than that is from the reference."""
        if ran.failure:
            return None if ran.lacking else Deviation([], math.inf)
        graph, singly, nodes = model.graph, self.stepped.actual, model.graph.nodes()
        rounding = rounding_in(graph, nodes)
        for name in graph.output_tensors():
            apart = distance(ran.values[name], singly[name])
            if apart.relative_error:
                noise = max(rounding, drift(graph, singly, self.stepped.expected, [name]).relative_error)
                if apart.relative_error > MODEL_SLACK * noise or has_another_scale(
                    nodes, ran.values[name], singly[name]
                ):
                    return Deviation(nodes, apart.largest_error)
        return None

    def going_wrong(self, layers: Sequence[Layer], off: Sequence[str] = ()) -> Subgraph | None:
        model = self._model_of(layers)
        if not model.graph.output_tensors():
            return None
        deviation = self.deviation_in(model, ran := self.run(model, off))
        return Subgraph(model, ran, deviation) if deviation else None

    def smallest(self, layers: Sequence[Layer], off: Sequence[str]) -> Subgraph | None:
        """Drops runs of layers, ever shorter ones, while it still goes wrong in the same way."""
        if (found := self.going_wrong(layers, off)) is None:
            return None
        size = len(found.model.graph.layers)
        while size > 1:
            size = -(-size // 2)
            for start in reversed(range(0, len(found.model.graph.layers), size)):
                if time.monotonic() > self._deadline:
                    return found
                layers = found.model.graph.layers
                smaller = self.going_wrong([*layers[:start], *layers[start + size :]], off)
                if smaller and bool(smaller.ran.failure) == bool(found.ran.failure):
                    found = smaller
        return found

    def is_rounding(self, found: Subgraph) -> bool:
        """Whether the difference is one that sound runs can have, as when a value lies at a step."""
        graph = found.model.graph
        if found.ran.failure:
            return False
        nodes = graph.nodes()
        outputs = [name for node in nodes for name in node.outputs if name in graph.output_tensors()]
        expectation = expectation_for(graph.layers, outputs, self.stepped.actual, self.stepped.conventions)
        has_steps = any(node.op in _STEPPED for node in nodes)
        if expectation is None:
            return has_steps and len(graph.layers) > _FEW
        if expectation.judge([found.ran.values[name] for name in outputs]).failed:
            return False
        return has_steps or len(graph.layers) <= _FEW or not expectation.no_evidence
