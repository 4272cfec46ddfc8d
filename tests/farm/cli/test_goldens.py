"""Users' own references and data, through the command line."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

GOLDEN = """
import numpy as np
from cases import golden
from constants import OFFSET

@golden(like="relu")
def softsign2(x):
    return x / (OFFSET + np.abs(x))
"""
ADAPTER = """
import numpy as np

def run(op, inputs, attrs):
    x = inputs[0].astype(np.float64)
    with np.errstate(all="ignore"):
        y = np.array(x / (2 + abs(x)) if op == "softsign2" else x[inputs[1]] * attrs.get("gain", 1))
    if y.size > {most}:
        y.flat[-1] = 7
    return [y.astype(inputs[0].dtype)]
"""
TTK_GOLDEN = """
__golden__ = {"kernel": {"pick_rows": "pick_rows_golden"}}

def pick_rows_golden(x, indices, *, gain=1.0, **kwargs):
    return (x.astype("float32")[indices] * gain).astype(kwargs["output_dtypes"][0])
"""
TTK_INPUT = """
import numpy as np

__input__ = {"kernel": {"pick_rows": "pick_rows_input"}}

def pick_rows_input(x, indices, **kwargs):
    return [x, np.random.randint(0, len(x), indices.shape)]
"""
TTK_CASES = """testcase_name,op_name,input_shapes,\
input_dtypes,output_shapes,output_dtypes,attributes,input_data_ranges
few,pick_rows,"((5,3),(2,))","('float16','int32')","((2,3),)","('float16',)","{'gain':0.5}","((-1,1),(90,99))"
many,pick_rows,"((9,4),(30,))","('float32','int64')","((30,4),)","('float32',)",{},"((-1,1),(90,99))"
"""
FEW = "--op softsign2 --cases 40 --max-elements 300 --json"


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


@pytest.fixture(autouse=True)
def _files(home):
    write({"sound.py": ADAPTER.format(most=10**9), "faulty.py": ADAPTER.format(most=16)})
    write({"specs/goldens.py": GOLDEN, "specs/constants.py": "OFFSET = 2", "specs/unnamed.py": "1 / 0"})


def in_another_process(*arguments):
    return subprocess.run(
        [sys.executable, "-m", "farm", *arguments], capture_output=True, text=True, check=False
    )


def test_a_golden_finds_shrinks_and_replays_a_fault_after_its_files_are_gone(farm):
    ran = farm("run --spec specs/goldens.py --lib faulty.py --baseline sound.py", FEW)
    assert (ran.status, ran.finding["change"]) == (1, "new")
    assert np.prod(ran.finding["example"]["inputs"][0]["shape"]) in range(17, 21)
    shutil.rmtree("specs")
    assert in_another_process("repro", ran.finding["id"]).returncode == 1
    assert "unknown operator" in farm("run --lib sound.py", FEW).err


def test_a_project_names_its_goldens(farm):
    shutil.copy("sound.py", "specs/adapter.py")
    write({"specs/farm.toml": 'adapter = "adapter.py"\nspecs = ["goldens.py"]'})
    ran = farm("run --lib specs", FEW)
    assert (ran.status, ran.json["counts"]) == (0, {"pass": 40})


def test_ttk_scripts_serve_the_rows_of_an_operator_that_has_no_spec(farm):
    write({"golden.py": TTK_GOLDEN, "input.py": TTK_INPUT, "cases.csv": TTK_CASES})
    scripts = "--spec golden.py --spec input.py --json"
    assert farm("run cases.csv --lib sound.py --json").json["counts"] == {"unsupported": 2}
    assert farm("run cases.csv --lib sound.py", scripts).json["counts"] == {"pass": 2}
    faulty = farm("run cases.csv --lib faulty.py --op pick_rows", scripts)
    assert faulty.json["counts"] == {"pass": 1, "wrong": 1}
    write({"example.json": json.dumps({"cases": [faulty.finding["example"]]})})
    assert farm("run example.json --lib faulty.py", scripts).json["counts"] == {"wrong": 1}


def test_saved_tensors_travel_with_the_run(farm):
    x = np.linspace(-3, 3, 1200, dtype=np.float32).reshape(30, 40)
    Path("data").mkdir()
    np.save("data/x.npy", x)
    (x / (2 + abs(x))).tofile("data/y.bin")
    expected = [{"file": "y.bin", "dtype": "float32", "shape": [30, 40]}]
    case = {"op": "softsign2", "inputs": [{"file": "x.npy"}], "expected": expected}
    write({"data/suite.json": json.dumps({"cases": [case]})})
    assert farm("run data/suite.json --lib sound.py --op softsign2 --json").json["counts"] == {"pass": 1}
    finding = farm("run data/suite.json --lib faulty.py --json").finding
    shutil.rmtree("data")
    assert farm("prune --older-than 0 --keep 0").status == 0
    assert in_another_process("repro", finding["id"]).returncode == 1
    write({"example.json": json.dumps({"cases": [finding["example"]]})})
    assert farm("run example.json --lib faulty.py --json").json["counts"] == {"wrong": 1}
