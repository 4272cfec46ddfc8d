"""Elements at raw addresses: their types, and reading, filling, converting and transposing them."""

from npu import dtypes
from npu.dtypes import BLOCK
from npu.engine.alu import PAIRED, apply, formula_key
from npu.engine.jit import f32, f64, i16, i32, i64, inlined, linked, u8
from npu.engine.state import ITEM_SIZES, Operand, State
from npu.engine.tables import ceil_div, row_at, scratch
from npu.isa import BITS_OPERAND, FRACTAL, Op

FLOAT32, FLOAT16, BFLOAT16 = dtypes.float32.code, dtypes.float16.code, dtypes.bfloat16.code
INT8, INT16, INT32, INT64 = dtypes.int8.code, dtypes.int16.code, dtypes.int32.code, dtypes.int64.code
UINT8, UINT16, UINT32 = dtypes.uint8.code, dtypes.uint16.code, dtypes.uint32.code
FLOAT64 = dtypes.float64.code


@inlined
def item_size(dtype: int) -> int:
    return ITEM_SIZES >> 4 * dtype & 15


@inlined
def load_item(address: int, size: int) -> int:
    if size == 4:
        return int(i32(address)[0])
    if size == 2:
        return int(i16(address)[0])
    return int(i64(address)[0]) if size == 8 else int(u8(address)[0] & 255)


@inlined
def store_item(address: int, size: int, bits: int) -> None:
    if size == 4:
        i32(address)[0] = bits
    elif size == 2:
        i16(address)[0] = bits
    elif size == 8:
        i64(address)[0] = bits
    else:
        u8(address)[0] = bits


@inlined
def fill_block(address: int, size: int, bits: int) -> None:
    if size < 8:
        bits &= (1 << 8 * size) - 1
        bits *= 0x100000001 if size == 4 else 0x1000100010001 if size == 2 else 0x101010101010101
    for word in range(BLOCK // 8):
        i64(address)[word] = bits


@linked
def run_dense(key: int, count: int, dst: int, dst_size: int, a: int, b: int, size: int) -> int:
    """Apply a formula to runs of elements. It may write up to a block past the end of `dst`."""
    lanes = BLOCK // max(dst_size, size)
    pairs, dst_step, step = count // (2 * lanes), lanes * dst_size, lanes * size
    done = 2 * pairs * apply(key | PAIRED, pairs, dst, a, b, 0, 2 * dst_step, 2 * step, 2 * step, 0)
    dst, a, b = dst + done * dst_step, a + done * step, b + done * step
    return apply(key, ceil_div(count, lanes) - done, dst, a, b, 0, dst_step, step, step, 0)


@linked
def scalar_bits(s: State, value: float, dtype: int) -> int:
    """A number as an element of a type."""
    spare = scratch(s, 3)
    if dtype == FLOAT64:
        f64(spare)[0] = value
    elif dtype > BFLOAT16:
        return int(value)
    else:
        f32(spare)[0] = value
        if dtype != FLOAT32:
            apply(formula_key(Op.CAST.value, 0, dtype, FLOAT32), 1, spare, spare, 0, 0, 0, 0, 0, 0)
    return load_item(spare, item_size(dtype))


@inlined
def number_bits(s: State, x: Operand, dtype: int) -> int:
    """The element that a cell holds in place of a tensor."""
    return x.offset if x.buffer == BITS_OPERAND else scalar_bits(s, row_at(s.row).scalar, dtype)


@inlined
def _transpose_items(
    dst: int, dst_pitch: int, src: int, src_pitch: int, width: int, rows: int, size: int
) -> None:
    for first in range(0, rows, FRACTAL):
        for column in range(width):
            for r in range(first, min(rows, first + FRACTAL)):
                bits = load_item(src + r * src_pitch + column * size, size)
                store_item(dst + column * dst_pitch + r * size, size, bits)


@linked
def transpose(dst: int, dst_pitch: int, src: int, src_pitch: int, width: int, rows: int, size: int) -> None:
    if size == 4:
        _transpose_items(dst, dst_pitch, src, src_pitch, width, rows, 4)
    elif size == 2:
        _transpose_items(dst, dst_pitch, src, src_pitch, width, rows, 2)
    else:
        _transpose_items(dst, dst_pitch, src, src_pitch, width, rows, size)
