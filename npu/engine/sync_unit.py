"""Instructions that only order others: queues, flags, barriers, and signals between cores."""

from npu.engine.access import forget_contents
from npu.engine.clocks import ALL_PIPES, receive, send, signal, wait
from npu.engine.jit import inlined, linked
from npu.engine.state import HELD, IDLE, TAKEN, Row, State
from npu.engine.tables import (
    buffer_of,
    costs_at,
    fail,
    operand,
    refuse,
    slot_of,
    this_core,
)
from npu.isa import BUFFER_SLOTS, Fault, Op

DRAIN_SLOT = ALL_PIPES  # where a barrier's signal goes
_ALLOC = Op.ALLOC.value


@inlined
def _issue(s: State) -> None:
    scalar, cycles = slot_of(s, s.core, 0), costs_at(s.costs).issue
    scalar.free += cycles
    scalar.busy += cycles


@linked
def run_queue(s: State, row: Row) -> None:
    x = operand(s, 0)
    buffer, step = buffer_of(s, x), row.op - _ALLOC  # the four instructions come in the order of the phases
    # A tensor may be freed without passing through the queue.
    if buffer.phase != step and not (row.op == Op.FREE and buffer.phase == HELD):
        fail(s, Fault.QUEUE_MISUSE, x.buffer, 0, buffer.size)
        return
    buffer.phase = IDLE if step == TAKEN else step + 1
    _issue(s)
    if row.op == Op.ENQUE or row.op == Op.FREE:
        signal(s, row.mode, BUFFER_SLOTS + x.buffer, costs_at(s.costs).flag)
    else:
        wait(s, row.mode, BUFFER_SLOTS + x.buffer)
    if row.op == Op.ALLOC:
        forget_contents(s, x.buffer)


@inlined
def blame_set(s: State, slot: int) -> None:
    """An unpaired flag, with the line that set it."""
    flag = slot_of(s, s.core, slot)
    s.other_code, s.other_lasti = flag.code, flag.lasti
    refuse(s, Fault.UNPAIRED_FLAG)


@linked
def run_sync(s: State, row: Row) -> None:
    costs, core, slot = costs_at(s.costs), this_core(s), row.width
    flag = slot_of(s, s.core, slot)
    _issue(s)
    if row.op == Op.SET_FLAG:
        if flag.raised:
            blame_set(s, slot)
        flag.raised, flag.code, flag.lasti = 1, row.code, row.lasti
        core.flags += 1
        signal(s, row.mode, slot, costs.flag)
    elif row.op == Op.WAIT_FLAG:
        if not flag.raised:
            refuse(s, Fault.DEADLOCK)
        flag.raised = 0
        core.flags -= 1
        wait(s, row.mode, slot)
    elif row.op == Op.BARRIER:
        # Each pipe drains through a slot of its own, or one pipe's barrier would order another's.
        drain = DRAIN_SLOT if row.mode == ALL_PIPES else row.mode
        signal(s, row.mode, drain, 0.0)
        wait(s, row.mode, drain)
    elif row.op == Op.SEND:
        send(s, row.mode, s.core, slot, costs.cross_core)
    elif row.op == Op.ARRIVE:
        send(s, ALL_PIPES, 0, slot, costs.cross_core)
    else:
        receive(s, row.rows, slot)
