"""A tile's trips through a queue, in and out, for kernels that take one tile at a time."""

import npu
from npu import DType, GlobalTensor, LocalTensor


class FlaggedBuffer:
    """Stands in for a queue where a position has `npu.MOST_ALLOCATED` already. Its pipes take turns."""

    def __init__(self, position: npu.TPosition, dtype: DType, count: int) -> None:
        self._tile = npu.local(dtype, count, position)
        self._producer, self._consumer = position.producer, position.consumer

    def alloc_tensor(self) -> LocalTensor:
        npu.set_flag(self._consumer, self._producer)
        npu.wait_flag(self._consumer, self._producer)
        return self._tile

    def enque(self, tile: LocalTensor) -> None:
        npu.set_flag(self._producer, self._consumer)

    def deque(self) -> LocalTensor:
        npu.wait_flag(self._producer, self._consumer)
        return self._tile

    def free_tensor(self, tile: LocalTensor) -> None:
        """The next `alloc_tensor` waits for all that the consumer has been given."""


Queue = npu.TQue | FlaggedBuffer


def nth_queue(number: int, position: npu.TPosition, dtype: DType, count: int, slots: int) -> Queue:
    """One of a position's queues, counted from 0, in a kernel that holds a slot of each at once."""
    if number < npu.MOST_ALLOCATED:
        return npu.TQue(position, dtype, count, slots)
    return FlaggedBuffer(position, dtype, count)


def fetch(queue: npu.TQue, gm: GlobalTensor, width: int, rows: int = 1) -> LocalTensor:
    """In a kernel: copy rows into a slot of the queue, for its consumer. The caller frees the slot."""
    tile = queue.alloc_tensor()
    npu.data_copy_pad(tile, gm, width, rows)
    queue.enque(tile)
    return queue.deque()


def deliver(queue: npu.TQue, gm: GlobalTensor, tile: LocalTensor, width: int, rows: int = 1) -> None:
    """In a kernel: copy rows out of a slot that its producer has filled, and free the slot."""
    queue.enque(tile)
    tile = queue.deque()
    npu.data_copy_pad(gm, tile, width, rows)
    queue.free_tensor(tile)


def as_broadcast(tile: LocalTensor, varies_by_row: bool, varies_in_row: bool) -> LocalTensor:
    """How instructions read a tile that came in as one row for all rows, or as one block for a whole row."""
    if varies_in_row:
        return tile if varies_by_row else tile.strided(0)
    return tile.per_row() if varies_by_row else tile.strided(0, 0)
