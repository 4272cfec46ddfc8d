"""How long the farm waits for a call."""

from typing import NamedTuple

from farm.host.calls import HostCall

DEFAULT_TIMEOUT = 20.0
SECONDS_PER_MILLION_ELEMENTS = 5.0
# In a hurry, the calls of an operator that has hung wait only this many times the slowest answer seen.
PATIENCE_AFTER_A_HANG = 20
PATIENCE_WITH_A_FIRST_CALL = 2
SHORTEST_TIMEOUT = 0.5


class Limit(NamedTuple):
    seconds: float
    # To miss a shortened limit proves nothing by itself.
    shortened: bool


class TimeLimits:
    def __init__(self, timeout: float | None, first_call_seconds: float) -> None:
        self.timeout = timeout or DEFAULT_TIMEOUT
        self._first_call_seconds = first_call_seconds
        self.hung_operators: set[str] = set()
        # Of the answers seen, by whether they were a process's first.
        self._slowest_seconds = {True: 0.0, False: 0.0}

    def note_answer(self, seconds: float, *, first: bool) -> None:
        self._slowest_seconds[first] = max(self._slowest_seconds[first], seconds)

    def usual(self, call: HostCall) -> float:
        return self.timeout + _for_its_size(call)

    def overdue(self, call: HostCall) -> float:
        """A short `timeout` is not meant for first calls, which often take seconds."""
        return max(self.timeout, DEFAULT_TIMEOUT) + _for_its_size(call)

    def of(self, call: HostCall, *, first: bool, hurry: bool) -> Limit:
        """The `first` call that a process carries out may have to open a device, or load kernels."""
        full = self.usual(call) + (self._first_call_seconds if first else 0)
        if not (hurry and call.op in self.hung_operators):
            return Limit(full, False)
        short = max(SHORTEST_TIMEOUT, PATIENCE_AFTER_A_HANG * self._slowest_seconds[False]) + _for_its_size(
            call
        )
        # Any call may be as slow as a first one, which need not have been slow for being first.
        short += PATIENCE_WITH_A_FIRST_CALL * self._slowest_seconds[True]
        return Limit(min(short, full), short < full)


def _for_its_size(call: HostCall) -> float:
    return call.cost * SECONDS_PER_MILLION_ELEMENTS / 1e6
