import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from cases.goldens import time_limit
from tests.farm.compare.test_comparison import modelled

HAZARD = "def last_report(): return {'hazards': [{'kind': 'mode-left-on', 'message': 'atomics are on'}]}"
BROKEN_SPEC = """
from cases import Approx, elementwise

@elementwise("mine")
def mine(x: Approx) -> Approx:
    "x"
    return x.no_such_step()
"""


def test_wrong_values_behind_a_known_hazard_are_a_finding_of_their_own(farm, adapter, suite):
    extra = HAZARD + " if last[0] > 3 else {}\nlast = [0]"
    old = adapter("last[0] = x.size; y += x.size > 99", "old/lib.py", extra)  # and just as slow
    new = adapter("last[0] = x.size; y += x.size > 3", "new/lib.py", extra)
    ran = farm("run", suite(1, 9), "--json --lib", new, "--baseline", old)
    assert (ran.status, ran.json["counts"]) == (1, {"pass": 1, "hazard": 1})
    assert (ran.finding["change"], ran.finding["kind"]) == ("new", "wrong")
    assert "atomics are on" in ran.finding["in_baseline"]
    assert [farm("repro", ran.finding["id"], "--lib", side).status for side in (new, old)] == [1, 0]


def test_a_fault_that_grew_is_bisected_to_where_it_grew(farm, adapter, suite):
    faults = ["", "y[-1:] += x.size > 20", "y[-1:] += x.size > 20  # edited", "y += x.size > 20"]
    libraries = [adapter(fault, f"v{at}/lib.py") for at, fault in enumerate(faults)]
    ran = farm("run", suite(1, 99), "--json --lib", libraries[3], "--baseline", libraries[1])
    found = farm("bisect", ran.finding["id"], "--json --versions", ",".join(map(str, libraries))).json
    assert found["first_bad"] == str(libraries[3])


@pytest.mark.parametrize("shrinking_seconds", [100, -1])
def test_a_flaky_fault_that_only_stays_is_not_new(farm, adapter, suite, monkeypatch, shrinking_seconds):
    monkeypatch.setattr("farm.runs.triage_tasks.STUDY_BUDGET_SECONDS", shrinking_seconds)
    flaky = "if x.size > 1 and os.urandom(1)[0] < 50: y[0] = 9"
    sides = adapter(flaky + "  # edited", "new/lib.py", modelled()), adapter(flaky, "old/lib.py", modelled())
    ran = farm("run", suite(*range(1, 60)), "--json --lib", sides[0], "--baseline", sides[1])
    assert (ran.status, {one["change"] for one in ran.json["findings"]}) == (0, {"known"})


@pytest.mark.parametrize("fault", ["raise OSError('no card')", "if x.size: raise OSError('no card')"])
def test_no_pass_with_elements_is_no_verdict(farm, adapter, suite, tmp_path, fault):
    path = suite(0, 5)
    refused = {"op": "add", "inputs": [{"dtype": "float32", "shape": [n]} for n in (2, 3)], "invalid": True}
    path.write_text(json.dumps({"cases": [*json.loads(path.read_text())["cases"], refused]}))
    extra = "inner = compute\ndef compute(op, *rest): return inner(op, *rest) if op == 'relu' else 1 / 0"
    sides = [adapter(f"{fault}  # {name}", f"{name}/lib.py", extra) for name in ("new", "old")]
    ran = farm("run", path, "--json --junit r.xml --lib", sides[0], "--baseline", sides[1])
    assert (ran.status, ran.json["verdict"]["answer"]) == (3, "unknown")
    assert "no case with elements passed" in ElementTree.parse(tmp_path / "r.xml").find(".//error").text
    assert farm("verdict").status == 3


def test_an_operator_named_outright_must_be_checked(farm, adapter):
    run = ("run --cases 8 --dtype float32 --max-elements 99 --lib", adapter())
    named = farm(*run, "--op relu,tanh")
    assert (named.status, "--op asked for tanh" in named.out) == (3, True)
    assert farm(*run, "--op relu,tanh*").status == 0
    assert farm(*run[:-1], adapter("y += 1"), "--op relu,tanh").status == 1


