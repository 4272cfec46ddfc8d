"""Which bytes are undefined, and why.

A buffer's shadow has a bit for each byte that is defined. Each block also has an origin: the number of the
note on the read that its undefined bytes came from, or 0 if nothing wrote them. A negative origin says that
the block has bytes of which only some bits are undefined, as a comparison's may be. Those bits are in a twin
of the local memory. Bytes past a buffer's end are undefined.

An instruction whose sources are all defined only marks its result. Otherwise it calls these functions for
each byte that it writes. Places are counted from the start of an operand.
"""

from npu.dtypes import BLOCK
from npu.engine.jit import clear, fill, i32, inlined, linked, trailing_zeros, u8, word_at
from npu.engine.notes import known_origin, new_origin, report
from npu.engine.races import note_clearing
from npu.engine.shadow import low_bits, mark, run_end, unmark
from npu.engine.state import MEMORIES, SURVIVABLE, Buffer, Operand, State
from npu.engine.tables import (
    buffer_at,
    buffer_entry,
    buffer_of,
    bytes_in_use,
    ceil_div,
    extent_of,
    origin_note,
    row_at,
    this_core,
)
from npu.isa import LOCAL_BUFFERS, Fault, Op

_UNWRITTEN, _PAST_THE_END = Fault.UNWRITTEN_READ.value, Fault.OUT_OF_BOUNDS.value


@inlined
def _has_origins(s: State, buffer: Buffer, number: int) -> bool:
    """Whether the table is in use. Until then it is not even cleared."""
    return (this_core(s).has_origins if number < LOCAL_BUFFERS else buffer.tainted) != 0


