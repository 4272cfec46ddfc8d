"""A scatter that combines the elements which meet in one place.

The chip has no atomic product, so the elements are sorted by place, and neighbours combine by doubling.
"""

from typing import Literal

from npu import float32, int32, int64
from opsnn.checks import require_dtype
from opsnn.context import Context
from opsnn.dtypes import FLOATS, NUMBERS
from opsnn.elementwise import Formula, Value, map_elements, maximum, minimum, same, times, where
from opsnn.indexing import add_rows, gather_rows, put_rows
from opsnn.ops.gathers import take
from opsnn.ops.scatters import element_rows
from opsnn.ops.sorting import sort
from opsnn.rearrange import clone, constant, contiguous, joined
from opsnn.registry import operator
from opsnn.tensor import Tensor

_COMBINE: dict[str, Formula] = {"prod": times, "amax": maximum, "amin": minimum}


def _with_earlier(own: Value, earlier: Value, place: Value, its_place: Value, *, reduce: str) -> Value:
    return where(place == its_place, _COMBINE[reduce](own, earlier), own)


def _combined(ctx: Context, x: Tensor, rows: Tensor, source: Tensor, reduce: str, with_x: bool) -> Tensor:
    count, working = rows.size, float32 if x.dtype.is_float else int64 if x.dtype is int64 else int32
    places, order = sort(ctx, contiguous(ctx, rows).reshape(count))
    values = map_elements(ctx, same, [take(ctx, contiguous(ctx, source), order)], working)
    shift = 1
    while shift < count:
        pairs = [each.narrow(0, first, count - shift) for each in (values, places) for first in (shift, 0)]
        later = map_elements(ctx, _with_earlier, pairs, working, reduce=reduce)
        values, shift = joined(ctx, [values.narrow(0, 0, shift), later], 0), 2 * shift
    own = [gather_rows(ctx, x, places, (count,))] if with_x else []
    results = map_elements(ctx, _COMBINE[reduce] if with_x else same, [values, *own], x.dtype)
    return put_rows(ctx, clone(ctx, x), places, results)  # The last of a place has them all.


def _averaged(total: Value, hits: Value, *, own: int) -> Value:
    return total / maximum(hits + own, 1)


@operator()
def scatter_reduce(
    ctx: Context,
    x: Tensor,
    index: Tensor,
    src: Tensor,
    *,
    dim: int,
    reduce: Literal["sum", "prod", "mean", "amax", "amin"],
    include_self: bool = True,
) -> Tensor:
    require_dtype(x, "x", FLOATS if reduce == "mean" else NUMBERS)
    rows, source, _ = element_rows(ctx, x, index, src, dim)
    if not rows.size:
        return x
    if reduce in _COMBINE:
        return _combined(ctx, x, rows, source, reduce, include_self)
    if not include_self:
        x = put_rows(ctx, clone(ctx, x), rows, constant(ctx, 0, x.dtype).expand(*source.shape))
    if reduce == "sum":
        return add_rows(ctx, x, rows, source)
    zeros, ones = constant(ctx, 0, float32).expand(*x.shape), constant(ctx, 1, float32).expand(*source.shape)
    total = add_rows(ctx, map_elements(ctx, same, [x], float32), rows, source)
    return map_elements(
        ctx, _averaged, [total, add_rows(ctx, zeros, rows, ones)], x.dtype, own=int(include_self)
    )
