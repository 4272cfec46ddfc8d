"""Times a kernel that reads reals, such as a row's sum, without computing them.

Most kernels only do arithmetic on what they read. Such a kernel gives the same report whatever the numbers
are, so it is run on two series of made-up ones. If the reports differ, the values steer it.
"""

import ctypes
from collections.abc import Callable
from typing import Any

import npu
from ascendc.kernel_build import runtime_library
from ascendc.launching import KernelAssertionError
from ascendc.toolchain import find_compiler

_STEERED = "this kernel is steered by values, so it cannot be timed without them"


def timed_on_stand_ins(timed: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """`timed` launches on a device that only keeps time, and gives its report."""
    use_series = ctypes.CDLL(str(runtime_library(find_compiler()))).npu_farm_use_stand_ins
    try:
        use_series(1)
        report = timed()
        if use_series(2) and (report["hazards"] or timed() != report):
            raise npu.NeedsValuesError(_STEERED)
    except KernelAssertionError:
        if use_series(0):
            raise npu.NeedsValuesError(_STEERED) from None
        raise
    finally:
        use_series(0)
    return report
