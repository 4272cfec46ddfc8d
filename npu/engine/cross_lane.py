"""Vector instructions that move data in a fixed pattern: broadcast, counting, transposing and packing."""

from npu.dtypes import BLOCK
from npu.engine.access import require, touch, touch_rows
from npu.engine.alu import formula_key
from npu.engine.elements import (
    FLOAT16,
    FLOAT32,
    INT8,
    INT16,
    INT32,
    fill_block,
    item_size,
    load_item,
    run_dense,
    transpose,
)
from npu.engine.jit import f32, i32, i64, inlined, linked, move, u8
from npu.engine.notes import refuse, require_types, warn
from npu.engine.shadow import low_bits
from npu.engine.state import RESULT, SOURCE, WRITE, Operand, Row, State
from npu.engine.tables import address_of, ceil_div, cell_count, executes, operand, pitch_of, round_up, scratch
from npu.engine.timing import occupy_vector
from npu.engine.undefined import carry, first_origin, set_bytes, set_lanes, undefined_lanes
from npu.isa import FRACTAL, MASKED, MOST_REPEATS, Fault, Memory, Op

TRANSPOSE_CYCLES = 4.0  # for one repeat
BRCB_LANES = 8  # elements that one repeat broadcasts
_CAST = Op.CAST.value


@inlined
def row_pitch(x: Operand, width: int) -> int:
    return pitch_of(x, round_up(width * item_size(x.dtype), BLOCK))


@inlined
def touch_tile(s: State, x: Operand, width: int, rows: int, kind: int) -> None:
    touch_rows(s, x, width * item_size(x.dtype), row_pitch(x, width), rows, kind)


@linked
def require_apart(s: State, dst: Operand, src: Operand) -> None:
    if address_of(s, dst) == address_of(s, src):
        warn(s, Fault.OPERAND_OVERLAP, dst.buffer, dst.offset, dst.offset + BLOCK)


@linked
def run_brcb(s: State, row: Row) -> None:
    dst, src, size = operand(s, 0), operand(s, 1), item_size(operand(s, 1).dtype)
    width, step, pitch = row.width, pitch_of(dst, BLOCK), 0
    if row.width == MASKED:
        width, step, pitch = BRCB_LANES, BLOCK * dst.block_stride, pitch_of(dst, BRCB_LANES * BLOCK)
        if row.rows > MOST_REPEATS:
            refuse(s, Fault.FIELD_OVERFLOW)
    occupy_vector(s, BLOCK * width, row.rows, 1.0)
    require_types(s, dst.dtype == src.dtype and size in (2, 4))
    require_apart(s, dst, src)
    touch_rows(s, src, width * row.rows * size, 0, 1, SOURCE)
    require(s, dst, Memory.UB, BLOCK, pitch | (step if width > 1 else 0))
    if step == BLOCK:
        touch(s, dst, 0, width * BLOCK, pitch, row.rows, RESULT)
    for r in range(0 if step == BLOCK else row.rows):
        touch(s, dst, r * pitch, BLOCK, step, width, RESULT)
    if not executes(s):
        return
    target, source = address_of(s, dst), address_of(s, src)
    for r in range(row.rows):
        for i in range(width):
            to, at = r * pitch + i * step, (r * width + i) * size
            fill_block(target + to, size, load_item(source + at, size))
            if s.undefined:
                set_bytes(s, dst, to, BLOCK, first_origin(s, src, at, size))


@linked
def run_arange(s: State, row: Row) -> None:
    dst, size, first = operand(s, 0), item_size(operand(s, 0).dtype), row.scalar
    wide = FLOAT32 if dst.dtype <= FLOAT16 else INT32
    occupy_vector(s, size * row.width, 1, 2.0)
    require_types(s, dst.dtype in (INT32, FLOAT32, INT16, FLOAT16))
    touch_tile(s, dst, row.width, 1, WRITE)
    if not executes(s):
        return
    target = address_of(s, dst) if size == 4 else scratch(s, 0)
    if wide == INT32:
        for i in range(row.width):
            i32(target)[i] = int(first) + i
    else:
        for i in range(row.width):
            f32(target)[i] = first + i
    if size == 2:
        run_dense(formula_key(_CAST, 0, dst.dtype, wide), row.width, target, 2, target, 0, 4)
        move(address_of(s, dst), target, 2 * row.width)


@linked
def run_transpose(s: State, row: Row) -> None:
    dst, src, size = operand(s, 0), operand(s, 1), item_size(operand(s, 1).dtype)
    row_bytes = round_up(row.width * size, BLOCK)
    occupy_vector(s, row_bytes * FRACTAL, ceil_div(row.rows, FRACTAL), TRANSPOSE_CYCLES)
    require_types(s, dst.dtype == src.dtype)
    require_apart(s, dst, src)
    touch_tile(s, src, row.width, row.rows, SOURCE)
    touch_tile(s, dst, row.rows, row.width, RESULT)
    if executes(s):
        dst_pitch, src_pitch = row_pitch(dst, row.rows), row_pitch(src, row.width)
        transpose(address_of(s, dst), dst_pitch, address_of(s, src), src_pitch, row.width, row.rows, size)
        for r in range(row.rows if s.undefined else 0):
            for column in range(row.width):
                carry(s, dst, column * dst_pitch + r * size, src, r * src_pitch + column * size, size, 0)


