"""Making the processor round up or down, which shows every rounding that a function makes."""

import ctypes
import platform

from cases.dtypes import Array
from cases.goldens.calling import Arguments, Function

TO_NEAREST = 0
# FE_UPWARD and FE_DOWNWARD of <fenv.h>. On other processors a bound is measured without them.
DIRECTED = {
    "x86_64": (0x800, 0x400),
    "aarch64": (0x400000, 0x800000),
    "arm64": (0x400000, 0x800000),
}.get(platform.machine(), (TO_NEAREST, TO_NEAREST))

_set_mode = ctypes.CDLL(None).fesetround


def rounded_call(function: Function, arguments: Arguments, mode: int) -> list[Array]:
    """Only this thread's arithmetic is affected."""
    if mode == TO_NEAREST:
        return function(arguments)
    _set_mode(mode)
    try:
        return function(arguments)
    finally:
        _set_mode(TO_NEAREST)
