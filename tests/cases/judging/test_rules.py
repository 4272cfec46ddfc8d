import tracemalloc

import numpy as np
import pytest

import cases
from cases import RULE_NAMES, Case, Rule, SuiteError, Tensor, expect, make_inputs, parse_rule
from tests.cases.sound import failures, in_numpy, verdict_on


def status(rule, corrupt, dtype="float32"):
    """The status of relu on 1,000 values in [1, 2], after `corrupt` has changed its output."""
    case = Case("relu", (Tensor(dtype, (1000,), range=(1, 2)),), rule=parse_rule(rule))
    return verdict_on(case, lambda _, inputs: [corrupt(inputs[0].astype(float)).astype(dtype)]).status


def scaled(error, count=1000):
    return lambda y: y * (1 + error * (np.arange(y.size) < count))


@pytest.mark.parametrize(
    ("rule", "admitted", "refused"),
    [
        ("allclose", scaled(8e-6), scaled(2e-5, 1)),
        ("allclose:rtol=1e-3,atol=0", scaled(9e-4), scaled(1.1e-3, 1)),
        ("torch", scaled(5e-6), scaled(2e-5, 1)),
        ("close:rtol=1e-4,ptol=0.01", scaled(1e-3, 10), scaled(1e-3, 11)),
        ("mixed", scaled(3e-4, 10), scaled(3e-4, 11)),
        ("mixed", scaled(1.8e-4), scaled(0.02, 1)),
        ("ttk_mixed", scaled(3e-3, 10), scaled(3e-3, 11)),
        ("ttk_mixed", scaled(9e-4), scaled(0.02, 1)),
        ("mere_mare", scaled(1e-4), scaled(1.3e-4)),
        ("mere_mare", scaled(1.2e-3, 1), scaled(1.3e-3, 1)),
        ("dual_benchmark", scaled(2.9e-4, 1), scaled(3.2e-4, 1)),
        ("dual_benchmark:level=L0", scaled(5.9e-4, 1), scaled(1.3e-4)),
        ("ulp:ulps=8", scaled(4e-7), scaled(1.1e-6)),
        ("cosine:rtol=1e-5", scaled(0.03), scaled(0.03, 500)),
        ("binary", scaled(0), scaled(1.3e-7, 1)),
    ],
)
def test_each_rule_draws_its_line(rule, admitted, refused):
    assert status(rule, admitted) == "pass"
    assert status(rule, refused) != "pass"


@pytest.mark.parametrize("rule", [*RULE_NAMES, "close:ptol=0.5"])
@pytest.mark.parametrize("corrupt", [scaled(-1, 1), scaled(1), lambda y: np.append(y[:-1], np.nan)])
def test_no_rule_passes_a_gross_error(rule, corrupt):
    assert status(rule, corrupt) == "wrong"


@pytest.mark.parametrize("rule", RULE_NAMES)
def test_every_rule_passes_right_outputs_of_any_kind(rule):
    assert (
        failures("relu", in_numpy(), 80, dtypes=("float16", "float32"), rule=Rule(rule), max_elements=99)
        == []
    )


def test_quant_lets_integers_be_off_by_one():
    assert status("quant", lambda y: y + 1, "int8") == "pass"
    assert status("quant", lambda y: y + 2, "int8") == "wrong"


@pytest.mark.parametrize(("off", "passes"), [(1, True), (-1, True), (2, False), (-(2**63), False)])
def test_quant_sees_the_last_bits_of_a_large_int64(off, passes):
    case = Case("relu", (Tensor("int64", (9,), range=(2**60, 2**61)),), rule=parse_rule("quant"))
    assert (verdict_on(case, lambda _, inputs: [inputs[0] + off]).status == "pass") == passes
    assert status("allclose:atol=5", lambda y: y + 1, "int8") == "wrong"


def test_a_rule_per_dtype_and_operator():
    rule = {"dtypes": {"fp32": "allclose:rtol=0.01"}, "ops": {"norm": "cosine"}}
    assert status(rule, scaled(0.005)) == "pass"
    assert status(rule, scaled(0.005), "float64") == "imprecise"
    assert parse_rule(rule).applied_to("layer_norm", 0, "float32").name == "cosine"
    assert Rule.from_json(parse_rule(rule).to_json()) == parse_rule(rule)


