"""Vector instructions that work lane by lane."""

from npu.dtypes import BLOCK
from npu.engine.access import describe, next_access, require, shared_bytes, touch
from npu.engine.alu import PAIRED, apply, formula_key
from npu.engine.elements import FLOAT16, INT8, INT16, INT32, INT64, UINT8, fill_block, item_size, scalar_bits
from npu.engine.formulas import SATURATING
from npu.engine.jit import i64, inlined, linked, move, u8
from npu.engine.state import READ, WRITE, Operand, Row, State
from npu.engine.tables import (
    access_at,
    address_of,
    ceil_div,
    cell_count,
    executes,
    fail,
    operand,
    pitch_of,
    refuse,
    require_types,
    round_up,
    scratch,
    this_core,
)
from npu.engine.timing import occupy_vector, repeat_cycles
from npu.isa import SCALAR_OPERAND, Fault, Memory, Op

# The scratch space holds a small table, with these for each of the four operands, then three spaces.
_ADDRESS, _STEP, _PITCH, _LENGTH = 0, 4, 8, 12
_SCALAR_BLOCKS, _SAVED_BLOCK, _SPARE_ACCESS = 128, 192, 256


@inlined
def _is_mask(row: Row, index: int) -> bool:
    return (row.op == Op.COMPARE and index == 0) or (row.op == Op.SELECT and index == 3)


@inlined
def _exists(key: int) -> bool:
    return apply(key, 0, 0, 0, 0, 0, 0, 0, 0, 0) != 0


@linked
def _choose_formula(s: State, row: Row, source: int) -> int:
    """The key of the instruction's formula, if the unit has it for these types."""
    result = operand(s, 0).dtype
    fits = s.vector_dtypes >> result & s.vector_dtypes >> source & 1 == 1
    for index in range(1, cell_count(s)):
        x = operand(s, index)
        fits &= x.buffer == SCALAR_OPERAND or x.dtype == (UINT8 if _is_mask(row, index) else source)
    if (row.op == Op.MOVE or row.op == Op.SELECT) and result == source:
        size = item_size(source)
        result = source = INT32 if size == 4 else INT16 if size == 2 else INT8 if size == 1 else INT64
        fits |= row.op == Op.MOVE
    key = formula_key(row.op, row.mode, result, source)
    require_types(s, fits and _exists(key))
    if this_core(s).saturate and _exists(formula_key(row.op, SATURATING, result, source)):
        return formula_key(row.op, SATURATING, result, source)
    return key


@linked
def _place(s: State, row: Row, index: int, lanes: int) -> None:
    """Check one tensor operand, and enter it in the table."""
    x, table = operand(s, index), i64(s.scratch)
    is_mask = _is_mask(row, index)
    length = ceil_div(row.width, 8) if is_mask else row.width * item_size(x.dtype)
    piece = lanes // 8 if is_mask else lanes * item_size(x.dtype)
    pitch = pitch_of(x, round_up(length, BLOCK)) if row.rows > 1 else 0
    kind = READ if index else WRITE
    require(s, x, Memory.UB, BLOCK, 0 if is_mask else pitch)
    if x.block_stride < (0 if index else 1) or pitch < 0:
        refuse(s, Fault.ILLEGAL_INSTRUCTION)
    if x.block_stride <= 1:
        length = length if x.block_stride else min(length, piece)
        touch(s, x, 0, length, pitch, row.rows, kind)
    else:
        for block in range(ceil_div(length, piece)):
            start = block * piece
            touch(s, x, start * x.block_stride, min(piece, length - start), pitch, row.rows, kind)
    table[_ADDRESS + index], table[_STEP + index] = address_of(s, x), piece * x.block_stride
    table[_PITCH + index], table[_LENGTH + index] = pitch, length


@inlined
def _check_overlap(s: State, row: Row, dst: Operand, index: int) -> None:
    """A source is either the destination itself, or apart from it. A narrowing cast may work in place."""
    x, table = operand(s, index), i64(s.scratch)
    if x.buffer != dst.buffer or max(x.block_stride, dst.block_stride) > 1 or s.fault:
        return
    if (
        x.offset == dst.offset
        and table[_PITCH] == table[_PITCH + index]
        and table[_STEP] <= table[_STEP + index]
    ):
        return
    written, read = next_access(s), access_at(s.scratch + _SPARE_ACCESS)
    describe(written, dst.offset, table[_LENGTH], table[_PITCH], row.rows)
    describe(read, x.offset, table[_LENGTH + index], table[_PITCH + index], row.rows)
    if shared_bytes(s, written, read):
        fail(s, Fault.OPERAND_OVERLAP, dst.buffer, s.fault_start, s.fault_end)


