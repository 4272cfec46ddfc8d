"""The methods of one Matmul object that compute."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import npu
from ascendc.abi import Cell
from ascendc.matmul.abi import MatmulCall, MatmulState
from ascendc.matmul.batches import Member, members
from ascendc.matmul.pipeline import Pipeline, Sums, order
from ascendc.matmul.products import Block, Product, Result, require, tensor_at
from ascendc.matmul.serving import CubeCore, Message, Work, await_answer, drop_answer
from npu import DType, GlobalTensor, LocalTensor, Pipe, cores
from npu.isa import SCALAR_OPERAND, Atomic, Fault
from opsnn.tiling import ceil_div

_MOST_ANSWERS = 6  # for the blocks of one asynchronous Iterate; a core has only so many signals
Scratch = Callable[[DType, int], GlobalTensor]  # gives new global memory


class _Ready(NamedTuple):
    """A part of C that an asynchronous call leaves in global memory."""

    source: GlobalTensor
    size: int
    block: Block | None
    message: Message | None  # whose answer says that it is there, and the following parts that have none


class _Accumulator:
    """The object's sums in L0C. Only work on the cube core touches this."""

    def __init__(self) -> None:
        self._held: Sums | None = None
        self._last: LocalTensor | None = None

    def multiply(self, pipeline: Pipeline, product: Product, number: int, accumulates: bool) -> None:
        if not accumulates:
            self.drop(pipeline)
        earlier = self._last if accumulates else None
        self._held = self._held or pipeline.take(product, product.blocks[number], earlier)
        self._last = self._held.tensor
        pipeline.multiply(product, number, self._last, accumulates)

    def store(
        self, pipeline: Pipeline, product: Product, block: Block, target: GlobalTensor, result: Result
    ) -> None:
        self._held = self._held or pipeline.take(product, block, self._last)
        pipeline.store(product, self._held, target, result)
        self.drop(pipeline)

    def drop(self, pipeline: Pipeline) -> None:
        if self._held:
            pipeline.give_back(self._held)
            self._held = None


