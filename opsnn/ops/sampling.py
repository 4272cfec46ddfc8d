"""Filtering the logits that a language model samples from: sort each row, mask it, and scatter it back."""

import math

from npu import float32, int32, int64
from opsnn.checks import require, require_dtype
from opsnn.context import Context
from opsnn.dtypes import FLOATS
from opsnn.elementwise import Value, map_elements, run_job, same, where
from opsnn.elementwise.conversions import INDEX
from opsnn.indexing import offsets
from opsnn.ops.cumsum import cumsum
from opsnn.ops.gathers import gather
from opsnn.ops.reductions import argmax
from opsnn.ops.scatters import scatter
from opsnn.ops.softmax import softmax
from opsnn.ops.sorting import sort
from opsnn.registry import operator
from opsnn.tensor import Shape, Tensor


def _from_end(k: Value, *, length: int) -> Value:
    return length - k


def _at_least(x: Value, least: Value | None) -> Value:
    return x if least is None else where(x < least, -math.inf, x)


def _without_tail(x: Value, running: Value, p: Value, place: Value, *, last: int) -> Value:
    return where((running <= 1 - p) & (place != last), -math.inf, x)


def _checked_shape(logits: Tensor, k: Tensor | None, **shares: Tensor | None) -> Shape:
    require_dtype(logits, "logits", FLOATS)
    require(
        logits.ndim == 2 and logits.shape[1],
        f"logits must be a matrix whose rows have elements, not {logits}",
    )
    for name, given in (shares | {"k": k}).items():
        dtype = int32 if name == "k" else logits.dtype
        require(
            not given or (given.dtype, given.shape) == (dtype, logits.shape[:1]),
            f"{name} must hold a {dtype} for each row",
        )
    return logits.shape


@operator()
def apply_top_k_top_p(
    ctx: Context, logits: Tensor, p: Tensor | None = None, k: Tensor | None = None
) -> Tensor:
    rows, length = _checked_shape(logits, k, p=p)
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


def _in_top_k(rank: Value, k: Value, most_k: int) -> Value:
    return (rank < k) | (k < 1) | (k > most_k)


def _top_k(x: Value, rank: Value, k: Value, *, most_k: int, filler: float) -> Value:
    return where(_in_top_k(rank, k, most_k), x, filler)


def _survivors(
    x: Value,
    rank: Value,
    k: Value,
    probability: Value,
    running: Value,
    top: Value,
    p: Value,
    q: Value | None,
    min_p: Value | None,
    *,
    eps: float,
    most_k: int,
    filler: float,
) -> list[Value]:
    """Each token's score, and its filtered logit."""
    kept = _in_top_k(rank, k, most_k) & ((p >= 1) | (running - probability < p))
    if min_p is not None:
        kept &= (min_p <= 0) | ((min_p < 1) & (probability >= top * min_p))
    kept |= rank == 0
    score = probability if q is None else probability / (abs(q) + eps)
    return [where(kept, score, -math.inf), where(kept, x, filler)]


def _if_scored(score: Value, x: Value) -> Value:
    return where(score == -math.inf, 0, x)


@operator()
def top_k_top_p_sample(
    ctx: Context,
    logits: Tensor,
    k: Tensor,
    p: Tensor,
    q: Tensor | None = None,
    min_p: Tensor | None = None,
    *,
    eps: float = 1e-8,
    most_k: int = 1024,
    input_is_logits: bool = True,
    return_survivors: bool = False,
) -> list[Tensor]:
    rows, length = _checked_shape(logits, k, p=p, min_p=min_p)
    require(not q or (q.dtype, q.shape) == (float32, logits.shape), f"q must be float32 like logits, not {q}")
    falling, order = sort(ctx, map_elements(ctx, same, [logits], float32), descending=True, stable=True)
    ranked = [falling, offsets(ctx, [length], [1]), k.reshape(rows, 1)]
    attrs = {"most_k": most_k, "filler": -math.inf if input_is_logits else 0.0}
    kept = map_elements(ctx, _top_k, ranked, float32, **attrs)
    probabilities = softmax(ctx, kept, dim=1) if input_is_logits else kept
    shares = [probabilities, cumsum(ctx, probabilities, dim=1), probabilities.narrow(1, 0, 1)]
    options = [p.reshape(rows, 1), q and gather(ctx, q, order, dim=1), min_p and min_p.reshape(rows, 1)]
    scores, filtered = run_job(
        ctx, _survivors, ranked + shares + options, [float32] * 2, attrs | {"eps": eps}
    )
    token = gather(ctx, order, argmax(ctx, scores, dim=1, keepdim=True), dim=1)
    results = [token.reshape(rows), scatter(ctx, filtered, order, filtered, dim=1)]
    if return_survivors:
        [places] = run_job(ctx, same, [order], [int32], operands=INDEX)
        tokens = map_elements(ctx, _if_scored, [scores, places], int64)
        results += [tokens, map_elements(ctx, _if_scored, [scores, probabilities], float32)]
    return results
