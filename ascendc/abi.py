"""What Python and the C++ runtime pass to each other. `generated_header` writes all of it out for C++."""

import ctypes
from ctypes import c_char, c_double, c_int64
from enum import IntEnum, auto

from npu import isa
from npu.engine.state import Operand

# A pointer to a tensor lies in a window of addresses of its own, well inside it, so that an offset beyond
# either end still tells which tensor is meant. The first window has the local memories, from UB on.
# Linux leaves these addresses unused.
FIRST_WINDOW = 1 << 44
WINDOW_BYTES = 1 << 35
WINDOW_MARGIN = 1 << 33
LOCAL_SPACING = 1 << 32
UB_WINDOW = FIRST_WINDOW + LOCAL_SPACING
GM_WINDOWS = FIRST_WINDOW + WINDOW_BYTES
MOST_TENSORS = 2047

MATMUL_BUFFERS = 20  # on a cube core, the engine's first buffer numbers are left to the Matmul class
SYSTEM_WORKSPACE_BYTES = 16 << 20  # the start of an operator's workspace, which the kernel does not get


class Request(IntEnum):
    """Why the runtime calls Python."""

    ATTEND = 0  # the engine has stopped
    FAIL = auto()
    FAIL_ASSERTION = auto()
    UNSUPPORTED = auto()
    NEED_VALUES = auto()
    RECORD = auto()  # the rows of a high-level function
    DUMP = auto()
    LAUNCH = auto()
    MATMUL = auto()
    SYNC_ALL = auto()
    SYNC_VECTOR_CORES = auto()
    MEET = auto()  # as SYNC_ALL, for the first few blocks
    SET_CROSS_CORE_FLAG = auto()
    WAIT_CROSS_CORE_FLAG = auto()
    POST = auto()
    TAKE = auto()


class Reply(IntEnum):
    GO_ON = 0
    STOP = auto()
    STOP_AT_FAULT = auto()


class Cell(ctypes.Structure):
    """The engine's `Operand`."""

    _fields_ = [(name, c_int64) for name in Operand.__annotations__]


class Argument(ctypes.Structure):
    _fields_ = (("word", c_int64), ("real", c_double))


class LaunchSettings(ctypes.Structure):
    _fields_ = (
        ("callback", c_int64),
        ("engine", c_int64),  # the address of `advance`, or 0 in host code
        ("state", c_int64),
        ("fetched", c_int64),  # the address of the state's field
        ("notes", c_int64),  # the address of the state's count of notes, which its count of remarks follows
        ("capacities", c_int64 * len(isa.Memory)),
        ("has_values", c_int64),
        ("blocks", c_int64),
        ("tiling_key", c_int64),
        ("workspace", c_int64),
        ("auto_sync", c_int64),
        ("has_both_kinds", c_int64),
        ("vector_ratio", c_int64),  # the vector cores of each block
    )


class FunctionCall(ctypes.Structure):
    """One call of a high-level function. An operand that is left out has `SCALAR_OPERAND` as its buffer."""

    _fields_ = (
        ("name", c_char * 32),
        ("spare", c_int64),
        ("operand_count", c_int64),
        ("size_count", c_int64),
        ("operands", Cell * 10),
        ("sizes", c_int64 * 6),
    )


class Recording(ctypes.Structure):
    _fields_ = (("address", c_int64), ("bytes", c_int64))
