import math
from random import Random

import pytest

import cases
from cases import Rule, SuiteError, Tensor
from cases.opsnn_files import is_atk, read_atk


def tensor(values=(-1, 1), dtype="fp16", shape=(2, 3), name="x"):
    values = list(values) if isinstance(values, tuple) else values
    return {"name": name, "type": "tensor", "dtype": dtype, "shape": list(shape), "range_values": values}


def attr(values, dtype="int", name="a", kind="attr"):
    return {"name": name, "type": kind, "dtype": dtype, "shape": None, "range_values": values}


def read(api, *inputs, acc="default", **keys):
    item = {"id": 7, "aclnn_name": api, "standard": {"acc": acc}, "inputs": list(inputs), **keys}
    assert is_atk([item])
    (case,) = read_atk([item], "atk.json")
    return case


def test_arguments_bind_by_position_whatever_their_names():
    case = read("Softmax", tensor(name=None), attr(-1, name="whatever"))
    assert (case.op, case.attrs, case.skip_reason) == ("softmax", {"dim": -1}, None)
    assert case.inputs == (Tensor("float16", (2, 3), range=(-1, 1)),)
    assert (case.name, case.source) == ("aclnnSoftmax_7", "atk.json")


def test_other_json_is_not_taken_for_atk():
    assert not is_atk([1, {"op": "relu"}])
    assert not is_atk({"aclnn_name": "Relu"})


@pytest.mark.parametrize(
    ("dtype", "values", "expected"),
    [
        ("fp16", 3, {"constant": 3.0}),
        ("fp16", ["-inf"], {"constant": -math.inf}),
        ("fp16", ["-inf", "inf"], {"range": (-65504, 65504)}),
        ("fp16", [5, -5], {"range": (-5, 5)}),
        ("fp16", [1, 4, 2], {"range": (1, 4), "include": (1, 4, 2)}),
        ("fp16", {"name": "nd", "mean": [3, 3], "std": [2, 2]}, {"normal": (3, 2)}),
        ("uint8", [-5, "inf"], {"range": (0, 255)}),
        ("int8", "inf", {"constant": 127}),
        ("int8", "nan", {"constant": 0}),
    ],
)
def test_spellings_of_values(dtype, values, expected):
    (x,) = read("Relu", tensor(values, dtype)).inputs
    assert x == Tensor(x.dtype, (2, 3), **expected)


def test_a_range_on_an_attribute_is_one_draw_that_depends_on_the_case_alone():
    def eps(number):
        row = [attr(3, kind="attrs")]
        inputs = tensor(), row, tensor(shape=[3]), tensor("default"), attr([0, 0.001], "double")
        case = read("LayerNorm", *inputs, id=number)
        assert len(case.inputs) == 2 and case.attrs["normalized_shape"] == [3]
        return case.attrs["eps"]

    assert 0 <= eps(1) == eps(1) != eps(2) <= 0.001


def test_a_scalar_is_rounded_to_its_dtype():
    assert read("Swish", tensor(), attr(0.1, "fp16", kind="scalar")).attrs == {"beta": 0.0999755859375}


@pytest.mark.parametrize(
    ("code", "dtype", "precision"),
    [(0, "fp32", None), (1, "fp32", "hf32"), (2, "fp32", "float16"), (3, "fp32", "hf32"), (2, "bf16", None)],
)
def test_cube_math_type_lowers_only_float32(code, dtype, precision):
    a, b, out = (
        tensor(dtype=dtype, shape=s, name=n) for s, n in (([2, 3], "a"), ([3, 4], "b"), ([2, 4], "out"))
    )
    case = read("Matmul", a, b, out, attr(code, name="cubeMathType"))
    assert (len(case.inputs), case.precision, case.skip_reason) == (2, precision, None)


