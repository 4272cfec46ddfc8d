"""The dispatcher's watch for submitted runs that have ended, for the webhook."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from farm.errors import StoreError
from farm.runs import webhook
from farm.store import runs
from farm.store.database import Store

PAUSE_SECONDS = 1.0
# So that setting a webhook does not announce the whole history.
RECENT_SECONDS = 3600

log = logging.getLogger(__name__)


def notify_of_ended_runs(store: Store) -> None:
    for run_id in runs.awaiting_notification(store, RECENT_SECONDS):
        webhook.notify(store, run_id)


@contextmanager
def notifying(store: Store) -> Iterator[None]:
    """In a thread of its own, so that a slow receiver holds up no task."""
    stop = threading.Event()

    def watch() -> None:
        while store.settings.webhook_url and not stop.wait(PAUSE_SECONDS):
            try:
                with suppress(StoreError):  # The dispatcher logs that the database is down.
                    notify_of_ended_runs(store)
            except Exception:
                log.exception("cannot report a run to the webhook")

    thread = threading.Thread(target=watch, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
