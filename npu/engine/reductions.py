"""Sums, maxima and minima: of rows, of all rows together, of blocks and of pairs."""

from npu.dtypes import BLOCK
from npu.engine.access import require, touch
from npu.engine.alu import fold, formula_key
from npu.engine.elements import INT16, INT32, UINT16, UINT32, fill_block, item_size, load_item, store_item
from npu.engine.jit import inlined, linked
from npu.engine.masks import lay_out, move_lanes, next_lane, origin_of_lanes, row_width, touch_lanes
from npu.engine.notes import refuse, require_types
from npu.engine.state import RESULT, SOURCE, Row, State
from npu.engine.tables import (
    address_of,
    ceil_div,
    cell_count,
    executes,
    is_tensor,
    layout,
    operand,
    pitch_of,
    scratch,
)
from npu.engine.timing import occupy_vector
from npu.engine.undefined import set_bytes
from npu.isa import Fault, Memory, Op

LEAF = 128  # elements that one leaf of a reduction's tree takes
SUM_CYCLES, REDUCE_CYCLES = 3.0, 7.0  # for one repeat: a float32 sum, and any other reduction
_REDUCE = Op.REDUCE.value


@linked
def _begin(s: State, row: Row) -> int:
    """Check the types and the source. Gives the key of the reduction."""
    dst, src = operand(s, 0), operand(s, 1)
    size = item_size(src.dtype)
    key = formula_key(_REDUCE, row.mode, dst.dtype if is_tensor(dst) else src.dtype, src.dtype)
    require_types(s, fold(key, scratch(s, 0), 0, 0) != 0)
    lay_out(s, 1, 8 * size, BLOCK // size)
    touch_lanes(s, 1, SOURCE)
    return key


@linked
def _dense_rows(s: State, row: Row, first: int, rows: int, lanes: int) -> int:
    """The address of a copy of rows, `lanes` apart, where lanes that are not taken change no result."""
    dense, size = scratch(s, 1), layout(s, 1).bits // 8
    infinity, sign = (0x7F800000, 1 << 31) if size == 4 else (0x7C00, 1 << 15)
    neutral = 0 if row.mode == Op.ADD else infinity if row.mode == Op.MIN else infinity | sign
    for at in range(0, rows * lanes * size, BLOCK):
        fill_block(dense + at, size, neutral)
    for r in range(first, first + rows):
        move_lanes(s, layout(s, 1), r, 0, row_width(s, r), dense + (r - first) * lanes * size, 0)
    return dense


@inlined
def _reduce_run(s: State, key: int, src: int, width: int, size: int) -> int:
    partial = scratch(s, 0)
    while True:
        leaves = ceil_div(width, LEAF)
        for leaf in range(leaves):
            fold(key, partial + leaf * size, src + leaf * LEAF * size, min(LEAF, width - leaf * LEAF))
        if leaves == 1:
            return load_item(partial, size)
        src, width = partial, leaves


@inlined
def _first_equal(src: int, size: int, bits: int, at: int) -> int:
    """Where a float first occurs from a place on, in a row that has it. Zeros are equal, and so are NaNs."""
    magnitude, infinity = (0x7FFFFFFF, 0x7F800000) if size == 4 else (0x7FFF, 0x7C00)
    while True:
        item = load_item(src + at * size, size)
        if item == bits or item & magnitude > infinity or (item | bits) & magnitude == 0:
            return at
        at += 1


@linked
def _track_result(s: State, result: int, rows: int) -> None:
    origin = 0
    for r in range(result * rows, (result + 1) * rows):
        origin = origin or origin_of_lanes(s, operand(s, 1), layout(s, 1), r, 0, row_width(s, r))
    for index in range(0, cell_count(s), 2):
        x = operand(s, index)
        if is_tensor(x):
            set_bytes(s, x, result * pitch_of(x, item_size(x.dtype)), item_size(x.dtype), origin)


@linked
def run_reduce(s: State, row: Row) -> None:
    """One result, and perhaps its index, for each row; or with REDUCE_ALL for all rows together."""
    dst, src, place, indexed = operand(s, 0), operand(s, 1), layout(s, 1), cell_count(s) == 3
    size, index = item_size(src.dtype), operand(s, 2 if indexed else 0)
    results, rows = (1, s.rows) if row.op == Op.REDUCE_ALL else (s.rows, 1)
    lanes = s.repeat_lanes or s.width
    if lanes * size <= BLOCK and pitch_of(src, BLOCK) == BLOCK:  # a block reduction takes eight rows at once
        occupy_vector(s, BLOCK * s.rows, 1, 1.0 if size == 4 else REDUCE_CYCLES)
    else:
        cycles = SUM_CYCLES if size == 4 and row.mode == Op.ADD else REDUCE_CYCLES
        occupy_vector(s, s.width * size, s.rows, cycles)
    require_types(s, not indexed or (row.mode != Op.ADD and index.dtype in (INT16, UINT16, INT32, UINT32)))
    key = _begin(s, row)
    if rows * lanes * size > s.scratch_part - BLOCK:
        refuse(s, Fault.ILLEGAL_INSTRUCTION)
    for number in range(0, cell_count(s), 2):
        x = operand(s, number)
        if is_tensor(x):
            require(s, x, Memory.UB, item_size(x.dtype), 0)
            touch(s, x, 0, item_size(x.dtype), pitch_of(x, item_size(x.dtype)), results, RESULT)
    if not executes(s):
        return
    in_place, index_size = rows == 1 and place.stride == 1 and not s.holes, item_size(index.dtype)
    target, places = address_of(s, dst) if is_tensor(dst) else 0, address_of(s, index)
    for r in range(results):
        source, width = place.address + r * place.pitch, row_width(s, r)
        if not in_place:
            source, width = _dense_rows(s, row, r * rows, rows, lanes), rows * lanes
        if s.undefined:
            _track_result(s, r, rows)
        bits = _reduce_run(s, key, source, width, size)
        if indexed:
            at = _first_equal(source, size, bits, next_lane(s, 0, s.width))
            store_item(places + r * pitch_of(index, index_size), index_size, at)
        if target:
            store_item(target + r * pitch_of(dst, size), size, bits)


@linked
def _touch_groups(s: State, group: int, pitch: int, r: int, rows: int, width: int) -> None:
    """Write the results of the groups that have a lane which is taken."""
    dst, first = operand(s, 0), next_lane(s, 0, width) // group
    while first * group < width:
        end, size = first + 1, item_size(dst.dtype)
        while end * group < width and next_lane(s, end * group, width) < (end + 1) * group:
            end += 1
        touch(s, dst, r * pitch + first * size, (end - first) * size, pitch, rows, RESULT)
        first = next_lane(s, end * group, width) // group if end * group < width else end


@linked
def run_reduce_groups(s: State, row: Row) -> None:
    """One result for each block, or each pair of lanes. A group with no lane taken writes nothing."""
    dst, src, size = operand(s, 0), operand(s, 1), item_size(operand(s, 1).dtype)
    group, lanes = 2 if row.op == Op.REDUCE_PAIRS else BLOCK // size, s.repeat_lanes or s.width
    pitch, full = pitch_of(dst, ceil_div(lanes, group) * size), s.rows - (s.last_width != s.width)
    occupy_vector(s, s.width * size, s.rows, 1.0 if size == 4 or group == 2 else REDUCE_CYCLES)
    key = _begin(s, row)
    if lanes * size > s.scratch_part - BLOCK:
        refuse(s, Fault.ILLEGAL_INSTRUCTION)
    require(s, dst, Memory.UB, BLOCK if group == 2 else 8 * size, 0)
    _touch_groups(s, group, pitch, 0, full, s.width)
    _touch_groups(s, group, pitch, full, s.rows - full, s.last_width)
    for r in range(s.rows if executes(s) else 0):
        dense, width = _dense_rows(s, row, r, 1, lanes), row_width(s, r)
        for first in range(0, width, group):
            at, end = r * pitch + first // group * size, min(width, first + group)
            if next_lane(s, first, end) < end:
                fold(key, address_of(s, dst) + at, dense + first * size, end - first)
                if s.undefined:
                    set_bytes(s, dst, at, size, origin_of_lanes(s, src, layout(s, 1), r, first, end))
