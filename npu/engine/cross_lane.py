"""Vector instructions that move data between lanes: reductions, broadcast, gather, transpose and sort."""

from npu.dtypes import BLOCK
from npu.engine.access import (
    check_access,
    describe,
    next_access,
    require,
    require_written,
    touch,
    touch_rows,
)
from npu.engine.alu import fold, formula_key
from npu.engine.elements import FLOAT32, INT32, fill_block, item_size, load_item, store_item, transpose
from npu.engine.jit import clear, f32, i32, i64, inlined, linked, move
from npu.engine.shadow import all_written, mark
from npu.engine.state import READ, WRITE, Operand, Row, State
from npu.engine.tables import (
    address_of,
    buffer_of,
    ceil_div,
    cell_count,
    executes,
    fail,
    operand,
    pitch_of,
    require_types,
    round_up,
    scratch,
)
from npu.engine.timing import occupy_vector
from npu.isa import FRACTAL, Fault, Memory, Op

LEAF = 128  # elements that one leaf of a reduction's tree takes
# For one repeat: a float32 sum, any other reduction, a gather of bytes, and (a guess) a pass of a sort.
SUM_CYCLES, REDUCE_CYCLES, GATHER_CYCLES, SORT_CYCLES = 3.0, 7.0, 48.0, 16.0


@inlined
def _row_pitch(x: Operand, width: int) -> int:
    return pitch_of(x, round_up(width * item_size(x.dtype), BLOCK))


@inlined
def _touch_tile(s: State, x: Operand, width: int, rows: int, kind: int) -> None:
    touch_rows(s, x, width * item_size(x.dtype), _row_pitch(x, width), rows, kind)


@inlined
def _require_apart(s: State, dst: Operand, src: Operand) -> None:
    if dst.buffer == src.buffer and dst.offset == src.offset:
        fail(s, Fault.OPERAND_OVERLAP, dst.buffer, dst.offset, dst.offset + BLOCK)


@inlined
def _reduce_row(s: State, key: int, src: int, width: int, size: int) -> int:
    partial = scratch(s, 0)
    while True:
        leaves = ceil_div(width, LEAF)
        for leaf in range(leaves):
            fold(key, partial + leaf * size, src + leaf * LEAF * size, min(LEAF, width - leaf * LEAF))
        if leaves == 1:
            return load_item(partial, size)
        src, width = partial, leaves


@inlined
def _first_equal(src: int, size: int, bits: int) -> int:
    """Where a float first occurs in a row that has it. Zeros are equal, and so are NaNs."""
    magnitude, infinity = (0x7FFFFFFF, 0x7F800000) if size == 4 else (0x7FFF, 0x7C00)
    at = 0
    while True:
        item = load_item(src + at * size, size)
        if item == bits or item & magnitude > infinity or (item | bits) & magnitude == 0:
            return at
        at += 1


@linked
def run_reduce(s: State, row: Row) -> None:
    dst, src, size = operand(s, 0), operand(s, 1), item_size(operand(s, 1).dtype)
    length, pitch, indexed = row.width * size, _row_pitch(src, row.width), cell_count(s) == 3
    if length <= BLOCK and pitch == BLOCK:  # a block reduction takes eight rows in one repeat
        occupy_vector(s, BLOCK * row.rows, 1, 1.0 if size == 4 else REDUCE_CYCLES)
    else:
        occupy_vector(s, length, row.rows, SUM_CYCLES if size == 4 and row.mode == Op.ADD else REDUCE_CYCLES)
    key = formula_key(Op.REDUCE.value, row.mode, dst.dtype, src.dtype)
    require_types(s, fold(key, scratch(s, 0), 0, 0) != 0 and (not indexed or operand(s, 2).dtype == INT32))
    _touch_tile(s, src, row.width, row.rows, READ)
    index = operand(s, 2 if indexed else 0)
    for x in (dst, index):
        require(s, x, Memory.UB, item_size(x.dtype), 0)
        touch(s, x, 0, item_size(x.dtype), pitch_of(x, item_size(x.dtype)), row.rows, WRITE)
    if executes(s):
        source, target, places = address_of(s, src), address_of(s, dst), address_of(s, index)
        for r in range(row.rows):
            bits = _reduce_row(s, key, source + r * pitch, row.width, size)
            if indexed:
                i32(places + r * pitch_of(index, 4))[0] = _first_equal(source + r * pitch, size, bits)
            store_item(target + r * pitch_of(dst, size), size, bits)


@linked
def run_brcb(s: State, row: Row) -> None:
    dst, src, size = operand(s, 0), operand(s, 1), item_size(operand(s, 1).dtype)
    pitch = pitch_of(dst, BLOCK)
    occupy_vector(s, BLOCK * row.width, 1, 1.0)
    require_types(s, dst.dtype == src.dtype and size in (2, 4))
    _require_apart(s, dst, src)
    touch_rows(s, src, row.width * size, 0, 1, READ)
    touch_rows(s, dst, BLOCK, pitch, row.width, WRITE)
    if executes(s):
        target, source = address_of(s, dst), address_of(s, src)
        for i in range(row.width):
            fill_block(target + i * pitch, size, load_item(source + i * size, size))


@linked
def run_arange(s: State, row: Row) -> None:
    dst = operand(s, 0)
    occupy_vector(s, 4 * row.width, 1, 2.0)
    require_types(s, dst.dtype in (INT32, FLOAT32))
    _touch_tile(s, dst, row.width, 1, WRITE)
    if executes(s):
        target, first = address_of(s, dst), row.scalar
        if dst.dtype == INT32:
            for i in range(row.width):
                i32(target)[i] = int(first) + i
        else:
            for i in range(row.width):
                f32(target)[i] = first + i