@inlined
def _block_origin(s: State, buffer: Buffer, number: int, at: int) -> int:
    """The origin, with its sign, of the block that holds a byte of the buffer."""
    is_kept = at < buffer.size and _has_origins(s, buffer, number)
    return int(i32(buffer.origins)[(buffer.base + at) // BLOCK]) if is_kept else 0


@inlined
def _start_origins(s: State, buffer: Buffer, number: int) -> None:
    if number >= LOCAL_BUFFERS:
        clear(buffer.origins, 4 * ceil_div(buffer.size, BLOCK))
        return
    this_core(s).has_origins = 1
    for memory in range(MEMORIES):
        clear(buffer.origins + extent_of(s, memory).start // 8, bytes_in_use(s)[memory] // 8)


@inlined
def _twin(s: State, buffer: Buffer, at: int) -> int:
    return buffer.address + at + s.space_bytes


@linked
def clear_range(s: State, buffer: Buffer, start: int, end: int) -> None:
    """Make whole blocks of local memory unwritten."""
    clear(buffer.shadow + start // 8, (end - start) // 8)
    if this_core(s).has_origins:
        clear(buffer.origins + start // 8, (end - start) // 8)


@linked
def forget_contents(s: State, number: int) -> None:
    """Make a whole local buffer unwritten."""
    buffer = buffer_at(buffer_entry(s, number))
    clear_range(s, buffer, buffer.base, buffer.base + buffer.size)
    buffer.prefix = buffer.tainted = 0
    note_clearing(s, number)


@linked
def undefined_bytes(s: State, x: Operand, at: int, length: int) -> int:
    """A bit for each of at most 32 bytes."""
    buffer, at = buffer_of(s, x), x.offset + at
    inside, place = max(0, min(length, buffer.size - at)), buffer.base + at
    defined = word_at(buffer.shadow + (place >> 3)) >> (place & 7) if buffer.shadow and inside else -1
    return int(~(defined & low_bits(inside)) & low_bits(length))


@linked
def defined_until(s: State, x: Operand, at: int, end: int) -> int:
    """Where the run of defined bytes from `at` ends; `end` at the latest."""
    buffer = buffer_of(s, x)
    end, start = max(at, min(end, buffer.size - x.offset)), buffer.base + x.offset
    return run_end(buffer.shadow, start + at, start + end, 1) - start if buffer.shadow else end


@linked
def origin_at(s: State, x: Operand, at: int) -> int:
    """The origin of an undefined byte. If it has none, that is this instruction."""
    buffer, at = buffer_of(s, x), x.offset + at
    fault = _PAST_THE_END if at >= buffer.size else _UNWRITTEN
    origin = abs(_block_origin(s, buffer, x.buffer, at)) or known_origin(s, fault, x.buffer)
    if origin:
        return origin
    if fault == _PAST_THE_END:
        return new_origin(s, fault, x.buffer, at, at + 1)
    end = run_end(buffer.shadow, buffer.base + at, buffer.base + buffer.size, 0) - buffer.base
    return new_origin(s, fault, x.buffer, at, end)


@inlined
def first_origin(s: State, x: Operand, at: int, length: int) -> int:
    """The origin of the first undefined byte among these, or 0."""
    first = defined_until(s, x, at, at + length)
    return origin_at(s, x, first) if first < at + length else 0


@linked
def common_origin(s: State, x: Operand, at: int, end: int) -> int:
    """If these bytes of local memory are all undefined, and start and end with one origin, that; else 0."""
    buffer = buffer_of(s, x)
    start, inside = buffer.base + x.offset, min(end, buffer.size - x.offset)
    if run_end(buffer.shadow, start + at, start + inside, 0) < start + inside:
        return 0
    origin = origin_at(s, x, at)
    return origin if origin == origin_at(s, x, end - 1) else 0


@inlined
def has_partial_bytes(s: State, x: Operand, at: int) -> bool:
    return _block_origin(s, buffer_of(s, x), x.buffer, x.offset + at) < 0


@linked
def undefined_bits(s: State, x: Operand, at: int) -> int:
    """The undefined bits of one byte."""
    if not undefined_bytes(s, x, at, 1):
        return 0
    return int(u8(_twin(s, buffer_of(s, x), x.offset + at))[0] & 255) if has_partial_bytes(s, x, at) else 255


@linked
def set_bytes(s: State, x: Operand, at: int, length: int, origin: int) -> None:
    """Make bytes undefined, or with an origin of 0 defined."""
    buffer, is_local = buffer_of(s, x), x.buffer < LOCAL_BUFFERS
    start = buffer.base + x.offset + at
    end = start + length if is_local else min(start + length, buffer.size)
    if start >= end:
        return
    if not origin:
        mark(buffer.shadow, start, end)
        return
    if not _has_origins(s, buffer, x.buffer):
        _start_origins(s, buffer, x.buffer)
    buffer.tainted, buffer.prefix = 1, min(buffer.prefix, start)
    unmark(buffer.shadow, start, end)
    origins = i32(buffer.origins)
    for block in range(start // BLOCK, ceil_div(end, BLOCK)):
        first, last = max(start, block * BLOCK), min(end, (block + 1) * BLOCK)
        is_partial = origins[block] < 0 and last - first < BLOCK
        origins[block] = -origin if is_partial else origin
        if is_partial:
            fill(_twin(s, buffer, first - buffer.base), last - first, 255)


@linked
def set_bits(s: State, x: Operand, at: int, bits: int, origin: int) -> None:
    """Say which bits of one byte are undefined. In global memory, that is all or none."""
    set_bytes(s, x, at, 1, origin if bits else 0)
    if 0 < bits < 255 and x.buffer < LOCAL_BUFFERS:
        buffer, at = buffer_of(s, x), x.offset + at
        block = (buffer.base + at) // BLOCK
        if i32(buffer.origins)[block] > 0:
            fill(_twin(s, buffer, at // BLOCK * BLOCK), BLOCK, 255)
        i32(buffer.origins)[block] = -origin
        u8(_twin(s, buffer, at))[0] = bits


@linked
def undefined_lanes(s: State, x: Operand, at: int, size: int, lanes: int) -> int:
    """A bit for each element, of those in at most 32 bytes, that has an undefined byte."""
    undefined, result = undefined_bytes(s, x, at, size * lanes), 0
    if undefined == low_bits(size * lanes):
        return low_bits(lanes)
    for lane in range(lanes if undefined else 0):
        result |= (undefined >> lane * size & low_bits(size) != 0) << lane
    return result


@linked
def set_lanes(s: State, x: Operand, at: int, size: int, lanes: int, undefined: int, origin: int) -> None:
    """Set the elements that have a bit in `lanes`: defined, unless they have one in `undefined`."""
    while lanes:
        first = int(trailing_zeros(lanes))
        is_undefined = undefined >> first & 1
        count = int(trailing_zeros(~((lanes & (undefined if is_undefined else ~undefined)) >> first)))
        set_bytes(s, x, at + first * size, count * size, origin * is_undefined)
        lanes &= ~low_bits(first + count)


@linked
def carry(s: State, dst: Operand, to: int, src: Operand, at: int, length: int, merge: int) -> None:
    """Copy what is known of bytes, as they are copied. With `merge`, undefined bytes of dst stay so."""
    end, shift = at + length, to - at
    while at < end:
        first = defined_until(s, src, at, end)
        if not merge:
            set_bytes(s, dst, at + shift, first - at, 0)
        if first == end:
            return
        origin = origin_at(s, src, first)
        if has_partial_bytes(s, src, first):
            set_bits(s, dst, first + shift, undefined_bits(s, src, first), origin)
            at = first + 1
        else:
            rest = min(end - first, BLOCK - (src.offset + first) % BLOCK)
            at = first + int(trailing_zeros(~undefined_bytes(s, src, first, rest)))
            set_bytes(s, dst, first + shift, at - first, origin)


@linked
def require_defined(s: State, number: int, start: int, end: int) -> None:
    """Report undefined bytes of a buffer's space. They then become zeros, or all ones in a download."""
    buffer, downloads = buffer_at(buffer_entry(s, number)), row_at(s.row).op == Op.DOWNLOAD
    start = run_end(buffer.shadow, start, end, 1)
    while start < end and not s.fault:
        last, at = run_end(buffer.shadow, start, end, 0), start - buffer.base
        origin = _block_origin(s, buffer, number, at)
        fault = Fault.UNWRITTEN_OUTPUT.value if downloads else _UNWRITTEN
        if origin:
            read = origin_note(s, abs(origin))
            fault, s.origin, s.other_code, s.other_lasti = read.fault, abs(origin), read.code, read.lasti
        report(s, fault, SURVIVABLE, number, at, last - buffer.base)
        if origin < 0:
            u8(buffer.address)[at] &= ~u8(_twin(s, buffer, at))[0]
            last = start + 1
        else:
            fill(buffer.address + at, last - start, 255 * downloads)
        mark(buffer.shadow, start, last)
        start = run_end(buffer.shadow, last, end, 1)
