"""The memory sanitizers. Every read and write of every instruction passes through `touch`."""

from npu.dtypes import BLOCK
from npu.engine.clocks import clock, known_about
from npu.engine.jit import clear, i64, inlined, linked
from npu.engine.shadow import all_written, mark, run_end
from npu.engine.state import ATOMIC, IDLE, KINDS, PIPES, READ, WRITE, Access, Buffer, Operand, State
from npu.engine.tables import (
    ACCESS_BYTES,
    BUFFER_HEAD,
    access_at,
    buffer_at,
    buffer_entry,
    buffer_of,
    fail,
    row_at,
    this_core,
)
from npu.isa import LOCAL_BUFFERS, Fault, Memory, Pipe

_BEFORE_CLEARING = PIPES * KINDS  # where, after the heads, each pipe's last write before a clearing is
SCALAR_PIPE, VECTOR_PIPE = Pipe.S.value, Pipe.V.value
_VECTOR_CHAINS = (1 << KINDS) - 1 << VECTOR_PIPE * KINDS


@linked
def describe(access: Access, start: int, length: int, pitch: int, count: int) -> None:
    """Fill in an access, in the one form where runs ascend and do not touch."""
    if pitch < 0:
        start, pitch = start + (count - 1) * pitch, -pitch
    if count == 1 or pitch <= length:
        length += (count - 1) * pitch
        pitch, count = length, 1
    access.start, access.length, access.pitch, access.count = start, length, pitch, count


@inlined
def _end(access: Access) -> int:
    return access.start + (access.count - 1) * access.pitch + access.length


