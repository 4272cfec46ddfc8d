"""Sorting, largest first and stably, with NaN before all: whole rows, runs of 32, and merges."""

from npu.dtypes import BLOCK
from npu.engine.access import require, touch, touch_rows
from npu.engine.cross_lane import row_pitch, touch_tile
from npu.engine.elements import FLOAT16, FLOAT32, INT32, UINT32, item_size, load_item
from npu.engine.jit import clear, i16, i32, i64, inlined, linked, move
from npu.engine.notes import refuse, require_types
from npu.engine.state import RESULT, SOURCE, WRITE, Row, State
from npu.engine.tables import address_of, cell, cell_count, executes, is_tensor, operand, scratch
from npu.engine.timing import occupy_vector
from npu.engine.undefined import carry, first_origin, set_bytes
from npu.isa import MOST_REPEATS, Fault, Memory

SORT_CYCLES = 16.0  # a guess, for one pass over one repeat
RUN = 32  # elements that the chip sorts at once
LONGEST_LIST = 4095
PAIR = 8  # bytes of a score and its index; the index is the upper half
_FIRST_LIST = 3  # among the cells of a merge


@inlined
def _rank(address: int, size: int) -> int:
    """A number that is smaller for a score that comes earlier."""
    bits = load_item(address, size)
    magnitude, infinity = (bits & 0x7FFFFFFF, 0x7F800000) if size == 4 else (bits & 0x7FFF, 0x7C00)
    return -0x7F800001 if magnitude > infinity else magnitude if bits < 0 else -magnitude


@inlined
def _sort_keys(keys: int, spare: int, counts: int, width: int) -> None:
    """Sort by the upper 32 bits, stably: by insertion if there are few, else a byte at a time."""
    if width <= 48:
        for i in range(1, width):
            key, at = i64(keys)[i], i
            while at and i64(keys)[at - 1] > key:
                i64(keys)[at] = i64(keys)[at - 1]
                at -= 1
            i64(keys)[at] = key
        return
    for shift in range(32, 64, 8):
        sign, starts = 128 if shift == 56 else 0, i32(counts)
        clear(counts, 4 * 257)
        for i in range(width):
            starts[(i64(keys)[i] >> shift & 255 ^ sign) + 1] += 1
        for digit in range(256):
            starts[digit + 1] += starts[digit]
        for i in range(width):
            digit = i64(keys)[i] >> shift & 255 ^ sign
            i64(spare)[starts[digit]] = i64(keys)[i]
            starts[digit] += 1
        keys, spare = spare, keys


@linked
def _order(s: State, src: int, width: int, size: int) -> None:
    """Leave the sorted places in the low halves of the words of scratch part 0, and the scores in 2."""
    keys, values = scratch(s, 0), scratch(s, 2)
    move(values, src, size * width)
    for i in range(width):
        i64(keys)[i] = _rank(values + i * size, size) << 32 | i
    _sort_keys(keys, scratch(s, 1), scratch(s, 3), width)


@linked
def run_sort(s: State, row: Row) -> None:
    dst, src, index, width = operand(s, 0), operand(s, 1), operand(s, 2), row.width
    passes = 1  # runs of 32 are sorted, then merged four at a time
    while RUN << 2 * (passes - 1) < width:
        passes += 1
    occupy_vector(s, PAIR * width, row.rows, SORT_CYCLES * passes)
    require_types(s, dst.dtype == FLOAT32 and src.dtype == FLOAT32 and index.dtype == INT32)
    touch_tile(s, src, width, row.rows, SOURCE)
    touch_tile(s, dst, width, row.rows, RESULT)
    touch_tile(s, index, width, row.rows, RESULT)
    for r in range(row.rows if executes(s) else 0):
        at, to, index_at = r * row_pitch(src, width), r * row_pitch(dst, width), r * row_pitch(index, width)
        _order(s, address_of(s, src) + at, width, 4)
        target, places = i32(address_of(s, dst) + to), i32(address_of(s, index) + index_at)
        for i in range(width):
            places[i] = i32(scratch(s, 0))[2 * i]
            target[i] = i32(scratch(s, 2))[places[i]]
        if s.undefined:
            origin = first_origin(s, src, at, 4 * width)
            set_bytes(s, dst, to, 4 * width, origin)
            set_bytes(s, index, index_at, 4 * width, origin)


