"""Cuts a model into parts that are run as models of their own. In them later layers cannot hide a fault."""

from collections.abc import Iterator, Sequence

from cases.graph import Graph, Layer
from farm.models.quantising import half_quantised_products, only_quantises, quantises

_MOST_LAYERS = 64  # more than any pass rewrites at once
_OVERLAP = _MOST_LAYERS // 2
# A last bit in their input can change their result by a whole step, and a larger error may change nothing.
_DECIDING = {"round", "floor", "ceil", "sign", "nonzero_transposed", "argmax", "argmin", "topk"}
_DECIDING |= {"eq", "ne", "lt", "le", "gt", "ge"}
STEPPED = {"quantize", *_DECIDING}


def decides(layer: Layer) -> bool:
    """A part shows what such a layer reads."""
    return any(node.op in _DECIDING for node in layer.nodes)


class Parts:
    def __init__(self, graph: Graph, layers: Sequence[Layer]) -> None:
        constant = set(graph.constants)
        # Files often list the work on all their weights first, far from the layers that it is fused with.
        self._on_weights: list[Layer] = []
        self._others: list[Layer] = []
        for layer in layers:
            if (layer.nodes or layer.unmapped) and constant.issuperset(layer.reads.values()):
                constant.update(layer.writes.values())
                self._on_weights.append(layer)
            else:
                self._others.append(layer)
        self._half_quantised = half_quantised_products(layers)
        self._places = {layer.name: at for at, layer in enumerate(layers)}

    def __iter__(self) -> Iterator[list[Layer]]:
        for part in (*self._between_quantisations(), *self._stretches()):
            if len(layers := [*part, *self._preparing_weights(part)]) > 1:
                yield sorted(layers, key=lambda layer: self._places[layer.name])

    def _preparing_weights(self, part: Sequence[Layer]) -> Iterator[Layer]:
        needed = {label for layer in part for label in layer.reads}
        for layer in reversed(self._on_weights):
            if not needed.isdisjoint(layer.writes):
                needed.update(layer.reads)
                yield layer

    def _stretches(self) -> Iterator[Sequence[Layer]]:
        if len(self._others) > _MOST_LAYERS or any(map(decides, self._others)):
            for start in range(0, max(len(self._others) - _OVERLAP, 1), _MOST_LAYERS - _OVERLAP):
                yield self._others[start : start + _MOST_LAYERS]

    def _between_quantisations(self) -> list[list[Layer]]:
        """In these a last bit cannot grow into a whole step, so they are judged as finely as floats are."""
        if not (self._half_quantised or any(map(quantises, self._others))):
            return []
        working = [layer for layer in self._others if layer.nodes or layer.unmapped]
        parts, covered = [], set[str]()
        for at in reversed(range(len(working))):
            if working[at].name not in covered or only_quantises(working[at]):
                parts.append(part := self._back_to_quantisations(working[at], working[:at]))
                covered.update(one.name for one in (part if len(part) < _MOST_LAYERS else part[:_OVERLAP]))
        return parts[::-1]

    def _back_to_quantisations(self, last: Layer, earlier: Sequence[Layer]) -> list[Layer]:
        """Latest first. Each quantisation but the last reads an input of the part."""
        part, needed, fed = [last], set(last.reads), set[str]()
        if last.name in self._half_quantised or (quantises(last) and not only_quantises(last)):
            return part
        for layer in reversed(earlier):
            if len(part) == _MOST_LAYERS:
                break
            is_fed = layer.name in self._half_quantised or not fed.isdisjoint(layer.writes)
            if not (is_fed or needed.isdisjoint(layer.writes)):
                part.append(layer)
                (fed if quantises(layer) else needed).update(layer.reads)
        return part
