"""Finding things in the engine's memory, and small helpers that every unit uses."""

from npu import dtypes
from npu.engine.alu import apply, formula_key
from npu.engine.jit import f32, f64, i16, i32, i64, inlined, linked, record_at, u8
from npu.engine.state import (
    BUFFER_BYTES,
    ITEM_SIZES,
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
)
from npu.isa import DENSE, LOCAL_BUFFERS, SLOTS, Fault, Op

BLOCK = dtypes.BLOCK
FLOAT32, FLOAT16, BFLOAT16 = dtypes.float32.code, dtypes.float16.code, dtypes.bfloat16.code
INT8, INT16, INT32, INT64 = dtypes.int8.code, dtypes.int16.code, dtypes.int32.code, dtypes.int64.code
UINT8, FLOAT64 = dtypes.uint8.code, dtypes.float64.code
ROW_BYTES, CELL_BYTES, SLOT_BYTES, CORE_BYTES = Row.SIZE, Operand.SIZE, Slot.SIZE, CoreState.SIZE
ACCESS_BYTES, EVENT_BYTES, BUFFER_HEAD, TOTALS_HEAD = Access.SIZE, Event.SIZE, Buffer.SIZE, Totals.SIZE

state_at, row_at, operand_at = record_at(State), record_at(Row), record_at(Operand)
buffer_at, access_at, slot_at = record_at(Buffer), record_at(Access), record_at(Slot)
core_at, costs_at, totals_at = record_at(CoreState), record_at(Costs), record_at(Totals)
event_at = record_at(Event)


@inlined
def ceil_div(a: int, b: int) -> int:
    return (a + b - 1) // b


@inlined
def round_up(a: int, b: int) -> int:
    return ceil_div(a, b) * b


@inlined
def item_size(dtype: int) -> int:
    return ITEM_SIZES >> 4 * dtype & 15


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
def this_core(s: State) -> CoreState:
    return core_at(s.core_table + s.core * CORE_BYTES)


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
def load_item(address: int, size: int) -> int:
    if size == 4:
        return int(i32(address)[0])
    if size == 2:
        return int(i16(address)[0])
    return int(i64(address)[0]) if size == 8 else int(u8(address)[0] & 255)


@inlined
def store_item(address: int, size: int, bits: int) -> None:
    if size == 4:
        i32(address)[0] = bits
    elif size == 2:
        i16(address)[0] = bits
    elif size == 8:
        i64(address)[0] = bits
    else:
        u8(address)[0] = bits


@inlined
def fill_block(address: int, size: int, bits: int) -> None:
    if size < 8:
        bits &= (1 << 8 * size) - 1
        bits *= 0x100000001 if size == 4 else 0x1000100010001 if size == 2 else 0x101010101010101
    for word in range(BLOCK // 8):
        i64(address)[word] = bits


@linked
def run_dense(key: int, count: int, dst: int, dst_size: int, a: int, b: int, size: int) -> int:
    """Apply a formula to runs of elements. It may write up to a block past the end of `dst`."""
    lanes = BLOCK // max(dst_size, size)
    return apply(key, ceil_div(count, lanes), dst, a, b, 0, lanes * dst_size, lanes * size, lanes * size, 0)


@linked
def scalar_bits(s: State, value: float, dtype: int) -> int:
    """A number as an element of a type."""
    spare = scratch(s, 3)
    if dtype == FLOAT64:
        f64(spare)[0] = value
    elif dtype > BFLOAT16:
        return int(value)
    else:
        f32(spare)[0] = value
        if dtype != FLOAT32:
            apply(formula_key(Op.CAST.value, 0, dtype, FLOAT32), 1, spare, spare, 0, 0, 0, 0, 0, 0)
    return load_item(spare, item_size(dtype))
