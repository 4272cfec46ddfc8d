"""ONNX's tests of single nodes, on opsnn, for the operators that are imported and at ONNX's own tolerances.

python -m benchmarks.onnx_nodes
"""

import warnings
from collections import Counter

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases

from benchmarks.models import library
from cases.errors import SuiteError
from cases.onnx.reading import import_model
from cases.onnx.reading.site import RULES
from farm.models.distance import distance
from farm.models.reading import with_inputs
from farm.models.running import run_whole


def node_test(test, host):
    """passed, unsupported or failed, and why."""
    inputs, outputs = ([numpy_helper.to_array(x) if isinstance(x, onnx.TensorProto) else x for x in side]
                   for side in test.data_sets[0])  # fmt: skip
    if not all(isinstance(x, np.ndarray | np.generic) for x in (*inputs, *outputs)):
        return "unsupported", "sequences or optionals"
    feeds = {one.name: np.asarray(x) for one, x in zip(test.model.graph.input, inputs, strict=True)}
    try:
        graph = import_model(test.model, test.name, feeds=feeds)
    except SuiteError as error:
        return "unsupported", error.problem
    if why := next((layer.unmapped for layer in graph.layers if layer.unmapped), ""):
        return "unsupported", why
    if any(feed.dtype.kind in "OV" and feed.dtype.name != "bfloat16" for feed in feeds.values()):
        return "unsupported", "strings or packed types"
    ran = run_whole(with_inputs(graph, feeds), host, ())
    if ran.failure:
        return "unsupported" if ran.failure.startswith("unsupported") else "failed", ran.failure
    for name, expected in zip(graph.outputs.values(), map(np.asarray, outputs), strict=True):
        got, rtol = ran.values[name], 2**-6 if expected.dtype.name == "bfloat16" else test.rtol
        if (got.dtype, got.shape) != (expected.dtype, expected.shape):
            return "failed", f"{got.dtype}{got.shape} for {expected.dtype}{expected.shape}"
        if not np.allclose(got.astype(float), expected.astype(float), rtol, test.atol, equal_nan=True):
            return "failed", str(distance(got, expected))
    return "passed", ""


def node_results(host):
    with warnings.catch_warnings(action="ignore"):
        single = [test for test in collect_testcases(None) if len(test.model.graph.node) == 1]
    return {test.name: node_test(test, host) for test in single if test.model.graph.node[0].op_type in RULES}


if __name__ == "__main__":
    results = node_results(library())
    for (status, why), count in Counter(results.values()).most_common():
        example = next(name for name, result in results.items() if result == (status, why))
        print(f"{count:4} {status} {why:.150} ({example})")
    print(
        f"{len(RULES)} operators, {len(results)} tests:",
        dict(Counter(status for status, _ in results.values())),
    )
