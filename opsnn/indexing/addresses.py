"""From the user's indices to int32 row numbers, with a check that each is in range."""

from collections.abc import Sequence

import numpy as np

from npu import int32, int64
from opsnn.checks import require, require_dtype
from opsnn.context import Context
from opsnn.elementwise import Job, Value, run_jobs, where
from opsnn.rowwise import reduce_rows, smallest
from opsnn.tensor import Tensor

MOST_ROWS = 2**31 - 1


def offsets(ctx: Context, shape: Sequence[int], strides: Sequence[int], trailing: int = 0) -> Tensor:
    """The offset of each element of a grid, with `trailing` more axes of one for broadcasting."""
    table = np.zeros((), np.int64)
    for extent, stride in zip(shape, strides, strict=True):
        table = np.add.outer(table, np.arange(extent) * stride)
    if table.max(initial=0) > MOST_ROWS:
        raise NotImplementedError("indexing a tensor of more than 2^31 rows")
    return Tensor(ctx.table(table.astype(np.int32).ravel()), [*shape, *[1] * trailing])


def _row(
    index: Value, base: Value | None, within: Value | None, *, extent: int, stride: int, from_end: bool
) -> Value:
    """-1 for an index that is out of range, here or in the `base` that an earlier step gave."""
    if from_end:
        index = where(index < 0, index + extent, index)
    row, legal = index * stride, (index >= 0) & (index < extent)
    if base is not None:
        row, legal = row + base, legal & (base >= 0)
    return where(legal, row if within is None else row + within, -1)


def locate(
    ctx: Context,
    index: Tensor,
    extent: int,
    stride: int = 1,
    base: Tensor | None = None,
    within: Tensor | None = None,
    *,
    from_end: bool = False,
    name: str = "index",
) -> Tensor:
    """`base + index * stride + within`, broadcast. Negative indices count `from_end`, or are refused."""
    require_dtype(index, name, [int32, int64])
    if extent * stride > MOST_ROWS:
        raise NotImplementedError("indexing a tensor of more than 2^31 rows")
    attrs = {"extent": extent, "stride": stride, "from_end": from_end}
    [[rows]] = run_jobs(ctx, [Job(_row, [index, base, within], [int32], attrs, int32)])
    if rows.size:
        least = reduce_rows(ctx, smallest, [rows.reshape(rows.size)], [0], int32, False)
        # Timing needs no values, and no verdict on them.
        legal = not ctx.device.values or ctx.read(least) >= 0
        require(legal, f"{name} holds a value that is out of range for an axis of {extent}")
    return rows
