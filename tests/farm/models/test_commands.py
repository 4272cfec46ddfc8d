"""`farm coverage` and `farm locate`."""

import sys

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper

import cases
from farm.cli.models import ModelOptions
from farm.history import models
from farm.models.coverage import coverage_of
from farm.models.reading import read_graph, with_inputs
from farm.models.stepping import step_through
from farm.store.database import Store


def chain(net):
    """Its sigmoids differ in size. The sound adapter lacks the rest."""
    first = net("Sigmoid", "x", name="first")
    net("Relu", net("Sigmoid", net("MatMul", first, net.w(8, 5)), name="second"))
    return net.save(["batch", 8])


def test_coverage_counts_occurrences_subgraphs_and_dtypes(net, farm):
    branch = helper.make_graph(
        [helper.make_node("Neg", ["x"], ["inner"])],
        "branch",
        [],
        [helper.make_tensor_value_info("inner", onnx.TensorProto.FLOAT, [3, 3])],
    )
    chosen = net("If", np.True_, then_branch=branch, else_branch=branch)
    foreign = net("Relu", net("Rotate", net("Rotate", chosen, domain="acme"), domain="acme"))
    net("Exp", net("Cast", net("Sum", foreign, "x", "x"), to=onnx.TensorProto.DOUBLE))
    ran = farm("coverage --json", net.save([3, 3]))
    assert ran.status == 1
    assert ran.json["missing"] == {"Rotate": 2, "If": 1, "Cast": 1, "Exp": 1}
    assert ran.json["coverage"] == 4 / 9
    runs = {row["operator"]: row["runs"] for row in ran.json["mapping"]}
    assert [runs[kind] for kind in ("Neg", "Sum", "Exp", "Rotate")] == [
        "native",
        "composed",
        "cpu",
        "missing",
    ]


def test_coverage_is_stored_and_quotes_the_last_test(net, farm, adapter):
    farm("run --op relu --dtype float32 --cases 3 --max-elements 99 --lib", adapter())
    ran = farm("coverage", chain(net).parent, "--lib", adapter())
    assert "3 pass in run 1" in ran.out and "75.0% of 4 nodes" in ran.out
    [stored] = models.of_version(Store.open(), 1)
    assert (stored.nodes, stored.missing) == (4, {"MatMul": 1})


CORE_ONLY = """
import opsnn

CORE = "matmul conv2d add mul div sum amax maximum minimum reshape".split()
CORE += "exp log sqrt erf sigmoid tanh softplus cast remainder index_select".split()

def run(op, inputs, attrs):
    if op not in CORE:
        raise NotImplementedError
    return opsnn.run(op, inputs, attrs)
"""


def test_an_operator_that_the_library_lacks_is_replaced_by_an_equivalent(net, home, tmp_path):
    net("BatchNormalization", "x", *net.w(3, 4), net.w(4) + 2)
    for kind in ("Mish", "HardSwish", "Swish", "Gelu", "Relu", "LeakyRelu", "Neg", "Reciprocal"):
        net(kind, "x")
    net("Gelu", "x", approximate="tanh")
    net("Softmax", "x", axis=1), net("LogSoftmax", "x"), net("Clip", "x", -0.5, 0.25), net("Pow", "x", 3.0)
    net("LayerNormalization", "x", net.w(4, 6), net.w(4, 6), axis=1), net("RMSNormalization", "x", net.w(6))
    (
        net("InstanceNormalization", "x", *net.w(2, 4)),
        net("GroupNormalization", "x", *net.w(2, 4), num_groups=2),
    )
    net("Conv", "x", net.w(6, 2, 3), net.w(6), group=2, strides=[2], pads=[0, 1])
    net("Gather", "x", net("Cast", net("Clip", "x", -2.0, 1.0), to=onnx.TensorProto.INT64))
    x = net("Gemm", net("ReduceMean", "x", [-1], keepdims=0), net.w(5, 4), net.w(5), transB=1)
    net("Gemm", x, net.w(5, 3), net.w(3), alpha=0.5, beta=2.0)
    path = net.save([2, 4, 6], *(node.name for node in net.nodes[:-1]), opset=24)
    (tmp_path / "core.py").write_text(CORE_ONLY)
    model = with_inputs(read_graph(path, {}, None), {})
    with ModelOptions(lib=str(tmp_path / "core.py")).library() as (_, _, host):
        assert {one.layer.kind for one in coverage_of(model.graph, host).placed if one.how != "composed"} == {
            "Cast"
        }
        stepped = step_through(model, host)
    assert {step.status for step in stepped.steps} == {"pass"}
    expected = onnxruntime.InferenceSession(path).run(None, {"x": model.inputs[model.graph.inputs["x"]]})
    for (label, name), array in zip(model.graph.outputs.items(), expected, strict=True):
        np.testing.assert_allclose(stepped.actual[name], array, 1e-5, 1e-5, err_msg=label, strict=True)


