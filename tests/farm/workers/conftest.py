import pytest

from farm.settings import Settings
from farm.store.database import Store
from tests.farm.workers.processes import Services


def opened(database_url, tmp_path, **settings):
    store = Store.open(Settings(home=tmp_path / "home", database_url=database_url, **settings))
    yield store
    store.engine.dispose()


@pytest.fixture
def store(database_url, tmp_path):
    yield from opened(database_url, tmp_path)


@pytest.fixture
def served_store(postgres_url, redis_server, tmp_path):
    yield from opened(postgres_url, tmp_path, broker_url=redis_server.url)


@pytest.fixture
def services(served_store, tmp_path):
    started = Services(served_store, tmp_path)
    yield started
    started.stop()
