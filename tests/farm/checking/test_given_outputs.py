"""Calls in place and into given outputs, through a real adapter and host."""

import json

import pytest

import cases
from cases import Generation, SuiteError

ADAPTER = """
import numpy as np

def run(op, inputs, attrs):
    return [np.negative(inputs[0])]

def run_into(op, inputs, attrs, outputs):
    [x], [out] = inputs, outputs
    {}
"""
AS_IF_DENSE = "np.ndarray(x.shape, x.dtype, out.base, 512)[...] = -x.copy()"


@pytest.mark.parametrize(
    ("body", "into", "status", "words"),
    [
        ("np.negative(x, out=out)", "sliced", "pass", ""),
        ("np.negative(x, out=out)", "input", "pass", ""),
        ("raise NotImplementedError", "sliced", "pass", ""),
        ("pass", "dense", "wrong", "got 77"),
        ("out[...] = 0; out -= x", "input", "wrong", "zeros"),
        ("out[...] = 0; out -= x", "transposed", "pass", ""),
        (AS_IF_DENSE + "; out[...] = -x", "sliced", "wrong", "between the elements of output 0"),
        ("out[...] = -x; x[0] = 0", "dense", "wrong", "wrote to input 0"),
    ],
)
def test_what_is_written_where(farm, tmp_path, body, into, status, words):
    (tmp_path / "library.py").write_text(ADAPTER.format(body))
    case = {"op": "neg", "inputs": [{"dtype": "float32", "shape": [3, 5]}], "into": into}
    (tmp_path / "suite.json").write_text(json.dumps({"cases": [case]}))
    report = farm("run suite.json --lib library.py --json").json
    assert report["counts"] == {status: 1}
    assert words in json.dumps(report["findings"])
    assert all(one["example"]["into"] == into for one in report["findings"])


def test_only_operators_that_can_are_called_in_place():
    def destinations(op):
        return {case.into for case in Generation(op, count=96, max_elements=500).cases()}

    assert destinations("relu") >= {None, "input", "sliced"} <= destinations("index_put")
    assert destinations("mm") == {None, "dense", "sliced", "transposed", "offset"}


def test_a_listed_call_in_place_must_have_room_for_its_result():
    suite = b"cases: [{op: sum, inputs: [{dtype: float32, shape: [3]}], into: input}]"
    with pytest.raises(SuiteError, match="in place"):
        cases.parse_suite(suite, "suite.yaml")
