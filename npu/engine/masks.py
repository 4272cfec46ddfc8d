"""Which lanes a vector instruction takes, and where they lie in each operand.

It takes `s.rows` rows of `s.width` lanes; the last has `s.last_width`. The mask may leave holes among them.
"""

from npu.dtypes import BLOCK
from npu.engine.access import require, touch
from npu.engine.jit import i64, inlined, leading_zeros, linked, move, word_at
from npu.engine.notes import refuse
from npu.engine.shadow import low_bits, run_end
from npu.engine.state import Layout, Operand, Row, State
from npu.engine.tables import (
    LAYOUT_BYTES,
    address_of,
    ceil_div,
    layout,
    operand,
    pitch_of,
    round_up,
    this_core,
)
from npu.engine.undefined import first_origin
from npu.isa import MASK_BITS, MOST_REPEATS, MOST_STRIDE, Fault, Memory, Op

_MASK_PLACE = 4 * LAYOUT_BYTES  # the instruction's mask follows the layouts of its operands


@linked
def take_mask(s: State, row: Row, size: int) -> None:
    """Find the lanes of a masked instruction whose widest elements have this size."""
    core, lanes = this_core(s), min(MASK_BITS, s.repeat_bytes // size)
    s.repeat_lanes = lanes
    if core.counter_mode:
        count = core.mask_low & 0xFFFFFFFF
        s.width, s.rows = min(count, lanes), ceil_div(count, lanes)
        s.last_width = count - (s.rows - 1) * lanes
        return
    if row.rows > MOST_REPEATS and row.op != Op.REDUCE_ALL:
        refuse(s, Fault.FIELD_OVERFLOW)
    mask = s.layouts + _MASK_PLACE
    low, high = core.mask_low & low_bits(lanes), core.mask_high & low_bits(max(0, lanes - 64))
    i64(mask)[0], i64(mask)[1] = low, high
    s.width = s.last_width = int(128 - leading_zeros(high) if high else 64 - leading_zeros(low))
    s.holes = mask if run_end(mask, 0, s.width, 1) < s.width else 0


@inlined
def row_width(s: State, r: int) -> int:
    return s.last_width if r == s.rows - 1 else s.width


@inlined
def next_lane(s: State, lane: int, end: int) -> int:
    """The first lane from this one on that the instruction takes, or `end`."""
    return run_end(s.holes, lane, end, 0) if s.holes else lane


@inlined
def lanes_taken(s: State, first: int, count: int) -> int:
    """A bit for each of at most 32 lanes that the instruction takes."""
    return low_bits(count) & (int(word_at(s.holes + first // 8)) >> first % 8 if s.holes else -1)


@inlined
def piece_end(s: State, place: Layout, lane: int, end: int) -> int:
    """Where the lanes that are taken from this one on, and lie side by side, end."""
    if place.stride != 1:
        end = min(end, (lane | place.group - 1) + 1)
    return run_end(s.holes, lane, end, 1) if s.holes and place.bits > 1 else end


@inlined
def lane_offset(place: Layout, r: int, lane: int) -> int:
    """Bytes from the start of the operand."""
    within = lane & place.group - 1
    return r * place.pitch + ((lane - within) * place.stride + within) * place.bits // 8


@inlined
def lane_bytes(place: Layout, lanes: int) -> int:
    return ceil_div(lanes * place.bits, 8)


@inlined
def row_extent(place: Layout, width: int) -> int:
    """Bytes from the start of a row to the end of its last lane."""
    if place.stride == 0:
        return lane_bytes(place, min(width, place.group))
    return lane_offset(place, 0, width - 1) + lane_bytes(place, 1)


@linked
def lay_out(s: State, index: int, bits: int, group: int) -> None:
    """Check an operand and fill in its layout. `group` lanes fill a block of the widest operand."""
    x, place = operand(s, index), layout(s, index)
    place.address, place.bits = address_of(s, x), bits
    place.group = BLOCK * 8 // bits if s.repeat_lanes else group
    place.stride = x.block_stride if s.width > place.group else 1
    place.step = lane_bytes(place, group) * place.stride
    dense = lane_bytes(place, s.repeat_lanes) or round_up(lane_bytes(place, s.width), BLOCK)
    place.pitch = pitch_of(x, dense) if s.rows > 1 else 0
    require(s, x, Memory.UB, BLOCK, place.pitch if bits > 1 else 0)
    if place.pitch < 0 or not 0 <= place.stride <= MOST_STRIDE:
        refuse(s, Fault.ILLEGAL_INSTRUCTION)


@linked
def _touch_rows(s: State, index: int, r: int, rows: int, width: int, kind: int) -> None:
    x, place = operand(s, index), layout(s, index)
    if place.stride == 0 and not s.holes:
        width = min(width, place.group)
    lane = next_lane(s, 0, width) if place.bits > 1 else 0
    while lane < width and not s.fault:
        end = piece_end(s, place, lane, width)
        touch(s, x, lane_offset(place, r, lane), lane_bytes(place, end - lane), place.pitch, rows, kind)
        lane = next_lane(s, end, width)


@inlined
def touch_lanes(s: State, index: int, kind: int) -> None:
    """Access all the lanes of an operand that is laid out."""
    full = s.rows - (s.last_width != s.width)
    place = layout(s, index)
    if place.stride == 1 and not s.holes:
        touch(s, operand(s, index), 0, lane_bytes(place, s.width), place.pitch, full, kind)
    else:
        _touch_rows(s, index, 0, full, s.width, kind)
    if full < s.rows:
        _touch_rows(s, index, full, 1, s.last_width, kind)


@linked
def move_lanes(s: State, place: Layout, r: int, first: int, end: int, dense: int, stores: int) -> None:
    """Copy the lanes that are taken between a row and a dense array, which starts with lane `first`."""
    lane = next_lane(s, first, end) if place.bits > 1 else first
    while lane < end:
        last = piece_end(s, place, lane, end)
        there, here = place.address + lane_offset(place, r, lane), dense + (lane - first) * place.bits // 8
        move(there if stores else here, here if stores else there, lane_bytes(place, last - lane))
        lane = next_lane(s, last, end)


@linked
def origin_of_lanes(s: State, x: Operand, place: Layout, r: int, lane: int, end: int) -> int:
    """The origin of the first undefined lane among those that are taken, or 0."""
    lane, origin = next_lane(s, lane, end), 0
    while lane < end and not origin:
        last = piece_end(s, place, lane, end)
        origin = first_origin(s, x, lane_offset(place, r, lane), lane_bytes(place, last - lane))
        lane = next_lane(s, last, end)
    return origin
