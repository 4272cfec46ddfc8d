"""Whole models: ONNX's node tests, real models, seeded faults, and what each fusion gains.

    python benchmarks/models.py nodes
    python benchmarks/models.py fusions
    python benchmarks/models.py real MODEL.onnx...
    python benchmarks/models.py faults MODEL.onnx...
    python benchmarks/models.py resnet18 model.safetensors resnet18.onnx

The last writes timm's ResNet-18 as ONNX, with its batch norms unfolded, and needs the safetensors package.
"""

import os
import random
import sys
import time
import warnings
from collections import Counter
from dataclasses import replace
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from cases.errors import SuiteError
from cases.onnx.reading import import_model
from cases.onnx.reading.site import RULES
from farm.host.in_process import InProcess
from farm.libraries.installing import install
from farm.libraries.naming import snapshot_of
from farm.models.distance import distance
from farm.models.reading import read_graph, with_inputs
from farm.models.running import run_whole
from farm.models.stepping import step_through
from farm.settings import Settings


def library(**options):
    return InProcess(install(snapshot_of("opsnn", Settings()), Settings()), options)


def node_test(test, host):
    """passed, unsupported or failed, and why."""
    inputs, due = ([numpy_helper.to_array(x) if isinstance(x, onnx.TensorProto) else x for x in side]
                   for side in test.data_sets[0])  # fmt: skip
    if not all(isinstance(x, np.ndarray | np.generic) for x in (*inputs, *due)):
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
    for name, expected in zip(graph.outputs.values(), map(np.asarray, due), strict=True):
        got, rtol = ran.values[name], 2**-6 if expected.dtype.name == "bfloat16" else test.rtol
        if (got.dtype, got.shape) != (expected.dtype, expected.shape):
            return "failed", f"{got.dtype}{got.shape} for {expected.dtype}{expected.shape}"
        if not np.allclose(got.astype(float), expected.astype(float), rtol, test.atol, equal_nan=True):
            return "failed", str(distance(got, expected))
    return "passed", ""


def nodes():
    """ONNX's tests of single nodes, for the operators that are imported, at ONNX's own tolerances."""
    from onnx.backend.test.case.node import collect_testcases

    with warnings.catch_warnings(action="ignore"):
        tests = [test for test in collect_testcases(None) if len(test.model.graph.node) == 1]
    ours, host = [test for test in tests if test.model.graph.node[0].op_type in RULES], library()
    results = {test.name: node_test(test, host) for test in ours}
    for (status, why), count in Counter(results.values()).most_common():
        example = next(name for name, result in results.items() if result == (status, why))
        print(f"{count:4} {status} {why:.150} ({example})")
    counts = Counter(status for status, _ in results.values())
    print(f"{len(RULES)} operators, {len(ours)} of {len(tests)} tests: {dict(counts)}")


def real(*paths):
    """Each model as one graph on the simulator, against onnxruntime in float32."""
    for path in paths:
        session, due = onnxruntime.InferenceSession(path), None
        for dtype in ("float32", "float16"):
            start = time.process_time()
            model = with_inputs(read_graph(Path(path), {}, dtype), {})
            ran = run_whole(model, library(), ())
            seconds, graph = time.process_time() - start, model.graph
            assert not ran.failure and not any(layer.unmapped for layer in graph.layers), ran.failure
            feeds = {label: model.inputs[name] for label, name in graph.inputs.items()}
            if due is None:
                due, first = session.run(None, feeds)[0], feeds
            else:
                ran = run_whole(with_inputs(graph, first), library(), ())
            got = ran.values[next(iter(graph.outputs.values()))].astype(np.float32)
            plain = run_whole(model, library(), (), passes=False)
            dynamic = run_whole(model, library(dynamic=True), ())
            print(
                f"{path} {dtype} {graph.dims}: {seconds:.1f} CPU s,"
                f" cosine {distance(got, due).cosine:.8f}, simulated"
                f" {ran.time_us:.0f} µs, without passes {plain.time_us:.0f}, dynamic {dynamic.time_us:.0f}",
                flush=True,
            )


