"""Keeps a service's row in the database fresh for as long as it runs."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from farm.errors import StoreError
from farm.store import workers
from farm.store.database import Store
from farm.store.tables import Worker

log = logging.getLogger(__name__)


@contextmanager
def present(store: Store, member: Worker, self_check: Callable[[], None] = lambda: None) -> Iterator[None]:
    over = threading.Event()
    sign_of_life = store.settings.folder() / "heartbeat"  # for a container's health check

    def keep_beating() -> None:
        while not over.wait(workers.HEARTBEAT_SECONDS):
            try:
                self_check()
                workers.beat(store, member)
                sign_of_life.touch()
            except Exception as error:  # If this thread ended, a working service would count as dead.
                log.warning("heartbeat failed", extra={"error": error})

    workers.beat(store, member)
    about = {member.role: member.name, "version": member.farm_version, "tags": ",".join(member.tags)}
    log.info("started", extra=about)
    thread = threading.Thread(target=keep_beating, daemon=True)
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join()
        with suppress(StoreError):  # Its silence says the same, a little later.
            workers.leave(store, member)
        log.info("stopped", extra=about)
