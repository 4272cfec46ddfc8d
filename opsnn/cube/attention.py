"""Flash attention: the scores of a block of queries exist for one block of keys at a time.

For each such step a cube core makes the scores, its vector cores turn them into weights under a running
maximum, the cube core multiplies those by the values, and the vector cores add that to a running float32
sum. Each side starts the next two steps before it finishes this one, so neither waits for the other.
"""

from collections.abc import Iterator
from typing import NamedTuple

import npu
from npu import FRACTAL, Pipe, float32
from opsnn.context import Context
from opsnn.cube.factors import Matrix, as_matrix
from opsnn.cube.online_softmax import AHEAD, SLOTS, Masking, OnlineSoftmax, bytes_per_row
from opsnn.cube.pipeline import Pipeline
from opsnn.cube.sizing import Buffers, vector_cores_per_cube
from opsnn.tensor import Tensor
from opsnn.tiling import ceil_div, in_turn, offset_of, round_up

_SCORED, _WEIGHTED, _MULTIPLIED = range(3)  # cross-core flags
_SCORES, _WEIGHTS, _PRODUCTS = range(3)  # workspaces
_QUERIES, _WIDEST, _GENERAL_KEYS = 128, 256, 128  # the most in a block; the second, of keys or columns


class Step(NamedTuple):
    head: int
    query: int
    queries: int
    column: int  # of the values
    columns: int
    key: int
    keys: int
    is_last: bool


class Plan(NamedTuple):
    y: Tensor
    factors: list[tuple[Tensor, Matrix]]  # query, key and transposed value, each with all of y's heads
    masking: Masking
    block: tuple[int, int, int]  # queries, keys and columns
    workspaces: list[Tensor]  # scores, weights and products: some slots for each core
    buffers: Buffers
    helpers: int

    @property
    def jobs(self) -> int:
        (length, width), (queries, _, columns) = self.y.shape[-2:], self.block
        return self.y.size // (length * width) * ceil_div(length, queries) * ceil_div(width, columns)

    def steps(self, jobs: range) -> Iterator[Step]:
        (length, width), (most_queries, most_keys, most_columns) = self.y.shape[-2:], self.block
        for job in jobs:
            job, column = divmod(job, ceil_div(width, most_columns))
            head, query = divmod(job, ceil_div(length, most_queries))
            query, column = query * most_queries, column * most_columns
            place = head, query, min(most_queries, length - query), column, min(most_columns, width - column)
            seen = self.factors[1][0].shape[-2]
            if self.masking.is_causal:
                seen = min(seen, query + place[2])
            for key in range(0, seen, most_keys):
                yield Step(*place, key, min(most_keys, seen - key), key + most_keys >= seen)

    def slot(self, workspace: int, core: int, turn: int, row: int = 0) -> npu.GlobalTensor:
        per_core, per_slot, pitch, _ = self.workspaces[workspace].strides
        start = core * per_core + turn % SLOTS * per_slot + row * pitch
        return self.workspaces[workspace].gm[start:].strided(pitch)


def _head_start(x: Tensor, head: int) -> int:
    return offset_of(head, x.shape[:-2], x.strides[:-2])


