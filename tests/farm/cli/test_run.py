import json
import re
import subprocess
import sys

import pytest

GENERATED = "--op relu,sigmoid --dtype float16,float32 --max-elements 5000"


def test_a_sound_library_passes_with_the_contracts_report(farm, adapter):
    ran = farm("run --json --cases 60 --seed 2", GENERATED, "--label v1 --lib", adapter())
    report = ran.json
    assert ran.status == 0
    assert report["operators"] == {"relu": {"pass": 60}, "sigmoid": {"pass": 60}}
    assert (report["format"], report["run"], report["state"], report["baseline"]) == (1, 1, "done", None)
    assert (report["counts"], report["findings"]) == ({"pass": 120}, [])
    assert (report["library"]["name"], report["library"]["version"]) == ("lib", "v1")


def test_the_store_is_one_whole_file_once_the_command_has_ended(home, adapter):
    command = [sys.executable, "-m", "farm", "run", "--op", "relu", "--cases", "4", "--lib", adapter()]
    subprocess.run(command, check=True, capture_output=True)
    assert (home / "farm.db").exists() and not (home / "farm.db-wal").exists()


def test_results_do_not_depend_on_the_number_of_jobs(farm, adapter, tmp_path):
    library = adapter("if x.size % 3 == 1: y = y + 1")
    for jobs in (1, 2):
        farm(f"run --cases 1500 --jobs {jobs} --csv {jobs}.csv", GENERATED, "--lib", library)
    assert "FAIL" in (tmp_path / "1.csv").read_text()
    assert (tmp_path / "1.csv").read_text() == (tmp_path / "2.csv").read_text()


def test_raising_exiting_and_hanging_cost_only_those_cases(farm, adapter, suite):
    library = adapter("""
        if x.size == 7: raise ValueError("seven")
        if x.size == 13: os._exit(3)
        if x.size == 17: time.sleep(600)
    """)
    ran = farm("run", suite(6, 7, 8, 13, 14, 17, 18), "--timeout 1 --json --lib", library)
    assert (ran.status, ran.json["counts"]) == (1, {"pass": 4, "error": 1, "crash": 1, "timeout": 1})
    examples = {one["kind"]: one["example"]["inputs"][0]["shape"] for one in ran.json["findings"]}
    assert examples == {"error": [7], "crash": [13], "timeout": [17]}


@pytest.mark.parametrize(
    ("fault", "status"),
    [
        ("y = y.astype(np.float64)", "wrong"),
        ("y = y[None]", "wrong"),
        ("return [y, y]", "wrong"),
        ("return []", "wrong"),
        ("x[0] = 0", "wrong"),
        ("y[0] = np.nan", "wrong"),
        ("y *= np.float32(1 + 2e-6)", "imprecise"),
        ("return None", "error"),
    ],
)
def test_no_faulty_answer_passes(farm, adapter, suite, fault, status):
    assert farm("run", suite(4), "--json --lib", adapter(fault)).json["counts"] == {status: 1}


def test_a_hazard_fails_a_case_whose_values_are_right(farm, adapter, suite):
    extra = (
        "def last_report(): return {'hazards': [{'kind': 'race', 'message': 'a race', 'lines': ['k.py:3']}]}"
    )
    finding = farm("run", suite(4), "--json --lib", adapter(extra=extra)).finding
    assert (finding["kind"], finding["lines"]) == ("hazard", ["k.py:3"])


def test_an_invalid_call_must_be_refused(farm, adapter, tmp_path):
    shapes = [{"dtype": "float32", "shape": [n]} for n in (2, 3)]
    (tmp_path / "s.json").write_text(
        json.dumps({"cases": [{"op": "add", "inputs": shapes, "invalid": True}]})
    )
    accepting = adapter(extra="def run(op, inputs, attrs): return inputs[:1]")
    assert farm("run s.json --json --lib", accepting).json["counts"] == {"wrong": 1}
    refusing = adapter(extra="def run(op, inputs, attrs): return [inputs[0] + inputs[1]]")
    assert farm("run s.json --json --lib", refusing).json["counts"] == {"pass": 1}


def test_a_run_that_checked_nothing_never_ends_with_0(farm, adapter, suite):
    unsupported = farm("run --op matmul --cases 5 --dtype float32 --json --lib", adapter())
    assert (unsupported.status, unsupported.json["counts"]) == (3, {"unsupported": 5})
    assert unsupported.json["unchecked"][0]["reason"] == "no matmul"
    skipped = farm("run", suite(100), "--max-elements 10 --json --lib", adapter())
    assert (skipped.status, skipped.json["counts"]) == (3, {"skipped": 1})
    assert farm("run", suite(1), "--op sigmoid --lib", adapter()).status == 3


def test_a_small_library_sees_what_was_checked_and_one_row_for_what_it_lacks(farm, adapter):
    shown = farm("run --op activation,arithmetic --dtype float32 --cases 1 --lib", adapter()).out
    assert re.findall(r"^(\w+) +1$", shown, re.M) == ["relu", "sigmoid"]
    assert len(re.findall(r"unsupported +no \w+ \(and \d\d more operators\)", shown)) == 1


