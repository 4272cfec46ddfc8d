import json
import math

import pytest

import cases
from cases import SuiteError, load_suite, parse_suite

SUITE = """\
name: mine
seed: 7
generate:
  - ops: [softmax, rms_*m]
    dtypes: [fp16, BFloat16]
    cases: 500
    rule: {name: allclose, rtol: 1e-3}
    layouts: sliced
cases:
  - op: amax
    inputs: [{dtype: float32, shape: [2, 2], values: [1, nan, -inf, 3]}]
    attrs: {dim: 1}
  - op: relu
    inputs: [{dtype: float16, shape: [4, 3], range: [-20, 20]}]
    before: [[2, 3], [[9, 1]]]
waivers:
  - {op: relu, reason: being fixed, until: 2030-01-31}
"""


def parsed(text, name="s.yaml"):
    return parse_suite(text.encode(), name)


def test_a_suite_reads_as_written():
    suite = parsed(SUITE)
    [entry], (amax, relu) = suite.generate, suite.cases
    assert (suite.name, suite.seed, entry.cases, entry.modes) == ("mine", 7, 500, None)
    assert {"softmax", "rms_norm"} <= set(entry.ops)
    assert entry.dtypes == ("float16", "bfloat16")
    assert (entry.rule.options, entry.filters) == ({"rtol": 1e-3}, {"layouts": ("sliced",)})
    assert math.isnan(amax.inputs[0].values[1])
    assert amax.inputs[0].values[2] == -math.inf
    assert (relu.mode, [call.inputs[0].shape for call in relu.earlier()]) == ("dynamic", [(2, 3), (9, 1)])
    assert suite.waivers == [{"op": "relu", "reason": "being fixed", "until": "2030-01-31"}]


def test_a_bom_and_windows_line_ends_change_nothing():
    saved = parsed("\ufeff" + SUITE.replace("\n", "\r\n"))
    assert [case.key for case in saved.cases] == [case.key for case in parsed(SUITE).cases]


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("generate:", "generat:", 3, "did you mean 'generate'"),
        ("softmax,", "sofmax,", 4, "did you mean 'softmax'"),
        ("fp16", "flaot16", 5, "did you mean 'float16'"),
        ("cases: 500", "cases: -1", 6, "greater than or equal to 1"),
        ("cases: 500", "cases: 10000000000", 6, "less than or equal"),
        ("cases: 500", "cases: true", 6, "valid integer"),
        ("rtol:", "rtoll:", 7, "did you mean 'rtol'"),
        ("op: amax", "op: amaxx", 10, "did you mean 'amax'"),
        ("shape: [2, 2]", "shap: [2, 2]", 11, "did you mean 'shape'"),
        ("shape: [2, 2]", "shape: [2, 3]", 11, "6 elements, but 4"),
        ("float32", "int32", 11, "int32 cannot hold nan"),
        ("[1, nan", "[one, nan", 11, "expected a number"),
        ("{dim: 1}", "{dims: 1}", 12, "did you mean 'dim'"),
        ("{dim: 1}", "{dim: 2}", 10, "add `invalid: true`"),
        ("{dim: 1}", "{dim: 1}\n    invalid: true", 13, "this call is legal"),
        ("{dim: 1}", "{dim: last}", 10, "dim must be"),
        ("{dim: 1}", "{dim: 1, dim: 0}", 12, "duplicate key"),
        ("[-20, 20]", "[20, -20]", 14, "expected [low, high]"),
        ("[[9, 1]]", "[[9]]", 15, "must share dtypes, ranks"),
        ("seed: 7", "seed: !!python/object/apply:os.getcwd []", 2, "not valid YAML"),
        ("    cases: 500", "\tcases: 500", 6, "not valid YAML"),
    ],
)
def test_a_mistake_is_named_with_its_line(old, new, line, words):
    with pytest.raises(SuiteError) as error:
        parsed(SUITE.replace(old, new))
    assert str(error.value).startswith(f"s.yaml:{line}: ")
    assert words in str(error.value)


