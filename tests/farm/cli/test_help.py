import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from typer.main import get_command

from farm.cli.app import app

COMMANDS = get_command(app).commands
ON_PATH = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


def test_the_first_page_names_every_command_in_a_whole_line(farm):
    page = farm("--help").out
    for name in COMMANDS:
        assert re.search(rf"^  {name} +[A-Z].*[^.]\.$", page, re.M), name


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_shows_examples_within_80_columns(farm, name):
    page = farm(name, "--help").out
    assert re.search(rf"Examples:\n +farm {name}\b", page)
    assert max(map(len, page.splitlines())) <= 80


def test_help_loads_no_heavy_library():
    script = "import sys; from farm.cli.app import app; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert not {"numpy", "pydantic", "sqlalchemy", "cases"} & set(loaded.split())


def completed(typed):
    """What bash offers at the end of this line, in the current folder."""
    if not shutil.which("bash"):
        pytest.skip("bash is not installed")
    script = f"""
        eval "$(_FARM_COMPLETE=source_bash farm)"
        COMP_WORDS=(farm {typed}); COMP_CWORD={len(typed.split())}
        _farm_completion farm; echo "${{COMPREPLY[*]}}"
    """
    ran = subprocess.run(["bash", "-c", script], env=os.environ | ON_PATH, capture_output=True, text=True)
    assert ran.stderr == ""
    return sorted(ran.stdout.split())


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("rep", ["report", "repro"]),
        ("run --base", ["--baseline"]),
        ("run --op relu,sigmoi", ["relu,sigmoid", "relu,sigmoid_backward"]),
        ("run --dtype bf", ["bfloat16"]),
        ("run --rule all", ["allclose"]),
        ("run --chip 3", ["310p3"]),
        ("run --lib onn", ["onnxruntime"]),
        ("check nig", ["nightly"]),
        ("check smo", []),  # Left to the shell, which finds the file.
    ],
)
def test_bash_completes(home, typed, offered):
    Path("smoother.yaml").touch()
    assert completed(typed) == offered


def test_bash_completes_runs_and_findings(farm, adapter, suite, database_url, monkeypatch):
    monkeypatch.setenv("NPU_FARM_DATABASE_URL", database_url)
    assert completed("report ''") == []
    name = farm("run", suite(3), "--json --lib", adapter("y += 1")).finding["id"]
    assert (completed("report ''"), completed("repro re")) == (["1"], [name])


def test_a_terminal_gets_the_operators_by_family(farm, monkeypatch):
    every = [one["name"] for one in farm("ops --json").json["operators"]]
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "80")
    shown = farm("ops").out
    assert set(every) <= set(re.findall(r"\w+", shown))
    assert len(shown.splitlines()) < len(every) / 2


def test_a_table_in_a_pipe_has_one_line_a_row_and_no_padding(farm):
    lines = farm("ops").out.splitlines()
    assert all(line == line.rstrip() for line in lines)
    assert len(lines) == len(farm("ops --json").json["operators"]) + 3
