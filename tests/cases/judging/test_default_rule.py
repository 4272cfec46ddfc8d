"""The derived bound, in both directions: sound implementations pass and faulty ones do not."""

import math
from dataclasses import replace

import numpy as np
import pytest

import cases
from cases import Case, Tensor
from cases.dtypes import FLOATS
from tests.cases.faults import FAULTS
from tests.cases.sound import FORMULAS, failures, in_numpy, in_onnxruntime, in_torch, verdict_on


def listed(op, dtype, *inputs, **attrs):
    tensors = (Tensor(dtype, np.shape(x), values=tuple(np.ravel(x).tolist())) for x in inputs)
    return Case(op, tuple(tensors), attrs)


def status(case, output):
    return verdict_on(case, lambda *_: [np.array(output).astype(case.inferred[0][0].dtype)]).status


@pytest.mark.parametrize("op", FORMULAS)
def test_plain_numpy_raises_no_alarm(op):
    assert failures(op, in_numpy(), 300, dtypes=FLOATS, seed=3) == []


@pytest.mark.parametrize("op", FORMULAS)
def test_pytorch_raises_no_alarm(op):
    pytest.importorskip("torch")
    dtypes = ("float32", "float64", "int8", "uint8", "int32", "int64", "bool")
    found = failures(op, in_torch, 200, dtypes=dtypes, seed=4)
    # Its vectorised float32 gelu really does turn +Inf into NaN.
    assert [v.message for _, v in found if not (op == "gelu" and "expected inf, got nan" in v.message)] == []


@pytest.mark.parametrize("op", ["sigmoid", "silu", "gelu", "softmax", "sum", "rms_norm", "matmul"])
def test_onnxruntime_raises_no_alarm(op):
    pytest.importorskip("onnxruntime")
    assert failures(op, in_onnxruntime, 100, dtypes=("float32",), max_elements=100_000) == []


@pytest.mark.parametrize("fault", FAULTS)
def test_generated_cases_catch(fault):
    op, dtype, run = FAULTS[fault]
    assert failures(op, run, 300, dtypes=(dtype,), max_elements=200_000, seed=5)


def test_one_pass_variance_is_wrong_for_a_large_mean():
    case = listed("layer_norm", "float32", [[30000, 30001, 30002, 30003]], normalized_shape=[4])
    assert status(case, [[-474.34, -158.11, 158.11, 474.34]]) == "wrong"
    assert status(case, [[-1.3416355, -0.4472118, 0.4472118, 1.3416355]]) == "pass"


def test_a_long_sum_of_small_whole_numbers_must_be_exact():
    case = Case("sum", (Tensor("float32", (1_000_003,), fill="exact"),))
    [x] = cases.make_inputs(case)
    assert status(case, x.sum()) == "pass"
    assert status(case, x[:-1].sum()) != "pass"


def test_integers_never_pass_through_floats():
    case = listed("add", "int64", [2**62 + 1], [2])
    assert status(case, [2**62 + 3]) == "pass"
    assert status(case, [2**62 + 2]) == "wrong"


@pytest.mark.parametrize(
    ("x", "y", "output", "expected"),
    [
        (3e38, 3e38, math.inf, "pass"),
        (3e38, 3e38, 3.4028235e38, "wrong"),
        (3e38, 3e38, -math.inf, "wrong"),
        (2, 3, math.inf, "wrong"),
        (math.inf, 0, math.nan, "pass"),
        (math.inf, 0, 0, "wrong"),
        (math.inf, 2, math.nan, "wrong"),
        (1e-20, 1e-20, 0, "skipped"),
        (1e-20, 1e-20, 5e-41, "wrong"),
        (1e-15, 1e-15, 0, "wrong"),
        (2, 3, 6.0001, "imprecise"),
    ],
)
def test_overflow_nan_and_flushing(x, y, output, expected):
    assert status(listed("mul", "float32", [x], [y]), [output]) == expected


def test_a_truncating_cast_is_imprecise():
    case = listed("sigmoid", "bfloat16", [0.25])
    assert status(case, [0.5625]) == "pass"
    assert status(case, [0.55859375]) == "imprecise"


def test_an_ill_conditioned_case_never_passes_but_can_fail():
    case = listed("rms_norm", "float32", [1e30, 2e30], normalized_shape=[2])
    assert cases.expect(case, cases.make_inputs(case)).skip_reason.status == "skipped"
    assert status(case, [0, 0]) == status(case, [0.632456, 1.264911]) == "skipped"
    assert status(case, [0]) == "wrong"


def test_the_bound_follows_a_lower_working_precision():
    case = Case("matmul", (Tensor("float32", (8, 64), range=(-2, 2)), Tensor("float32", (64, 8))))
    run = in_numpy(lambda a, b: a.astype(np.float16).astype(np.float32) @ b)
    assert verdict_on(case, run).status == "imprecise"
    assert verdict_on(replace(case, precision="hf32"), run).status == "pass"


def test_an_error_in_any_chunk_of_a_large_case_is_found():
    case = Case("add", (Tensor("float32", (301, 257)), Tensor("float32", (257,))))
    inputs = cases.make_inputs(case)
    expectation, output = cases.expect(case, inputs), inputs[0] + inputs[1]
    assert expectation.judge([output]).status == "pass"
    for place in [(0, 0), (150, 3), (300, 256)]:
        corrupted = output.copy()
        corrupted[place] += 1
        assert f"at {list(place)}" in expectation.judge([corrupted]).message


@pytest.mark.parametrize("op", ["gelu", "mul", "softmax", "sum"])
def test_limits_agree_with_the_verdict(op):
    for case in cases.Generation(op, count=60, max_elements=200).cases():
        expectation = cases.expect(case, cases.make_inputs(case))
        [target], [limits] = expectation.expected, expectation.limits()
        for factor in (1, 1 + 2**-12, 2):
            with np.errstate(all="ignore"):
                output = np.asarray((target.value * factor).astype(target.dtype).reshape(target.shape))
                wide = output.astype(limits.low.dtype)
            within = ((limits.low <= wide) & (wide <= limits.high)) | (np.isnan(wide) & limits.nan)
            within |= (wide == 0) & limits.zero
            assert within.all() == (expectation.judge([output]).error_ratio <= 1), case.describe()


@pytest.mark.parametrize(("infinite", "nan_passes"), [("weight", True), ("bias", False)])
def test_only_a_folded_infinity_lets_nan_stand_for_inf(infinite, nan_passes):
    parameters = [
        Tensor("float32", (3,), values=(1, 1, np.inf if name == infinite else 1))
        for name in ("weight", "bias")
    ]
    case = Case("layer_norm", (Tensor("float32", (4, 3)), *parameters), {"normalized_shape": [3]})
    expectation = cases.expect(case, cases.make_inputs(case))
    right = expectation.expected[0].value.astype(np.float32).reshape(4, 3)
    assert expectation.judge([np.where(np.isinf(right), np.nan, right)]).failed != nan_passes
    assert expectation.judge([np.where(np.isinf(right), -right, right)]).failed
