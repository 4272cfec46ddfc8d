"""Runs a model's own file, or an excerpt of it, on a library that has `load_onnx`."""

from collections.abc import Sequence
from dataclasses import replace

from onnx import shape_inference

import cases
from cases import Case, Expectation
from cases.conventions import Conventions
from cases.defining.node_lists import NodeList
from cases.dtypes import NUMPY
from cases.graph import Graph, Layer, Values, node_case
from cases.onnx.excerpts import Excerpt, excerpt
from cases.onnx.reading.files import MAX_BYTES
from cases.onnx_model import OnnxModel
from farm.errors import UsageError
from farm.host.calls import HostCall
from farm.host.host import Library, Runner
from farm.host.messages import MODEL
from farm.models.reading import Model
from farm.models.references import case_on, types_of
from farm.models.running import Ran, Switches


def takes_own_nodes(graph: Graph, host: Library) -> bool:
    """A narrowed graph is no longer what its file says."""
    return host.offers("load_onnx") and not graph.narrowed


def model_call(
    graph: Graph, layers: Sequence[Layer], written: Excerpt, values: Values | None, passes: Switches = True
) -> HostCall:
    """Without `values`, the library only loads the model."""
    inputs = None if values is None else [values[name] for name in written.inputs]
    cost = sum(node_case(node, graph.types).cost for layer in layers for node in layer.nodes)
    options = {"passes": passes}
    return HostCall(MODEL, [], {}, inputs, options=options, cost=cost, model=written.model)


def require_valid(graph: Graph, layer: Layer, written: Excerpt) -> None:
    """Our operators take more than ONNX allows, such as mixed dtypes. A runtime is right to refuse that."""
    try:
        shape_inference.infer_shapes(written.model.content, check_type=True, strict_mode=True)
    except shape_inference.InferenceError as error:
        problem = f"the node {layer.name!r} ({layer.kind}) is not valid ONNX: {error!s:.300}"
        raise UsageError(f"{graph.name}: {problem.strip()}{graph.advice_on_sizes()}") from None


def as_file(graph: Graph) -> Excerpt:
    """The user's own file, unless its outputs could not be compared. Then it is all its other nodes."""
    outputs = list(graph.outputs.values())
    layers = [layer for layer in graph.layers if not layer.is_random]
    are_tensors = all(graph.types[name].dtype in NUMPY for name in outputs)
    if graph.source is None or len(layers) < len(graph.layers) or not are_tensors:
        return excerpt(graph, layers, graph.outputs)
    return Excerpt(
        OnnxModel(graph.source.SerializeToString(), [*graph.inputs]), [*graph.inputs.values()], outputs
    )


def run_file(model: Model, host: Runner, singly: Values, passes: Switches = True) -> Ran:
    """`singly` holds what the random nodes gave in the run node by node."""
    graph, ran = model.graph, Ran({})
    weights = {name for layer in graph.layers for name in layer.reads.values() if name in graph.constants}
    if sum(graph.constants[name].nbytes for name in weights) > MAX_BYTES:
        return Ran({}, failure="its weights are over the 2 GB that one ONNX message holds", lacking=True)
    written = as_file(graph)
    [reply] = host.run([model_call(graph, graph.layers, written, singly | model.inputs, passes)])
    ran.take(reply, graph, written.outputs)
    return ran


def expectation_for(
    layers: Sequence[Layer], outputs: Sequence[str], values: Values, conventions: Conventions
) -> Expectation | None:
    """Of some results of these layers. None unless a bound carries through all their calls."""
    nodes = [node for layer in layers for node in layer.nodes]
    results = [name for node in nodes for name in node.outputs]
    if any(layer.unmapped for layer in layers) or not (outputs and set(results) >= set(outputs)):
        return None
    if len(nodes) == 1:
        case, inputs = case_on(nodes[0], values), nodes[0].arguments(values)
    else:
        fed = [
            name for name in dict.fromkeys(one for node in nodes for one in node.reads) if name not in results
        ]
        listed = NodeList(types_of(fed, values), {}, nodes, outputs)
        case, inputs, results = (
            Case("graph_any", *listed.call()),
            [[values[name] for name in fed]],
            listed.outputs,
        )
    whole = cases.expect(replace(case, conventions=conventions), inputs)
    if not whole.expected:
        return None
    places = [results.index(name) for name in outputs]
    return Expectation(whole.case, [whole.expected[place] for place in places])
