import pytest

from tests.compose.stack import running_stack, why_unavailable


@pytest.fixture(scope="package")
def stack(tmp_path_factory):
    if reason := why_unavailable():
        pytest.skip(reason)
    with running_stack(tmp_path_factory.mktemp("stack"), LEASE_SECONDS=6) as started:
        yield started
