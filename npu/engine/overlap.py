"""The rule for a vector instruction whose result shares bytes with a source. It holds for each repeat.

No repeat may read what an earlier one wrote. Within a repeat, a source of the result's width is the result
itself, or lies apart from it.
"""

from npu.engine.jit import clear, inlined, linked
from npu.engine.masks import lane_bytes, lane_offset, next_lane, piece_end, row_extent
from npu.engine.notes import warn
from npu.engine.races import describe, next_access, shared_bytes
from npu.engine.shadow import mark, run_end
from npu.engine.state import Layout, Row, State
from npu.engine.tables import access_at, buffer_of, cell_count, is_tensor, layout, operand, scratch
from npu.isa import Fault, Op


@inlined
def _start(s: State, place: Layout) -> int:
    return place.address - s.local_memory


@inlined
def _end(s: State, place: Layout) -> int:
    return _start(s, place) + (s.rows - 1) * place.pitch + row_extent(place, s.width)


@inlined
def _shares_bytes(s: State, dst: Layout, src: Layout) -> bool:
    """Whether a source may meet the result, other than lane for lane or by a narrowing in place."""
    alike = src.address == dst.address and src.pitch == dst.pitch and src.stride == dst.stride
    if alike and (dst.bits == src.bits or (dst.bits < src.bits and dst.stride == 1)):
        return False
    if _start(s, src) >= _end(s, dst) or _start(s, dst) >= _end(s, src):
        return False
    written, read = next_access(s), access_at(scratch(s, 2))
    describe(written, _start(s, dst), row_extent(dst, s.width), dst.pitch, s.rows)
    describe(read, _start(s, src), row_extent(src, s.width), src.pitch, s.rows)
    return shared_bytes(s, written, read) != 0


@linked
def overlapping_sources(s: State) -> int:
    """A bit for each source that `check_repeat` must look at."""
    sources, start, end = 0, s.space_bytes, 0
    for index in range(1, cell_count(s)):
        dst, src = layout(s, 0), layout(s, index)
        if is_tensor(operand(s, index)) and _shares_bytes(s, dst, src):
            sources |= 1 << index
            start, end = min(start, _start(s, src), _start(s, dst)), max(end, _end(s, src), _end(s, dst))
    if sources:  # a bit for each byte that the repeats so far have written
        clear(scratch(s, 2) + start // 8, (end - start) // 8 + 2)
    return sources


@linked
def _meets_result(s: State, index: int, r: int, lane: int, end: int) -> int:
    """Mark a repeat's result as written; or, for a source, report the first written byte that it reads."""
    place, written = layout(s, index), scratch(s, 2)
    lane = next_lane(s, lane, end) if place.bits > 1 else lane
    while lane < end:
        last = piece_end(s, place, lane, end)
        start = _start(s, place) + lane_offset(place, r, lane)
        stop = start + lane_bytes(place, last - lane)
        if index == 0:
            mark(written, start, stop)
        elif run_end(written, start, stop, 0) < stop:
            start, dst = run_end(written, start, stop, 0), operand(s, 0)
            base = buffer_of(s, dst).base
            warn(s, Fault.OPERAND_OVERLAP, dst.buffer, start - base, run_end(written, start, stop, 1) - base)
            return 1
        lane = next_lane(s, last, end)
    return 0


@inlined
def _accumulates(s: State, row: Row, index: int) -> bool:
    """The chip lets the second source of these instructions read earlier repeats, if either stays put."""
    stays = s.rows > 1 and min(layout(s, 0).pitch, layout(s, index).pitch) == 0
    return index == 2 and stays and row.op <= Op.MIN and row.op != Op.DIV


@inlined
def _coincides(s: State, index: int, r: int, first: int) -> bool:
    """Whether a source of the result's width lies exactly on it in one repeat."""
    dst, src = layout(s, 0), layout(s, index)
    same_start = src.address + lane_offset(src, r, first) == dst.address + lane_offset(dst, r, first)
    return same_start and src.stride == dst.stride


@linked
def check_repeat(s: State, row: Row, sources: int, r: int, first: int, end: int) -> int:
    """Check lanes `first` to `end` of a row. Gives the sources still to check: none after a hazard."""
    for index in range(1, cell_count(s)):
        if (
            sources >> index & 1
            and not _accumulates(s, row, index)
            and _meets_result(s, index, r, first, end)
        ):
            return 0
    if row.op == Op.MOVE and _coincides(s, 1, r, first):
        return sources  # it changes no byte
    _meets_result(s, 0, r, first, end)
    for index in range(1, cell_count(s)):
        is_alike = sources >> index & 1 and layout(s, index).bits == layout(s, 0).bits
        may_meet = _coincides(s, index, r, first) if is_alike else True
        if not (may_meet or _accumulates(s, row, index)) and _meets_result(s, index, r, first, end):
            return 0
    return sources
