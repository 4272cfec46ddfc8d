"""A cube core's pipeline: global memory, L1, L0A and L0B, the cube, L0C. Each stage overlaps the next."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import npu
from npu import FRACTAL, DType, GlobalTensor, LocalTensor, Pipe
from opsnn.context import Context
from opsnn.tiling import round_up

_SELF_ORDERING = 10 * FRACTAL * FRACTAL  # a smaller C needs a barrier between the products that add to it
Halves = tuple[tuple[LocalTensor, LocalTensor], ...]  # of L0A and L0B


def accumulator_of(dtype: DType) -> DType:
    return npu.float32 if dtype.is_float else npu.int32


def grain_of(dtype: DType) -> int:
    """Whole fractals, whichever way a matrix lies."""
    return max(FRACTAL, dtype.per_block)


def require_cube(ctx: Context, dtype: DType) -> None:
    if dtype not in ctx.chip.cube_dtypes:
        raise NotImplementedError(f"the cube of the {ctx.chip.name} cannot multiply {dtype}")


def vector_cores_per_cube(ctx: Context) -> int:
    return max(ctx.chip.vector_cores // ctx.chip.cube_cores, 1)


def l1_slot(ctx: Context) -> int:
    """Bytes of L1 for one tile of each factor, with room left for biases and scales."""
    return (ctx.chip.l1 - 8 * ctx.chip.bt) // ctx.slots


class Buffers(NamedTuple):
    """The sizes of a pipeline's buffers, in elements."""

    dtype: DType
    m: int  # the largest block of C
    n: int
    step: int  # how much of k goes into L0 at a time
    left: int  # a slot of L1, for each factor
    right: int
    slots: int
    sums_slots: int
    products: int = 1  # blocks of C in a slot of L0C

    @classmethod
    def fitting(cls, ctx: Context, dtype: DType, m: int, k: int, n: int) -> "Buffers":
        """For blocks of m x n. L1 takes a quarter of k at a time, so that loading hides behind the cube."""
        chip, grain = ctx.chip, grain_of(dtype)
        m, n, k = round_up(m, FRACTAL), round_up(n, FRACTAL), round_up(k, grain)
        rows, columns = round_up(m, grain), round_up(n, grain)
        in_l1 = l1_slot(ctx) // (rows + columns)
        step = (
            min(k * dtype.size, chip.l0a // (2 * m), chip.l0b // (2 * n), in_l1)
            // dtype.size
            // grain
            * grain
        )
        if not step or 4 * m * n > chip.l0c:
            raise NotImplementedError(f"the cube's memories on the {chip.name} are too small for this kernel")
        depth = max(min(in_l1 // dtype.size, k // 4) // step, 1) * step
        return cls(
            dtype, m, n, step, rows * depth, columns * depth, ctx.slots, min(chip.l0c // (4 * m * n), 2)
        )

    @property
    def depth(self) -> int:
        """How much of k a slot of L1 holds."""
        return self.right // round_up(self.n, grain_of(self.dtype))


class Staged(NamedTuple):
    """A matrix in L1, as NZ, with k along its rows' length or down its columns."""

    tile: LocalTensor
    k_inner: bool

    def load(self, dst: LocalTensor, lines: int, start: int, depth: int, as_b: bool) -> None:
        if self.k_inner:
            npu.load_data(dst, self.tile[start * round_up(lines, FRACTAL) :], lines, depth, as_b)
        else:
            npu.load_data(dst, self.tile[start * dst.dtype.per_block :], depth, lines, not as_b)


class Spaced(NamedTuple):
    """Matrices in one tile of L1, `step` elements apart."""

    first: Staged
    step: int

    def at(self, number: int) -> Staged:
        return Staged(self.first.tile[number * self.step :], self.first.k_inner)


class Unfolded(NamedTuple):
    """An NC1HWC0 patch in L1, which is unfolded into windows on its way to L0A."""

    tile: LocalTensor
    window: npu.Window
    skip: int  # windows before the first that is wanted

    def load(self, dst: LocalTensor, lines: int, start: int, depth: int, as_b: bool) -> None:
        npu.load_im2col(dst, self.tile, self.window, lines, depth, self.skip, start)


class Matrix(NamedTuple):
    """A factor in global memory. Its lines are the rows of A, or the columns of B."""

    gm: GlobalTensor
    pitch: int
    k_inner: bool

    def stage(self, tile: LocalTensor, origin: int, lines: int, start: int, depth: int) -> Staged:
        gm, pitch, k_inner = self
        if k_inner:
            npu.data_copy_nd2nz(tile, gm[origin + start :].strided(pitch), lines, depth)
            return Staged(tile, True)
        npu.data_copy_nd2nz(tile, gm[origin + start * pitch :].strided(pitch), depth, lines)
        return Staged(tile.strided(round_up(depth, FRACTAL) * gm.dtype.per_block), False)

    def line(self, number: int) -> int:
        """Where a line starts."""
        return number * self.pitch if self.k_inner else number


class Pipeline:
    """In a kernel: `begin` a block of C, `add` products to it, `store` it; after the last block, `close`."""

    def __init__(self, buffers: Buffers) -> None:
        dtype, m, n, step = buffers[:4]
        self.buffers = buffers
        self.lefts = npu.TQue(npu.A1, dtype, buffers.left, buffers.slots)
        self.rights = npu.TQue(npu.B1, dtype, buffers.right, buffers.slots)
        self._sums = npu.TQue(npu.CO1, accumulator_of(dtype), buffers.products * m * n, buffers.sums_slots)
        self._halves = tuple(
            [(npu.local(dtype, m * step, npu.A2), npu.local(dtype, step * n, npu.B2)) for _ in range(2)]
        )
        self._turn = 0
        for half in range(2):
            npu.set_flag(Pipe.M, Pipe.MTE1, half)

    def begin(self, m: int, n: int, bias: LocalTensor | None = None) -> None:
        self._c, self._m, self._n, self._bias = self._sums.alloc_tensor(), m, n, bias
        self._started = False

    def add(self, left: Staged | Unfolded, right: Staged, k: int) -> None:
        """Add the product of two tiles that were just filled, in slots of `lefts` and `rights`."""
        self.lefts.enque(left.tile)
        self.rights.enque(right.tile)
        self.lefts.deque()
        self.rights.deque()
        step, shape = self.buffers.step, (self._m, k, self._n)
        _add_product(self._c, left, right, shape, step, self._halves, self._turn, self._started, self._bias)
        self._turn, self._started = (self._turn + -(-k // step)) % 2, True
        self.lefts.free_tensor(left.tile)
        self.rights.free_tensor(right.tile)

    def multiply_pairs(self, lefts: Spaced, rights: Spaced, k: int, pairs: int) -> None:
        """As `add`, for tiles of several matrices each, whose k is one step. Each pair has its own C."""
        self.lefts.enque(lefts.first.tile)
        self.rights.enque(rights.first.tile)
        self.lefts.deque()
        self.rights.deque()
        shape, sums = (self._m, k, self._n), _blocks_in(self._c, self.buffers)[:pairs]
        _multiply_pairs(sums, lefts, rights, shape, self._halves, self._turn)
        self._turn = (self._turn + pairs) % 2
        self.lefts.free_tensor(lefts.first.tile)
        self.rights.free_tensor(rights.first.tile)

    def add_matrices(self, a: Matrix, a_origin: int, b: Matrix, b_origin: int, k: range) -> None:
        most = self.buffers.depth
        for start in k[::most]:
            depth = min(most, k.stop - start)
            left = a.stage(self.lefts.alloc_tensor(), a_origin, self._m, start, depth)
            right = b.stage(self.rights.alloc_tensor(), b_origin, self._n, start, depth)
            self.add(left, right, depth)

    def store(self, dst: GlobalTensor, relu: bool = False, scale: LocalTensor | float = 1.0) -> None:
        self._sums.enque(self._c)
        c = self._sums.deque()
        npu.fixpipe(dst, c, self._m, self._n, relu=relu, scale=scale)
        self._sums.free_tensor(c)

    def store_each(self, places: Sequence[GlobalTensor]) -> None:
        """Store the products of `multiply_pairs`."""
        self._sums.enque(self._c)
        c = self._sums.deque()
        for dst, block in zip(places, _blocks_in(c, self.buffers), strict=False):
            npu.fixpipe(dst, block, self._m, self._n)
        self._sums.free_tensor(c)

    def close(self) -> None:
        for half in range(2):
            npu.wait_flag(Pipe.M, Pipe.MTE1, half)


@lru_cache(maxsize=16)
def _blocks_in(c: LocalTensor, buffers: Buffers) -> tuple[LocalTensor, ...]:
    return tuple([c[number * buffers.m * buffers.n :] for number in range(buffers.products)])


@npu.routine
def _multiply_pairs(
    sums: tuple[LocalTensor, ...],
    lefts: Spaced,
    rights: Spaced,
    shape: tuple[int, int, int],
    halves: Halves,
    turn: int,
) -> None:
    for number, c in enumerate(sums):
        left, right = lefts.at(number), rights.at(number)
        _add_product(c, left, right, shape, shape[1], halves, (turn + number) % 2, False, None)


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
