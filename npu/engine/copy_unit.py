"""Copies between global and local memory, and the scalar pipe's reads and writes."""

from npu.dtypes import BLOCK
from npu.engine.access import clear_of_races, require, store_kind, touch, touch_rows
from npu.engine.alu import formula_key
from npu.engine.elements import INT32, fill_block, item_size, load_item, run_dense, scalar_bits, store_item
from npu.engine.jit import i32, i64, inlined, linked, move
from npu.engine.state import READ, WRITE, Operand, Row, State
from npu.engine.tables import (
    address_of,
    buffer_of,
    cell,
    costs_at,
    executes,
    operand,
    pitch_of,
    refuse,
    require_types,
    round_up,
    scratch,
    slot_of,
    this_core,
)
from npu.engine.timing import copy_instructions, occupy, transfer_cycles
from npu.isa import LOCAL_BUFFERS, Fault, Memory, Op, Pipe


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
    cycles += times * rows * costs.unaligned_row if length % BLOCK else 0.0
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
    pad = scalar_bits(s, row.scalar, src.dtype) if row.mode else 0
    for turn in range(times):
        if store:
            touch(s, near, turn * near_step, length, near_pitch, rows, READ)
            touch(s, far, turn * far_step, length, far_pitch, rows, store_kind(s))
        else:
            touch(s, far, turn * far_step, length, far_pitch, rows, READ)
            touch(s, near, turn * near_step, padded, near_pitch, rows, WRITE)
        here, there = address_of(s, near) + turn * near_step, address_of(s, far) + turn * far_step
        for _ in range(rows if executes(s) else 0):
            if store:
                store_row(s, there, here, length, src.dtype)
            else:
                filler = pad if row.mode else load_item(there, size)
                _load_row(here, there, length, before, padded, size, filler)
            here, there = here + near_pitch, there + far_pitch


@inlined
def _scalar_access(s: State, x: Operand, count: int, kind: int) -> None:
    """The scalar pipe waits for whatever last used a local buffer, and for each read of global memory."""
    costs, scalar, size = costs_at(s.costs), slot_of(s, s.core, 0), item_size(x.dtype)
    cycles = count * costs.scalar_access
    if x.buffer < LOCAL_BUFFERS:
        require(s, x, Memory.UB, size, 0)
        scalar.free = max(scalar.free, buffer_of(s, x).done)
    else:
        cycles += costs.read_latency * round_up(count * size, 2 * BLOCK) / (2 * BLOCK)
    occupy(s, Pipe.S, 1, cycles, 0.0)
    touch(s, x, 0, count * size, 0, 1, kind)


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
    _scalar_access(s, index, row.rows, READ)
    _begin_copy(s, near, far, store, row.rows, length, 0, row.rows, 1)
    touch_rows(s, near, length if store else padded, near_pitch, row.rows, READ if store else WRITE)
    if not executes(s):
        return
    chosen, kind = i32(address_of(s, index)), store_kind(s) if store else READ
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
        if store:
            store_row(s, there, here, length, src.dtype)
        else:
            _load_row(here, there, length, 0, padded, size, load_item(there, size))


@linked
def run_scalar(s: State, row: Row) -> None:
    x = operand(s, 0)
    _scalar_access(s, x, row.width, READ if row.op == Op.GET_VALUE else WRITE)
    s.fetched = address_of(s, x)
    if row.op == Op.SET_VALUE and executes(s):
        store_item(s.fetched, item_size(x.dtype), row.mode)
