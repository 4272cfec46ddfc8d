import json

import pytest

from cases import Case, Condition, Generation, SuiteError, Tensor, condition, operators, parse_suite
from cases.explaining.case_traits import traits
from cases.explaining.clauses import Clause, Relation
from cases.explaining.traits import Trait, TraitKind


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
    assert Condition.parse(text) == found == Condition.from_json(json.loads(json.dumps(found.to_json())))


@pytest.mark.parametrize("seed", range(6))
def test_luck_adds_no_clause(seed):
    made = list(
        Generation("softmax", seed=seed, count=200, dtypes=("float16", "bfloat16", "float32")).cases()
    )
    failing = {
        case: None for case in made if case.elements and case.cell.dtype == "bfloat16" and case.key % 5
    }
    assert condition(list(failing), [case for case in made if case not in failing]).text == "bfloat16"


@pytest.mark.parametrize(
    ("text", "kind", "name", "relation", "value"),
    [
        ("dim = [0, 1] or dim = [2]", "attribute", "dim", "one_of", ((0, 1), (2,))),
        ('equation = "a,  b or c"', "attribute", "equation", "one_of", ("a,  b or c",)),
        ("stride other than (1, 1)", "attribute", "stride", "other_than", (1, 1)),
        ("padding = 0 or padding other than 0", "numeric", "padding", "one_of", (True,)),
        ("max = inf", "attribute", "max", "one_of", ("inf",)),
        ("max = Infinity", "attribute", "max", "one_of", ("inf",)),
        ("special values (NaN, Inf, zeros)", "value_class", "", "one_of", ("special",)),
        ("rank above 1,000", "rank", "", "above", 1000),
        ("Largest  Value at most 1e-05", "largest_value", "", "at_most", 1e-5),
        ("FP16 or bf16", "dtype", "", "one_of", ("bfloat16", "float16")),
        ("max given", "given", "max", "one_of", (True,)),
        ("no nan", "given", "nan", "one_of", (False,)),
        ("no NaN", "nan", "", "one_of", (False,)),
    ],
)
def test_a_clause_is_parsed(text, kind, name, relation, value):
    clause = Clause(Trait(TraitKind(kind), name), Relation(relation), value)
    assert Condition.parse(f"{text}, {text},{text}").clauses == (clause,) * 3


def test_every_trait_of_every_operator_survives_its_text_and_its_json():
    for op in operators():
        for case in Generation(op, count=2, max_elements=100).cases():
            categories, counts = traits(case)
            clauses = [Clause(trait, Relation.ONE_OF, (value,)) for trait, value in categories.items()]
            clauses += [Clause(trait, Relation.AT_LEAST, n) for trait, n in counts.items() if n < 1e300]
            stated = Condition(tuple(clauses))
            parsed = Condition.parse(stated.text)
            assert parsed.text == stated.text and parsed.holds(case)
            assert Condition.from_json(json.loads(json.dumps(stated.to_json(), allow_nan=False))) == stated


@pytest.mark.parametrize(
    ("when", "message"),
    [
        ("flaot32", "did you mean 'float32'"),
        ("last dimention above 8", "did you mean 'last dimension above 8'"),
        ("rank not a multiple of 0", "needs a number above 0"),
        ("float16 or no NaN", "must be about one thing"),
        ("dmi = 1", "unknown input or attribute 'dmi'"),
        ("dim = [1", "no value of an attribute"),
        (",", "unknown clause"),
        ("[(", "unknown clause"),
    ],
)
def test_a_waiver_whose_clause_names_no_trait_is_refused_with_its_line(when, message):
    text = f"waivers:\n  - op: softmax\n    reason: known\n    when: '{when}'\n"
    with pytest.raises(SuiteError, match=f"suite.yaml:4: .*{message}"):
        parse_suite(text.encode(), "suite.yaml")


def test_a_reduction_without_dim_has_the_length_of_all_its_axes():
    assert Condition.parse("reduced length = 34").holds(Case("sum", (Tensor("float32", (2, 17)),)))
