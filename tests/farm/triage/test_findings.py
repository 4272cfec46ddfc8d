import json
import subprocess
import sys

import pytest

from tests.farm.triage.faults import BAD_NAN, GENERATED, TAIL


def test_one_fault_is_one_finding_with_a_condition_and_a_small_example(farm, adapter, tmp_path):
    library = adapter(TAIL)
    ran = farm("run --cases 1500", GENERATED, "--lib", library)
    finding = ran.finding
    assert (ran.status, finding["kind"], finding["change"]) == (1, "wrong", None)
    counts = ran.json["counts"]
    assert finding["cases"] == ran.json["cases"] - counts["pass"] - counts.get("skipped", 0) > 100
    assert "float16" in finding["condition"]
    assert "multiple of 16" in finding["condition"]
    assert finding["example"]["inputs"][0]["shape"] == [17]
    (tmp_path / "example.json").write_text(json.dumps({"cases": [finding["example"]]}))
    assert farm("run example.json --json --lib", library).json["counts"] == {"wrong": 1}


def test_a_findings_id_does_not_depend_on_the_seed(farm, adapter):
    ids = {
        farm(f"run --cases 300 --seed {seed}", GENERATED, "--lib", adapter(TAIL)).finding["id"]
        for seed in (1, 2, 3)
    }
    assert len(ids) == 1


def test_two_faults_of_one_operator_are_two_findings(farm, adapter):
    found = farm("run --cases 1500", GENERATED, "--lib", adapter(TAIL + BAD_NAN)).json["findings"]
    assert sorted(one["example"]["inputs"][0]["dtype"] for one in found) == ["float16", "float32"]


def test_a_fault_that_comes_and_goes_is_flaky(farm, adapter, suite):
    library = adapter("if next(calls) % 2: y += 1", extra="import itertools\ncalls = itertools.count()")
    ran = farm("run", suite(*range(1, 9)), "--json --lib", library)
    assert (ran.status, ran.finding["kind"]) == (1, "flaky")


def test_examples_are_replayed_so_that_a_fault_cannot_return_unseen(farm, adapter, suite):
    rare = "if x.size == 4321: y += 1"
    name = farm("run", suite(4321), "--json --lib", adapter(rare)).finding["id"]
    fixed = farm("run --op relu --cases 4 --json --dtype float32 --lib", adapter()).json
    assert (fixed["counts"], fixed["replayed"], fixed["findings"]) == ({"pass": 4}, {"pass": 1}, [])
    back = farm("run --op relu --cases 4 --json --dtype float32 --lib", adapter(rare))
    assert (back.status, back.json["counts"], back.finding["id"]) == (1, {"pass": 4}, name)
    for outside in ("--op sigmoid", "--op relu --dtype float16", "--op relu --max-elements 100"):
        assert farm("run --cases 4 --json --lib lib.py", outside).json["replayed"] == {}


def test_repro_uses_the_stored_version_or_another(farm, adapter):
    name = farm("run --cases 100", GENERATED, "--lib", adapter(TAIL)).finding["id"]
    adapter()
    again = farm("repro", name)
    assert (again.status, "Reproduced" in again.out) == (1, True)
    fixed = farm("repro", name, "--lib lib.py --json")
    assert (fixed.status, fixed.json["reproduced"]) == (0, False)


def test_the_standalone_test_fails_until_the_fault_is_fixed(farm, adapter):
    farm(
        "repro",
        farm("run --cases 100", GENERATED, "--lib", adapter(TAIL)).finding["id"],
        "--pytest test_it.py",
    )
    command = [sys.executable, "-B", "-m", "pytest", "-q", "-p", "no:npu_farm", "test_it.py"]
    assert subprocess.run(command, capture_output=True).returncode == 1
    adapter()
    assert subprocess.run(command, capture_output=True).returncode == 0


def test_debug_stops_at_a_breakpoint_in_the_users_own_file(farm, adapter, suite):
    name = farm("run", suite(3), "--json --lib", adapter("y += 1")).finding["id"]
    library = adapter("breakpoint()\ny += 1")
    command = [sys.executable, "-m", "farm", "repro", name, "--lib", library, "--debug"]
    done = subprocess.run(command, input="p ('seen', x.shape)\nc\n", capture_output=True, text=True)
    assert done.returncode == 1
    assert "('seen', (1,))" in done.stdout
    assert str(library) in done.stdout


def test_search_adds_the_worst_cases_that_it_finds(farm, adapter):
    report = farm("run --cases 4 --search 2", GENERATED, "--lib", adapter("if x.size > 1: y += 1")).json
    assert report["cases"] == sum(report["counts"].values()) > 4
    assert report["counts"]["wrong"] > 4
    assert "Search tried" in report["notes"][0]


def test_a_rare_lost_nan_does_not_hide_in_a_finding_without_a_condition(farm, adapter, tmp_path):
    values = [[1, 2], [3, 4], [5, 6], ["nan", 7], [8, 9]]
    listed = [{"op": "relu", "inputs": [{"dtype": "float32", "shape": [2], "values": two}]} for two in values]
    (tmp_path / "s.json").write_text(json.dumps({"cases": listed}))
    library = adapter("if x.max(initial=0) in (2, 6): y = y * 0" + BAD_NAN)
    assert [one["symptom"] for one in farm("run s.json --json --lib", library).json["findings"]] == [
        "zeros",
        "lost_nan",
    ]


