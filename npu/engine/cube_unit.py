"""The cube: its product, and the tables of biases, scales and indices. C is NZ: groups of 16 columns."""

from npu.dtypes import BLOCK
from npu.engine.access import require, touch
from npu.engine.alu import WIDE_PANELS, add_product, formula_key, transpose_fractal
from npu.engine.clocks import clock
from npu.engine.elements import FLOAT16, FLOAT32, INT8, INT32, item_size, run_dense
from npu.engine.fractals import fractals_of, lay_out, place_of
from npu.engine.jit import clear, i32, i64, inlined, linked, move, u8
from npu.engine.notes import new_origin, require_types
from npu.engine.shadow import low_bits
from npu.engine.state import READ, RESULT, SOURCE, WRITE, Operand, Product, Row, State
from npu.engine.tables import (
    address_of,
    buffer_of,
    cell,
    cell_count,
    costs_at,
    executes,
    operand,
    pitch_of,
    product_at,
    round_up,
    scratch,
    totals_at,
)
from npu.engine.timing import occupy
from npu.engine.undefined import carry, first_origin, origin_at, set_bytes, undefined_bytes
from npu.engine.unit_flags import await_turn, pass_turn, passes_turn
from npu.isa import FRACTAL, FRACTAL_BYTES, SUMS_BYTES, SUMS_ROW, Fault, LeftLayout, Memory, Op, Packing, Pipe

SELF_ORDERING_FRACTALS = 10  # a product with this many fractals of C is long enough to need no barrier
_CAST, _WIDEN = Op.CAST.value, Op.WIDEN.value
_A, _B, _BIAS, _INDICES = 1, 2, 4, 4  # a product's cells; a sparse one has no bias


@linked
def _widen(spare: int, src: int, count: int, dtype: int, hf32: int) -> int:
    """The address of these elements as float32 or int32: `spare`, if they are not yet."""
    if item_size(dtype) == 4 and not hf32:
        return src
    if dtype == INT8:
        key = formula_key(_WIDEN, 0, INT32, INT8)
    elif dtype == FLOAT32:
        key = formula_key(_WIDEN, 1, FLOAT32, FLOAT32)
    else:
        key = formula_key(_CAST, 0, FLOAT32, dtype)
    run_dense(key, count, spare, 4, src, 0, item_size(dtype))
    return spare


@linked
def run_load_table(s: State, row: Row) -> None:
    dst, src = operand(s, 0), operand(s, 1)
    size, wide, memory = item_size(src.dtype), item_size(dst.dtype), buffer_of(s, dst).memory
    has_scales, is_bias = memory == Memory.FB, memory not in (Memory.FB, Memory.INDICES)
    widened = FLOAT32 if src.dtype == FLOAT16 else src.dtype
    src_pitch, dst_pitch = pitch_of(src, row.width * size), pitch_of(dst, row.width * wide)
    require_types(s, dst.dtype == widened and (widened in (FLOAT32, INT32) or not is_bias))
    require(s, src, Memory.L1, BLOCK, 0)
    table = Memory.BT if is_bias else Memory.FB if has_scales else Memory.INDICES
    require(s, dst, table, 2 * BLOCK if is_bias else 4 * BLOCK, 0)
    cycles = costs_at(s.costs).cube_startup + wide * row.width * row.rows / BLOCK
    occupy(s, Pipe.FIX if has_scales else Pipe.MTE1, 1, cycles, 0.0)
    touch(s, src, 0, row.width * size, src_pitch, row.rows, SOURCE)
    touch(s, dst, 0, row.width * wide, dst_pitch, row.rows, WRITE)
    for r in range(row.rows if executes(s) else 0):
        source = address_of(s, src) + r * src_pitch
        source = source if size == wide else _widen(scratch(s, 0), source, row.width, src.dtype, 0)
        move(address_of(s, dst) + r * dst_pitch, source, wide * row.width)
        for column in range(row.width if s.undefined else 0):
            origin = first_origin(s, src, r * src_pitch + column * size, size)
            set_bytes(s, dst, r * dst_pitch + column * wide, wide, origin)


