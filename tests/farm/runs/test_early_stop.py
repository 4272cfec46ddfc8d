"""A run that is sure to fail stops testing what fails alike, and shows its findings as it goes."""

import csv
import json
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from farm.runs import earlier_shards
from farm.runs.early_stop import FIRST_CASES, FIRST_CASES_IF_BROKEN
from farm.triage.study import Study

CRASH = "if x.dtype.name == 'float16': os._exit(7)"
COUNT, CRASHES = 20, FIRST_CASES["crash"]


@pytest.fixture(autouse=True)
def no_shrinking(monkeypatch):
    monkeypatch.setattr(Study, "run", lambda *_: None)


def listed(ops=("relu",), dtypes=("float16", "float32"), count=COUNT, **top):
    tensors = [{"dtype": one, "shape": [n], "range": [1, 2]} for n in range(1, count + 1) for one in dtypes]
    Path("s.json").write_text(
        json.dumps({"cases": [{"op": op, "inputs": [x]} for op in ops for x in tensors], **top})
    )
    return "run s.json --json --lib"


def test_a_dtype_whose_first_cases_crash_is_not_checked_further(farm, adapter):
    ran = farm(listed(), adapter(CRASH))
    assert ran.status == 1
    assert ran.json["counts"] == {"pass": COUNT, "crash": CRASHES, "skipped": COUNT - CRASHES}
    [unchecked] = ran.json["unchecked"]
    assert unchecked["reason"] == f"stopped early: the first {CRASHES} cases in float16 all crashed"


@pytest.mark.parametrize("option", ["--keep-going", "--min-checked 90"])
def test_every_case_is_run_on_request(farm, adapter, option):
    ran = farm(listed(), adapter(CRASH), option)
    assert (ran.status, ran.json["counts"]) == (1, {"pass": COUNT, "crash": COUNT})


@pytest.mark.parametrize(
    "fault",
    ["if x.size != 5: os._exit(7)", "os._exit(7 + (x.size == 5))", "y += 1", "raise ValueError"],
    ids=["one passes", "unlike crashes", "wrong", "error"],
)
def test_other_failures_stop_nothing(farm, adapter, fault):
    assert "skipped" not in farm(listed(dtypes=["float32"]), adapter(fault)).json["counts"]


def test_known_and_waived_crashes_stop_nothing(farm, adapter):
    library = adapter(CRASH)
    known = farm(listed(), library, "--baseline", adapter(CRASH + "  # earlier", "old/lib.py"))
    assert (known.status, known.json["counts"]) == (0, {"pass": COUNT, "crash": COUNT})
    waived = farm(listed(waivers=[{"op": "relu", "kind": "crash", "reason": "known"}]), library)
    assert (waived.status, waived.json["counts"]) == (0, {"pass": COUNT, "waived": COUNT})


def test_cases_that_the_old_run_was_spared_do_not_count_as_passed(farm, adapter):
    farm(listed(), adapter(CRASH + "  # earlier", "old/lib.py"))
    farm(listed(), adapter(CRASH), "--keep-going")
    compared = farm("compare 1 2")
    assert compared.status == 0
    assert f"{COUNT - CRASHES} cases of" in compared.out
    farm(listed(), adapter("if x.dtype.name == 'float16' and x.size > 9: y += 1"))
    assert farm("compare 1 3").status == 3


def test_the_baseline_is_checked_in_full(farm, adapter):
    ran = farm(listed(), adapter(CRASH), "--baseline", adapter("", "old/lib.py"))
    assert (ran.status, ran.json["counts"]["skipped"]) == (1, COUNT - CRASHES)
    baseline = farm("report 2 --json")
    assert (baseline.status, baseline.json["counts"]) == (0, {"pass": 2 * COUNT})


def test_a_run_that_stopped_early_is_no_evidence(farm, adapter):
    fault = "if x.dtype.name == 'float16': y += 1 if x.size > 15 else os._exit(7)"
    library = adapter(fault)
    first = farm(listed(), library)
    farm("waive", first.finding["id"], "--reason known")
    verdict = farm("verdict --json")
    assert verdict.status == 3
    assert "stopped early" in verdict.json["verdict"]["summary"]
    later = farm(listed(), adapter(fault + "  # edited", "new/lib.py"), "--keep-going")
    compared = farm("compare --json", first.json["run"], later.json["run"])
    # The first run never reached the wrong cases, so they are neither known nor new.
    assert (compared.status, [(one["kind"], one["change"]) for one in compared.json["findings"]]) == (
        3,
        [("wrong", None)],
    )


def test_calls_that_were_only_slow_stop_nothing(farm, adapter, monkeypatch):
    monkeypatch.setattr("farm.host.time_limits.SHORTEST_TIMEOUT", 0.01)
    monkeypatch.setattr("farm.host.channel.STEP_SECONDS", 0.01)
    fault = "if x.dtype.name == 'float32': time.sleep(0.1)\nelif x.size == 1: time.sleep(600)"
    ran = farm(listed(), adapter(fault), "--timeout 1")
    assert ran.json["counts"] == {"pass": 2 * COUNT - 1, "timeout": 1}


