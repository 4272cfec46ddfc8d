"""A folder with a broken case file: the others are reported, and the command ends with 2."""

import json
import subprocess
import sys

import pytest

CASE = "cases: [{op: relu, inputs: [{dtype: float32, shape: [5]}]}]"


@pytest.fixture
def folder(tmp_path):
    (cases := tmp_path / "all").mkdir()
    (cases / "sound.yaml").write_text(CASE)
    (cases / "broken.yaml").write_text(CASE.replace("dtype", "dtpye"))
    (cases / "settings.json").write_text("{}")
    return cases


def test_check_lists_the_rest(farm, folder):
    ran = farm("check", folder)
    assert ran.status == 2 and "broken.yaml:1" in ran.err
    assert "1 runnable" in ran.out and "settings.json" in ran.out


def test_the_run_is_reported_and_gets_no_good_verdict(farm, adapter, folder):
    adapter()
    ran = farm("run --lib lib.py --json", folder)
    report = json.loads(ran.out)
    assert (ran.status, report["counts"]) == (2, {"pass": 1})
    assert "broken.yaml:1" in ran.err and "settings.json" in report["notes"][0]
    assert farm("report", report["run"]).status == farm("verdict").status == 3


def test_submit_still_queues_the_rest(farm, adapter, folder):
    adapter()
    ran = farm("submit --lib lib.py", folder)
    assert (ran.status, ran.out) == (2, "1\n") and "broken.yaml:1" in ran.err


def test_pytest_runs_the_rest(farm, adapter, folder):
    adapter()
    command = [sys.executable, "-m", "pytest", "--farm-suite", folder, "--farm-lib", "lib.py"]
    ran = subprocess.run(command, capture_output=True, text=True, check=False)
    assert ran.returncode == 2 and "1 passed" in ran.stdout and "broken.yaml:1" in ran.stdout
