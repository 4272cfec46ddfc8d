"""The debugging mode, `NPU_ENGINE_DEBUG=1`: the engine checks each of its own loads and stores.

The engine works on raw addresses, so a mistake in it would otherwise corrupt the host's memory in silence.
This is the list of what it may use; `pointers` writes the checks.
"""

import ctypes
import faulthandler
import os

import llvmlite.binding as llvm

from npu.isa import GLOBAL_BUFFERS

ENABLED = os.environ.get("NPU_ENGINE_DEBUG") == "1"

# The start and the end of each region that the engine may use, and then a zero.
_regions = (ctypes.c_int64 * (4 * GLOBAL_BUFFERS if ENABLED else 0))()
_count = 0


def _abort(address: int, size: int, function: bytes) -> None:
    what = f"the engine's {function.decode()} reaches {size} bytes at {address:#x}, outside its memory\n"
    os.write(2, what.encode())
    faulthandler.dump_traceback(2)
    os.abort()


_callback = ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.c_int64, ctypes.c_char_p)(_abort)


def provide_symbols() -> None:
    llvm.add_symbol("npu_regions", ctypes.addressof(_regions))
    llvm.add_symbol("npu_out_of_bounds", ctypes.cast(_callback, ctypes.c_void_p).value)


def forget_regions() -> None:
    """All but the first, which `advance` sets to the rows that it is given."""
    global _count
    _count = 0
    allow(1, 0)


def allow(start: int, size: int) -> None:
    global _count
    if ENABLED and start:
        _regions[2 * _count : 2 * _count + 3] = [start, start + size, 0]
        _count += 1
