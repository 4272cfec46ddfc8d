"""How a lane-by-lane instruction passes undefined bytes on. It runs before the values are computed."""

from npu.engine.elements import INT16, INT32
from npu.engine.jit import i64, inlined, linked, trailing_zeros, u8
from npu.engine.masks import lane_bytes, lane_offset, lanes_taken, row_extent
from npu.engine.state import Row, State
from npu.engine.tables import ceil_div, cell_count, is_tensor, layout, operand, scratch
from npu.engine.undefined import (
    common_origin,
    defined_until,
    has_partial_bytes,
    origin_at,
    set_bits,
    set_bytes,
    set_lanes,
    undefined_bits,
    undefined_bytes,
    undefined_lanes,
)
from npu.isa import Op


@inlined
def _origin_of_lane(s: State, index: int, r: int, lane: int) -> int:
    x, place = operand(s, index), layout(s, index)
    at = lane_offset(place, r, lane)
    return origin_at(s, x, at + int(trailing_zeros(undefined_bytes(s, x, at, ceil_div(place.bits, 8)))))


@linked
def _undefined_results(s: State, row: Row, r: int, first: int, count: int) -> int:
    """Which lanes of one block get undefined results. Their origin is left in the state."""
    taken, chosen, result = lanes_taken(s, first, count), 0, 0
    s.origin = 0
    for index in range(cell_count(s) - 1, 0, -1):
        x, place = operand(s, index), layout(s, index)
        if not is_tensor(x):
            continue
        at, undefined = lane_offset(place, r, first), 0
        if place.bits > 1:
            undefined = undefined_lanes(s, x, at, place.bits // 8, count)
            if row.op == Op.SELECT:  # only the chosen source counts
                undefined &= chosen if index == 1 else ~chosen
        else:
            for byte in range(ceil_div(count, 8)):
                undefined |= undefined_bits(s, x, at + byte) << 8 * byte
                chosen |= (u8(place.address + at)[byte] & 255) << 8 * byte
        if undefined & taken:
            s.origin = _origin_of_lane(s, index, r, first + int(trailing_zeros(undefined & taken)))
        result |= undefined & taken
    return result


@inlined
def _needs_bits(s: State, row: Row, r: int, first: int) -> bool:
    """Whether a block must be tracked bit by bit: masks are combined and copied with these instructions."""
    if row.op == Op.MOVE or row.op == Op.NOT:
        return has_partial_bytes(s, operand(s, 1), lane_offset(layout(s, 1), r, first))
    return row.op == Op.AND or row.op == Op.OR or (row.op == Op.ADD and operand(s, 0).dtype in (INT16, INT32))


@linked
def _track_bits(s: State, row: Row, r: int, first: int, count: int, origin: int) -> None:
    size, taken = layout(s, 0).bits // 8, lanes_taken(s, first, count)
    carried = 0
    for byte in range(count * size):
        if not taken >> byte // size & 1:
            continue
        undefined = settled = 0  # a defined 0 settles an AND, and a defined 1 an OR
        for index in range(1, cell_count(s)):
            x, place = operand(s, index), layout(s, index)
            at = byte + (lane_offset(place, r, first) if is_tensor(x) else 0)
            bits, value = undefined_bits(s, x, at) if is_tensor(x) else 0, u8(place.address)[at] & 255
            undefined |= bits
            settled |= ~bits & (~value if row.op == Op.AND else value)
        if row.op == Op.ADD:  # an undefined bit reaches only those above it
            undefined, settled = (undefined | -undefined | (carried if byte % size else 0)) & 255, 0
            carried = 255 if undefined else 0
        set_bits(s, operand(s, 0), lane_offset(layout(s, 0), r, first) + byte, undefined & ~settled, origin)


@linked
def _track_whole(s: State, row: Row, r: int, first: int, end: int) -> int:
    """The quick way, for lanes that are all defined or all undefined. Gives whether it applied."""
    if s.holes or layout(s, 0).stride != 1 or (end - first) % 8:
        return 0
    # These can make a defined result of an undefined source, or keep some of its bits.
    picks = row.op == Op.SELECT or Op.AND <= row.op <= Op.NOT or row.op == Op.MOVE
    origin, mixed = 0, False
    for index in range(1, cell_count(s)):
        x, place = operand(s, index), layout(s, index)
        if is_tensor(x) and not origin:
            if place.stride > 1:
                return 0
            at = lane_offset(place, r, first)
            stop = at + row_extent(place, end - first)
            mixed |= defined_until(s, x, at, stop) < stop
            origin = common_origin(s, x, at, stop) if mixed and not picks else 0
    if mixed and not origin:
        return 0
    dst = layout(s, 0)
    set_bytes(s, operand(s, 0), lane_offset(dst, r, first), lane_bytes(dst, end - first), origin)
    return 1


@linked
def track_repeat(s: State, row: Row, r: int, first: int, end: int, lanes: int) -> None:
    """Lanes `first` to `end` of a row, `lanes` to a block. It looks at all the sources first."""
    if _track_whole(s, row, r, first, end):
        return
    dst, place, found = operand(s, 0), layout(s, 0), i64(scratch(s, 3))
    blocks = ceil_div(end - first, lanes)
    for block in range(blocks):
        lane = first + block * lanes
        found[2 * block] = _undefined_results(s, row, r, lane, min(lanes, end - lane))
        found[2 * block + 1], s.origin = s.origin, 0
    for block in range(blocks):
        lane, undefined, origin = first + block * lanes, found[2 * block], found[2 * block + 1]
        at, count = lane_offset(place, r, lane), min(lanes, end - lane)
        if row.op == Op.COMPARE:
            for byte in range(ceil_div(count, 8)):
                set_bits(s, dst, at + byte, undefined >> 8 * byte & 255, origin)
        elif undefined and _needs_bits(s, row, r, lane):
            _track_bits(s, row, r, lane, count, origin)
        else:
            set_lanes(s, dst, at, place.bits // 8, lanes_taken(s, lane, count), undefined, origin)
