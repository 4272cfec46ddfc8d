"""Generated graphs, on libraries that optimise them."""

import json

import numpy as np
import pytest

import cases
from cases import Case, Tensor
from cases.dtypes import NUMPY
from farm.checking.checks import check
from farm.results.statuses import FAILING

GENERATED = [name for name, spec in cases.specs().items() if spec.lists_nodes]
# An optimiser that folds a pad of zeros into a max pool, whose own padding is -Inf.
FOLDS_PADS = """
import opsnn
from opsnn import run

def prepare_graph(graph, signature):
    pooled = {node["inputs"][0] for node in graph["nodes"] if node["op"].startswith("max_pool")}
    for node in graph["nodes"]:
        if node["op"] == "pad" and node["outputs"][0] in pooled and node["attrs"].keys() == {"pad"}:
            node["attrs"]["value"] = -100.0
    return opsnn.prepare_graph(graph, signature)
"""


def listed(*nodes, **attrs):
    return Case("graph_any", ((Tensor("float32", (4, 4)),),), {"nodes": list(nodes), **attrs})


@pytest.mark.parametrize("op", GENERATED)
def test_a_sound_optimiser_passes(library, op):
    found = list(check(cases.Generation(op, seed=3, count=48).cases(), [library()]))
    assert [(case.describe(), one.worst.message) for case, [one] in found if one.status in FAILING] == []
    assert sum(one.status == "pass" for _, [one] in found) > len(found) / 2


def test_the_near_misses_of_a_layer_norm_are_generated():
    drawn = list(cases.Generation("graph_layer_norms", count=200).cases())
    text = "\n".join(line for case in drawn for line in case.attrs["nodes"])
    assert all(miss in text for miss in ("keepdim=False", "exponent=4.0", "dim=[0]"))
    assert any("also_outputs" in case.attrs for case in drawn)


def test_a_faulty_pass_is_found_shrunk_and_new_against_a_baseline(farm, tmp_path, monkeypatch):
    monkeypatch.setattr("farm.triage.study.SHRINK_SECONDS", 120)
    (adapter := tmp_path / "folds.py").write_text(FOLDS_PADS)
    ran = farm("run --op graph_windows --dtype float32 --cases 64 --json --baseline opsnn --lib", adapter)
    finding = ran.json["findings"][0]
    assert (ran.status, finding["change"]) == (1, "new")
    pad, pool = finding["example"]["attrs"]["nodes"]
    assert "pad(" in pad and "max_pool" in pool
    assert farm("repro", finding["id"]).status == 1


@pytest.mark.parametrize("lib", ["onnxruntime", "torch:compile"])
def test_a_listed_graph_runs_on_a_real_compiler(farm, tmp_path, lib):
    case = listed("m = mean(x0, dim=[-1])", "d = sub(x0, m)", "y = relu(d)", also_outputs=["m"])
    (suite := tmp_path / "suite.json").write_text(json.dumps({"cases": [case.to_json()]}))
    assert farm("run --timeout 300 --json", suite, "--lib", lib).json["counts"] == {"pass": 1}


@pytest.mark.parametrize(
    ("node", "told"),
    [
        ("relu(x0)", "must have the form"),
        ("y = relu(x0, inplace=print(1))", "must have the form"),
        ("y = rleu(x0)", "did you mean 'relu'"),
        ("y = relu(x1)", "nothing before it gives"),
        ("x0 = relu(x0)", "a name of its own"),
        ("y = topk(x0, k=1)", "gives 2 results"),
    ],
)
def test_a_bad_node_is_explained(node, told):
    assert told in listed(node).inferred[1].message


def test_the_bound_of_a_cosine_covers_the_crests_within_its_arguments_error():
    case = listed("h = cast(x0, dtype='bfloat16')", "w = cast(h, dtype='float32')", "y = cos(w)")
    x = np.linspace(500, 2000, 16, dtype=np.float32).reshape(4, 4)
    rounded = x.astype(NUMPY["bfloat16"]).astype(np.float32)
    assert not cases.expect(case, [[x]]).judge([np.cos(rounded)]).failed
