"""A tile's trips through a queue, in and out, for kernels that take one tile at a time."""

import npu
from npu import GlobalTensor, LocalTensor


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
