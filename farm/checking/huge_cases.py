"""Cases whose tensors take a large part of the allowed memory.

One runs at a time on a machine, under a cap, and only a checksum of its outputs is kept. Whatever then runs
out of memory has met our limit, which is no fault of the library.
"""

import fcntl
import math
import mmap
import re
import resource
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from cases import Case
from cases.dtypes import ARRAY_DTYPES
from cases.statuses import SkipReason, Status
from farm.results.case_result import CaseResult
from farm.results.statuses import OUT_OF_MEMORY
from farm.settings import Settings

# For each element of the largest tensor: with so much memory, any reference and library have room.
_AMPLE_BYTES = 128
# The library's own outputs, a simulator's record of their defined bytes, and then the farm's copy.
_HOST_COPIES_OF_OUTPUTS, _COPIES_OF_OUTPUTS = 1.25, 2.25
_NEVER_HUGE = 1_000_000  # cost
_NO_MEMORY = re.compile(
    r"MemoryError|bad_alloc|can(no|')t allocate|(failed|unable) to allocate|out of memory", re.I
)


def _input_bytes(case: Case) -> int:
    return sum(tensor.storage * ARRAY_DTYPES[tensor.dtype].itemsize for tensor in case.tensors)


def _output_bytes(case: Case) -> int:
    """One whose shape depends on values counts as the largest input."""
    return sum(
        (case.elements if output.shape is None else math.prod(output.shape))
        * ARRAY_DTYPES[output.dtype].itemsize
        for output in case.inferred[0]
    )


def _too_large(settings: Settings, how: str = "too large for") -> SkipReason:
    return SkipReason.skipped(f"{how} {settings.memory_gb:.3g} GB of memory: raise NPU_FARM_MEMORY_GB")


def why_too_large(case: Case, settings: Settings) -> SkipReason | None:
    """Where the tensors alone do not fit. The calls before and after it are held at the same time."""
    needed = 0.0
    for call in (*case.earlier(), case, *([case.then] if case.then else ())):
        needed += _input_bytes(call) + _output_bytes(call) * _COPIES_OF_OUTPUTS
    return _too_large(settings) if needed > settings.memory_gb * 2**30 else None


def is_huge(case: Case) -> bool:
    if case.skip_reason or (case.cost < _NEVER_HUGE and case.cell.layout == "dense"):
        return False
    # Much work on small tensors, as in a convolution, may need large intermediates.
    elements = max(case.elements, sum(tensor.storage for tensor in case.tensors) // 3, case.cost // 8)
    return elements >= _NEVER_HUGE and elements * _AMPLE_BYTES > Settings().memory_gb * 2**30


@contextmanager
def _alone_on_the_machine(settings: Settings) -> Iterator[None]:
    settings.home.mkdir(parents=True, exist_ok=True)
    with (settings.home / "huge-case.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


@contextmanager
def _allocating_at_most(size: float) -> Iterator[None]:
    before = resource.getrlimit(resource.RLIMIT_DATA)
    cap = int(size) + int(Path("/proc/self/statm").read_text().split()[5]) * mmap.PAGESIZE
    if before[0] == resource.RLIM_INFINITY or cap < before[0]:
        resource.setrlimit(resource.RLIMIT_DATA, (cap, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, before)


def _condensed(result: CaseResult) -> CaseResult:
    """The checksums still tell whether a rerun gave the same bits."""
    if (reply := result.reply) and reply.outputs is not None:
        checksums = [
            zlib.crc32(output.reshape(-1).view(np.uint8).data) for output in reply.outputs if output.size
        ]
        reply = replace(reply, outputs=[np.array(checksums, np.uint32)])
    return replace(result, reply=reply, expectation=None)


def check_huge(case: Case, check_once: Callable[[], CaseResult]) -> CaseResult:
    settings, inputs = Settings(), _input_bytes(case)
    beside = inputs + _output_bytes(case) * _HOST_COPIES_OF_OUTPUTS
    # The inputs are first made in the farm's own memory, while nothing else is held.
    room = max(settings.memory_gb * 2**30 - beside, 1.1 * inputs)
    try:
        with _alone_on_the_machine(settings), _allocating_at_most(room):
            result = _condensed(check_once())
    except MemoryError:
        return CaseResult.not_run(_too_large(settings, "too large to judge in"))
    if result.status == Status.ERROR and _NO_MEMORY.search(result.worst.message):
        return CaseResult.not_run(_too_large(settings, OUT_OF_MEMORY))
    return result