def test_limits_follow_a_named_rule():
    case = Case("relu", (Tensor("float32", (1,), values=(2,)),), rule=parse_rule("allclose:rtol=0.1,atol=0"))
    [limits] = cases.expect(case, cases.make_inputs(case)).limits()
    assert [limits.low[0], limits.high[0]] == pytest.approx([1.8, 2.2])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("alclose", "did you mean 'allclose'"),
        ("allclose:rtoll=1", "did you mean 'rtol'"),
        ("allclose:rtol=-1", "from 0 up"),
        ("allclose:rtol=nan", "from 0 up"),
        ("dual_benchmark:level=L7", "Valid: L0, L1, L2"),
    ],
)
def test_a_bad_rule_says_why(text, words):
    with pytest.raises(SuiteError, match=words):
        parse_rule(text)


def test_a_tie_that_float32_cannot_see_may_round_either_way():
    inputs = Tensor("float16", (1,), values=(1,)), Tensor("float16", (1,), values=(2**-11,))
    case = Case("add", inputs, {"alpha": 1 + 2**-20}, rule=parse_rule("close:rtol=1e-4"))
    judged = [verdict_on(case, lambda *_, y=y: [np.float16([y])]).status for y in (1, 1 + 2**-10, 1 + 2**-9)]
    assert judged == ["pass", "pass", "imprecise"]


@pytest.mark.parametrize(
    "name", ["allclose", "torch", "ulp", "binary", "close", "mixed", "ttk_mixed", "quant"]
)
def test_a_large_output_is_judged_in_little_memory_and_to_its_last_element(name):
    case = Case("neg", (Tensor("float16", (600_001,), fill="special"),), rule=parse_rule(name))
    [x] = make_inputs(case)
    expectation, output = expect(case, [x]), -x
    tracemalloc.start()
    assert expectation.judge([output]).status == "pass"
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * output.nbytes
    output[-1] = 1000
    assert expectation.judge([output]).status == "wrong"


@pytest.mark.parametrize(
    ("rule", "dtype", "value", "actual", "passes"),
    [
        ("mixed", "float32", 0, 1e-4, True),
        ("ttk_mixed", "float32", 0, 1e-4, False),
        ("mixed", "float16", 1024, 1025, True),  # its hard limit is at least 32 ulps
        ("ttk_mixed", "float16", 1024, 1025, False),
        ("mixed", "float32", 1e5, 1e5 + 0.25, True),
        ("mixed", "float32", 1e5, 1e5 + 0.5, False),
    ],
)
def test_the_editions_of_mixed_differ(rule, dtype, value, actual, passes):
    case = Case("relu", (Tensor(dtype, (1,), constant=value),), rule=Rule(rule))
    assert (verdict_on(case, lambda *_: [np.array([actual], dtype)]).status == "pass") == passes


@pytest.mark.parametrize(
    ("rule", "dtype", "actual", "words"),
    [
        ("allclose:rtol=1e-3,atol=0.01", "float32", 3, "expected 2 ± 0.012, got 3 (rule allclose)"),
        ("mixed", "float16", 3, "expected 2 ± 0.0029, got 3 (rule mixed)"),
        ("ulp:ulps=100", "float64", 3, "± 4.4e-14,"),
        ("binary", "float32", 3, "expected 2, got 3"),
        ("quant", "int8", 4, "expected 2 ± 1, got 4"),
        ("cosine", "float32", -2, "expected 2, got -2 (rule cosine: the whole output is at"),
        ("mere_mare", "float32", 2 + 2**-11, "(rule mere_mare: the whole output is at 2 times its limit)"),
    ],
)
def test_a_failure_shows_the_tolerance_of_its_rule(rule, dtype, actual, words):
    case = Case("relu", (Tensor(dtype, (1,), constant=2),), rule=parse_rule(rule))
    assert words in verdict_on(case, lambda *_: [np.array([actual], dtype)]).message
