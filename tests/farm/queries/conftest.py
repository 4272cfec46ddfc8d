import pytest

from tests.farm.queries import toy


@pytest.fixture
def store(tmp_path):
    return toy.open_store(tmp_path)