@linked
def _touch_indexed(s: State, x: Operand, skip: int, index: int, width: int, kind: int) -> None:
    """Access the elements that a row of indices names. Races are judged on the range that they span."""
    size, buffer, places = item_size(x.dtype), buffer_of(s, x), i32(index)
    low = high = places[0]
    for i in range(width):
        low, high = min(low, places[i]), max(high, places[i])
    base = x.offset + skip
    start, end = base + low * size, base + (high + 1) * size
    describe(next_access(s), start, end - start, 0, 1)
    check_access(s, x.buffer, next_access(s), kind, 0)
    if s.fault or end <= buffer.prefix or all_written(buffer.shadow, start, end):
        return
    for i in range(width):
        at = base + places[i] * size
        if kind == WRITE:
            mark(buffer.shadow, at, at + size)
        elif not i64(buffer.shadow)[at >> 6] >> (at & 63) & 1:
            describe(next_access(s), at, size, 0, 1)
            require_written(s, x.buffer, next_access(s))


@inlined
def _move_indexed(dense: int, sparse: int, index: int, width: int, size: int, gathers: bool) -> None:
    for i in range(width):
        here, there = dense + i * size, sparse + i32(index)[i] * size
        store_item(here if gathers else there, size, load_item(there if gathers else here, size))


@linked
def run_indexed(s: State, row: Row) -> None:
    """Gather or scatter: `dense` is taken in order, and `sparse` through the indices."""
    dense, sparse, index = operand(s, 0), operand(s, 1), operand(s, 2)
    size, gathers, width = item_size(dense.dtype), row.op == Op.GATHER, row.width
    occupy_vector(s, width * size, row.rows, GATHER_CYCLES / min(size, 4))
    require_types(s, dense.dtype == sparse.dtype and index.dtype == INT32)
    _require_apart(s, dense, sparse)
    require(s, sparse, Memory.UB, size, 0)
    _touch_tile(s, index, width, row.rows, READ)
    _touch_tile(s, dense, width, row.rows, WRITE if gathers else READ)
    if not (s.values or gathers or s.fault):  # with no indices to go by, all of it may be written
        touch(s, sparse, 0, buffer_of(s, sparse).size - sparse.offset, 0, 1, WRITE)
    for r in range(row.rows if executes(s) else 0):
        places, skip = address_of(s, index) + r * _row_pitch(index, width), r * pitch_of(sparse, 0)
        _touch_indexed(s, sparse, skip, places, width, READ if gathers else WRITE)
        if s.fault:
            return
        here, there = address_of(s, dense) + r * _row_pitch(dense, width), address_of(s, sparse) + skip
        if gathers and size == 4:  # constants let the compiler make a tight loop of each common case
            _move_indexed(here, there, places, width, 4, True)
        elif gathers and size == 2:
            _move_indexed(here, there, places, width, 2, True)
        else:
            _move_indexed(here, there, places, width, size, gathers)


@linked
def run_transpose(s: State, row: Row) -> None:
    dst, src, size = operand(s, 0), operand(s, 1), item_size(operand(s, 1).dtype)
    occupy_vector(s, round_up(row.width * size, BLOCK) * FRACTAL, ceil_div(row.rows, FRACTAL), 4.0)
    require_types(s, dst.dtype == src.dtype)
    _require_apart(s, dst, src)
    _touch_tile(s, src, row.width, row.rows, READ)
    _touch_tile(s, dst, row.rows, row.width, WRITE)
    if executes(s):
        dst_pitch, src_pitch = _row_pitch(dst, row.rows), _row_pitch(src, row.width)
        transpose(address_of(s, dst), dst_pitch, address_of(s, src), src_pitch, row.width, row.rows, size)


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
def run_sort(s: State, row: Row) -> None:
    dst, src, index, width = operand(s, 0), operand(s, 1), operand(s, 2), row.width
    passes = 1  # runs of 32 are sorted, then merged four at a time
    while 32 << 2 * (passes - 1) < width:
        passes += 1
    occupy_vector(s, 8 * width, row.rows, SORT_CYCLES * passes)
    require_types(s, dst.dtype == FLOAT32 and src.dtype == FLOAT32 and index.dtype == INT32)
    _touch_tile(s, src, width, row.rows, READ)
    _touch_tile(s, dst, width, row.rows, WRITE)
    _touch_tile(s, index, width, row.rows, WRITE)
    keys, values = scratch(s, 0), scratch(s, 2)
    for r in range(row.rows if executes(s) else 0):
        move(values, address_of(s, src) + r * _row_pitch(src, width), 4 * width)
        for i in range(width):
            magnitude = i32(values)[i] & 0x7FFFFFFF
            rank = -0x7F800001 if magnitude > 0x7F800000 else magnitude if i32(values)[i] < 0 else -magnitude
            i64(keys)[i] = rank << 32 | i
        _sort_keys(keys, scratch(s, 1), scratch(s, 3), width)
        target = i32(address_of(s, dst) + r * _row_pitch(dst, width))
        places = i32(address_of(s, index) + r * _row_pitch(index, width))
        for i in range(width):
            places[i] = i64(keys)[i] & 0x7FFFFFFF
            target[i] = i32(values)[places[i]]
