"""Suites that take their tensors from files."""

import json
import pickle

import ml_dtypes
import numpy as np
import pytest

import cases
from cases.suites import tensor_files

X = np.linspace(-2, 2, 600, dtype=np.float32).reshape(20, 30)


@pytest.fixture
def load(tmp_path):
    def load(tensor, **keys):
        case = {"op": "relu", "inputs": [tensor], **keys}
        (tmp_path / "suite.json").write_text(json.dumps({"cases": [case]}))
        return cases.load_suite(tmp_path / "suite.json").cases[0]

    return load


def test_a_cases_key_follows_the_content_however_it_was_saved(tmp_path, load):
    for name, array in {"c": X, "fortran": np.asfortranarray(X), "big": X.astype(">f4"), "other": -X}.items():
        np.save(tmp_path / f"{name}.npy", array)
    X.tofile(tmp_path / "raw.BIN")
    same = [load({"file": f"{name}.npy"}) for name in ("c", "fortran", "big")]
    same.append(load({"file": "raw.BIN", "dtype": "fp32", "shape": [20, 30]}))
    assert all(np.array_equal(cases.make_inputs(case)[0], X) for case in same)
    others = [load({"file": "other.npy"}), load({"file": "c.npy"}, expected=[{"file": "c.npy"}])]
    assert len({case.key for case in same}) == 1
    assert len({case.key for case in (*same, *others)}) == 3


@pytest.mark.parametrize(
    "array",
    [
        X.astype(ml_dtypes.bfloat16),
        X[:2].astype(ml_dtypes.bfloat16),
        X[:0],
        X[0, 0],
        X > 0,
        np.int64([2**62 + 1]),
    ],
)
def test_every_dtype_and_size_is_read_exactly(tmp_path, load, array):
    np.save(tmp_path / "x.npy", array)
    [read] = cases.make_inputs(load({"file": "x.npy", "dtype": array.dtype.name}))
    assert (read.dtype, read.shape, read.tobytes()) == (array.dtype, array.shape, array.tobytes())


@pytest.mark.parametrize(
    ("ulps", "rule", "status"), [(2, None, "pass"), (12, None, "imprecise"), (12, "allclose", "pass")]
)
def test_expected_allows_a_few_roundings_unless_a_rule_says_otherwise(tmp_path, load, ulps, rule, status):
    np.save(tmp_path / "x.npy", X)
    case = load({"file": "x.npy"}, op="MyCopy", expected=[{"file": "x.npy"}], rule=rule)
    actual = (X.view(np.int32) + ulps).view(np.float32)
    assert case.op == "MyCopy"
    assert cases.expect(case, cases.make_inputs(case)).judge([actual]).status == status


def test_a_saved_input_of_an_operator_with_a_spec_shrinks(tmp_path, load):
    np.save(tmp_path / "x.npy", X)
    small = cases.shrink(load({"file": "x.npy"}), lambda case: cases.make_inputs(case)[0].max() > 1.99, 5)
    assert (small.elements, small.saved_values()) == (1, [])


@pytest.mark.parametrize(
    ("tensor", "words"),
    [
        ({"file": "gone.npy"}, r"suite.json:1: cases\[0\].inputs\[0\].file: cannot read gone.npy"),
        ({"file": "objects.npy"}, "pickles are never read"),
        ({"file": "pickle.npy"}, "not written by numpy.save"),
        ({"file": "x.pt"}, "no .npy or .bin file"),
        ({"file": "cut.npy"}, "no complete array"),
        ({"file": "large.npy"}, "a file may have"),
        ({"file": "/x.npy"}, "relative to the suite"),
        ({"file": "x.npy", "dtype": "float16"}, r"holds float32\[20, 30\], not float16"),
        ({"file": "x.npy", "constant": 1}, "only one of file, constant"),
        ({"file": "x.bin"}, "give its `dtype` and `shape`"),
        ({"file": "x.bin", "dtype": "float16", "shape": [600]}, "has 2,400 bytes, but .* needs 1,200"),
        (
            {"dtype": "float32", "shape": [9], "saved": "float32-" + "0" * 64},
            "does not hold the saved values",
        ),
    ],
)
def test_a_bad_file_is_refused_with_its_place(tmp_path, monkeypatch, load, tensor, words):
    monkeypatch.setattr(tensor_files, "MAX_FILE_BYTES", 3000)
    for name, array in {"x": X, "objects": np.array([{}]), "large": np.zeros(999)}.items():
        np.save(tmp_path / f"{name}.npy", array)
    X.tofile(tmp_path / "x.bin")
    (tmp_path / "pickle.npy").write_bytes(pickle.dumps(X))
    (tmp_path / "cut.npy").write_bytes((tmp_path / "x.npy").read_bytes()[:500])
    with pytest.raises(cases.SuiteError, match=words):
        cases.make_inputs(load(tensor))


def test_a_suite_that_is_not_on_disk_reads_no_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", X)
    with pytest.raises(cases.SuiteError, match="only a suite on disk can name files"):
        cases.parse_suite(b"cases: [{op: relu, inputs: [{file: x.npy}]}]", "suite.yaml")
