"""Generated graphs as cases of a run."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import cases
import opsnn
from farm.checking.checks import check
from farm.results.statuses import FAILING

PATTERNS = [op for op in cases.select_ops(["graph"]) if not cases.specs()[op].lists_nodes]
TEST = "test_outputs_are_within_their_limits"


@pytest.mark.parametrize("op", PATTERNS)
def test_opsnn_passes_fused_and_unfused_static_and_dynamic(library, op):
    found = list(check(cases.Generation(op, seed=3, count=32, max_elements=3000).cases(), [library()]))
    assert [(case.describe(), one.message) for case, [one] in found if one.status in FAILING] == []
    assert sum(one.status == "pass" for _, [one] in found) > len(found) / 2
    assert {case.mode for case, _ in found} == {"static", "dynamic"}
    assert {case.attrs.get("fused", True) for case, _ in found} == {False, True}
    assert all(bool(one.report.passes) == case.attrs.get("fused", True) for case, [one] in found)


def test_graphs_are_run_only_when_asked_for():
    assert not {*cases.select_ops(["*", "*relu"]), *cases.operators()} & set(cases.select_ops(["graph_*"]))


def test_a_fusion_that_stops_firing_is_a_slowdown(farm, faulty_opsnn):
    tree = faulty_opsnn("graph/passes.py", "        fusions.add_relu,\n", "")
    ran = farm("run --op graph_add_relu --cases 16 --max-elements 999 --json --baseline opsnn --lib", tree)
    assert (ran.status, ran.finding["kind"], ran.finding["change"]) == (1, "slower", "new")


def test_a_faulty_fused_kernel_fails_only_fused_cases(farm, faulty_opsnn):
    tree = faulty_opsnn("graph/kernels.py", "else y + residual", "else y + residual * 0.99")
    ran = farm(
        "run --op graph_conv_add_relu --dtype float32 --cases 24 --max-elements 400 --json --lib", tree
    )
    assert ran.status == 1 and ran.json["counts"]["pass"]
    assert all(one["example"]["attrs"].get("fused", True) for one in ran.json["findings"])


def test_a_graph_finding_becomes_a_unit_test(farm, faulty_opsnn, tmp_path):
    tree = faulty_opsnn("graph/kernels.py", "else y + residual", "else y + residual * 0.99")
    ran = farm(
        "run --op graph_conv_add_relu --dtype float32 --cases 24 --max-elements 400 --json --lib", tree
    )
    farm("repro", ran.json["findings"][0]["id"], "--pytest", test := tmp_path / "test_it.py")
    command = [sys.executable, "-c", f"import runpy; runpy.run_path({str(test)!r})['{TEST}']()"]
    assert "not in" in subprocess.run(command, capture_output=True, text=True).stderr
    shutil.copy(Path(opsnn.__file__).parent / "graph/kernels.py", tree / "opsnn/graph")
    subprocess.run(command, check=True)


def test_a_library_without_prepare_graph_is_not_blamed(farm, adapter):
    ran = farm("run --op graph_add_relu --cases 4 --max-elements 99 --json --lib", adapter())
    assert ran.json["counts"] == {"unsupported": 4}
