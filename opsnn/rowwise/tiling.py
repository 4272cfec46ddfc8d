"""Host tiling for the row kernel.

With static shapes, rows that fit in UB are read once, in tiles that come out even over the cores. Longer
rows are swept in pieces, and where they are few, a team of cores shares each block of them. The general
path for dynamic shapes always sweeps, in tiles of one fixed size that it deals out in turn.
"""

from collections.abc import Callable, Sequence

from npu import BLOCK, float32
from opsnn.context import Context
from opsnn.rowwise.kernel import Piece, Stream, Tiling, rows_kernel
from opsnn.rowwise.layout import Group, Layout
from opsnn.rowwise.plan import Plan, Register
from opsnn.rowwise.stages import Varies
from opsnn.rowwise.steps import LANES
from opsnn.tensor import Tensor
from opsnn.tiling import ceil_div, offset_of, round_up

DYNAMIC_TILE = 4096
# Transposed tiles take so many rows side by side: at least, to hold whole rows, and otherwise if they can.
FEWEST_ABREAST, USUAL_ABREAST = 32, 256
LONG_LINE = 1024  # elements; copies of shorter lines lose speed
FEWEST_UNBUFFERED = 2  # rows for each core; fewer are better shared by teams
PADDING = 32  # elements that rounding up to a block may add


