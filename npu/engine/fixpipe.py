"""The way out of L0C: scaling, ReLU and conversion, to rows or to groups of columns."""

import numpy as np

from npu.dtypes import BLOCK
from npu.engine.access import require, store_kind, touch
from npu.engine.alu import formula_key
from npu.engine.copy_unit import store_row
from npu.engine.elements import FLOAT16, FLOAT32, INT8, INT32, UINT8, item_size, run_dense
from npu.engine.jit import f32, i32, i64, inlined, linked, move, u8
from npu.engine.notes import refuse, require_types
from npu.engine.state import SOURCE, TRACKED, WRITE, Outlet, Row, State
from npu.engine.tables import (
    address_of,
    buffer_of,
    ceil_div,
    cell,
    cell_count,
    costs_at,
    executes,
    is_tensor,
    operand,
    outlet_at,
    pitch_of,
    round_up,
    scratch,
    this_core,
)
from npu.engine.timing import occupy, transfer_cycles
from npu.engine.undefined import carry, defined_until, first_origin, set_bytes
from npu.engine.unit_flags import await_turn, pass_turn, passes_turn
from npu.isa import FRACTAL, LOCAL_BUFFERS, MOST_CUBE_SIDE, SUMS_ROW, Fault, Memory, Op, Pipe

_CAST, _WIDEN = Op.CAST.value, Op.WIDEN.value
_SCALES = 4  # the cell, after the two of the `Outlet`


@inlined
def _has_scales(s: State) -> bool:
    """Whether a cell has the scales, in place of the row's scalar."""
    return cell_count(s) > _SCALES


@inlined
def _has_scale_tensor(s: State) -> bool:
    return _has_scales(s) and is_tensor(operand(s, _SCALES))


@inlined
def _has_packed_scales(s: State) -> bool:
    return _has_scales(s) and item_size(operand(s, _SCALES).dtype) == 8


@linked
def _quantise(s: State, width: int, relu: int) -> None:
    """Apply scales as the chip packs them in 64 bits. The row becomes bytes, or else float32."""
    scales, work, factor = operand(s, _SCALES), scratch(s, 0), scratch(s, 1)
    from_integers, to_bytes = operand(s, 1).dtype == INT32, item_size(operand(s, 0).dtype) == 1
    for column in range(width):
        word = i64(address_of(s, scales))[column] if is_tensor(scales) else scales.offset
        if from_integers and word >> 36 & 1:
            f32(work)[column] = min(max(i32(work)[column] >> (word >> 32 & 15) + 1, -32768), 32767)
        elif from_integers:
            f32(work)[column] = i32(work)[column]
        i32(factor)[0] = word & 0xFFFFE000  # the chip keeps ten bits of its significand
        f32(work)[column] = 0.0 if relu and f32(work)[column] < 0 else f32(work)[column] * f32(factor)[0]
        if to_bytes:
            value, offset, low = f32(work)[column], (word >> 37 & 511 ^ 256) - 256, -128 * (word >> 46 & 1)
            whole = int(np.rint(min(max(value, -256.0), 255.0))) if value == value else 0
            u8(work)[column] = min(max(whole + offset, low), low + 255)


@linked
def _convert(s: State, row: Row, relu: int) -> None:
    """Scale, rectify and convert the row of C that is in the scratch space."""
    result, kind, work, width = operand(s, 0).dtype, operand(s, 1).dtype, scratch(s, 0), row.width
    if _has_packed_scales(s):
        _quantise(s, width, relu)
        kind = result if item_size(result) == 1 else FLOAT32
    else:
        if kind == INT32 and result != INT32:
            run_dense(formula_key(_CAST, 0, FLOAT32, INT32), width, work, 4, work, 0, 4)
            kind = FLOAT32
        if _has_scales(s) or row.scalar != 1:
            scales = address_of(s, operand(s, _SCALES)) if _has_scales(s) else scratch(s, 1)
            run_dense(formula_key(Op.MUL.value, 0, FLOAT32, FLOAT32), width, work, 4, work, scales, 4)
        if relu:
            run_dense(formula_key(Op.RELU.value, 0, kind, kind), width, work, 4, work, 0, 4)
    if result != kind:
        key = formula_key(_WIDEN if result == INT8 else _CAST, 0, result, FLOAT32)
        run_dense(key, width, work, item_size(result), work, 0, 4)
    if result == FLOAT16 and this_core(s).saturate:
        run_dense(formula_key(Op.SATURATE.value, 0, FLOAT16, FLOAT16), width, work, 2, work, 0, 2)


