import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import cases
from cases import SpecFiles, SuiteError, select_ops, use_specs
from tests.cases.sound import failures, in_numpy

EXAMPLE = (Path(__file__).parents[3] / "examples" / "own_operator.py").read_text()


def test_names_families_and_globs():
    assert select_ops(["MatMul", " relu", "relu"]) == ["matmul", "relu"]
    assert {"layer_norm", "rms_norm"} <= set(select_ops(["norm"])) & set(select_ops(["*_norm"]))
    assert "matmul" in select_ops(["matmul/*"])
    with pytest.raises(SuiteError, match="did you mean 'softmax'"):
        select_ops(["sofmax"])


def test_a_users_operator_is_generated_and_judged():
    use_specs(SpecFiles({"own.py": EXAMPLE}))
    assert list(cases.specs())[-2:] == ["soft_cap", "row_energy"]
    options = {"count": 60, "dtypes": ("float32",), "max_elements": 999}
    assert not failures("soft_cap", in_numpy(lambda x, cap=30: cap * np.tanh(x / cap)), **options)
    assert failures("soft_cap", in_numpy(lambda x, cap=30: x.clip(-cap, cap)), **options)
    assert not failures("row_energy", in_numpy(lambda x, weight: (x * x) @ weight), **options)


def test_an_own_spec_stands_in_for_ours_of_that_name():
    ours = cases.specs()["hypot"]
    use_specs(SpecFiles({"own.py": EXAMPLE.replace("soft_cap", "hypot")}))
    assert list(cases.specs()["hypot"].attrs) == ["cap"]
    use_specs(SpecFiles({}))
    assert cases.specs()["hypot"] is ours


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("x = 1\ndef f(:", "own.py:2: SyntaxError"),
        (EXAMPLE + "\n1 / 0", r"own.py:\d\d: ZeroDivisionError"),
        ("x = 1", "defines no operator"),
        (EXAMPLE + EXAMPLE, "'soft_cap' is already defined"),
    ],
    ids=["syntax", "raises", "empty", "taken"],
)
def test_a_bad_file_of_specs_changes_nothing(source, words):
    before = dict(cases.specs())
    with pytest.raises(SuiteError, match=words):
        use_specs(SpecFiles({"own.py": source}))
    assert cases.specs() == before


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("", "numpy"),
        ("cases.Condition", "numpy"),
        ("cases.specs()", "scipy numba pydantic hypothesis onnx ruamel.yaml"),
    ],
)
def test_heavy_libraries_load_only_when_needed(code, absent):
    script = f"import sys, cases\n{code}\nprint(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert not set(absent.split()) & set(loaded.split())


@pytest.mark.parametrize(
    ("source", "line"),
    [
        ("@elementwise('mine')\ndef faulty(x: Approx):\n    y = x * 2\n    return maths.expp(y)\n", 5),
        ("@elementwise('mine')\ndef faulty(x: Approx):\n    return maths.exp(None)\n", 4),
        ("@elementwise('mine', outputs=lambda x: x.dtpye)\ndef faulty(x: Approx):\n    return x\n", 2),
    ],
)
def test_a_spec_that_raises_is_marked_with_its_own_line(source, line):
    use_specs(SpecFiles({"mine.py": "from cases import Approx, elementwise, maths\n" + source}))
    case = cases.Case("faulty", (cases.Tensor("float32", (3,)),))
    reason = cases.expect(case, cases.make_inputs(case)).skip_reason
    assert reason.reference_failed and reason.status != "unsupported"
    assert f"mine.py:{line}: AttributeError" in reason.message
