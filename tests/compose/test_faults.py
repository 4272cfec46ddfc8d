"""The short form of benchmarks/faults.py: each fault once."""

import pytest

from tests.compose.faults import FAULTS, Trial

pytestmark = pytest.mark.xdist_group("compose")


@pytest.fixture(scope="module")
def trial(stack):
    return Trial(stack)


@pytest.mark.parametrize("fault", FAULTS)
def test_a_run_ends_by_itself_with_the_results_of_a_quiet_one(trial, fault):
    fault(trial)
    outcomes = trial.finish()

    assert outcomes
    assert outcomes == dict.fromkeys(outcomes, trial.expected)