@inlined
def _group_pitch(s: State, row: Row) -> int:
    return pitch_of(operand(s, 1), round_up(row.rows, FRACTAL) * SUMS_ROW)


@inlined
def _is_atomic(s: State) -> bool:
    return operand(s, 0).buffer >= LOCAL_BUFFERS and this_core(s).atomic != 0


@linked
def _track_scales(s: State, to: int, first: int, end: int) -> None:
    dst, scales = operand(s, 0), operand(s, _SCALES)
    size, wide = item_size(dst.dtype), item_size(scales.dtype)
    for column in range(defined_until(s, scales, first * wide, end * wide) // wide, end):
        origin = first_origin(s, scales, column * wide, wide)
        if origin:
            set_bytes(s, dst, to + (column - first) * size, size, origin)


@linked
def _track(s: State, row: Row, to: int, sums: int, first: int, count: int) -> int:
    """Pass on what is undefined in some columns of a row. Gives how many of them lie in the tensor."""
    dst, src, size = operand(s, 0), operand(s, 1), item_size(operand(s, 0).dtype)
    count = max(0, min(count, (buffer_of(s, dst).size - dst.offset - to) // size))
    if _is_atomic(s):  # this is the read of what was there
        carry(s, dst, to, dst, to, count * size, 1)
    else:
        set_bytes(s, dst, to, count * size, 0)
    column, end = first, first + count
    while column < end:
        at = sums + column // FRACTAL * _group_pitch(s, row) + column % FRACTAL * 4
        most = min(end - column, FRACTAL - column % FRACTAL)
        defined = (defined_until(s, src, at, at + 4 * most) - at) // 4
        if not defined:
            set_bytes(s, dst, to + (column - first) * size, size, first_origin(s, src, at, 4))
        column += max(defined, 1)
    if _has_scale_tensor(s):
        _track_scales(s, to, first, end)
    return count


@linked
def _store_matrix(s: State, row: Row, given: Outlet, turn: int, pitch: int) -> None:
    dst, src, size, work = operand(s, 0), operand(s, 1), item_size(operand(s, 0).dtype), scratch(s, 0)
    lanes, group_pitch = given.group_columns or row.width, _group_pitch(s, row)
    for r in range(row.rows):
        sums = turn * given.src_step + r * SUMS_ROW
        for group in range(ceil_div(row.width, FRACTAL)):
            move(work + group * SUMS_ROW, address_of(s, src) + sums + group * group_pitch, SUMS_ROW)
        _convert(s, row, given.relu)
        for first in range(0, row.width, lanes):
            count = min(lanes, row.width - first)
            to = first // lanes * pitch + r * count * size if given.group_columns else r * pitch
            to += turn * given.dst_step
            count = _track(s, row, to, sums, first, count) if s.undefined else count
            if _is_atomic(s):
                store_row(s, address_of(s, dst) + to, work + first * size, count * size, dst.dtype)
            else:
                move(address_of(s, dst) + to, work + first * size, count * size)


@inlined
def _has_conversion(s: State, row: Row) -> bool:
    result, kind = operand(s, 0).dtype, operand(s, 1).dtype
    if _has_packed_scales(s):
        return kind in (FLOAT32, INT32) and (result in (INT8, UINT8) or (result, kind) == (FLOAT16, INT32))
    if _has_scales(s) and operand(s, _SCALES).dtype != FLOAT32:
        return False
    if kind == FLOAT32:
        return result <= INT8
    is_scaled = _has_scales(s) or row.scalar != 1
    return kind == INT32 and (result in (FLOAT16, INT8) or (result == INT32 and not is_scaled))


@linked
def _occupy_fixpipe(s: State, row: Row, given: Outlet, length: int, pitch: int, runs: int) -> None:
    dst, src, costs = operand(s, 0), operand(s, 1), costs_at(s.costs)
    is_far, cycles = dst.buffer >= LOCAL_BUFFERS, given.times * costs.copy_startup
    for _ in range(given.times):
        if is_far:
            cycles += transfer_cycles(s, dst, length, pitch, runs, costs.fixpipe_rate, 1)
        else:
            cycles += length * runs / costs.fixpipe_rate
    groups, down = ceil_div(row.width, FRACTAL), ceil_div(row.rows, FRACTAL)
    for index in range(given.times * groups if given.unit_flag else 0):
        at = index // groups * given.src_step + index % groups * _group_pitch(s, row)
        await_turn(s, Pipe.FIX.value, src, at, down, cycles)
    occupy(s, Pipe.FIX, given.times, cycles, costs.write_latency if is_far else 0.0)
    for index in range(given.times * groups if passes_turn(s, given.unit_flag) else 0):
        at = index // groups * given.src_step + index % groups * _group_pitch(s, row)
        pass_turn(s, src, at, down, cycles)


@linked
def run_fixpipe(s: State, row: Row) -> None:
    dst, src, given = operand(s, 0), operand(s, 1), outlet_at(cell(s, 2))
    size, lanes, is_far = item_size(dst.dtype), given.group_columns, dst.buffer >= LOCAL_BUFFERS
    require_types(s, _has_conversion(s, row))
    if (
        min(given.times, lanes) < 0
        or row.width > MOST_CUBE_SIDE
        or (lanes and row.width % min(lanes, FRACTAL))
    ):
        refuse(s, Fault.ILLEGAL_INSTRUCTION)
    length, runs = (row.rows * lanes * size, row.width // lanes) if lanes else (row.width * size, row.rows)
    rest = row.width % lanes * row.rows * size if lanes else 0  # a last, narrower group
    pitch, group_pitch, whole = pitch_of(dst, length), _group_pitch(s, row), row.width // FRACTAL
    require(s, dst, Memory.GM if is_far else Memory.L1, 1 if is_far else BLOCK, 0)
    require(s, src, Memory.L0C, SUMS_ROW, given.src_step | group_pitch)
    if s.fault:
        return
    _occupy_fixpipe(s, row, given, length, pitch, runs + (rest > 0))
    if _has_scale_tensor(s):
        scales = operand(s, _SCALES)
        require(s, scales, Memory.FB if buffer_of(s, scales).memory == Memory.FB else Memory.L1, BLOCK, 0)
        touch(s, scales, 0, item_size(scales.dtype) * row.width, 0, 1, SOURCE)
    kind = (store_kind(s) if is_far else WRITE) | TRACKED
    for turn in range(given.times):
        sums, to = turn * given.src_step, turn * given.dst_step
        touch(s, src, sums, row.rows * SUMS_ROW, group_pitch, whole, SOURCE)
        touch(s, src, sums + whole * group_pitch, row.width % FRACTAL * 4, SUMS_ROW, row.rows, SOURCE)
        touch(s, dst, to, length, pitch, runs, kind)
        touch(s, dst, to + runs * pitch, rest, 0, 1, kind)
        for column in range(row.width if executes(s) and row.scalar != 1 else 0):
            f32(scratch(s, 1))[column] = row.scalar
        if executes(s):
            _store_matrix(s, row, given, turn, pitch)
