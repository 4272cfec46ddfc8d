import pytest

from farm.hosting import new_host
from farm.libraries.naming import snapshot_of
from farm.settings import Settings
from farm.store.run_options import RunOptions


@pytest.fixture
def host_of(home, tmp_path):
    hosts = []

    def start(source, timeout=None, **settings):
        (tmp_path / "lib.py").write_text("import os, sys, time, json\nimport numpy as np\n" + source)
        settings = Settings(**settings)
        hosts.append(new_host(snapshot_of("lib.py", settings), RunOptions(timeout=timeout), settings))
        return hosts[-1]

    yield start
    for host in hosts:
        host.stop()
