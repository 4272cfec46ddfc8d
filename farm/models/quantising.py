"""How far sound runs of quantised layers can part. A last bit can move a value by a whole step."""

from collections.abc import Mapping, Sequence

import numpy as np

from cases.defining.nodes import Node
from cases.dtypes import Array
from cases.graph import Graph, Layer
from farm.models.distance import common_factor
from farm.models.references import reference

QUANTISATION_STEP = 1 / 127  # of a tensor's largest value
_PRODUCTS = ("MatMul", "Gemm", "Conv", "ConvTranspose")
# What a kernel may be off by before it quantises, as when it rounds its bias to a whole number.
_SHARE_OF_A_STEP = 1 / 4
_MOST_THAT_DIFFER = 1 / 3  # cutting off in place of rounding changes one in two


def quantises(layer: Layer) -> bool:
    return any(node.op == "quantize" for node in layer.nodes)


def only_quantises(layer: Layer) -> bool:
    """With a scale that it is given, so that the kernel before it may take it in."""
    return [node.op for node in layer.nodes] == ["quantize"]


def half_quantised_products(layers: Sequence[Layer]) -> set[str]:
    """Their names. One factor is dequantised, and runtimes quantise the other to use an integer kernel."""
    dequantised, found = set[str](), set[str]()
    for layer in layers:
        is_moved = layer.kind in ("Transpose", "Reshape") and not dequantised.isdisjoint(layer.reads)
        if is_moved or layer.kind == "DequantizeLinear":
            dequantised.update(layer.writes)
        elif layer.kind in _PRODUCTS and sum(one in dequantised for one in layer.source.input[:2]) == 1:
            found.add(layer.name)
    return found


def is_coarse(layers: Sequence[Layer]) -> bool:
    """Whether sound runs can differ by steps. If only inputs are quantised, all start from the same."""
    results = {label for layer in layers if layer.nodes or layer.unmapped for label in layer.writes}
    quantises_a_result = any(quantises(layer) and not results.isdisjoint(layer.reads) for layer in layers)
    return quantises_a_result or bool(half_quantised_products(layers))


def has_another_scale(nodes: Sequence[Node], got: Array, singly: Array) -> bool:
    """Quantisation's noise is wide enough to hide a wrong scale, unless that is looked for."""
    quantised = any(node.op in ("quantize", "dequantize") for node in nodes)
    return quantised and abs(common_factor(got, singly) - 1) > 2 * QUANTISATION_STEP


def is_quantisation_of(
    got: Array | None, graph: Graph, node: Node, values: Mapping[str, Array], margin: float
) -> bool:
    """Whether the node gives this, if each element of its real input is off by at most the margin."""
    read, real = {name: values[name] for name in node.reads}, node.reads[0]
    x = graph.widened(values[real])
    ends = [reference(graph, node, read | {real: (x + off).astype(x.dtype)}) for off in (-margin, margin)]
    if not (np.isfinite(margin) and all(ends)):
        return True
    low, high = np.sort([end[0].astype(float) for end in ends], axis=0)
    return got is not None and got.shape == low.shape and bool(((low <= got) & (got <= high)).all())


def is_sound_quantisation(
    got: Array, graph: Graph, node: Node, singly: Mapping[str, Array], noise: float
) -> bool:
    """Some values may be a step away, as a lookup table leaves them. Many may, only if they lie near borders.

    `noise` is the share of the largest real value by which rounding may have moved each.
    """
    x, step = (np.abs(graph.widened(singly[name])).max(initial=0) for name in node.reads[:2])
    if is_quantisation_of(got, graph, node, singly, _SHARE_OF_A_STEP * step + noise * x):
        return True
    expected = singly[node.outputs[0]]
    if not is_quantisation_of(got, graph, node, singly, step + noise * x):
        return False
    unclipped = (expected.min() < expected) & (expected < expected.max())
    return bool(np.count_nonzero(got != expected) <= max(_MOST_THAT_DIFFER * unclipped.sum(), 1))


def with_steps_moved(graph: Graph, given: Mapping[str, Array]) -> Mapping[str, Array] | None:
    """The graph's values in a sound run in which each quantisation is off by up to a step, at random."""
    values, rng = dict(given), np.random.default_rng(0)
    for node in graph.nodes():
        read = {name: graph.widened(values[name]) for name in node.reads}
        if node.op == "quantize":
            x, scale = (read[name] for name in node.reads[:2])
            moved = x + rng.uniform(-1, 1, x.shape) * np.abs(scale).max(initial=0)
            read[node.reads[0]] = np.asarray(moved, x.dtype)
        if not (results := reference(graph, node, read)):
            return None
        values.update(zip(node.outputs, results, strict=True))
    return values
