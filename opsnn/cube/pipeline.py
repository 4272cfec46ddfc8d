"""A cube core's pipeline: global memory, L1, L0A and L0B, the cube, L0C. Each stage overlaps the next."""

from typing import Any

import npu
from npu import FRACTAL, GlobalTensor, LocalTensor, Pipe
from opsnn.cube.factors import Matrix, Spaced, Staged, Unfolded
from opsnn.cube.sizing import Buffers, accumulator_of
from opsnn.tiling import ceil_div

_SELF_ORDERING = 10 * FRACTAL * FRACTAL  # a smaller C needs a barrier between the products that add to it
Halves = tuple[tuple[LocalTensor, LocalTensor], ...]  # of L0A and L0B


class Pipeline(npu.Stateful):
    """In a kernel: `begin` a block of C, `add` products to it, `store` it; after the last block, `close`."""

    def __init__(self, buffers: Buffers) -> None:
        dtype, m, n, step = buffers[:4]
        self.buffers = buffers
        self.lefts = npu.TQue(npu.A1, dtype, buffers.left, buffers.slots)
        self.rights = npu.TQue(npu.B1, dtype, buffers.right, buffers.slots)
        self._sums = npu.TQue(
            npu.CO1, accumulator_of(dtype), buffers.products * buffers.area, buffers.sums_slots
        )
        self._halves = tuple(
            [(npu.local(dtype, m * step, npu.A2), npu.local(dtype, step * n, npu.B2)) for _ in range(2)]
        )
        self._turn = 0
        for half in range(2):
            npu.set_flag(Pipe.M, Pipe.MTE1, half)

    def state(self) -> Any:
        """Within a block."""
        block = self._c, self._m, self._n, self._bias, self._halves, self.buffers
        return self.lefts.state(), self.rights.state(), self._turn, self._started, block

    def restore(self, state: Any) -> None:
        lefts, rights, self._turn, self._started, _ = state
        self.lefts.restore(lefts)
        self.rights.restore(rights)

    def begin(self, m: int, n: int, bias: LocalTensor | None = None) -> None:
        self._c, self._m, self._n, self._bias = self._sums.alloc_tensor(), m, n, bias
        self._started, self._products = False, 1

    def add(self, left: Staged | Unfolded, right: Staged, k: int) -> None:
        """Add the product of two tiles that were just filled, in slots of `lefts` and `rights`."""
        self.lefts.enque(left.tile)
        self.rights.enque(right.tile)
        self.lefts.deque()
        self.rights.deque()
        step, shape = self.buffers.step, (self._m, k, self._n)
        _add_product(self._c, left, right, shape, step, self._halves, self._turn, self._started, self._bias)
        self._turn, self._started = (self._turn + ceil_div(k, step)) % 2, True
        self.lefts.free_tensor(left.tile)
        self.rights.free_tensor(right.tile)

    def multiply_pairs(self, lefts: Spaced, rights: Spaced, k: int, pairs: int) -> None:
        """As `add`, for tiles of several matrices each, whose k is one step. Each pair has its own C."""
        self.lefts.enque(lefts.first.tile)
        self.rights.enque(rights.first.tile)
        self.lefts.deque()
        self.rights.deque()
        shape, sums = (self._m, k, self._n), range(0, pairs * self.buffers.area, self.buffers.area)
        _multiply_pairs(self._c, sums, lefts, rights, shape, self._halves, self._turn)
        self._turn, self._products = (self._turn + pairs) % 2, pairs
        self.lefts.free_tensor(lefts.first.tile)
        self.rights.free_tensor(rights.first.tile)

    def add_matrices(self, a: Matrix, a_origin: int, b: Matrix, b_origin: int, k: range) -> None:
        self._add_matrices(a[1:], b[1:], k, a.gm[a_origin:], b.gm[b_origin:])

    @npu.relocatable
    def _add_matrices(
        self, a_form: tuple[int, bool], b_form: tuple[int, bool], k: range, a: GlobalTensor, b: GlobalTensor
    ) -> None:
        most = self.buffers.depth
        for start in k[::most]:
            depth = min(most, k.stop - start)
            left = Matrix(a, *a_form).stage(self.lefts.alloc_tensor(), 0, self._m, start, depth)
            right = Matrix(b, *b_form).stage(self.rights.alloc_tensor(), 0, self._n, start, depth)
            self.add(left, right, depth)

    def store(self, dst: GlobalTensor, relu: bool = False, scale: LocalTensor | float = 1.0) -> None:
        """The products of `multiply_pairs` follow one another in `dst`."""
        self._sums.enque(self._c)
        c = self._sums.deque()
        each = self._products, self._m * self._n, self.buffers.area
        npu.fixpipe(dst, c, self._m, self._n, relu=relu, scale=scale, loop=each)
        self._sums.free_tensor(c)

    def close(self) -> None:
        for half in range(2):
            npu.wait_flag(Pipe.M, Pipe.MTE1, half)


@npu.routine
def _multiply_pairs(
    c: LocalTensor,
    sums: range,
    lefts: Spaced,
    rights: Spaced,
    shape: tuple[int, int, int],
    halves: Halves,
    turn: int,
) -> None:
    for number, start in enumerate(sums):
        left, right = lefts.at(number), rights.at(number)
        _add_product(c[start:], left, right, shape, shape[1], halves, (turn + number) % 2, False, None)


@npu.routine
def _add_product(
    c: LocalTensor,
    left: Staged | Unfolded,
    right: Staged,
    shape: tuple[int, int, int],
    step: int,
    halves: Halves,
    turn: int,
    accumulate: bool,
    bias: LocalTensor | None,
) -> None:
    """One half of L0A and L0B is loaded while the cube works on the other."""
    m, k, n = shape
    for start in range(0, k, step):
        depth, (a, b) = min(step, k - start), halves[turn]
        npu.wait_flag(Pipe.M, Pipe.MTE1, turn)
        left.load(a, m, start, depth, as_b=False)
        right.load(b, n, start, depth, as_b=True)
        npu.set_flag(Pipe.MTE1, Pipe.M, turn)
        npu.wait_flag(Pipe.MTE1, Pipe.M, turn)
        if accumulate and m * n < _SELF_ORDERING:
            npu.pipe_barrier(Pipe.M)
        npu.mmad(c, a, b, m, depth, n, accumulate=accumulate, bias=None if accumulate else bias)
        npu.set_flag(Pipe.M, Pipe.MTE1, turn)
        turn, accumulate = 1 - turn, True
