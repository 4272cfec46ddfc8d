"""From a case to an operator's own call. Nothing is compiled here."""

import pytest

from ascendc.project.codes import DTYPE_CODES
from ascendc.project.definition import Attribute, AttributeKind, Definition, Parameter
from cases import Case, Tensor
from farm.ascendc.operators import Operator
from farm.errors import UsageError
from farm.project.ascendc import OperatorSettings


def parameter(text):
    """`gamma?` is optional, `x[]` a list, and `rstd:float32` has that dtype in both variants."""
    name, _, dtype = text.partition(":")
    dtypes = [DTYPE_CODES[dtype or one] for one in ("float16", "float32")]
    return Parameter(
        name.rstrip("?[]"), "?" in name, "[" in name, dtypes, [], False, False, "", False, False, []
    )


def operator(name, x, y="y", declared=(), **settings):
    sides = ([parameter(text) for text in side.split()] for side in (x, y))
    attributes = [Attribute(key, AttributeKind(kind), default) for key, kind, default in declared]
    definition = Definition(name, *sides, attributes, {}, True, frozenset())
    return Operator(name, name, OperatorSettings(**settings), definition)


def bound(*arguments, **settings):
    found = operator(*arguments, **settings)
    return found.binding(found.ops[0])


def floats(*shapes, dtype="float32"):
    return tuple(None if shape is None else Tensor(dtype, shape) for shape in shapes)


def sources(call):
    return [one.get("source") for one in call["inputs"]]


@pytest.mark.parametrize(
    ("name", "inputs", "op"),
    [
        ("SoftmaxCustom", "x", "softmax"),
        ("SoftmaxV2", "x", "softmax"),
        ("HardSwishGradV3", "dy x", "hardswish_backward"),
        ("ReduceSumCustom", "x", "sum"),
        ("ForeachAddScalar", "x[] scalar", "foreach_add"),
        ("SomethingNew", "x", None),
    ],
)
def test_an_operator_is_bound_by_its_name(name, inputs, op):
    assert operator(name, inputs, "y[]" if "[" in inputs else "y").ops[:1] == [op] * bool(op)


def test_a_convolution_gets_its_attributes_for_every_axis():
    lists = [(name, "list_int", None) for name in ("strides", "pads", "dilations")]
    declared = [*lists, ("groups", "int", 1), ("data_format", "string", "NDHWC")]
    case = Case(
        "conv3d", floats((1, 4, 5, 6, 7), (2, 2, 1, 2, 3)), {"stride": 2, "padding": [0, 1, 2], "groups": 2}
    )
    call = bound("Conv3DV2", "x filter bias?", declared=declared).call(case)
    assert call["attrs"] == [[1, 1, 2, 2, 2], [0, 0, 1, 1, 2, 2], [1, 1, 1, 1, 1], 2, "NCDHW"]


def test_a_name_of_cann_means_what_it_means_there():
    assert bound("Gelu", "x").fixed == {"approximate": "tanh"}
    assert bound("GeluCustom", "x").fixed == {"approximate": "none"}
    call = bound("SigmoidGrad", "a b").call(Case("sigmoid_backward", floats((3,), (3,))))
    assert sources(call) == [1, 0]


@pytest.mark.parametrize(
    ("name", "inputs", "expected"),
    [
        ("ReluGradCustom", "a b", [0, 1]),
        ("ReluGradCustom", "x y", [1, 0]),
        ("ReluGradCustom", "features gradients", [1, 0]),
        ("SigmoidGrad", "dy y", [0, 1]),
        ("SiluGradCustom", "x g", [1, 0]),
    ],
)
def test_names_tell_which_input_is_the_gradient(name, inputs, expected):
    binding = bound(name, inputs, "z")
    assert sources(binding.call(Case(binding.spec.name, floats((3,), (3,)), binding.fixed))) == expected


def test_attributes_go_by_name_and_take_the_operators_type():
    attrs = [("axes", "list_int", [-1]), ("mode", "int", 7)]
    call = bound("SoftmaxCustom", "x", declared=attrs).call(Case("softmax", floats((2, 3)), {"dim": 0}))
    assert call["attrs"] == [[0], 7]


@pytest.mark.parametrize(
    ("switch", "values", "expected"),
    [
        ("additional_output", {}, True),
        ("output_rstd", {}, True),
        ("output_rstd", {"output_rstd": False}, False),
        ("output_transposed", {}, False),
    ],
)
def test_a_switch_that_asks_for_an_output_is_on(switch, values, expected):
    binding = bound("RmsNorm", "x gamma", "y rstd:float32", [(switch, "bool", False)], values=values)
    case = Case(binding.spec.name, floats((4, 8), (8,)), {"normalized_shape": [8], **binding.fixed})
    assert binding.call(case)["attrs"] == [expected]


