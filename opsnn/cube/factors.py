"""A factor of a product on its way to the cube: as it lies in global memory, and then in L1."""

from typing import NamedTuple

import npu
from npu import FRACTAL, GlobalTensor, LocalTensor
from opsnn.context import Context
from opsnn.rearrange import contiguous
from opsnn.tensor import Tensor
from opsnn.tiling import round_up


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

    def depth(self, k: int) -> int:
        """How far a place along k lies from the start of its line."""
        return k if self.k_inner else k * self.pitch

    def line(self, number: int) -> int:
        """Where a line starts."""
        return number * self.pitch if self.k_inner else number


def as_matrix(ctx: Context, x: Tensor) -> tuple[Tensor, Matrix]:
    """How the cube reads `[..., lines, k]`: in place if it runs along either axis, or else from a copy."""
    (lines, k), (down, across) = x.shape[-2:], x.strides[-2:]
    if x.is_contiguous or x.movedim(-1, -2).is_contiguous or not ctx.dynamic:
        if lines > 1 and down == 1 and (k == 1 or across >= lines):
            return x, Matrix(x.gm, across if k > 1 else lines, False)
        if (k == 1 or across == 1) and (lines == 1 or down >= k):
            return x, Matrix(x.gm, down if lines > 1 else k, True)
    x = contiguous(ctx, x)
    return x, Matrix(x.gm, k, True)
