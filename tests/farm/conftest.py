import json
import subprocess
import sys
import textwrap
from dataclasses import dataclass

import pytest

from farm.cli import main

# A sound library of a few operators, written apart from the references. `fault` makes it faulty.
SOUND = """
import os, time
import numpy as np

def compute(op, inputs, attrs):
    x = inputs[0]
    if x.dtype.name not in ("float16", "bfloat16", "float32"):
        raise NotImplementedError("only floats")
    wide = x.astype(np.float64)
    with np.errstate(all="ignore"):
        if op == "relu":
            return np.array(np.maximum(wide, 0)).astype(x.dtype)
        if op == "sigmoid":
            return np.array(1 / (1 + np.exp(-wide))).astype(x.dtype)
    raise NotImplementedError("no " + op)

def run(op, inputs, attrs):
    x, y = inputs[0], compute(op, inputs, attrs)
{fault}
    return [y]
"""


@dataclass
class Ran:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def finding(self):
        [finding] = self.json["findings"]
        return finding


@pytest.fixture
def home(tmp_path, monkeypatch):
    """An empty data folder, and a working directory of the test's own."""
    monkeypatch.setenv("NPU_FARM_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("NPU_FARM_FIRST_CALL_SECONDS", "1")  # Tests of hangs would wait that much longer.
    monkeypatch.delenv("NPU_FARM_DATABASE_URL", raising=False)
    monkeypatch.chdir(tmp_path)
    return tmp_path / "home"


@pytest.fixture
def farm(home, monkeypatch, capfd):
    """Runs the command line. It shares the test's imports; hosts and jobs are real processes."""

    def run(*arguments):
        words = [word for one in arguments for word in (one.split() if isinstance(one, str) else [str(one)])]
        jobs = ["--jobs", "1"] if words[0] == "run" and "--jobs" not in words else []
        monkeypatch.setattr(sys, "argv", ["farm", *words, *jobs])
        with pytest.raises(SystemExit) as ended:
            main()
        out, err = capfd.readouterr()
        assert "fault of the farm" not in err, err
        return Ran(ended.value.code, out, err)

    return run


@pytest.fixture
def adapter(tmp_path):
    def write(fault="", name="lib.py", extra=""):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(
            SOUND.format(fault=textwrap.indent(textwrap.dedent(fault), "    ")) + textwrap.dedent(extra)
        )
        return path

    return write


@pytest.fixture
def suite(tmp_path):
    """A suite of relu cases on positive values, one for each length."""

    def write(*lengths, name="suite.json", **top):
        listed = [
            {"op": "relu", "inputs": [{"dtype": "float32", "shape": [n], "range": [1, 2]}]} for n in lengths
        ]
        (tmp_path / name).write_text(json.dumps({"cases": listed, **top}))
        return tmp_path / name

    return write


@pytest.fixture
def repository(tmp_path):
    """`commit()` commits whatever the repository's folder holds, and returns the commit's id."""
    folder = tmp_path / "repo"
    folder.mkdir()

    def git(*arguments):
        command = ["git", "-C", folder, "-c", "user.name=t", "-c", "user.email=t@example.org", *arguments]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()

    def commit(tag=None):
        git("add", "-A")
        git("commit", "--allow-empty", "-m", "change")
        if tag:
            git("tag", tag)
        return git("rev-parse", "HEAD")

    git("init", "-b", "main")
    commit.folder = folder
    return commit
