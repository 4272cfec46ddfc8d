"""A cube core's way from a product's factors to a block of C, double-buffered at each stage.

All Matmul objects of a core share it. It takes the L1 that the kernel's own buffers leave.
"""

from typing import NamedTuple

import npu
from ascendc.matmul.abi import SHARED_L1_BUFFER
from ascendc.matmul.products import Block, Factor, Product, Result, Tensor
from npu import FRACTAL, GlobalTensor, LocalTensor, Pipe, cores, log
from npu.isa import EVENT_IDS, Fault, Memory, Op
from opsnn.tiling import ceil_div, round_up

_SLOTS = 2
_MOST_SCALES = 512
_OUR_EVENT = EVENT_IDS - 1


class Sums(NamedTuple):
    """A block of C in L0C."""

    tensor: LocalTensor
    halves: list[LocalTensor]  # the slots that stand for the halves of L0C which it takes
    block: Block


class _Walk(NamedTuple):
    """How one block goes through a factor."""

    factor: Factor
    line: int
    lines: int
    chunk: int  # how much of k is fetched at a time
    holds_line: bool  # whether a slot takes all of k
    is_reused: bool  # by a later block


class _Staging:
    """L1 for one factor. A slot holds one chunk, or all the chunks that later blocks will use again."""

    def __init__(self, slot_bytes: int) -> None:
        self.slot_bytes = slot_bytes
        self._queue = npu.TQue(npu.A1, npu.uint8, slot_bytes, _SLOTS)
        self._slot: LocalTensor | None = None
        self._owner: Product | None = None
        self._chunks: dict[tuple[int, int], Factor] = {}
        self._used = 0

    def chunk(self, owner: Product, walk: _Walk, start: int, depth: int) -> Factor:
        if owner is not self._owner:
            self.release()
        if (walk.line, start) not in self._chunks:
            self._chunks[walk.line, start] = self._fetch(walk, start, depth)
            self._owner = owner
        return self._chunks[walk.line, start]

    def _fetch(self, walk: _Walk, start: int, depth: int) -> Factor:
        factor, source = walk.factor, walk.factor.at(walk.line, start)
        assert isinstance(source, GlobalTensor)
        slot = self._slot = self._slot or self._queue.alloc_tensor()
        dtype = source.dtype
        tile = slot[self._used :].view(dtype)
        staged = Factor.dense(tile, factor.k_inner, True, walk.lines, depth)
        rows, columns = (walk.lines, depth) if factor.k_inner else (depth, walk.lines)
        groups = ceil_div(columns, dtype.per_block)
        if factor.is_nz:
            npu.data_copy(tile.strided(staged.pitch), source, rows * dtype.per_block, groups)
        else:
            npu.data_copy_nd2nz(tile, source, rows, columns)
        self._used += groups * staged.pitch * dtype.size
        _hand_over(self._queue, slot)
        return staged

    def release(self) -> None:
        if self._slot:
            self._queue.free_tensor(self._slot)
            self._slot, self._used = None, 0
            self._chunks.clear()


