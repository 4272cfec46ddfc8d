import os
from pathlib import Path

import pytest

import cases

pytest_plugins = ["tests.services"]

SHARED = Path(__file__).resolve().parents[2] / "shared"
# The one reason to skip that CI accepts: that data is not ours to distribute.
NO_SHARED_DATA = "../shared/data is not beside the checkout"


@pytest.fixture(scope="session")
def shared():
    """The folder of third-party data and peer benchmarks that may lie beside the checkout."""
    if not (SHARED / "data").is_dir():
        pytest.skip(NO_SHARED_DATA)
    return SHARED


def fail_if_skipped_in_ci(report):
    is_excused = hasattr(report, "wasxfail") or (report.skipped and NO_SHARED_DATA in str(report.longrepr))
    if report.skipped and os.environ.get("CI") and not is_excused:
        report.outcome = "failed"
        report.longrepr = f"in CI a skip is a failure: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return fail_if_skipped_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return fail_if_skipped_in_ci((yield))


@pytest.fixture(autouse=True)
def forget_users_specs():
    yield
    cases.use_specs(cases.SpecFiles())
