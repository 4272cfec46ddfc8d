import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import opsnn

X = np.linspace(-3, 3, 30000, dtype="f")


@pytest.fixture(autouse=True)
def _default_settings():
    yield
    opsnn.configure({})


@pytest.mark.parametrize(
    ("op", "inputs", "attrs", "error", "named"),
    [
        ("nothing", [X], {}, NotImplementedError, "nothing"),
        ("sigmoid", [X.astype("d")], {}, NotImplementedError, "float64"),
        ("silu", [X.astype("i")], {}, TypeError, "int32"),
        ("add", [X], {}, TypeError, "is missing"),
        ("relu", [X, X], {}, TypeError, "at most 1"),
        ("relu", [[X]], {}, TypeError, "x must be a tensor"),
        ("relu", [3.0], {}, TypeError, "x must be a numpy array"),
        ("add", [X, X[:7]], {}, ValueError, r"\[30000\] and \[7\]"),
        ("add", [X, X], {"beta": 1}, TypeError, "beta"),
        ("add", [X, X], {"alpha": "1"}, ValueError, "alpha"),
        ("gelu", [X], {"approximate": "fast"}, ValueError, "approximate"),
    ],
)
def test_a_refusal_names_its_cause_and_leaves_an_empty_report(op, inputs, attrs, error, named):
    opsnn.run("relu", [X], {})
    with pytest.raises(error, match=named):
        opsnn.run(op, inputs, attrs)
    assert opsnn.last_report()["cycles"] == 0


def test_profile_gives_the_report_of_a_run():
    opsnn.run("add", [X, X], {"alpha": 2})
    ran = json.loads(json.dumps(opsnn.last_report()))
    assert opsnn.profile("add", [("float32", X.shape)] * 2, {"alpha": 2}) == ran
    assert ran["peak_bytes"] == 3 * X.nbytes


def test_dynamic_shapes_take_another_path_to_the_same_values():
    row, matrix = X[:300], X.reshape(100, 300)
    (static,), launches = opsnn.run("mul", [matrix, row], {}), opsnn.last_report()["launches"]
    multiply = opsnn.prepare("mul", [("float32", (None, 300)), ("float32", (300,))], {})
    assert (multiply([matrix, row])[0] == static).all()
    assert opsnn.last_report()["launches"] > launches
    with pytest.raises(ValueError, match="prepared for float32"):
        multiply([matrix.T, row])


@pytest.mark.parametrize(
    ("options", "cores"),
    [
        ({"tiling": {"tile": 100, "slots": 3, "cores": 5}}, 5),
        ({"chip": "310P3"}, 8),
        ({"chip": {"vector_cores": 3, "memory": {"ub": 4096}}}, 3),
    ],
)
def test_tiling_follows_the_settings(options, cores):
    opsnn.configure(options)
    assert_allclose(opsnn.run("sigmoid", [X], {})[0], 1 / (1 + np.exp(-X)), rtol=1e-6)
    assert opsnn.last_report()["vector_cores"] == cores


def test_what_a_chip_lacks_is_unsupported():
    opsnn.configure({"chip": "310p3"})
    with pytest.raises(NotImplementedError, match="bfloat16"):
        opsnn.profile("relu", [("bfloat16", (8,))], {})


def test_a_bad_override_is_refused():
    with pytest.raises(ValueError, match="tiles"):
        opsnn.configure({"tiling": {"tiles": 4}})


def test_a_copy_of_the_folder_loads_only_its_own_modules_and_never_numba(tmp_path):
    shutil.copytree(Path(opsnn.__file__).parent, tmp_path / "opsnn")
    script = "import opsnn, sys; opsnn.profile('relu', [('float16', [9])], {})"
    script += "; print(opsnn.ops.__file__, *sys.modules)"
    printed = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    place, *modules = printed.stdout.split()
    assert Path(place).is_relative_to(tmp_path)
    assert "numba" not in modules
