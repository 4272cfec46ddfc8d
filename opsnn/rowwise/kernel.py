"""The row kernel: each core takes blocks of rows, and sweeps their tiles through a plan's steps.

Accumulators are float32, or int32 for integers.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import sub
from typing import NamedTuple

import npu
from npu import GlobalTensor, LocalTensor, float32, int32
from opsnn.queues import as_broadcast, nth_queue
from opsnn.rowwise.plan import Plan, Register, Sweep
from opsnn.rowwise.stages import Varies
from opsnn.rowwise.steps import LANES, Tile, fold_lines
from opsnn.tiling import round_up


class Stream(NamedTuple):
    """How one tensor runs through a tile's lines. One that varies by row is a single line."""

    gm: GlobalTensor
    varies: Varies
    pitch: int  # 0 if every line is the same one
    varies_in_line: bool


class Piece(NamedTuple):
    """A run of rows, or of columns."""

    starts: tuple[int, ...]  # in each tensor
    first: int
    size: int


@dataclass(eq=False, slots=True)
class Tiling:
    plan: Plan
    streams: Sequence[Stream]
    inputs: int  # so many of the streams come in, and the rest go out
    blocks: Sequence[Piece]  # of rows
    pieces: Sequence[Piece]  # of each row
    rows: int  # the most in a tile
    columns: int
    area: int  # of the largest tile, with its padding
    length: int  # of a whole row
    transposed: bool
    slots: int
    split: Callable[[int], range]  # which blocks a core takes, if it works alone
    team: int  # cores that share the pieces of one block
    partials: GlobalTensor | None  # where they exchange what they have reduced


class Inlet:
    """An input's queue. A tile is held until another is wanted, so that a weight comes in only once."""

    def __init__(self, stream: Stream, gm: GlobalTensor, count: int, slots: int, number: int) -> None:
        self.stream, self.gm = stream, gm
        self.queue = nth_queue(number, npu.VECIN, stream.gm.dtype, count, slots)
        self.held: tuple[int, int, int] | None = None

    def fetch(self, start: int, width: int, lines: int) -> LocalTensor:
        stream = self.stream
        width, lines = width if stream.varies_in_line else 1, lines if stream.pitch else 1
        if (wanted := (start, width, lines)) != self.held:
            self.release()
            tile = self.queue.alloc_tensor()
            npu.data_copy_pad(tile, self.gm[start:], width, lines)
            self.queue.enque(tile)
            tile = self.queue.deque()
            self.tile, self.held = as_broadcast(tile, stream.pitch != 0, stream.varies_in_line), wanted
        return self.tile

    def release(self) -> None:
        if self.held:
            self.queue.free_tensor(self.tile)
            self.held = None