def test_a_reference_that_raises_is_no_verdict(farm, adapter, tmp_path):
    (tmp_path / "spec.py").write_text(BROKEN_SPEC)
    ran = farm(
        "run --cases 8 --dtype float32 --max-elements 99 --spec spec.py --op relu,min[e] --lib", adapter()
    )
    assert (ran.status, "spec.py:7" in ran.out.splitlines()[-1]) == (3, True)


def test_equal_content_passes_with_a_note(farm, adapter, suite):
    sides = [adapter("if x.size == 2: y += 1", f"{name}/lib.py") for name in ("new", "old")]
    ran = farm("run", suite(1, 2), "--lib", sides[0], "--baseline", sides[1])
    assert (ran.status, "same content" in ran.out) == (0, True)


def test_a_verdict_says_that_time_was_not_compared(farm, adapter, suite):
    for label in ("1", "2"):
        farm("run", suite(5), "--label", f"1.{label}", "--lib", adapter(f"pass  # {label}"))
    for command in ("compare 1.1 1.2", "verdict", "verdict lib --against 1.1"):
        ran = farm(command)
        assert (ran.status, "Not compared: the time of relu" in ran.out) == (0, True)
    assert "Did you mean lib?" in farm("verdict lob").err


def test_a_slowdown_below_the_projects_limit_is_shown_and_fails_nothing(farm, adapter, suite, tmp_path):
    old = adapter("", "old/lib.py", modelled(time=100))
    for time, status in [(105, 0), (115, 1)]:
        adapter("", "new/lib.py", modelled(time=time))
        (tmp_path / "new" / "farm.toml").write_text('adapter = "lib.py"\n[gate]\nslowdown_percent = 10\n')
        ran = farm("run", suite(5), "--json --lib new --baseline", old)
        assert (ran.status, ran.finding["kind"]) == (status, "slower")


def test_a_suites_waiver_covers_only_the_checks_that_it_names(farm, adapter, suite):
    path = suite(5, waivers=[{"op": "relu", "kind": "hazard", "reason": "known"}])
    assert farm("run", path, "--json --lib", adapter(extra=HAZARD)).json["counts"] == {"waived": 1}
    ran = farm("run", path, "--json --lib", adapter("y += 1", extra=HAZARD))
    assert (ran.status, ran.finding["kind"]) == (1, "wrong")


@pytest.mark.parametrize(
    ("later", "status"), [("y[-1] = 7  # edited", 0), ("y[-1] = 7e3", 1), ("y[:] = 7", 1)]
)
def test_a_waived_version_that_is_gone_is_judged_by_its_stored_results(
    farm, adapter, suite, tmp_path, monkeypatch, later, status
):
    def install(fault):
        adapter(f"if x.size > 20: {fault}", "site/kernels.py")

    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    (tmp_path / "glue.py").write_text("from kernels import run\n")
    install("y[-1] = 7")
    farm("waive", farm("run", suite(1, 50), "--json --lib glue.py").finding["id"], "--reason later")
    install(later)
    assert farm("run", suite(1, 50, 60), "--lib glue.py").status == status


def test_the_pytest_plugin_fails_when_nothing_was_checked(home, adapter, suite):
    library = adapter("raise NotImplementedError")
    command = [sys.executable, "-m", "pytest", f"--farm-lib={library}", f"--farm-suite={suite(3, 4)}"]
    ran = subprocess.run(command, capture_output=True, text=True)
    assert (ran.returncode, "No verdict: no case was checked" in ran.stdout) == (1, True)


def test_unwritten_memory_that_was_right_by_luck_in_the_baseline_is_not_new(farm, adapter, suite):
    unwritten = "if x.size > 9: left = y * {}; del left; z = np.empty_like(y); z[:-8] = y[:-8]; y = z"
    sides = [adapter(unwritten.format(scale), f"{scale}/lib.py", modelled()) for scale in (2, 1)]
    ran = farm("run", suite(1, 20_000), "--json --lib", sides[0], "--baseline", sides[1])
    assert farm("report 2 --json").json["counts"] == {"pass": 2}
    assert (ran.status, ran.finding["change"]) == (0, "known")


@pytest.mark.parametrize(("before", "status"), [("y *= np.float32(1.0001)", 1), ("y += 1", 0)])
def test_to_decline_a_call_is_a_loss_if_its_result_was_of_use(farm, adapter, suite, before, status):
    faults = {"new": "raise NotImplementedError", "old": before}
    new, old = (
        adapter(f"if x.size > 9: {one}", f"{side}/lib.py", modelled()) for side, one in faults.items()
    )
    assert farm("run", suite(1, 20), "--lib", new, "--baseline", old).status == status


