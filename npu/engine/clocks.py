"""Vector clocks: for each pipe and signal, the last stamp of every pipe that is known to be complete.

A wait for another core holds all of a core's pipes, so they all know the same about other cores. That is kept
once, as the core's news, and only signals between cores carry it.
"""

from npu.engine.jit import i64, inlined, linked
from npu.engine.state import PIPES, State
from npu.engine.tables import slot_of
from npu.isa import BUFFER_SLOTS, SLOTS, Pipe

ALL_PIPES = Pipe.ALL.value
_HEARD = 0  # the slot of a core's own news


@inlined
def clock(s: State, slot: int) -> int:
    """The address of what a slot of this core knows about this core's pipes."""
    return s.clock_table + (s.core * SLOTS + slot) * PIPES * 8


@inlined
def _news(s: State, core: int, slot: int, about: int) -> int:
    return s.news_table + ((core * BUFFER_SLOTS + slot) * s.chip_cores + about) * PIPES * 8


@inlined
def known_about(s: State, core: int) -> int:
    """The address of what the instruction's pipe knows about a core's pipes."""
    return clock(s, s.pipe) if core == s.core else _news(s, s.core, _HEARD, core)


@inlined
def _join(ours: int, theirs: int, clocks: int) -> None:
    for lane in range(clocks * PIPES):
        i64(ours)[lane] = max(i64(ours)[lane], i64(theirs)[lane])


@linked
def _post(s: State, pipe: int, core: int, slot: int, known: int, delay: float) -> None:
    target = slot_of(s, core, slot)
    issued = slot_of(s, s.core, 0).free
    for source in range(ALL_PIPES):
        if pipe in (source, ALL_PIPES):
            _join(known, clock(s, source), 1)
            i64(known)[0] = i64(known)[source] = s.stamp  # the scalar pipe issued this, so its work is done
            target.done = max(target.done, max(issued, slot_of(s, s.core, source).done) + delay)


@linked
def _hold(s: State, pipe: int, core: int, slot: int, known: int) -> None:
    arrival = slot_of(s, core, slot).done
    for target in range(ALL_PIPES):
        if pipe in (target, 0, ALL_PIPES):
            _join(clock(s, target), known, 1)
            held = slot_of(s, s.core, target)
            held.free = max(held.free, arrival)
            held.done = max(held.done, arrival)


@linked
def learn(s: State, pipe: int, stamp: int) -> None:
    """All pipes learn that one has finished an instruction: the compiler had the scalar pipe wait."""
    for target in range(ALL_PIPES):
        _join(clock(s, target), clock(s, pipe), 1)
    for target in range(ALL_PIPES):
        i64(clock(s, target))[pipe] = max(i64(clock(s, target))[pipe], stamp)


@inlined
def signal(s: State, pipe: int, slot: int, delay: float) -> None:
    """Put into a slot of this core that one of its pipes, or all of them, has finished its work so far."""
    _post(s, pipe, s.core, slot, clock(s, slot), delay)


@inlined
def wait(s: State, pipe: int, slot: int) -> None:
    """Hold a pipe until a signal of this core. Holding the scalar pipe holds them all."""
    _hold(s, pipe, s.core, slot, clock(s, slot))


@linked
def send(s: State, pipe: int, core: int, slot: int, delay: float) -> None:
    """As `signal`, for other cores: it also carries all that this core has heard."""
    _join(_news(s, core, slot, 0), _news(s, s.core, _HEARD, 0), s.vector_cores + s.cube_cores)
    _post(s, pipe, core, slot, _news(s, core, slot, s.core), delay)


@linked
def receive(s: State, core: int, slot: int) -> None:
    """Hold all of this core's pipes until what was sent to a slot arrives."""
    _join(_news(s, s.core, _HEARD, 0), _news(s, core, slot, 0), s.vector_cores + s.cube_cores)
    _hold(s, ALL_PIPES, core, slot, _news(s, core, slot, s.core))
