"""Making the processor round up or down, which shows every rounding that a function makes."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

_TO_NEAREST = 0
# FE_UPWARD and FE_DOWNWARD of <fenv.h>. On other processors a bound is measured without them.
DIRECTED = {
    "x86_64": (0x800, 0x400),
    "aarch64": (0x400000, 0x800000),
    "arm64": (0x400000, 0x800000),
}.get(platform.machine(), (_TO_NEAREST,))

_set_mode = ctypes.CDLL(None).fesetround


@contextmanager
def rounding(mode: int) -> Iterator[None]:
    """Only this thread's arithmetic is affected."""
    _set_mode(mode)
    try:
        yield
    finally:
        _set_mode(_TO_NEAREST)
