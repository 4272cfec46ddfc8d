"""Files in memory, through which a large input reaches a host with no copy for each process."""

import ctypes
import mmap
import os
import weakref
from collections.abc import Iterable
from pathlib import Path

import numpy as np

_COMPARED_AT_ONCE = 1 << 20


class SharedFile(mmap.mmap):
    """The farm's read-only view. Other processes of this user can open `path` while the view lives."""

    path: str

    @classmethod
    def of(cls, parts: Iterable[bytes | memoryview]) -> "SharedFile":
        # Many builds of Python lack os.memfd_create.
        descriptor = ctypes.CDLL(None).memfd_create(b"input", 1)  # MFD_CLOEXEC
        with open(descriptor, "wb", closefd=False) as file:
            file.writelines(parts)
        shared = cls(descriptor, 0, access=mmap.ACCESS_READ)
        shared.path = f"/proc/{os.getpid()}/fd/{descriptor}"
        weakref.finalize(shared, os.close, descriptor)
        return shared


def private_copy(path: str) -> mmap.mmap:
    """Writable. Only the pages that are written take memory, and nobody else sees them."""
    with Path(path).open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)


def changed_elements(path: str, copy: mmap.mmap, itemsize: int) -> int:
    with Path(path).open("rb") as file:
        return sum(
            differing(copy[start : start + _COMPARED_AT_ONCE], file.read(_COMPARED_AT_ONCE), itemsize)
            for start in range(0, len(copy), _COMPARED_AT_ONCE)
        )


def differing(now: bytes | bytearray, before: bytes | bytearray, itemsize: int) -> int:
    """How many elements have other bits."""
    if now == before:
        return 0
    return int(np.count_nonzero(np.frombuffer(now, f"V{itemsize}") != np.frombuffer(before, f"V{itemsize}")))
