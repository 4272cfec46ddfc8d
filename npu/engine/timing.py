"""The cycle model: when each instruction holds its pipe, and what copies and vector work cost."""

from npu.engine.jit import inlined, linked
from npu.engine.state import Operand, State
from npu.engine.tables import (
    EVENT_BYTES,
    buffer_of,
    ceil_div,
    costs_at,
    event_at,
    round_up,
    row_at,
    slot_of,
    totals_at,
)
from npu.isa import MOST_COPY_ROWS, MOST_REPEATS, Op, Pipe


@linked
def _occupy(s: State, pipe: int, instructions: int, cycles: float, latency: float) -> None:
    scalar, unit, totals = slot_of(s, s.core, 0), slot_of(s, s.core, pipe), totals_at(s.totals)
    issue = costs_at(s.costs).issue
    start = max(unit.free, scalar.free + issue)
    scalar.free += issue * instructions
    scalar.busy += issue * instructions
    unit.free = max(start + cycles, scalar.free)
    unit.busy += cycles
    s.pipe, s.finish = pipe, unit.free + latency
    unit.done = max(unit.done, s.finish)
    totals.instructions += instructions
    if s.trace:
        event, row = event_at(s.events + s.event_count * EVENT_BYTES), row_at(s.row)
        event.core = s.core if s.core < s.vector_cores else s.vector_cores - s.core - 1
        event.pipe, event.op, event.code, event.lasti = pipe, row.op, row.code, row.lasti
        event.start, event.cycles = totals.cycles + start, cycles
        s.event_count += 1


@inlined
def occupy(s: State, pipe: Pipe, instructions: int, cycles: float, latency: float) -> None:
    """Issue instructions that hold a pipe for `cycles`, and complete `latency` after that."""
    _occupy(s, pipe.value, instructions, cycles, latency)


@linked
def occupy_vector(s: State, row_bytes: int, rows: int, cycles_per_repeat: float) -> None:
    """Rows on the vector unit, covered by the shorter loop: along each row, or down each strip."""
    strips = ceil_div(row_bytes, s.repeat_bytes)
    instructions = min(rows * ceil_div(strips, MOST_REPEATS), strips * ceil_div(rows, MOST_REPEATS))
    cycles = instructions * costs_at(s.costs).vector_startup + rows * strips * cycles_per_repeat
    occupy(s, Pipe.V, instructions, cycles, 0.0)


@inlined
def repeat_cycles(op: int, size: int, tensors: int) -> float:
    """Cycles for one repeat of a lane-by-lane instruction with so many tensor sources, as profiled."""
    if op == Op.DIV:
        return 4.0
    if op == Op.MUL_ADD and tensors == 3:
        return 6.0
    if op == Op.EXP or op == Op.LN or op == Op.SQRT:
        return 8.0 / size
    return float(max(1, tensors))  # sources in one bank group are read in turn


@linked
def transfer_cycles(
    s: State, x: Operand, length: int, pitch: int, rows: int, rate: float, store: int
) -> float:
    """Cycles to move rows between a core and L2, whose bandwidth all cores share."""
    costs, totals, buffer = costs_at(s.costs), totals_at(s.totals), buffer_of(s, x)
    size = length * rows
    if pitch == length:
        length, rows = size, 1
    burst = int(costs.burst)
    on_bus = round_up(x.offset % burst + length, burst) * rows
    if buffer.last_moved != s.launch:
        buffer.last_moved = s.launch
        s.working_set += buffer.size
    s.moved_bytes += size
    s.cold_bytes += 0 if store else max(0, min(size, buffer.size - buffer.cached))
    buffer.cached += size
    totals.bytes_written += size * store
    totals.bytes_read += size * (1 - store)
    totals.bus_bytes += on_bus
    totals.copies += 1
    return on_bus / min(rate, costs.l2_rate / (s.vector_cores + s.cube_cores))


@inlined
def copy_instructions(length: int, pitch: int, rows: int) -> int:
    """One copy takes 4095 rows that ascend without overlap. Anything else is a loop of copies."""
    return ceil_div(rows, MOST_COPY_ROWS) if pitch >= length else rows
