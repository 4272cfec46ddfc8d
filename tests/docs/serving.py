"""Runs a command of the manual that serves until it is stopped, on ports of the test's own."""

import re
import urllib.request

from farm.store.database import Store
from farm.workers.status import farm_status
from tests.services import free_port, wait_for


def server_in(line):
    return next(iter(re.findall(r"\bfarm (serve|worker|dashboard)\b", line)), None)


def _answers(port):
    try:
        with urllib.request.urlopen(f"http://127.0.0.1:{port}/_stcore/health") as page:
            return page.status == 200
    except OSError:
        return False


def serve_until_ready(line, workspace, broker_url):
    store, port, server = Store(workspace.settings), free_port(), server_in(line)
    is_ready = {
        "dashboard": lambda: _answers(port),
        "serve": lambda: _answers(port) and farm_status(store).dispatchers,
        "worker": lambda: farm_status(store).workers,
    }[server]
    line = line if server == "worker" else f"{line} --port {port}"
    with workspace.start(f"exec env {line}", env={"NPU_FARM_BROKER_URL": broker_url}) as process:
        try:
            wait_for(lambda: process.poll() is not None or is_ready(), line, interval=0.25)
            assert process.poll() is None, f"{line} ended with {process.returncode}"
        finally:
            process.kill()