def test_an_example_with_indices_is_replayed_under_the_dtype_of_its_data(farm, adapter, tmp_path):
    inputs = [{"dtype": "float32", "shape": [3]}, {"dtype": "int64", "shape": [1], "values": [0]}]
    (tmp_path / "s.json").write_text(json.dumps({"cases": [{"op": "take", "inputs": inputs}]}))
    library = adapter(extra="def run(op, inputs, attrs): return []")
    assert farm("run s.json --lib", library).status == 1
    generated = "run --op take --cases 1 --max-elements 9 --json --lib lib.py --dtype"
    assert farm(generated, "float32").json["replayed"] == {"wrong": 1}
    assert farm(generated, "int64").json["replayed"] == {}


def relu_suite(tmp_path, *listed):
    def case(size, *before):
        inputs = [{"dtype": "float32", "shape": [size], "range": [1, 2]}]
        return {"op": "relu", "inputs": inputs, "before": [[n] for n in before]}

    (tmp_path / "s.json").write_text(json.dumps({"cases": [case(*sizes) for sizes in listed]}))
    return "s.json"


def test_a_stale_cache_gets_an_example_that_fails_again(farm, adapter, tmp_path):
    library = adapter("y[first.setdefault(op, x.size):] = 0", extra="first = {}")
    finding = farm("run", relu_suite(tmp_path, [4], [8], [9, 5]), "--json --lib", library).finding
    assert (finding["kind"], len(finding["example"]["before"])) == ("wrong", 1)
    (tmp_path / "again.json").write_text(json.dumps({"cases": [finding["example"]]}))
    assert farm("run again.json --json --lib", library).json["counts"] == {"wrong": 1}


def test_a_fault_in_step_with_a_sequence_is_flaky(farm, adapter, tmp_path):
    library = adapter("if next(calls) % 2: y += 1", extra="import itertools\ncalls = itertools.count()")
    assert farm("run", relu_suite(tmp_path, [9, 5]), "--json --lib", library).finding["kind"] == "flaky"


def test_a_few_cases_of_another_symptom_join_the_cause_that_explains_most_of_them(farm, adapter):
    library = adapter("if x.size > 1000: y.flat[-1] = 0")
    ran = farm("run --op sigmoid --seed 3 --cases 120 --max-elements 3000 --json --lib", library)
    counts = ran.json["counts"]
    assert ran.finding["cases"] == counts["wrong"] + counts.get("imprecise", 0)


@pytest.mark.parametrize(
    ("faults", "conditions"),
    [
        ("if x.size > 1000: y.flat[1000:] = 0", ["element count above 1,000"]),
        ("y = np.where(np.isnan(x), x.dtype.type(0.5), y)", ["NaN among the values"]),
    ],
)
def test_probing_makes_the_condition_of_a_few_cases_exact(farm, adapter, faults, conditions):
    found = farm("run --cases 100", GENERATED, "--lib", adapter(faults)).json["findings"]
    assert [one["condition"] for one in found] == conditions


def test_two_faults_with_one_symptom_are_two_findings(farm, adapter):
    library = adapter("if x.dtype == np.float16 and x.ndim > 1 or not x.flags.c_contiguous: y = -1 - y")
    found = farm("run --cases 800", GENERATED, "--lib", library).json["findings"]
    assert sorted(one["condition"] for one in found) == ["a non-contiguous input", "float16, rank above 1"]


def test_a_fault_that_a_sanitizer_sees_only_at_times_is_one_finding(farm, adapter):
    seen = "    report['hazards'] = [{'kind': 'race'}] * (x.size > 256)\nelse: report.clear()"
    library = adapter(TAIL + seen, extra="report = {}\ndef last_report(): return report")
    assert farm("run --cases 300", GENERATED, "--lib", library).finding["kind"] == "hazard"


ODD_COUNT = "if x.dtype == np.float16 and x.size % 16: y.flat[-(x.size % 16):] = 0\n"
LARGE_COUNT = "if x.dtype == np.float32 and x.size > 500: y.flat[-3:] = 0"


@pytest.mark.parametrize("baseline", [False, True])
def test_a_tail_in_one_dtype_and_a_limit_in_another_keep_their_own_conditions(farm, adapter, baseline):
    old = ("--baseline", adapter(ODD_COUNT, "old/lib.py")) if baseline else ()
    ran = farm("run --cases 150", GENERATED, "--lib", adapter(ODD_COUNT + LARGE_COUNT), *old)
    tail, limit = sorted(ran.json["findings"], key=lambda one: one["example"]["inputs"][0]["dtype"])
    assert tail["condition"].replace(" of the output", "") == "float16, element count not a multiple of 16"
    assert "above" in limit["condition"]


def test_the_time_for_shrinking_goes_to_the_worst_finding_first(farm, adapter, suite, monkeypatch):
    monkeypatch.setattr("farm.runs.triage_tasks.STUDY_BUDGET_SECONDS", 0)
    library = adapter("if x.size > 80: raise ValueError\nif x.size > 8: y += 1")
    report = farm("run", suite(1, 50, 99), "--json --lib", library).json
    sizes = {one["kind"]: one["example"]["inputs"][0]["shape"] for one in report["findings"]}
    assert sizes == {"wrong": [9], "error": [99]}
    assert "no time to shrink" in " ".join(report["notes"])
