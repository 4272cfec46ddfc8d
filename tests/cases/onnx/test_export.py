import onnx
import pytest

from cases import Generation, specs
from cases.onnx import model_for
from cases.onnx.forms import FORMS
from cases.onnx.pairs import PAIRS

MAPPED = sorted({*FORMS, *(pair.op for pair in PAIRS)})


def model(op, *signature, **attrs):
    return onnx.load_from_string(model_for(op, signature, attrs).content)


def test_only_operators_that_exist_are_mapped():
    assert set(MAPPED) <= set(specs())


@pytest.mark.parametrize("op", MAPPED)
def test_onnx_itself_accepts_the_model_and_infers_our_dtypes(op):
    built = 0
    for case in Generation(op, seed=5, count=40, max_elements=300).cases():
        try:
            graph = onnx.load_from_string(model_for(op, case.signature(), case.attrs).content)
        except NotImplementedError:
            continue
        built += 1
        onnx.shape_inference.infer_shapes(graph, check_type=True, strict_mode=True)
        codes = [output.type.tensor_type.elem_type for output in graph.graph.output]
        dtypes = [onnx.helper.tensor_dtype_to_np_dtype(code).name for code in codes]
        assert dtypes == [output.dtype for output in case.inferred[0]], case.describe()
    assert built


def test_a_model_is_as_old_as_its_nodes_allow():
    plain = model("relu", ("float16", (2,)))
    assert (plain.opset_import[0].version, plain.ir_version) == (19, 9)  # what onnxruntime 1.17 reads
    assert model("gelu", ("float32", (2,))).opset_import[0].version == 20


def test_open_dimensions_are_symbolic_and_unrelated():
    inputs = model("add", ("float32", (None, 3)), ("float32", (None, None))).graph.input
    dims = [dim.dim_param or dim.dim_value for x in inputs for dim in x.type.tensor_type.shape.dim]
    assert dims[1] == 3 and len({dim for dim in dims if isinstance(dim, str)}) == 3


def test_the_runtime_gets_the_call_as_it_is():
    (clip,) = model("clamp", ("float16", (2,)), min=-1.0).graph.node
    assert (clip.op_type, len(clip.input)) == ("Clip", 2)
    (axes,) = model("sum", ("float32", (2, 0)), dim=-1).graph.initializer
    assert onnx.numpy_helper.to_array(axes).tolist() == [-1]


@pytest.mark.parametrize(
    ("op", "tensor", "attrs", "reason"),
    [
        ("swiglu", ("float32", (2,)), {}, "no swiglu"),
        ("relu", ("uint8", (2,)), {}, "Relu of uint8"),
        ("leaky_relu", ("float64", (2,)), {"negative_slope": 0.01}, "rounded to float32"),
        ("elu", ("float32", (2,)), {"scale": 2.0}, "these attributes"),
        ("log_softmax", ("float16", (2,)), {"dim": 0, "dtype": "float32"}, "with dtype"),
        ("mean", ("float32", (0,)), {}, "empty"),
    ],
)
def test_what_onnx_cannot_say_exactly_is_turned_down(op, tensor, attrs, reason):
    with pytest.raises(NotImplementedError, match=reason):
        model_for(op, [tensor], attrs)
