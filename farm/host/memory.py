"""In the caller: how much memory the library holds, and what newly allocated memory contains."""

import ctypes
import gc
import mmap
import platform
from collections.abc import Iterable
from pathlib import Path

import numpy as np

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_M_PERTURB = -6
# In every float and integer type, this byte repeated is a large number that few right results have.
FILL_BYTE = 0x7B
# Before and after each input. Its length is a device's alignment, so that the input's own stays as it is.
GUARD = bytes([FILL_BYTE]) * 512
# numpy and glibc each keep seven freed blocks of every size below this, and reuse them as they are.
_SMALL_BLOCK_BYTES, _SMALL_BLOCKS_KEPT = 1024, 14


class _MallocInfo(ctypes.Structure):
    _fields_ = (("before", ctypes.c_size_t * 8), ("free_bytes", ctypes.c_size_t), ("after", ctypes.c_size_t))


class Growth:
    def __init__(self) -> None:
        gc.collect()
        self._held = _held_bytes()

    def since_last_asked(self, negligible: int | None = None) -> int:
        """Growth of at most `negligible` may be left for the next answer, as collecting garbage is slow."""
        if negligible is not None and _held_bytes() - self._held <= negligible:
            return 0
        gc.collect()
        before, self._held = self._held, _held_bytes()
        return self._held - before


def _held_bytes() -> int:
    """Allocated and not freed, whether or not it was ever touched. Zero where that cannot be told."""
    if _GLIBC is None or not hasattr(_GLIBC, "mallinfo2"):
        return 0
    _GLIBC.mallinfo2.restype = _MallocInfo
    data_pages = int(Path("/proc/self/statm").read_text().split()[5])
    return data_pages * mmap.PAGESIZE - int(_GLIBC.mallinfo2().free_bytes)


def fill_new_memory(fill: bool) -> None:
    """With `fill`, a read of memory that was never written gives the same wrong value on every run."""
    if _GLIBC is not None:
        _GLIBC.mallopt(_M_PERTURB, FILL_BYTE ^ 0xFF if fill else 0)


def fill_small_blocks(element_counts: Iterable[int]) -> None:
    """`fill_new_memory` misses them. A call's outputs often have as many elements as its inputs."""
    sizes = {count * itemsize for count in element_counts for itemsize in (1, 2, 4, 8)}
    for size in sizes:
        if size < _SMALL_BLOCK_BYTES:
            blocks = [np.full(size, FILL_BYTE, np.uint8) for _ in range(_SMALL_BLOCKS_KEPT)]
            del blocks
