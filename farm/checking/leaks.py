"""Finds the calls that hold on to more memory each time that they are made."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from cases import Case
from farm.checking.checks import call_of, inputs_of
from farm.host.calls import HostCall
from farm.host.host import Host, Restartable

# Cases that together hold on to less than this are not looked into.
SUSPICIOUS_BYTES = 16_000_000
SMALLEST_LEAK_BYTES = 50_000
SCREENING_CALLS = 3
# A cache stops growing. It is taken for a leak if it is still growing at either of these limits.
LARGEST_CACHE_BYTES, MOST_REPEATS = 500_000_000, 1000
_CALLS_AT_ONCE = 8


class Leak(NamedTuple):
    bytes_per_call: int
    # How many calls it takes to tell it from a cache.
    repeat: int


def grows_again(seen: Sequence[Case], host: Restartable) -> bool:
    """Whether cases that the process has already run make it grow once more. Caches are full by now."""
    grown = 0
    host.grown_bytes()
    calls = (_call(case) for case in seen if not case.skip_reason)
    while some := list(islice(calls, _CALLS_AT_ONCE)):
        is_lost = any(reply.lost for reply in host.run(some))
        grown += host.grown_bytes(negligible=SUSPICIOUS_BYTES - grown)
        if is_lost or grown > SUSPICIOUS_BYTES:
            return True
    return False


def find_leaks(suspects: dict[int, Case], host: Host) -> dict[int, Leak]:
    found = {}
    host.restart()
    in_this_process = 0
    for place, case in suspects.items():
        if leaked := _screen(case, host):
            found[place] = Leak(leaked, _repeats_to_confirm(leaked, host))
            in_this_process += leaked * (1 + SCREENING_CALLS)
            if host.restarts_quickly or in_this_process > host.memory / 4:
                host.restart()
                in_this_process = 0
    if not found:
        return {}
    largest = max(found, key=found.__getitem__)
    host.restart()
    return found if bytes_per_call(suspects[largest], host, found[largest].repeat) else {}


def bytes_per_call(case: Case, host: Restartable, repeat: int) -> int:
    """What each of the last quarter of so many calls leaks; zero if that is little, or if it stops."""
    growth = []
    for grown in islice(_growth(case, host), repeat):
        growth.append(grown)
        if len(growth) >= SCREENING_CALLS and max(growth[-SCREENING_CALLS:]) < SMALLEST_LEAK_BYTES:
            return 0
    last = growth[len(growth) * 3 // 4 :]
    mean = sum(last) // len(last) if last else 0
    return mean if mean >= SMALLEST_LEAK_BYTES else 0


def _screen(case: Case, host: Restartable) -> int:
    """The least that any of a few calls leaks, or zero."""
    growth = []
    for grown in islice(_growth(case, host), SCREENING_CALLS):
        if grown < SMALLEST_LEAK_BYTES:
            return 0
        growth.append(grown)
    return min(growth, default=0)


def _repeats_to_confirm(leaked: int, host: Host) -> int:
    most_bytes = min(LARGEST_CACHE_BYTES, host.memory // 2)
    return max(SCREENING_CALLS, min(MOST_REPEATS, most_bytes // leaked))


def _growth(case: Case, host: Restartable) -> Iterator[int]:
    """What each call after the first adds to the process, until one ends otherwise than the first did."""
    call = _call(case)
    [first] = host.run([call])
    host.grown_bytes()
    while not first.lost and host.run([call])[0].failure == first.failure:
        yield host.grown_bytes()


def _call(case: Case) -> HostCall:
    return replace(call_of(case, inputs_of(case)), fresh=True)
