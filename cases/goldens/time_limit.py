"""Stops a user's function that never ends. It runs in the farm's own process, so it cannot be killed."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from weakref import WeakSet

from cases.goldens.calling import Arguments, arrays_of

# Of processor time, so that a busy machine stops nothing. The second leaves room for loops in Python.
SECONDS, SECONDS_PER_ELEMENT = 60.0, 1e-3

# So that each further case does not cost the whole limit again.
_stopped: WeakSet[Callable[..., Any]] = WeakSet()


def _stop(*_: object) -> None:
    raise TimeoutError(f"it was stopped after {SECONDS:g} s or more on one call. Look for a loop without end")


@contextmanager
def time_limit(function: Callable[..., Any], arguments: Arguments) -> Iterator[None]:
    """Around one call. Only the main thread gets signals, so others have no limit."""
    if function in _stopped:
        _stop()
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    seconds = SECONDS + SECONDS_PER_ELEMENT * sum(array.size for array in arrays_of(arguments))
    signal.signal(signal.SIGVTALRM, _stop)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    finally:
        remaining, _ = signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        if not remaining:
            _stopped.add(function)
