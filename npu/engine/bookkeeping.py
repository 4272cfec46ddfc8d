"""The start and end of buffers, cores and launches, and the modes that a core is in."""

from npu.engine.clocks import ALL_PIPES, signal
from npu.engine.elements import item_size
from npu.engine.issuing import forget_code, read_tiling
from npu.engine.jit import clear, f64, fill, inlined, linked
from npu.engine.local_memory import declare_local
from npu.engine.notes import fail, warn
from npu.engine.scalar_unit import flush_cache
from npu.engine.shadow import all_set
from npu.engine.state import (
    BUFFER_BYTES,
    CACHE_LINES,
    CORE_BYTES,
    LINE_BYTES,
    PIPES,
    PLAIN,
    QUEUED,
    Row,
    State,
)
from npu.engine.sync_unit import DRAIN_SLOT, blame_set, pending_sets
from npu.engine.tables import (
    SLOT_BYTES,
    TOTALS_HEAD,
    buffer_at,
    buffer_entry,
    buffer_of,
    core_of,
    costs_at,
    declared_numbers,
    operand,
    round_up,
    slot_of,
    this_core,
    totals_at,
)
from npu.engine.timing import bandwidth_wait
from npu.engine.undefined import require_defined
from npu.isa import BUFFER_SLOTS, FLAG_SLOTS, LOCAL_BUFFERS, SLOTS, Contents, Fault, Memory, Op, Pipe

_CORE_BEFORE_NUMBERS = CORE_BYTES - 8 * LOCAL_BUFFERS


@inlined
def _declare_global(s: State, row: Row) -> None:
    """A writable tensor's shadow and origins follow its bytes."""
    number, size = operand(s, 0).buffer, row.width
    clear(buffer_entry(s, number), BUFFER_BYTES)
    buffer = buffer_at(buffer_entry(s, number))
    buffer.size, buffer.code, buffer.phase = size, row.code, PLAIN
    buffer.address, buffer.memory, buffer.writable = row.rows, Memory.GM.value, row.mode != Contents.INPUT
    totals_at(s.totals).peak_bytes += size
    if buffer.writable and buffer.address:
        shadow_bytes = size // 64 * 8 + 16
        buffer.shadow = round_up(buffer.address + size, 8)
        buffer.origins = buffer.shadow + shadow_bytes
        fill(buffer.shadow, shadow_bytes, 255 * (row.mode == Contents.INITIALISED))


@inlined
def _start_core(s: State, row: Row) -> None:
    s.core = row.width
    clear(s.core_table + s.core * CORE_BYTES, _CORE_BEFORE_NUMBERS)
    clear(s.slot_table + s.core * SLOTS * SLOT_BYTES, BUFFER_SLOTS * SLOT_BYTES)
    forget_code(s)
    core = this_core(s)
    core.buffers, core.is_cube = s.banks + row.rows * s.bank_bytes, row.mode
    core.cache = core.buffers + LOCAL_BUFFERS * BUFFER_BYTES
    core.memory = s.local_memory = round_up(core.cache + CACHE_LINES * LINE_BYTES, 4096)
    core.epoch = core.cache_epoch = s.stamp
    core.auto_sync, core.mask_low, core.mask_high = 1, -1, -1
    core.started = (s.core - s.vector_cores * core.is_cube) * costs_at(s.costs).core_start
    slot_of(s, s.core, 0).free = core.started


@inlined
def _end_core(s: State) -> None:
    core = this_core(s)
    for slot in range(FLAG_SLOTS, SLOTS if core.flags else 0):
        if pending_sets(s, slot):
            blame_set(s, slot)
    for index in range(core.declared if core.queued else 0):
        number = declared_numbers(s)[index]
        if buffer_at(buffer_entry(s, number)).phase == QUEUED:  # its flag would leak into the next kernel
            warn(s, Fault.QUEUE_MISUSE, number, 0, 0)
    if core.atomic or core.saturate:
        warn(s, Fault.MODE_LEFT_ON, -1, 0, 0)
    signal(s, ALL_PIPES, DRAIN_SLOT, 0.0)
    flush_cache(s)


@linked
def _end_launch(s: State) -> None:
    """Add the launch to the totals. A pipe's figures are those of the core where it was busiest."""
    totals, cores = totals_at(s.totals), s.vector_cores + s.cube_cores
    end = slowest = work = unready = 0.0
    for core in range(cores):
        done = slot_of(s, core, DRAIN_SLOT).done
        own = done - core_of(s, core).started
        end, slowest, work = max(end, done), max(slowest, own), work + own
        unready = max(unready, core_of(s, core).tiling_cycles)  # nothing is copied before that
    for pipe in range(ALL_PIPES):
        busy = stalled = 0.0
        for core in range(cores):
            unit = slot_of(s, core, pipe)
            if unit.busy > busy:
                busy, stalled = unit.busy, unit.free - unit.busy - core_of(s, core).started
        f64(s.totals + TOTALS_HEAD)[pipe] += busy
        f64(s.totals + TOTALS_HEAD)[PIPES + pipe] += stalled
    starved = bandwidth_wait(s, end - unready)
    f64(s.totals + TOTALS_HEAD)[Pipe.MTE2.value] += starved
    totals.cycles += end + starved
    totals.core_cycles += work
    totals.slowest_core_cycles += slowest
    totals.mean_core_cycles += work / cores


@inlined
def _begin_launch(s: State, row: Row) -> None:
    costs, totals = costs_at(s.costs), totals_at(s.totals)
    s.launch, s.vector_cores, s.cube_cores, s.access_count = s.stamp, row.width, row.rows, 1
    s.working_set = s.cold_bytes = s.moved_bytes = s.bus_bytes = 0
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
    elif buffer.shadow and end > max(x.offset, buffer.prefix) and not all_set(buffer.shadow, x.offset, end):
        require_defined(s, x.buffer, x.offset, end)


@inlined
def _set_mode(s: State, row: Row) -> None:
    core = this_core(s)
    if row.op == Op.SET_MASK:
        core.mask_low, core.mask_high = row.width, row.rows
    elif row.op == Op.SET_COUNTER_MODE:
        core.counter_mode = row.mode
    elif row.op == Op.SET_AUTO_SYNC:
        core.auto_sync = row.mode
    elif row.op == Op.SET_ATOMIC:
        core.atomic = row.mode
    else:
        core.saturate = row.mode


@linked
def run_bookkeeping(s: State, row: Row) -> None:
    if row.op < Op.DECLARE_LOCAL:
        _set_mode(s, row)
    elif row.op == Op.DECLARE_LOCAL:
        declare_local(s, row)
    elif row.op == Op.DECLARE_GLOBAL:
        _declare_global(s, row)
    elif row.op == Op.START_CORE:
        _start_core(s, row)
    elif row.op == Op.RESUME_CORE:
        s.core = row.width
        s.local_memory = this_core(s).memory
    elif row.op == Op.END_CORE:
        _end_core(s)
    elif row.op == Op.LAUNCH:
        _begin_launch(s, row)
    elif row.op == Op.END_LAUNCH:
        _end_launch(s)
    elif row.op == Op.READ_TILING:
        read_tiling(s, row.width)
    else:
        _check_download(s, row)
