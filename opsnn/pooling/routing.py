"""The gradient of max pooling: each value is added, atomically and in float32, where its maximum lay."""

import math

import numpy as np

import npu
from npu import Atomic, GlobalTensor, float32, int32
from opsnn.context import Context
from opsnn.elementwise import Job, Value, map_elements, run_jobs
from opsnn.lanes import Port, fetch, same
from opsnn.rearrange import clone, constant, contiguous
from opsnn.tensor import Shape, Tensor
from opsnn.tiling import ceil_div, share


def _flat(place: Value, plane_start: Value) -> Value:
    return place + plane_start


def route(ctx: Context, grad: Tensor, places: Tensor, shape: Shape, axes: int) -> Tensor:
    """A tensor of `shape`, whose last `axes` are the planes that `places` index."""
    ctx.require_arithmetic(grad.dtype)
    planes, size = math.prod(shape[:-axes]), math.prod(shape)
    if size >= 2**31:
        raise NotImplementedError("the gradient of max pooling over more elements than int32 can index")
    if not size:
        return ctx.empty(grad.dtype, shape)
    starts = Tensor(
        ctx.table(np.arange(0, size, size // planes, dtype=np.int32)), (*shape[:-axes], *[1] * axes)
    )
    ((flat,),) = run_jobs(ctx, [Job(_flat, [places, starts], [int32], operands=int32)])
    sums = clone(ctx, constant(ctx, 0, float32).expand(*shape))
    cores = ctx.cores(grad.size, 8 * grad.size)
    tile = min(
        ctx.tile(Port.bytes_each(grad.dtype, ctx.slots) + 8 + ctx.slots * npu.BLOCK),
        ceil_div(grad.size, cores),
    )
    ctx.launch(_kernel, cores, sums.gm, contiguous(ctx, grad), flat.gm, tile, ctx.slots)
    return sums if grad.dtype is float32 else map_elements(ctx, same, [sums], grad.dtype)


def _kernel(sums: GlobalTensor, grad: Tensor, places: GlobalTensor, tile: int, slots: int) -> None:
    incoming = Port(grad.dtype, tile, slots, False, outgoing=False)
    outgoing = npu.TQue(npu.VECOUT, float32, tile * float32.per_block, slots)
    values, indices = npu.local(float32, tile), npu.TQue(npu.VECIN, int32, tile, 1)
    npu.set_atomic(Atomic.ADD)
    for number in share(ceil_div(grad.size, tile)):
        start, count = number * tile, min(tile, grad.size - number * tile)
        incoming.load(values, grad.gm[start:], 1, count)
        index = fetch(indices, places[start:], count)
        blocks = outgoing.alloc_tensor()
        npu.brcb(blocks, values, count)
        outgoing.enque(blocks)
        blocks = outgoing.deque()
        npu.data_copy_indexed(sums, blocks, index, 1, count)
        outgoing.free_tensor(blocks)
        indices.free_tensor(index)
    npu.set_atomic(Atomic.NONE)
