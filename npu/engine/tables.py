"""Finding an instruction's operands and the records in the engine's memory, and noting a hazard there."""

from npu.engine.jit import inlined, record_at
from npu.engine.state import (
    BUFFER_BYTES,
    Access,
    Buffer,
    CoreState,
    Costs,
    Event,
    Operand,
    Row,
    Slot,
    State,
    Totals,
    Unfolding,
)
from npu.isa import DENSE, LOCAL_BUFFERS, SLOTS, Fault

ROW_BYTES, CELL_BYTES, SLOT_BYTES, CORE_BYTES = Row.SIZE, Operand.SIZE, Slot.SIZE, CoreState.SIZE
ACCESS_BYTES, EVENT_BYTES, BUFFER_HEAD, TOTALS_HEAD = Access.SIZE, Event.SIZE, Buffer.SIZE, Totals.SIZE

state_at, row_at, operand_at = record_at(State), record_at(Row), record_at(Operand)
buffer_at, access_at, slot_at = record_at(Buffer), record_at(Access), record_at(Slot)
core_at, costs_at, totals_at = record_at(CoreState), record_at(Costs), record_at(Totals)
event_at, unfolding_at = record_at(Event), record_at(Unfolding)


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
def slot_of(s: State, core: int, slot: int) -> Slot:
    return slot_at(s.slot_table + (core * SLOTS + slot) * SLOT_BYTES)


@inlined
def buffer_entry(s: State, number: int) -> int:
    return (this_core(s).buffers if number < LOCAL_BUFFERS else s.global_table) + number * BUFFER_BYTES


@inlined
def buffer_of(s: State, x: Operand) -> Buffer:
    return buffer_at(buffer_entry(s, x.buffer))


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


@inlined
def fail(s: State, fault: Fault, buffer: int, start: int, end: int) -> None:
    if s.fault == 0:
        s.fault, s.fault_buffer, s.fault_start, s.fault_end = fault.value, buffer, start, end


@inlined
def refuse(s: State, fault: Fault) -> None:
    """A hazard of the instruction as a whole."""
    fail(s, fault, -1, 0, 0)


@inlined
def require_types(s: State, fit: bool) -> None:
    if not fit:
        refuse(s, Fault.UNSUPPORTED_DTYPE)
