"""Copies between global and local memory."""

from npu.dtypes import BLOCK
from npu.engine.access import clear_of_races, require, store_kind, touch, touch_rows
from npu.engine.alu import formula_key
from npu.engine.elements import (
    INT32,
    fill_block,
    item_size,
    load_item,
    number_bits,
    run_dense,
    scalar_bits,
    store_item,
)
from npu.engine.jit import i32, i64, inlined, linked, move
from npu.engine.notes import known_origin, new_origin, refuse, require_types
from npu.engine.scalar_unit import read_scalars
from npu.engine.state import RESULT, SOURCE, TRACKED, WRITE, Operand, Row, State
from npu.engine.tables import (
    address_of,
    buffer_of,
    cell,
    cell_count,
    costs_at,
    executes,
    operand,
    pitch_of,
    round_up,
    row_at,
    scratch,
    this_core,
)
from npu.engine.timing import copy_instructions, occupy, transfer_cycles, unaligned_cycles
from npu.engine.undefined import carry, first_origin, set_bytes
from npu.isa import LOCAL_BUFFERS, Fault, Memory, Op, Padding, Pipe

_UNWRITTEN = Fault.UNWRITTEN_READ.value


@linked
def store_row(s: State, dst: int, src: int, length: int, dtype: int) -> None:
    """Write a row to global memory, in the core's atomic mode."""
    atomic = this_core(s).atomic
    if atomic:
        size, old = item_size(dtype), scratch(s, 2)
        move(old, dst, length)
        key = formula_key(Op.ATOMIC.value, atomic, dtype, dtype)
        require_types(s, run_dense(key, length // size, old, size, old, src, size) != 0)
        src = old
    move(dst, src, length)


@inlined
def _load_row(dst: int, src: int, length: int, before: int, padded: int, size: int, filler: int) -> None:
    if before:
        fill_block(dst, size, filler)
    for block in range((before + length) // BLOCK * BLOCK, padded, BLOCK):
        fill_block(dst + block, size, filler)
    if length == size:
        store_item(dst + before, size, load_item(src, size))
    else:
        move(dst + before, src, length)


@inlined
def _length_inside(s: State, far: Operand, at: int, length: int) -> int:
    return max(0, min(length, buffer_of(s, far).size - far.offset - at))


@linked
def _store_tracked(s: State, near: Operand, here: int, far: Operand, there: int, length: int) -> None:
    """Store a row that may be partly undefined. What lies past the tensor's end is dropped."""
    length, atomic = _length_inside(s, far, there, length), this_core(s).atomic
    if atomic:  # this is the read of what was there
        carry(s, far, there, far, there, length, 1)
    carry(s, far, there, near, here, length, atomic)
    store_row(s, address_of(s, far) + there, address_of(s, near) + here, length, near.dtype)


@linked
def _load_tracked(
    s: State,
    near: Operand,
    here: int,
    far: Operand,
    there: int,
    length: int,
    before: int,
    padded: int,
    pad: int,
) -> None:
    """Load a row that may be partly undefined, or lie past the tensor's end."""
    size, source, padding = item_size(far.dtype), address_of(s, far) + there, row_at(s.row).mode
    inside, origin = _length_inside(s, far, there, length), 0
    if padding == Padding.FIRST_ELEMENT and padded > length:
        pad, origin = load_item(source, size) if inside >= size else 0, first_origin(s, far, there, size)
    elif padding == Padding.UNDEFINED and padded > length:
        origin = known_origin(s, _UNWRITTEN, -1) or new_origin(s, _UNWRITTEN, -1, 0, 0)
    _load_row(address_of(s, near) + here, source, inside, before, padded, size, pad)
    set_bytes(s, near, here, before, origin)
    set_bytes(s, near, here + before + length, padded - before - length, origin)
    carry(s, near, here + before, far, there, length, 0)


@linked
def _begin_copy(
    s: State,
    near: Operand,
    far: Operand,
    store: int,
    instructions: int,
    length: int,
    pitch: int,
    rows: int,
    times: int,
) -> None:
    """Check a copy's path and put it on its pipe. `near` is the local side, and `pitch` the far side's."""
    costs, is_cube = costs_at(s.costs), this_core(s).is_cube
    require(s, far, Memory.GM, 1, 0)
    require(s, near, Memory.L1 if is_cube else Memory.UB, BLOCK, pitch_of(near, 0) if rows > 1 else 0)
    require_types(s, near.dtype == far.dtype)
    rate = costs.ub_write_rate if store else costs.l1_read_rate if is_cube else costs.ub_read_rate
    cycles = instructions * costs.copy_startup
    cycles += unaligned_cycles(s, length, times * rows, store)
    for _ in range(0 if s.fault else times):
        cycles += transfer_cycles(s, far, length, pitch, rows, rate, store)
    if store:
        occupy(s, Pipe.MTE3, instructions, cycles, costs.write_latency)
    else:
        occupy(s, Pipe.MTE2, instructions, cycles, costs.read_latency)


@linked
def run_copy(s: State, row: Row) -> None:
    dst, src, extra = operand(s, 0), operand(s, 1), i64(cell(s, 2))
    store, size, rows = dst.buffer >= LOCAL_BUFFERS, item_size(src.dtype), row.rows
    near, far = (src, dst) if store else (dst, src)
    times, before, after = extra[0], extra[3] * size, extra[4] * size
    near_step, far_step = (extra[2], extra[1]) if store else (extra[1], extra[2])
    length = row.width * size
    padded = round_up(before + length + after, BLOCK)
    near_pitch, far_pitch = pitch_of(near, padded), pitch_of(far, length)
    if row.op == Op.COPY:
        length = padded = length // BLOCK * BLOCK
    if min(before, after, times) < 0 or max(before, after) > (0 if store else BLOCK):
        refuse(s, Fault.ILLEGAL_INSTRUCTION)
    if length == 0 or times == 0:
        return
    instructions = times * copy_instructions(length, far_pitch, rows)
    _begin_copy(s, near, far, store, instructions, length, far_pitch, rows, times)
    if times > 1:
        require(s, near, Memory.L1 if this_core(s).is_cube else Memory.UB, BLOCK, near_step)
    pad = 0
    if row.mode == Padding.VALUE:
        given = cell_count(s) == 4
        pad = number_bits(s, operand(s, 3), src.dtype) if given else scalar_bits(s, row.scalar, src.dtype)
    if row.mode == Padding.UNDEFINED and padded > length and not store:
        s.undefined = s.values
    for turn in range(times):
        here, there = turn * near_step, turn * far_step
        if store:
            touch(s, near, here, length, near_pitch, rows, SOURCE)
            touch(s, far, there, length, far_pitch, rows, store_kind(s) | TRACKED)
        else:
            touch(s, far, there, length, far_pitch, rows, SOURCE)
            touch(s, near, here, padded, near_pitch, rows, RESULT)
        local, remote = address_of(s, near), address_of(s, far)
        for _ in range(rows if executes(s) else 0):
            if s.undefined and store:
                _store_tracked(s, near, here, far, there, length)
            elif s.undefined:
                _load_tracked(s, near, here, far, there, length, before, padded, pad)
            elif store:
                store_row(s, remote + there, local + here, length, src.dtype)
            else:
                filler = pad if row.mode else load_item(remote + there, size)
                _load_row(local + here, remote + there, length, before, padded, size, filler)
            here, there = here + near_pitch, there + far_pitch


@linked
def run_indexed_copy(s: State, row: Row) -> None:
    dst, src, index = operand(s, 0), operand(s, 1), operand(s, 2)
    store, size = dst.buffer >= LOCAL_BUFFERS, item_size(src.dtype)
    near, far = (src, dst) if store else (dst, src)
    length = row.width * size
    padded = round_up(length, BLOCK)
    near_pitch, far_pitch = pitch_of(near, padded), pitch_of(far, length)
    require_types(s, index.dtype == INT32)
    require(s, index, Memory.UB, 4, 0)
    read_scalars(s, index, row.rows)
    _begin_copy(s, near, far, store, row.rows, length, 0, row.rows, 1)
    touch_rows(s, near, length if store else padded, near_pitch, row.rows, SOURCE if store else WRITE)
    if not executes(s):
        return
    chosen, kind = i32(address_of(s, index)), store_kind(s) | TRACKED if store else SOURCE
    low = high = chosen[0] * far_pitch
    for r in range(row.rows):
        low, high = min(low, chosen[r] * far_pitch), max(high, chosen[r] * far_pitch)
    clear_of_races(s, far, low, high - low + length, kind)
    for r in range(row.rows):
        skip = chosen[r] * far_pitch
        touch(s, far, skip, length, 0, 1, kind)
        if s.fault:
            return
        here, there = address_of(s, near) + r * near_pitch, address_of(s, far) + skip
        if s.undefined and store:
            _store_tracked(s, near, r * near_pitch, far, skip, length)
        elif s.undefined:
            _load_tracked(s, near, r * near_pitch, far, skip, length, 0, padded, 0)
        elif store:
            store_row(s, there, here, length, src.dtype)
        else:
            _load_row(here, there, length, 0, padded, size, load_item(there, size))