def rows_kernel(tiling: Tiling) -> None:
    tensors = [stream.gm for stream in tiling.streams]
    if tiling.team == 1:
        blocks = [tiling.blocks[index] for index in tiling.split(len(tiling.blocks))]
        origins = blocks[0].starts  # counted from there, most cores have the same blocks
        blocks = [Piece(tuple(map(sub, starts, origins)), 0, size) for starts, _, size in blocks]
        _run_blocks(tiling, tuple(blocks), *[gm[at:] for gm, at in zip(tensors, origins, strict=True)])
    else:
        core, (block, member) = Core(tiling, tensors), divmod(npu.get_block_idx(), tiling.team)
        # Neighbouring pieces, since those may have a weight in common.
        first, stop = (len(tiling.pieces) * at // tiling.team for at in (member, member + 1))
        core.run_block(tiling.blocks[block], tiling.pieces[first:stop], leads=member == 0)
        core.release()


@npu.relocatable
def _run_blocks(tiling: Tiling, blocks: tuple[Piece, ...], *tensors: GlobalTensor) -> None:
    core = Core(tiling, tensors)
    for block in blocks:
        core.run_block(block, tiling.pieces)
    core.release()


class Core:
    """One core's buffers. `table` holds the local tensor that is now at each place of the plan."""

    def __init__(self, tiling: Tiling, tensors: Sequence[GlobalTensor]) -> None:
        self.tiling, self.tensors = tiling, tensors
        incoming, outgoing = tiling.streams[: tiling.inputs], tiling.streams[tiling.inputs :]
        self.inlets = [
            Inlet(stream, tensors[at], self._capacity(stream), tiling.slots, at)
            for at, stream in enumerate(incoming)
        ]
        self.outlets = {
            tiling.inputs + at: nth_queue(
                at, npu.VECOUT, stream.gm.dtype, self._capacity(stream), tiling.slots
            )
            for at, stream in enumerate(outgoing)
        }
        self.by_row = [at for at, stream in enumerate(tiling.streams) if stream.varies is Varies.BY_ROW]
        self.positions: tuple[LocalTensor, LocalTensor] | None = None
        self.exchanges = 0
        self._allocate_registers()

    def _capacity(self, stream: Stream) -> int:
        rows, columns = self.tiling.rows, self.tiling.columns
        if stream.varies is Varies.BY_ROW:
            return rows
        width, lines = (rows, columns) if self.tiling.transposed else (columns, rows)
        return stream.gm.dtype.align(width if stream.varies_in_line else 1) * (lines if stream.pitch else 1)

    def _allocate_registers(self) -> None:
        tiling, plan = self.tiling, self.tiling.plan
        pitch = round_up(tiling.rows, LANES)
        vectors = npu.local(float32, pitch * len(plan.registers))
        table = self.table = [vectors] * len(tiling.streams)
        for number, (kind, vector) in enumerate(plan.registers):
            if kind is Register.TILE:
                table.append(npu.local(float32, tiling.area + pitch * LANES * plan.folds))
            elif kind is Register.SPREAD and tiling.transposed:
                table.append(table[vector].strided(0))
            elif kind is Register.SPREAD:
                table.append(npu.local(float32, tiling.rows * LANES).per_row())
            elif kind is Register.POSITION:
                line = npu.local(int32, tiling.columns)
                spread = (
                    npu.local(int32, tiling.columns * LANES).per_row()
                    if tiling.transposed
                    else line.strided(0)
                )
                self.positions = line, spread
                table.append(spread)
            else:
                table.append(vectors[number * pitch :])
                if kind is Register.LENGTH:
                    npu.duplicate(table[-1], tiling.length, tiling.rows)

    def run_block(self, block: Piece, pieces: Sequence[Piece], leads: bool = True) -> None:
        """Of a team, only the core that `leads` writes the outputs that have one number for each row."""
        tiling, table = self.tiling, self.table
        whole = Tile(block.size, 0, tiling.transposed, True)
        for place in self.by_row:
            if place < tiling.inputs:
                table[place] = self.inlets[place].fetch(block.starts[place], block.size, 1)
        for sweep in tiling.plan.sweeps:
            if sweep.before.steps:
                sweep.before(tuple(table), whole)
            for piece in pieces:
                self._run_tile(sweep, block, piece, piece is pieces[0])
            pieces = pieces[::-1]  # the next sweep starts with the piece that is still in UB
            for step in [] if pieces else sweep.reductions:
                npu.duplicate(table[step.result].view(step.dtype), step.reducer.identity, block.size)
            if tiling.partials and sweep.reductions:
                self._exchange(
                    sweep, tiling.partials, block.size, leads or sweep is not tiling.plan.sweeps[-1]
                )
        statistics = [place for place in self.by_row if place >= tiling.inputs]
        if statistics and leads:
            for place in statistics:
                table[place] = self.outlets[place].alloc_tensor()
            tiling.plan.finish(tuple(table), whole)
            for place in statistics:
                self._copy_out(place, block.starts[place], block.size, 1)

    def release(self) -> None:
        for inlet in self.inlets:
            inlet.release()

    def _run_tile(self, sweep: Sweep, block: Piece, piece: Piece, starts_row: bool) -> None:
        table, tile = self.table, Tile(block.size, piece.size, self.tiling.transposed, starts_row)
        width, lines = tile.lines
        for place in sweep.loads:
            table[place] = self.inlets[place].fetch(block.starts[place] + piece.starts[place], width, lines)
        if self.positions:
            npu.arange(self.positions[0], piece.first, piece.size)
            if tile.transposed:
                npu.brcb(self.positions[1], self.positions[0], piece.size)
        for place in sweep.stores:
            table[place] = self.outlets[place].alloc_tensor()
        sweep.on_tile(tuple(table), tile)
        for place in sweep.stores:
            self._copy_out(place, block.starts[place] + piece.starts[place], width, lines)

    def _copy_out(self, place: int, start: int, width: int, lines: int) -> None:
        queue = self.outlets[place]
        queue.enque(self.table[place])
        result = queue.deque()
        npu.data_copy_pad(self.tensors[place][start:], result, width, lines)
        queue.free_tensor(result)

    def _exchange(self, sweep: Sweep, partials: GlobalTensor, rows: int, wants_result: bool) -> None:
        """Combine what the team's cores have reduced, through global memory, in a fixed order."""
        team, core, pitch = self.tiling.team, npu.get_block_idx(), self.tiling.rows
        shared = []
        npu.pipe_barrier()
        for step in sweep.reductions:
            shared.append(partials[self.exchanges * npu.get_block_num() * pitch :].view(step.dtype))
            npu.data_copy_pad(shared[-1][core * pitch :], self.table[step.result].view(step.dtype), rows)
            self.exchanges += 1
        npu.sync_all()
        for step, everyone in zip(sweep.reductions, shared, strict=True) if wants_result else ():
            result = self.table[step.result].view(step.dtype)
            landed = self.table[step.scratch].view(step.dtype)
            npu.data_copy_pad(landed, everyone[(core - core % team) * pitch :].strided(pitch), rows, team)
            npu.pipe_barrier()
            fold_lines(step.reducer.combine, result, landed, landed, rows, team)
            npu.pipe_barrier()
