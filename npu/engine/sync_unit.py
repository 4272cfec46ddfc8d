"""Instructions that only order others: queues, flags, barriers, and signals between cores."""

from npu.engine.clocks import ALL_PIPES, receive, send, signal, wait
from npu.engine.issuing import await_result, issue
from npu.engine.jit import inlined, linked
from npu.engine.notes import fail, refuse, warn
from npu.engine.state import HELD, IDLE, QUEUED, TAKEN, Row, State
from npu.engine.tables import buffer_of, costs_at, operand, slot_of, slots_taken, this_core
from npu.engine.undefined import forget_contents
from npu.engine.unit_flags import clear_unit_flags
from npu.isa import BUFFER_SLOTS, EVENT_IDS, FLAG_SLOTS, MOST_ALLOCATED, POSITIONS, Fault, Op, Pipe

DRAIN_SLOT = ALL_PIPES  # where a barrier's signal goes
_VECTOR_PIPES = sum(1 << pipe for pipe in (Pipe.S, Pipe.V, Pipe.MTE2, Pipe.MTE3))
_CUBE_PIPES = sum(1 << pipe for pipe in (Pipe.S, Pipe.M, Pipe.MTE1, Pipe.MTE2, Pipe.MTE3, Pipe.FIX))
_NO_FLAG = 1 << Pipe.M | 1 << Pipe.MTE3


@inlined
def _may_follow(op: int, phase: int) -> bool:
    """A tensor that the kernel holds may be freed, or pass through a queue any number of times."""
    if op == Op.ALLOC:
        return phase == IDLE
    return phase == QUEUED if op == Op.DEQUE else phase in (HELD, TAKEN)


@linked
def run_queue(s: State, row: Row) -> None:
    x, core = operand(s, 0), this_core(s)
    buffer, slot = buffer_of(s, x), BUFFER_SLOTS + x.buffer
    if buffer.owner != core.epoch or not _may_follow(row.op, buffer.phase):
        fail(s, Fault.QUEUE_MISUSE, x.buffer, 0, buffer.size)
        return
    issue(s, costs_at(s.costs).queue_operation)
    if row.op == Op.ENQUE or row.op == Op.FREE:
        signal(s, row.mode, slot, costs_at(s.costs).flag)
    else:
        wait(s, row.mode, slot)
    if row.op == Op.ALLOC:
        buffer.phase, buffer.position = HELD, row.width % POSITIONS
        forget_contents(s, x.buffer)
        slots_taken(s)[buffer.position] += 1
        if slots_taken(s)[buffer.position] > MOST_ALLOCATED:
            warn(s, Fault.BUFFER_OVERFLOW, x.buffer, 0, buffer.size)
    elif row.op == Op.FREE:
        buffer.phase = IDLE
        slots_taken(s)[buffer.position] -= 1
    else:
        buffer.phase = QUEUED if row.op == Op.ENQUE else TAKEN
        core.queued += 1 if row.op == Op.ENQUE else -1


@inlined
def pending_sets(s: State, slot: int) -> int:
    flag = slot_of(s, s.core, slot)
    return flag.sets if flag.launch == s.launch else 0


@inlined
def blame_set(s: State, slot: int) -> None:
    """An unpaired flag, with the line that set it."""
    flag = slot_of(s, s.core, slot)
    s.other_code, s.other_lasti = flag.code, flag.lasti
    warn(s, Fault.UNPAIRED_FLAG, -1, 0, 0)


@inlined
def _has_flag(s: State, source: int, target: int, event: int) -> bool:
    if not (0 <= source < ALL_PIPES and 0 <= target < ALL_PIPES and 0 <= event < EVENT_IDS):
        return False
    pair, pipes = 1 << source | 1 << target, _CUBE_PIPES if this_core(s).is_cube else _VECTOR_PIPES
    return source != target and pair & pipes == pair and pair != _NO_FLAG


@inlined
def _run_flag(s: State, row: Row) -> None:
    core, source, target = this_core(s), row.mode, row.rows
    if not _has_flag(s, source, target, row.width):
        refuse(s, Fault.ILLEGAL_INSTRUCTION)
        return
    slot = FLAG_SLOTS + (source * ALL_PIPES + target) * EVENT_IDS + row.width
    flag = slot_of(s, s.core, slot)
    sets = pending_sets(s, slot)
    if row.op == Op.SET_FLAG:
        if sets:  # the documents leave this undefined; here it goes on as a count
            blame_set(s, slot)
        flag.launch, flag.sets, flag.done, flag.code, flag.lasti = (
            s.launch,
            sets + 1,
            0.0,
            row.code,
            row.lasti,
        )
        core.flags += 1
        signal(s, source, slot, costs_at(s.costs).flag)
    elif sets:
        flag.sets -= 1
        core.flags -= 1
        if target == Pipe.S:
            await_result(s, flag.done)
        wait(s, target, slot)
    else:
        refuse(s, Fault.DEADLOCK)


@linked
def run_sync(s: State, row: Row) -> None:
    issue(s, costs_at(s.costs).sync_issue)
    if row.op == Op.SET_FLAG or row.op == Op.WAIT_FLAG:
        _run_flag(s, row)
    elif row.op == Op.BARRIER:
        # Each pipe drains through a slot of its own, or one pipe's barrier would order another's.
        drain = DRAIN_SLOT if row.mode == ALL_PIPES else row.mode
        signal(s, row.mode, drain, 0.0)
        wait(s, row.mode, drain)
    elif row.op == Op.CLEAR_UNIT_FLAGS:
        clear_unit_flags(s)
    elif row.op == Op.SEND:
        send(s, row.mode, s.core, row.width, costs_at(s.costs).cross_core)
    elif row.op == Op.ARRIVE:
        send(s, ALL_PIPES, 0, row.width, costs_at(s.costs).cross_core)
    else:
        receive(s, row.rows, row.width)
