"""Whole models on the simulator: real ones against onnxruntime, and what each fusion gains.

python -m benchmarks.models real MODEL.onnx...
python -m benchmarks.models fusions
"""

import os
import sys
import time
from dataclasses import replace
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
import onnxruntime

from benchmarks.onnx_models import Net
from cases.onnx.reading import import_model
from farm.host.in_process import InProcess
from farm.libraries.installing import install
from farm.libraries.naming import snapshot_of
from farm.models.distance import distance
from farm.models.reading import read_graph, with_inputs
from farm.models.running import run_whole
from farm.settings import Settings


def library(settings=None):
    """The installed opsnn, in this process."""
    settings = settings or Settings()
    return InProcess(replace(install(snapshot_of("opsnn", settings), settings), folder=None), {})


def against_onnxruntime(path, dtype, host):
    """The model, its run with no node on the CPU, the CPU seconds of that, and its least cosine."""
    seeded = with_inputs(read_graph(path, {}, None), {})
    feeds = {label: seeded.inputs[name] for label, name in seeded.graph.inputs.items()}
    start = time.process_time()
    model = with_inputs(read_graph(path, {}, dtype), feeds)
    assert [layer.unmapped for layer in model.graph.layers if layer.unmapped] == []
    ran = run_whole(model, host, ())
    seconds = time.process_time() - start
    assert not ran.failure, ran.failure
    got = [model.graph.widened(ran.values[name]) for name in model.graph.outputs.values()]
    expected = onnxruntime.InferenceSession(path).run(None, feeds)
    return model, ran, seconds, min(distance(*pair).cosine for pair in zip(got, expected, strict=True))


def real(*paths):
    host = library()
    for path in paths:
        for dtype in ("float32", "float16"):
            model, ran, seconds, cosine = against_onnxruntime(Path(path), dtype, host)
            plain, dynamic = run_whole(model, host, (), False), run_whole(model, host, (), dynamic=True)
            print(
                f"{path} {dtype} {model.graph.dims}: {seconds:.1f} CPU s, cosine {cosine:.8f}, simulated"
                f" {ran.time_us:.0f} µs, without passes {plain.time_us:.0f},"
                f" dynamic {dynamic.time_us:.0f} ({dynamic.time_us / ran.time_us - 1:+.0%})",
                flush=True,
            )


def fusions():
    """Simulated float16 time of each pattern: without its pass, with it, and with a symbolic first axis."""
    rng = np.random.default_rng(0)

    def w(*shape):
        return (rng.standard_normal(shape) / np.sqrt(np.prod(shape[1:]))).astype(np.float32)

    def conv(net, x, channels=64):
        return net("Conv", x, w(64, channels, 3, 3), pads=[1] * 4)

    image, rows, matrix = [1, 64, 56, 56], [512, 768], w(3072, 768).T.copy()
    step, steps, zero = np.float32(4.5 / 127), np.abs(matrix).max(0) / 127, np.int8(0)

    def w8a8(net):
        x = net("DequantizeLinear", net("QuantizeLinear", "x", step, zero), step, zero)
        net("MatMul", x, net("DequantizeLinear", np.round(matrix / steps).astype(np.int8), steps, axis=1))

    def run(build, shape, passes=True, dynamic=False):
        build(net := Net())
        graph = import_model(net.model(["batch", *shape[1:]]), "pattern", {"batch": shape[0]})
        graph.narrow("float16")
        model = with_inputs(graph, {})
        ran = run_whole(model, library(), (), passes, dynamic=dynamic)
        assert not ran.failure, ran.failure
        return ran, ran.values[next(iter(graph.outputs.values()))], next(iter(model.inputs.values()))

    for name, shape, build in [
        ("conv_bias_relu", image, lambda n: n("Relu", n("Add", conv(n, "x"), w(64, 1, 1)))),
        ("batch_norm_folding", image, lambda n: n("BatchNormalization", conv(n, "x"), *abs(w(4, 64)))),
        ("concat_conv", image, lambda n: conv(n, n("Concat", conv(n, "x"), conv(n, "x"), axis=1), 128)),
        ("layouts", image, lambda n: conv(n, conv(n, "x"))),
        ("weight_layout", image, lambda n: conv(n, "x")),
        ("matmul_bias_gelu", rows, lambda n: n("Gelu", n("Add", n("MatMul", "x", matrix), w(3072)))),
        ("add_relu", image, lambda n: n("Relu", n("Add", "x", w(*image)))),
        ("int8_matmul", rows, w8a8),
    ]:
        on, off, dynamic = (
            run(build, shape, **how)[0].time_us for how in ({}, {"passes": {name: False}}, {"dynamic": True})
        )
        print(
            f"{name:20} {off:7.1f} -> {on:7.1f} µs, {1 - on / off:4.0%} less; dynamic {dynamic / on - 1:+.0%}"
        )
    for name, build in [("float16", lambda n: n("MatMul", "x", matrix)), ("W8A8", w8a8)]:
        ran, y, x = run(build, rows)
        cosine = distance(y.astype(float), x.astype(float) @ matrix).cosine
        print(f"{name:20} {ran.time_us:7.1f} µs, cosine {cosine:.7f}")


if __name__ == "__main__":
    {"real": real, "fusions": fusions}[sys.argv[1]](*sys.argv[2:])