@inlined
def _block_offset(s: State, row: Row, index: int, r: int) -> int:
    """Where one of a transposition's 32 operands lies in a repeat. Bytes take one half of each block."""
    x, high = operand(s, index), row.mode >> (index < FRACTAL) & 1
    return r * pitch_of(x, 0) + (FRACTAL * high if item_size(x.dtype) == 1 else 0)


@linked
def _track_blocks(s: State, row: Row, r: int, size: int, lanes: int) -> None:
    undefined, origins = i64(scratch(s, 2)), i64(scratch(s, 3))
    for i in range(FRACTAL):
        src, at = operand(s, FRACTAL + i), _block_offset(s, row, FRACTAL + i, r)
        undefined[i] = undefined_lanes(s, src, at, size, lanes)
        origins[i] = first_origin(s, src, at, size * lanes)
    for i in range(FRACTAL):
        column, first, bits, origin = i * lanes // FRACTAL, i * lanes % FRACTAL, 0, 0
        for lane in range(lanes):
            if undefined[first + lane] >> column & 1:
                bits, origin = bits | 1 << lane, origin or origins[first + lane]
        set_lanes(s, operand(s, i), _block_offset(s, row, i, r), size, low_bits(lanes), bits, origin)


@linked
def run_transpose_blocks(s: State, row: Row) -> None:
    """The columns of 16 blocks, one after another, fill 16 blocks."""
    size = item_size(operand(s, 0).dtype)
    lanes, before, after = min(FRACTAL, BLOCK // size), scratch(s, 0), scratch(s, 1)
    length = lanes * size
    if cell_count(s) != 2 * FRACTAL or row.rows > MOST_REPEATS:
        refuse(s, Fault.FIELD_OVERFLOW)
        return
    occupy_vector(s, BLOCK * FRACTAL * row.rows, 1, TRANSPOSE_CYCLES)
    require_types(s, size <= 4)
    for index in range(2 * FRACTAL - 1, -1, -1):
        x, kind = operand(s, index), SOURCE if index >= FRACTAL else RESULT
        require(s, x, Memory.UB, BLOCK, pitch_of(x, 0))
        touch(s, x, _block_offset(s, row, index, 0), length, pitch_of(x, 0), row.rows, kind)
    for r in range(row.rows if executes(s) else 0):
        for i in range(FRACTAL):
            at = address_of(s, operand(s, FRACTAL + i)) + _block_offset(s, row, FRACTAL + i, r)
            move(before + i * length, at, length)
        transpose(after, FRACTAL * size, before, length, lanes, FRACTAL, size)
        for i in range(FRACTAL):
            move(address_of(s, operand(s, i)) + _block_offset(s, row, i, r), after + i * length, length)
        if s.undefined:
            _track_blocks(s, row, r, size, lanes)


@inlined
def _pack_int4(s: State, row: Row, dst: int, src: int) -> None:
    wide = scratch(s, 0)
    run_dense(formula_key(_CAST, row.mode, INT8, FLOAT16), row.width, wide, 1, src, 0, 2)
    for i in range(row.width):
        nibble = max(-8, min(7, (u8(wide)[i] ^ 128) - 128)) & 15
        u8(dst)[i // 2] = u8(dst)[i // 2] | nibble << 4 if i % 2 else nibble


@inlined
def _unpack_int4(s: State, row: Row, dst: int, src: int) -> None:
    wide, halves = scratch(s, 0), scratch(s, 1)
    for i in range(row.width):
        u8(wide)[i] = (u8(src)[i // 2] >> i % 2 * 4 & 15 ^ 8) - 8
    run_dense(formula_key(_CAST, 0, FLOAT16, INT8), row.width, halves, 2, wide, 0, 1)
    move(dst, halves, 2 * row.width)


@linked
def run_cast_int4(s: State, row: Row) -> None:
    """Between float16 and int4, of which a byte holds two: the first in its low half."""
    dst, src, pairs = operand(s, 0), operand(s, 1), row.width // 2
    packs = src.dtype == FLOAT16
    dst_size, src_size = (1, 4) if packs else (4, 1)  # of a pair
    dst_pitch = pitch_of(dst, round_up(pairs * dst_size, BLOCK))
    src_pitch = pitch_of(src, round_up(pairs * src_size, BLOCK))
    occupy_vector(s, 2 * row.width, row.rows, 1.0)
    require_types(s, dst.dtype == INT8 if packs else dst.dtype == FLOAT16 and src.dtype == INT8)
    require_types(s, run_dense(formula_key(_CAST, row.mode, INT8, FLOAT16), 0, 0, 1, 0, 0, 2) != 0)
    if row.width % 2:
        refuse(s, Fault.ILLEGAL_INSTRUCTION)
    touch_rows(s, src, pairs * src_size, src_pitch, row.rows, SOURCE)
    touch_rows(s, dst, pairs * dst_size, dst_pitch, row.rows, RESULT)
    for r in range(row.rows if executes(s) else 0):
        target, source = address_of(s, dst) + r * dst_pitch, address_of(s, src) + r * src_pitch
        if packs:
            _pack_int4(s, row, target, source)
        else:
            _unpack_int4(s, row, target, source)
        for pair in range(pairs if s.undefined else 0):
            origin = first_origin(s, src, r * src_pitch + pair * src_size, src_size)
            set_bytes(s, dst, r * dst_pitch + pair * dst_size, dst_size, origin)