def test_coverage_writes_a_suite_at_the_sizes_and_dtype_asked_for(net, farm, tmp_path):
    farm("coverage --dim batch=3 --dtype float16 --suite", tmp_path / "calls.json", chain(net))
    first = cases.load_suite(tmp_path / "calls.json").cases[0]
    assert first.describe() == "sigmoid(float16[3, 8])"
    assert farm("run --json", tmp_path / "calls.json").json["counts"] == {"pass": 4}


def test_seeded_indices_cover_their_table_also_after_a_reshape(net):
    net("Gather", net.w(50, 4), net("Reshape", "x", [-1]))
    model = with_inputs(read_graph(net.save([10, 30], dtype=onnx.TensorProto.INT64), {}, None), {})
    assert 45 < len(np.unique(*model.inputs.values())) <= 50


@pytest.mark.parametrize(
    ("fault", "node"),
    [
        ("pass", None),
        ("y = np.nextafter(y, 2, dtype=y.dtype) * np.float32(1 + 2e-6)", None),
        ("y = y * np.float32(1.001) if x.size == 5 else y", "second"),
        ("y = y * np.float32(1.001 if x.size == 5 else 1 + 3e-6)", "first"),
        ("y.flat[-1] = 0", "first"),
        ("y = y[:, 1:] if x.size == 5 else y", "second"),
        ("if x.size == 5 and op == 'sigmoid': os.abort()", "second"),
    ],
)
def test_locate_names_the_first_faulty_node_and_never_noise(net, farm, adapter, fault, node):
    ran = farm("locate --json", chain(net), "--lib", adapter(fault))
    assert (ran.status, ran.json["node"], ran.json["op"]) == (
        (1, node, "sigmoid") if node else (0, None, None)
    )
    assert ran.json["layers"][1]["status"] == "cpu"


def test_error_that_builds_up_is_blamed_on_no_node(net, farm, adapter):
    x = net("Sigmoid", "x")
    net("Sin", net("Mul", x, 1e8))
    ran = farm("locate --json", net.save([64]), "--lib", adapter("y = np.nextafter(y, 2, dtype=y.dtype)"))
    assert (ran.json["node"], ran.json["cause"]) == (None, "accumulated")
    assert "from Sin2" in ran.json["summary"]


def test_a_faulty_fusion_is_blamed_on_its_pass(net, farm, faulty_opsnn):
    net("Neg", net("Relu", net("Conv", net("Tanh", "x"), net.w(4, 3, 3, 3), name="conv")))
    path, tree = (
        net.save([1, 3, 8, 8]),
        faulty_opsnn("graph/kernels.py", 'relu=activation == "relu"', "relu=False"),
    )
    report = farm("locate --json", path, "--lib", tree).json
    assert (report["cause"], report["pass"], report["node"]) == ("pass", "conv_bias_relu", "conv")
    assert farm("locate --without conv_bias_relu", path, "--lib", tree).status == 0


def test_a_faulty_fusion_is_found_though_later_layers_wash_it_out(net, farm, faulty_opsnn):
    first = net("Relu", net("Conv", "x", net.w(4, 3, 3, 3)))
    second = net("Add", first, net("Conv", first, net.w(4, 4, 3, 3), pads=[1] * 4, name="conv"))
    net("Add", net("Mul", second, 1e-3), 100.0)
    tree = faulty_opsnn("graph/kernels.py", "else y + residual", "else y + residual * 0.95")
    report = farm("locate --json --dtype float16", net.save([1, 3, 8, 8]), "--lib", tree).json
    assert (report["cause"], report["pass"], report["node"]) == ("pass", "conv_bias_relu", "conv")


@pytest.mark.parametrize(("rounding", "cause"), [("", "noise"), (" - 0.5", "pass")])
@pytest.mark.parametrize("step", [0.02, 0.0371], ids=["with ties", "without"])
def test_a_fused_kernel_that_is_a_step_off_is_blamed(net, farm, faulty_opsnn, step, rounding, cause):
    def requantised(x, scale):
        return net("DequantizeLinear", net("QuantizeLinear", x, scale, np.int8(0)), scale, np.int8(0))

    weight = net("DequantizeLinear", (net.w(16, 16) * 3).astype(np.int8), 0.1, np.int8(0))
    requantised(net("MatMul", requantised("x", 0.1), weight), step)
    tree = faulty_opsnn("graph/kernels.py", "y / step,", f"y / step{rounding},")
    assert farm("locate --json", net.save([8, 16]), "--lib", tree).json["cause"] == cause


