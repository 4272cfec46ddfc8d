"""Vector instructions that work lane by lane."""

from npu.dtypes import BLOCK
from npu.engine.alu import PAIRED, apply, formula_key
from npu.engine.elements import FLOAT16, INT8, INT16, INT32, INT64, UINT8, fill_block, item_size, number_bits
from npu.engine.formulas import SATURATING
from npu.engine.jit import inlined, linked, move, u8
from npu.engine.lane_tracking import track_repeat
from npu.engine.masks import lane_bytes, lanes_taken, lay_out, move_lanes, row_width, touch_lanes
from npu.engine.notes import refuse, require_types
from npu.engine.overlap import check_repeat, overlapping_sources
from npu.engine.state import RESULT, SOURCE, Row, State
from npu.engine.tables import (
    ceil_div,
    cell_count,
    executes,
    is_tensor,
    layout,
    operand,
    scratch,
    this_core,
    totals_at,
)
from npu.engine.timing import bank_turns, occupy_vector, repeat_cycles
from npu.isa import Fault, Op

_NUMBER_BLOCKS, _SAVED_BLOCK = 0, 2 * BLOCK  # places in the scratch space
_SATURATE = Op.SATURATE.value


@inlined
def _is_mask(row: Row, index: int) -> bool:
    return (row.op == Op.COMPARE and index == 0) or (row.op == Op.SELECT and index == 3)


@inlined
def _exists(key: int) -> bool:
    return apply(key, 0, 0, 0, 0, 0, 0, 0, 0, 0) != 0


@inlined
def _source_dtype(s: State) -> int:
    return operand(s, 1).dtype if is_tensor(operand(s, 1)) else operand(s, 0).dtype


@inlined
def widest_size(s: State) -> int:
    return max(item_size(operand(s, 0).dtype), item_size(_source_dtype(s)))


@linked
def _choose_formula(s: State, row: Row, source: int) -> int:
    """The key of the instruction's formula, if the unit has it for these types."""
    result = operand(s, 0).dtype
    fits = s.vector_dtypes >> result & s.vector_dtypes >> source & 1 == 1
    for index in range(1, cell_count(s)):
        x = operand(s, index)
        fits &= not is_tensor(x) or x.dtype == (UINT8 if _is_mask(row, index) else source)
    if (row.op == Op.MOVE or row.op == Op.SELECT) and result == source:
        size = item_size(source)
        result = source = INT32 if size == 4 else INT16 if size == 2 else INT8 if size == 1 else INT64
        fits |= row.op == Op.MOVE
    key = formula_key(row.op, row.mode, result, source)
    require_types(s, fits and _exists(key))
    if this_core(s).saturate and _exists(formula_key(row.op, SATURATING, result, source)):
        return formula_key(row.op, SATURATING, result, source)
    return key


@inlined
def _saturates(s: State, row: Row) -> bool:
    moves = row.op == Op.MOVE or row.op == Op.SELECT
    return this_core(s).saturate != 0 and operand(s, 0).dtype == FLOAT16 and not moves


@inlined
def _saturate(dst: int, blocks: int, step: int) -> None:
    apply(formula_key(_SATURATE, 0, FLOAT16, FLOAT16), blocks, dst, dst, 0, 0, step, step, 0, 0)


@inlined
def _can_pair(s: State, key: int) -> bool:
    """Whether the formula may take two blocks at a turn: they must be neighbours in every tensor."""
    for index in range(cell_count(s)):
        if is_tensor(operand(s, index)) and layout(s, index).stride != 1:
            return False
    return _exists(key | PAIRED)