class Room:
    """The sizes of tile that a plan has room for in UB."""

    def __init__(
        self, ctx: Context, plan: Plan, streams: Sequence[Stream], transposed: bool, slots: int
    ) -> None:
        self.plan, self.slots = plan, slots
        kinds = [kind for kind, _ in plan.registers]
        self._per_element = max(1, 4 * kinds.count(Register.TILE))
        self._per_row = 4 * len(kinds) + BLOCK * kinds.count(Register.SPREAD) * (not transposed)
        self._per_row += BLOCK * kinds.count(Register.TILE) * plan.folds
        self._per_column = (4 + BLOCK * transposed) * (Register.POSITION in kinds)
        per_line = per_lane = 0
        for stream in streams:
            size = slots * stream.gm.dtype.size
            if stream.varies is Varies.BY_ROW:
                self._per_row += size
            elif not stream.varies_in_line:
                per_line += slots * BLOCK
            elif not stream.pitch:
                per_lane += size
            else:
                self._per_element += size
        self._per_row += per_lane if transposed else per_line
        self._per_column += per_line if transposed else per_lane
        self._bytes = ctx.chip.ub - PADDING * (self._per_row + self._per_column + self._per_element)
        self.elements = ctx.tile(self._per_element, ctx.chip.ub - self._bytes)
        if ctx.dynamic and not ctx.overrides.tile:
            self.elements = min(self.elements, DYNAMIC_TILE)
        # A line is padded to a block of the narrowest type that a program may pass through.
        lanes = BLOCK // min(2, *(stream.gm.dtype.size for stream in streams))
        self.row_step, self.column_step = (lanes, 1) if transposed else (1, lanes)

    def columns(self, rows: int) -> int:
        return self._most(round_up(rows, self.row_step), self._per_row, self._per_column, self.column_step)

    def rows(self, columns: int) -> int:
        padded = round_up(columns, self.column_step)
        return self._most(padded, self._per_column, self._per_row, self.row_step)

    def _most(self, given: int, bytes_each: int, bytes_other: int, step: int) -> int:
        fits = (self._bytes - given * bytes_each) // (given * self._per_element + bytes_other)
        return max(0, min(fits, self.elements // given)) // step * step


def launch(
    ctx: Context, plan_for: Callable[[bool], Plan], streams: list[Stream], inputs: int, layout: Layout
) -> None:
    """`plan_for(one_tile)` gives the plan for rows that fit in one tile, or for any rows."""
    kept, reduced, transposed = layout
    cores = ctx.cores(kept.size * reduced.size or 1, kept.size * reduced.size)
    room, team, columns = None, 1, reduced.size
    if columns and reduced.planes == 1 and not ctx.dynamic:
        room = Room(ctx, plan_for(True), streams, transposed, ctx.slots)
        if (
            not (transposed or ctx.overrides.slots or room.rows(columns))
            and kept.size >= FEWEST_UNBUFFERED * cores
        ):
            room = Room(ctx, room.plan, streams, transposed, 1)  # waiting for copies costs less than sweeping
    if room and room.rows(columns) >= (min(kept.inner, FEWEST_ABREAST) if transposed else 1):
        rows = _even_share(kept, room.rows(columns), cores, room.row_step)
    else:
        room = Room(ctx, plan_for(False), streams, transposed, ctx.slots)
        rows, columns, team = _swept(ctx, room, layout, cores)
    blocks, pieces = _cut(kept, rows), _cut(reduced, columns)
    area = round_up(rows, room.row_step) * round_up(columns, room.column_step)
    team = max(1, min(team, len(pieces), area // round_up(rows, LANES)))
    partials = None
    if team > 1:
        cores, reductions = len(blocks) * team, sum(len(sweep.reductions) for sweep in room.plan.sweeps)
        partials = ctx.empty(float32, [reductions, cores, rows], "partial results").gm
    else:
        cores = ctx.cores(len(blocks)) if ctx.dynamic else min(cores, len(blocks))
    sizes = rows, columns, area, reduced.size
    tiling = Tiling(
        room.plan, streams, inputs, blocks, pieces, *sizes, transposed, room.slots, ctx.split, team, partials
    )
    ctx.launch(rows_kernel, cores, tiling)


def _even_share(kept: Group, most: int, cores: int, step: int) -> int:
    """Rows in a tile, such that every core gets about as many tiles."""
    tiles = round_up(kept.planes * ceil_div(kept.inner, most), cores)
    return min(kept.inner, round_up(ceil_div(kept.inner, tiles // kept.planes), step))


def _swept(ctx: Context, room: Room, layout: Layout, cores: int) -> tuple[int, int, int]:
    """The rows and columns of a tile that is a piece of its rows, and the cores that may share the pieces."""
    kept, reduced, transposed = layout
    abreast = min(kept.inner, USUAL_ABREAST, room.rows(2)) if transposed else 1
    columns = min(max(reduced.inner, 1), room.columns(max(abreast, 1)))
    rows = min(kept.inner, room.rows(columns)) if columns else 0
    if not rows:
        raise NotImplementedError(f"the UB of the {ctx.chip.name} is too small for this kernel")
    if ctx.dynamic or not reduced.size:
        return rows, columns, 1

    def team_for(rows: int) -> int:
        return max(1, cores // (kept.planes * ceil_div(kept.inner, rows)))

    def rows_for_a_core(rows: int) -> float:
        return rows * ceil_div(kept.planes * ceil_div(kept.inner, rows), cores) / team_for(rows)

    # Taller tiles make fewer blocks, which may divide the cores better.
    taller = [n for n in range(2 * rows, min(4 * rows, kept.inner) + 1, rows) if room.columns(n) >= LONG_LINE]
    rows = min([rows, *taller], key=rows_for_a_core)
    most, team = min(round_up(columns, room.column_step), room.columns(rows)), team_for(rows)
    return rows, _even_share(reduced, most, team, room.column_step), team


def _cut(group: Group, most: int) -> list[Piece]:
    pieces = []
    outer, inner = group.extents[:-1], group.inner
    for plane in range(group.planes):
        origins = [(offset_of(plane, outer, strides[:-1]), strides[-1]) for strides in group.strides]
        for first in range(0, inner, most):
            starts = tuple([origin + first * stride for origin, stride in origins])
            pieces.append(Piece(starts, plane * inner + first, min(most, inner - first)))
    return pieces


def stream_of(tensor: Tensor, by_row: bool, layout: Layout, number: int) -> Stream:
    row_stride, column_stride = layout.kept.strides[number][-1], layout.reduced.strides[number][-1]
    if by_row:
        return Stream(tensor.gm, Varies.BY_ROW, 0, row_stride != 0)
    pitch, step = (column_stride, row_stride) if layout.transposed else (row_stride, column_stride)
    return Stream(
        tensor.gm.strided(pitch), Varies.FULLY if pitch and step else Varies.PARTLY, pitch, step != 0
    )
