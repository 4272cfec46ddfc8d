"""Runs parts of a model as models of their own, to find the smallest one that goes wrong."""

import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from cases.dtypes import Array
from cases.graph import Layer
from farm.models.deviations import MODEL_SLACK, Deviation, rounding_in
from farm.models.distance import distance
from farm.models.files import expectation_for
from farm.models.parts import STEPPED, Parts, decides
from farm.models.quantising import (
    QUANTISATION_STEP,
    has_another_scale,
    is_coarse,
    is_sound_quantisation,
    only_quantises,
    with_steps_moved,
)
from farm.models.reading import Model
from farm.models.references import by_reference
from farm.models.running import Ran
from farm.models.stepping import Stepped, drift

SHRINK_SECONDS = 60
_STEPS_SLACK = 2
_FEW = 16  # layers, through which a bound still says something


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

    def parts_going_wrong(self) -> Iterator[Subgraph]:
        return filter(None, map(self.going_wrong, Parts(self.graph, self.layers)))

    def first_layer(self) -> Model | None:
        return next((self._model_of([layer]) for layer in self.layers if layer.nodes), None)

    def _model_of(self, layers: Sequence[Layer]) -> Model:
        graph, inside = self.graph, {layer.name for layer in layers}
        written = {label: name for layer in layers for label, name in layer.writes.items()}
        read = {label: name for layer in layers for label, name in layer.reads.items()}
        shown = {
            label
            for layer in graph.layers
            if layer.name not in inside or decides(layer)
            for label in layer.reads
        }
        shown.update(graph.outputs)
        outputs = {
            k: v for k, v in written.items() if k in shown and v not in graph.constants and graph.holds(v)
        }
        inputs = {k: v for k, v in read.items() if k not in written and v not in graph.constants}
        values = {name: self.stepped.actual[name] for name in graph.tensors_in(inputs.values())}
        return Model(
            replace(graph, source=None, layers=list(layers), inputs=inputs, outputs=outputs), values, {}
        )

    def deviation_in(self, model: Model, ran: Ran) -> Deviation | None:
        """Whether an output is further from the run node by node than rounding is likely to take it."""
        if ran.failure:
            return None if ran.lacking else Deviation([], math.inf)
        for name in model.graph.output_tensors():
            apart = distance(ran.values[name], self.stepped.actual[name])
            if apart.relative_error and self._deviates(model, name, ran.values[name], apart.relative_error):
                return Deviation(model.graph.nodes(), apart.largest_error, name)
        return None

    def _deviates(self, model: Model, name: str, got: Array, error: float) -> bool:
        graph, singly = model.graph, self.stepped.actual
        layers = graph.behind(name)
        nodes = [node for layer in layers for node in layer.nodes]
        unquantised = rounding_in(graph, [node for node in nodes if node.op != "quantize"])
        if _ends_finely(layers):
            return not is_sound_quantisation(got, graph, nodes[-1], singly, MODEL_SLACK * unquantised)
        if has_another_scale(nodes, got, singly[name]):
            return True
        if error <= MODEL_SLACK * max(unquantised, QUANTISATION_STEP * is_coarse(layers)):
            return False

        def exceeds_drift_from(expected: Mapping[str, Array] | None) -> bool:
            noise = drift(graph, singly, expected, [name]).relative_error if expected else math.inf
            return error > MODEL_SLACK * noise

        # A part starts from the library's own values, so the error that built up before it is no excuse.
        is_part = graph.source is None and not any(layer.unmapped for layer in layers)
        return exceeds_drift_from(self.stepped.expected) or (
            is_part and exceeds_drift_from(by_reference(graph, nodes, singly))
        )

    def going_wrong(self, layers: Sequence[Layer], off: Sequence[str] = ()) -> Subgraph | None:
        model = self._model_of(layers)
        if not (model.graph.output_tensors() and all(map(model.graph.holds, model.inputs))):
            return None
        deviation = self.deviation_in(model, ran := self.run(model, off))
        return Subgraph(model, ran, deviation) if deviation else None

    def smallest(self, layers: Sequence[Layer], off: Sequence[str]) -> Subgraph | None:
        """Drops runs of layers, ever shorter ones, while it still goes wrong in the same way."""
        if (found := self.going_wrong(layers, off)) is None:
            return None
        size, deadline = len(found.model.graph.layers), time.monotonic() + SHRINK_SECONDS
        while size > 1:
            size = -(-size // 2)
            for start in reversed(range(0, len(found.model.graph.layers), size)):
                if time.monotonic() > deadline:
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
        if self._steps_explain(found):
            return True
        nodes = graph.nodes()
        outputs = [name for node in nodes for name in node.outputs if name in graph.output_tensors()]
        expectation = expectation_for(graph.layers, outputs, self.stepped.actual, self.stepped.conventions)
        has_steps = any(node.op in STEPPED for node in nodes)
        if expectation is None:
            return has_steps and len(graph.layers) > _FEW
        if expectation.judge([found.ran.values[name] for name in outputs]).failed:
            return False
        return has_steps or len(graph.layers) <= _FEW or not expectation.no_evidence

    def _steps_explain(self, found: Subgraph) -> bool:
        """The bound is of exact kernels. A fused one may be a step off, which later layers can magnify."""
        graph, singly, name = found.model.graph, self.stepped.actual, found.deviation.output
        layers, got = graph.behind(name), found.ran.values[name]
        if (
            _ends_finely(layers)
            or not is_coarse(layers)
            or has_another_scale(graph.nodes(), got, singly[name])
        ):
            return False
        moved = with_steps_moved(graph, singly)
        noise = drift(graph, singly, moved, [name]).relative_error if moved else 0
        return distance(got, singly[name]).relative_error <= _STEPS_SLACK * noise


def _ends_finely(layers: Sequence[Layer]) -> bool:
    """Whether they end by quantising a value on which sound runs agree but for last bits."""
    return bool(layers) and only_quantises(layers[-1]) and not is_coarse(layers[:-1])
