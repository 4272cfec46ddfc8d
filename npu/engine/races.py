"""The race finder. A buffer keeps its accesses in a chain for each pipe and kind, from the newest back."""

from npu.engine.clocks import clock, known_about, learn
from npu.engine.jit import i64, inlined, linked, trailing_zeros
from npu.engine.notes import warn
from npu.engine.state import ATOMIC, KINDS, LINE, PIPES, READ, WRITE, Access, State
from npu.engine.tables import (
    ACCESS_BYTES,
    BUFFER_HEAD,
    access_at,
    buffer_at,
    buffer_entry,
    declared_numbers,
    this_core,
)
from npu.isa import LOCAL_BUFFERS, Fault, Pipe

SCALAR_PIPE, VECTOR_PIPE = Pipe.S.value, Pipe.V.value
_BEFORE_CLEARING = PIPES * KINDS  # where, after the heads, each pipe's last write before a clearing is
_EACH_PIPE = sum(1 << pipe * KINDS for pipe in range(PIPES))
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
def end_of(access: Access) -> int:
    return access.start + (access.count - 1) * access.pitch + access.length


@linked
def shared_bytes(s: State, a: Access, b: Access) -> int:
    """Whether two accesses have a byte in common, exactly. If so, the state gets the first such range."""
    if a.start >= end_of(b) or b.start >= end_of(a):
        return 0
    if a.count > b.count:
        a, b = b, a
    for run in range(a.count):
        start = a.start + run * a.pitch
        nearest = max(0, (start - b.start - b.length) // b.pitch + 1)  # b's first run that ends after start
        other = b.start + nearest * b.pitch
        if nearest < b.count and other < start + a.length:
            s.shared_start, s.shared_end = max(start, other), min(start + a.length, other + b.length)
            return 1
    return 0


@inlined
def next_access(s: State) -> Access:
    return access_at(s.accesses + s.access_count * ACCESS_BYTES)


@linked
def note_clearing(s: State, number: int) -> None:
    """The buffer's bytes become undefined, though earlier writes to them may still be on their way."""
    entry = buffer_entry(s, number)
    heads = i64(entry + BUFFER_HEAD)
    for pipe in range(PIPES):
        chain = pipe * KINDS + WRITE
        written = buffer_at(entry).chains >> chain & 1
        heads[_BEFORE_CLEARING + pipe] = access_at(s.accesses + heads[chain]).stamp if written else 0


@inlined
def _rival_chains(s: State, kind: int) -> int:
    """The chains whose accesses the instruction may race with."""
    kinds = (1 << KINDS) - 1
    if kind == ATOMIC:
        kinds ^= 1 << ATOMIC
    elif kind != WRITE:
        kinds = 1 << WRITE | 1 << ATOMIC
    chains = kinds * _EACH_PIPE
    if s.pipe != VECTOR_PIPE:
        return chains
    # The vector pipe has read all of an instruction's sources before it starts the next.
    return chains & ~(_VECTOR_CHAINS if this_core(s).auto_sync else 1 << VECTOR_PIPE * KINDS + READ)


@inlined
def _blame(s: State, other: Access, chain: int) -> None:
    s.other_code, s.other_lasti, s.other_core = other.code, other.lasti, other.core
    s.other_pipe, s.other_kind = chain // KINDS, chain % KINDS


@linked
def _search(s: State, number: int, access: Access, chains: int, fresh: int) -> int:
    """The stamp of an access in these chains that shares a byte and is not known to be complete, or 0."""
    entry = buffer_entry(s, number)
    chains, heads = chains & buffer_at(entry).chains, i64(entry + BUFFER_HEAD)
    is_local, end = number < LOCAL_BUFFERS, end_of(access)
    known = i64(clock(s, s.pipe))
    while chains:
        chain = int(trailing_zeros(chains))
        chains &= chains - 1
        pipe = chain // KINDS
        if fresh and chain % KINDS == WRITE and heads[_BEFORE_CLEARING + pipe] <= known[pipe]:
            continue  # bytes that nothing has written cannot clash with a write
        # What the scalar pipe did comes before what it issues, except for its writes to local memory.
        in_order = pipe == SCALAR_PIPE and (s.pipe == SCALAR_PIPE or not is_local)
        at = heads[chain]
        while at:
            other = access_at(s.accesses + at)
            complete = other.stamp <= i64(known_about(s, other.core))[pipe]
            complete |= in_order and other.core == s.core
            if complete and is_local:
                break  # the rest of the chain is older still
            apart = other.group_end <= access.start or other.group_start >= end
            at = other.before_group if apart or (complete and other.group_core >= 0) else other.previous
            if not (complete or apart or other.stamp == s.stamp) and shared_bytes(s, access, other):
                _blame(s, other, chain)
                return other.stamp
    return 0


@inlined
def find_rival(s: State, number: int, access: Access, kind: int, fresh: int) -> int:
    """The stamp of an earlier access that races with this one, or 0. `fresh` bytes were never written."""
    chains, core = _rival_chains(s, kind), this_core(s)
    if number >= LOCAL_BUFFERS or not core.aliased:
        has_any = buffer_at(buffer_entry(s, number)).chains & chains
        return _search(s, number, access, chains, fresh) if has_any else 0
    for index in range(core.declared):
        alias = declared_numbers(s)[index]
        buffer = buffer_at(buffer_entry(s, alias))
        if buffer.reach_start < end_of(access) and access.start < buffer.reach_end:
            stamp = _search(s, alias, access, chains, 0)
            if stamp:
                return stamp
    return 0


@linked
def read_since(s: State, number: int, access: Access, stamp: int) -> int:
    """Whether anything but this core's scalar pipe has read some of these bytes after a stamp."""
    entry = buffer_entry(s, number)
    for pipe in range(PIPES):
        chain = pipe * KINDS + READ
        at = i64(entry + BUFFER_HEAD)[chain] if buffer_at(entry).chains >> chain & 1 else 0
        while at and access_at(s.accesses + at).stamp > stamp:
            other = access_at(s.accesses + at)
            own = pipe == SCALAR_PIPE and other.core == s.core
            apart = other.group_end <= access.start or other.group_start >= end_of(access)
            at = other.before_group if apart or (own and other.group_core >= 0) else other.previous
            if not (own or apart) and shared_bytes(s, access, other):
                _blame(s, other, chain)
                return 1
    return 0


@inlined
def _link(s: State, access: Access, previous: int) -> None:
    access.previous = access.before_group = previous
    access.number = access_at(s.accesses + previous).number + 1 if previous else 1
    access.group_start, access.group_end = access.start, end_of(access)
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
        buffer.reach_start = min(buffer.reach_start, access.start)
        buffer.reach_end = max(buffer.reach_end, end_of(access))
        s.access_count += 1
    access.stamp, access.core, access.code, access.lasti = s.stamp, s.core, s.code, s.lasti


@linked
def check_races(s: State, number: int, access: Access, kind: int, fresh: int) -> None:
    """Report a race of the pool's next access, and remember it."""
    entry = buffer_entry(s, number)
    buffer, on_scalar_pipe = buffer_at(entry), s.pipe == SCALAR_PIPE and number < LOCAL_BUFFERS
    if buffer.launch != s.launch:
        buffer.launch, buffer.chains = s.launch, 0
    if on_scalar_pipe and this_core(s).auto_sync:
        stamp = find_rival(s, number, access, kind, 0)
        while stamp:
            learn(s, s.other_pipe, stamp)
            stamp = find_rival(s, number, access, kind, 0)
        s.other_code = -1
        return
    if (number < LOCAL_BUFFERS or s.cleared != s.stamp) and find_rival(s, number, access, kind, fresh):
        fault = Fault.RACE_RAW if kind == READ else Fault.RACE_WAW
        if kind == LINE or s.other_kind == LINE:
            fault = Fault.STALE_CACHE
        elif s.other_kind == READ:
            fault = Fault.RACE_WAR
        warn(s, fault, number, s.shared_start - buffer.base, s.shared_end - buffer.base)
    if not (on_scalar_pipe and kind == READ):  # the scalar pipe has its value before it goes on
        _remember(s, entry, access, kind)