@linked
def _execute_rows(s: State, row: Row, key: int, lanes: int, first: int, rows: int, width: int) -> None:
    """The quick way: in place, for leading lanes that are all defined and overlap nothing."""
    dst, a, b, c = layout(s, 0), layout(s, 1), layout(s, 2), layout(s, 3)
    d_step, a_step, b_step, c_step = dst.step, a.step, b.step, c.step
    blocks, tail, saturates = ceil_div(width, lanes), width % lanes, _saturates(s, row)
    end, dense = width // lanes * d_step + lane_bytes(dst, tail), tail == 0
    for index in range(cell_count(s)):
        dense &= layout(s, index).pitch == blocks * layout(s, index).step
    if dense:  # the rows follow one another in every operand, so they are one run
        blocks, rows = blocks * rows, 1
    paired = blocks // 2 * 2 if _can_pair(s, key) else 0
    for r in range(first, first + rows):
        to, x = dst.address + r * dst.pitch, a.address + r * a.pitch
        y, z = b.address + r * b.pitch, c.address + r * c.pitch
        # Formulas write whole blocks, so what follows a row's last element is put back afterwards.
        if tail:
            move(s.scratch + _SAVED_BLOCK, to + end, BLOCK)
        if paired:
            apply(key | PAIRED, paired // 2, to, x, y, z, 2 * d_step, 2 * a_step, 2 * b_step, 2 * c_step)
        if blocks > paired:
            x, y, z = x + paired * a_step, y + paired * b_step, z + paired * c_step
            apply(key, blocks - paired, to + paired * d_step, x, y, z, d_step, a_step, b_step, c_step)
        if saturates:
            _saturate(to, blocks, d_step)
        if tail:
            move(to + end, s.scratch + _SAVED_BLOCK, BLOCK)
            if row.op == Op.COMPARE and tail % 8:
                u8(to + end)[-1] &= (1 << tail % 8) - 1


@inlined
def _dense_copy(s: State, index: int, r: int, first: int, end: int) -> int:
    """The address of a source's lanes, side by side."""
    if index >= cell_count(s) or not is_tensor(operand(s, index)):
        return layout(s, index).address
    dense = scratch(s, 1) + index * s.repeat_bytes
    move_lanes(s, layout(s, index), r, first, end, dense, 0)
    return dense


@inlined
def _dense_step(s: State, index: int, lanes: int) -> int:
    return lane_bytes(layout(s, index), lanes)


@linked
def _execute_repeat(s: State, row: Row, key: int, lanes: int, r: int, first: int, end: int) -> None:
    """As the chip does it: read a repeat's sources, and then write the lanes that are taken."""
    x, y, z = (
        _dense_copy(s, 1, r, first, end),
        _dense_copy(s, 2, r, first, end),
        _dense_copy(s, 3, r, first, end),
    )
    result, blocks, step = scratch(s, 1), ceil_div(end - first, lanes), _dense_step(s, 0, lanes)
    x_step, y_step, z_step = _dense_step(s, 1, lanes), _dense_step(s, 2, lanes), _dense_step(s, 3, lanes)
    apply(key, blocks, result, x, y, z, step, x_step, y_step, z_step)
    if _saturates(s, row):
        _saturate(result, blocks, step)
    for lane in range(first, end if row.op == Op.COMPARE else first, 8):
        u8(result)[(lane - first) // 8] &= lanes_taken(s, lane, min(8, end - lane))
    move_lanes(s, layout(s, 0), r, first, end, result, 1)


@linked
def _run_repeats(s: State, row: Row, key: int, size: int, overlapping: int) -> None:
    lanes, per_repeat = BLOCK // size, s.repeat_bytes // size
    for r in range(s.rows):
        for first in range(0, row_width(s, r), per_repeat):
            end = min(first + per_repeat, row_width(s, r))
            if overlapping:
                overlapping = check_repeat(s, row, overlapping, r, first, end)
            if executes(s):
                if s.undefined:
                    track_repeat(s, row, r, first, end, lanes)
                _execute_repeat(s, row, key, lanes, r, first, end)


@inlined
def _lay_out_number(s: State, index: int, dtype: int, size: int) -> None:
    place = layout(s, index)
    place.address, place.bits, place.step, place.pitch = s.scratch + _NUMBER_BLOCKS, 0, 0, 0
    fill_block(place.address, size, number_bits(s, operand(s, index), dtype))
    move(place.address + BLOCK, place.address, BLOCK)


@linked
def run_lanewise(s: State, row: Row) -> None:
    count, source, size = cell_count(s), _source_dtype(s), widest_size(s)
    key, lanes = _choose_formula(s, row, source), BLOCK // size
    tensors, irregular, may_overlap = 0, s.holes != 0, this_core(s).aliased != 0
    turns, blocks = 1, ceil_div(min(s.width * size, s.repeat_bytes), BLOCK)
    for index in range(count):
        if is_tensor(operand(s, index)) and not _is_mask(row, index):
            tensors += index > 0
            if operand(s, index).block_stride != 1:
                turns = max(turns, bank_turns(operand(s, index).block_stride, blocks))
    cycles = repeat_cycles(row.op, size, tensors)
    if turns > cycles:
        repeats = s.rows * ceil_div(s.width * size, s.repeat_bytes)
        totals_at(s.totals).bank_conflict_cycles += repeats * (turns - cycles)
    occupy_vector(s, s.width * size, s.rows, max(cycles, turns))
    for index in range(count - 1, -1, -1):
        x, place = operand(s, index), layout(s, index)
        if index and not is_tensor(x):
            _lay_out_number(s, index, source, size)
            continue
        lay_out(s, index, 1 if _is_mask(row, index) else 8 * item_size(x.dtype), lanes)
        if index == 0 and place.stride == 0:
            refuse(s, Fault.ILLEGAL_INSTRUCTION)
        touch_lanes(s, index, SOURCE if index else RESULT)
        irregular |= place.stride != 1 and place.group != lanes
        may_overlap |= index > 0 and x.buffer == operand(s, 0).buffer
    overlapping = overlapping_sources(s) if may_overlap and not s.fault else 0
    if overlapping or (executes(s) and (irregular or s.undefined)):
        _run_repeats(s, row, key, size, overlapping)
    elif executes(s):
        full = s.rows - (s.last_width != s.width)
        _execute_rows(s, row, key, lanes, 0, full, s.width)
        if full < s.rows:
            _execute_rows(s, row, key, lanes, full, 1, s.last_width)
