"""Vector instructions that move data to or from places that other data names."""

from npu.dtypes import BLOCK
from npu.engine.access import check_access, require, touch
from npu.engine.cross_lane import require_apart
from npu.engine.elements import INT32, UINT32, item_size, load_item, store_item
from npu.engine.jit import i32, i64, inlined, linked, move, trailing_zeros, u8
from npu.engine.masks import lane_offset, lay_out, next_lane, piece_end, row_width, touch_lanes
from npu.engine.notes import require_types, warn
from npu.engine.races import describe, next_access
from npu.engine.state import READ, RESULT, SOURCE, WRITE, Row, State
from npu.engine.tables import address_of, buffer_of, ceil_div, executes, is_tensor, layout, operand, pitch_of
from npu.engine.timing import occupy_vector
from npu.engine.undefined import carry, defined_until, origin_at, set_bytes, undefined_bits
from npu.isa import Fault, Indexing, Memory, Op

GATHER_CYCLES = 48.0  # for one repeat of bytes


@linked
def _touch_span(s: State, skip: int, index: int, count: int, scale: int, size: int, kind: int) -> int:
    """Access the range that a run of indices spans. Gives whether all of it is defined."""
    x, places = operand(s, 1), i32(index)
    low = high = places[0]
    for i in range(count):
        low, high = min(low, places[i]), max(high, places[i])
    start, end = skip + low * scale, skip + high * scale + size
    for i in range(count if scale < size else 0):
        if places[i] & size - 1:
            warn(s, Fault.MISALIGNED, x.buffer, x.offset + skip + places[i], 0)
            break
    describe(next_access(s), x.offset + start, end - start, 0, 1)
    check_access(s, x.buffer, next_access(s), kind, 0)
    return int(kind == WRITE and not s.fault and defined_until(s, x, start, end) == end)


@inlined
def _move_indexed(
    dense: int, sparse: int, index: int, count: int, scale: int, size: int, gathers: bool
) -> None:
    for i in range(count):
        here, there = dense + i * size, sparse + i32(index)[i] * scale
        store_item(here if gathers else there, size, load_item(there if gathers else here, size))


@linked
def _move_run(s: State, row: Row, r: int, lane: int, count: int, size: int) -> None:
    dense, sparse, gathers = operand(s, 0), operand(s, 1), row.op == Op.GATHER
    at, skip = lane_offset(layout(s, 0), r, lane), r * pitch_of(sparse, 0)
    index = layout(s, 2).address + lane_offset(layout(s, 2), r, lane)
    scale = size if row.mode == Indexing.ELEMENTS else 1
    stays_defined = _touch_span(s, skip, index, count, scale, size, SOURCE if gathers else WRITE)
    if s.fault:
        return
    for i in range(count if s.undefined or not (gathers or stays_defined) else 0):
        if gathers:
            carry(s, dense, at + i * size, sparse, skip + i32(index)[i] * scale, size, 0)
        else:
            carry(s, sparse, skip + i32(index)[i] * scale, dense, at + i * size, size, 0)
    here, there = address_of(s, dense) + at, address_of(s, sparse) + skip
    if size == BLOCK:
        for i in range(count):
            move(here + i * BLOCK, there + i32(index)[i], BLOCK)
    elif gathers and scale == 4:  # constants let the compiler make a tight loop of each common case
        _move_indexed(here, there, index, count, 4, 4, True)
    elif gathers and size == 4:
        _move_indexed(here, there, index, count, 1, 4, True)
    elif gathers and size == 2:
        _move_indexed(here, there, index, count, scale, 2, True)
    else:
        _move_indexed(here, there, index, count, scale, size, gathers)


