"""The instruction log. An instruction only appends a row here; the engine runs the rows later."""

import struct
from collections.abc import Callable
from pathlib import Path
from sys import _getframe
from types import CodeType
from typing import Any

from npu.hazards import source_line
from npu.isa import DENSE, NATIVE_CODE, SCALAR_OPERAND

Site = tuple[int, int]  # where an instruction was issued: a row's `code` and `lasti`
NOWHERE: Site = (-1, 0)
_SIMULATOR = str(Path(__file__).parent / "_")[:-1]

# These mirror `Row`, `Operand`, `Unfolding` and `Outlet` in engine/state.py.
_pack_row = struct.Struct("7qd").pack
_SITE = slice(24, 40)  # of a row
pack_cell = struct.Struct("5q").pack
pack_unfolding = struct.Struct("20q").pack
pack_outlet = struct.Struct("6q32x").pack
SCALAR = pack_cell(SCALAR_OPERAND, 0, 0, DENSE, 0)


codes: dict[int, CodeType] = {}  # by id: the functions that have issued instructions on this device
pending: list[bytes] = []
recorded: dict[tuple[Any, ...], Any] = {}  # in this launch: see `routines`
taken = 0  # times that the log was emptied
native_line: Callable[[int], str] = "call stack {}".format  # set by whoever runs compiled kernels


def issue(op: int, cells: bytes, width: int = 0, rows: int = 0, mode: int = 0, scalar: float = 0.0) -> None:
    """Log one instruction, under the line that called the caller: the kernel's."""
    frame = _getframe(2)
    code = frame.f_code
    codes[number := id(code)] = code
    # Python finds f_lineno by a search, which would be a third of an instruction's cost.
    pending.append(_pack_row(op, mode, len(cells), number, frame.f_lasti, width, rows, scalar) + cells)


def note(
    op: int, cells: bytes = b"", width: int = 0, rows: int = 0, mode: int = 0, site: Site = NOWHERE
) -> None:
    """Log a row on the simulator's behalf."""
    code, lasti = site
    pending.append(_pack_row(op, mode, len(cells), code, lasti, width, rows, 0.0) + cells)


def plain_row(op: int) -> bytes:
    """A row that is nothing but its opcode, to be logged many times."""
    return _pack_row(op, 0, 0, *NOWHERE, 0, 0, 0.0)


def python_site() -> Site:
    """The innermost place on the stack that is not the simulator's."""
    frame = _getframe(1)
    while frame.f_back and frame.f_code.co_filename.startswith(_SIMULATOR):
        frame = frame.f_back
    codes[id(frame.f_code)] = frame.f_code
    return id(frame.f_code), frame.f_lasti


def line_of(code: int, lasti: int) -> str:
    if code == NATIVE_CODE:
        return native_line(lasti)
    if (function := codes.get(code)) is None:
        return "an earlier kernel"
    lines = (line for start, end, line in function.co_lines() if start <= lasti < end and line)
    return source_line(function.co_filename, next(lines, function.co_firstlineno))


def attribute_pending(site: Site) -> None:
    """Put the pending rows under one line: that of a compiled kernel, for which Python has issued them."""
    packed = struct.pack("2q", *site)
    pending[:] = [row[: _SITE.start] + packed + row[_SITE.stop :] for row in pending]


def take() -> bytes:
    """The pending rows, which leave the log."""
    global taken
    rows = b"".join(pending)
    pending.clear()
    taken += 1
    return rows