def test_the_files_thresholds_are_used_and_unknown_ones_are_noted():
    rule = read("Relu", tensor(), acc={"single_bm": {"fp16_error": "2**-10"}}).rule
    assert rule.applied_to("relu", 0, "float16") == Rule("allclose", {"rtol": 2**-10, "atol": 2**-10})
    fallback = rule.applied_to("relu", 0, "float32")
    assert fallback.name == "default" and "single_bm" in fallback.options["note"]
    assert read("Relu", tensor(), acc="md5").rule == Rule("binary")
    ratios = {"cv_fused_double_benchmark": {"max_re_ration": 10, "avg_re_ratio": 2}}
    assert read("Relu", tensor(), acc=ratios).rule == Rule(
        "dual_benchmark", {"max_ratio": 10, "mean_ratio": 2}
    )


@pytest.mark.parametrize(
    ("api", "inputs", "named"),
    [
        ("Frobnicate", [tensor()], "operator aclnnFrobnicate"),
        ("Relu", [tensor(dtype="complex32")], "dtype complex32"),
        ("Relu", [tensor(dtype="complex64")], "relu of complex numbers"),
        ("Relu", [tensor(), attr(1)], "attribute 'a'"),
        ("Relu", [attr(1)], "a tensor is expected"),
        ("Relu", [tensor({"name": "poisson"})], "poisson"),
        ("Softmax", [tensor()], "needs the attribute dim"),
        ("Softmax", [tensor(), attr(5)], "out of range"),
        ("GeluV2", [tensor(), attr(9)], "approximate=9"),
        ("Relu", [tensor(), tensor(name="out", dtype="fp32")], "output 1 of aclnnRelu in float32"),
    ],
)
def test_what_the_farm_lacks_is_unsupported_by_name(api, inputs, named):
    why = read(api, *inputs).skip_reason
    status, reason = why.status, why.message
    assert status == "unsupported" and named in reason


@pytest.mark.parametrize(
    ("inputs", "keys", "problem"),
    [
        ([tensor(shape=[2, -1])], {}, "input 1: .* is not a shape"),
        ([tensor(shape=[1] * 33)], {}, "the limit is 32"),
        ([tensor(), "x"], {}, "input 2: an input must be an object"),
        ([tensor(["a", "b"])], {}, "'a' is not a number"),
        ([tensor({"name": "nd", "mean": 0})], {}, "needs 'std'"),
        ([tensor()], {"acc": {"single_bm": {"fp16_error": "9**9**9"}}}, "is not a number"),
        ([tensor()], {"acc": 3}, "'standard' must hold"),
    ],
)
def test_a_bad_case_is_refused_with_its_place(inputs, keys, problem):
    with pytest.raises(SuiteError, match=rf"^atk.json: case 1 \(id 7\): .*{problem}"):
        read("Relu", *inputs, **keys)


def test_control_characters_in_an_operators_name_reach_no_report():
    with pytest.raises(SuiteError, match=r"x1b.* is not the name of an operator"):
        read("\x1b[32mRelu", tensor())


@pytest.mark.parametrize("text", ["[1]", "[1] # the last"])
def test_a_list_of_numbers_may_be_written_as_text(text):
    assert read("Amax", tensor(), attr(text, "string"), attr(True, "bool")).attrs["dim"] == [1]


@pytest.mark.parametrize(
    ("text", "dtype", "ends"),
    [
        ("( 0, 5 ]", "int32", (1, 5)),
        ("[-5, 0)", "int8", (-5, -1)),
        ("(0, 1)", "fp16", (2**-14, 1 - 2**-10)),
        ("[1, inf)", "fp16", (1, 65504)),
    ],
)
def test_an_interval_leaves_out_its_open_ends(text, dtype, ends):
    assert read("Relu", tensor(text, dtype)).inputs[0].range == ends


def called(function, *inputs, api="Anything", api_type="function"):
    return read(api, *inputs, name=function, api_type=api_type)