@inlined
def _nibble(s: State, index: int, line: int, at: int) -> int:
    byte = u8(address_of(s, operand(s, index)) + place_of(fractals_of(s, index), line, at // 2))[0]
    return int((byte >> at % 2 * 4 & 15 ^ 8) - 8)


@linked
def _left_rows(s: State, given: Product, rows: int, k: int) -> int:
    """A in the scratch space: row-major, with elements of 32 bits."""
    a, x, packed = operand(s, _A), fractals_of(s, _A), scratch(s, 2)
    if given.packing == Packing.NIBBLES:
        for at in range(rows * k):
            i32(scratch(s, 0))[at] = _nibble(s, _A, at // k, at % k)
        return scratch(s, 0)
    length, step = k * item_size(a.dtype), x.depth_step
    for r in range(rows):
        line = address_of(s, a) + place_of(x, r, 0)
        for block in range(length // BLOCK):
            move(packed + r * length + block * BLOCK, line + block * step, BLOCK)
    return _widen(scratch(s, 0), packed, rows * k, a.dtype, given.hf32 != 0 and a.dtype == FLOAT32)


@inlined
def _is_sparse(s: State) -> bool:
    return product_at(cell(s, 3)).packing == Packing.SPARSE


@linked
def _spread_panel(s: State, column: int, k: int, spare: int) -> None:
    """Of each pair, the first index counts from the first of four places, and the second from the next."""
    b, indices, panel = u8(address_of(s, operand(s, _B))), u8(address_of(s, operand(s, _INDICES))), i32(spare)
    clear(spare, (k + 1) * SUMS_ROW)
    for line in range(FRACTAL):
        for kept in range(k // 2):
            at = place_of(fractals_of(s, _B), column + line, kept)
            place = kept // 2 * 4 + kept % 2 + (indices[at // 4] >> at % 4 * 2 & 3)
            panel[place * FRACTAL + line] += (b[at] & 255 ^ 128) - 128


@linked
def _right_panel(s: State, given: Product, column: int, k: int, skip: int) -> int:
    """Sixteen columns of B, likewise, `skip` bytes into the space for them."""
    b, x = operand(s, _B), fractals_of(s, _B)
    packed, spare = scratch(s, 2) + s.scratch_part // 2 + skip, scratch(s, 1) + skip
    if given.packing == Packing.NIBBLES:
        for at in range(k * FRACTAL):
            i32(spare)[at] = _nibble(s, _B, column + at % FRACTAL, at // FRACTAL)
        return spare
    if _is_sparse(s):
        _spread_panel(s, column, k, spare)
        return spare
    size = item_size(b.dtype)
    for byte in range(0, k * size, BLOCK):
        transpose_fractal(size, packed + byte * FRACTAL, address_of(s, b) + place_of(x, column, byte))
    return _widen(spare, packed, k * FRACTAL, b.dtype, given.hf32 != 0 and b.dtype == FLOAT32)


@inlined
def _sum_at(row: Row, r: int, column: int) -> int:
    return (column // FRACTAL * round_up(row.rows, FRACTAL) + r) * SUMS_ROW + column % FRACTAL * 4


@inlined
def _has_bias(s: State, row: Row) -> bool:
    return cell_count(s) > _BIAS and not row.mode and not _is_sparse(s)


@linked
def _start_sums(s: State, row: Row, column: int) -> None:
    sums = address_of(s, operand(s, 0)) + _sum_at(row, 0, column)
    clear(sums, round_up(row.rows, FRACTAL) * SUMS_ROW)
    for r in range(row.rows if _has_bias(s, row) else 0):
        bias = address_of(s, operand(s, _BIAS)) + 4 * column
        move(sums + r * SUMS_ROW, bias, 4 * min(FRACTAL, row.width - column))


@linked
def _multiply(s: State, row: Row, given: Product, k: int) -> None:
    target, left = address_of(s, operand(s, 0)), _left_rows(s, given, row.rows, k)
    is_integer, column = operand(s, 0).dtype == INT32, 0
    b_step, c_step = (k + 1) * SUMS_ROW, _sum_at(row, 0, FRACTAL)
    while column < row.width:
        is_wide = (
            column + (WIDE_PANELS - 1) * FRACTAL < row.width and 2 * WIDE_PANELS * b_step <= s.scratch_part
        )
        panels, sums, right = WIDE_PANELS if is_wide else 1, target + _sum_at(row, 0, column), 0
        for panel in range(panels):
            right = _right_panel(s, given, column, k, panel * b_step) - panel * b_step
            if not row.mode:
                _start_sums(s, row, column)
            column += FRACTAL
        add_product(is_integer, panels, sums, left, right, given.depth, 4 * k, row.rows, b_step, c_step)


@linked
def _spoil(s: State, row: Row, top: int, bottom: int, left: int, right: int, origin: int) -> None:
    """Make a rectangle of C undefined."""
    c = operand(s, 0)
    while left < right:
        count = min(right - left, FRACTAL - left % FRACTAL)
        if count == FRACTAL:
            set_bytes(s, c, _sum_at(row, top, left), (bottom - top) * SUMS_ROW, origin)
        for r in range(top, top if count == FRACTAL else bottom):
            set_bytes(s, c, _sum_at(row, r, left), 4 * count, origin)
        left += count


@linked
def _bytes_that_count(s: State, index: int, lines: int, byte: int) -> int:
    """A bit for each place, in a block of k, at which an integer factor may be anything but zero."""
    x, counts = operand(s, index), 0
    for line in range(lines):
        at = place_of(fractals_of(s, index), line, byte)
        counts |= undefined_bytes(s, x, at, BLOCK)
        for lane in range(BLOCK):
            counts |= (u8(address_of(s, x) + at)[lane] != 0) << lane
    return counts


@linked
def _spoil_lines(s: State, row: Row, index: int, length: int) -> None:
    """An undefined element of A spoils a row of C, and one of B a column, unless integer zeros meet it."""
    x, origins = operand(s, index), i64(scratch(s, 0))
    lines, others = (row.rows, row.width) if index == _A else (row.width, row.rows)
    clear(scratch(s, 0), 8 * (lines + 1))
    for byte in range(0, length, BLOCK):
        counts, is_known = low_bits(min(BLOCK, length - byte)), operand(s, 0).dtype != INT32 or _is_sparse(s)
        for line in range(lines):
            at = place_of(fractals_of(s, index), line, byte)
            undefined = 0 if origins[line] else undefined_bytes(s, x, at, BLOCK) & counts
            if undefined and not is_known:
                counts, is_known = counts & _bytes_that_count(s, _A + _B - index, others, byte), True
            if undefined & counts:
                origins[line] = first_origin(s, x, at, BLOCK)
    first = 0
    for line in range(1, lines + 1):
        if origins[line] != origins[first]:
            if origins[first] and index == _A:
                _spoil(s, row, first, line, 0, row.width, origins[first])
            elif origins[first]:
                _spoil(s, row, 0, row.rows, first, line, origins[first])
            first = line


@inlined
def _right_length(s: State, length: int) -> int:
    """The bytes of a column of B, from those of a row of A."""
    return round_up(length, 4) // 2 if _is_sparse(s) else length


@linked
def _track(s: State, row: Row, length: int, has_undefined_factor: int) -> None:
    c, m, n = operand(s, 0), round_up(row.rows, FRACTAL), round_up(row.width, FRACTAL)
    if row.mode:  # this is the read of what was there
        for column in range(0, row.width if s.undefined else 0, FRACTAL):
            at, count = _sum_at(row, 0, column), min(FRACTAL, row.width - column)
            carry(s, c, at, c, at, row.rows * SUMS_ROW if count == FRACTAL else 4 * count, 1)
    elif (m, n) != (row.rows, row.width):
        padding = new_origin(s, Fault.UNWRITTEN_READ.value, -1, 0, 0)
        _spoil(s, row, row.rows, m, 0, n, padding)
        _spoil(s, row, 0, row.rows, row.width, n, padding)
    if has_undefined_factor:
        _spoil_lines(s, row, _A, length)
        _spoil_lines(s, row, _B, _right_length(s, length))
        for column in range(row.width if _has_bias(s, row) else 0):
            if undefined_bytes(s, operand(s, _BIAS), 4 * column, 4):
                _spoil(s, row, 0, row.rows, column, column + 1, origin_at(s, operand(s, _BIAS), 4 * column))


@inlined
def _touch_left(s: State, a: Operand, rows: int, length: int, layout: int) -> None:
    x = fractals_of(s, _A)
    lay_out(s, _A, rows, round_up(length, 2 * BLOCK) if layout == LeftLayout.WIDE else length)
    if layout == LeftLayout.VECTOR and rows == 1:
        x.depth_step = BLOCK
        touch(s, a, 0, round_up(length, BLOCK), 0, 1, SOURCE)
    else:
        touch(s, a, 0, round_up(length, BLOCK) * FRACTAL, x.line_step, x.lines // FRACTAL, SOURCE)


@linked
def run_mmad(s: State, row: Row) -> None:
    c, a, b, given = operand(s, 0), operand(s, _A), operand(s, _B), product_at(cell(s, 3))
    size, totals = item_size(a.dtype), totals_at(s.totals)
    lanes = 2 * BLOCK if given.packing == Packing.NIBBLES else BLOCK // size
    m, n, k = round_up(row.rows, FRACTAL), round_up(row.width, FRACTAL), round_up(given.depth, lanes)
    if k <= 0:
        return
    has_unit = s.cube_dtypes >> a.dtype & 1 == 1
    require_types(s, has_unit and b.dtype == a.dtype and c.dtype == (INT32 if size == 1 else FLOAT32))
    require(s, a, Memory.L0A, FRACTAL_BYTES, 0)
    require(s, b, Memory.L0B, FRACTAL_BYTES, 0)
    require(s, c, Memory.L0C, SUMS_BYTES, 0)
    fractals, depth = m * n // FRACTAL**2, 4 if size == 4 and not given.hf32 else lanes << _is_sparse(s)
    cycles = costs_at(s.costs).cube_startup + fractals * k / depth
    if given.unit_flag and not s.fault:
        await_turn(s, Pipe.M.value, c, 0, fractals, cycles)
    occupy(s, Pipe.M, 1, cycles, 0.0)
    totals.useful_macs += row.rows * row.width * given.depth
    totals.issued_macs += m * n * k
    length = (given.depth * BLOCK + lanes - 1) // lanes
    _touch_left(s, a, row.rows, length, given.left_layout)
    right_bytes = lay_out(s, _B, row.width, _right_length(s, length))
    touch(s, b, 0, right_bytes, 0, 1, SOURCE)
    if _is_sparse(s):
        require(s, operand(s, _INDICES), Memory.INDICES, 4 * BLOCK, 0)
        touch(s, operand(s, _INDICES), 0, right_bytes // 4, 0, 1, READ)
    if _has_bias(s, row):
        require(s, operand(s, _BIAS), Memory.BT, 2 * BLOCK, 0)
        touch(s, operand(s, _BIAS), 0, 4 * row.width, 0, 1, SOURCE)
    has_undefined_factor = s.undefined
    touch(s, c, 0, 4 * m * n * row.mode, 0, 1, SOURCE)
    touch(s, c, 0, 4 * m * n, 0, 1, RESULT if row.mode else WRITE)
    if fractals >= SELF_ORDERING_FRACTALS:
        i64(clock(s, s.pipe))[s.pipe] = s.stamp
    if passes_turn(s, given.unit_flag):
        pass_turn(s, c, 0, fractals, cycles)
    if executes(s):
        _multiply(s, row, given, k)
        _track(s, row, length, has_undefined_factor)
