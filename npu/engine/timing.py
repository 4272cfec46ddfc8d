"""The cycle model: when each instruction holds its pipe, and what copies and vector work cost."""

import math

from npu.dtypes import BLOCK
from npu.engine.issuing import blame_full_queue, enter_queue, issue
from npu.engine.jit import inlined, linked
from npu.engine.state import Operand, State
from npu.engine.tables import (
    EVENT_BYTES,
    buffer_of,
    ceil_div,
    costs_at,
    event_at,
    row_at,
    slot_of,
    totals_at,
)
from npu.isa import MOST_COPY_ROWS, MOST_REPEATS, Op, Pipe

SAMPLED_ROWS = 7
BANK_GROUPS = 16  # neighbouring blocks of UB lie in neighbouring groups


@linked
def _occupy(s: State, pipe: int, instructions: int, cycles: float, latency: float) -> None:
    scalar, unit, totals = slot_of(s, s.core, 0), slot_of(s, s.core, pipe), totals_at(s.totals)
    each = costs_at(s.costs).issue
    issue(s, each * instructions)
    start = max(unit.free, scalar.free - each * (instructions - 1))
    blame_full_queue(s, pipe, start - unit.free)
    unit.free = max(start + cycles, scalar.free)
    unit.busy += cycles
    if pipe != Pipe.S and instructions > 0:
        enter_queue(s, pipe, instructions, cycles)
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


@inlined
def bank_turns(block_stride: int, blocks: int) -> int:
    """Cycles that UB needs for so many blocks of one operand: each group of banks serves one at a time."""
    return ceil_div(blocks * min(block_stride & -block_stride, BANK_GROUPS), BANK_GROUPS)


@inlined
def unaligned_cycles(s: State, length: int, rows: int, store: int) -> float:
    """Rows that end inside a block are moved one by one, and a store must merge with what lies there."""
    costs = costs_at(s.costs)
    cycles = rows * (costs.unaligned_store if store else costs.unaligned_row) if length % BLOCK else 0.0
    totals_at(s.totals).unaligned_row_cycles += cycles
    return cycles


@inlined
def _fourth_power(x: float) -> float:
    return x * x * x * x


@inlined
def bandwidth_wait(s: State, work: float) -> float:
    """What a launch takes beyond its cores' work, for want of the bandwidth that they share.

    Copies start to queue before a path is full, so the longest of the three times is rounded off.
    """
    costs, totals = costs_at(s.costs), totals_at(s.totals)
    kept = min(1.0, s.l2_bytes / max(1, s.working_set))
    memory_bytes = s.cold_bytes + (s.moved_bytes - s.cold_bytes) * (1 - kept)
    memory = _fourth_power(costs.read_latency + memory_bytes / costs.memory_rate) if memory_bytes else 0.0
    l2 = _fourth_power(s.bus_bytes / costs.l2_rate)
    if memory + l2 == 0:
        return 0.0
    wait = max(0.0, math.sqrt(math.sqrt(_fourth_power(work) + memory + l2)) - work)
    totals.memory_bytes += int(memory_bytes)
    totals.memory_wait_cycles += wait * memory / (memory + l2)
    totals.l2_wait_cycles += wait * l2 / (memory + l2)
    return wait


@inlined
def _bursts(offset: int, length: int, pitch: int, rows: int, burst: int) -> int:
    """If rows start at different places in a burst, a few of them stand for all."""
    sampled, bursts = min(rows, SAMPLED_ROWS) if pitch % burst else 1, 0
    for row in range(sampled):
        bursts += ceil_div((offset + row * rows // sampled * pitch) % burst + length, burst)
    return ceil_div(bursts * rows, sampled)


@linked
def transfer_cycles(
    s: State, x: Operand, length: int, pitch: int, rows: int, rate: float, store: int
) -> float:
    """Cycles to move rows between a core and L2, if no other core is in the way."""
    costs, totals, buffer = costs_at(s.costs), totals_at(s.totals), buffer_of(s, x)
    size = length * rows
    if pitch == length:
        length, rows = size, 1
    burst = int(costs.burst)
    on_bus = _bursts(x.offset, length, pitch, rows, burst) * burst
    if buffer.last_moved != s.launch:
        buffer.last_moved = s.launch
        s.working_set += buffer.size
    s.moved_bytes += size
    s.bus_bytes += on_bus
    s.cold_bytes += 0 if store else max(0, min(size, buffer.size - buffer.cached))
    buffer.cached += size
    totals.bytes_written += size * store
    totals.bytes_read += size * (1 - store)
    totals.bus_bytes += on_bus
    totals.copies += 1
    return on_bus / rate


@inlined
def copy_instructions(length: int, pitch: int, rows: int) -> int:
    """One copy takes 4095 rows that ascend without overlap. Anything else is a loop of copies."""
    return ceil_div(rows, MOST_COPY_ROWS) if pitch >= length else rows
