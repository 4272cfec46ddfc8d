import pytest

from cases import Condition, Generation, condition


def row(case):
    return (case.inputs[0].shape or (16,))[-1]


@pytest.mark.parametrize(
    ("op", "fails", "text"),
    [
        (
            "softmax",
            lambda c: c.cell.dtype == "float16" and row(c) % 16,
            "float16, last dimension not a multiple of 16",
        ),
        ("silu", lambda c: c.cell.dtype in ("float16", "bfloat16"), "bfloat16 or float16"),
        ("gelu", lambda c: c.attrs.get("approximate") == "tanh", 'approximate = "tanh"'),
        ("add", lambda c: c.attrs.get("alpha", 1) != 1, "alpha other than 1"),
        ("softmax", lambda c: c.attrs["dim"] < 0 and not c.elements, "an empty tensor, negative dim"),
        ("relu", lambda c: c.elements > 4096, "element count above 4,096"),
        ("relu", lambda c: c.before, "after a call with other shapes"),
        ("layer_norm", lambda c: len(c.inputs) > 2 and c.inputs[2], "with bias"),
        ("relu", lambda c: c.key % 3 == 0, ""),
        ("relu", lambda c: True, ""),
    ],
)
def test_the_condition_names_the_cause(op, fails, text):
    made = list(Generation(op, count=400).cases())
    failing = [case for case in made if fails(case)]
    found = condition(failing, [case for case in made if not fails(case)])
    assert found.text == text
    assert all(map(found.holds, failing))
    assert Condition.read(text) == found


@pytest.mark.parametrize("seed", range(6))
def test_luck_adds_no_clause(seed):
    made = list(
        Generation("softmax", seed=seed, count=200, dtypes=("float16", "bfloat16", "float32")).cases()
    )
    failing = {
        case: None for case in made if case.elements and case.cell.dtype == "bfloat16" and case.key % 5
    }
    assert condition(list(failing), [case for case in made if case not in failing]).text == "bfloat16"


def test_a_condition_is_read_back_clause_by_clause():
    clauses = (
        "dim = [0, 1] or dim = [2]",
        'equation = "a, b"',
        "special values (NaN, Inf, zeros)",
        "rank above 1,000",
    )
    assert Condition.read(", ".join(clauses)).clauses == clauses


@pytest.mark.parametrize("text", ["flaot32", "rank not a multiple of 0", "colour above 3", ",", "[("])
def test_a_clause_that_names_no_trait_holds_of_nothing(text):
    assert not any(map(Condition.read(text).holds, Generation("relu", count=20).cases()))