@pytest.mark.parametrize(
    ("function", "arguments", "op", "attrs"),
    [
        ("torch.cumsum", [attr(1, name=None)], "cumsum", {"dim": 1}),
        (
            "torch.sum",
            [attr(True, "bool", "keepDims"), [attr(0, name="axis")]],
            "sum",
            {"dim": [0], "keepdim": True},
        ),
        ("torch.var", [attr(0, name=""), attr(False, "bool", "")], "var", {"dim": 0, "correction": 0}),
        ("torch.clip", [attr(2.0, "double", "max")], "clamp", {"max": 2.0}),
        ("torch.Tensor.pow_", [attr(2, name="")], "pow", {"exponent": 2}),
        ("torch.nn.functional.elu", [attr(True, "bool", "inplace")], "elu", {}),
        (
            "torch.softmax",
            [attr(0, name=""), attr("torch.float32", "string", "")],
            "softmax",
            {"dim": 0, "dtype": "float32"},
        ),
        ("torch.cumsum", [attr(0, name="dim"), attr(1, name="dtype")], "cumsum", {"dim": 0}),
    ],
)
def test_a_pytorch_function_binds_by_its_signature(function, arguments, op, attrs):
    case = called(function, tensor(), *arguments)
    assert (case.op, case.attrs, case.skip_reason) == (op, attrs, None)


def test_tensors_bind_by_pytorchs_keywords():
    case = called("torch.sub", tensor(shape=[3], name="other"), tensor(name="input"))
    assert [one.shape for one in case.inputs] == [(2, 3), (3,)]
    case = called("torch.clamp", tensor(), tensor(name="max"))
    assert [one is None for one in case.inputs] == [False, True, False]


@pytest.mark.parametrize(
    ("dtype", "number", "result"), [("fp16", 0.1, "float16"), ("int8", 3, "int8"), ("int8", 0.5, "float32")]
)
def test_a_number_in_the_place_of_a_tensor_promotes_as_in_pytorch(dtype, number, result):
    case = read(
        "Muls", tensor(dtype=dtype), attr(number, "int" if number == 3 else "double", "other", "scalar")
    )
    assert (case.op, case.inputs[1].constant) == ("mul", pytest.approx(number))
    assert case.inferred[0][0].dtype == result


@pytest.mark.parametrize(
    ("case", "named"),
    [
        (called("torch.tanh", tensor(), api="TanhGate", api_type="own_script"), "operator aclnnTanhGate"),
        (read("Equal", tensor(), tensor()), "operator aclnnEqual"),
        (called("torch.batch_norm", tensor()), "operator aclnnAnything"),
        (called("torch.linalg.diagonal", tensor(shape=[2, 3, 4])), "operator aclnnAnything"),
        (called("torch.ops.aten._ctc_loss", tensor()), "operator aclnnAnything"),
        (called("torch.neg", tensor(), tensor()), "with 2 tensors"),
        (called("torch.round", tensor(), attr(2, name="decimals")), "attribute 'decimals'"),
        (called("torch.sum", tensor(), attr(1, name="noop")), "attribute 'noop'"),
        (called("torch.sum", tensor(), attr(0, name="dtype")), "in float32, where its inputs give float16"),
        (
            called("torch.nn.functional.elu", tensor(), attr(1, name=""), attr(True, "bool", "")),
            "truth value",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_meaning_that_is_not_certain_is_not_guessed(case, named):
    assert named in case.skip_reason.message


def test_an_enumeration_may_be_spelt_out():
    assert read("DivMod", tensor(), tensor(), attr("floor")).attrs == {"rounding_mode": "floor"}


def test_any_arguments_give_a_case_or_a_reason():
    random = Random(0)
    ranges = [1, -1, 0.5, [-3, 3], ["-inf", "inf"], "nan", None, True, "tanh", "( 0, 5 ]"]
    dtypes = ["fp16", "fp32", "int8", "int64", "bool", "complex64", "uint1"]
    names = ["", "input", "other", "dim", "dtype", "min", "weight", "out"]

    def argument():
        dtype, name = random.choice(dtypes), random.choice(names)
        if random.random() < 0.55:
            one = tensor(random.choice(ranges[:7]), dtype, random.choice([[], [0], [3], [2, 3]]), name)
        else:
            one = attr(random.choice(ranges), dtype, name)
        return [one, one] if random.random() < 0.15 else one

    for op in cases.operators() * 8:
        case = called(f"torch.{op}", *[argument() for _ in range(random.randint(0, 4))])
        assert case.skip_reason or case.inferred[1] is None
        assert case.describe() and case.elements >= 0
