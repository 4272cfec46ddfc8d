"""The fallback: a node that the library lacks runs in onnxruntime, on the CPU."""

from importlib.util import find_spec
from typing import Any

import numpy as np

from cases.dtypes import NUMPY
from cases.graph import Graph, Layer, listed_sizes
from farm.errors import UsageError
from farm.models.reading import Values

# Assumed: PCIe 4.0 with 16 lanes, and what it costs the host to wait for the device.
BYTES_PER_MICROSECOND = 25_000
WAIT_MICROSECONDS = 10


def could_run(graph: Graph, layer: Layer) -> bool:
    if find_spec("onnxruntime") is None:
        return False
    import onnx
    from onnxruntime.capi import onnxruntime_pybind11_state as runtime

    domain = layer.source.domain
    if any((one.op_name, one.domain) == (layer.kind, domain) for one in runtime.get_all_opkernel_def()):
        return True
    schema: Any = onnx.defs.has(layer.kind, domain) and onnx.defs.get_schema(layer.kind, domain)
    return bool(schema and (schema.has_function or schema.has_context_dependent_function))


def transfer_time(read: Values, written: Values) -> float:
    """Microseconds to bring a node's inputs to the host and its outputs back."""
    size = sum(array.nbytes for array in (*read.values(), *written.values()))
    return 2 * WAIT_MICROSECONDS + size / BYTES_PER_MICROSECOND


def run_layer(graph: Graph, layer: Layer, values: Values, *, narrow: bool = True) -> Values:
    """The layer's outputs. In a narrowed model it computes in float32, and may then `narrow` them."""
    needs = f"{graph.name}: the node {layer.name!r} ({layer.kind}) must run on the CPU"
    needs += f" ({layer.unmapped})" if layer.unmapped else ""
    if find_spec("onnxruntime") is None:
        raise UsageError(f"{needs}, which takes onnxruntime: pip install onnxruntime")
    feeds = {label: graph.widened(values[name]) for label, name in layer.reads.items()}
    try:
        results = _session(graph, layer, feeds).run(None, feeds)
        return {
            name: _rounded(result, graph.narrowed if narrow else None)
            for name, result in zip(layer.writes.values(), results, strict=True)
        }
    except Exception as error:  # onnxruntime's exceptions share no base
        sizes = (
            f" Are the dimensions right? They are {listed_sizes(graph.dims)}: see --dim."
            if graph.dims
            else ""
        )
        raise UsageError(f"{needs}, and onnxruntime cannot run it: {error!s:.300}".strip() + sizes) from None


def _rounded(array: Any, dtype: str | None) -> Any:
    with np.errstate(over="ignore"):
        return array.astype(NUMPY[dtype]) if array.dtype == np.float32 and dtype else array


def _session(graph: Graph, layer: Layer, feeds: Values) -> Any:
    import onnxruntime
    from onnx import helper

    inputs = [
        helper.make_tensor_value_info(label, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
        for label, array in feeds.items()
    ]
    body = helper.make_graph(
        [layer.source], "node", inputs, [*map(helper.make_empty_tensor_value_info, layer.writes)]
    )
    opsets = [helper.make_opsetid(*entry) for entry in graph.opsets.items()]
    model = helper.make_model(
        body, opset_imports=opsets, ir_version=helper.find_min_ir_version_for(opsets, True)
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    providers = ["CPUExecutionProvider"]  # with no second try, which would print to standard output
    return onnxruntime.InferenceSession(model.SerializeToString(), options, providers, enable_fallback=False)
