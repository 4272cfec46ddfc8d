"""A core's local memories. A buffer is a window on one of them, and windows may overlap."""

from npu.dtypes import BLOCK
from npu.engine.clocks import clock
from npu.engine.jit import clear, inlined, linked
from npu.engine.notes import fail, refuse
from npu.engine.state import BUFFER_BYTES, IDLE, MEMORIES, PIPES, PLAIN, QUEUED, Buffer, Row, State
from npu.engine.tables import (
    buffer_at,
    buffer_entry,
    bytes_in_use,
    declared_numbers,
    extent_of,
    operand,
    round_up,
    slot_of,
    slots_taken,
    this_core,
    totals_at,
)
from npu.engine.undefined import clear_range
from npu.isa import BUFFER_SLOTS, LOCAL_BUFFERS, Fault, Memory


@linked
def end_of_memory(s: State, memory: int) -> int:
    extent = extent_of(s, memory)
    return extent.start + (extent.on_cube_core if this_core(s).is_cube else extent.on_vector_core)


@linked
def use_memory_until(s: State, buffer: Buffer, end: int) -> None:
    """Bytes of the buffer's memory that this core has not used before start unwritten."""
    start, end = extent_of(s, buffer.memory).start, round_up(end, BLOCK)
    used = start + bytes_in_use(s)[buffer.memory]
    if end > used:
        clear_range(s, buffer, used, end)
        bytes_in_use(s)[buffer.memory] = end - start


@linked
def allow_aliases(s: State) -> None:
    """From now on, an access through one buffer may concern another."""
    core = this_core(s)
    for index in range(0 if core.aliased else core.declared):
        buffer_at(buffer_entry(s, declared_numbers(s)[index])).prefix = 0
    core.aliased = 1


@inlined
def _claim_number(s: State, number: int) -> Buffer:
    """The record for a number. If it is in use, it keeps its accesses, which may still race."""
    core, buffer = this_core(s), buffer_at(buffer_entry(s, number))
    if buffer.owner == core.epoch:
        allow_aliases(s)
        core.queued -= buffer.phase == QUEUED
        slots_taken(s)[buffer.position] -= buffer.phase != IDLE and buffer.phase != PLAIN
    else:
        clear(buffer_entry(s, number), BUFFER_BYTES)
        buffer.owner, buffer.reach_start = core.epoch, s.space_bytes
        declared_numbers(s)[core.declared] = number
        core.declared += 1
    clear(clock(s, BUFFER_SLOTS + number), 8 * PIPES)
    slot_of(s, s.core, BUFFER_SLOTS + number).done = 0.0
    return buffer


@linked
def declare_local(s: State, row: Row) -> None:
    x, memory, core = operand(s, 0), row.mode, this_core(s)
    if not (0 <= x.buffer < LOCAL_BUFFERS and 0 < memory < MEMORIES) or min(x.offset, row.width) < 0:
        refuse(s, Fault.ILLEGAL_INSTRUCTION)
        return
    buffer, used = _claim_number(s, x.buffer), bytes_in_use(s)[memory]
    buffer.base, buffer.size = extent_of(s, memory).start + x.offset, round_up(row.width, BLOCK)
    buffer.address, buffer.memory, buffer.writable = core.memory + buffer.base, memory, 1
    buffer.code, buffer.lasti, buffer.phase = row.code, row.lasti, IDLE if row.rows else PLAIN
    buffer.shadow = core.memory + 2 * s.space_bytes  # after the memories and their twin
    buffer.origins = buffer.shadow + s.space_bytes // 8
    if x.offset % BLOCK:
        fail(s, Fault.MISALIGNED, x.buffer, x.offset, x.offset)
    elif buffer.base + buffer.size > end_of_memory(s, memory):
        fail(s, Fault.BUFFER_OVERFLOW, x.buffer, x.offset, x.offset + buffer.size)
    else:
        if x.offset < used:
            allow_aliases(s)
        use_memory_until(s, buffer, buffer.base + buffer.size)
        if memory < Memory.SPARE:
            core.local_bytes += bytes_in_use(s)[memory] - used
        totals_at(s.totals).local_bytes = max(totals_at(s.totals).local_bytes, core.local_bytes)
