"""Operator projects from the command line, with a real compiler."""

import json
import shlex
import shutil
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).resolve().parents[3] / "examples" / "ascendc"
SCALE = Path(__file__).with_name("scale_in_place")
HOST, KERNEL = "op_host/softmax_custom.cpp", "op_kernel/softmax_custom.cpp"
FEW = "--cases 24 --dtype float32 --max-elements 600 --json"
UNORDERED = "        inQueue.EnQue(tile);\n        tile = inQueue.DeQue<T>();\n", "\n\n"


@pytest.fixture
def project(repository):
    return shutil.copytree(EXAMPLES / "softmax_custom", repository.folder / "softmax")


def edit(path, old, new):
    """Gives the number of the line where the change starts."""
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new, 1))
    return text[: text.index(old)].count("\n") + 1


def softmax_suite(path, dim, shape=(3, 9)):
    case = {"op": "softmax", "inputs": [{"dtype": "float32", "shape": shape}], "attrs": {"dim": dim}}
    path.write_text(json.dumps({"cases": [case]}))
    return path


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_the_example_passes_on_cases_that_its_tiling_accepts(farm, monkeypatch, compiler):
    monkeypatch.setenv("CXX", compiler)
    ran = farm("run --lib", EXAMPLES / "softmax_custom", FEW)
    assert ran.status == 0
    assert ran.json["counts"].get("pass", 0) + ran.json["counts"].get("skipped", 0) == 24


def test_a_tiling_struct_that_is_only_for_unit_tests_does_not_replace_the_real_one(farm, project, tmp_path):
    for_tests = "#ifdef UNIT_TEST\nstruct SoftmaxCustomTilingData {};\n#endif\n"
    (project / KERNEL).write_text(for_tests + (project / KERNEL).read_text())
    ran = farm("run", softmax_suite(tmp_path / "suite.json", 1), "--json --lib", project)
    assert (ran.status, ran.json["counts"]) == (0, {"pass": 1})


def test_a_call_that_the_tiling_refuses_is_unsupported(farm, project, tmp_path):
    ran = farm("run", softmax_suite(tmp_path / "suite.json", 0), "--json --lib", project)
    assert (ran.status, ran.json["counts"]) == (3, {"unsupported": 1})


def test_a_race_is_found_at_its_lines_bisected_and_stopped_at(farm, project, repository):
    repository("good")
    edit(project / KERNEL, "class KernelSoftmax", "klass KernelSoftmax")
    repository()
    edit(project / KERNEL, "klass KernelSoftmax", "class KernelSoftmax")
    repository()
    line = edit(project / KERNEL, *UNORDERED)
    bad = repository()
    ran = farm(f"run --lib {project}@HEAD --baseline {project}@good {FEW}")
    finding = ran.finding
    assert (ran.status, finding["kind"], finding["change"]) == (1, "hazard", "new")
    assert f"{KERNEL}:{line - 1}" in finding["lines"]
    assert farm("bisect --json", finding["id"]).json["first_bad"] == bad
    repository()
    shutil.copy(EXAMPLES / "softmax_custom" / KERNEL, project / KERNEL)
    fix = repository()
    repository()
    assert farm("bisect --json --good HEAD", finding["id"]).json["fixed_by"] == fix

    debugged = subprocess.run(
        [sys.executable, "-m", "farm", "repro", finding["id"], "--debug"], capture_output=True, text=True
    )
    [command] = [one for one in debugged.stderr.splitlines() if one.startswith("gdb ")]
    gdb, *options = shlex.split(command)
    at = options.index("--args")
    steps = ["-ex", "continue", "-ex", "backtrace"]
    shown = subprocess.run(
        [gdb, "-batch", *options[:at], *steps, *options[at:]], capture_output=True, text=True
    )
    assert "GET_TILING_DATA(tilingData, tiling);" in shown.stdout
    assert "KernelSoftmax<float>::CopyIn (this=" in shown.stdout


def test_a_call_that_only_the_baseline_accepts_is_a_finding(farm, project, repository):
    repository("old")
    edit(project / HOST, "dim != -1 && dim != last", "dim != last")
    ran = farm(f"run --lib {project} --baseline {project}@old {FEW}")
    assert (ran.status, ran.finding["kind"]) == (1, "unsupported")


def test_a_wrong_shape_inference_is_a_finding(farm, project, tmp_path):
    edit(project / HOST, "*context->GetInputShape(0);", "{context->GetInputShape(0)->GetShapeSize() - 1};")
    assert farm("run", softmax_suite(tmp_path / "suite.json", 1), "--lib", project).status == 1


def test_a_compile_error_is_shown_once_at_its_line(farm, project):
    line = edit(project / KERNEL, "Exp(values, values, count);", "Exp(values, valeus, count);")
    ran = farm("run --cases 8 --lib", project)
    assert ran.status == 3
    assert (ran.out + ran.err).count(f"{KERNEL}:{line}") == 1


