"""Cases that take their worker down."""

import json
import os
import signal

import pytest

import cases
from farm.reports.document import report_of
from farm.runs import local, planning
from farm.runs.request import Selection
from farm.settings import Settings
from farm.store.database import Store
from tests.farm.workers.farming import outcome, register, submit, tasks_of

LIBRARY = """
import os, signal, time
import numpy as np
WORKER = os.getppid()
def run(op, inputs, attrs):
    if {when}:
        os.kill(WORKER, signal.SIGKILL)
        time.sleep(60)
    return [np.array(np.maximum(inputs[0], np.zeros((), inputs[0].dtype)))]
"""
GUILTY = "inputs[0].shape == (13,)"


@pytest.fixture
def store(tmp_path):
    return Store.open(Settings(home=tmp_path / "home", database_url=None))


def library(folder, name, when):
    (folder / name).write_text(LIBRARY.format(when=when))
    return folder / name


def report(store, folder, when, baseline_when=None):
    listed = [{"op": "relu", "inputs": [{"dtype": "float32", "shape": [n]}]} for n in range(1, 21)]
    (folder / "suite.json").write_text(json.dumps({"cases": listed}))
    run = planning.submit(
        store,
        Selection(suites=[cases.load_suite(str(folder / "suite.json"))]),
        register(store, library(folder, "new.py", when)),
        baseline_when and register(store, library(folder, "old.py", baseline_when)),
        local=True,
    )
    local.work(store, run.id, jobs=1)
    return report_of(store, run.id)


def test_the_guilty_case_is_found_and_the_rest_are_checked(store, tmp_path):
    found = report(store, tmp_path, GUILTY)

    assert (found["counts"], found["verdict"]["exit_status"]) == ({"pass": 19, "crash": 1}, 1)
    assert [one["example"]["inputs"][0]["shape"] for one in found["findings"]] == [[13]]


def test_a_baseline_that_kills_its_worker_is_not_held_against_the_library(store, tmp_path):
    found = report(store, tmp_path, "False", baseline_when=GUILTY)

    assert (found["counts"], found["verdict"]["exit_status"]) == ({"pass": 20}, 0)
    assert [one["change"] for one in found["findings"]] == ["fixed"]


def test_a_death_in_the_farms_own_work_is_not_blamed_on_the_library(store, tmp_path, monkeypatch):
    make_inputs = cases.make_inputs

    def runs_out_of_memory(case):
        if case.tensors[0].shape == (13,):
            os.kill(os.getpid(), signal.SIGKILL)
        return make_inputs(case)

    monkeypatch.setattr(cases, "make_inputs", runs_out_of_memory)
    found = report(store, tmp_path, "False")

    assert (found["state"], found["findings"], set(found["counts"])) == ("failed", [], {"pass"})
    assert "the farm's own work" in found["error"]
    assert "[13]" in found["error"]


def test_splitting_a_generated_shard_changes_no_result(store, tmp_path):
    deaths = tmp_path / "deaths"
    deaths.touch()
    twice = f"os.path.getsize({str(deaths)!r}) < 2 and open({str(deaths)!r}, 'ab', 0).write(b'x')"
    unlucky, quiet = (submit(store, 2, library(tmp_path, "lib.py", twice), local=True) for _ in range(2))
    for run in (unlucky, quiet):
        local.work(store, run.id, jobs=1)

    assert len(tasks_of(store, run_id=unlucky.id)) > len(tasks_of(store, run_id=quiet.id))
    assert outcome(store, unlucky) == outcome(store, quiet)
