"""Selections and scatters that a mask steers. A scatter gathers from the old and new elements, joined."""

from npu import bool_, float32, int32, uint8
from opsnn.checks import broadcast, require, require_dtype
from opsnn.context import Context
from opsnn.elementwise import Value, map_elements, same, where
from opsnn.indexing import gather_rows, offsets
from opsnn.ops.counting import last_count, nonzero
from opsnn.ops.cumsum import cumsum
from opsnn.ops.gathers import take
from opsnn.ops.scatters import scatter_at_offsets
from opsnn.ops.shapes import stack
from opsnn.rearrange import contiguous, joined
from opsnn.registry import operator
from opsnn.tensor import Tensor


def _old_or_new(mask: Value, old: Value, new: Value, *, first_new: int) -> Value:
    return where(mask != 0, new.to(int32) + first_new, old)


@operator()
def masked_scatter(ctx: Context, x: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    require_dtype(mask, "mask", [bool_])
    require_dtype(source, "source", [x.dtype])
    shape = broadcast(x.shape, mask.shape)
    x = contiguous(ctx, x.expand(*shape))
    flags = map_elements(ctx, same, [mask.expand(*shape)], float32).reshape(x.size)
    counts = cumsum(ctx, flags, dim=0)
    needed = last_count(ctx, counts)
    require(
        needed <= source.size, f"source must have the {needed} elements that the mask sets, and is {source}"
    )
    if not needed:
        return x
    table = joined(ctx, [x.reshape(x.size), source.reshape(source.size).narrow(0, 0, needed)], 0)
    places = map_elements(
        ctx, _old_or_new, [flags, offsets(ctx, [x.size], [1]), counts], int32, first_new=x.size - 1
    )
    return gather_rows(ctx, table, places, shape)


@operator(strided=True)
def masked_select(ctx: Context, x: Tensor, mask: Tensor) -> Tensor:
    require_dtype(mask, "mask", [bool_])
    shape = broadcast(x.shape, mask.shape)
    x, mask = (contiguous(ctx, each.expand(*shape)) for each in (x, mask))
    places = nonzero(ctx, mask.reshape(mask.size))
    return take(ctx, x, places.reshape(places.size))


@operator(strided=True)
def scatter_list(
    ctx: Context,
    tensors: list[Tensor],
    starts: Tensor,
    updates: Tensor,
    mask: Tensor | None = None,
    *,
    dim: int,
) -> list[Tensor]:
    require(len({x.dtype for x in tensors}) == 1, "tensors must be one or more, all of one dtype")
    old, count = stack(ctx, tensors), len(tensors)
    new = scatter_at_offsets(ctx, old, starts, updates, dim=dim)
    if mask:
        require(
            mask.dtype is uint8 and mask.shape == (count,),
            f"mask must hold a uint8 for each tensor, not {mask}",
        )
        numbers = offsets(ctx, [count], [1])
        rows = map_elements(ctx, _old_or_new, [mask, numbers, numbers], int32, first_new=count)
        new = gather_rows(ctx, joined(ctx, [old, new], 0), rows, old.shape)
    return [new.narrow(0, at if new.size else 0, 1).reshape(*old.shape[1:]) for at in range(count)]
