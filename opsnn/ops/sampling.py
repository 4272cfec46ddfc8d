"""Filtering the logits that a language model samples from: sort each row, mask it, and scatter it back."""

import math

from npu import float32, int32
from opsnn.checks import require, require_dtype
from opsnn.context import Context
from opsnn.dtypes import FLOATS
from opsnn.elementwise import Value, map_elements, where
from opsnn.indexing import offsets
from opsnn.ops.cumsum import cumsum
from opsnn.ops.gathers import gather
from opsnn.ops.scatters import scatter
from opsnn.ops.softmax import softmax
from opsnn.ops.sorting import sort
from opsnn.registry import operator
from opsnn.tensor import Tensor


def _from_end(k: Value, *, length: int) -> Value:
    return length - k


def _at_least(x: Value, least: Value | None) -> Value:
    return x if least is None else where(x < least, -math.inf, x)


def _without_tail(x: Value, running: Value, p: Value, place: Value, *, last: int) -> Value:
    return where((running <= 1 - p) & (place != last), -math.inf, x)


@operator()
def apply_top_k_top_p(
    ctx: Context, logits: Tensor, p: Tensor | None = None, k: Tensor | None = None
) -> Tensor:
    require_dtype(logits, "logits", FLOATS)
    require(
        logits.ndim == 2 and logits.shape[1],
        f"logits must be a matrix whose rows have elements, not {logits}",
    )
    rows, length = logits.shape
    for name, given, dtype in (("p", p, logits.dtype), ("k", k, int32)):
        require(
            not given or (given.dtype, given.shape) == (dtype, (rows,)),
            f"{name} must hold a {dtype} for each row",
        )
    rising, order = sort(ctx, logits, stable=True)
    kth = k and gather(
        ctx, rising, map_elements(ctx, _from_end, [k.reshape(rows, 1)], int32, length=length), dim=1
    )
    if not p:
        return map_elements(ctx, _at_least, [logits, kth], logits.dtype)
    kept = map_elements(ctx, _at_least, [rising, kth], float32)
    running = cumsum(ctx, softmax(ctx, kept, dim=1), dim=1)
    inputs = [kept, running, p.reshape(rows, 1), offsets(ctx, [length], [1])]
    return scatter(
        ctx, logits, order, map_elements(ctx, _without_tail, inputs, logits.dtype, last=length - 1), dim=1
    )
