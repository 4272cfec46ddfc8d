"""A flag for each fractal of L0C, by which the cube and fixpipe take turns on it without any other flags."""

from npu.engine.clocks import signal, wait
from npu.engine.jit import inlined, linked
from npu.engine.notes import refuse
from npu.engine.state import Operand, State
from npu.engine.tables import buffer_of, slot_of, this_core
from npu.isa import SLOTS, SUMS_BYTES, UNIT_SLOTS, Fault, Pipe, UnitFlag


@inlined
def _slot_at(s: State, x: Operand, at: int) -> int:
    return UNIT_SLOTS + (buffer_of(s, x).base + x.offset + at) // SUMS_BYTES % (SLOTS - UNIT_SLOTS)


@linked
def await_turn(s: State, pipe: int, x: Operand, at: int, count: int, cycles: float) -> None:
    """Hold a pipe until fractals are its own. An instruction of `cycles` follows the other pipe closely."""
    for index in range(count):
        slot = _slot_at(s, x, at + index * SUMS_BYTES)
        flag = slot_of(s, s.core, slot)
        was_used = flag.launch == s.launch
        if (was_used and flag.sets != 0) != (pipe == Pipe.FIX):
            refuse(s, Fault.DEADLOCK)
            return
        if was_used:
            flag.done = max(flag.free, flag.done - cycles)
            wait(s, pipe, slot)


@linked
def pass_turn(s: State, x: Operand, at: int, count: int, cycles: float) -> None:
    """The instruction, which took `cycles`, gives fractals to the other pipe."""
    for index in range(count):
        slot = _slot_at(s, x, at + index * SUMS_BYTES)
        flag = slot_of(s, s.core, slot)
        flag.launch, flag.sets, flag.code, flag.lasti = s.launch, s.pipe == Pipe.M, s.code, s.lasti
        this_core(s).flags += 2 * flag.sets - 1
        signal(s, s.pipe, slot, 0.0)
        flag.done = slot_of(s, s.core, s.pipe).free
        flag.free = flag.done - cycles


@inlined
def passes_turn(s: State, setting: int) -> bool:
    return setting == UnitFlag.PASS and s.fault == 0


@linked
def clear_unit_flags(s: State) -> None:
    for slot in range(UNIT_SLOTS, SLOTS):
        flag = slot_of(s, s.core, slot)
        if flag.launch == s.launch:
            this_core(s).flags -= flag.sets
            flag.sets = 0
