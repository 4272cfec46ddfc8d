"""In the caller: how much memory the library holds, and what newly allocated memory contains."""

import ctypes
import gc
import mmap
import platform
from pathlib import Path

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_M_PERTURB = -6
# In every float and integer type, this byte repeated is a large number that few right results have.
FILL_BYTE = 0x7B


class _MallocInfo(ctypes.Structure):
    _fields_ = (("before", ctypes.c_size_t * 8), ("free_bytes", ctypes.c_size_t), ("after", ctypes.c_size_t))


class Growth:
    def __init__(self) -> None:
        self._held = _held_bytes()

    def since_last_asked(self) -> int:
        before, self._held = self._held, _held_bytes()
        return self._held - before


def _held_bytes() -> int:
    """Allocated and not freed, whether or not it was ever touched. Zero where that cannot be told."""
    if _GLIBC is None or not hasattr(_GLIBC, "mallinfo2"):
        return 0
    gc.collect()
    _GLIBC.mallinfo2.restype = _MallocInfo
    data_pages = int(Path("/proc/self/statm").read_text().split()[5])
    return data_pages * mmap.PAGESIZE - int(_GLIBC.mallinfo2().free_bytes)


def fill_new_memory(fill: bool) -> None:
    """With `fill`, a read of memory that was never written gives the same wrong value on every run."""
    if _GLIBC is not None:
        _GLIBC.mallopt(_M_PERTURB, FILL_BYTE ^ 0xFF if fill else 0)
