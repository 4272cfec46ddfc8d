"""Flags, barriers and signals between cores, and the two modes that a core can be in."""

from npu import cores
from npu.isa import FLAG_SLOTS, MEETING_SLOTS, MESSAGE_SLOTS, Atomic, Fault, Op, Pipe
from npu.log import issue

EVENT_IDS = 6  # the hardware has eight, and reserves two
CROSS_CORE_IDS = 11
MOST_PENDING_SETS = 15
_VECTOR_PIPES = {Pipe.S, Pipe.V, Pipe.MTE2, Pipe.MTE3}
_CUBE_PIPES = {Pipe.M, Pipe.MTE1, Pipe.MTE2, Pipe.MTE3, Pipe.FIX}


def _flag_slot(source: Pipe, target: Pipe, event: int) -> int:
    launch = cores.running()
    pipes = _CUBE_PIPES if launch.core.is_cube else _VECTOR_PIPES
    pair = {source, target}
    if len(pair & pipes) < 2 or pair == {Pipe.M, Pipe.MTE3} or not 0 <= event < EVENT_IDS:
        what = f"this core has no flag {source.name}_{target.name} with id {event}"
        launch.fail(Fault.ILLEGAL_INSTRUCTION, what)
    slot = launch.flag_slots.setdefault((source, target, event), FLAG_SLOTS + len(launch.flag_slots))
    if slot >= MESSAGE_SLOTS:
        launch.fail(Fault.ILLEGAL_INSTRUCTION, f"a kernel may use {MESSAGE_SLOTS - FLAG_SLOTS} flags at most")
    return slot


def set_flag(source: Pipe, target: Pipe, event: int = 0) -> None:
    """Raise a flag once `source` has finished all that was issued to it so far."""
    issue(Op.SET_FLAG, b"", _flag_slot(source, target, event), 0, source)


def wait_flag(source: Pipe, target: Pipe, event: int = 0) -> None:
    """Hold `target` until the flag is raised, then lower it."""
    issue(Op.WAIT_FLAG, b"", _flag_slot(source, target, event), 0, target)


def pipe_barrier(pipe: Pipe = Pipe.ALL) -> None:
    """Let a pipe, or all of this core's, finish before anything later starts on it."""
    if pipe == Pipe.S:
        cores.running().fail(Fault.ILLEGAL_INSTRUCTION, "the scalar pipe has no barrier")
    issue(Op.BARRIER, b"", 0, 0, pipe)


def sync_all() -> None:
    """Wait until every core of the launch has come here and finished its earlier instructions."""
    launch = cores.running()
    core = launch.core
    slot = MEETING_SLOTS + core.meetings % 2  # a quick core may reach the next meeting before all have left
    core.meetings += 1
    launch.arrivals += 1
    issue(Op.ARRIVE, b"", slot)
    launch.wait_until(lambda: launch.arrivals >= core.meetings * launch.size)
    issue(Op.RECEIVE, b"", slot, 0)


def _partners(flag: int) -> list[int]:
    """A cube core's vector cores, or a vector core's cube core."""
    launch = cores.running()
    core, vectors = launch.core, launch.vector_cores
    cubes = launch.cube_cores
    if not (vectors and cubes and 0 <= flag < CROSS_CORE_IDS):
        what = f"cross-core flags need launch_mixed and an id below {CROSS_CORE_IDS}"
        launch.fail(Fault.ILLEGAL_INSTRUCTION, what)
    ratio = vectors // cubes
    if core.is_cube:
        return list(range(core.index * ratio, (core.index + 1) * ratio))
    return [vectors + core.index // ratio]


def cross_core_set_flag(flag: int, pipe: Pipe) -> None:
    """Signal the other side of this core's group once `pipe` has finished its work so far."""
    launch = cores.running()
    boxes = [launch.mail[launch.core.number, partner, flag] for partner in _partners(flag)]
    launch.wait_until(lambda: all(len(box) < MOST_PENDING_SETS for box in boxes))
    slot = launch.free_message_slot()
    for box in boxes:
        box.append(slot)
    issue(Op.SEND, b"", slot, 0, pipe)


def cross_core_wait_flag(flag: int) -> None:
    """Hold this core until the other side has set the flag: a cube core waits for all its vector cores."""
    launch = cores.running()
    core = launch.core
    boxes = {partner: launch.mail[partner, core.number, flag] for partner in _partners(flag)}
    launch.wait_until(lambda: all(boxes.values()))
    for partner, box in boxes.items():
        issue(Op.RECEIVE, b"", box.popleft(), partner)


def set_atomic(mode: Atomic) -> None:
    """Make later copies into global memory combine with what is there, until `Atomic.NONE`."""
    issue(Op.SET_ATOMIC, b"", 0, 0, mode)


def set_saturation(on: bool) -> None:
    """While on, float16 and integer results clamp to their range, and a float16 NaN becomes 0."""
    issue(Op.SET_SATURATION, b"", 0, 0, on)
