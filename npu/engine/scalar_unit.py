"""The scalar pipe's reads and writes, and its cache of global memory, which nothing keeps coherent.

Values always go straight to memory. The cache is kept only to find where the chip would have used an old one.
"""

from npu.engine.access import require, touch
from npu.engine.elements import item_size, store_item
from npu.engine.issuing import await_result
from npu.engine.jit import i64, inlined, linked, move, trailing_zeros, u8
from npu.engine.notes import warn
from npu.engine.races import SCALAR_PIPE, check_races, describe, next_access, read_since
from npu.engine.shadow import low_bits
from npu.engine.state import CACHE_LINES, LINE, LINE_BYTES, READ, WRITE, Line, Operand, Row, State
from npu.engine.tables import (
    LINE_HEAD,
    address_of,
    buffer_at,
    buffer_entry,
    buffer_of,
    cell_count,
    costs_at,
    executes,
    line_at,
    operand,
    this_core,
)
from npu.engine.timing import occupy
from npu.isa import CACHE_LINE, LOCAL_BUFFERS, Fault, Memory, Op, Pipe


@inlined
def _line_address(s: State, number: int, start: int) -> int:
    return this_core(s).cache + (start // CACHE_LINE + 37 * number) % CACHE_LINES * LINE_BYTES


@inlined
def _holds(s: State, line: Line, number: int, start: int) -> bool:
    return line.epoch == this_core(s).cache_epoch and line.buffer == number and line.start == start


@inlined
def _line_length(s: State, line: Line) -> int:
    return min(CACHE_LINE, buffer_at(buffer_entry(s, line.buffer)).size - line.start)


@linked
def _fetch(s: State, address: int) -> None:
    line = line_at(address)
    buffer = buffer_at(buffer_entry(s, line.buffer))
    if buffer.shadow:
        line.defined = i64(buffer.shadow)[line.start // CACHE_LINE]
        move(address + LINE_HEAD, buffer.address + line.start, _line_length(s, line))


@linked
def _check_current(s: State, address: int, wanted: int) -> None:
    """Report any of the wanted bytes of a line that something else has changed since it was fetched."""
    line = line_at(address)
    buffer = buffer_at(buffer_entry(s, line.buffer))
    wanted &= ~line.dirty & low_bits(_line_length(s, line)) if buffer.shadow else 0
    wanted &= i64(buffer.shadow)[line.start // CACHE_LINE] if wanted else 0
    while wanted:
        at = int(trailing_zeros(wanted))
        if not line.defined >> at & 1 or u8(address + LINE_HEAD)[at] != u8(buffer.address + line.start)[at]:
            s.other_code, s.other_lasti, s.other_core = line.code, line.lasti, -1
            warn(s, Fault.STALE_CACHE, line.buffer, line.start, line.start + _line_length(s, line))
            _fetch(s, address)
            return
        wanted &= wanted - 1


@inlined
def _hold_line(s: State, line: Line) -> None:
    """Until a changed line is written back, no one else may write to any of it."""
    describe(next_access(s), line.start, _line_length(s, line), 0, 1)
    check_races(s, line.buffer, next_access(s), LINE, 0)


@linked
def _write_back(s: State, address: int) -> None:
    """Only now do the line's writes reach memory. They are blamed on the kernel's line that made them."""
    line, code, lasti = line_at(address), s.code, s.lasti
    s.code, s.lasti, s.pipe = line.code, line.lasti, SCALAR_PIPE
    _check_current(s, address, -1)
    dirty = line.dirty
    while dirty:
        first = int(trailing_zeros(dirty))
        length = min(int(trailing_zeros(~(dirty >> first))), CACHE_LINE - first)
        describe(next_access(s), line.start + first, length, 0, 1)
        if read_since(s, line.buffer, next_access(s), line.stamp):
            warn(s, Fault.STALE_CACHE, line.buffer, s.shared_start, s.shared_end)
        check_races(s, line.buffer, next_access(s), WRITE, 0)
        dirty &= ~low_bits(first + length)
    _hold_line(s, line)
    s.code, s.lasti, line.dirty = code, lasti, 0
    this_core(s).dirty_lines -= 1


@inlined
def _drop(s: State, address: int) -> None:
    line = line_at(address)
    if line.epoch == this_core(s).cache_epoch and line.dirty:
        _write_back(s, address)
    line.epoch = 0


@linked
def flush_cache(s: State) -> None:
    core = this_core(s)
    for index in range(CACHE_LINES if core.dirty_lines else 0):
        _drop(s, core.cache + index * LINE_BYTES)
    core.cache_epoch = s.stamp


@linked
def _use_cache(s: State, x: Operand, length: int, kind: int) -> None:
    end = x.offset + length
    for start in range(x.offset // CACHE_LINE * CACHE_LINE, end, CACHE_LINE):
        address = _line_address(s, x.buffer, start)
        line, wanted = line_at(address), low_bits(end - start) & ~low_bits(max(0, x.offset - start))
        if not _holds(s, line, x.buffer, start):
            _drop(s, address)
            line.epoch, line.buffer, line.start, line.dirty = this_core(s).cache_epoch, x.buffer, start, 0
            line.code, line.lasti = s.code, s.lasti
            _fetch(s, address)
        if kind == READ:
            _check_current(s, address, wanted)
        elif buffer_of(s, x).shadow:
            if not line.dirty:
                line.stamp, line.code, line.lasti = s.stamp, s.code, s.lasti
                this_core(s).dirty_lines += 1
                _hold_line(s, line)
            line.dirty |= wanted


@inlined
def _misses(s: State, x: Operand, length: int, cached: int) -> int:
    """How many lines must come from global memory."""
    misses, end = 0, min(x.offset + length, buffer_of(s, x).size)
    for start in range(max(0, x.offset) // CACHE_LINE * CACHE_LINE, end, CACHE_LINE):
        misses += not (cached and _holds(s, line_at(_line_address(s, x.buffer, start)), x.buffer, start))
    return misses


@linked
def _access(s: State, x: Operand, count: int, kind: int, cached: int) -> None:
    """The scalar pipe waits for whatever last used a local buffer, and for each line of global memory."""
    costs, size = costs_at(s.costs), item_size(x.dtype)
    cycles, is_local = count * costs.scalar_access, x.buffer < LOCAL_BUFFERS
    if is_local:
        require(s, x, Memory.UB, size, 0)
        await_result(s, buffer_of(s, x).done)
    else:
        cycles += costs.read_latency * _misses(s, x, count * size, cached)
    occupy(s, Pipe.S, 1, cycles, 0.0)
    touch(s, x, 0, count * size, 0, 1, kind)
    if cached and not is_local and not s.fault:
        _use_cache(s, x, count * size, kind)


@inlined
def read_scalars(s: State, x: Operand, count: int) -> None:
    _access(s, x, count, READ, 1)


@inlined
def _flush(s: State) -> None:
    occupy(s, Pipe.S, 1, costs_at(s.costs).scalar_access, 0.0)
    if cell_count(s) == 0:
        flush_cache(s)
    elif operand(s, 0).buffer >= LOCAL_BUFFERS:
        number, start = operand(s, 0).buffer, operand(s, 0).offset // CACHE_LINE * CACHE_LINE
        if _holds(s, line_at(_line_address(s, number, start)), number, start):
            _drop(s, _line_address(s, number, start))


@linked
def run_scalar(s: State, row: Row) -> None:
    if row.op == Op.FLUSH_CACHE:
        _flush(s)
        return
    x, kind = operand(s, 0), READ if row.op == Op.GET_VALUE else WRITE
    _access(s, x, row.width, kind, row.op == Op.SET_VALUE or row.mode == 0)
    s.fetched = address_of(s, x)
    if row.op == Op.GET_VALUE and not s.values and (buffer_of(s, x).writable or not buffer_of(s, x).address):
        s.fetched = 0  # a device that only keeps time has no values but those of uploaded inputs
    if row.op == Op.SET_VALUE and executes(s):
        store_item(s.fetched, item_size(x.dtype), row.mode)
