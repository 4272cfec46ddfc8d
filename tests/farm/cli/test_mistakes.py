"""What a user's slips are answered with: the cause, the next step, and no traceback."""

import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from farm.identity import package_folder


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("run softmax", "write --op softmax"),
        ("run torch", "write --lib torch"),
        ("run lib.py", "name a library with --lib"),
        ("run zzz", "'zzz'. Valid: "),
        ("run --op qqqqqq", "None is like it"),
        ("run --op soft_cap", "needs --spec FILE"),
        ("waive relu-123456", "--reason"),
        ("run --lib lob.py", "Did you mean lib.py?"),
        ("run --lib ../nothing", "no such file or folder"),
        ("run --lib .@main", "needs a git repository"),
        ("run --spec nothing.py", "nothing.py: No such file"),
        ("run --chip nothing.toml", "nothing.toml: no such file"),
        ("run --html lib.py/page.html", "lib.py is not a folder"),
        ("run --resume 1 --op relu", "give --resume without them"),
        ("profile --op relu --cases 1 --csv /dev/full", "cannot write /dev/full: No space"),
    ],
)
def test_a_slip_is_answered_with_the_next_step(farm, adapter, arguments, said):
    adapter()
    ran = farm(arguments)
    assert (ran.status, ran.out) == (2, "")
    assert said in ran.err


def test_a_git_ref_is_corrected(farm, repository, monkeypatch):
    repository("v1.0")
    monkeypatch.chdir(repository.folder)
    assert "write .@main" in farm("run --baseline main").err
    assert "Did you mean v1.0?" in farm("run --lib .@1.0").err


@pytest.mark.parametrize("command", ["run", "profile", "check"])
def test_an_empty_selection_names_the_filter(farm, command):
    ran = farm(command, "--op softmax --dtype int8")
    assert "the farm tests softmax in float16" in ran.out + ran.err


@pytest.mark.parametrize(
    ("name", "value"), [("NPU_FARM_MEMORY_GB", "lots"), ("NPU_FARM_SECRETS_DIR", "nothing")]
)
def test_a_bad_setting_is_named(farm, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    ran = farm("profile --op relu --cases 1")
    assert (ran.status, name in ran.err) == (2, True)


def test_a_chip_file_gives_only_what_differs(farm):
    Path("chip.toml").write_text("vector_cores = 4")
    [case] = farm("profile --op relu --dtype float16 --cases 1 --chip chip.toml --json").json["cases"]
    assert case["vector_cores"] <= 4


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("[memory]\nubb = 1", "chip.toml: unknown key of [memory] 'ubb': did you mean 'ub'?"),
        ("vector_cores = '4'", "chip.toml: vector_cores must be a number"),
        ("vector_cores = 0", "chip.toml: vector_cores must be a positive integer"),
        ("", "chip.toml: the file is empty"),
    ],
)
def test_a_bad_chip_file_is_bad_input(farm, text, said):
    Path("chip.toml").write_text(text)
    ran = farm("run --op relu --chip chip.toml")
    assert (ran.status, said in ran.err) == (2, True)


@pytest.mark.parametrize("form", [[], ["--json"]])
def test_a_closed_pipe_is_not_taken_for_findings_and_loses_no_file(farm, adapter, suite, form):
    farm("run", suite(1), "--lib", adapter())
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "farm", "report", "1", "--junit", "r.xml", *form]
    ran = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (ran.returncode, ran.stderr) == (141, b"")
    assert "<testsuite" in Path("r.xml").read_text()


def test_a_run_that_nobody_will_take_says_so(farm, adapter, suite):
    ran = farm("submit --json", suite(1), "--lib", adapter())
    assert json.loads(ran.out)["state"] == "queued"
    assert "`farm worker`" in ran.err


def test_ops_shows_how_an_operator_is_called(farm):
    assert "inputs: x, weight?, bias?\n  attrs: normalized_shape, eps=1e-05" in farm("ops layer_norm").out


def test_a_second_kernel_of_the_same_name_is_not_passed_over(farm, suite):
    package = shutil.copytree(package_folder("opsnn"), Path("tree/opsnn"))
    (package / "ops/zz_mine.py").write_text(
        "from opsnn.elementwise import Value, elementwise\n@elementwise()\ndef relu(x: Value): return x + 1"
    )
    assert "relu is defined twice" in farm("run --lib tree --json", suite(3)).finding["summary"]


def test_a_port_in_use_is_named(farm):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        ran = farm("dashboard --port", taken.getsockname()[1])
    assert (ran.status, "Choose another --port" in ran.err) == (2, True)


def test_a_terminal_without_unicode_gets_its_report(farm, adapter, suite):
    assert "±" in farm("run", suite(1), "--lib", adapter("y += 1")).out
    command = [sys.executable, "-m", "farm", "report", "1"]
    ran = subprocess.run(command, env=os.environ | {"PYTHONIOENCODING": "ascii"}, capture_output=True)
    assert (ran.returncode, ran.stderr) == (1, b"")


def test_a_slow_start_says_why(farm, adapter, suite, monkeypatch):
    monkeypatch.setattr("farm.cli.output.PATIENCE_SECONDS", 0)
    library = adapter(extra="def profile(op, signature, attrs): return {'time_us': 1.0}")
    assert "Loading the library" in farm("profile", suite(1), "--lib", library).err
