"""One server and one browser for all the tests. What changes under them is the database."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest
from sqlalchemy import make_url

from tests.dashboard import browsing
from tests.farm.history import toy
from tests.services import Postgres


@dataclass
class Farm:
    home: Path
    postgres: Postgres
    url: str
    address: str

    def emptied(self):
        name = make_url(self.url).database
        with self.postgres.connect() as connection:
            connection.execute(f"DROP DATABASE {name} WITH (FORCE)")
            connection.execute(f"CREATE DATABASE {name}")
        return toy.open_store(self.home, self.url)


@pytest.fixture(scope="package")
def farm(postgres_server, tmp_path_factory):
    home, url = tmp_path_factory.mktemp("dashboard"), postgres_server.new_database()
    with browsing.serving(home, url) as (address, _):
        yield Farm(home, postgres_server, url, address)


@pytest.fixture(scope="package")
def shared_tab(farm):
    if not shutil.which("chromium"):
        pytest.skip("chromium is not installed")
    with browsing.chromium() as browser:
        yield browsing.new_tab(browser, farm.address)


@pytest.fixture
def tab(shared_tab, farm):
    """Fails the test if a page asks for anything but the dashboard's own files."""
    asked = []

    def note(request):
        asked.append(request.url)

    shared_tab.on("request", note)
    yield shared_tab
    shared_tab.remove_listener("request", note)
    own = (farm.address, "data:", "blob:")
    assert [url for url in asked if not url.startswith(own) or "leak" in url.partition("?")[0]] == []
