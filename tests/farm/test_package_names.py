"""A user's project has packages with the same names as ours."""

import os
import subprocess
import sys

import pytest

NAMES = ("farm", "cases", "npu", "dashboard")
IMPORTS = f"import {', '.join(NAMES)}\nfrom farm.errors import THEIRS\n"


@pytest.fixture
def library(home, tmp_path, adapter):
    for name in NAMES:
        (tmp_path / name).mkdir()
        (tmp_path / name / "__init__.py").write_text("THEIRS = True\n")
    (tmp_path / "farm/errors.py").write_text("THEIRS = True\n")
    return adapter(extra=IMPORTS)


def python(*arguments):
    command = [sys.executable, "-m", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | {"PYTHONPATH": "."})


def test_pytest_runs_their_tests_alone_and_around_a_suite(library, suite, tmp_path):
    for name in ("a", "z"):
        test = "def test_theirs():\n    import farm.errors\n    assert farm.errors.THEIRS\n"
        (tmp_path / f"test_{name}.py").write_text(IMPORTS + test)
    assert "2 passed" in python("pytest", "-q").stdout
    suite(1, 2, name="test_m.farm.json")
    ran = python("pytest", "-q", f"--farm-lib={library}", f"--farm-suite={suite(3)}")
    assert ran.returncode == 0 and "5 passed" in ran.stdout, ran.stdout + ran.stderr


def test_the_command_loads_an_adapter_that_imports_them(library, suite):
    ran = python("npu_farm", "run", suite(1), "--lib", library, "--jobs", "1")
    assert ran.returncode == 0, ran.stdout + ran.stderr
