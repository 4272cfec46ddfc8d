"""Hazards as data: what went wrong, at which lines of the kernel, and the usual cure."""

import re
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from npu.isa import Fault

_ORDER = "Order the two with enque and deque, set_flag and wait_flag, or pipe_barrier; across cores, sync_all"
CURES = {
    Fault.OUT_OF_BOUNDS: "Check the count and offset of the last tile, and the size of the buffer",
    Fault.MISALIGNED: "Start local operands and their rows on 32-byte blocks; see DType.align",
    Fault.UNWRITTEN_READ: "Write it first. data_copy drops a tail short of 32 bytes; data_copy_pad keeps it",
    Fault.UNWRITTEN_OUTPUT: "Check the last tile, and the remainder of the split over cores",
    Fault.INPUT_OVERWRITTEN: "Write to an output or a workspace",
    Fault.USE_AFTER_FREE: "Call free_tensor after the last instruction that uses the tensor",
    Fault.BUFFER_OVERFLOW: "Use smaller tiles or fewer buffers",
    Fault.RACE_RAW: _ORDER,
    Fault.RACE_WAR: _ORDER,
    Fault.RACE_WAW: _ORDER,
    Fault.OPERAND_OVERLAP: "Make source and destination coincide exactly, or keep them apart",
    Fault.UNPAIRED_FLAG: "Follow each set with exactly one wait",
    Fault.QUEUE_MISUSE: "Take each tensor through alloc_tensor, enque, deque and free_tensor, in that order",
    Fault.DEADLOCK: "Give each wait its set, each deque its enque, and each alloc_tensor a free slot",
    Fault.UNSUPPORTED_DTYPE: "Cast to a type that the unit has",
    Fault.ILLEGAL_INSTRUCTION: "Check the instruction's counts, and which memories and pipes it may use",
    Fault.MODE_LEFT_ON: "Switch atomics and saturation off before the kernel ends",
    Fault.FIELD_OVERFLOW: "The chip would drop its upper bits: split the work over several instructions",
    Fault.STALE_CACHE: (
        "Call flush_cache after writing a line and before reading it again, "
        "and give each core whole 64-byte lines"
    ),
}

_ASCEND_C_NAMES = {
    "enque": "EnQue",
    "deque": "DeQue",
    "alloc_tensor": "AllocTensor",
    "free_tensor": "FreeTensor",
    "set_flag": "SetFlag",
    "wait_flag": "WaitFlag",
    "pipe_barrier": "PipeBarrier",
    "sync_all": "SyncAll",
    "data_copy": "DataCopy",
    "data_copy_pad": "DataCopyPad",
    "load_data": "LoadData",
    "im2col": "LoadData",
    "nd2nz": "DataCopy",
    "mmad": "Mmad",
    "get_value": "GetValue",
    "set_value": "SetValue",
    "flush_cache": "DataCacheCleanAndInvalid",
    "DType.align": "AlignUp",
}
_PYTHON_NAME = re.compile(rf"\b({'|'.join(map(re.escape, _ASCEND_C_NAMES))})\b(?!/|\.\w)")


@dataclass(frozen=True)
class Hazard:
    kind: str
    message: str
    lines: list[str]

    @classmethod
    def of(cls, fault: Fault, what: str, lines: list[str]) -> "Hazard":
        return cls(kind_of(fault), f"{what}. {CURES[fault]}.", lines)

    def in_ascend_c(self) -> "Hazard":
        """The same, with the names that a kernel in C++ calls things by."""
        return replace(self, message=_PYTHON_NAME.sub(lambda name: _ASCEND_C_NAMES[name[0]], self.message))

    def __str__(self) -> str:
        where = f" at {' and '.join(self.lines)}" if self.lines else ""
        return f"{self.kind}{where}: {self.message}"


def kind_of(fault: Fault) -> str:
    return fault.name.lower().replace("_", "-")


class HazardError(RuntimeError):
    """A sanitizer fired. `hazard` is the first; `outputs` are the call's, if it went on to its end."""

    def __init__(self, hazard: Hazard, outputs: list[Any] | None = None) -> None:
        super().__init__(hazard)
        self.hazard = hazard
        self.outputs = outputs


@cache
def source_line(path: str, line: int) -> str:
    """`package/module.py:12`: the same wherever the package lies."""
    file = Path(path)
    root = file.parent
    while (root / "__init__.py").exists():
        root = root.parent
    return f"{file.relative_to(root).as_posix()}:{line}"