def test_the_verdict_follows_a_working_tree_back_to_an_earlier_state(farm, adapter, suite):
    for fault, status in [("y[1:] = 0", 1), ("", 0), ("y[1:] = 0", 1), ("", 0)]:
        assert farm("run", suite(1, 3), "--lib", adapter(fault)).status == status
        assert farm("verdict").status == status


def test_a_number_is_a_label_unless_it_is_a_runs_id(farm, adapter, suite):
    for label, fault in [(2, ""), (42, "y[1:] = 0")]:
        farm("run", suite(1, 3), "--lib", adapter(fault), "--label", label)
    assert farm("compare lib==2 42").status == 1
    assert "write lib==2" in farm("compare 2 42").err


def test_adapters_that_differ_may_both_call_the_bundled_opsnn(farm, adapter, suite):
    sides = (adapter(f"import opsnn  # {side}", f"{side}/lib.py", modelled()) for side in ("new", "old"))
    assert farm("run", suite(3), "--lib", next(sides), "--baseline", next(sides)).status == 0


def test_the_pytest_plugin_fails_on_a_suite_without_cases(home, adapter, tmp_path):
    (tmp_path / "test_other.py").write_text("def test_other(): pass")
    (tmp_path / "none.csv").write_text("testcase_name,op_name,input_shapes,input_dtypes\n")
    command = [sys.executable, "-m", "pytest", f"--farm-lib={adapter()}", "--farm-suite=none.csv"]
    ran = subprocess.run(command, capture_output=True, text=True)
    assert ran.returncode and "there are no cases in none" in ran.stdout


def test_a_golden_that_never_ends_leaves_the_run_without_a_verdict(farm, adapter, suite, monkeypatch):
    monkeypatch.setattr(time_limit, "SECONDS", 0.05)
    Path("slow.py").write_text("from cases import golden\n@golden\ndef relu(x):\n    while True: pass\n")
    ran = farm("run", suite(*range(1, 9)), "--spec slow.py --lib", adapter())
    assert ran.status == 3 and "a loop without end" in ran.out


def test_a_version_that_was_not_run_on_the_earlier_ones_device_has_no_verdict(farm, adapter, suite):
    for label, device, status in [("1.0", "npu:0", 0), ("1.1", "cpu", 3), ("1.1", "npu:1", 0)]:
        library = adapter(f"# {label}", extra="def configure(options): pass")
        farm("run", suite(3), "--lib", library, "--label", label, "--device", device)
        assert farm("verdict").status == status


BY_PATH = {
    "a script": "import runpy; FACTOR = runpy.run_path({!r})['FACTOR']",
    "a module": "import importlib.util as u; spec = u.spec_from_file_location('k', {!r})\n"
    "k = u.module_from_spec(spec); spec.loader.exec_module(k); FACTOR = k.FACTOR",
    "a program": "import subprocess; FACTOR = int(subprocess.check_output({!r}))",
}


@pytest.mark.parametrize("form", BY_PATH)
def test_code_that_is_run_by_its_path_is_part_of_the_version(farm, adapter, suite, tmp_path, form):
    kernels = tmp_path / "kernels.py"
    library = adapter("y[9:] *= FACTOR", "glue/lib.py", BY_PATH[form].format(str(kernels)))
    digests = set()
    for factor, options, status in [(1, [], 0), (2, ["--baseline", library], 3)]:
        kernels.write_text(f"#!{sys.executable}\nFACTOR = {factor}\nprint(FACTOR)\n")
        kernels.chmod(0o755)
        ran = farm("run", suite(3, 20), "--json --lib", library, *options)
        digests.add(ran.json["library"]["digest"])
        assert ran.status == status
    assert len(digests) == 2


def test_hazards_under_a_misspelt_key_are_not_dropped(farm, adapter, suite):
    ran = farm("run", suite(3), "--lib", adapter(extra=HAZARD.replace("'hazards'", "'hazard'")), "--json")
    assert ran.status == 1 and "did you mean `hazards`" in ran.finding["summary"]
