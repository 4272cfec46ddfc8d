"""Compares the newest version with its baseline when a run ends, so that the first visitor need not wait."""

import logging
import threading
import time
from collections.abc import Callable

from farm.compare.assessment import assess
from farm.errors import StoreError, UsageError
from farm.history import coverage, runs
from farm.history.naming import history_named
from farm.history.trends import creeps
from farm.store.database import Store

PAUSE_SECONDS = 2

log = logging.getLogger(__name__)


def start(open_store: Callable[[], Store]) -> None:
    threading.Thread(target=_keep_loaded, args=[open_store], daemon=True).start()


def _keep_loaded(open_store: Callable[[], Store]) -> None:
    loaded = 0
    while True:
        try:
            if (finished := runs.count_finished(open_store())) != loaded:
                loaded = finished
                _preload(open_store())
        except (StoreError, UsageError):
            pass  # Every page says so.
        except Exception:
            log.exception("cannot preload the newest results")
        time.sleep(PAUSE_SECONDS)


def _preload(store: Store) -> None:
    """Fills the caches that the pages read when their URL names no version."""
    history = history_named(store, None)
    for tested in history.around(history.newest):
        if tested.counts:
            coverage.pairs_checked(tested)
    creeps(history.up_to(history.newest))
    assess(history.newest, history.baseline_of(history.newest))