@pytest.mark.parametrize("slow", ["float32", "bfloat16"])
def test_a_slow_dtype_beside_two_that_hang_is_not_blamed(farm, adapter, monkeypatch, slow):
    monkeypatch.setattr("farm.host.time_limits.SHORTEST_TIMEOUT", 0.01)
    monkeypatch.setattr("farm.host.channel.STEP_SECONDS", 0.01)
    library = adapter(f"time.sleep(0.1 if x.dtype.name == {slow!r} else 600)")
    farm(
        listed(dtypes=["float16", "float32", "bfloat16"], count=5), library, "--timeout 0.25 --csv cases.csv"
    )
    with Path("cases.csv").open() as file:
        blamed = {row["input_dtypes"] for row in csv.DictReader(file) if row["status"] == "timeout"}
    assert any("'float16'" in one for one in blamed)
    assert not any(f"'{slow}'" in one for one in blamed)


def test_later_shards_follow_the_first_whatever_the_jobs(database_url, farm, adapter, monkeypatch):
    monkeypatch.setenv("NPU_FARM_DATABASE_URL", database_url)
    monkeypatch.setattr("farm.store.shards.SHARD_COST", 100_000)
    for fault, stops in (("os._exit(7)", True), ("if x.size > 1: os._exit(7)", False)):
        command = listed(dtypes=["float32"]), adapter(fault)
        one, three = (farm(*command, "--jobs", jobs).json["counts"] for jobs in (1, 3))
        assert one == three
        assert ("skipped" in one) == stops


ANY_OP = "def compute(op, inputs, attrs): return inputs[0] * 0 - 5"
OPS = ("abs", "ceil", "exp", "floor")


@pytest.mark.parametrize("jobs", [1, 3])
def test_in_a_library_that_is_broken_throughout_wrong_values_stop_too(
    database_url, farm, adapter, monkeypatch, jobs
):
    monkeypatch.setenv("NPU_FARM_DATABASE_URL", database_url)
    monkeypatch.setattr(earlier_shards, "BROKEN_OPERATORS", 2)
    report = farm(listed(OPS, ["float32"]), adapter(extra=ANY_OP), "--jobs", jobs).json
    assert [one["wrong"] for one in report["operators"].values()] == [COUNT] * 2 + [FIRST_CASES_IF_BROKEN] * 2


@pytest.mark.parametrize("jobs", [1, 3])
def test_after_enough_hangs_an_operator_gets_a_short_wait_and_no_blame(farm, adapter, monkeypatch, jobs):
    monkeypatch.setattr(earlier_shards, "BROKEN_OPERATORS", 2)
    monkeypatch.setattr(earlier_shards, "HUNG_OPERATORS", 1)
    extra = "def compute(op, inputs, _): return inputs[0] if op == 'relu' else time.sleep(600)"
    ran = farm(
        listed(["abs", "ceil", "relu"], ["float32"]), adapter(extra=extra), "--timeout 0.25 --jobs", jobs
    )
    assert ran.json["operators"] == {
        "abs": {"timeout": 3, "skipped": COUNT - 3},
        "ceil": {"skipped": COUNT},
        "relu": {"pass": COUNT},
    }
    assert (ran.status, ran.finding["op"]) == (1, "abs")


def test_findings_show_while_it_runs_and_outlast_an_interruption(farm, adapter, tmp_path):
    library = adapter(
        "if op == 'relu': y += 1\nwhile op == 'sigmoid' and not os.path.exists(GO): time.sleep(0.01)"
    )
    library.write_text(f"GO = {str(tmp_path / 'go')!r}\n{library.read_text()}")
    # Sigmoid's canary must not hold up relu's shard.
    relu, sigmoid = (
        {"op": op, "inputs": [{"dtype": "float32", "shape": [n]}]}
        for op, n in (("relu", 9), ("sigmoid", 50_000))
    )
    Path("s.json").write_text(json.dumps({"cases": [relu, sigmoid]}))
    command = [sys.executable, "-m", "farm", "run", "s.json", "--jobs=1", "--timeout=300", "--lib", library]
    # A shell's background job inherits an ignored SIGINT.
    interruptible = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, preexec_fn=interruptible
    ) as running:
        try:
            line = next(line for line in running.stderr if "found" in line)
            so_far = farm("report 1 --json")
        finally:
            running.send_signal(signal.SIGINT)
            running.communicate()
    assert (so_far.status, so_far.json["state"], running.returncode) == (3, "running", 3)
    assert so_far.finding["id"] in line
    kept = farm("report 1 --json")
    assert (kept.json["state"], kept.finding) == ("cancelled", so_far.finding)
    assert farm("repro", kept.finding["id"]).status == 1
    Path("go").touch()
    resumed = farm("run --resume 1 --json")
    assert (resumed.status, resumed.finding["id"], resumed.finding["cases"]) == (1, kept.finding["id"], 1)


def test_an_overdue_first_call_is_shown_and_withdrawn_when_it_answers(
    farm, adapter, suite, monkeypatch, tmp_path
):
    monkeypatch.setenv("NPU_FARM_FIRST_CALL_SECONDS", "60")
    monkeypatch.setattr("farm.host.time_limits.DEFAULT_TIMEOUT", 0.5)
    extra = f"""
    import sqlite3
    def is_shown():
        return sqlite3.connect({str(tmp_path / "home/farm.db")!r}).execute("SELECT 1 FROM finding").fetchone()
    """
    fault = "while x.size == 50_000 and not is_shown(): time.sleep(0.02)\n"
    library = adapter(fault + "assert x.size == 50_000 or not is_shown()", extra=extra)
    # Too large to be canaries, which would be run again.
    ran = farm("run", suite(50_000, 60_000, 70_000), "--json --lib", library)
    assert (ran.status, ran.json["counts"], ran.json["findings"]) == (0, {"pass": 3}, [])
