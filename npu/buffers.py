"""Local memory: plain buffers, and queues that hand buffers from one pipe to the next."""

from functools import lru_cache
from typing import Any, NamedTuple

from npu import cores
from npu.dtypes import BLOCK, DType
from npu.isa import DENSE, MOST_BUFFERS, Fault, Memory, Op, Pipe
from npu.log import issue, pack_cell
from npu.tensor import LocalTensor, local_tensor

_DECLARE, _ALLOC, _ENQUE, _DEQUE, _FREE = Op.DECLARE_LOCAL, Op.ALLOC, Op.ENQUE, Op.DEQUE, Op.FREE


class TPosition(NamedTuple):
    """Where a buffer lives, which pipe fills it, and which pipe then reads it."""

    memory: Memory
    producer: Pipe
    consumer: Pipe


VECIN = TPosition(Memory.UB, Pipe.MTE2, Pipe.V)
VECOUT = TPosition(Memory.UB, Pipe.V, Pipe.MTE3)
VECCALC = TPosition(Memory.UB, Pipe.V, Pipe.V)
VECPASS = TPosition(Memory.UB, Pipe.MTE2, Pipe.MTE3)  # in and straight out again (`TQueBind`)
A1 = B1 = C1 = TPosition(Memory.L1, Pipe.MTE2, Pipe.MTE1)
SCALE1 = TPosition(Memory.L1, Pipe.MTE2, Pipe.FIX)  # scales for fixpipe
A2 = TPosition(Memory.L0A, Pipe.MTE1, Pipe.M)
B2 = TPosition(Memory.L0B, Pipe.MTE1, Pipe.M)
C2 = TPosition(Memory.BT, Pipe.MTE1, Pipe.M)
CO1 = TPosition(Memory.L0C, Pipe.M, Pipe.FIX)
_POSITION_NUMBERS = {
    position: number
    for number, position in enumerate((VECIN, VECOUT, VECCALC, VECPASS, A1, SCALE1, A2, B2, C2, CO1), start=1)
}


class _Buffers(NamedTuple):
    """Buffers that lie side by side."""

    tensors: dict[int, LocalTensor]  # by number
    cells: list[bytes]  # for their declarations
    size: int  # of each


@lru_cache(maxsize=1 << 12)  # every core of a launch asks for the same ones
def _lay_out(first: int, address: int, dtype: DType, count: int, buffers: int) -> _Buffers:
    size, numbers = -(-count * dtype.size // BLOCK) * BLOCK, range(first, first + min(buffers, MOST_BUFFERS))
    cells = [pack_cell(number, 0, address + (number - first) * size, 0, 0) for number in numbers]
    return _Buffers({number: local_tensor(number, dtype, 0, DENSE, 1) for number in numbers}, cells, size)


def _reserve(memory: Memory, dtype: DType, count: int, buffers: int) -> _Buffers:
    launch = cores.running()
    core = launch.core
    made = _lay_out(core.buffers, core.used[memory], dtype, count, buffers)
    used = core.used[memory] = core.used[memory] + buffers * made.size
    core.buffers += buffers
    if made.size < 0 or buffers < 0:
        launch.fail(Fault.ILLEGAL_INSTRUCTION, f"there cannot be {buffers} buffers of {count} elements")
    if used > (capacity := launch.machine.capacity[core.is_cube][memory]):
        kind = "cube" if core.is_cube else "vector"
        what = f"buffers take {used} bytes of {memory.name}, and a {kind} core has {capacity}"
        launch.fail(Fault.BUFFER_OVERFLOW, what)
    if core.buffers > MOST_BUFFERS:
        launch.fail(Fault.BUFFER_OVERFLOW, f"a kernel may have at most {MOST_BUFFERS} buffers")
    return made


def local(dtype: DType, count: int, position: TPosition = VECCALC) -> LocalTensor:
    """A buffer of `count` elements that lasts until the kernel ends (`TBuf`). It orders nothing."""
    tensors, [cell], size = _reserve(position.memory, dtype, count, 1)
    issue(_DECLARE, cell, size, 0, position.memory)
    [tensor] = tensors.values()
    return tensor


def local_at(address: int, dtype: DType, count: int, position: TPosition = VECCALC) -> LocalTensor:
    """A buffer at a byte address of your choice. It reserves nothing, and may share bytes with others."""
    [tensor] = _reserve(position.memory, dtype, 0, 1).tensors.values()
    issue(_DECLARE, pack_cell(tensor.buffer, 0, address, 0, 0), count * dtype.size, 0, position.memory)
    return tensor


def reset_buffers() -> None:
    """Give up all buffers and queues, whose bytes new ones then take (`TPipe::Reset`). It orders nothing."""
    core = cores.running().core
    core.buffers, core.used = 0, [0] * len(Memory)


class Stateful:
    """What a `relocatable` function may change. It is repeated only from an equal state."""

    __slots__ = ()

    def state(self) -> Any:
        """All that the instructions which it issues depend on, as a hashable value."""
        raise NotImplementedError

    def restore(self, state: Any) -> None:
        raise NotImplementedError


class TQue(Stateful):
    """`slots` buffers of `count` elements each. Two slots give double buffering."""

    __slots__ = ("_consumer", "_free", "_position", "_producer", "_queued", "_slots")

    def __init__(self, position: TPosition, dtype: DType, count: int, slots: int = 2) -> None:
        memory, self._producer, self._consumer = position
        self._position = _POSITION_NUMBERS.get(position, 0)
        self._slots, cells, size = _reserve(memory, dtype, count, slots)
        for cell in cells:
            issue(_DECLARE, cell, size, 1, memory)
        self._free = list(self._slots.values())
        self._queued: list[LocalTensor] = []

    def state(self) -> Any:
        return tuple(self._free), tuple(self._queued), self._position, self._producer, self._consumer

    def restore(self, state: Any) -> None:
        self._free[:], self._queued[:] = state[:2]

    def alloc_tensor(self) -> LocalTensor:
        """A slot with nothing written in it. The producer waits until its last reader is done."""
        if not self._free:
            cores.running().fail(Fault.DEADLOCK, "alloc_tensor waits for ever: no slot of the queue is free")
        tensor = self._free.pop(0)
        issue(_ALLOC, tensor.cell, self._position, 0, self._producer)
        return tensor

    def enque(self, tensor: LocalTensor) -> None:
        """Signal that the producer's instructions so far fill the tensor."""
        self._queued.append(tensor)
        issue(_ENQUE, tensor.cell, 0, 0, self._producer)

    def deque(self) -> LocalTensor:
        """The oldest enqueued tensor. The consumer waits until it is filled."""
        if not self._queued:
            cores.running().fail(Fault.DEADLOCK, "deque waits for ever: the queue is empty")
        tensor = self._queued.pop(0)
        issue(_DEQUE, tensor.cell, 0, 0, self._consumer)
        return tensor

    def free_tensor(self, tensor: LocalTensor) -> None:
        """Give the slot back, once the consumer's instructions so far are done."""
        if tensor.buffer not in self._slots:
            cores.running().fail(Fault.QUEUE_MISUSE, "free_tensor was given another queue's tensor")
        self._free.append(self._slots[tensor.buffer])
        issue(_FREE, tensor.cell, 0, 0, self._consumer)
