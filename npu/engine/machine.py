"""The engine as Python drives it: its memory for one chip, flushing the log, and reading results."""

import ctypes
import mmap
import struct
import threading
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from npu import log
from npu.chip import Chip
from npu.dtypes import DType
from npu.engine.diagnosis import buffer_record, diagnose, line_of
from npu.engine.loader import load_engine
from npu.engine.state import (
    BUFFER_BYTES,
    PIPES,
    TOTALS_BYTES,
    Access,
    CoreState,
    Costs,
    Event,
    Slot,
    State,
    Totals,
)
from npu.hazards import HazardError
from npu.isa import GLOBAL_BUFFERS, LOCAL_BUFFERS, PIPE_NAMES, SLOTS, Op

_in_use = threading.Lock()  # there is one log, so one device at a time, whatever its chip
_owner = 0  # the thread that holds it
_TOTAL_NAMES = list(Totals.__annotations__)
_CYCLE_NAMES = [name for name, kind in Totals.__annotations__.items() if kind is float]
_whole = float.__round__  # three times as fast as round()
_TOTALS = struct.Struct("".join("d" if kind is float else "q" for kind in Totals.__annotations__.values()))
_PIPE_TOTALS = struct.Struct(f"{2 * PIPES}d")


class Machine:
    def __init__(self, chip: Chip) -> None:
        self.chip = chip
        # Bytes of each Memory, for a vector core and for a cube core.
        self.capacity = ((0, chip.ub, 0, 0, 0, 0, 0), (0, 0, chip.l1, chip.l0a, chip.l0b, chip.l0c, chip.bt))
        cores, local_bytes = chip.vector_cores + chip.cube_cores, max(map(sum, self.capacity))
        self.state = state = State(chip_cores=cores, repeat_bytes=chip.repeat_bytes, l2_bytes=int(chip.l2))
        state.vector_dtypes = sum(1 << dtype.code for dtype in chip.vector_dtypes)
        state.cube_dtypes = sum(1 << dtype.code for dtype in chip.cube_dtypes)
        state.bank_bytes = _whole_pages(local_bytes * 9 // 8 + LOCAL_BUFFERS * (BUFFER_BYTES + 256))
        state.scratch_part = _whole_pages(4 * local_bytes)
        state.access_capacity, state.event_capacity = 1 << 16, 1 << 10
        self._costs = Costs(**chip.timing)
        state.costs = ctypes.addressof(self._costs)
        self._tables: dict[str, mmap.mmap] = {}
        for name, size in {
            "totals": TOTALS_BYTES,
            "core_table": cores * CoreState.SIZE,
            "slot_table": cores * SLOTS * Slot.SIZE,
            "clock_table": cores * SLOTS * PIPES * 8,
            "news_table": cores * SLOTS * cores * PIPES * 8,
            "global_table": GLOBAL_BUFFERS * BUFFER_BYTES,
            "banks": cores * state.bank_bytes,
            "scratch": 4 * state.scratch_part,
            "accesses": state.access_capacity * Access.SIZE,
            "events": state.event_capacity * Event.SIZE,
        }.items():
            self._allocate(name, size)
        self._advance = load_engine()
        self._address = ctypes.addressof(state)
        self._names: list[str] = []
        self._error: HazardError | None = None

    def _allocate(self, name: str, size: int) -> None:
        """Make or grow a table. Its pages are zero, and take no memory until they are used."""
        table = mmap.mmap(-1, size, access=mmap.ACCESS_COPY)
        if name in self._tables:
            table.write(self._tables[name])
        self._tables[name] = table
        setattr(self.state, name, ctypes.addressof(ctypes.c_char.from_buffer(table)))

    def open(self, names: list[str], values: bool, trace: bool, synchronous: bool) -> None:
        global _owner
        if _owner == threading.get_ident():
            raise RuntimeError("a Device is open already: leave its `with` block first")
        _in_use.acquire()
        _owner = threading.get_ident()
        state = self.state
        state.values, state.trace, state.synchronous = values, trace, synchronous
        state.fault, state.other_code, state.event_count, state.access_count = 0, -1, 0, 1
        self._tables["totals"][:] = bytes(TOTALS_BYTES)
        self._names, self._error = names, None
        log.pending.clear()
        log.codes.clear()

    def close(self) -> None:
        global _owner
        # A tensor that outlives its device must not lead to the memory that it had.
        first, size = LOCAL_BUFFERS * BUFFER_BYTES, len(self._names) * BUFFER_BYTES
        self._tables["global_table"][first : first + size] = bytes(size)
        _owner = 0
        _in_use.release()

    def flush(self) -> None:
        """Run the pending rows. Raises at a hazard, and from then on."""
        if self._error:
            raise self._error
        rows, state = log.take(), self.state
        done, size = 0, len(rows)
        while (done := self._advance(self._address, rows, done, size)) < size:
            if state.fault:
                self._error = HazardError(diagnose(state, self._names))
                raise self._error
            if state.event_count + 2 > state.event_capacity:
                state.event_capacity *= 2
                self._allocate("events", state.event_capacity * Event.SIZE)
            else:
                state.access_capacity *= 2
                self._allocate("accesses", state.access_capacity * Access.SIZE)

    def fetched(self, size: int) -> bytes:
        return ctypes.string_at(self.state.fetched, size)

    def peek(self, number: int, offset: int, dtype: DType) -> NDArray[Any]:
        self.flush()
        buffer = buffer_record(self.state, number)
        data = np.frombuffer(ctypes.string_at(buffer.address, buffer.size)[offset:], dtype.numpy)
        shadow = np.frombuffer(ctypes.string_at(buffer.shadow, buffer.size // 8), np.uint8)
        return np.ma.masked_array(data, np.unpackbits(shadow, bitorder="little")[offset :: dtype.size] == 0)

    def totals(self) -> dict[str, Any]:
        table = self._tables["totals"]
        totals = dict(zip(_TOTAL_NAMES, _TOTALS.unpack_from(table), strict=True))
        for name in _CYCLE_NAMES:
            totals[name] = _whole(totals[name])
        by_pipe = list(map(_whole, _PIPE_TOTALS.unpack_from(table, Totals.SIZE)))
        totals["time_us"] = totals["cycles"] / self.chip.clock_mhz
        totals["pipes"] = dict(zip(PIPE_NAMES, by_pipe, strict=False))
        totals["stalls"] = dict(zip(PIPE_NAMES, by_pipe[PIPES:], strict=False))
        if self.state.trace:
            totals["trace"] = [
                _describe(e) for e in (Event * self.state.event_count).from_address(self.state.events)
            ]
        return totals


def _describe(event: Event) -> dict[str, Any]:
    return {
        "core": f"vector {event.core}" if event.core >= 0 else f"cube {-event.core - 1}",
        "pipe": PIPE_NAMES[event.pipe],
        "instruction": Op(event.op).name.lower(),
        "line": line_of(event.code, event.lasti),
        "start": event.start,
        "cycles": event.cycles,
    }


def _whole_pages(size: int) -> int:
    return -(-size // mmap.PAGESIZE) * mmap.PAGESIZE


machine_for = lru_cache(maxsize=4)(Machine)
