import math
import subprocess
import sys

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import inspect, text
from sqlmodel import SQLModel

from farm.errors import StoreError
from farm.libraries.snapshot import Snapshot
from farm.settings import Settings
from farm.store import versions
from farm.store.database import Store, upgrade
from farm.store.packed import Results
from tests.services import free_port


@pytest.fixture
def store(home, database_url, monkeypatch):
    monkeypatch.setenv("NPU_FARM_DATABASE_URL", database_url)
    return Store.open()


def schema_of(connection):
    found = inspect(connection)
    columns = {
        table: {one["name"]: (repr(one["type"]), one["nullable"]) for one in its}
        for table, its in found.get_multi_columns().items()
    }
    revision = connection.scalar(text("SELECT version_num FROM alembic_version"))
    return revision, columns, found.get_multi_pk_constraint(), found.get_multi_indexes()


def test_the_migrations_build_exactly_the_tables_of_a_new_store(store):
    with store.engine.begin() as connection:
        created = schema_of(connection)
        SQLModel.metadata.drop_all(connection)
        connection.execute(text("DROP TABLE alembic_version"))
        upgrade(connection)
        assert compare_metadata(MigrationContext.configure(connection), SQLModel.metadata) == []
        assert schema_of(connection) == created


def test_a_store_from_a_newer_farm_is_left_alone(store):
    with store.write() as session:
        session.connection().execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(StoreError, match="newer npu-farm"):
        Store.open()


def test_both_databases_keep_awkward_text_and_numbers(store, farm, adapter, suite):
    library = adapter(r"""
        if x.size == 1: raise ValueError("nul \0 and \ud800 and '; --")
        if x.size == 2: y[:] = np.nan
    """)
    report = farm("run", suite(1, 2, 3), "--json --lib", library).json
    assert report["counts"] == {"pass": 1, "wrong": 1, "error": 1}
    assert any("and '; --" in finding["summary"] for finding in report["findings"])
    assert farm("report 1 --json").json == report


def test_two_first_runs_share_one_store(home, database_url, adapter, suite, monkeypatch, farm):
    monkeypatch.setenv("NPU_FARM_DATABASE_URL", database_url)
    command = [sys.executable, "-m", "farm", "run", suite(1, 2), "--lib", adapter(), "--jobs", "1"]
    processes = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(2)]
    assert [process.wait() for process in processes] == [0, 0]
    assert [run["counts"] for run in farm("runs --json").json["runs"]] == [{"pass": 2}] * 2


def test_a_database_that_is_down_is_named_without_its_password(farm, monkeypatch):
    monkeypatch.setenv("NPU_FARM_DATABASE_URL", f"postgresql://me:hunter2@127.0.0.1:{free_port()}/farm")
    ran = farm("runs")
    assert (ran.status, "cannot use the database" in ran.err, "hunter2" in ran.err) == (3, True, False)


def test_a_file_that_is_no_database_is_reported(home):
    home.mkdir()
    (home / "farm.db").write_text("not a database " * 100)
    with pytest.raises(StoreError, match="not a database"):
        Store.open(Settings())


def test_history_is_in_version_order_not_run_order(store):
    def history(library, *snapshots):
        for index, fields in enumerate(snapshots):
            versions.register(store, Snapshot(library, module="m", files={"f": bytes([index])}, **fields))
        return [version.label for version in versions.history(store, library)]

    assert history("a", {"label": "v1.10"}, {"label": "v1.2"}, {"label": "1.9"}) == ["v1.2", "1.9", "v1.10"]
    commits = [
        {"label": name, "commit": name * 8, "commit_time": 5, "commit_depth": depth}
        for name, depth in (("11111", 3), ("abcde", 1), ("22222", 2))
    ]
    assert history("b", *commits) == ["abcde", "22222", "11111"]


def results(*keys, note="n"):
    return Results.from_rows(
        (key, "pass", ("d", "s", "v", "l", "m", f"{note}{key}"), [key, math.nan, *[0] * 9]) for key in keys
    )


def test_packed_results_survive_joining_and_pairing():
    joined = Results.joined(
        Results.unpack(one.pack()) for one in (results(5, 2**62), results(), results(1, note="o"))
    )
    assert list(joined.text("note")) == ["n5", f"n{2**62}", "o1"]
    mine, theirs = joined.paired_with(results(1, 7, 5))
    assert list(mine.rows["key"]) == list(theirs.rows["key"]) == [5, 1]
    assert len(joined.paired_with(results())[0]) == 0