@pytest.mark.parametrize("name", ["SmoothL1Loss", "SmoothL1LossV2", "MseLossCustom"])
def test_a_loss_without_a_reduction_is_not_taken_for_a_mean(name):
    assert operator(name, "x target").problem.endswith("'s reduction")
    assert bound(name, "x target", fixed={"reduction": "none"}).fixed["reduction"] == "none"


def test_a_convention_of_cann_is_that_of_the_910b():
    binding = bound("BatchNormV3", "x weight bias mean var", "y mean var save_mean save_rstd")
    assert binding.fixed["saves_variance"] is True


def test_an_asymmetric_quantiser_is_not_judged_as_a_symmetric_one():
    case = Case("dynamic_quant", floats((2, 8)))
    assert bound("DynamicQuantCustom", "x", "y:int8 scale:float32 top:float32").call(case)
    with pytest.raises(NotImplementedError, match="asymmetric"):
        bound("DynamicQuantCustom", "x", "y:int8 scale:float32 zero_point:float32").call(case)


def test_a_loss_over_classes_gets_only_rows_unless_it_takes_more():
    case = Case("nll_loss", (Tensor("float32", (2, 3, 4)), Tensor("int32", (2, 4), range=(0, 2))))
    declared = [("reduction", "string", "mean")]
    with pytest.raises(NotImplementedError, match="only as"):
        bound("NllLossCustom", "x target:int32", declared=declared).call(case)
    assert bound("NllLossCustom", "x target:int32", declared=declared, takes=["spatial"]).call(case)


def test_without_dim_only_the_last_axis_is_given():
    binding = bound("SoftmaxCustom", "x")
    assert binding.call(Case("softmax", floats((2, 3)), {"dim": 1}))["attrs"] == []
    with pytest.raises(NotImplementedError, match="only the last axis"):
        binding.call(Case("softmax", floats((2, 3)), {"dim": 0}))


def test_inputs_may_be_broadcast_above_the_kernel_unless_it_says_that_it_does_so():
    case = Case("add", floats((2, 3), ()))
    call = bound("AddCustom", "x y", "z").call(case)
    assert ([one["tensors"][0][1] for one in call["inputs"]], call["broadcast_to"]) == (
        [(2, 3), (1,)],
        (2, 3),
    )
    assert "broadcast_to" not in bound("AddCustom", "x y", "z", takes=["broadcasting"]).call(case)


def test_an_operator_with_more_outputs_also_stands_for_the_plain_one():
    found = operator("RmsNorm", "x gamma", "y rstd:float32", [("epsilon", "float", 1e-6)])
    assert (found.ops_to_test(None), found.ops_to_test(["rms_norm"])) == (
        ["rms_norm_with_rstd"],
        ["rms_norm"],
    )


@pytest.mark.parametrize(
    ("case", "reason"),
    [
        (Case("add", floats((0,), (0,))), "empty"),
        (Case("add", floats((4,), (4,)), {"alpha": 2}), "alpha"),
        (Case("add", floats((4,), (4,), dtype="int32")), "no variant that takes int32, int32"),
        (Case("add", floats((3,), (3,))), "x.size % 2 == 0"),
    ],
)
def test_a_call_that_would_not_reach_the_kernel_is_declined(case, reason):
    with pytest.raises(NotImplementedError, match=reason):
        bound("AddCustom", "x y", "z", when="x.size % 2 == 0").call(case)


def test_a_number_becomes_a_tensor_only_if_its_dtype_holds_it():
    binding = bound("ForeachAddScalar", "x[] scalar", "y[]")
    members = floats((2,), (5,), dtype="float16")
    call = binding.call(Case("foreach_add", (members,), {"scalar": 0.5}))
    assert call["inputs"][1] == {"tensors": [("float16", (1,))], "values": [0.5]}
    assert [one["member"] for one in call["results"]] == [0, 1]
    with pytest.raises(NotImplementedError, match="cannot hold"):
        binding.call(Case("foreach_add", (members,), {"scalar": 0.1}))


def test_farm_toml_gives_other_names_orders_and_shapes():
    binding = bound(
        "FusedNorm",
        "scale data",
        "rstd:float32 out",
        [("tolerance", "float", 1e-6)],
        op="rms_norm",
        inputs={"scale": "weight"},
        attrs={"tolerance": "eps"},
        outputs=["out"],
        shapes={"rstd": "data.shape[:-1] + [1]"},
    )
    call = binding.call(Case("rms_norm", floats((4, 8), (8,)), {"normalized_shape": [8], "eps": 0.25}))
    assert (sources(call), call["attrs"]) == ([1, 0], [0.25])
    assert call["outputs"][0]["tensors"] == [("float32", [4, 1])]
    assert [one["output"] for one in call["results"]] == [1]