@inlined
def _can_pair(s: State, key: int) -> bool:
    """Whether the formula may take two blocks at a turn: they must be neighbours in every tensor."""
    for index in range(cell_count(s)):
        if operand(s, index).buffer != SCALAR_OPERAND and operand(s, index).block_stride != 1:
            return False
    return _exists(key | PAIRED)


@inlined
def _apply_from(
    s: State, key: int, first: int, turns: int, span: int, dst: int, a: int, b: int, c: int
) -> None:
    """Apply a formula from the `first` block of a row on, to `span` blocks at a turn."""
    steps = i64(s.scratch + 8 * _STEP)
    dst, a, b, c = dst + first * steps[0], a + first * steps[1], b + first * steps[2], c + first * steps[3]
    apply(key, turns, dst, a, b, c, span * steps[0], span * steps[1], span * steps[2], span * steps[3])


@linked
def _execute(s: State, row: Row, key: int, lanes: int) -> None:
    table, result = i64(s.scratch), operand(s, 0).dtype
    dst, a, b, c = table[_ADDRESS], table[_ADDRESS + 1], table[_ADDRESS + 2], table[_ADDRESS + 3]
    step, blocks, tail = table[_STEP], ceil_div(row.width, lanes), row.width % lanes
    end = row.width // lanes * step + (
        ceil_div(tail, 8) if row.op == Op.COMPARE else tail * item_size(result)
    )
    saturate = this_core(s).saturate and result == FLOAT16 and row.op != Op.MOVE and row.op != Op.SELECT
    rows, dense = row.rows, tail == 0
    for index in range(cell_count(s)):
        dense &= table[_PITCH + index] == blocks * table[_STEP + index]
    if dense:  # the rows follow one another in every operand, so they are one run
        blocks, rows = blocks * rows, 1
    pairs = blocks // 2 if _can_pair(s, key) else 0
    for _ in range(rows):
        # Formulas write whole blocks, so what follows a row's last element is put back afterwards.
        if tail:
            move(s.scratch + _SAVED_BLOCK, dst + end, BLOCK)
        if pairs:
            _apply_from(s, key | PAIRED, 0, pairs, 2, dst, a, b, c)
        if blocks > 2 * pairs:
            _apply_from(s, key, 2 * pairs, blocks - 2 * pairs, 1, dst, a, b, c)
        if saturate:
            apply(formula_key(Op.SATURATE.value, 0, result, result), blocks, dst, dst, 0, 0, step, step, 0, 0)
        if tail:
            move(dst + end, s.scratch + _SAVED_BLOCK, BLOCK)
            if row.op == Op.COMPARE and tail % 8:
                u8(dst + end)[-1] &= (1 << tail % 8) - 1
        dst += table[_PITCH]
        a, b, c = a + table[_PITCH + 1], b + table[_PITCH + 2], c + table[_PITCH + 3]


@linked
def run_lanewise(s: State, row: Row) -> None:
    dst, count, table = operand(s, 0), cell_count(s), i64(scratch(s, 0))
    source = dst.dtype if operand(s, 1).buffer == SCALAR_OPERAND else operand(s, 1).dtype
    size = max(item_size(dst.dtype), item_size(source))
    key = _choose_formula(s, row, source)
    tensors = 0
    for index in range(1, count):
        tensors += operand(s, index).buffer != SCALAR_OPERAND and not _is_mask(row, index)
    occupy_vector(s, row.width * size, row.rows, repeat_cycles(row.op, size, tensors))
    for index in range(count - 1, -1, -1):  # the sources are read before the destination is written
        if operand(s, index).buffer == SCALAR_OPERAND:
            blocks = s.scratch + _SCALAR_BLOCKS
            fill_block(blocks, size, scalar_bits(s, row.scalar, source))
            move(blocks + BLOCK, blocks, BLOCK)
            table[_ADDRESS + index], table[_STEP + index], table[_PITCH + index] = blocks, 0, 0
        else:
            _place(s, row, index, BLOCK // size)
    for index in range(1, count):
        _check_overlap(s, row, dst, index)
    if executes(s):
        _execute(s, row, key, BLOCK // size)