def attend(ctx: Context, y: Tensor, query: Tensor, key: Tensor, value: Tensor, masking: Masking) -> None:
    """Fill `y`. Static shapes get blocks that come out even; the general path has one size."""
    (*heads, length, width), dtype, helpers = y.shape, y.dtype, vector_cores_per_cube(ctx)
    factors = [as_matrix(ctx, x) for x in (query, key, value.movedim(-1, -2))]
    factors = [(x.expand(*heads, *x.shape[-2:]), matrix) for x, matrix in factors]
    widest = min(_WIDEST, round_up(ctx.chip.l0b // _WIDEST, npu.BLOCK))
    keys = min(_GENERAL_KEYS, widest) if ctx.dynamic else _even_part(key.shape[-2], widest, npu.BLOCK)
    columns = _even_part(width, widest, FRACTAL)
    fitting = ctx.chip.ub // bytes_per_row(dtype, masking, keys, columns, ctx.slots) - 2
    if fitting < 1:
        raise NotImplementedError(f"the UB of the {ctx.chip.name} is too small for this kernel")
    queries = min(fitting * helpers, _QUERIES, widest, max((ctx.overrides.tile or ctx.chip.l0c) // keys, 1))
    if not ctx.dynamic:
        queries = _even_part(length, queries, 1)
    buffers = Buffers.fitting(ctx, dtype, queries, max(query.shape[-1], 4 * keys), max(keys, columns))
    plan = Plan(y, factors, masking, (queries, keys, columns), [], buffers, helpers)
    cores = min(ctx.cores(plan.jobs, y.size * key.shape[-2] // FRACTAL, cube=True), ctx.chip.vector_cores)
    for kind, pitch in ((float32, keys), (dtype, keys), (float32, columns)):
        plan.workspaces.append(ctx.empty(kind, (cores, SLOTS, queries, pitch), "a workspace"))
    ctx.device.launch_mixed(_cube_kernel, _vector_kernel, cores, plan)


def _even_part(total: int, most: int, grain: int) -> int:
    return round_up(ceil_div(total, ceil_div(total, most)), grain)


def _overlapped(steps: Iterator[Step]) -> Iterator[tuple[int, Step | None, Step | None]]:
    """Each turn, with the step to begin and an earlier one to finish."""
    every: list[Step | None] = list(steps)
    idle: list[Step | None] = [None] * AHEAD
    return zip(range(len(every) + AHEAD), every + idle, idle + every, strict=True)


def _cube_kernel(plan: Plan) -> None:
    (query, queries), (key, keys), (value, values) = plan.factors
    pipeline, core = Pipeline(plan.buffers), npu.get_block_idx()
    for turn, step, earlier in _overlapped(plan.steps(in_turn(plan.jobs))):
        if step:
            left = _head_start(query, step.head) + queries.line(step.query)
            right = _head_start(key, step.head) + keys.line(step.key)
            pipeline.begin(step.queries, step.keys)
            pipeline.add_matrices(queries, left, keys, right, range(query.shape[-1]))
            pipeline.store(plan.slot(_SCORES, core, turn))
            npu.cross_core_set_flag(_SCORED, Pipe.FIX)
        if earlier:
            npu.cross_core_wait_flag(_WEIGHTED)
            weights = Matrix(plan.slot(_WEIGHTS, core, turn - AHEAD), plan.block[1], True)
            right = _head_start(value, earlier.head) + values.line(earlier.column)
            pipeline.begin(earlier.queries, earlier.columns)
            pipeline.add_matrices(
                weights, 0, values, right + earlier.key * value.strides[-1], range(earlier.keys)
            )
            pipeline.store(plan.slot(_PRODUCTS, core, turn - AHEAD))
            npu.cross_core_set_flag(_MULTIPLIED, Pipe.FIX)
    pipeline.close()


def _vector_kernel(plan: Plan) -> None:
    """Each of a group's vector cores takes some of the block's queries."""
    y, mask, (queries, keys, columns) = plan.y, plan.masking.mask, plan.block
    core, helper = divmod(npu.get_block_idx(), plan.helpers)
    softmax = OnlineSoftmax(
        y.dtype, plan.masking, ceil_div(queries, plan.helpers), keys, columns, plan.buffers.slots
    )

    def my_rows(step: Step) -> range:
        each = ceil_div(step.queries, plan.helpers)
        return range(step.queries)[helper * each : (helper + 1) * each]

    jobs = range(core, plan.jobs, npu.get_block_num() // plan.helpers)
    for turn, step, earlier in _overlapped(plan.steps(jobs)):
        if step:
            npu.cross_core_wait_flag(_SCORED)
            if rows := my_rows(step):
                first, hiding = step.query + rows.start, None
                if mask:
                    down = mask.strides[-2]
                    hiding = mask.gm[_head_start(mask, step.head) + first * down + step.key :].strided(down)
                scores, weights = (plan.slot(kind, core, turn, rows.start) for kind in (_SCORES, _WEIGHTS))
                softmax.weigh(
                    weights, scores, hiding, turn, range(first, first + len(rows)), step.key, step.keys
                )
            npu.cross_core_set_flag(_WEIGHTED, Pipe.MTE3)
        if earlier:
            npu.cross_core_wait_flag(_MULTIPLIED)
            if rows := my_rows(earlier):
                products = plan.slot(_PRODUCTS, core, turn - AHEAD, rows.start)
                softmax.add(products, turn - AHEAD, len(rows), earlier.columns, is_first=earlier.key == 0)
                if earlier.is_last:
                    start = _head_start(y, earlier.head) + (earlier.query + rows.start) * y.shape[-1]
                    dst = y.gm[start + earlier.column :].strided(y.shape[-1])
                    softmax.finish(dst, turn - AHEAD, len(rows), earlier.columns)