def test_an_operator_that_cannot_be_bound_says_why():
    unbound = operator("ReluCustom", "x extra")
    assert unbound.ops == []
    assert unbound.problem == "relu has nothing for its input extra"


def test_a_misspelt_name_in_farm_toml_is_an_error():
    with pytest.raises(UsageError, match="epsilno"):
        _ = operator(
            "RmsNormCustom", "x", declared=[("epsilon", "float", 1e-6)], attrs={"epsilno": "eps"}
        ).ops


@pytest.mark.parametrize(
    ("name", "inputs", "op"),
    [
        ("MatmulCustom", "a b", "mm"),
        ("MatMulV3", "x1 x2 bias? offset_w?", "linear"),
        ("GemmV3", "a b c?", "addmm"),
        ("BatchMatMulV3", "x1 x2 bias?", "bmm"),
        ("GroupedMatmul", "x[] weight[] bias[] group_list?:int64", "grouped_matmul"),
        ("WeightQuantBatchMatmulV2", "x weight:int8 antiquant_scale bias?", "weight_quant_matmul"),
        ("MatmulGelu", "a b", None),
    ],
)
def test_a_product_is_bound_by_its_name_and_its_inputs(name, inputs, op):
    assert operator(name, inputs).ops[:1] == [op] * bool(op)


def shapes(call):
    return [(one["tensors"][0][1], "is_transposed" in one) for one in call["inputs"] if one["tensors"]]


def test_a_product_gets_matrices_and_float32_where_it_wants_that():
    case = Case("linear", floats((2, 3, 4), (5, 4), (5,), dtype="float16"))
    call = bound("MatmulCustom", "a:float16 b:float16 bias:float32", "c:float32").call(case)
    assert shapes(call) == [((6, 4), False), ((4, 5), True), ((5,), False)]
    assert [one["tensors"][0][0] for one in call["inputs"]] == ["float16", "float16", "float32"]
    assert call["outputs"][0]["tensors"] == [("float32", (6, 5))]
    assert (call["results"][0]["dtype"], call["results"][0]["shape"]) == ("float16", (2, 3, 5))
    assert shapes(bound("MatmulCustom", "a b bias", transposed=["b"]).call(case))[1] == ((5, 4), False)
    with pytest.raises(NotImplementedError, match="only matrices"):
        operator("MatmulCustom", "a b").binding("matmul").call(Case("matmul", floats((2, 3, 4), (4, 5))))


def test_a_factor_that_lies_transposed_is_passed_so_with_its_switch():
    switches = [("transpose_x1", "bool", False), ("transpose_x2", "bool", False)]
    case = Case("mm", (Tensor("float32", (3, 4), strides=(1, 3)), Tensor("float32", (4, 5))))
    call = bound("MatMul", "x1 x2", declared=switches).call(case)
    assert (shapes(call), call["attrs"]) == ([((4, 3), True), ((4, 5), False)], [True, False])
    call = bound("MatMul", "x1 x2", declared=switches, values={"transpose_x2": True}).call(case)
    assert (shapes(call)[1], call["attrs"]) == (((5, 4), True), [True, True])


def test_quantised_and_grouped_products_get_their_inputs_by_name():
    factors = Tensor("int8", (3, 4)), Tensor("int8", (4, 5))
    inputs = "x1:int8 x2:int8 bias?:int32 x1_scale?:float32 x2_scale:float32"
    quantised = bound("QuantBatchMatmulV4", inputs, declared=[("dtype", "int", None)])
    call = quantised.call(Case("quant_matmul", (*factors, *floats((5,), None, None, (3,)))))
    assert (sources(call), call["attrs"]) == ([0, 1, 4, 5, 2], [DTYPE_CODES["float16"]])
    declared = [("split_item", "int", 0), ("group_type", "int", -1), ("group_list_type", "int", 0)]
    grouped = bound("GroupedMatmul", "x[] weight[] bias[] group_list?:int64", "y[]", declared)
    case = Case("grouped_matmul", (*floats((3, 4), (2, 4, 5)), Tensor("int64", (2,), values=(1, 3))))
    assert (sources(grouped.call(case)), grouped.call(case)["attrs"]) == ([0, 1, 3, 2], [3, 0, 0])