class Matmul:
    """`cube` is None on a vector core that has not registered the object. Its calls then do nothing."""

    def __init__(self, cube: CubeCore | None, scratch: Scratch) -> None:
        self._cube, self._scratch = cube, scratch
        self._is_client = not cores.running().core.is_cube
        self._sums = _Accumulator()
        self._product: Product | None = None
        self._started = 0  # blocks
        self._holds_block = False
        self._ready: deque[_Ready] = deque()
        self._awaited: deque[Message] = deque()

    def iterate(self, state: MatmulState, call: MatmulCall) -> bool:
        if state.restarts or not self._product:
            self._start(state, call)
        product, number = self._product, self._started
        assert product
        if number == len(product.blocks):
            return False
        self._started += 1
        accumulates, own_sums = bool(call.accumulates), tensor_at(call.local)
        workspace = tensor_at(state.workspace)
        if isinstance(own_sums, LocalTensor):
            self._run(
                product, call, lambda pipeline: pipeline.multiply(product, number, own_sums, accumulates)
            )
        elif self._is_client and not call.is_sync and state.c.is_local:
            if not number:
                self._compute_ahead(product, call, workspace)
        else:
            self._run(
                product,
                call,
                lambda pipeline: self._sums.multiply(pipeline, product, number, accumulates),
                product.blocks[number],
                waits=bool(call.is_sync),
            )
            self._holds_block = True
        return True

    def get_block(self, state: MatmulState, call: MatmulCall) -> GlobalTensor | None:
        """GetTensorC: to global memory, to UB or to both. With neither, it gives the block where it is."""
        if not self._cube:
            return None
        product, target, local = self._product, tensor_at(call.target), tensor_at(call.local)
        require(product and (self._started or self._ready), "GetTensorC comes before Iterate")
        assert product
        if self._ready:
            return self._take_ready(product, call)
        if not (call.is_sync or self._holds_block):  # one Iterate<false> stands for all the blocks
            self.iterate(state, _without_tensors(call))
        block = product.blocks[self._started - 1]
        alone, placed = product.block_alone(block), Result.in_whole(state)
        if isinstance(target, GlobalTensor) and not local:
            result = alone if call.is_sequential else placed
            self._store(
                product, call, block, target[0 if call.is_sequential else placed.offset(block) :], result
            )
            return None
        staged = self._scratch(alone.dtype, alone.size(block.rows, block.columns))
        self._store(product, _without_tensors(call), block, staged, alone)
        if isinstance(local, LocalTensor):
            if call.is_sequential or target:
                npu.data_copy_pad(local, staged, alone.size(block.rows, block.columns))
            else:
                own = product.on_its_own()
                _copy_block(local[own.offset(block) :], own, staged, alone, block)
            self._finish_copy(product, call, block)
        return staged

    def iterate_all(self, state: MatmulState, call: MatmulCall) -> None:
        if not self._cube:
            return
        product = self._start(state, call)
        self._started = len(product.blocks)
        result = product.on_its_own() if tensor_at(call.local) else Result.in_whole(product.state)
        # A call that only keeps two vector cores in step has a count of 0.
        if message := self._compute_all(product, call, [Member([product], result, 0)][: call.count]):
            drop_answer(message)

    def iterate_batches(self, state: MatmulState, call: MatmulCall) -> None:
        """With no target, this is IterateNBatch, which fills the workspace."""
        if not self._cube:
            return
        product, workspace = self._start(state, call), None
        if not (tensor_at(call.target) or tensor_at(call.local)):
            call.target, call.target.dtype = state.workspace, state.c.place.dtype
            require(workspace := tensor_at(call.target), "IterateNBatch comes before SetWorkspace")
        found = list(members(product, call))
        message = self._compute_all(product, call, found)
        if isinstance(workspace, GlobalTensor) and found:
            count = found[0].result.size(state.m, state.n) * len(found) // call.count
            self._ready.extend(
                _Ready(workspace[number * count :], count, None, None if number else message)
                for number in range(call.count)
            )
        elif message:
            drop_answer(message)

    def get_batch(self, _state: MatmulState, call: MatmulCall) -> GlobalTensor | None:
        require(self._ready, "GetBatchTensorC has no IterateNBatch<false> to take a batch from")
        assert self._product
        return self._take_ready(self._product, call)

    def wait(self, _state: MatmulState, call: MatmulCall) -> None:
        """WaitIterateAll, with `will_wait`; or WaitIterateBatch, which may also follow a synchronous call."""
        if self._awaited:
            await_answer(self._awaited.popleft())
        elif call.will_wait and self._is_client and self._cube:
            what = "WaitIterateAll waits for ever: no IterateAll<false> has asked for it with waitIterateAll"
            cores.running().fail(Fault.DEADLOCK, what)

    def wait_for_copy(self, _state: MatmulState, _call: MatmulCall) -> None:
        if self._is_client:
            order(Pipe.MTE2, Pipe.V)

    def end(self, state: MatmulState, _call: MatmulCall) -> None:
        state.restarts = True
        self.drop_block()

    def drop_block(self) -> None:
        """Give up sums that GetTensorC has not taken, so that others get L0C."""
        if not (self._holds_block and self._cube):
            return
        self._holds_block = False
        if self._is_client:
            self._cube.post(self._sums.drop)
        else:
            self._sums.drop(self._cube.pipeline)

    def _start(self, state: MatmulState, call: MatmulCall) -> Product:
        for ready in self._ready:
            if ready.message:
                drop_answer(ready.message)
        self._ready.clear()
        self._product, self._started, state.restarts = Product.of(state), 0, False
        self._product.state.is_hf32 |= call.is_hf32
        return self._product

    def _run(
        self,
        product: Product,
        call: MatmulCall,
        work: Work,
        block: Block | None = None,
        *,
        waits: bool = False,
        wants_answer: bool = False,
    ) -> Message | None:
        """`block` is the largest that the work makes room for. Gives a message whose answer is still due."""
        if not self._cube:
            return None
        in_use, mode = call.l1_in_use, Atomic.NONE if self._is_client else Atomic(call.atomic_of_core)
        atomic = Atomic(call.atomic)

        def prepared(pipeline: Pipeline) -> None:
            pipeline.divide_l1(product, in_use)
            npu.pipe_barrier(Pipe.FIX)  # kernels store the first part of k, and add the others without a wait
            with _atomically(atomic, mode):
                work(pipeline)

        if not self._is_client:
            prepared(self._cube.pipeline)
            return None
        message = self._cube.post(
            prepared, None if self._holds_block else block, wants_answer=waits or wants_answer
        )
        if waits:
            await_answer(message)
        return message if wants_answer and not waits else None

    def _store(
        self, product: Product, call: MatmulCall, block: Block, target: GlobalTensor, result: Result
    ) -> None:
        self._run(
            product,
            call,
            lambda pipeline: self._sums.store(pipeline, product, block, target, result),
            waits=True,
        )
        self._holds_block = False

    def _compute_all(self, first: Product, call: MatmulCall, found: Sequence[Member]) -> Message | None:
        local, target, state = tensor_at(call.local), tensor_at(call.target), first.state
        accumulates = bool(call.accumulates)
        if local and found:
            count = max(member.offset + member.result.size(state.m, state.n) for member in found)
            target = self._scratch(found[0].result.dtype, count)
        assert isinstance(target, GlobalTensor) or not found

        def work(pipeline: Pipeline) -> None:
            for products, result, start in found:
                assert isinstance(target, GlobalTensor)
                for number, block in enumerate(first.blocks):
                    for term, product in enumerate(products):
                        self._sums.multiply(pipeline, product, number, accumulates or term > 0)
                    self._sums.store(pipeline, first, block, target[start + result.offset(block) :], result)

        waits, block = bool(call.is_sync or local), next(iter(first.blocks), None)
        message = self._run(first, call, work, block, waits=waits, wants_answer=True)
        self._holds_block = False
        if isinstance(local, LocalTensor) and isinstance(target, GlobalTensor):
            npu.data_copy_pad(local, target, count)
            self._finish_copy(first, call, None)
        if message and call.will_wait:
            self._awaited.append(message)
            return None
        return message

    def _compute_ahead(
        self, product: Product, call: MatmulCall, workspace: GlobalTensor | LocalTensor | None
    ) -> None:
        """All blocks, each to a place of its own, from which GetTensorC takes it."""
        blocks, area = product.blocks, product.state.base_m * product.state.base_n
        dtype = product.on_its_own().dtype
        memory = (
            workspace.view(dtype)
            if isinstance(workspace, GlobalTensor)
            else self._scratch(dtype, area * len(blocks))
        )

        def work_for(numbers: range) -> Work:
            def work(pipeline: Pipeline) -> None:
                for number in numbers:
                    block = blocks[number]
                    self._sums.multiply(pipeline, product, number, False)
                    self._sums.store(
                        pipeline, product, block, memory[number * area :], product.block_alone(block)
                    )

            return work

        # The first block has an answer of its own, so that the vector core can start.
        share = max(1, ceil_div(len(blocks) - 1, _MOST_ANSWERS - 1))
        starts = [0, *range(1, len(blocks), share), len(blocks)]
        for numbers in map(range, starts, starts[1:]):
            message = self._run(product, call, work_for(numbers), blocks[0], wants_answer=True)
            for number in numbers:
                block = blocks[number]
                count = product.block_alone(block).size(block.rows, block.columns)
                self._ready.append(_Ready(memory[number * area :], count, block, message))
                message = None

    def _take_ready(self, product: Product, call: MatmulCall) -> GlobalTensor:
        source, count, block, message = self._ready.popleft()
        if message:
            await_answer(message)
        if isinstance(local := tensor_at(call.local), LocalTensor):
            npu.data_copy_pad(local, source, count)
            self._finish_copy(product, call, block)
        elif tensor_at(call.target):
            raise NotImplementedError(
                "the simulator's Matmul cannot move a block from a workspace to global memory"
            )
        return source

    def _finish_copy(self, product: Product, call: MatmulCall, block: Block | None) -> None:
        """After a copy into UB, which a call with both targets passes on to global memory."""
        local, target = tensor_at(call.local), tensor_at(call.target)
        if call.is_sync:
            order(Pipe.MTE2, Pipe.V)
        if local and target and block:
            alone, placed = product.block_alone(block), Result.in_whole(product.state)
            order(Pipe.MTE2, Pipe.MTE3)
            with _atomically(Atomic(call.atomic), Atomic(call.atomic_of_core)):
                if call.is_sequential:
                    npu.data_copy_pad(target, local, alone.size(block.rows, block.columns))
                else:
                    _copy_block(target[placed.offset(block) :], placed, local, alone, block)


def _without_tensors(call: MatmulCall) -> MatmulCall:
    """For a step that the call takes on its way."""
    absent = Cell(SCALAR_OPERAND)
    return MatmulCall(target=absent, local=absent, l1_in_use=call.l1_in_use)


def _copy_block(
    target: GlobalTensor | LocalTensor,
    to: Result,
    source: GlobalTensor | LocalTensor,
    of: Result,
    block: Block,
) -> None:
    if to.pitch == of.pitch:
        return npu.data_copy_pad(target, source, of.size(block.rows, block.columns))
    if (to if isinstance(target, LocalTensor) else of).pitch % to.dtype.per_block:
        raise NotImplementedError(
            "the simulator's Matmul needs ND_ALIGN for rows in UB that are not whole blocks"
        )
    runs = of.size(block.rows, block.columns) // of.pitch
    return npu.data_copy_pad(
        target.strided(to.pitch), source.strided(of.pitch), of.pitch if of.is_nz else block.columns, runs
    )


@contextmanager
def _atomically(mode: Atomic, otherwise: Atomic) -> Iterator[None]:
    if mode:
        npu.set_atomic(mode)
    yield
    if mode:
        npu.set_atomic(otherwise)
