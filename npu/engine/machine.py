"""The engine as Python drives it: its memory for one chip, flushing the log, and reading results."""

import ctypes
import mmap
import struct
import threading
from functools import lru_cache
from itertools import accumulate
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from npu import log
from npu.chip import Chip
from npu.dtypes import DType
from npu.engine import bounds
from npu.engine.diagnosis import describe_notes
from npu.engine.loader import load_engine
from npu.engine.state import (
    BUFFER_BYTES,
    CACHE_LINES,
    CODE_BITS,
    CORE_BYTES,
    LINE_BYTES,
    MOST_NOTES,
    PIPES,
    SPARE_ORIGINS,
    TOTALS_BYTES,
    Access,
    Buffer,
    CoreState,
    Costs,
    Event,
    Extent,
    Layout,
    Note,
    Slot,
    State,
    Totals,
)
from npu.hazards import Hazard, HazardError
from npu.isa import (
    BUFFER_SLOTS,
    FIXPIPE_BUFFER_BYTES,
    GLOBAL_BUFFERS,
    LOCAL_BUFFERS,
    LONGEST_QUEUE,
    PIPE_NAMES,
    REGISTER_BYTES,
    SLOTS,
    SPARE_BYTES,
    Op,
)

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
        self.capacity = (
            (0, chip.ub, 0, 0, 0, 0, 0, 0, 0, SPARE_BYTES, REGISTER_BYTES),
            (0, 0, chip.l1, chip.l0a, chip.l0b, chip.l0c, chip.bt, FIXPIPE_BUFFER_BYTES, chip.l0b // 4, 0, 0),
        )
        # A page follows each memory, since the arithmetic reads and restores whole blocks.
        starts = [0, *accumulate(size and _whole_pages(size + 1) for size in map(max, *self.capacity))]
        cores = chip.vector_cores + chip.cube_cores
        self.state = state = State(chip_cores=cores, repeat_bytes=chip.repeat_bytes, l2_bytes=int(chip.l2))
        state.vector_dtypes = sum(1 << dtype.code for dtype in chip.vector_dtypes)
        state.cube_dtypes = sum(1 << dtype.code for dtype in chip.cube_dtypes)
        state.space_bytes = starts.pop()
        # A bank has a core's buffers and cache, then its memories with their twin, shadow and origins.
        records = LOCAL_BUFFERS * BUFFER_BYTES + CACHE_LINES * LINE_BYTES
        state.bank_bytes = _whole_pages(records) + _whole_pages(state.space_bytes * 9 // 4)
        state.scratch_part = _whole_pages(4 * max(*map(sum, self.capacity), chip.repeat_bytes + 1))
        state.access_capacity, state.event_capacity, state.origin_capacity = 1 << 16, 1 << 10, 1 << 12
        self._costs = Costs(**chip.timing)
        self._extents = (Extent * len(starts))(*map(Extent, starts, *self.capacity))
        state.costs, state.extents = ctypes.addressof(self._costs), ctypes.addressof(self._extents)
        self._tables: dict[str, mmap.mmap] = {}
        for name, size in {
            "totals": TOTALS_BYTES,
            "layouts": 5 * Layout.SIZE,
            "core_table": cores * CORE_BYTES,
            "slot_table": cores * SLOTS * Slot.SIZE,
            "clock_table": cores * SLOTS * PIPES * 8,
            "news_table": cores * BUFFER_SLOTS * cores * PIPES * 8,
            "code_table": cores * CODE_BITS // 8,
            "queue_table": cores * PIPES * LONGEST_QUEUE * 8,
            "global_table": GLOBAL_BUFFERS * BUFFER_BYTES,
            "banks": cores * state.bank_bytes,
            "scratch": 4 * state.scratch_part,
            "accesses": state.access_capacity * Access.SIZE,
            "events": state.event_capacity * Event.SIZE,
            "origins": state.origin_capacity * Note.SIZE,
            "notes": (2 * MOST_NOTES + 1) * Note.SIZE,
        }.items():
            self._allocate(name, size)
        self._advance = load_engine()
        # A compiled kernel calls `advance` itself, with these.
        self.entry_point = ctypes.cast(self._advance, ctypes.c_void_p).value
        self.address = ctypes.addressof(state)
        self._names: list[str] = []
        # Hazards that the kernel API found.
        self._survived: list[Hazard] = []
        self._stopped_by: list[Hazard] = []

    def _allocate(self, name: str, size: int) -> None:
        """Make or grow a table. Its pages are zero, and take no memory until they are used."""
        table = mmap.mmap(-1, size, access=mmap.ACCESS_COPY)
        if name in self._tables:
            table.write(self._tables[name])
        self._tables[name] = table
        setattr(self.state, name, ctypes.addressof(ctypes.c_char.from_buffer(table)))
        bounds.allow(getattr(self.state, name), size)

    def open(self, names: list[str], values: bool, trace: bool, synchronous: bool, keep_going: bool) -> None:
        global _owner
        if _owner == (thread := threading.get_ident()):
            raise RuntimeError("a Device is open already: leave its `with` block first")
        _in_use.acquire()
        _owner = thread
        state = self.state
        state.values, state.trace, state.synchronous, state.keep_going = (
            values,
            trace,
            synchronous,
            keep_going,
        )
        state.note_count, state.remark_count, state.origin_count = 0, 0, 1
        state.fault, state.other_code, state.event_count, state.access_count = 0, -1, 0, 1
        self._tables["totals"][:] = bytes(TOTALS_BYTES)
        self._names, self._survived, self._stopped_by = names, [], []
        log.pending.clear()
        log.codes.clear()
        if bounds.ENABLED:
            bounds.forget_regions()
            for part in (state, self._costs, self._extents):
                bounds.allow(ctypes.addressof(part), ctypes.sizeof(part))
            for name, table in self._tables.items():
                bounds.allow(getattr(state, name), len(table))

    def close(self) -> None:
        global _owner
        # A tensor that outlives its device must not lead to the memory that it had.
        first, size = LOCAL_BUFFERS * BUFFER_BYTES, len(self._names) * BUFFER_BYTES
        self._tables["global_table"][first : first + size] = bytes(size)
        _owner = 0
        _in_use.release()

    def flush(self) -> None:
        """Run the pending rows. Raises at a hazard that stops the launch, and from then on."""
        if self.state.fault or self._stopped_by:
            raise HazardError(self.hazards()[0])
        rows = log.take()
        done, size = 0, len(rows)
        while (done := self._advance(self.address, rows, done, size)) < size:
            self.attend()

    def attend(self) -> None:
        """Deal with whatever made `advance` stop early: a hazard, or a pool that is full."""
        state = self.state
        if state.fault:
            raise HazardError(self.hazards()[0])
        if state.event_count + 2 > state.event_capacity:
            state.event_capacity *= 2
            self._allocate("events", state.event_capacity * Event.SIZE)
        elif state.origin_count + SPARE_ORIGINS > state.origin_capacity:
            state.origin_capacity *= 2
            self._allocate("origins", state.origin_capacity * Note.SIZE)
        else:
            state.access_capacity *= 2
            self._allocate("accesses", state.access_capacity * Access.SIZE)

    def stop(self, hazard: Hazard) -> NoReturn:
        self.flush()
        self._stopped_by.append(hazard)
        raise HazardError(self.hazards()[0])

    def warn(self, hazard: Hazard) -> None:
        if not self.state.keep_going:
            self.stop(hazard)
        self._survived.append(hazard)

    def hazards(self) -> list[Hazard]:
        """Those found so far, in order."""
        found = self.state.note_count > self.state.remark_count
        noted = describe_notes(self.state, self._names, remarks=False) if found else []
        return noted + self._survived + self._stopped_by

    def remarks(self) -> list[Hazard]:
        return describe_notes(self.state, self._names, remarks=True) if self.state.remark_count else []

    def fetched(self, size: int) -> bytes:
        return ctypes.string_at(self.state.fetched, size)

    def peek(self, number: int, offset: int, dtype: DType) -> NDArray[Any]:
        """A local buffer from a byte on, with its undefined elements masked."""
        self.flush()
        core = CoreState.from_address(self.state.core_table + self.state.core * CORE_BYTES)
        buffer = Buffer.from_address(core.buffers + number * BUFFER_BYTES)
        data = np.frombuffer(ctypes.string_at(buffer.address, buffer.size)[offset:], dtype.numpy)
        shadow = np.frombuffer(ctypes.string_at(buffer.shadow + buffer.base // 8, buffer.size // 8), np.uint8)
        return np.ma.masked_array(data, np.unpackbits(shadow, bitorder="little")[offset :: dtype.size] == 0)

    def totals(self) -> bytes:
        """As `describe_totals` reads them."""
        return self._tables["totals"][:]

    def trace(self) -> list[dict[str, Any]]:
        return list(map(_describe, (Event * self.state.event_count).from_address(self.state.events)))


def describe_totals(table: bytes, chip: Chip) -> dict[str, Any]:
    totals = dict(zip(_TOTAL_NAMES, _TOTALS.unpack_from(table), strict=True))
    for name in _CYCLE_NAMES:
        totals[name] = _whole(totals[name])
    by_pipe = list(map(_whole, _PIPE_TOTALS.unpack_from(table, Totals.SIZE)))
    totals["time_us"] = totals["cycles"] / chip.clock_mhz
    totals["pipes"] = dict(zip(PIPE_NAMES, by_pipe, strict=False))
    totals["stalls"] = dict(zip(PIPE_NAMES, by_pipe[PIPES:], strict=False))
    return totals


def _describe(event: Event) -> dict[str, Any]:
    return {
        "core": f"vector {event.core}" if event.core >= 0 else f"cube {-event.core - 1}",
        "pipe": PIPE_NAMES[event.pipe],
        "instruction": Op(event.op).name.lower(),
        "line": log.line_of(event.code, event.lasti),
        "start": event.start,
        "cycles": event.cycles,
    }


def _whole_pages(size: int) -> int:
    return -(-size // mmap.PAGESIZE) * mmap.PAGESIZE


machine_for = lru_cache(maxsize=4)(Machine)
