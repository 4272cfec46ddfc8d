"""Cases that are huge beside the memory limit, which is made small here."""

import json
from pathlib import Path

import pytest

from farm.triage import study

LENGTH = 2**24 + 4096  # 34 MB in float16


def suite(op="relu", shape=(LENGTH,), **attrs):
    return [{"op": op, "inputs": [{"dtype": "float16", "shape": list(shape)}], "attrs": attrs}]


@pytest.fixture(autouse=True)
def little_memory(monkeypatch):
    monkeypatch.setenv("NPU_FARM_MEMORY_GB", "0.5")


@pytest.fixture
def run(farm, monkeypatch):
    monkeypatch.setattr(study, "SHRINK_SECONDS", 0)  # It would take most of the time.

    def run(listed, library):
        Path("cases.json").write_text(json.dumps({"cases": listed}))
        return farm("run cases.json --json --lib", library)

    return run


@pytest.fixture
def library(tmp_path):
    def write(body):
        path = tmp_path / "library.py"
        path.write_text(f"import numpy as np\n\ndef run(op, inputs, attrs):\n    [x] = inputs\n    {body}\n")
        return path

    return write


ON_BITS = "y = np.maximum(x.view(np.int16), 0).view(np.float16)"


def test_every_element_is_checked(run, library):
    assert run(suite(), library(f"{ON_BITS}; return [y]")).json["counts"] == {"pass": 1}
    ran = run(suite(), library(f"{ON_BITS}; y[2**24 + 7 : 2**24 + 8] = 9; return [y]"))
    assert ran.json["counts"] == {"wrong": 1}
    assert f"in 1 of {LENGTH} elements; at [{2**24 + 7}]" in ran.finding["summary"]


def test_a_library_that_needs_more_than_the_limit_is_not_blamed(run, library):
    ran = run(suite(), library("np.ones((8, x.size))"))
    assert (ran.status, ran.json["counts"]) == (3, {"skipped": 1})
    assert "too large for the library to run in 0.5 GB" in ran.out


def test_running_out_of_memory_where_the_baseline_passes_gives_no_verdict(farm, library):
    old = library(f"{ON_BITS}; return [y]").rename("old.py")
    new = library(f"{ON_BITS}; np.ones((8, x.size)); return [y]")
    Path("cases.json").write_text(json.dumps({"cases": suite() + suite(shape=[9])}))
    ran = farm("run cases.json --lib", new, "--baseline", old)
    assert ran.status == 3
    assert "relu ran out of memory on a case that" in ran.out


def test_a_rule_that_has_no_room_to_weigh_the_whole_output_still_fails_it(run, library):
    cases = [suite()[0] | {"rule": "mixed"}]
    assert run(cases, library(f"{ON_BITS}; y[-1] = 99; return [y]")).json["counts"] == {"wrong": 1}


def test_a_reference_that_needs_more_than_the_limit_costs_one_case(run, library):
    cases = suite("sort") + suite(shape=[9])
    assert run(cases, library(f"{ON_BITS}; return [y]")).json["counts"] == {"pass": 1, "skipped": 1}


def test_tensors_that_do_not_fit_are_never_made(run, library):
    ran = run(suite(shape=[2**40]), library("raise SystemExit"))
    assert ran.json["counts"] == {"skipped": 1}
    assert "raise NPU_FARM_MEMORY_GB" in ran.out