def test_a_graph_that_writes_to_its_input_is_no_pass(net, farm, adapter):
    whole = "def prepare_graph(graph, signature): return lambda xs: [np.maximum(xs[0], 0, out=xs[0])]"
    net("Relu", "x")
    ran = farm("locate --json", net.save([4, 8]), "--lib", adapter(extra=whole))
    assert (ran.status, "wrote to" in ran.json["summary"]) == (1, True)


def test_an_overflow_of_float16_is_no_pass(net, farm):
    net("Sqrt", net("Mul", net("Mul", net("Abs", "x"), 300.0), 300.0, name="large"))
    path = net.save([64])
    ran = farm("locate --json --dtype float16", path)
    assert (ran.status, ran.json["node"]) == (1, None)
    assert "float16 cannot hold the values of large (Mul)" in ran.json["summary"]
    assert farm("locate", path).status == 0


def test_an_output_of_nothing_but_nan_is_no_pass(net, farm):
    net("ReduceSum", net("Log", "x"))
    ran = farm("locate", net.save([64]))
    assert ran.status == 3 and "--inputs" in ran.out


def test_dynamic_mode_keeps_symbolic_dimensions_from_the_library(net, farm):
    net("Add", "x", net("Conv", "x", net.w(8, 8, 1, 1)))
    path = net.save([1, "channels", 4, 4])
    for mode, skipped in {"static": [], "dynamic": [{"node": "Conv0", "why": "a dynamic shape"}]}.items():
        ran = farm("locate --json --dim channels=8 --mode", mode, path)
        assert (ran.status, ran.json["passes"]["conv_bias_relu"]["skipped"]) == (0, skipped)
    assert "They are channels=32: see --dim" in farm("locate", path).err


def test_the_acceptance_report_marks_fused_and_fallback_nodes(net, farm, tmp_path):
    fused = net("Relu", net("Conv", "x", net.w(4, 3, 3, 3), name="<script>"))
    net("Tanh", net("LRN", fused, size=3))
    ran = farm("locate --dtype float16 --html", tmp_path / "page.html", net.save([1, 3, 8, 8]))
    page = (tmp_path / "page.html").read_text()
    assert ran.status == 0 and "only by rounding. Not checked on the library: 1 of 4 nodes" in ran.out
    assert (page.count('<g class="fused">'), page.count('<g class="cpu">')) == (2, 1)
    assert "<script>" not in page and "to the CPU and back" in page
    [stored] = models.of_version(Store.open(), 1)
    assert stored.facts["Coverage"] == "75.0% of 4 nodes" and "Time saved by the passes" in stored.facts


def test_a_library_that_runs_no_node_gives_no_verdict(net, farm, adapter, monkeypatch):
    net("Exp", "x")
    arguments = "locate", net.save([4]), "--lib", adapter()
    assert farm(*arguments).status == 3
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert "pip install onnxruntime" in farm(*arguments).err


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ("--dim bacth=2", "did you mean 'batch'"),
        ("--dim batch", "NAME=N"),
        ("--mode fixed", "dynamic"),
        ("--dtype int8", "float16"),
        ("--inputs model/m.onnx", "not an .npz file"),
        ("--without conv_relu", "conv_bias_relu"),
    ],
)
def test_bad_options_are_explained(net, farm, arguments, told):
    ran = farm("locate", chain(net), arguments)
    assert ran.status == 2 and told in ran.err


FAULTY_WHOLE = """
import opsnn
def run(op, inputs, attrs):
    return opsnn.run(op, inputs, attrs)
def prepare_graph(graph, signature):
    whole = opsnn.prepare_graph(graph, signature)
    return lambda inputs: [y * np.float32({factor}) ** (y > -1e4) for y in whole(inputs)]
"""


@pytest.mark.parametrize(("factor", "cause"), [(1, "noise"), (1.03, "graph")])
@pytest.mark.parametrize("beside", ["a mask", "quantisation"])
def test_a_wrong_scale_of_the_whole_graph_is_not_hidden(net, farm, adapter, beside, factor, cause):
    if beside == "a mask":
        net("Add", net("Sigmoid", "x"), np.where(np.arange(32) < 30, 0, -3e38).astype(np.float32))
    else:
        steps = net("QuantizeLinear", "x", 0.03, np.int8(0))
        net("MatMul", net("DequantizeLinear", steps, 0.03, np.int8(0)), net.w(32, 16))
    library = adapter(extra=FAULTY_WHOLE.format(factor=factor))
    assert farm("locate --json", net.save([4, 32]), "--lib", library).json["cause"] == cause


def test_an_output_that_cancels_to_zero_is_no_alarm(net, farm):
    normalised = net("LayerNormalization", "x", np.ones(32, np.float32))
    net("ReduceMean", normalised, np.array([1]))
    report = farm("locate --json", net.save([4, 32])).json
    assert report["cause"] == "noise" and report["output"]["cosine"] < 0.99
