"""The cube: its bias table, its product, and the way out through fixpipe."""

from npu.dtypes import BLOCK
from npu.engine.access import require, store_kind, touch
from npu.engine.alu import PRODUCT_ROWS, add_product, formula_key
from npu.engine.clocks import clock
from npu.engine.copy_unit import store_row
from npu.engine.cube_loads import FRACTAL_BYTES
from npu.engine.elements import FLOAT16, FLOAT32, INT8, INT32, item_size, run_dense
from npu.engine.jit import clear, f32, i64, inlined, linked, move
from npu.engine.notes import refuse, require_types
from npu.engine.state import READ, WRITE, Row, State
from npu.engine.tables import (
    address_of,
    cell,
    cell_count,
    costs_at,
    executes,
    operand,
    pitch_of,
    round_up,
    scratch,
    totals_at,
)
from npu.engine.timing import occupy, transfer_cycles
from npu.isa import FRACTAL, Fault, Memory, Op, Pipe

SELF_ORDERING_FRACTALS = 10  # a product with this many fractals of C is long enough to need no barrier
_CAST, _WIDEN = Op.CAST.value, Op.WIDEN.value


@linked
def _widen(s: State, part: int, src: int, count: int, dtype: int, hf32: int) -> int:
    """The address of these elements as float32 or int32: a part of the scratch space, if they are not yet."""
    if item_size(dtype) == 4 and not hf32:
        return src
    if dtype == INT8:
        key = formula_key(_WIDEN, 0, INT32, INT8)
    elif dtype == FLOAT32:
        key = formula_key(_WIDEN, 1, FLOAT32, FLOAT32)
    else:
        key = formula_key(_CAST, 0, FLOAT32, dtype)
    run_dense(key, count, scratch(s, part), 4, src, 0, item_size(dtype))
    return scratch(s, part)


@linked
def run_load_bias(s: State, row: Row) -> None:
    dst, src = operand(s, 0), operand(s, 1)
    widened = FLOAT32 if src.dtype == FLOAT16 else src.dtype
    require_types(s, dst.dtype == widened and widened in (FLOAT32, INT32))
    require(s, src, Memory.L1, BLOCK, 0)
    require(s, dst, Memory.BT, 2 * BLOCK, 0)
    occupy(s, Pipe.MTE1, 1, costs_at(s.costs).cube_startup + 4 * row.width / BLOCK, 0.0)
    touch(s, src, 0, row.width * item_size(src.dtype), 0, 1, READ)
    touch(s, dst, 0, row.width * 4, 0, 1, WRITE)
    if executes(s):
        move(address_of(s, dst), _widen(s, 0, address_of(s, src), row.width, src.dtype, 0), 4 * row.width)


