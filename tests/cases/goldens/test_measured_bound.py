"""A measured bound admits sound implementations, and not much else."""

import textwrap
from dataclasses import replace

import numpy as np
import pytest
import scipy.special

import cases
from benchmarks import goldens as benchmark
from cases import Case, SpecFiles, Tensor
from tests.cases.sound import failures, in_numpy, in_torch, verdict_on


def define(source, like=None, **options):
    head = f"import numpy as np\nfrom cases import golden\n@golden(like={like!r}, **{options!r})\n"
    cases.use_specs(SpecFiles({"mine.py": head + textwrap.dedent(source).strip()}))


def status_of(function, *values, dtype="float32"):
    inputs = tuple(Tensor(dtype, np.shape(one), values=tuple(np.ravel(one).tolist())) for one in values)
    return verdict_on(Case("f", inputs), lambda _, arrays: [function(*arrays)]).status


def test_goldens_catch_what_specs_catch_on_opsnn():
    ops = ["gelu", "exp", "div", "softmax", "var", "rms_norm", "matmul", "dynamic_quant"]
    tally = benchmark.compare(ops, count=30, max_elements=3000)
    assert tally.false_alarms == []
    assert len(tally.caught["spec"]) > 250
    assert tally.share_caught() >= benchmark.TARGET


@pytest.mark.parametrize("op", ["gelu", "silu", "add", "softmax", "sum", "layer_norm", "matmul"])
def test_other_sound_implementations_pass(op):
    cases.use_specs(cases.specs_on_disk([benchmark.GOLDENS]))
    assert not failures(op, in_numpy(), count=60, max_elements=3000)
    if op not in ("gelu", "layer_norm"):  # PyTorch's own differ from the formula on Inf and huge values
        assert not failures(op, in_torch, count=40, max_elements=3000, dtypes=("float32", "float64"))


def test_a_running_sum_passes_and_a_lost_term_does_not():
    define("def f(x): return x.sum()")
    for values in (np.full(5000, 0.1), np.random.default_rng(0).uniform(-1, 1, 5000)):
        assert status_of(lambda x: np.cumsum(x)[-1], values) == "pass"
    assert status_of(lambda x: x[:-1].sum(), np.resize([1, -2, 3, -1.5], 5000)) != "pass"


def test_cancellation_widens_only_the_elements_that_it_touches():
    define("def f(x): return np.exp(x) - 1")
    values = [1e-5, 3e-4, 1.0, 2.0]
    assert status_of(np.expm1, values) == status_of(lambda x: np.exp(x) - 1, values) == "pass"
    assert status_of(lambda x: np.expm1(x) * np.float32([1.001, 1, 1, 1]), values) == "pass"
    assert status_of(lambda x: np.expm1(x) * np.float32([1, 1, 1.0001, 1]), values) == "imprecise"


def test_a_step_at_the_input_is_exact_and_one_near_a_rounded_value_is_not():
    define("def f(x): return np.floor(x)")
    assert status_of(lambda x: np.ceil(x) - 1, [3.0, 7.5]) == "wrong"
    define("def f(x, y): return x >= y")
    assert status_of(np.greater, [1.0, 2.0], [1.0, 0.5]) == "wrong"
    define("def f(x): return np.floor(x * 10)")
    assert status_of(lambda x: np.floor(x * np.float32(10)), [0.7, 9.25, 5.25]) == "pass"


def test_the_sine_is_not_loosened_by_directed_rounding():
    define("def f(x): return np.sin(x)")
    for x in np.linspace(0.3, 2.8, 12):
        assert status_of(lambda x: np.sin(x) * np.float32(1.00003), [x]) == "imprecise"
    assert np.float32(1) + np.float32(1e-9) == 1 == np.float32(1) - np.float32(1e-9)


def test_float64_is_held_to_float64_unless_the_golden_narrows_it():
    def through_float32(x):
        return np.tanh(x.astype(np.float32)).astype(np.float64)

    define("def f(x): return np.tanh(x)")
    assert status_of(through_float32, [0.3, 0.4], dtype="float64") == "imprecise"
    define("def f(x): return np.tanh(x.astype(np.float32)).astype(x.dtype)")
    assert status_of(np.tanh, [0.3, 0.4], dtype="float64") == "pass"


def test_a_result_that_is_all_rounding_is_no_evidence():
    define("def f(x): return (x + 1e6) - 1e6")
    assert status_of(lambda x: x, [0.01, 0.02]) == status_of(np.zeros_like, [0.01, 0.02]) == "skipped"


def test_a_golden_that_raises_skips_an_empty_case_and_fails_any_other():
    define("def f(x):\n    assert x.size == 2\n    return x")
    for shape in ((0, 3), (), (3,)):
        case = Case("f", (Tensor("float32", shape),))
        reason = cases.expect(case, cases.make_inputs(case)).skip_reason
        assert (reason.status, reason.reference_failed) == ("skipped", shape == (3,))
    assert "mine.py:5: AssertionError" in reason.message


def test_a_golden_may_print_write_to_its_input_and_use_tensor_methods(capsys):
    define("def f(x, dim):\n    print('noise')\n    return x.mul_(2).softmax(dim)", like="softmax")
    sound = in_numpy(
        lambda x, dim, **_: scipy.special.softmax(2 * x, dim if x.ndim else None) if x.size else x
    )
    assert not failures("f", sound, count=30, max_elements=200, dtypes=("bfloat16",), values=("ordinary",))
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(
    ("body", "joined"),
    [("x / (1 + abs(x))", True), ("x - x.max()", False), ("np.sort(x, None)", False), ("x > 0", False)],
)
def test_only_what_works_element_by_element_is_joined(body, joined):
    define(f"def f(x): return {body}", like="relu")
    assert cases.specs()["f"].pointwise == joined


def test_the_result_decides_the_outputs_and_a_large_case_is_judged_in_pieces():
    define("def f(x, gain=2.0): return x.sum(-1) * gain, x.argmax(-1)", choices={"gain": (0.5, 2.0)})
    assert {case.attrs.get("gain") for case in cases.Generation("f", count=30).cases()} == {None, 0.5, 2.0}
    case = Case("f", (Tensor("float16", (3, 5)),))
    expected = cases.expect(case, cases.make_inputs(case)).expected
    assert [(one.dtype, one.shape) for one in expected] == [("float16", (3,)), ("int64", (3,))]
    define("def f(x, y): return x * y + 1", like="mul")
    large = replace(case, inputs=(Tensor("float32", (700, 600)), Tensor("float32", (600,))))
    assert verdict_on(large, in_numpy(lambda x, y: x * y + 1)).status == "pass"
    assert verdict_on(large, in_numpy(lambda x, y: x * y + 1.0001)).status == "imprecise"


@pytest.mark.parametrize(
    ("source", "like", "words"),
    [
        ("def f(x): ...", "rleu", "mine.py:3: unknown operator for `like` 'rleu': did you mean"),
        ("def f(x, y): ...", "relu", "f needs y, but calls of relu have only x"),
        ("def f(x, *, k): ...", None, "needs values for k"),
    ],
)
def test_a_golden_that_cannot_be_called_is_refused(source, like, words):
    with pytest.raises(cases.SuiteError, match=words):
        define(source, like)
