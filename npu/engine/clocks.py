"""Vector clocks: for each pipe and signal, the last stamp of every pipe that is known to be complete."""

from npu.engine.jit import i64, inlined, linked
from npu.engine.state import PIPES, State
from npu.engine.tables import slot_of
from npu.isa import SLOTS, Pipe

ALL_PIPES = Pipe.ALL.value


@inlined
def clock(s: State, core: int, slot: int, about: int) -> int:
    """The address of what a core's slot knows about the pipes of core `about`."""
    return s.clock_table + ((about * s.chip_cores + core) * SLOTS + slot) * PIPES * 8


@linked
def join(s: State, core: int, slot: int, source_core: int, source_slot: int) -> None:
    """Let a slot learn all that another knows."""
    first, last = (0, s.vector_cores + s.cube_cores) if s.crossed else (core, core + 1)
    for about in range(first, last):
        ours, theirs = i64(clock(s, core, slot, about)), i64(clock(s, source_core, source_slot, about))
        for pipe in range(PIPES):
            ours[pipe] = max(ours[pipe], theirs[pipe])


@linked
def signal(s: State, pipe: int, core: int, slot: int, delay: float) -> None:
    """Put into a slot that a pipe of this core, or all of them, has finished its work so far."""
    target = slot_of(s, core, slot)
    issued = slot_of(s, s.core, 0).free
    for source in range(ALL_PIPES):
        if pipe in (source, ALL_PIPES):
            join(s, core, slot, s.core, source)
            known = i64(clock(s, core, slot, s.core))
            known[0] = known[source] = s.stamp  # the scalar pipe issued this, so its own work is done
            target.done = max(target.done, max(issued, slot_of(s, s.core, source).done) + delay)


@linked
def wait(s: State, pipe: int, core: int, slot: int) -> None:
    """Hold a pipe of this core until a slot's signal. Holding the scalar pipe holds them all."""
    arrival = slot_of(s, core, slot).done
    for target in range(ALL_PIPES):
        if pipe in (target, 0, ALL_PIPES):
            join(s, s.core, target, core, slot)
            held = slot_of(s, s.core, target)
            held.free = max(held.free, arrival)
            held.done = max(held.done, arrival)
