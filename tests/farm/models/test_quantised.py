"""Faults of an optimiser in quantised models, whose noise could hide them."""

import numpy as np
import pytest

# onnxruntime without its optimiser, and with a pass that spoils the first product by a dequantised weight.
RUNTIME = """
import numpy as np, onnx, onnxruntime
from onnx import helper, numpy_helper

def load_onnx(model):
    graph = (model := onnx.load_from_string(model)).graph
    if {"weight", "product", "steps"} <= {node.name for node in graph.node}:
        at, node = next(one for one in enumerate(graph.node) if one[1].name == "product")
        node.output[0] = "right"
        graph.node.insert(at + 1, helper.make_node("%s", ["right", "off"], ["product"]))
        graph.initializer.append(numpy_helper.from_array(np.float32(%s), "off"))
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return lambda inputs: session.run(None, inputs)
"""
STEP, ZERO = 0.05, np.uint8(128)


def requantised(net, x, name="", step=STEP, zero=ZERO):
    return net("DequantizeLinear", net("QuantizeLinear", x, step, zero, name=name), step, zero)


def chaotic(net, x, count):
    for _ in range(count):
        x = requantised(net, net("Sin", net("Mul", net("Sigmoid", x), 1e8)))
    return x


@pytest.mark.parametrize(
    ("fault", "subgraph"),
    [
        (("Sub", STEP / 2), ["weight", "product", "steps"]),  # cuts off, in place of rounding
        (("Add", STEP), ["weight", "product", "steps"]),  # another zero point
        (("Mul", 1.02), ["weight", "product", "steps"]),
        (("Add", STEP / 8), []),  # a rounded bias
    ],
)
def test_a_fault_of_a_step_is_found_in_a_model_that_magnifies_last_bits(net, farm, tmp_path, fault, subgraph):
    (runtime := tmp_path / "runtime.py").write_text(RUNTIME % fault)
    weight = net("DequantizeLinear", (net.w(32, 32) * 127).astype(np.int8), 0.004, name="weight")
    chaotic(net, requantised(net, net("MatMul", chaotic(net, "x", 14), weight, name="product"), "steps"), 2)
    ran = farm("locate --json", net.save([8, 32]), "--lib", runtime)
    assert ran.status == bool(subgraph)
    assert [name for name in ran.json["subgraph"] or () if name.islower()] == subgraph


def test_a_runtime_may_quantise_the_other_factor_of_a_product(net, farm):
    weight = net("DequantizeLinear", (net.w(64, 64) * 127).astype(np.int8), np.full(64, 0.005, np.float32))
    net("Tanh", net("MatMul", net("Tanh", "x"), weight))
    assert farm("locate --lib onnxruntime", net.save([4, 64], opset=21)).status == 0


def test_a_fused_kernel_may_be_a_step_off(net, farm):
    shares = requantised(net, net("Softmax", requantised(net, "x")), step=1 / 400.9, zero=np.uint8(0))
    net("Sin", net("Mul", shares, 100.0))
    assert farm("locate --lib onnxruntime", net.save([64, 12])).status == 0
