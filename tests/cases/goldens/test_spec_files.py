"""Files of specs: what travels with a run, and what stays out of other runs."""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import cases
from cases import Case, SpecFiles, SuiteError, Tensor
from cases.goldens import collecting

SCRIPT = """
from cases import golden

@golden
def {name}(x):
    from helpers import FACTOR
    return x * FACTOR
"""


def value_of(op):
    case = Case(op, (Tensor("float32", (1,), constant=1),))
    return cases.expect(case, cases.make_inputs(case)).expected[0].value.item()


def files_in(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def test_each_script_imports_its_own_neighbours_even_inside_a_function(tmp_path):
    files = {"a/golden.py": SCRIPT.format(name="twice"), "a/helpers.py": "FACTOR = 2"}
    files |= {
        "b/golden.py": SCRIPT.format(name="thrice"),
        "b/helpers/__init__.py": "from .deep import FACTOR",
    }
    files |= {"b/helpers/deep.py": "FACTOR = 3"}
    files_in(tmp_path, files | {"a/never_imported.py": "1 / 0"})
    found = cases.specs_on_disk([tmp_path / "a/golden.py", tmp_path / "b/golden.py"])
    assert {**found.scripts, **found.importable} == files
    path = sys.path[:]
    cases.use_specs(found)
    assert [value_of(op) for op in ("twice", "thrice", "twice")] == [2, 3, 2]
    assert "helpers" not in sys.modules
    assert sys.path == path


def test_a_folder_that_the_script_adds_to_the_path_travels_too(tmp_path):
    added = "import os, sys\nsys.path.insert(0, os.path.join(os.path.dirname(__file__), '../common'))\n"
    files_in(tmp_path, {"op/golden.py": added + SCRIPT.format(name="f"), "common/helpers.py": "FACTOR = 5"})
    cases.use_specs(cases.specs_on_disk([tmp_path / "op/golden.py"]))
    assert value_of("f") == 5


def test_a_runs_specs_reach_no_other_run_and_no_other_thread():
    for factor in (2, 3, 2):
        cases.use_specs(SpecFiles({"s.py": SCRIPT.format(name="relu")}, {"helpers.py": f"FACTOR = {factor}"}))
        assert value_of("relu") == factor
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(value_of, "relu").result() == 1
    cases.use_specs(SpecFiles())
    assert value_of("relu") == 1


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"s.py": "import helpers", "helpers.py": "\n1 / 0"}, "^helpers.py:2: ZeroDivisionError"),
        ({"s.py": "import sys\nsys.exit(0)"}, r"s.py:2: RuntimeError: it called exit\(0\)"),
        (
            {"s.py": "__golden__ = {'kernel': {'f': 'gone'}}"},
            "names 'gone', which the script does not define",
        ),
        ({"s.py": "#" * 200}, "may have 100 bytes"),
    ],
)
def test_a_bad_file_is_named(tmp_path, monkeypatch, files, words):
    monkeypatch.setattr(collecting, "MAX_BYTES", 100)
    files_in(tmp_path, files)
    with pytest.raises(SuiteError, match=words):
        cases.use_specs(cases.specs_on_disk([tmp_path / "s.py"]))


TTK = """
import numpy as np

__golden__ = {"kernel": {"gelu": "halves", "cube": "cube"}}
__input__ = {"kernel": {"gelu": "repair"}}

def halves(x, absent, axis, *, gain, **kwargs):
    assert absent is None and kwargs["input_formats"][0] == "NHWC"
    first, second = np.split(x * gain, 2, int(axis[0]))
    return first, x, second

def repair(x, absent, axis, **kwargs):
    if kwargs["testcase_name"] == "bad":
        raise ValueError("no")
    x[0] = np.random.uniform(50, 60)

def cube(x, **kwargs):
    return x**3
"""
HEADER = (
    "testcase_name;op_name;input_shapes;input_dtypes;input_formats;output_shapes;output_dtypes;attributes\n"
)
ROW = ";gelu;((2,4),None,(1,));('float32',None,'int32');('NHWC',);((2,2),None,(2,2));('float32',);"
ROW += "{'axis': 1, 'gain': 2}\n"


def test_a_ttk_script_takes_its_rows_as_they_are_written_even_under_one_of_our_names():
    cases.use_specs(SpecFiles({"golden.py": TTK}))
    good, bad = cases.parse_suite(f"{HEADER}good{ROW}bad{ROW}".encode(), "rows.csv").cases
    assert (good.op, good.attrs, good.inputs[2].values) == ("gelu", {"gain": 2}, (1,))
    assert Case.from_json(good.to_json()) == good
    x = cases.make_inputs(good)[0]
    assert x[0].min() > 50
    assert np.array_equal(x, cases.make_inputs(good)[0])
    assert cases.expect(good, cases.make_inputs(good)).judge(np.split(2 * x, 2, 1)).status == "pass"
    reason = cases.expect(bad, cases.make_inputs(bad)).skip_reason
    assert reason.reference_failed
    assert "golden.py:14: ValueError" in reason.message
    assert cases.specs()["gelu"] is cases.own_specs()["gelu"]
    assert cases.Generation("cube").possible