def test_min_checked(farm, adapter, suite):
    command = ("run", suite(1, 100), "--max-elements 10 --lib", adapter())
    assert [farm(*command, "--min-checked", percent).status for percent in (50, 51)] == [0, 3]


def test_a_case_too_large_for_memory_is_skipped(farm, adapter, suite):
    assert farm("run", suite(1, 10**12), "--json --lib", adapter()).json["counts"] == {
        "pass": 1,
        "skipped": 1,
    }


@pytest.mark.parametrize("option", ["--lib broken.py", "--lib lib.py --baseline broken.py"])
def test_a_library_or_baseline_that_does_not_load_ends_with_3(farm, adapter, suite, option):
    adapter()
    adapter(name="broken.py", extra="def (")
    ran = farm("run", suite(1), "--json", option)
    assert (ran.status, ran.json["state"]) == (3, "failed")
    assert "SyntaxError" in ran.json["error"]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("run --op sofmax", "softmax"),
        ("run --dtype flaot16", "float16"),
        ("run --mode dinamic", "dynamic"),
        ("run --rule alclose", "allclose"),
        ("run --chip 910", "910b2"),
        ("run --cases 99999999999", "more than"),
        ("run missing.yaml", "missing.yaml"),
        ("run --junit . smoke", "cannot write"),
        ("report 7", "no run 7"),
        ("report 99999999999999999999", "no run"),
        ("repro relu-000000", "no finding"),
    ],
)
def test_bad_usage_ends_with_2_and_a_hint(farm, arguments, said):
    ran = farm(arguments)
    assert (ran.status, ran.out) == (2, "")
    assert said in ran.err


def test_a_bad_suite_names_the_file_the_place_and_the_nearest_name(farm, tmp_path):
    (tmp_path / "bad.yaml").write_text("name: x\ngenerate:\n  - ops: [sigmod]\n")
    ran = farm("run bad.yaml")
    assert ran.status == 2
    assert "bad.yaml:3" in ran.err
    assert "sigmoid" in ran.err


def test_modes_set_how_listed_cases_run(farm, adapter, suite):
    extra = """
        def prepare(op, signature, attrs):
            if None in signature[0][1]: raise NotImplementedError
            return lambda inputs: run(op, inputs, attrs)
    """
    ran = farm("run", suite(3), "--mode static,dynamic --json --lib", adapter(extra=extra))
    assert ran.json["counts"] == {"pass": 1, "unsupported": 1}


def test_only_failures_can_be_run_again(farm, adapter, suite):
    farm("run", suite(1, 2, 3), "--lib", adapter("if x.size == 2: y += 1"))
    assert farm("run --failures-of 1 --json --lib", adapter()).json["counts"] == {"pass": 1}


def test_a_submitted_run_waits_and_can_be_cancelled(farm, adapter, suite):
    assert farm("submit", suite(1), "--lib", adapter()).out == "1\n"
    assert farm("report 1 --json").json["state"] == "queued"
    assert farm("cancel 1").status == 0
    cancelled = farm("report 1 --json")
    assert (cancelled.status, cancelled.json["state"]) == (3, "cancelled")


def test_a_run_of_many_suites_has_a_short_name_in_the_terminal(farm, suite):
    suites = [suite(1 + at, name=f"suite_number_{at:02}.json") for at in range(30)]
    for shown in (farm("run", *suites).out, farm("runs").out):
        assert "suite_number_00" in shown
        assert "suite_number_29" not in shown
    assert "suite_number_29" in farm("runs --json").json["runs"][0]["name"]


def test_check_and_ops_run_nothing(farm, suite):
    checked = farm("check", suite(1, 100), "--max-elements 10 --json").json
    assert (checked["counts"], len(checked["cases"])) == ({"runnable": 1, "skipped": 1}, 2)
    assert "softmax" in [one["name"] for one in farm("ops --json").json["operators"]]
    assert farm("runs --json").json == {"runs": []}


@pytest.mark.parametrize(
    ("source", "status"),
    [
        ("def run(op, inputs, attrs): return inputs[0]", "wrong"),
        ("def run(op, inputs, attrs): return inputs[:1]\ndef last_report(): raise KeyError", "error"),
    ],
)
def test_a_malformed_answer_to_an_invalid_call_is_no_refusal(farm, adapter, tmp_path, source, status):
    shapes = [{"dtype": "float32", "shape": [n]} for n in (2, 3)]
    (tmp_path / "s.json").write_text(
        json.dumps({"cases": [{"op": "add", "inputs": shapes, "invalid": True}]})
    )
    assert farm("run s.json --json --lib", adapter(extra=source)).json["counts"] == {status: 1}


def test_op_takes_names_families_and_globs_together(farm):
    generated = farm("check --op relu,norm,conv?d --cases 1 --json").json["operators"]
    assert {"relu", "layer_norm", "rms_norm", "conv2d"} <= set(generated)
    assert "sigmoid" not in generated


def test_a_device_that_the_library_cannot_use_is_no_pass(farm, adapter):
    for library in (adapter(), "opsnn"):
        ran = farm("run --op relu --cases 4 --device cuda --lib", library)
        assert ran.status == 3
        assert "device" in ran.out + ran.err
