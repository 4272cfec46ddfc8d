"""The start and end of buffers, cores and launches, and the modes that a core is in."""

from npu.engine.access import describe, forget_contents, next_access, require_written
from npu.engine.clocks import ALL_PIPES, signal
from npu.engine.elements import item_size
from npu.engine.jit import clear, f64, inlined, linked
from npu.engine.state import BUFFER_BYTES, IDLE, PIPES, PLAIN, QUEUED, Row, State
from npu.engine.sync_unit import DRAIN_SLOT, blame_set
from npu.engine.tables import (
    CORE_BYTES,
    SLOT_BYTES,
    TOTALS_HEAD,
    buffer_at,
    buffer_entry,
    buffer_of,
    core_of,
    costs_at,
    fail,
    operand,
    refuse,
    round_up,
    slot_of,
    this_core,
    totals_at,
)
from npu.isa import FLAG_SLOTS, LOCAL_BUFFERS, MESSAGE_SLOTS, SLOTS, Fault, Memory, Op, Pipe

SLACK = 64  # bytes after each local buffer, since the arithmetic reads and restores whole blocks


@linked
def _declare(s: State, row: Row) -> None:
    number, size, totals = operand(s, 0).buffer, row.width, totals_at(s.totals)
    clear(buffer_entry(s, number), BUFFER_BYTES)
    buffer = buffer_at(buffer_entry(s, number))
    buffer.size, buffer.code, buffer.lasti, buffer.phase = size, row.code, row.lasti, PLAIN
    if row.op == Op.DECLARE_LOCAL:
        core = this_core(s)
        buffer.address, buffer.memory, buffer.writable = core.top, row.mode, 1
        buffer.shadow = core.top + size + SLACK
        buffer.phase = IDLE if row.rows else PLAIN
        core.top = round_up(buffer.shadow + size // 8 + 8, SLACK)
        core.declared += 1
        core.local_bytes += size
        totals.local_bytes = max(totals.local_bytes, core.local_bytes)
    else:
        buffer.address, buffer.memory, buffer.writable = row.rows, Memory.GM.value, row.mode
        buffer.shadow = round_up(buffer.address + size, 8) if buffer.writable and buffer.address else 0
        totals.peak_bytes += size
    if buffer.shadow:
        forget_contents(s, number)


@inlined
def _start_core(s: State, row: Row) -> None:
    s.core = row.width
    clear(s.core_table + s.core * CORE_BYTES, CORE_BYTES)
    clear(s.slot_table + s.core * SLOTS * SLOT_BYTES, SLOTS * SLOT_BYTES)
    core = this_core(s)
    core.buffers, core.is_cube = s.banks + row.rows * s.bank_bytes, row.mode
    core.top = core.buffers + round_up(LOCAL_BUFFERS * BUFFER_BYTES, SLACK)
    core.started = (s.core - s.vector_cores * core.is_cube) * costs_at(s.costs).core_start
    slot_of(s, s.core, 0).free = core.started


@inlined
def _end_core(s: State) -> None:
    core = this_core(s)
    for slot in range(FLAG_SLOTS, MESSAGE_SLOTS if core.flags else 0):
        if slot_of(s, s.core, slot).raised:
            blame_set(s, slot)
    for number in range(core.declared):
        buffer = buffer_at(buffer_entry(s, number))
        if buffer.phase == QUEUED:  # its flag would leak into the next kernel
            fail(s, Fault.QUEUE_MISUSE, number, 0, buffer.size)
    if core.atomic or core.saturate:
        refuse(s, Fault.MODE_LEFT_ON)
    signal(s, ALL_PIPES, DRAIN_SLOT, 0.0)


@linked
def _end_launch(s: State) -> None:
    """Add the launch to the totals. A pipe's figures are those of the core where it was busiest."""
    costs, totals, cores = costs_at(s.costs), totals_at(s.totals), s.vector_cores + s.cube_cores
    end = slowest = work = 0.0
    for core in range(cores):
        done = slot_of(s, core, DRAIN_SLOT).done
        own = done - core_of(s, core).started
        end, slowest, work = max(end, done), max(slowest, own), work + own
    for pipe in range(ALL_PIPES):
        busy = stalled = 0.0
        for core in range(cores):
            unit = slot_of(s, core, pipe)
            if unit.busy > busy:
                busy, stalled = unit.busy, unit.free - unit.busy - core_of(s, core).started
        f64(s.totals + TOTALS_HEAD)[pipe] += busy
        f64(s.totals + TOTALS_HEAD)[PIPES + pipe] += stalled
    # A launch lasts at least as long as the memory behind L2 needs for its traffic.
    kept = min(1.0, s.l2_bytes / max(1, s.working_set))
    memory_bytes = s.cold_bytes + (s.moved_bytes - s.cold_bytes) * (1 - kept)
    starved = max(0.0, costs.read_latency + memory_bytes / costs.memory_rate - end) if memory_bytes else 0.0
    totals.memory_bytes += int(memory_bytes)
    totals.memory_wait_cycles += starved
    f64(s.totals + TOTALS_HEAD)[Pipe.MTE2.value] += starved
    totals.cycles += end + starved
    totals.core_cycles += work
    totals.slowest_core_cycles += slowest
    totals.mean_core_cycles += work / cores


@inlined
def _begin_launch(s: State, row: Row) -> None:
    costs, totals = costs_at(s.costs), totals_at(s.totals)
    s.launch, s.vector_cores, s.cube_cores, s.access_count = s.stamp, row.width, row.rows, 1
    s.working_set = s.cold_bytes = s.moved_bytes = 0
    overhead = costs.launch + (costs.host_call if s.synchronous else 0.0)
    totals.cycles += overhead
    totals.launch_cycles += overhead
    totals.launches += 1
    totals.vector_cores = max(totals.vector_cores, s.vector_cores)
    totals.cube_cores = max(totals.cube_cores, s.cube_cores)


@inlined
def _check_download(s: State, row: Row) -> None:
    x = operand(s, 0)
    buffer, end = buffer_of(s, x), x.offset + row.width * item_size(x.dtype)
    if x.offset < 0 or end > buffer.size:
        fail(s, Fault.OUT_OF_BOUNDS, x.buffer, x.offset, end)
    elif buffer.shadow and row.width:
        describe(next_access(s), x.offset, end - x.offset, 0, 1)
        require_written(s, x.buffer, next_access(s))
        if s.fault:
            s.fault = Fault.UNWRITTEN_OUTPUT.value


@linked
def run_bookkeeping(s: State, row: Row) -> None:
    if row.op == Op.DECLARE_LOCAL or row.op == Op.DECLARE_GLOBAL:
        _declare(s, row)
    elif row.op == Op.START_CORE:
        _start_core(s, row)
    elif row.op == Op.RESUME_CORE:
        s.core = row.width
    elif row.op == Op.END_CORE:
        _end_core(s)
    elif row.op == Op.LAUNCH:
        _begin_launch(s, row)
    elif row.op == Op.END_LAUNCH:
        _end_launch(s)
    elif row.op == Op.DOWNLOAD:
        _check_download(s, row)
    elif row.op == Op.SET_ATOMIC:
        this_core(s).atomic = row.mode
    else:
        this_core(s).saturate = row.mode
