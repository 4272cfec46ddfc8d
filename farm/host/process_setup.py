"""Sets a process up for a stream of short-lived arrays, and for taking turns with its host."""

import atexit
import ctypes
import gc
import os
import platform
import sys
from contextlib import suppress

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_OBJECTS_BETWEEN_COLLECTIONS = 50_000


def keep_freed_memory() -> None:
    """glibc hands large blocks back at once, and faulting them in again costs more than computing on them."""
    if platform.libc_ver()[0] == "glibc":
        library = ctypes.CDLL(None)
        library.mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
        library.mallopt(_M_TRIM_THRESHOLD, 256 * 2**20)


def collect_seldom() -> None:
    """For the farm's own processes, whose arrays are in no cycles. A library's may be."""
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # The last collection would take a tenth of a second.


def wait_for_a_free_core() -> None:
    """Or each answer of a batch would wake the farm, which then pushes the host off their shared core."""
    if sys.platform == "linux":
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
