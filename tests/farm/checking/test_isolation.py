"""One call cannot corrupt the next."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from cases import Case, Tensor
from farm.checking.checks import call_of
from farm.host.time_limits import TimeLimits
from farm.settings import Settings
from farm.store import failures
from farm.store.database import Store
from farm.triage.study import Study

STATE = "state = {}\n"
THREAD = "import threading\nthreading.Thread(target=time.sleep, args=[600], daemon=True).start()\n"


def case(op, length, dtype="float32", **more):
    return {"op": op, "inputs": [{"dtype": dtype, "shape": [length], "range": [1, 2]}], **more}


def relus(*lengths):
    return [case("relu", length) for length in lengths]


SIGMOIDS = [case("sigmoid", length) for length in (2, 3, 4)]


@pytest.fixture
def run(farm, monkeypatch):
    monkeypatch.setattr(Study, "_refine_condition", lambda *_: None)  # It would take most of the time.

    def run(listed, library, *options):
        Path("cases.json").write_text(json.dumps({"cases": listed}))
        return farm("run cases.json --json --lib", library, *options)

    return run


def length_of(example):
    return example["inputs"][0]["shape"][0]


@pytest.mark.parametrize("extra", [STATE, STATE + THREAD], ids=["forked", "loaded again"])
def test_after_a_device_error_later_cases_get_a_clean_process(run, adapter, extra):
    sticky = "if x.size == 7: state['broken'] = True\nif state: raise RuntimeError('device error')"
    listed = [*relus(1, 7, 2, 3), *SIGMOIDS]
    ran = run(listed, adapter(sticky, extra=extra))
    assert ran.json["operators"] == {"relu": {"pass": 3, "error": 1}, "sigmoid": {"pass": 3}}
    assert (ran.finding["kind"], length_of(ran.finding["example"])) == ("error", 7)


CORRUPTIONS = {
    "every later call": "if state: y = y + 1",
    "only another operator": "if state and op == 'sigmoid': y = y + 1",
    "only the next call": "if state.pop('broken', False): y = y + 1",
    "with a crash": "if state: os._exit(9)",
}


@pytest.mark.parametrize("harm", CORRUPTIONS)
def test_a_call_that_passes_and_corrupts_later_ones_is_the_failure(farm, run, adapter, harm):
    library = adapter(f"{CORRUPTIONS[harm]}\nif x.size >= 50: state['broken'] = True", extra=STATE)
    ran = run([*relus(1, 90, 2, 70), *SIGMOIDS], library)
    assert ran.json["operators"] == {"relu": {"pass": 2, "wrong": 2}, "sigmoid": {"pass": 3}}
    example = ran.finding["example"]
    assert length_of(example) == 50 and "then" in example
    assert farm("repro", ran.finding["id"]).status == 1


def test_a_suite_can_ask_that_a_later_case_still_passes(run, adapter):
    library = adapter("if state: y = y + 1\nif x.size == 1: state['broken'] = True", extra=STATE)
    listed = [case("relu", length, then=SIGMOIDS[0]) for length in (1, 2)]
    assert run(listed, library).json["counts"] == {"pass": 1, "wrong": 1}
    assert "cannot have a `then`" in run([case("relu", 1, then=listed[0])], library).err


def test_results_depend_on_neither_order_nor_jobs(run, adapter):
    library = adapter("if state: y = y + 1\nif x.size == 7: state['broken'] = True", extra=STATE)
    listed = [*relus(7, 1, 2), *SIGMOIDS]
    one, other = run(listed, library), run(listed[::-1], library, "--jobs 2")
    assert one.json["operators"] == other.json["operators"]
    assert one.json["counts"] == {"pass": 5, "wrong": 1} and one.finding["id"] == other.finding["id"]


def test_a_cache_that_the_first_call_fills_wrongly_is_blamed_on_that_call(run, adapter):
    library = adapter("y = y.astype(state.setdefault(x.shape, x.dtype))", extra=STATE)
    ran = run([case("relu", 3), case("relu", 5, "float16"), case("relu", 5)], library)
    example = ran.finding["example"]
    assert (example["inputs"][0]["dtype"], example["then"]["inputs"][0]["dtype"]) == ("float16", "float32")


def test_an_invalid_call_is_not_refused_just_because_the_device_is_broken(run, adapter):
    sticky = "if x.size == 7: state['broken'] = True\nif state: raise RuntimeError('device error')"
    invalid = {"op": "relu", "inputs": [case("relu", 2)["inputs"][0]] * 2, "invalid": True}
    ran = run([*relus(1, 7), invalid], adapter(sticky, extra=STATE))
    assert ran.json["counts"] == {"pass": 1, "error": 1, "wrong": 1}


LEAK = "if op == 'relu' and x.size >= 10: kept.append(np.empty(30_000_000, np.uint8))\n"


@pytest.mark.parametrize(
    ("memory_gb", "ending"),
    [("4", ""), ("0.3", ""), ("4", "if len(kept) > 6: os._exit(9)")],
    ids=["no end yet", "MemoryError", "crash"],
)
def test_a_leak_is_the_failure_of_the_calls_that_leak(farm, run, adapter, monkeypatch, memory_gb, ending):
    monkeypatch.setenv("NPU_FARM_MEMORY_GB", memory_gb)
    ran = run([*relus(*range(8, 20)), *SIGMOIDS], adapter(LEAK + ending, extra="kept = []"))
    assert ran.json["operators"] == {"relu": {"pass": 2, "wrong": 10}, "sigmoid": {"pass": 3}}
    assert length_of(ran.finding["example"]) == 10
    repro = farm("repro", ran.finding["id"])
    assert repro.status == 1 and "leaks about 30 MB" in repro.out


def test_a_cache_that_stops_growing_is_no_leak(run, adapter):
    library = adapter("kept[:] = [*kept[-30:], np.empty(5_000_000, np.uint8)]", extra="kept = []")
    assert run(relus(*range(1, 11)), library).json["counts"] == {"pass": 10}


def test_a_leak_of_the_devices_memory_is_found_by_the_failure_that_it_ends_in(run, adapter):
    leak = "if x.size >= 10: kept.append(x)\nif len(kept) > 5: raise RuntimeError('out of device memory')"
    library = adapter(leak, extra="kept = []")
    example = run([*relus(*range(8, 20)), *SIGMOIDS], library).finding["example"]
    assert length_of(example) == 10 and example["repeat"] > 5
    assert run([example], library).status == 1


def test_a_slow_call_after_a_hang_is_not_a_timeout(run, adapter):
    library = adapter("time.sleep({1: 600, 2: 0.8}.get(x.size, 0))")
    assert run(relus(1, 2, 3), library, "--timeout 1").json["counts"] == {"pass": 2, "timeout": 1}


def test_a_slow_first_call_lengthens_the_wait_after_a_hang_only_a_little():
    limits, call = TimeLimits(20, 15), call_of(Case("relu", (Tensor("float32", (0,)),)), None)
    limits.note_answer(2, first=True)
    limits.hung_operators.add("relu")
    assert 2 < limits.of(call, first=True, hurry=True).seconds < 5


def test_a_failure_that_comes_by_chance_is_not_blamed_on_another_call(run, adapter):
    library = adapter("if rng.random() < 0.3: y = y + 1", extra="rng = np.random.default_rng(0)")
    ran = run(relus(*range(1, 30)), library)
    assert ran.finding["kind"] == "flaky" and "then" not in ran.finding["example"]


@pytest.mark.parametrize(("garbage", "unsteady"), [("7", False), ("7 + os.getpid()", True)])
def test_a_failure_with_other_bits_on_its_rerun_is_unsteady(run, adapter, garbage, unsteady):
    run(relus(1, 2, 3, 4, 5), adapter(f"y[0] = {garbage}"))
    stored = failures.rows(Store.open(Settings()), range(1, 6))
    assert [row.checks[0].get("unsteady", False) for row in stored] == [unsteady] * 5


def test_pytest_blames_the_call_that_corrupts_another_operator(home, adapter):
    harm = CORRUPTIONS["only another operator"] + "\nif x.size == 7: state['broken'] = True"
    Path("a.farm.json").write_text(json.dumps({"cases": [*relus(1, 7), *SIGMOIDS]}))
    command = [sys.executable, "-m", "pytest", "-q", f"--farm-lib={adapter(harm, extra=STATE)}"]
    said = subprocess.run(command, capture_output=True, text=True).stdout
    assert "1 failed, 4 passed" in said and "passes alone" in said


def test_memory_that_was_never_written_fails_alike_on_every_version(farm, adapter):
    unwritten = "right, y, n = y, np.empty(y.shape, y.dtype), y.size & ~15\ny.flat[:n] = right.flat[:n]"
    old, new = adapter(unwritten, "old.py"), adapter(unwritten, "new.py", extra="padding = list(range(999))")
    ran = farm(
        "run --op relu --dtype float32 --cases 80 --max-elements 300 --json --lib", new, "--baseline", old
    )
    assert ran.status == 0 and {one["change"] for one in ran.json["findings"]} == {"known"}
