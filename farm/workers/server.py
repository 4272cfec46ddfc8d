"""The dispatcher with the dashboard beside it. Neither outlives the other."""

import logging
import os
import signal
import subprocess
import threading
from functools import partial

from farm.host.lifetime import die_with
from farm.store import runs
from farm.store.database import Store
from farm.workers.broker import Broker
from farm.workers.dispatcher import Dispatcher

log = logging.getLogger(__name__)


def serve(store: Store, dashboard_command: list[str] | None) -> bool:
    """True if it stopped because it was asked to, by SIGTERM or SIGINT."""
    dispatcher = Dispatcher(store, Broker(store.settings.broker_url))
    if not runs.newest(store, 1):
        log.info("no runs yet", extra={"next": "farm submit smoke --wait, or farm demo --json"})
    asked_to_stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: asked_to_stop.set())
    if dashboard_command is None:
        dispatcher.run(lambda: not asked_to_stop.is_set())
        return True
    with subprocess.Popen(dashboard_command, preexec_fn=partial(die_with, os.getpid())) as dashboard:
        try:
            dispatcher.run(lambda: not asked_to_stop.is_set() and dashboard.poll() is None)
        finally:
            dashboard.terminate()
    if not asked_to_stop.is_set():
        log.error("the dashboard ended", extra={"status": dashboard.returncode})
    return asked_to_stop.is_set()
