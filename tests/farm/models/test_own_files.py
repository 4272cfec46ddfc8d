"""`farm locate` and `farm coverage` on runtimes that take a model's own file."""

import numpy as np
import onnx
import pytest

# onnxruntime, with an optimiser of its own that takes a Neg after a Tanh for an Abs.
RUNTIME = """
import onnx, onnxruntime

switches = {}

def configure(options):
    switches.clear()
    switches.update(options["passes"] if isinstance(options.get("passes"), dict) else {})

def last_report():
    return {"passes": {name: {} for name in ("first", "tanh_neg", "last") if switches.get(name, True)}}

def load_onnx(model):
    model = onnx.load_from_string(model)
    tanhs = {node.output[0] for node in model.graph.node if node.op_type == "Tanh"}
    for node in model.graph.node:
        if node.op_type == "Neg" and node.input[0] in tanhs and switches.get("tanh_neg", True):
            node.op_type = "Abs"
    session = onnxruntime.InferenceSession(model.SerializeToString())
    return lambda inputs: session.run(None, inputs)
"""


@pytest.fixture
def runtime(tmp_path):
    (tmp_path / "runtime.py").write_text(RUNTIME)
    return tmp_path / "runtime.py"


def test_the_pass_and_the_smallest_subgraph_are_named_and_saved(net, farm, runtime, tmp_path):
    net("Sin", net("Add", net("Neg", net("Tanh", net("Cos", "x"), name="a"), name="b"), "x"))
    ran = farm("locate --json", net.save([8]), "--lib", runtime, "--subgraph", part := tmp_path / "part.onnx")
    assert (ran.status, ran.json["pass"], ran.json["subgraph"]) == (1, "tanh_neg", ["a", "b"])
    assert farm("locate", part, "--inputs", part.with_suffix(".npz"), "--lib", runtime).status == 1


def test_a_fault_that_later_layers_wash_out_is_found(net, farm, runtime):
    y = net("Neg", net("Tanh", "x", name="a"), name="b")
    for _ in range(70):
        y = net("Sin", y)
    net("Add", net("Mul", y, 1e-6), 100.0)
    assert farm("locate --json", net.save([8]), "--lib", runtime).json["subgraph"] == ["a", "b"]


def test_onnxruntime_reports_its_levels_and_passes(net, farm):
    net("Relu", net("FastGelu", "x", domain="com.microsoft"))
    path = net.save([2, 8])
    report = farm("locate --json --lib onnxruntime --without ConstantFolding", path).json
    assert (report["cause"], report["ran_whole"], report["checked"]) == ("noise", True, 1)
    assert {"ORT_ENABLE_BASIC", "ConvBNFusion", "ReshapeFusion"} <= report["passes"].keys()
    assert "ConstantFolding" not in report["passes"]
    assert farm("locate --lib onnxruntime --without ConstantFoulding", path).status == 2


def test_the_verdict_says_if_the_whole_graph_was_not_run(net, farm, adapter):
    net("Relu", "x")
    assert "The whole graph was not run" in farm("locate --json", net.save([4]), "--lib", adapter()).out


@pytest.mark.parametrize("lib", ["opsnn", "onnxruntime"])
def test_nodes_after_a_run_time_shape_a_sequence_and_a_random_node_are_checked(net, farm, lib):
    found = net("Cast", net("NonZero", net("Relu", "x")), to=onnx.TensorProto.FLOAT)
    row = net("SequenceAt", net("SplitToSequence", found), np.int64(1))
    count = net("Cast", net("Ceil", net("ReduceMax", row, keepdims=0)), to=onnx.TensorProto.INT64)
    ramp = net("Cast", net("Range", np.int64(-2), count, np.int64(1)), to=onnx.TensorProto.FLOAT)
    net("Tanh", net("Add", ramp, net("RandomNormalLike", ramp)))
    report = farm("locate --json", net.save([3, 8]), "--lib", lib).json
    assert (report["cause"], report["ran_whole"]) == ("noise", True)
    assert [one["onnx_op"] for one in report["layers"] if one["status"] != "pass"] == ["RandomNormalLike"]


@pytest.mark.parametrize("lib", ["opsnn", "onnxruntime"])
def test_a_size_that_does_not_fit_blames_no_library(net, farm, lib):
    net("GatherND", "x", np.array([[0, 40], [0, 1]]))
    path = net.save([1, "total"])
    ran = farm("locate", path, "--lib", lib)
    assert ran.status == 2 and "total=32" in ran.err
    assert farm("coverage", path, "--lib", lib).status == 0


def test_a_model_too_large_for_memory_gets_a_message(net, farm, monkeypatch):
    monkeypatch.setenv("NPU_FARM_MEMORY_GB", "2")
    net("Relu", "x")
    ran = farm("locate", net.save([2**14, 2**14]))
    assert ran.status == 2 and "too large" in ran.err


