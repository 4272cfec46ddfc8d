"""The cube's operands in L0A and L0B, and how a fractal gets there.

An operand is lines (the rows of A, the columns of B) that run along k. A fractal holds 32 bytes of each of 16
lines. In L0A fractals follow one another along k (ZZ), and in L0B across the lines (ZN).

A load `take`s bytes into the stage, which is one fractal, and then `put`s that in its place.
"""

from npu.dtypes import BLOCK
from npu.engine.alu import transpose_fractal
from npu.engine.jit import clear, i64, inlined, linked, move, u8
from npu.engine.shadow import low_bits
from npu.engine.state import Fractals, Operand, State
from npu.engine.tables import address_of, buffer_of, fractals_at, operand, round_up, scratch
from npu.engine.undefined import defined_until, origin_at, set_lanes, undefined_bytes
from npu.isa import FRACTAL, FRACTAL_BYTES, Memory

# Places in the last part of the scratch space.
_STAGE, _TRANSPOSED, _UNDEFINED, _ORIGIN, _OPERANDS = 512, 1024, 1536, 1664, 1728
_FRACTALS_BYTES = Fractals.SIZE


@inlined
def fractals_of(s: State, index: int) -> Fractals:
    return fractals_at(scratch(s, 3) + _OPERANDS + index * _FRACTALS_BYTES)


@linked
def lay_out(s: State, index: int, lines: int, depth: int) -> int:
    """Describe an operand of so many lines, each of `depth` bytes. Gives the bytes that it takes."""
    x = fractals_of(s, index)
    x.lines, x.depth = round_up(lines, FRACTAL), round_up(depth, BLOCK)
    if buffer_of(s, operand(s, index)).memory == Memory.L0B:
        x.line_step, x.depth_step = FRACTAL_BYTES, x.lines * BLOCK
    else:
        x.line_step, x.depth_step = x.depth * FRACTAL, FRACTAL_BYTES
    return x.lines * x.depth


@inlined
def place_of(x: Fractals, line: int, byte: int) -> int:
    """Where a byte of a line lies in the operand."""
    return (line >> 4) * x.line_step + (line & 15) * BLOCK + (byte >> 5) * x.depth_step + (byte & 31)


@inlined
def stage(s: State) -> int:
    return scratch(s, 3) + _STAGE


@inlined
def empty_stage(s: State) -> None:
    clear(stage(s), FRACTAL_BYTES)
    i64(scratch(s, 3) + _ORIGIN)[0] = 0


@linked
def _take_tracked(s: State, src: Operand, at: int, length: int, to: int) -> None:
    """The stage has a mask of undefined bytes for each line, and one origin for them all."""
    masks, origin = i64(scratch(s, 3) + _UNDEFINED), i64(scratch(s, 3) + _ORIGIN)
    inside = max(0, min(length, buffer_of(s, src).size - src.offset - at))
    move(stage(s) + to, address_of(s, src) + at, inside)
    first = defined_until(s, src, at, at + length)
    if first == at + length:
        return
    if not origin[0]:
        origin[0] = origin_at(s, src, first)
        clear(scratch(s, 3) + _UNDEFINED, 8 * FRACTAL)
    for done in range(0, length, BLOCK):
        undefined = undefined_bytes(s, src, at + done, min(BLOCK, length - done))
        masks[(to + done) // BLOCK] |= undefined << to % BLOCK


@inlined
def take(s: State, src: Operand, at: int, length: int, to: int) -> None:
    """Copy bytes to the stage: a part of one line, or whole lines."""
    if s.undefined:
        _take_tracked(s, src, at, length, to)
    else:
        move(stage(s) + to, address_of(s, src) + at, length)


@linked
def put(s: State, at: int) -> None:
    """Copy the stage into the first operand, whose bytes count as defined so far."""
    dst, masks, origin = operand(s, 0), i64(scratch(s, 3) + _UNDEFINED), i64(scratch(s, 3) + _ORIGIN)[0]
    move(address_of(s, dst) + at, stage(s), FRACTAL_BYTES)
    for line in range(FRACTAL if origin else 0):
        set_lanes(s, dst, at + line * BLOCK, 1, masks[line], masks[line], origin)


@inlined
def _transpose_nibbles(dst: int, src: int) -> None:
    for column in range(2 * BLOCK):
        for pair in range(FRACTAL // 2):
            at, shift = 2 * pair * BLOCK + column // 2, column % 2 * 4
            low, high = u8(src)[at] >> shift & 15, u8(src)[at + BLOCK] >> shift & 15
            u8(dst)[column * FRACTAL // 2 + pair] = low | high << 4


@inlined
def _undefined_in_column(s: State, column: int, bits: int) -> int:
    """A bit for each byte of the line that a column of the stage becomes."""
    masks, element, undefined = i64(scratch(s, 3) + _UNDEFINED), low_bits((bits + 7) // 8), 0
    for line in range(FRACTAL):
        if masks[line] >> column * bits // 8 & element:
            undefined |= element << line * bits // 8
    return undefined


@linked
def put_transposed(s: State, skip: int, line: int, byte: int, bits: int) -> None:
    """As `put`, with the stage's columns as lines from `line` on. What does not fit is dropped."""
    dst, x, origin = operand(s, 0), fractals_of(s, 0), i64(scratch(s, 3) + _ORIGIN)[0]
    columns, length, transposed = 8 * BLOCK // bits, FRACTAL * bits // 8, scratch(s, 3) + _TRANSPOSED
    if bits == 16 and not origin:  # a fractal becomes a fractal
        transpose_fractal(2, address_of(s, dst) + skip + place_of(x, line, byte), stage(s))
        return
    if bits == 4:
        _transpose_nibbles(transposed, stage(s))
    else:
        transpose_fractal(bits // 8, transposed, stage(s))
    target, piece = address_of(s, dst) + skip, min(length, BLOCK)
    for column in range(min(columns, x.lines - line)):
        undefined = _undefined_in_column(s, column, bits) if origin else 0
        for done in range(0, min(length, x.depth - byte), BLOCK):
            at, source = place_of(x, line + column, byte + done), transposed + column * length + done
            if piece == BLOCK:  # a constant length needs no call
                move(target + at, source, BLOCK)
            else:
                move(target + at, source, piece)
            if undefined:
                lanes = undefined >> done & low_bits(piece)
                set_lanes(s, dst, skip + at, 1, lanes, lanes, origin)
