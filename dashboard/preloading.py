"""Compares the newest version with its baseline when a run ends, so that the first visitor need not wait."""

import gc
import logging
import threading
import time
from collections.abc import Callable

from farm.compare.assessment import assess
from farm.errors import StoreError, UsageError
from farm.history import coverage, runs
from farm.history.naming import history_named
from farm.history.trends import creeps
from farm.history.versions import summaries_of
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
    newest = history.newest
    assess(newest, history.baseline_of(newest))
    for tested in history.around(newest):
        if tested.counts:
            coverage.pairs_checked(tested)
    creeps(history.up_to(newest))
    summaries_of([newest])
    # A history is a million small objects that stay. Searching them for garbage would stall a page.
    gc.unfreeze()
    gc.collect()
    gc.freeze()
