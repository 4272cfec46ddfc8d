"""The instruction log. An instruction only appends a row here; the engine runs the rows later."""

import struct
from collections.abc import Callable
from functools import wraps
from sys import _getframe
from types import CodeType
from typing import Any, ParamSpec

from npu.isa import DENSE, SCALAR_OPERAND

P = ParamSpec("P")

# These mirror `Row`, `Operand` and `Unfolding` in engine/state.py.
_pack_row = struct.Struct("7qd").pack
pack_cell = struct.Struct("5q").pack
pack_unfolding = struct.Struct("13q").pack
SCALAR = pack_cell(SCALAR_OPERAND, 0, 0, DENSE, 0)


codes: dict[int, CodeType] = {}  # by id: the functions that have issued instructions on this device
pending: list[bytes] = []
recorded: dict[tuple[Any, ...], bytes] = {}
_taken = 0


def issue(op: int, cells: bytes, width: int = 0, rows: int = 0, mode: int = 0, scalar: float = 0.0) -> None:
    """Log one instruction, under the line that called the caller: the kernel's."""
    frame = _getframe(2)
    code = frame.f_code
    codes[number := id(code)] = code
    # Python finds f_lineno by a search, which would be a third of an instruction's cost.
    pending.append(_pack_row(op, mode, len(cells), number, frame.f_lasti, width, rows, scalar) + cells)


def note(op: int, cells: bytes = b"", width: int = 0, rows: int = 0, mode: int = 0) -> None:
    """Log a row of the simulator's own bookkeeping, which has no source line."""
    pending.append(_pack_row(op, mode, len(cells), -1, 0, width, rows, 0.0) + cells)


def take() -> bytes:
    """The pending rows, which leave the log."""
    global _taken
    rows = b"".join(pending)
    pending.clear()
    _taken += 1
    return rows


def routine(function: Callable[P, None]) -> Callable[P, None]:
    """Let a run of instructions skip Python when a launch repeats it with the same arguments.

    The instructions are still checked, timed and executed each time. The function must depend only on
    its arguments, which are hashable, and must not allocate, use queues, wait for cores or read values.
    """

    @wraps(function)
    def replay(*args: P.args, **kwargs: P.kwargs) -> None:
        key = (function, args, *kwargs.items()) if kwargs else (function, args)
        rows = recorded.get(key)
        if rows is None:
            start, earlier = len(pending), _taken
            function(*args, **kwargs)
            if _taken == earlier:  # else a debugger looked at a tensor, and some of the rows are gone
                recorded[key] = b"".join(pending[start:])
        else:
            pending.append(rows)

    return replay
