import pytest

from tests.farm.history import toy


@pytest.fixture
def store(tmp_path):
    return toy.open_store(tmp_path)