class Pipeline:
    def __init__(self) -> None:
        launch = cores.running()
        chip = self._chip = launch.machine.chip
        # The slots of the first queue also order the halves of L0B. Those of the second only order L0C's.
        self._lefts = npu.TQue(npu.A2, npu.uint8, chip.l0a // _SLOTS, _SLOTS)
        self._rights = npu.local(npu.uint8, chip.l0b, npu.B2)
        self._halves = npu.TQue(npu.CO1, npu.uint8, 0, _SLOTS)
        self._sums = npu.local(npu.uint8, chip.l0c, npu.CO1)
        self._table = npu.TQue(npu.C2, npu.uint8, chip.bt, 1)
        self._free_halves = _SLOTS
        self._first_in_l1 = launch.core.buffers
        self._l1_in_use, self._shared_bytes = -1, 0
        self._needs: tuple[bool, ...] = ()
        self._stagings: list[_Staging | None] = [None, None]

    def has_room(self, block: Block) -> bool:
        return self._halves_for(block) <= self._free_halves

    def _halves_for(self, block: Block) -> int:
        size = 4 * round_up(block.rows, FRACTAL) * round_up(block.columns, FRACTAL)
        if size > self._chip.l0c:
            what = f"a block of {block.rows} x {block.columns} sums is larger than L0C"
            cores.running().fail(Fault.BUFFER_OVERFLOW, what)
        return ceil_div(size, self._chip.l0c // _SLOTS)

    def take(self, product: Product, block: Block, earlier: LocalTensor | None = None) -> Sums:
        """Room for a block. `earlier` is where sums were given back that are to be continued."""
        count = _SLOTS if earlier else self._halves_for(block)
        if count > self._free_halves:
            raise NotImplementedError("the simulator's Matmul cannot keep so many blocks until GetTensorC")
        self._free_halves -= count
        halves = [self._halves.alloc_tensor() for _ in range(count)]
        start = min(half.buffer % _SLOTS for half in halves) * self._chip.l0c // _SLOTS
        return Sums(earlier or self._sums[start:].view(product.sums_dtype), halves, block)

    def give_back(self, sums: Sums) -> None:
        for half in sums.halves:
            self._halves.free_tensor(half)
        self._free_halves += len(sums.halves)

    def copy_for_client(self, row: bytes, shared_bytes: int) -> None:
        """Run a vector core's copy into its part of L1. It cannot order that itself."""
        if shared_bytes > self._shared_bytes:
            self._shared_bytes = shared_bytes
            log.issue(
                Op.DECLARE_LOCAL, log.pack_cell(SHARED_L1_BUFFER, 0, 0, 0, 0), shared_bytes, 0, Memory.L1
            )
        order(Pipe.MTE1, Pipe.MTE2)
        npu.pipe_barrier(Pipe.MTE2)
        log.pending.append(row)
        order(Pipe.MTE2, Pipe.MTE1)

    def divide_l1(self, product: Product, in_use: int) -> None:
        """Make room for what the product fetches, above the bytes that the kernel uses."""
        sources = (product.a.tensor, product.b.tensor, product.bias, product.scale)
        needs = tuple(isinstance(source, GlobalTensor) for source in sources)
        in_use = max(in_use, self._shared_bytes)
        if in_use == self._l1_in_use:
            needs = tuple(map(max, needs, self._needs))
            if needs == self._needs:
                return
        if self._l1_in_use >= 0:
            self._release_l1()
            npu.pipe_barrier()
        self._l1_in_use, self._needs = in_use, needs
        core = cores.running().core
        core.buffers, core.used[Memory.L1] = self._first_in_l1, round_up(in_use, npu.BLOCK)
        if needs[2]:
            self._biases = npu.TQue(npu.C1, npu.uint8, self._chip.bt, _SLOTS)
        if needs[3]:
            self._scales = npu.TQue(npu.SCALE1, npu.uint64, _MOST_SCALES, _SLOTS)
        room = (self._chip.l1 - core.used[Memory.L1]) // (_SLOTS * max(1, sum(needs[:2])))
        self._stagings = [_Staging(room - room % npu.BLOCK) if need else None for need in needs[:2]]

    def _release_l1(self) -> None:
        for staging in filter(None, self._stagings):
            staging.release()

    def multiply(self, product: Product, number: int, sums: LocalTensor, accumulates: bool) -> None:
        """Compute one of the product's blocks, or add it to the sums."""
        block, dtype = product.blocks[number], product.a.tensor.dtype
        step, walks = self._walks(product, number)
        table = None if accumulates else self._load_bias(product, block)
        first, end = block.depths.start, block.depths.stop
        for k in range(first, end, step):
            depth, slot = min(step, end - k), self._lefts.alloc_tensor()
            left, right = slot.view(dtype), self._rights[slot.buffer % _SLOTS * self._chip.l0b // _SLOTS :]
            right = right.view(product.b.tensor.dtype)
            for is_b, (walk, staging) in enumerate(zip(walks, self._stagings, strict=True)):
                if staging and isinstance(walk.factor.tensor, GlobalTensor):
                    start = k - (k - first) % walk.chunk
                    stop = min(start + walk.chunk, end)
                    source = staging.chunk(product, walk, start, stop - start).at(0, k - start)
                    _load(right if is_b else left, source, walk, depth, is_b)
                    if k + depth == (end if walk.holds_line else stop) and not walk.is_reused:
                        staging.release()
                else:
                    _load(right if is_b else left, walk.factor.at(walk.line, k), walk, depth, is_b)
            _hand_over(self._lefts, slot)
            npu.pipe_barrier(Pipe.M)  # short products do not order themselves
            npu.mmad(
                *(sums, left, right, block.rows, depth, block.columns),
                accumulate=accumulates or k > first,
                bias=table and table.view(product.sums_dtype),
                hf32=bool(product.state.is_hf32),
            )
            self._lefts.free_tensor(slot)
            if table:
                self._table.free_tensor(table)
                table = None

    def _walks(self, product: Product, number: int) -> tuple[int, list[_Walk]]:
        """How much of k goes into L0 at a time, and the walks through A and B."""
        state, blocks, dtype = product.state, product.blocks, product.a.tensor.dtype
        block, following = blocks[number], blocks[number + 1] if number + 1 < len(blocks) else None
        grain = max(FRACTAL, dtype.per_block)
        sides = [
            (product.a, block.row, block.rows, state.m, state.base_m, state.step_ka, self._chip.l0a),
            (product.b, block.column, block.columns, state.n, state.base_n, state.step_kb, self._chip.l0b),
        ]
        line_bytes = [round_up(min(base, whole), grain) * dtype.size for _, _, _, whole, base, _, _ in sides]
        in_l1 = [
            staging.slot_bytes // size
            if staging and isinstance(side[0].tensor, GlobalTensor)
            else state.k + grain
            for staging, size, side in zip(self._stagings, line_bytes, sides, strict=True)
        ]
        in_l0 = [side[-1] // _SLOTS // size for side, size in zip(sides, line_bytes, strict=True)]
        step = min(round_up(state.base_k, grain), *in_l0, *in_l1) // grain * grain
        if not step:
            raise NotImplementedError("the simulator's Matmul has no room in L1 or L0 for such blocks")
        walks = []
        for is_b, ((factor, line, lines, whole, base, steps, _), room) in enumerate(
            zip(sides, in_l1, strict=True)
        ):
            fitting = 0 if state.has_partial_output else room // round_up(state.k, grain)
            stays = following is not None and line == (following.column if is_b else following.row)
            is_reused = following is not None and fitting >= (1 if stays else ceil_div(whole, base))
            chunk = min(max(steps * state.base_k, step) if steps > 0 else room, room) // step * step
            walks.append(_Walk(factor, line, lines, chunk, fitting > 0, is_reused))
        return step, walks

    def _load_bias(self, product: Product, block: Block) -> LocalTensor | None:
        if not product.bias:
            return None
        source = product.bias[block.column :]
        slot = _fetch(self._biases, source, block.columns) if isinstance(source, GlobalTensor) else None
        staged = slot.view(source.dtype) if slot else source
        assert isinstance(staged, LocalTensor)
        table = self._table.alloc_tensor()
        npu.load_bias(table.view(product.sums_dtype), staged, block.columns)
        if slot:
            self._biases.free_tensor(slot)
        _hand_over(self._table, table)
        return table

    def store(self, product: Product, sums: Sums, target: GlobalTensor, result: Result) -> None:
        block, scale, slot = sums.block, product.scale, None
        if isinstance(scale, GlobalTensor):
            if block.columns > _MOST_SCALES:
                raise NotImplementedError(
                    f"the simulator's Matmul scales at most {_MOST_SCALES} columns a block"
                )
            scale = slot = _fetch(self._scales, scale[block.column :], block.columns)
        elif isinstance(scale, LocalTensor):
            scale = scale[block.column :]
        for half in sums.halves:
            _hand_over(self._halves, half)
        npu.fixpipe(
            *(target.strided(result.pitch), sums.tensor, block.rows),
            round_up(block.columns, FRACTAL) if result.is_nz else block.columns,
            scale=scale if isinstance(scale, LocalTensor) else 1.0,
            packed_scale=scale if isinstance(scale, int) else None,
            nz=result.is_nz,
        )
        if slot:
            self._scales.free_tensor(slot)


def order(first: Pipe, then: Pipe) -> None:
    npu.set_flag(first, then, _OUR_EVENT)
    npu.wait_flag(first, then, _OUR_EVENT)


def _hand_over(queue: npu.TQue, slot: LocalTensor) -> None:
    """The pipe that reads the slot waits for the one that fills it."""
    queue.enque(slot)
    queue.deque()


def _fetch(queue: npu.TQue, source: GlobalTensor, count: int) -> LocalTensor:
    slot = queue.alloc_tensor()
    npu.data_copy_pad(slot.view(source.dtype), source, count)
    _hand_over(queue, slot)
    return slot


def _load(target: LocalTensor, source: Tensor, walk: _Walk, depth: int, is_b: int) -> None:
    assert isinstance(source, LocalTensor)
    if walk.factor.k_inner:
        npu.load_data(target, source, walk.lines, depth, bool(is_b))
    else:
        npu.load_data(target, source, depth, walk.lines, not is_b)
