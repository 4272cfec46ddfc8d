"""The fallback: a node that the library lacks runs in onnxruntime, on the CPU."""

from importlib.util import find_spec
from typing import Any

import numpy as np

from cases.dtypes import NUMPY, Array
from cases.graph import Graph, Layer, Values
from cases.onnx.excerpts import excerpt
from cases.onnx_model import OnnxModel
from farm.errors import UsageError
from farm.host.calls import HostCall
from farm.host.host import Runner
from farm.host.messages import MODEL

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


def run_layer(
    graph: Graph, layer: Layer, values: Values, library: Runner | None, *, narrow: bool = True
) -> Values:
    """The layer's outputs. In a narrowed model it computes in float32, and may then `narrow` them.

    What onnxruntime cannot run, such as a runtime's own operator, is left to the library.
    """
    try:
        written = excerpt(graph, [layer], layer.writes)
        arrays = [graph.widened(values[name]) for name in written.inputs]
        results = _results(written.model, arrays, library)
    except Exception as error:  # onnxruntime's exceptions share no base
        needs = f"{graph.name}: the node {layer.name!r} ({layer.kind}) must run on the CPU"
        needs += f" ({layer.unmapped})" if layer.unmapped else ""
        if isinstance(error, ImportError):
            raise UsageError(f"{needs}, which needs onnxruntime: pip install onnxruntime") from None
        problem = f"{needs}, and onnxruntime cannot run it: {error!s:.300}"
        raise UsageError(problem.strip() + graph.advice_on_sizes()) from None
    return {
        name: _rounded(result, graph.narrowed if narrow else None)
        for name, result in zip(written.outputs, results, strict=True)
    }


def _results(model: OnnxModel, arrays: list[Array], library: Runner | None) -> Any:
    try:
        return _session(model.content).run(None, dict(zip(model.inputs, arrays, strict=True)))
    except Exception:
        replies = library.run([HostCall(MODEL, [], {}, arrays, model=model)]) if library else []
        if not (replies and replies[0].outputs):
            raise
        return replies[0].outputs


def _rounded(array: Any, dtype: str | None) -> Any:
    with np.errstate(over="ignore"):
        return array.astype(NUMPY[dtype]) if dtype and array.dtype == np.float32 else array


def _session(model: bytes) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    providers = ["CPUExecutionProvider"]  # with no second try, which would print to standard output
    return onnxruntime.InferenceSession(model, options, providers, enable_fallback=False)
