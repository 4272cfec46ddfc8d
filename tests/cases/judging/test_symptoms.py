import json

import numpy as np
import pytest

import cases
from cases import Case, Tensor

CASE = Case("relu", (Tensor("float32", (6, 20), range=(1, 2)),))
[X] = cases.make_inputs(CASE)
EXPECTATION = cases.expect(CASE, [X])


def with_values(index, value):
    output = X.copy()
    output[index] = value
    return [output]


@pytest.mark.parametrize(
    ("outputs", "symptom", "words"),
    [
        ([], "count", "expected 1 outputs, got 0"),
        ([X.T], "shape", "expected shape [6, 20], got [20, 6]"),
        ([X.astype(np.float16)], "dtype", "expected dtype float32, got float16"),
        (with_values(np.s_[-1, -5:], 0), "tail", "the last 5 of 120 elements are wrong (zero)"),
        (with_values(np.s_[:, 16:], 7), "tail", "the last 4 of each row's 20"),
        (with_values(2, 0), "slice", "elements 40 to 59"),
        (with_values((1, 1), np.nan), "nan", "at [1, 1]"),
        (with_values((1, 1), np.inf), "overflow", "got inf"),
        ([X * 0], "zeros", "120 of 120"),
        ([X * 2], "factor", "2 times"),
        ([X.astype(np.float16).astype(np.float32)], "rounding", "rounding errors"),
        ([X[::-1]], "values", "wrong values"),
    ],
)
def test_symptoms(outputs, symptom, words):
    verdict = EXPECTATION.judge(outputs)
    assert (verdict.symptom, verdict.status) == (symptom, "imprecise" if symptom == "rounding" else "wrong")
    assert words in verdict.message
    assert symptom in cases.SYMPTOMS
    json.dumps(EXPECTATION.explain(outputs), allow_nan=False)


def test_explain_shows_where_the_errors_lie():
    explained = EXPECTATION.explain(with_values((4, 7), 9))
    assert (explained["worst"][0]["index"], explained["worst"][0]["actual"], explained["failing"]) == (
        [4, 7],
        9,
        1,
    )
    assert np.argwhere(explained["map"]).tolist() == [[4, 7]]


def test_accepting_an_invalid_call_is_wrong():
    case = Case("softmax", CASE.inputs, {"dim": 2}, invalid=True)
    assert cases.expect(case, [X]).judge([X])[1:3] == ("wrong", "accepted")
