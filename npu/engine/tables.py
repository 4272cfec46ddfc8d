"""Finding an instruction's operands and the records in the engine's memory."""

from typing import Any

from npu.engine.jit import i64, inlined, record_at
from npu.engine.state import (
    BUFFER_BYTES,
    CORE_BYTES,
    MEMORIES,
    Access,
    Buffer,
    CoreState,
    Costs,
    Event,
    Extent,
    Fractals,
    Layout,
    Line,
    Note,
    Operand,
    Outlet,
    Product,
    Row,
    Slot,
    State,
    Totals,
    Unfolding,
)
from npu.isa import DENSE, LOCAL_BUFFERS, POSITIONS, SLOTS

ROW_BYTES, CELL_BYTES, SLOT_BYTES, CORE_HEAD = Row.SIZE, Operand.SIZE, Slot.SIZE, CoreState.SIZE
NOTE_BYTES, LAYOUT_BYTES, EXTENT_BYTES, LINE_HEAD = Note.SIZE, Layout.SIZE, Extent.SIZE, Line.SIZE
ACCESS_BYTES, EVENT_BYTES, BUFFER_HEAD, TOTALS_HEAD = Access.SIZE, Event.SIZE, Buffer.SIZE, Totals.SIZE

state_at, row_at, operand_at = record_at(State), record_at(Row), record_at(Operand)
buffer_at, access_at, slot_at = record_at(Buffer), record_at(Access), record_at(Slot)
core_at, costs_at, totals_at = record_at(CoreState), record_at(Costs), record_at(Totals)
event_at, unfolding_at = record_at(Event), record_at(Unfolding)
product_at, outlet_at, fractals_at = record_at(Product), record_at(Outlet), record_at(Fractals)
note_at, layout_at, extent_at, line_at = (
    record_at(Note),
    record_at(Layout),
    record_at(Extent),
    record_at(Line),
)


@inlined
def ceil_div(a: int, b: int) -> int:
    return (a + b - 1) // b


@inlined
def round_up(a: int, b: int) -> int:
    return ceil_div(a, b) * b


@inlined
def cell(s: State, index: int) -> int:
    return s.row + ROW_BYTES + index * CELL_BYTES


@inlined
def operand(s: State, index: int) -> Operand:
    return operand_at(cell(s, index))


@inlined
def cell_count(s: State) -> int:
    return row_at(s.row).length // CELL_BYTES


@inlined
def core_of(s: State, core: int) -> CoreState:
    return core_at(s.core_table + core * CORE_BYTES)


@inlined
def this_core(s: State) -> CoreState:
    return core_of(s, s.core)


@inlined
def bytes_in_use(s: State) -> Any:
    """For each memory of this core, where its last buffer ends."""
    return i64(s.core_table + s.core * CORE_BYTES + CORE_HEAD)


@inlined
def slots_taken(s: State) -> Any:
    """For each position of this core, how many of its queues' slots are allocated."""
    return i64(s.core_table + s.core * CORE_BYTES + CORE_HEAD + 8 * MEMORIES)


@inlined
def declared_numbers(s: State) -> Any:
    return i64(s.core_table + s.core * CORE_BYTES + CORE_HEAD + 8 * (MEMORIES + POSITIONS))


@inlined
def extent_of(s: State, memory: int) -> Extent:
    return extent_at(s.extents + memory * EXTENT_BYTES)


@inlined
def layout(s: State, index: int) -> Layout:
    return layout_at(s.layouts + index * LAYOUT_BYTES)


@inlined
def origin_note(s: State, origin: int) -> Note:
    return note_at(s.origins + origin * NOTE_BYTES)


@inlined
def slot_of(s: State, core: int, slot: int) -> Slot:
    return slot_at(s.slot_table + (core * SLOTS + slot) * SLOT_BYTES)


@inlined
def buffer_entry(s: State, number: int) -> int:
    return (this_core(s).buffers if number < LOCAL_BUFFERS else s.global_table) + number * BUFFER_BYTES


@inlined
def buffer_of(s: State, x: Operand) -> Buffer:
    return buffer_at(buffer_entry(s, x.buffer))


@inlined
def is_tensor(x: Operand) -> bool:
    return x.buffer >= 0


@inlined
def address_of(s: State, x: Operand) -> int:
    return buffer_of(s, x).address + x.offset


@inlined
def pitch_of(x: Operand, dense: int) -> int:
    return dense if x.pitch == DENSE else x.pitch


@inlined
def scratch(s: State, part: int) -> int:
    return s.scratch + part * s.scratch_part


@inlined
def executes(s: State) -> bool:
    """Whether the instruction, now checked, is to compute its values."""
    return s.values != 0 and s.fault == 0