def test_a_mistake_in_json_is_named_with_its_line():
    text = json.dumps({"generate": [{"ops": ["relu"], "dtype": ["float16"]}]}, indent="\t")
    with pytest.raises(SuiteError, match=r"s.json:7: generate\[0\].dtype: .* did you mean 'dtypes'"):
        parsed(text, "s.json")
    with pytest.raises(SuiteError, match=r"s.json:\d+: not valid JSON"):
        parsed(text[:-9], "s.json")


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(25))


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "empty"),
        (b"# nothing\n", "empty"),
        (b"name: x", "nothing under"),
        (b"just words", "expected a mapping"),
        (b"\x81\xff\x8d", "not text"),
        (b"[" * 100_000, "levels deep"),
        (b"a: " + b"[" * 100_000, "levels deep"),
        (b"cases: &a [*a]", "levels deep"),
        (
            b'{"cases": [{"op": "relu", "inputs": [], "attrs": {"a": ' + b"[" * 400 + b"]" * 400 + b"}}]}",
            "deep",
        ),
        (BOMB.encode(), "aliases"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_suite_is_refused(data, words):
    with pytest.raises(SuiteError, match=words):
        parse_suite(data, "s.yaml")


def test_a_dtype_without_a_reference_is_unsupported_not_a_mistake():
    [case] = parsed("cases: [{op: gelu, inputs: [{dtype: int32, shape: [2]}]}]").cases
    assert cases.expect(case, cases.make_inputs(case)).skip_reason.status == "unsupported"


def test_a_huge_case_is_measured_without_memory():
    inputs = "[{dtype: float32, shape: [9000000, 1]}, {dtype: float32, shape: [8000000]}]"
    assert parsed(f"cases: [{{op: add, inputs: {inputs}}}]").cases[0].elements == 72 * 10**12


def test_bundled_suites_name_every_operator():
    for name in ("smoke", "nightly"):
        assert set(load_suite(name).generate[0].ops) == set(cases.operators())
    with pytest.raises(SuiteError, match="did you mean 'smoke'"):
        load_suite("smok")


def test_a_key_given_twice_in_json_is_refused():
    with pytest.raises(SuiteError, match="'cases' is given twice"):
        parsed('{"cases": [{"op": "relu"}], "cases": []}', "s.json")


def test_an_open_axis_must_exist():
    with pytest.raises(SuiteError, match="has no axis 2"):
        parsed(SUITE.replace("shape: [2, 2]", "shape: [2, 2], dynamic: [2]"))


def test_a_chip_is_named_in_any_letter_case():
    assert (
        parsed(SUITE.replace("attrs: {dim: 1}", "attrs: {dim: 1}\n    chip: 310P3")).cases[0].chip == "310p3"
    )


@pytest.mark.parametrize(
    ("text", "filename", "said"),
    [
        ("generate:\n\t- ops: [relu]\n", "s.yaml", r"s.yaml:2: .*not tabs"),
        ("name:\xa0x\nseed: 1\n", "s.yaml", r"s.yaml:1: .*no-break space"),
        ('{\n"cases": [],\n}', "s.json", r"s.json:2: .*Remove the comma"),
        ("// mine\n{}", "s.json", r"s.json:1: .*Remove the comment"),
    ],
)
def test_a_slip_of_syntax_is_named_on_its_own_line(text, filename, said):
    with pytest.raises(SuiteError, match=said):
        parsed(text, filename)


def test_a_call_that_only_its_values_make_invalid_may_be_listed_as_invalid():
    inputs = "[{dtype: float32, shape: [3]}, {dtype: int64, shape: [1], values: [9]}]"
    assert parsed(f"cases: [{{op: take, inputs: {inputs}, invalid: true}}]").cases[0].invalid
