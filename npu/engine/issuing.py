"""What holds up the scalar pipe: fetching code and tiling data, full queues, and other pipes' results."""

from npu.engine.jit import clear, f64, i64, inlined
from npu.engine.state import CODE_BITS, PIPES, Row, State
from npu.engine.tables import ceil_div, cell_count, costs_at, operand, row_at, slot_of, this_core, totals_at
from npu.isa import CACHE_LINE, LONGEST_QUEUE, Op, Pipe

_CODE_BYTES = CODE_BITS // 8
_MIXER = 0x9E3779B1


@inlined
def _fetched_code(s: State) -> int:
    return s.code_table + s.core * _CODE_BYTES


@inlined
def forget_code(s: State) -> None:
    clear(_fetched_code(s), _CODE_BYTES)


@inlined
def _form(s: State, row: Row) -> int:
    """What tells one kind of instruction from another: its types, or the pipe that it synchronises."""
    if row.op >= Op.ALLOC:
        return row.op << 8 | row.mode & 255
    if row.op <= Op.COPY_PAD:
        return row.op << 8 | operand(s, 0).dtype << 4 | operand(s, min(1, cell_count(s) - 1)).dtype
    return row.op << 8


@inlined
def _fetch_code(s: State) -> None:
    """Code is fetched when it first runs, and cores queue for it, since all want the same lines.

    Each kind of instruction that follows another for the first time stands for new code. So the cost depends
    on the instructions alone, and not on how the source is divided into functions.
    """
    core, form = this_core(s), _form(s, row_at(s.row))
    bit = ((core.last_form << 16 | form) * _MIXER >> 24) % CODE_BITS
    core.last_form, seen = form, i64(_fetched_code(s))
    if not seen[bit // 64] >> bit % 64 & 1:
        seen[bit // 64] |= 1 << bit % 64
        cycles = costs_at(s.costs).code_fetch * _cores_of_this_kind(s)
        slot_of(s, s.core, 0).free += cycles
        totals_at(s.totals).code_fetch_cycles += cycles


@inlined
def _cores_of_this_kind(s: State) -> int:
    return s.cube_cores if this_core(s).is_cube else s.vector_cores


@inlined
def issue(s: State, cycles: float) -> None:
    """The scalar pipe works so long for the instruction."""
    _fetch_code(s)
    scalar = slot_of(s, s.core, 0)
    scalar.free += cycles
    scalar.busy += cycles


@inlined
def enter_queue(s: State, pipe: int, instructions: int, cycles: float) -> None:
    """Wait for room in a pipe's queue. Several instructions are a loop, of which only the last ones fit."""
    costs, scalar, unit = costs_at(s.costs), slot_of(s, s.core, 0), slot_of(s, s.core, pipe)
    of_vector_core = costs.vector_queue if pipe == Pipe.V else costs.copy_queue
    depth = int(costs.cube_queue if this_core(s).is_cube else of_vector_core)
    starts, room = f64(s.queue_table + (s.core * PIPES + pipe) * LONGEST_QUEUE * 8), 0.0
    if instructions > depth:
        room = unit.free - cycles * (depth + 1) / instructions
    elif unit.queued >= depth:
        room = starts[(unit.queued - depth) % LONGEST_QUEUE]
    if room > scalar.free:
        this_core(s).held += room - scalar.free
        this_core(s).held_by = pipe
        scalar.free = room
    starts[unit.queued % LONGEST_QUEUE] = unit.free - cycles / instructions
    unit.queued += 1


@inlined
def blame_full_queue(s: State, pipe: int, idle: float) -> None:
    """A full queue costs time only if another pipe is idle for want of what is issued after it."""
    core = this_core(s)
    if core.held and pipe != core.held_by:
        totals_at(s.totals).full_queue_cycles += min(core.held, idle)
        core.held = 0.0


@inlined
def await_result(s: State, ready: float) -> None:
    scalar = slot_of(s, s.core, 0)
    totals_at(s.totals).result_wait_cycles += max(0.0, ready - scalar.free)
    scalar.free = max(scalar.free, ready)


@inlined
def read_tiling(s: State, size: int) -> None:
    """The scalar pipe copies tiling data a line at a time, after queueing for it with the other cores."""
    core, costs = this_core(s), costs_at(s.costs)
    lines = max(0, ceil_div(size, CACHE_LINE) - core.tiling_lines)
    cycles = lines * costs.tiling_line
    if lines and not core.tiling_lines:
        cycles += costs.tiling_fetch * _cores_of_this_kind(s)
    core.tiling_lines += lines
    core.tiling_cycles += cycles
    slot_of(s, s.core, 0).free += cycles
    totals_at(s.totals).tiling_cycles += cycles