def _one_element(y):
    y.flat[y.size // 3] += 0.05 * np.abs(y).max()


def _last_row(y):
    y.reshape(-1)[-min(8, y.size) :] = np.abs(y).max() * 0.5 + 0.01


def _scaled(y):
    y *= 1.002


def _through_bfloat16(y):
    y.view(np.uint32)[...] &= 0xFFFF0000


class Spoilt:
    """A library whose answer to one call is spoilt. The calls before it are answered from a clean run."""

    def __init__(self, answers, at, spoil):
        self.answers, self.at, self.spoil, self.calls, self.host = answers, at, spoil, 0, library()

    def run(self, calls):
        number, self.calls = self.calls, self.calls + 1
        if number == len(self.answers) and self.at is None:
            self.answers += self.host.run(calls)
        if number != self.at:
            return [self.answers[number]]
        y = self.answers[number].outputs[0].copy()
        self.spoil(y)
        return [replace(self.answers[number], outputs=[y])]


def faults(*paths):
    """Ten faults for each model, each in one node drawn at random. The model is cut after that node."""
    draw, found = random.Random(0), Counter()
    for path in paths:
        model, answers = with_inputs(read_graph(Path(path), {}, None), {}), []
        clean = step_through(model, Spoilt(answers, None, None))
        print(
            path,
            "with no fault, blames",
            [step.layer.name for step in clean.steps if step.faulty],
            flush=True,
        )
        layers = [layer for layer in model.graph.layers for _ in layer.nodes]
        reals = [at for at, answer in enumerate(answers) if answer.outputs[0].dtype == np.float32]
        for number, at in enumerate(draw.sample(reals, 10)):
            spoil = (_one_element, _last_row, _scaled, _through_bfloat16)[number % 4]
            cut = replace(model.graph, layers=model.graph.layers[: model.graph.layers.index(layers[at]) + 1])
            steps = step_through(replace(model, graph=cut), Spoilt(answers, at, spoil)).steps
            named = next((step.layer.name for step in steps if step.faulty), None)
            found[named == layers[at].name] += 1
            print(f"  {spoil.__name__} in {layers[at].name}: named {named}", flush=True)
    print(f"right for {found[True]} of {found.total()}")


class Net:
    """Writes a small ONNX model."""

    def __init__(self):
        self.nodes, self.weights = [], []

    def __call__(self, kind, *inputs, **attrs):
        names = []
        for one in inputs:
            if not isinstance(one, str):
                self.weights.append(numpy_helper.from_array(np.asarray(one), f"w{len(self.weights)}"))
            names.append(one if isinstance(one, str) else self.weights[-1].name)
        name = f"{kind}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [name], name, **attrs))
        return name

    def model(self, shape):
        x = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, shape)
        y = helper.make_empty_tensor_value_info(self.nodes[-1].name)
        body = helper.make_graph(self.nodes, "net", [x], [y], self.weights)
        return helper.make_model(body, opset_imports=[helper.make_opsetid("", 20)], ir_version=10)


def resnet18(source, target):
    from safetensors.numpy import load_file

    weights, net = load_file(source), Net()

    def normed_conv(x, conv, norm, stride):
        filters = weights[f"{conv}.weight"]
        y = net("Conv", x, filters, strides=[stride] * 2, pads=[filters.shape[-1] // 2] * 4)
        parts = ("weight", "bias", "running_mean", "running_var")
        return net("BatchNormalization", y, *(weights[f"{norm}.{part}"] for part in parts))

    x = net("Relu", normed_conv("x", "conv1", "bn1", 2))
    x = net("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for block in (f"layer{stage}.{number}" for stage in (1, 2, 3, 4) for number in (0, 1)):
        stride = 2 if f"{block}.downsample.0.weight" in weights else 1
        y = net("Relu", normed_conv(x, f"{block}.conv1", f"{block}.bn1", stride))
        y = normed_conv(y, f"{block}.conv2", f"{block}.bn2", 1)
        if stride == 2:
            x = normed_conv(x, f"{block}.downsample.0", f"{block}.downsample.1", 2)
        x = net("Relu", net("Add", y, x))
    net(
        "Gemm",
        net("Flatten", net("GlobalAveragePool", x)),
        weights["fc.weight"],
        weights["fc.bias"],
        transB=1,
    )
    onnx.save(net.model(["batch", 3, 224, 224]), target)


def fusions():
    """Simulated float16 time of each pattern: without its pass, with it, and with dynamic shapes."""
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

    def run(build, shape, passes=True, **options):
        build(net := Net())
        graph = import_model(net.model(shape), "pattern")
        graph.narrow("float16")
        model = with_inputs(graph, {})
        ran = run_whole(model, library(**options), (), passes)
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
            run(build, shape, *passes, **options)[0].time_us
            for passes, options in [((), {}), (({name: False},), {}), ((), {"dynamic": True})]
        )
        print(
            f"{name:20} {off:7.1f} -> {on:7.1f} µs, {1 - on / off:4.0%} less; dynamic {dynamic / on - 1:+.0%}"
        )
    for name, build in [("float16", lambda n: n("MatMul", "x", matrix)), ("W8A8", w8a8)]:
        ran, y, x = run(build, rows)
        cosine = distance(y.astype(float), x.astype(float) @ matrix).cosine
        print(f"{name:20} {ran.time_us:7.1f} µs, cosine {cosine:.7f}")


if __name__ == "__main__":
    {one.__name__: one for one in (nodes, real, faults, resnet18, fusions)}[sys.argv[1]](*sys.argv[2:])