@linked
def run_sort32(s: State, row: Row) -> None:
    dst, src, index, size = operand(s, 0), operand(s, 1), operand(s, 2), item_size(operand(s, 1).dtype)
    occupy_vector(s, PAIR * RUN, row.rows, SORT_CYCLES)
    require_types(s, dst.dtype == src.dtype and src.dtype <= FLOAT16 and index.dtype in (INT32, UINT32))
    touch_rows(s, src, RUN * size * row.rows, 0, 1, SOURCE)
    touch_rows(s, index, RUN * 4 * row.rows, 0, 1, SOURCE)
    touch_rows(s, dst, RUN * PAIR * row.rows, 0, 1, RESULT)
    pairs, origins = i64(scratch(s, 1)), i64(scratch(s, 3))
    for first in range(0, RUN * row.rows if executes(s) else 0, RUN):
        _order(s, address_of(s, src) + first * size, RUN, size)
        unordered = first_origin(s, src, first * size, RUN * size) if s.undefined else 0
        for i in range(RUN):
            place = i32(scratch(s, 0))[2 * i]
            score = load_item(scratch(s, 2) + place * size, size) & (1 << 8 * size) - 1
            pairs[i] = load_item(address_of(s, index) + 4 * (first + place), 4) << 32 | score
            origins[i] = first_origin(s, index, 4 * (first + place), 4) if s.undefined else 0
        move(address_of(s, dst) + first * PAIR, scratch(s, 1), RUN * PAIR)
        for i in range(RUN if s.undefined else 0):
            set_bytes(s, dst, (first + i) * PAIR, 4, unordered)
            set_bytes(s, dst, (first + i) * PAIR + 4, 4, unordered or origins[i])


@linked
def _merge(s: State, row: Row, skip: int, taken: int) -> None:
    """Merge the lists that start `skip` bytes on, and count what is taken from each."""
    dst, lengths, counts = operand(s, 0), i64(cell(s, 2)), i64(taken)
    size, lists, total, unordered = item_size(dst.dtype), cell_count(s) - _FIRST_LIST, 0, 0
    sources = i64(scratch(s, 0))  # for each pair of the result, its list and its place there
    clear(taken, 4 * 8)
    while True:
        best, best_rank = -1, 0
        for number in range(lists):
            x, at = operand(s, _FIRST_LIST + number), skip + PAIR * counts[number]
            if counts[number] < lengths[number]:
                rank = _rank(address_of(s, x) + at, size)
                if s.undefined and not unordered:
                    unordered = first_origin(s, x, at, size)
                if best < 0 or rank < best_rank:
                    best, best_rank = number, rank
        if best < 0:
            break
        sources[3 * total], sources[3 * total + 1], sources[3 * total + 2] = best, counts[best], unordered
        counts[best] += 1
        total += 1
        if row.mode and counts[best] == lengths[best]:
            break
    touch(s, dst, skip, PAIR * total, 0, 1, RESULT)
    for i in range(0 if s.fault else total):
        x, at = operand(s, _FIRST_LIST + sources[3 * i]), skip + PAIR * sources[3 * i + 1]
        move(address_of(s, dst) + skip + PAIR * i, address_of(s, x) + at, PAIR)
        if sources[3 * i + 2]:
            set_bytes(s, dst, skip + PAIR * i, PAIR, sources[3 * i + 2])
        elif s.undefined:
            carry(s, dst, skip + PAIR * i, x, at, PAIR, 0)


@linked
def run_merge_sort(s: State, row: Row) -> None:
    dst, counts, lengths, lists = operand(s, 0), operand(s, 1), i64(cell(s, 2)), cell_count(s) - _FIRST_LIST
    total, taken = 0, scratch(s, 1)
    for number in range(min(lists, 4)):
        total += lengths[number]
        if not 0 <= lengths[number] <= LONGEST_LIST or row.rows > MOST_REPEATS:
            refuse(s, Fault.FIELD_OVERFLOW)
    if not 1 <= lists <= 4:
        refuse(s, Fault.ILLEGAL_INSTRUCTION)
    occupy_vector(s, PAIR * total * row.rows, 1, SORT_CYCLES)
    require_types(s, dst.dtype <= FLOAT16)
    require(s, dst, Memory.UB, BLOCK, 0)
    for number in range(0 if s.fault else lists):
        x = operand(s, _FIRST_LIST + number)
        require(s, x, Memory.UB, PAIR, 0)
        touch(s, x, 0, PAIR * lengths[number], PAIR * total, row.rows, SOURCE)
    for r in range(row.rows if executes(s) else 0):
        _merge(s, row, r * PAIR * total, taken)
    if is_tensor(counts):
        require(s, counts, Memory.UB, 2, 0)
        touch(s, counts, 0, 8, 0, 1, WRITE)
        for number in range(4 if executes(s) else 0):
            i16(address_of(s, counts))[number] = i64(taken)[number]
