"""Imported graphs are run on opsnn and compared with onnxruntime's run of the file."""

import numpy as np
import onnx
import onnxruntime
import pytest

import cases
from cases import SuiteError
from farm.models.reading import read_graph, with_inputs
from farm.models.running import run_whole

SHAPE = [2, 4, 6, 6]
END = np.iinfo(np.int64)


def dynamically_quantised(n):
    rows = n("DynamicQuantizeLinear", "x")
    n.nodes[-1].output.extend(["scale", "zero"])
    sums = n(
        "MatMulInteger", rows, (n.w(6, 5) * 60 + 64).astype(np.uint8), "zero", np.uint8([1, 9, 70, 0, 3])
    )
    n("Mul", n("Cast", sums, to=onnx.TensorProto.FLOAT), "scale")


FORMS = {
    "shape arithmetic": lambda n: n(
        "Reshape", "x", n("Concat", n("Slice", n("Shape", "x"), [0], [1]), [-1], axis=0)
    ),
    "backward slice": lambda n: n("Slice", "x", [-2, 1], [END.min, END.max], [3, 1], [-2, 2]),
    "negative indices": lambda n: n("Gather", "x", [[-1, 0], [2, -3]], axis=2),
    "computed indices": lambda n: n("Gather", "x", n("ArgMax", "x", axis=1, keepdims=0), axis=2),
    "uneven padding": lambda n: n(
        "Conv", "x", n.w(6, 2, 2, 3), auto_pad="SAME_LOWER", group=2, strides=[1, 2]
    ),
    "pooling": lambda n: n("AveragePool", "x", kernel_shape=[3, 3], pads=[1] * 4, strides=[2, 2]),
    "gemm": lambda n: n("Gemm", n("Flatten", "x"), n.w(2, 3), n.w(1, 3), transA=1, alpha=0.5),
    "reflection": lambda n: n("Pad", "x", [0, 0, 1, 2, 0, 0, 2, 0], mode="reflect"),
    "upsampling": lambda n: n("Resize", "x", "", np.float32([1, 1, 2, 3])),
    "cubic resizing": lambda n: n("Resize", "x", "", np.float32([1, 1, 1.7, 0.5]), mode="cubic"),
    "nearest resizing": lambda n: n("Resize", "x", "", "", [2, 4, 11, 4], nearest_mode="ceil"),
    "transposed, same size": lambda n: n(
        "ConvTranspose", "x", n.w(4, 2, 3, 3), auto_pad="SAME_UPPER", strides=[2, 2]
    ),
    "einsum": lambda n: n("Einsum", "x", n.w(1, 4, 6, 5), equation="...ij,...jk"),
    "sums from the end": lambda n: n("CumSum", "x", np.int64(-2), reverse=1, exclusive=1),
    "dynamic quantisation": dynamically_quantised,
    "depth to space": lambda n: n("DepthToSpace", "x", blocksize=2),
    "default attributes": lambda n: n("Selu", n("HardSigmoid", n("LeakyRelu", "x"))),
    "norm": lambda n: n("LayerNormalization", "x", n.w(6, 6), axis=2),
    "reduction": lambda n: n("ReduceL2", n("Mean", "x", n.w(6), "x"), [1, -1], keepdims=0),
}


def agrees_with_onnxruntime(path, library):
    model = with_inputs(read_graph(path, {}, None), {})
    assert [layer.unmapped for layer in model.graph.layers if layer.unmapped] == []
    ran = run_whole(model, library(), ())
    [expected] = onnxruntime.InferenceSession(path).run(None, {"x": model.inputs[model.graph.inputs["x"]]})
    assert not ran.failure
    [output] = model.graph.outputs.values()
    np.testing.assert_allclose(ran.values[output], expected, rtol=1e-5, atol=1e-5, strict=True)


@pytest.mark.parametrize("form", FORMS)
def test_an_imported_graph_computes_what_the_file_does(net, library, form):
    FORMS[form](net)
    agrees_with_onnxruntime(net.save(SHAPE), library)


def test_an_older_opset_keeps_its_own_meaning(net, library):
    net("Softmax", net("Unsqueeze", "x", axes=[0]), axis=2)
    agrees_with_onnxruntime(net.save(SHAPE, opset=11), library)


def test_an_attribute_that_no_rule_reads_is_never_ignored(net):
    net("Resize", "x", "", "", [2, 4, 3, 3], keep_aspect_ratio_policy="not_larger")
    [layer] = read_graph(net.save(SHAPE), {}, None).layers
    assert "keep_aspect_ratio_policy" in layer.unmapped and not layer.nodes


def test_symbolic_dimensions_come_from_inputs_then_options_then_defaults(net):
    net("Relu", "x")
    path = net.save(["batch", "length", 3])
    assert read_graph(path, {}, None).dims == {"batch": 1, "length": 32}
    assert read_graph(path, {"length": 7}, None).dims == {"batch": 1, "length": 7}
    assert read_graph(path, {}, None, {"x": np.zeros((5, 2, 3))}).dims == {"batch": 5, "length": 2}
    with pytest.raises(SuiteError, match=r"must have the shape \[5, 2, 3\]"):
        read_graph(path, {}, None, {"x": np.zeros((5, 2, 4))})


def test_a_file_cut_anywhere_is_refused(net):
    net("Add", "x", net.w(3))
    path = net.save([3])
    content = path.read_bytes()
    unused = [onnx.helper.make_opsetid(domain, 1) for domain in ("com.microsoft", "acme")]
    last_opset = sum(len(one.SerializeToString()) + 2 for one in unused)
    for bad in [b"name: a suite", *(content[:size] for size in range(len(content) - last_opset))]:
        path.write_bytes(bad)
        with pytest.raises(SuiteError, match=r"m\.onnx: not an ONNX model, or one cut short"):
            read_graph(path, {}, None)


def test_external_weights_are_read_only_from_the_models_folder(net, tmp_path):
    net("Add", "x", weight := net.w(300))
    path = net.save([300], save_as_external_data=True, location="weights", size_threshold=0)
    np.testing.assert_array_equal(*read_graph(path, {}, None).constants.values(), weight)
    (outside := tmp_path / "outside").write_bytes(weight.tobytes())
    (path.parent / "link").symlink_to(outside)
    (path.parent / "up").symlink_to(tmp_path)
    (path.parent / "short").write_bytes(b"1234")
    model = onnx.load(path, load_external_data=False)
    refusals = dict.fromkeys(["../outside", str(outside), "link", "up/outside"], "outside the model's folder")
    for location, told in (refusals | {"gone": "missing", "short": "w0"}).items():
        model.graph.initializer[0].external_data[0].value = location
        path.write_bytes(model.SerializeToString())
        with pytest.raises(SuiteError, match=told):
            read_graph(path, {}, None)
    with pytest.raises(SuiteError, match="must be read from its folder"):
        cases.parse_suite(path.read_bytes(), "upload.onnx")


def test_a_model_is_a_suite_of_its_distinct_calls(net, farm):
    net("Det", net("Relu", net("Relu", net("MatMul", "x", net.w(40, 3)))))
    path = net.save([3, 40])
    assert [case.op for case in cases.load_suite(path).cases] == ["matmul", "relu", "Det"]
    assert farm("run --json", path).json["counts"] == {"pass": 2, "unsupported": 1}


def test_a_tensor_past_the_limit_is_refused_by_its_node(net):
    net("Expand", "x", [2**20, 2**20, 1], name="huge")
    with pytest.raises(SuiteError, match="the node 'huge' has the shape"):
        read_graph(net.save([3]), {}, None)