def test_a_bad_file_does_not_stop_a_folder_and_an_old_opset_is_read(net, farm):
    net("Clip", "x", min=0.0, max=1.0)
    folder = net.save([4], opset=9).parent
    (folder / "bad.onnx").write_text("no model")
    ran = farm("coverage --json", folder)
    assert (ran.status, ran.json["coverage"], len(ran.json["unreadable"])) == (2, 1, 1)


def test_a_node_that_a_default_size_does_not_fit_is_not_missing(net, farm):
    net("MatMul", "x", net.w(8, 3))
    ran = farm("coverage", net.save([1, "width"]))
    assert ran.status == 2 and "width=32" in ran.err


def test_a_loop_that_gives_a_sequence_is_followed_by_checked_nodes(net, farm):
    kinds, helper = onnx.TensorProto, onnx.helper
    count, go = (helper.make_tensor_value_info(*one, []) for one in (("i", kinds.INT64), ("go", kinds.BOOL)))
    before, after = (helper.make_tensor_sequence_value_info(name, kinds.FLOAT, None) for name in "ab")
    body = helper.make_graph(
        [helper.make_node("SequenceInsert", ["a", "x"], ["b"])], "body", [count, go, before], [go, after]
    )
    rows = net("Loop", np.int64(3), np.True_, net("SequenceEmpty"), body=body)
    net("Tanh", net("ConcatFromSequence", rows, axis=0))
    path = net.save([4])
    report = farm("locate --json --lib onnxruntime", path).json
    assert [one["status"] for one in report["layers"]] == ["cpu", "pass", "pass"]
    assert farm("coverage --lib onnxruntime", path).status == 0


def test_a_quantised_model_that_magnifies_last_bits_blames_no_library(net, farm, adapter):
    chaotic = net("Sin", net("Mul", net("Sigmoid", "x"), 1e8))
    net("DequantizeLinear", net("QuantizeLinear", chaotic, 0.01, np.int8(0)), 0.01, np.int8(0))
    ran = farm("locate --json", net.save([64]), "--lib", adapter("y = np.nextafter(y, 2, dtype=y.dtype)"))
    assert ran.status == 0 and "magnifies last bits" in ran.json["summary"]


def test_a_setting_that_shapes_follow_from_is_near_one(net, farm):
    frames = net("Cast", net("Div", 8.0, "speed"), to=onnx.TensorProto.INT64)
    net("Tanh", net("Tile", "x", frames))
    model = net.model([8])
    model.graph.input.append(onnx.helper.make_tensor_value_info("speed", onnx.TensorProto.FLOAT, [1]))
    onnx.save(model, path := net.save([8]))
    assert [farm("locate --seed", seed, path).status for seed in range(4)] == [0] * 4


@pytest.mark.parametrize(
    "node",
    [
        lambda n: n("Gather", "x", np.array([40]), axis=1),
        lambda n: n("GatherElements", "x", n("Cast", n("Mul", "x", 99.0), to=onnx.TensorProto.INT64), axis=1),
        lambda n: n("ScatterND", "x", np.array([[0, 40]]), n.w(1), reduction="mul"),
        lambda n: n("Add", "x", np.ones(1)),
    ],
)
def test_an_illegal_node_blames_no_runtime(net, farm, node):
    node(net)
    assert farm("locate --lib onnxruntime", net.save([1, "total"])).status == 2


@pytest.mark.parametrize("kind", [onnx.TensorProto.STRING, onnx.TensorProto.FLOAT8E4M3FN])
def test_nodes_beside_values_that_the_farm_cannot_hold_are_checked(net, farm, kind):
    net("Cast", net("Tanh", net("Cast", net("Cast", net("Round", "x"), to=kind), to=1)), to=kind)
    report = farm("locate --json --lib onnxruntime", net.save([8])).json
    assert (report["cause"], report["ran_whole"], report["checked"]) == ("noise", True, 2 / 5)


def test_dropout_in_training_is_no_drift(net, farm):
    net("Tanh", net("Dropout", "x", 0.5, np.True_))
    assert farm("locate --lib onnxruntime", net.save([64])).status == 0


def test_a_runtime_runs_its_own_operator_and_the_nodes_after_it_are_checked(net, farm, runtime):
    own = '        if node.domain:\n            node.domain, node.op_type = "", "Cos"\n'
    runtime.write_text(RUNTIME.replace("    session =", own + "    session ="))
    net("Neg", net("Tanh", net("Mystery", "x", domain="acme"), name="a"), name="b")
    assert farm("locate --json", net.save([8]), "--lib", runtime).json["subgraph"] == ["a", "b"]


def test_a_fault_that_a_decision_hides_is_found(net, farm, runtime):
    net("Greater", net("Neg", net("Tanh", "x", name="a"), name="b"), 5.0)
    assert farm("locate --json", net.save([8]), "--lib", runtime).json["subgraph"] == ["a", "b"]


def test_the_pass_is_named_in_which_the_runtime_fails_to_load(net, farm):
    net("Clip", net("Relu", "x"), np.array(-1.0), np.array(1.0))
    report = farm("locate --json --lib onnxruntime", net.save([4], dtype=onnx.TensorProto.DOUBLE)).json
    assert report["pass"] == "FuseReluClip"
