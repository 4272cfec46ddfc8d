"""Every operator that has a spec, judged as the farm judges it."""

import sys
from pathlib import Path

import pytest

import cases
import opsnn.registry
from farm.checking.checks import check
from farm.host.in_process import InProcess
from farm.libraries.installing import Installation
from farm.results.statuses import FAILING


@pytest.fixture(scope="module")
def library():
    runner = InProcess(Installation("opsnn", "opsnn", Path(sys.executable), None), {})

    def on(chip):
        runner.options = {"chip": chip}
        return runner

    yield on
    opsnn.configure({})


def outcomes(library, op, chip, count):
    generation = cases.Generation(op, seed=5, count=count, max_elements=20_000, invalid=True)
    return [(case, outcome) for case, [outcome] in check(generation.cases(), [library(chip)])]


def failures(found):
    return [
        f"{case.describe()}: {outcome.status}: {outcome.worst.message}"
        for case, outcome in found
        if outcome.status in FAILING
    ]


def test_every_kernel_has_a_spec_and_every_spec_a_kernel():
    assert opsnn.registry.names() == sorted(cases.operators())


@pytest.mark.parametrize("op", sorted(cases.operators()))
def test_generated_cases_pass(library, op):
    found = outcomes(library, op, "910b2", 48)
    assert failures(found) == []
    assert any(outcome.status == "pass" and not case.invalid for case, outcome in found)
    assert failures(outcomes(library, op, "310p3", 12)) == []