def test_an_api_that_we_lack_is_unsupported_by_name(farm, project):
    edit(project / KERNEL, "Exp(values, values, count);", "Conv3D(values);")
    ran = farm("run --cases 8 --dtype float32 --lib", project)
    assert ran.status == 3
    assert "lack Conv3D" in ran.out
    assert "does not build" not in ran.out + ran.err


def test_an_operator_that_does_not_build_leaves_the_others_running(farm, project):
    broken = shutil.copytree(project, project.with_name("broken"))
    (broken / HOST).write_text("OP_ADD(ReluCustom);\n")
    ran = farm("run --lib", project.parent, FEW)
    assert (ran.status, ran.finding["op"], ran.finding["kind"]) == (1, "relu", "error")
    assert ran.json["operators"]["softmax"]["pass"] > 20


@pytest.mark.parametrize(
    ("file", "old", "new", "status"),
    [
        (KERNEL, "Exp(values, values, count);", "Conv3D(values);", 0),
        (KERNEL, "Exp(values, values, count);", "Exp(values);", 3),
        (KERNEL, "Exp(values, values, count);", "AscendC::NoSuchFunction(values);", 3),
        (HOST, "context->SetBlockDim(", "context->NoSuchMethod(", 3),
    ],
)
def test_a_folder_passes_with_uncompiled_code_only_if_the_gap_is_certainly_ours(
    farm, project, tmp_path, file, old, new, status
):
    shutil.copytree(SCALE, project.with_name("scale"))
    line = edit(project / file, old, new)
    suites = softmax_suite(tmp_path / "suite.json", 1), SCALE / "cases.csv"
    ran = farm("run", *suites, "--spec", SCALE / "golden.py", "--json --lib", project.parent)
    assert (ran.status, ran.json["counts"]) == (status, {"pass": 3, "unsupported": 1})
    assert (f"{file}:{line}" in str(ran.json["verdict"]["doubts"])) == bool(status)


def test_a_missing_compiler_says_how_to_get_one(farm, project, monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    ran = farm("run --lib", project)
    assert ran.status == 3
    assert "apt install g++" in ran.out + ran.err


def test_profile_times_the_real_kernel(farm, project, tmp_path):
    [row] = farm("profile", softmax_suite(tmp_path / "suite.json", 1), "--json --lib", project).json["cases"]
    assert row["time_us"] > 0
    assert row["tiling_cycles"] > 0


def test_profile_needs_no_values_for_a_kernel_that_only_computes_with_what_it_reads(farm, project, tmp_path):
    suite = softmax_suite(tmp_path / "suite.json", 1, [1 << 15, 1 << 14])
    [row] = farm("profile", suite, "--json --lib", project).json["cases"]
    assert row["bytes_written"] == 4 << 29
    assert "assumed_values" not in row


def test_profile_builds_a_new_kernel_and_gives_real_values_to_one_that_they_steer(farm, project, tmp_path):
    """Maxima and sums of exponentials are positive here, and made-up ones are not."""
    suite = softmax_suite(tmp_path / "suite.json", 1, [1100, 1000])
    [plain] = farm("profile", suite, "--json --lib", project).json["cases"]
    branch = f'if (scratch.GetValue(0) < 0) Duplicate(scratch[8], 0.0f, 8);\n(void)"{uuid.uuid4()}";\n'
    edit(project / KERNEL, "return scratch.GetValue(0);", f"{branch}return scratch.GetValue(0);")
    [steered] = farm("profile", suite, "--json --lib", project).json["cases"]
    assert steered["instructions"] == plain["instructions"]


def test_an_unknown_operator_is_tested_with_its_own_ttk_files(farm):
    """It has template tiling keys, a plain tiling struct, a tensor list, and an output in place."""
    ran = farm("run", SCALE / "cases.csv", "--spec", SCALE / "golden.py", "--json --lib", SCALE)
    assert (ran.status, ran.json["counts"]) == (0, {"pass": 3})


def test_an_adapter_calls_a_host_function_that_launches_a_kernel(farm):
    ran = farm("run --lib", EXAMPLES / "direct_launch", FEW)
    assert (ran.status, ran.json["counts"]) == (0, {"pass": 24})


def test_a_project_that_defines_no_operator_is_named(farm, project):
    edit(shutil.copytree(project, project.with_name("draft")) / HOST, "OP_ADD(SoftmaxCustom);", "")
    assert "OP_ADD: draft." in " ".join(farm("run --lib", project.parent, FEW).json["notes"])


def test_a_suite_of_every_operator_names_one_that_is_not_bound(farm, project):
    edit(shutil.copytree(project, project.with_name("odd")) / HOST, "OP_ADD(SoftmaxCustom)", "OP_ADD(Odd)")
    notes = farm("run nightly --lib", project.parent, FEW).json["notes"]
    assert "No cases are generated for Odd: the farm has no operator of this name" in " ".join(notes)
