"""Opens the database, brings its schema up to date, and hands out transactions."""

import fcntl
import weakref
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

from sqlalchemy import (
    Column,
    Connection,
    Engine,
    MetaData,
    PrimaryKeyConstraint,
    String,
    Table,
    event,
    inspect,
    text,
)
from sqlalchemy.engine import make_url
from sqlalchemy.exc import ArgumentError, DatabaseError, InterfaceError, OperationalError
from sqlmodel import Session, SQLModel, create_engine

from cases.saved import SavedValues
from farm.errors import StoreError, UsageError
from farm.secrets import redact
from farm.settings import PREFIX, Settings, load_settings
from farm.store import tables  # (also fills SQLModel's metadata)

MIGRATIONS = Path(__file__).parent / "migrations"
SQLITE_WAIT_SECONDS = 120
_MIGRATION_LOCK = 0x6E7075
_VERSION = Table(
    "alembic_version",
    MetaData(),
    Column("version_num", String(32)),
    PrimaryKeyConstraint("version_num", name="alembic_version_pkc"),
)


class Store:
    def __init__(self, settings: Settings | None = None) -> None:
        self.settings = settings or load_settings()
        self.engine = _engine(self.settings)
        self.is_sqlite = self.engine.dialect.name == "sqlite"
        self._writer = self.engine.execution_options(writes=True)
        # At the latest on exit. Closing folds SQLite's log into its file, which may then be copied alone.
        weakref.finalize(self, self.engine.dispose)

    @classmethod
    def open(cls, settings: Settings | None = None) -> "Store":
        store = cls(settings)
        store.migrate()
        SavedValues.fetch = lru_cache(maxsize=2)(store._archived)
        return store

    def _archived(self, digest: str) -> bytes:
        with self.read() as session:
            if archive := session.get(tables.Archive, digest):
                return archive.content
        raise KeyError(digest)

    @contextmanager
    def _session(self, engine: Engine) -> Iterator[Session]:
        try:
            with Session(engine, expire_on_commit=False) as session, session.begin():
                yield session
        except DatabaseError as error:
            if type(error) not in (DatabaseError, OperationalError) and not error.connection_invalidated:
                raise
            raise self._unusable(error.orig) from None
        except InterfaceError as error:
            raise self._unusable(error.orig) from None

    def _unusable(self, cause: object, advice: str = "") -> StoreError:
        why = str(cause).partition("\n")[0]
        place = "the file, its disk's free space and rights" if self.is_sqlite else "its server"
        advice = advice or f"Check {place}, and {PREFIX}DATABASE_URL."
        return StoreError(redact(f"cannot use the database {self.engine.url}: {why}. {advice}"))

    def read(self) -> AbstractContextManager[Session]:
        return self._session(self.engine)

    def write(self) -> AbstractContextManager[Session]:
        """A transaction that is committed when the block ends."""
        return self._session(self._writer)

    def migrate(self) -> None:
        known = sorted(path.name.partition("_")[0] for path in (MIGRATIONS / "versions").glob("[0-9]*.py"))
        with self.read() as session:
            revision = _revision(session.connection())
        if revision == known[-1]:
            return
        if revision is not None and revision not in known:
            raise self._unusable(f"a newer npu-farm wrote it (schema {revision})", "Upgrade this one.")
        with self.write() as session:
            connection = session.connection()
            if not self.is_sqlite:
                connection.execute(text(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})"))
            if _revision(connection) is None:
                _create(connection, known[-1])
            else:
                upgrade(connection)


def _create(connection: Connection, revision: str) -> None:
    """A new store needs no migrations, and importing Alembic takes longer than most commands do."""
    SQLModel.metadata.create_all(connection, checkfirst=False)
    _VERSION.create(connection, checkfirst=True)
    connection.execute(_VERSION.insert().values(version_num=revision))


def upgrade(connection: Connection) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, "head")


def _revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table(_VERSION.name):
        return None
    revision: str | None = connection.scalar(_VERSION.select())
    return revision


def _engine(settings: Settings) -> Engine:
    advice = f"{PREFIX}DATABASE_URL must be sqlite:///FILE or postgresql://USER:PASSWORD@HOST/NAME"
    try:
        if settings.database_url is None:
            url = make_url("sqlite://").set(database=str(settings.folder() / "farm.db"))
        else:
            url = make_url(settings.database_url)
    except (ArgumentError, ValueError):
        raise UsageError(advice) from None
    if url.get_backend_name() in ("postgres", "postgresql"):
        # Without these limits a worker that is cut off would wait, and hold its locks, for hours.
        limits = {
            "connect_timeout": 5,
            "tcp_user_timeout": 15_000,
            "keepalives_idle": 10,
            "keepalives_interval": 2,
            "options": "-c idle_in_transaction_session_timeout=20000",
        }
        return create_engine(
            url.set(drivername="postgresql+psycopg"),
            pool_pre_ping=True,
            hide_parameters=True,
            connect_args=limits,
        )
    if url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:"):
        raise UsageError(advice)
    engine = create_engine(url, connect_args={"timeout": SQLITE_WAIT_SECONDS, "isolation_level": None})
    event.listen(engine, "connect", _set_up_sqlite)
    event.listen(engine, "begin", _begin_sqlite)
    return engine


def _set_up_sqlite(connection: Any, _record: Any) -> None:
    connection.executescript("PRAGMA foreign_keys = ON; PRAGMA synchronous = NORMAL")
    if connection.execute("PRAGMA journal_mode").fetchone()[0] != "wal":
        # The switch does not wait for other connections, so two first runs take turns.
        with Path(connection.execute("PRAGMA database_list").fetchone()[2] + "-lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            connection.execute("PRAGMA journal_mode = WAL")


def _begin_sqlite(connection: Connection) -> None:
    # A reader that turns into a writer fails at once if another wrote first; this one waits its turn.
    connection.exec_driver_sql(
        "BEGIN IMMEDIATE" if connection.get_execution_options().get("writes") else "BEGIN"
    )
