"""The memory sanitizers. Every read and write of every instruction passes through `touch`."""

from npu.dtypes import BLOCK
from npu.engine.jit import inlined, linked
from npu.engine.local_memory import allow_aliases, end_of_memory, use_memory_until
from npu.engine.notes import fail, refuse, remark, warn
from npu.engine.races import check_races, describe, end_of, find_rival, next_access
from npu.engine.shadow import all_set, mark
from npu.engine.state import ATOMIC, IDLE, READ, SOURCE, TRACKED, WRITE, Access, Buffer, Operand, State
from npu.engine.tables import buffer_at, buffer_entry, buffer_of, is_tensor, round_up, this_core
from npu.engine.undefined import require_defined
from npu.isa import LOCAL_BUFFERS, Fault, Memory

FARTHEST = 1 << 56  # bytes; so sums of places never wrap round
ALLOCATION = 512  # the device's allocator adds a block to a tensor, and rounds up to this


@linked
def _leave_buffer(s: State, number: int, start: int, end: int, kind: int) -> None:
    """An access is out of bounds. A read is harmless if memory is there and what it read goes unused."""
    buffer, is_local = buffer_at(buffer_entry(s, number)), number < LOCAL_BUFFERS
    limit = round_up(buffer.size + BLOCK, ALLOCATION)
    if is_local:
        limit = end_of_memory(s, buffer.memory) - buffer.base
    if not 0 <= start <= end or (end > limit if is_local else not kind & TRACKED):
        fail(s, Fault.OUT_OF_BOUNDS, number, start, end)
    elif kind == SOURCE and end <= limit:
        remark(s, Fault.OUT_OF_BOUNDS, number, start, end)
    else:
        warn(s, Fault.OUT_OF_BOUNDS, number, start, end)
    if not is_local or kind == SOURCE:
        s.undefined = s.values
    elif not s.fault:  # it reaches its neighbour, as on the chip
        allow_aliases(s)
        use_memory_until(s, buffer, buffer.base + end)


@inlined
def _mark_written(s: State, number: int, buffer: Buffer, access: Access) -> bool:
    """Whether all the bytes are known to have been unwritten until now."""
    if end_of(access) <= buffer.prefix:
        return False
    seen = 0
    for run in range(access.count):
        start = access.start + run * access.pitch
        seen |= mark(buffer.shadow, start, start + access.length)
    if number < LOCAL_BUFFERS and this_core(s).aliased:
        return False
    if access.start <= max(buffer.prefix, buffer.base):
        buffer.prefix = max(buffer.prefix, access.start + access.length)
    return seen == 0 and not buffer.tainted


@inlined
def _check_defined(s: State, number: int, buffer: Buffer, access: Access, tracked: int) -> None:
    if end_of(access) <= buffer.prefix or all_set(buffer.shadow, access.start, end_of(access)):
        return
    for run in range(access.count):
        start = access.start + run * access.pitch
        if not all_set(buffer.shadow, start, start + access.length):
            if tracked:
                s.undefined = 1
                return
            require_defined(s, number, start, start + access.length)


@linked
def check_access(s: State, number: int, access: Access, kind: int, every_byte: int) -> None:
    """Check and remember the pool's next access. Without `every_byte`, a write only bounds its bytes."""
    buffer, plain = buffer_at(buffer_entry(s, number)), kind & ~TRACKED
    start, end = access.start, end_of(access)
    if not 0 <= start <= end <= buffer.size:
        _leave_buffer(s, number, start, end, kind)
    elif buffer.phase == IDLE:
        remark(s, Fault.USE_AFTER_FREE, number, start, end)
    if plain != READ and not buffer.writable:
        fail(s, Fault.INPUT_OVERWRITTEN, number, start, end)
    if s.access_count + 2 > s.access_capacity:  # far more pieces than any real instruction has
        refuse(s, Fault.ILLEGAL_INSTRUCTION)
    buffer.done = max(buffer.done, s.finish)
    if s.fault or not buffer.shadow:
        return
    access.start += buffer.base
    is_left_to_unit = kind & TRACKED and s.undefined
    fresh = plain == WRITE and every_byte and not is_left_to_unit and _mark_written(s, number, buffer, access)
    if buffer.memory != Memory.REGISTERS:
        check_races(s, number, access, plain, fresh)
    if plain != WRITE and s.values and not is_left_to_unit:
        _check_defined(s, number, buffer, access, kind & TRACKED)


@linked
def touch(s: State, x: Operand, skip: int, length: int, pitch: int, count: int, kind: int) -> None:
    """Access `count` runs of `length` bytes, `pitch` apart, from `skip` bytes into an operand.

    An instruction touches its sources before its result, so that it knows by then whether any is undefined.
    """
    if abs(float(pitch)) * (count - 1) > FARTHEST:
        fail(s, Fault.OUT_OF_BOUNDS, x.buffer, x.offset, FARTHEST)
    if s.fault == 0 and length > 0 and count > 0:
        describe(next_access(s), x.offset + skip, length, pitch, count)
        check_access(s, x.buffer, next_access(s), kind, 1)


@linked
def clear_of_races(s: State, x: Operand, skip: int, length: int, kind: int) -> None:
    """Spare many global accesses their search, if nothing races with a range that holds them all."""
    buffer = buffer_of(s, x)
    if s.fault == 0 and buffer.shadow:
        describe(next_access(s), x.offset + skip, length, 0, 1)
        races = buffer.launch == s.launch and find_rival(s, x.buffer, next_access(s), kind & ~TRACKED, 0)
        s.cleared, s.other_code = 0 if races else s.stamp, -1


@inlined
def store_kind(s: State) -> int:
    """How a store to global memory accesses it in the core's present mode."""
    return ATOMIC if this_core(s).atomic else WRITE


@inlined
def _lies_in(s: State, x: Operand, memory: int) -> bool:
    buffer = buffer_of(s, x)
    if x.buffer < LOCAL_BUFFERS and buffer.owner != this_core(s).epoch:
        return False
    return buffer.memory == memory or (memory == Memory.UB and buffer.memory >= Memory.SPARE)


@linked
def _require(s: State, x: Operand, memory: int, alignment: int, pitch: int) -> None:
    if not (is_tensor(x) and _lies_in(s, x, memory)):
        fail(s, Fault.ILLEGAL_INSTRUCTION, x.buffer, x.offset, x.offset)
    elif (x.offset | pitch) & (alignment - 1):
        start = x.offset if x.offset & (alignment - 1) else x.offset + pitch
        fail(s, Fault.MISALIGNED, x.buffer, start, start + alignment)


@inlined
def require(s: State, x: Operand, memory: Memory, alignment: int, pitch: int) -> None:
    """An operand must lie in this memory, with its start and pitch aligned."""
    _require(s, x, memory.value, alignment, pitch)


@linked
def touch_rows(s: State, x: Operand, length: int, pitch: int, rows: int, kind: int) -> None:
    """Access rows in UB that must each start on a block."""
    require(s, x, Memory.UB, BLOCK, pitch if rows > 1 else 0)
    touch(s, x, 0, length, pitch, rows, kind)