@linked
def run_indexed(s: State, row: Row) -> None:
    """Gather or scatter: `dense` is taken in order, and `sparse` through the indices."""
    dense, sparse, index, gathers = operand(s, 0), operand(s, 1), operand(s, 2), row.op == Op.GATHER
    size = BLOCK if gathers and row.mode == Indexing.BLOCKS else item_size(dense.dtype)
    occupy_vector(s, s.width * size, s.rows, GATHER_CYCLES / (size if size == BLOCK else min(size, 4)))
    require_types(s, dense.dtype == sparse.dtype and index.dtype in (INT32, UINT32))
    require(s, sparse, Memory.UB, size, 0)
    require_apart(s, dense, sparse)
    lay_out(s, 2, 32, BLOCK // 4)
    lay_out(s, 0, 8 * size, BLOCK // size)
    touch_lanes(s, 2, READ)  # an index is an address, so it must be defined
    touch_lanes(s, 0, WRITE if gathers else SOURCE)
    if not (s.values or gathers or s.fault):  # with no indices to go by, all of it may be written
        touch(s, sparse, 0, buffer_of(s, sparse).size - sparse.offset, 0, 1, WRITE)
    for r in range(s.rows):
        width = row_width(s, r)
        lane = next_lane(s, 0, width)
        while lane < width and executes(s):
            end = piece_end(s, layout(s, 2), lane, piece_end(s, layout(s, 0), lane, width))
            _move_run(s, row, r, lane, end - lane, size)
            lane = next_lane(s, end, width)


@inlined
def _pattern_byte(s: State, r: int, lane: int) -> int:
    """The bits for eight lanes from this one on."""
    if not is_tensor(operand(s, 2)):
        return operand(s, 2).offset >> lane % 64 & 255
    return int(u8(layout(s, 2).address)[lane_offset(layout(s, 2), r, lane)] & 255)


@linked
def _first_undefined_bit(s: State) -> int:
    """Where the pattern is first undefined, counting the lanes of all rows."""
    for r in range(s.rows if s.undefined and is_tensor(operand(s, 2)) else 0):
        for lane in range(0, s.width, 8):
            undefined = undefined_bits(s, operand(s, 2), lane_offset(layout(s, 2), r, lane))
            if undefined and lane + trailing_zeros(undefined) < s.width:
                return r * s.width + lane + int(trailing_zeros(undefined))
    return s.rows * s.width


@linked
def _keep_lanes(s: State, lanes: int, size: int, moves: int) -> int:
    """Count what the pattern keeps of so many leading lanes, and perhaps move it."""
    dst, place, kept = operand(s, 0), layout(s, 1), 0
    target = address_of(s, dst)
    for r in range(ceil_div(lanes, s.width)):
        width = min(s.width, lanes - r * s.width)
        for first in range(0, width, 8):
            bits = _pattern_byte(s, r, first) & (1 << min(8, width - first)) - 1
            while bits:
                if moves:
                    at = lane_offset(place, r, first + int(trailing_zeros(bits)))
                    store_item(target + kept * size, size, load_item(place.address + at, size))
                    if s.undefined:
                        carry(s, dst, kept * size, operand(s, 1), at, size, 0)
                kept, bits = kept + 1, bits & bits - 1
    return kept


@linked
def run_gather_mask(s: State, row: Row) -> None:
    dst, src, pattern, count = operand(s, 0), operand(s, 1), operand(s, 2), operand(s, 3)
    size = item_size(src.dtype)
    occupy_vector(s, s.width * size, s.rows, 2.0)
    require_types(s, dst.dtype == src.dtype and size in (2, 4) and item_size(count.dtype) == 8)
    lay_out(s, 1, 8 * size, BLOCK // size)
    touch_lanes(s, 1, SOURCE)
    if is_tensor(pattern):
        lay_out(s, 2, 1, 8 * BLOCK)
        layout(s, 2).pitch = pitch_of(pattern, ceil_div(s.width, 8))
        touch_lanes(s, 2, SOURCE)
    require(s, dst, Memory.UB, BLOCK, 0)
    require(s, count, Memory.UB, 8, 0)
    touch(s, count, 0, 8, 0, 1, WRITE)
    if not executes(s):
        return
    # From an undefined bit of the pattern on, neither the count nor the rest of the result is known.
    lanes, origin = _first_undefined_bit(s), 0
    if lanes < s.rows * s.width:
        origin = origin_at(s, pattern, lane_offset(layout(s, 2), lanes // s.width, lanes % s.width))
    touch(s, dst, 0, _keep_lanes(s, lanes, size, 0) * size, 0, 1, RESULT)
    if executes(s):
        kept = i64(address_of(s, count))[0] = _keep_lanes(s, lanes, size, 1)
        room = buffer_of(s, dst).size - dst.offset - kept * size
        set_bytes(s, dst, kept * size, min(room, (s.rows * s.width - lanes) * size), origin)
        set_bytes(s, count, 0, 8, origin)
