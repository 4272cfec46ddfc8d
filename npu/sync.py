"""Flags, barriers and signals between cores, and the modes that a core can be in."""

from typing import NamedTuple

from npu import cores
from npu.isa import BUFFER_SLOTS, MEETING_SLOTS, MESSAGE_SLOTS, Atomic, CrossCore, Fault, Op, Pipe
from npu.log import issue, note

CROSS_CORE_IDS = 16
MOST_PENDING_SETS = 15
_SAME_KIND, _VECTOR_PAIR, _GROUP = CrossCore  # Python is slow to find a member of an enum
_SEND, _RECEIVE, _SET_FLAG, _WAIT_FLAG = Op.SEND, Op.RECEIVE, Op.SET_FLAG, Op.WAIT_FLAG


def set_flag(source: Pipe, target: Pipe, event: int = 0) -> None:
    """Raise a flag once `source` has finished all that was issued to it so far."""
    issue(_SET_FLAG, b"", event, target, source)


def wait_flag(source: Pipe, target: Pipe, event: int = 0) -> None:
    """Hold `target` until the flag is raised, then lower it."""
    issue(_WAIT_FLAG, b"", event, target, source)


def pipe_barrier(pipe: Pipe = Pipe.ALL) -> None:
    """Let a pipe, or all of this core's, finish before anything later starts on it."""
    if pipe == Pipe.S:
        cores.running().fail(Fault.ILLEGAL_INSTRUCTION, "the scalar pipe has no barrier")
    issue(Op.BARRIER, b"", 0, 0, pipe)


def sync_all(*, vector_only: bool = False) -> None:
    """Wait until every core of the launch, or every vector core, has come here and finished its work."""
    launch = cores.running()
    core, site = launch.core, launch.site()
    kind = int(vector_only and launch.cube_cores > 0)
    size = launch.vector_cores if kind else launch.size
    # A quick core may reach the next meeting before all have left this one.
    slot = MEETING_SLOTS + 2 * kind + core.meetings[kind] % 2
    core.meetings[kind] += 1
    launch.arrivals[kind] += 1
    note(Op.ARRIVE, b"", slot, site=site)
    launch.wait_until(lambda: launch.arrivals[kind] >= core.meetings[kind] * size)
    note(Op.RECEIVE, b"", slot, site=site)


class Signal(NamedTuple):
    """On its way from one core to others, with all that the sender knows to be complete."""

    sender: int
    slot: int


def send_signal(pipe: Pipe, readers: int) -> Signal:
    """Send a signal once `pipe` has finished its work so far. It lasts until so many have received it."""
    launch = cores.running()
    sender = launch.core.number
    free = (slot for slot in range(MESSAGE_SLOTS, BUFFER_SLOTS) if not launch.unread[sender, slot])
    if (slot := next(free, None)) is None:
        launch.fail(Fault.DEADLOCK, "too many cross-core flags are set and not yet waited for")
    launch.unread[sender, slot] = readers
    note(_SEND, b"", slot, 0, pipe, launch.site())
    return Signal(sender, slot)


def receive_signal(signal: Signal) -> None:
    """Hold all of this core's pipes until the signal arrives."""
    launch = cores.running()
    launch.unread[signal] -= 1
    note(_RECEIVE, b"", signal.slot, signal.sender, site=launch.site())


def _partners(flag: int, mode: CrossCore) -> range:
    """The cores that this one's set reaches, and whose sets it waits for. Vector cores are numbered first."""
    launch = cores.running()
    core, vectors, cubes, chip = launch.core, launch.vector_cores, launch.cube_cores, launch.machine.chip
    ratio = vectors // cubes if cubes else max(1, chip.vector_cores // chip.cube_cores)
    if not 0 <= flag < CROSS_CORE_IDS:
        launch.fail(Fault.ILLEGAL_INSTRUCTION, f"a cross-core flag needs an id below {CROSS_CORE_IDS}")
    if mode == _SAME_KIND:
        return range(vectors, launch.size) if core.is_cube else range(vectors)
    if mode == _VECTOR_PAIR and not core.is_cube:
        first = core.index // ratio * ratio
        return range(first, min(vectors, first + ratio))
    if mode != _GROUP or not (vectors and cubes):
        what = "this flag joins a cube core and its vector cores, so it needs a launch on both kinds"
        launch.fail(Fault.ILLEGAL_INSTRUCTION, what if mode == CrossCore.GROUP else "a cube core has no pair")
    if core.is_cube:
        return range(core.index * ratio, (core.index + 1) * ratio)
    return range(vectors + core.index // ratio, vectors + core.index // ratio + 1)


def cross_core_set_flag(flag: int, pipe: Pipe, mode: CrossCore = CrossCore.GROUP) -> None:
    """Signal other cores once `pipe` has finished its work so far: by default, its group's other side."""
    launch = cores.running()
    sender, partners = launch.core.number, _partners(flag, mode)
    boxes = [launch.mail[sender, partner, flag] for partner in partners]
    launch.wait_until(lambda: all(len(box) < MOST_PENDING_SETS for box in boxes))
    signal = send_signal(pipe, len(boxes))
    launch.set_at[sender, flag] = launch.site()
    for box in boxes:
        box.append(signal.slot)
    if sender in partners:
        launch.rounds[sender, flag].append(partners)


def cross_core_wait_flag(flag: int) -> None:
    """Hold this core until all its partners have set the flag. Among cores of one kind, it sets it first."""
    launch = cores.running()
    receiver = launch.core.number
    rounds = launch.rounds[receiver, flag]
    partners = rounds.popleft() if rounds else _partners(flag, _GROUP)
    boxes = {partner: launch.mail[partner, receiver, flag] for partner in partners}
    launch.wait_until(lambda: all(boxes.values()))
    for partner, box in boxes.items():
        receive_signal(Signal(partner, box.popleft()))


def set_atomic(mode: Atomic) -> None:
    """Make later copies into global memory combine with what is there, until `Atomic.NONE`."""
    issue(Op.SET_ATOMIC, b"", 0, 0, mode)


def set_saturation(on: bool) -> None:
    """While on, float16 and integer results clamp to their range, and a float16 NaN becomes 0."""
    issue(Op.SET_SATURATION, b"", 0, 0, on)


def set_auto_sync(on: bool) -> None:
    """Whether the compiler orders the vector pipe with itself, and scalar access to UB with other pipes."""
    issue(Op.SET_AUTO_SYNC, b"", 0, 0, on)
