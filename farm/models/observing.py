"""Computes the values that only running tells, while a model is being read."""

from typing import Any

from cases.graph import Graph, Layer, Values
from farm.errors import UsageError
from farm.host.host import Runner
from farm.models import cpu
from farm.models.memory import require_memory
from farm.models.references import expectation_of, values_of


class Observer:
    """It runs only the layers that a value depends on, each once: by their references, or on the CPU."""

    def __init__(self, feeds: Values, library: Runner | None) -> None:
        self._library = library
        self._feeds = feeds  # by the file's names
        self._results: Values = {}

    def __call__(self, graph: Graph, name: str) -> Any:
        require_memory(graph)  # the last value observed may have made the shapes after it huge
        inputs = {ours: self._feeds[label] for label, ours in graph.inputs.items()}
        values = graph.constants | inputs | self._results | graph.observed
        needed, todo = {name} - values.keys(), []
        for layer in reversed(graph.layers):
            written = {*layer.writes.values(), *graph.written_by(layer)}
            if (layer.nodes or layer.unmapped) and not needed.isdisjoint(written):
                todo.append(layer)
                needed.update(read for read in graph.read_by(layer) if read not in values)
        for layer in reversed(todo):
            values |= (results := _results_of(graph, layer, values, self._library))
            self._results |= results
        return values[name]


def _results_of(graph: Graph, layer: Layer, values: Values, library: Runner | None) -> Values:
    if layer.unmapped:
        return cpu.run_layer(graph, layer, values, library)
    own = {name: values[name] for node in layer.nodes for name in node.reads if name in values}
    for node in layer.nodes:
        expectation = expectation_of(graph, node, own)
        if not expectation.expected:
            assert expectation.skip_reason
            raise UsageError(graph.misfit(layer, expectation.skip_reason.message))
        own.update(zip(node.outputs, values_of(expectation), strict=True))
    return own
