"""opsnn's graph passes: each fires, saves time, keeps the result, and says why when it may not fire."""

import math

import numpy as np
import pytest

from farm.models.distance import distance
from farm.models.reading import read_graph, with_inputs
from farm.models.running import run_whole

SHAPE = [2, 8, 6, 16]
ZERO = np.int8(0)


def conv(n, x, channels=8):
    return n("Conv", x, n.w(8, channels, 3, 3), pads=[1] * 4)


def written_out_gelu(n):
    n("Mul", n("Mul", "x", n("Add", n("Erf", n("Div", "x", math.sqrt(2))), 1.0)), 0.5)


def written_out_layer_norm(n):
    centred = n("Sub", "x", n("ReduceMean", "x", [-1]))
    spread = n("Sqrt", n("Add", n("ReduceMean", n("Pow", centred, 2.0), [-1]), 0.01))
    n("Add", n("Mul", n("Div", centred, spread), n.w(16)), n.w(16))


def quantised_product(n):
    x = n("DequantizeLinear", n("QuantizeLinear", "x", 0.03, ZERO), 0.03, ZERO)
    weight = n("DequantizeLinear", (n.w(16, 32) * 127).astype(np.int8), n.w(32) + 2, axis=1)
    n("Add", n("MatMul", x, weight), n.w(32))


PATTERNS = {
    "int8_matmul": quantised_product,
    "constant_folding": lambda n: n("Mul", "x", n("Exp", n.w(6, 16))),
    "gelu_idiom": written_out_gelu,
    "layer_norm_idiom": written_out_layer_norm,
    "batch_norm_folding": lambda n: n("BatchNormalization", conv(n, "x"), *n.w(3, 8), n.w(8) + 2),
    "conv_bias_relu": lambda n: n("Relu", n("Add", conv(n, "x"), n.w(8, 1, 1))),
    "concat_conv": lambda n: n("Relu", conv(n, n("Concat", conv(n, "x"), conv(n, "x"), axis=1), 16)),
    "matmul_bias_gelu": lambda n: n("Gelu", n("Add", n.w(32), n("MatMul", "x", n.w(16, 32)))),
    "add_relu": lambda n: n("Relu", n("Add", "x", n.w(16))),
    "weight_layout": lambda n: conv(n, "x"),
    "views": lambda n: n("Exp", n("Flatten", "x")),
    "layouts": lambda n: n("Exp", n("Transpose", n("Transpose", "x", perm=[0, 2, 3, 1]), perm=[0, 3, 1, 2])),
}


def with_and_without(path, host, name, **options):
    model = with_inputs(read_graph(path, {}, None), {})
    on, off = (run_whole(model, host, (), passes, **options) for passes in (True, {name: False}))
    assert not (on.failure or off.failure) and name not in off.passes
    for output in model.graph.outputs.values():
        assert distance(on.values[output], off.values[output]).relative_error < 1e-5
    return on, off


@pytest.mark.parametrize("name", PATTERNS)
def test_a_pass_keeps_the_result_and_saves_time(net, library, name):
    PATTERNS[name](net)
    on, off = with_and_without(net.save(SHAPE), library(), name)
    assert list(on.passes) == list(PATTERNS)
    assert on.passes[name].applied and on.time_us < off.time_us


def test_a_result_that_is_needed_elsewhere_is_not_fused_away(net, library):
    net("Relu", inner := conv(net, "x"))
    on, _ = with_and_without(net.save(SHAPE, inner), library(), "conv_bias_relu")
    why = "a result inside the pattern is needed elsewhere"
    assert on.passes["conv_bias_relu"].model_dump() == {
        "applied": [],
        "skipped": [{"node": inner, "why": why}],
    }


@pytest.mark.parametrize("name", PATTERNS)
def test_a_pass_fires_with_symbolic_dimensions_too(net, library, name):
    PATTERNS[name](net)
    on, _ = with_and_without(net.save(["batch", *SHAPE[1:]]), library(), name, dynamic=True)
    assert on.passes[name].applied


def test_a_residual_is_fused_where_its_shape_is_the_same_in_every_call(net, library):
    x = net("Relu", net("Add", "x", conv(net, "x")))
    shortcut = net("Conv", x, net.w(8, 8, 1, 1), strides=[2, 2])
    net("Add", shortcut, net("Conv", x, net.w(8, 8, 3, 3), strides=[2, 2], pads=[1] * 4))
    on, _ = with_and_without(net.save(["n", 8, "h", "w"]), library(), "conv_bias_relu", dynamic=True)
    assert on.passes["conv_bias_relu"].applied == [["Conv0", "Add1", "Relu2"], ["Conv3", "Add5"]]


def test_a_residual_whose_shape_agrees_only_by_chance_is_not_fused(net, library):
    """Halving 32 gives 16 with or without the padding, but halving 33 does not."""
    shortcut = net("Conv", "x", net.w(8, 8, 2, 2), strides=[2, 2])
    net("Add", shortcut, net("Conv", "x", net.w(8, 8, 3, 3), strides=[2, 2], pads=[1] * 4))
    path = net.save([1, 8, "h", 4])
    static, _ = with_and_without(path, library(), "conv_bias_relu")
    assert static.passes["conv_bias_relu"].applied
    dynamic, _ = with_and_without(path, library(), "conv_bias_relu", dynamic=True)
    assert dynamic.passes["conv_bias_relu"].applied == []
    assert {one.why for one in dynamic.passes["conv_bias_relu"].skipped} == {"a dynamic shape"}


def test_a_vector_along_the_width_is_not_taken_for_a_bias(net, library):
    net("Add", conv(net, "x"), net.w(8))
    on, _ = with_and_without(net.save([1, 8, 8, 8]), library(), "conv_bias_relu")
    assert on.passes["conv_bias_relu"].applied == []


def test_a_quantised_model_can_be_narrowed(net, farm):
    quantised_product(net)
    report = farm("locate --json --dtype float16", net.save(SHAPE)).json
    assert report["cause"] == "noise" and report["passes"]["int8_matmul"]["applied"]


def test_a_convolution_is_not_its_own_residual(net, library):
    y = conv(net, "x")
    net("Add", net("Add", y, net.w(8, 1, 1)), y)
    with_and_without(net.save(SHAPE), library(), "conv_bias_relu")
