"""The steps that a row formula is cut into, and the vector instructions of each.

A step names its operands by their places in the kernel's table of local tensors.
"""

from collections.abc import Callable
from typing import NamedTuple

import npu
from npu import DType, LocalTensor, float32
from opsnn.elementwise import Program
from opsnn.rowwise.values import Reducer
from opsnn.tiling import round_up

Table = tuple[LocalTensor, ...]
LANES = float32.per_block
_LONG_LINE, _WORTH_HALVING = 128, 2048  # elements of a line, and of a tile


class Tile(NamedTuple):
    rows: int
    columns: int
    transposed: bool  # in UB the rows lie side by side, and each line holds one column
    starts_row: bool

    @property
    def lines(self) -> tuple[int, int]:
        """An instruction's width and repeats."""
        return (self.rows, self.columns) if self.transposed else (self.columns, self.rows)


class OnElements(NamedTuple):
    program: Program
    places: list[int]

    def run(self, table: Table, tile: Tile) -> None:
        self.program(tuple([table[place] for place in self.places]), *tile.lines)


class OnRows(NamedTuple):
    """Arithmetic on vectors with one number for each row."""

    program: Program
    places: list[int]

    def run(self, table: Table, tile: Tile) -> None:
        self.program(tuple([table[place] for place in self.places]), tile.rows)


class Spread(NamedTuple):
    """Make a vector readable as a tile. A transposed tile reads the vector itself."""

    blocks: int
    vector: int
    dtype: DType

    def run(self, table: Table, tile: Tile) -> None:
        if not tile.transposed:
            npu.brcb(table[self.blocks].view(self.dtype), table[self.vector].view(self.dtype), tile.rows)


class Reduce(NamedTuple):
    """Reduce each row of a tile, and combine that with what the row's earlier tiles gave."""

    reducer: Reducer
    dtype: DType
    result: int
    source: int
    partial: int
    scratch: int

    def run(self, table: Table, tile: Tile) -> None:
        result, source, partial, scratch = [table[place].view(self.dtype) for place in self[2:]]
        target, combine = result if tile.starts_row else partial, self.reducer.combine
        if tile.transposed:
            fold_lines(combine, target, source, scratch, *tile.lines)
        elif self.reducer.along_row and self.dtype.is_float:
            width, lines = tile.lines
            if combine is not npu.add:
                source, width = halve_lines(combine, scratch, source, width, lines)
            self.reducer.along_row(target, source, width, lines)
        else:
            _fold_within_lines(combine, target, source, scratch, *tile.lines)
        if not tile.starts_row:
            combine(result, result, partial, tile.rows)


Step = OnElements | OnRows | Spread | Reduce


class Steps:
    def __init__(self) -> None:
        self.steps: list[Step] = []

    @npu.routine
    def __call__(self, table: Table, tile: Tile) -> None:
        for step in self.steps:
            step.run(table, tile)


def halve_lines(
    extreme: Callable[..., None], scratch: LocalTensor, src: LocalTensor, width: int, lines: int
) -> tuple[LocalTensor, int]:
    """Shorter lines with the same extremes: comparing costs far less than reducing. Halves may overlap."""
    other = None  # two parts of the scratch take turns
    while width >= _LONG_LINE and width * lines >= _WORTH_HALVING:
        second, rows = width // 2 // LANES * LANES, src.strided(round_up(width, LANES))
        width -= second
        extreme(scratch, rows, rows[second:], width, lines)
        src, scratch, other = scratch, other or scratch[lines * round_up(width, LANES) :], scratch
    return src, width


@npu.routine
def fold_lines(
    combine: Callable[..., None],
    dst: LocalTensor,
    src: LocalTensor,
    scratch: LocalTensor,
    width: int,
    lines: int,
) -> None:
    """Combine all lines into one, as a tree: the lower half goes onto the upper, again and again."""
    pitch = round_up(width, LANES)
    while lines > 1:
        half, kept = lines // 2, (lines + 1) // 2
        combine(scratch, src, src[kept * pitch :], width, half)
        if kept > half and src is not scratch:
            npu.copy(scratch[half * pitch :], src[half * pitch :], width)
        src, lines = scratch, kept
    npu.copy(dst, src, width)


def _fold_within_lines(
    combine: Callable[..., None],
    dst: LocalTensor,
    src: LocalTensor,
    scratch: LocalTensor,
    width: int,
    lines: int,
) -> None:
    """Fold each line onto its first block. The lanes of a block meet only after a transposition."""
    pitch = round_up(width, LANES)
    turned = scratch[lines * pitch :]
    npu.copy(scratch, src, width, lines)
    while width > LANES:
        kept = round_up((width + 1) // 2, LANES)
        left = scratch.strided(pitch)
        combine(left, left, left[kept:], width - kept, lines)
        width = kept
    npu.transpose(turned, scratch.strided(pitch), width, lines)
    fold_lines(combine, dst, turned, turned, lines, width)
