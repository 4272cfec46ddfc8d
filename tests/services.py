"""Real, throw-away Redis and PostgreSQL servers for tests and benchmarks."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest
import redis

PASSWORD = "throw-away-s3cret"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition, what, timeout=120, interval=0.05):
    """Return the first true value of `condition()`. The timeout only ends a test that hangs."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what}")
        time.sleep(interval)
    return value


class Server:
    """A child process on a loopback port, which a test may stop and start again."""

    stop_signal = signal.SIGTERM

    def __init__(self, folder):
        self.folder = folder
        self.port = free_port()

    def start(self):
        self.process = self.launch()
        wait_for(lambda: self.process.poll() is not None or self.answers(), type(self).__name__)
        assert self.process.poll() is None, f"{self.process.args[0]} exited at its start"

    def stop(self):
        self.process.send_signal(self.stop_signal)
        self.process.wait()

    def restart(self):
        self.stop()
        self.start()


class Redis(Server):
    """Keeps nothing on disk, so it always restarts empty."""

    @property
    def url(self):
        return f"redis://:{PASSWORD}@127.0.0.1:{self.port}/0"

    def launch(self):
        options = ["--bind", "127.0.0.1", "--port", str(self.port), "--save", "", "--requirepass", PASSWORD]
        return subprocess.Popen(["redis-server", *options], cwd=self.folder, stdout=subprocess.DEVNULL)

    def answers(self):
        try:
            with redis.Redis.from_url(self.url) as client:
                return client.ping()
        except redis.ConnectionError:
            return False


def postgres_program(name):
    """Debian keeps the server's programs off the PATH."""
    debian_folders = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")), reverse=True)
    return shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *debian_folders]))


class Postgres(Server):
    stop_signal = signal.SIGINT  # SIGTERM would wait for every client to leave

    def __init__(self, folder, durable=False):
        super().__init__(folder)
        self.durable = durable
        self.user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
        if self.user:
            shutil.chown(folder, self.user)
        (folder / "password").write_text(PASSWORD)
        options = ["--username=farm", "--pwfile=password", "--auth=scram-sha-256", "--no-sync"]
        assert self.spawn("initdb", *options, "--encoding=UTF8", "--no-locale").wait() == 0

    def spawn(self, program, *options):
        with (self.folder / "log").open("a") as log:
            command = [postgres_program(program), "-D", "data", *options]
            return subprocess.Popen(command, cwd=self.folder, user=self.user, stdout=log, stderr=log)

    def launch(self):
        options = ["-h", "127.0.0.1", "-p", str(self.port), "-k", "", f"--fsync={self.durable}"]
        return self.spawn("postgres", *options)

    def connect(self):
        return psycopg.connect(self.url("postgres", "postgresql"), autocommit=True)

    def url(self, database, scheme="postgresql+psycopg"):
        return f"{scheme}://farm:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def answers(self):
        try:
            self.connect().close()
        except psycopg.OperationalError:
            return False
        return True

    def new_database(self):
        """Create an empty database and return its SQLAlchemy URL."""
        name = f"farm_{uuid.uuid4().hex}"
        with self.connect() as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)


@contextmanager
def running(server_type, **options):
    # Not under pytest's tmp_path, which only its owner may enter.
    with tempfile.TemporaryDirectory(prefix="npu-farm-server-") as folder:
        server = server_type(Path(folder), **options)
        server.start()
        try:
            yield server
        finally:
            server.stop()


@pytest.fixture
def redis_server():
    if not shutil.which("redis-server"):
        pytest.skip("redis-server is not installed")
    with running(Redis) as server:
        yield server


@pytest.fixture(scope="session")
def postgres_server():
    if not postgres_program("initdb"):
        pytest.skip("the PostgreSQL server is not installed")
    with running(Postgres) as server:
        yield server


@pytest.fixture
def postgres_url(postgres_server):
    """An empty PostgreSQL database."""
    return postgres_server.new_database()


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    """An empty database: the test runs once on each kind."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'farm.db'}"
    return request.getfixturevalue("postgres_url")