@linked
def run_mmad(s: State, row: Row) -> None:
    c, a, b, given = operand(s, 0), operand(s, 1), operand(s, 2), i64(cell(s, 3))
    size, biased, totals = item_size(a.dtype), cell_count(s) == 5 and not row.mode, totals_at(s.totals)
    m, n, k = round_up(row.rows, FRACTAL), round_up(row.width, FRACTAL), round_up(given[0], BLOCK // size)
    hf32 = given[1] != 0 and a.dtype == FLOAT32
    if k <= 0:
        return
    has_unit = s.cube_dtypes >> a.dtype & 1 == 1
    require_types(s, has_unit and b.dtype == a.dtype and c.dtype == (INT32 if size == 1 else FLOAT32))
    fractals, depth = m * n // FRACTAL**2, 4 if size == 4 and not hf32 else BLOCK // size
    occupy(s, Pipe.M, 1, costs_at(s.costs).cube_startup + fractals * k / depth, 0.0)
    totals.useful_macs += row.rows * row.width * given[0]
    totals.issued_macs += m * n * k
    require(s, a, Memory.L0A, FRACTAL_BYTES, 0)
    require(s, b, Memory.L0B, FRACTAL_BYTES, 0)
    require(s, c, Memory.L0C, 2 * FRACTAL_BYTES, 0)
    touch(s, a, 0, m * k * size, 0, 1, READ)
    touch(s, b, 0, k * n * size, 0, 1, READ)
    if biased:
        require(s, operand(s, 4), Memory.BT, 2 * BLOCK, 0)
        touch(s, operand(s, 4), 0, 4 * row.width, 0, 1, READ)
    touch(s, c, 0, 4 * m * n * row.mode, 0, 1, READ)
    touch(s, c, 0, 4 * m * n, 0, 1, WRITE)
    if fractals >= SELF_ORDERING_FRACTALS:
        i64(clock(s, s.pipe))[s.pipe] = s.stamp
    if not executes(s):
        return
    target = address_of(s, c)
    if not row.mode:
        clear(target, 4 * m * n)
    for r in range(row.rows if biased else 0):
        move(target + 4 * r * n, address_of(s, operand(s, 4)), 4 * row.width)
    left = _widen(s, 0, address_of(s, a), m * k, a.dtype, hf32)
    right = _widen(s, 1, address_of(s, b), k * n, b.dtype, hf32)
    for r in range(0, row.rows, PRODUCT_ROWS):
        for column in range(0, n, FRACTAL):
            at = target + 4 * (r * n + column)
            add_product(size == 1, at, left + 4 * r * k, right + 4 * column, given[0], 4 * k, 4 * n)


@inlined
def _has_scales(s: State) -> bool:
    """Whether a fixpipe has a tensor of scales, in place of its one scalar."""
    return cell_count(s) == 4


@linked
def _convert_row(s: State, row: Row, source: int, relu: int) -> int:
    """One row of C after fixpipe's scale, ReLU and conversion. Gives its address."""
    result, kind, work, width = operand(s, 0).dtype, operand(s, 1).dtype, scratch(s, 0), row.width
    if kind == INT32 and result != INT32:
        run_dense(formula_key(_CAST, 0, FLOAT32, INT32), width, work, 4, source, 0, 4)
        source, kind = work, FLOAT32
    if _has_scales(s) or row.scalar != 1:
        scales = address_of(s, operand(s, 3)) if _has_scales(s) else scratch(s, 1)
        run_dense(formula_key(Op.MUL.value, 0, FLOAT32, FLOAT32), width, work, 4, source, scales, 4)
        source = work
    if relu:
        run_dense(formula_key(Op.RELU.value, 0, kind, kind), width, work, 4, source, 0, 4)
        source = work
    if result != kind:
        key = formula_key(_WIDEN if result == INT8 else _CAST, 0, result, FLOAT32)
        run_dense(key, width, work, item_size(result), source, 0, 4)
        source = work
    return source


@linked
def run_fixpipe(s: State, row: Row) -> None:
    dst, src, given, costs = operand(s, 0), operand(s, 1), i64(cell(s, 2)), costs_at(s.costs)
    times, dst_step, src_step, relu, nz = given[0], given[1], given[2], given[3], given[4]
    size, n = item_size(dst.dtype), round_up(row.width, FRACTAL)
    scaled = _has_scales(s) or row.scalar != 1
    from_floats = src.dtype == FLOAT32 and dst.dtype <= INT8
    from_integers = src.dtype == INT32 and (
        dst.dtype in (FLOAT16, INT8) or (dst.dtype == INT32 and not scaled)
    )
    require_types(
        s, (from_floats or from_integers) and (not _has_scales(s) or operand(s, 3).dtype == FLOAT32)
    )
    if times < 0 or (nz and n != row.width):
        refuse(s, Fault.ILLEGAL_INSTRUCTION)
    length, runs = (row.rows * FRACTAL * size, n // FRACTAL) if nz else (row.width * size, row.rows)
    pitch = pitch_of(dst, length)
    require(s, dst, Memory.GM, 1, 0)
    require(s, src, Memory.L0C, 2 * BLOCK, src_step)
    cycles = times * costs.copy_startup
    for _ in range(times):
        cycles += transfer_cycles(s, dst, length, pitch, runs, costs.fixpipe_rate, 1)
    occupy(s, Pipe.FIX, times, cycles, costs.write_latency)
    if _has_scales(s):
        require(s, operand(s, 3), Memory.L1, BLOCK, 0)
        touch(s, operand(s, 3), 0, 4 * row.width, 0, 1, READ)
    piece = FRACTAL * size
    for turn in range(times):
        touch(s, src, turn * src_step, 4 * n * row.rows, 0, 1, READ)
        touch(s, dst, turn * dst_step, length, pitch, runs, store_kind(s))
        for column in range(row.width if executes(s) and scaled else 0):
            f32(scratch(s, 1))[column] = row.scalar
        target, sums = address_of(s, dst) + turn * dst_step, address_of(s, src) + turn * src_step
        for r in range(row.rows if executes(s) else 0):
            source = _convert_row(s, row, sums + 4 * r * n, relu)
            if nz:
                for group in range(runs):
                    store_row(s, target + group * pitch + r * piece, source + group * piece, piece, dst.dtype)
            else:
                store_row(s, target + r * pitch, source, length, dst.dtype)