@linked
def shared_bytes(s: State, a: Access, b: Access) -> int:
    """Whether two accesses have a byte in common, exactly. If so, the state gets the first such range."""
    if a.start >= _end(b) or b.start >= _end(a):
        return 0
    if a.count > b.count:
        a, b = b, a
    for run in range(a.count):
        start = a.start + run * a.pitch
        nearest = max(0, (start - b.start - b.length) // b.pitch + 1)  # b's first run that ends after start
        other = b.start + nearest * b.pitch
        if nearest < b.count and other < start + a.length:
            s.fault_start, s.fault_end = max(start, other), min(start + a.length, other + b.length)
            return 1
    return 0


@linked
def require_written(s: State, number: int, access: Access) -> None:
    buffer = buffer_at(buffer_entry(s, number))
    if _end(access) <= buffer.prefix or all_written(buffer.shadow, access.start, _end(access)):
        return
    for run in range(access.count):
        start = access.start + run * access.pitch
        end = start + access.length
        if not all_written(buffer.shadow, start, end):
            start = run_end(buffer.shadow, start, end, 1)
            fail(s, Fault.UNWRITTEN_READ, number, start, run_end(buffer.shadow, start, end, 0))
            return


@inlined
def _mark_written(buffer: Buffer, access: Access) -> bool:
    """Whether all the bytes were unwritten until now."""
    if _end(access) <= buffer.prefix:
        return False
    seen = 0
    for run in range(access.count):
        start = access.start + run * access.pitch
        seen |= mark(buffer.shadow, start, start + access.length)
    if access.start <= buffer.prefix:
        buffer.prefix = max(buffer.prefix, access.start + access.length)
    return seen == 0


@linked
def forget_contents(s: State, number: int) -> None:
    """Make a whole buffer unwritten."""
    entry = buffer_entry(s, number)
    buffer, heads = buffer_at(entry), i64(entry + BUFFER_HEAD)
    clear(buffer.shadow, (buffer.size + 63) // 64 * 8)
    buffer.prefix = 0
    for pipe in range(PIPES):
        chain = pipe * KINDS + WRITE
        written = buffer.chains >> chain & 1
        heads[_BEFORE_CLEARING + pipe] = access_at(s.accesses + heads[chain]).stamp if written else 0


@inlined
def _rivals(s: State, buffer: Buffer) -> int:
    """The chains that the instruction may race with: the compiler orders the vector pipe with itself."""
    return buffer.chains & ~_VECTOR_CHAINS if s.pipe == VECTOR_PIPE else buffer.chains


@linked
def _find_race(s: State, number: int, access: Access, kind: int, fresh: int) -> None:
    """Look for an earlier access that shares a byte, conflicts in kind, and is not known to be complete."""
    entry = buffer_entry(s, number)
    chains, heads = _rivals(s, buffer_at(entry)), i64(entry + BUFFER_HEAD)
    is_local, end = number < LOCAL_BUFFERS, _end(access)
    known = i64(clock(s, s.pipe))
    for chain in range(PIPES * KINDS):
        if chains >> chain == 0:
            return
        pipe, other_kind = chain // KINDS, chain % KINDS
        if not chains >> chain & 1 or (other_kind == kind and kind != WRITE):
            continue
        if fresh and other_kind != READ and heads[_BEFORE_CLEARING + pipe] <= known[pipe]:
            continue  # bytes that nothing has written cannot clash with a write
        at = heads[chain]
        while at:
            other = access_at(s.accesses + at)
            complete = other.stamp <= i64(known_about(s, other.core))[pipe]
            if complete and is_local:
                break  # the rest of the chain is older still
            apart = other.group_end <= access.start or other.group_start >= end
            at = other.before_group if apart or (complete and other.group_core >= 0) else other.previous
            if complete or apart:
                continue
            in_order = other.stamp == s.stamp or (pipe == SCALAR_PIPE and other.core == s.core)
            if not in_order and shared_bytes(s, access, other):
                s.other_code, s.other_lasti = other.code, other.lasti
                s.other_core, s.other_pipe = other.core, pipe
                after_write = Fault.RACE_RAW if kind == READ else Fault.RACE_WAW
                fault = Fault.RACE_WAR if other_kind == READ else after_write
                fail(s, fault, number, s.fault_start, s.fault_end)
                return


@inlined
def _link(s: State, access: Access, previous: int) -> None:
    access.previous = access.before_group = previous
    access.number = access_at(s.accesses + previous).number + 1 if previous else 1
    access.group_start, access.group_end = access.start, _end(access)
    access.group_core, size = s.core, 1
    while not access.number & size:
        group = access_at(s.accesses + access.before_group)
        access.group_start = min(access.group_start, group.group_start)
        access.group_end = max(access.group_end, group.group_end)
        access.group_core = access.group_core if group.group_core == s.core else -1
        access.before_group = group.before_group
        size *= 2


@inlined
def _remember(s: State, entry: int, access: Access, kind: int) -> None:
    buffer, heads = buffer_at(entry), i64(entry + BUFFER_HEAD)
    chain = s.pipe * KINDS + kind
    previous = heads[chain] if buffer.chains >> chain & 1 else 0
    last = access_at(s.accesses + previous)
    same_bytes = last.start == access.start and last.length == access.length
    if (
        previous
        and same_bytes
        and last.pitch == access.pitch
        and last.count == access.count
        and last.core == s.core
    ):
        access = last  # whatever races with the older of the two races with the newer
    else:
        _link(s, access, previous)
        heads[chain] = s.access_count * ACCESS_BYTES
        buffer.chains |= 1 << chain
        s.access_count += 1
    row = row_at(s.row)
    access.stamp, access.core, access.code, access.lasti = s.stamp, s.core, row.code, row.lasti


@linked
def check_access(s: State, number: int, access: Access, kind: int, every_byte: int) -> None:
    """Check and remember the pool's next access. Without `every_byte`, it is only a bound on the bytes."""
    entry = buffer_entry(s, number)
    buffer = buffer_at(entry)
    if access.start < 0 or _end(access) > buffer.size:
        fail(s, Fault.OUT_OF_BOUNDS, number, access.start, _end(access))
    elif buffer.phase == IDLE:
        fail(s, Fault.USE_AFTER_FREE, number, access.start, _end(access))
    elif kind != READ and not buffer.writable:
        fail(s, Fault.INPUT_OVERWRITTEN, number, access.start, _end(access))
    buffer.done = max(buffer.done, s.finish)
    if s.fault or not buffer.shadow:
        return
    if buffer.launch != s.launch:
        buffer.launch, buffer.chains = s.launch, 0
    # The compiler orders the scalar pipe's use of local memory with the other pipes.
    can_race = s.pipe != SCALAR_PIPE or number >= LOCAL_BUFFERS
    fresh = every_byte and kind == WRITE and _mark_written(buffer, access)
    if can_race and _rivals(s, buffer) and (number < LOCAL_BUFFERS or s.cleared != s.stamp):
        _find_race(s, number, access, kind, fresh)
    if every_byte and kind != WRITE:
        require_written(s, number, access)
    if can_race:
        _remember(s, entry, access, kind)


@inlined
def next_access(s: State) -> Access:
    return access_at(s.accesses + s.access_count * ACCESS_BYTES)


@linked
def touch(s: State, x: Operand, skip: int, length: int, pitch: int, count: int, kind: int) -> None:
    """Access `count` runs of `length` bytes, `pitch` apart, from `skip` bytes into an operand."""
    if s.fault == 0 and length > 0 and count > 0:
        describe(next_access(s), x.offset + skip, length, pitch, count)
        check_access(s, x.buffer, next_access(s), kind, 1)


@linked
def clear_of_races(s: State, x: Operand, skip: int, length: int, kind: int) -> None:
    """Spare an instruction's many accesses their search, if nothing races with a range that holds them."""
    buffer = buffer_of(s, x)
    if s.fault == 0 and buffer.shadow:
        if buffer.launch == s.launch:
            describe(next_access(s), x.offset + skip, length, 0, 1)
            _find_race(s, x.buffer, next_access(s), kind, 0)
        s.cleared = 0 if s.fault else s.stamp
        s.fault, s.other_code = 0, -1


@inlined
def store_kind(s: State) -> int:
    """How a store to global memory accesses it in the core's present mode."""
    return ATOMIC if this_core(s).atomic else WRITE


@linked
def _require(s: State, x: Operand, memory: int, alignment: int, pitch: int) -> None:
    if (x.buffer < LOCAL_BUFFERS and x.buffer >= this_core(s).declared) or buffer_of(s, x).memory != memory:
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
