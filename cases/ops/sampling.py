"""Filtering the logits that a language model samples from."""

import math
from functools import partial

import numpy as np

from cases.defining.draw import Call, Draw
from cases.defining.registry import operator
from cases.dtypes import CHIP_FLOATS, Array
from cases.errors import NotCoveredError, require
from cases.ops.softmax import softmax
from cases.references import maths, sums
from cases.references.approx import Approx
from cases.shapes import Output, same_dtype
from cases.target import AnyOf
from cases.tensor import Tensor


def _draw(d: Draw) -> Call:
    rows, length = d.shape(2, 2)
    p, k = d.plain((rows,), within=(0.05, 0.95)), d.plain((rows,), "int32", (1, max(length, 1)))
    return d.call(d.tensor((rows, length)), d.optional(p), d.optional(k))


def _output(logits: Tensor, p: Tensor | None, k: Tensor | None) -> Output:
    require(logits.ndim == 2 and logits.shape[1], "logits must be a matrix whose rows have elements")
    require(
        all(each.shape == logits.shape[:1] for each in (p, k) if each),
        "p and k must have a value for each row",
    )
    require(k is None or k.dtype == "int32", "k must be int32")
    return Output(same_dtype(logits, p), logits.shape)


@operator(
    "activation",
    dtypes=CHIP_FLOATS,
    outputs=_output,
    draw=_draw,
    without=("special", "tiny", "limits"),
    nonfinite={"logits": (-np.inf,), "p": (np.inf, -np.inf)},
)
def apply_top_k_top_p(logits: Approx, p: Approx | None = None, k: Approx | None = None) -> AnyOf:
    """-inf below each row's k-th largest, and then for the smallest whose probabilities add up to 1 - p"""
    if not (logits.is_exact and (logits.value < np.inf).all()):
        raise NotCoveredError("logits that are subnormal, NaN or +Inf")
    length, order = logits.shape[1], np.argsort(logits.value, 1, kind="stable")
    rising = np.take_along_axis(logits.value, order, 1)
    if k is not None:
        require(((k.value >= 1) & (k.value <= length)).all(), "k must lie between 1 and the length of a row")
        rising = np.where(rising < np.take_along_axis(rising, length - k.value[:, None], 1), -np.inf, rising)
    dropped, unsure = np.zeros((2, *logits.shape), bool)
    if p is not None:
        running = sums.linear(lambda array: array.cumsum(1), softmax(logits.like(rising), dim=1), length)
        is_tail = running <= 1 - p[:, None]
        dropped[:, :-1], unsure[:, :-1] = is_tail.value[:, :-1], is_tail.errors[:, :-1] != 0
    kept, dropped, unsure = (
        np.take_along_axis(each, np.argsort(order, 1), 1) for each in (rising, dropped, unsure)
    )
    expected = np.where(dropped, -np.inf, kept)

    def accepts(actual: Array) -> Array:
        got = actual.reshape(logits.shape).astype(np.float64)
        right: Array = (got == expected) | (unsure & ((got == kept) | (got == -np.inf)))
        return right

    return AnyOf(logits.like(expected), accepts)


def _draw_sample(d: Draw) -> Call:
    rows, length = d.shape(2, 2)
    is_logits = d.chance(0.7)
    logits = (
        d.tensor((rows, length)) if is_logits else d.plain((rows, length), within=(0, 2 / max(length, 2)))
    )
    k = d.plain((rows,), "int32", (-1, d.choice((3, length + 1))))
    p, min_p = (d.plain((rows,), within=(-0.1, 1.1)) for _ in range(2))
    q = d.plain((rows, length), "float32", (0.01, 5))
    return d.call(logits, k, p, d.optional(q), d.optional(min_p), input_is_logits=is_logits)


def _sample_outputs(
    logits: Tensor, k: Tensor, p: Tensor, q: Tensor | None, min_p: Tensor | None, **attrs: float
) -> list[Output]:
    _output(logits, p, k)
    _output(logits, min_p, None)
    require(q is None or (q.dtype, q.shape) == ("float32", logits.shape), "q must be float32 like logits")
    survivors = [Output("int64", logits.shape), Output("float32", logits.shape)]
    return [Output("int64", logits.shape[:1]), survivors[1], *survivors * bool(attrs["return_survivors"])]


@operator(
    "activation",
    dtypes=CHIP_FLOATS,
    outputs=_sample_outputs,
    draw=_draw_sample,
    without=("special", "tiny", "limits"),
    choices={"most_k": (1024, 2, 8), "eps": (1e-8, 0.5)},
)
def top_k_top_p_sample(
    logits: Approx,
    k: Approx,
    p: Approx,
    q: Approx | None = None,
    min_p: Approx | None = None,
    *,
    eps: float = 1e-8,
    most_k: int = 1024,
    input_is_logits: bool = True,
    return_survivors: bool = False,
) -> list[Approx | AnyOf]:
    """The token of the largest probability / q among those that top-k, top-p and min-p leave, and those

    With `return_survivors` also their tokens and probabilities, the likeliest first, and then zeros.
    """
    if not (logits.is_exact and all(x.is_finite for x in (logits, p, q, min_p) if x is not None)):
        raise NotCoveredError("inputs that are subnormal or not finite")
    length, order = logits.shape[1], np.argsort(-logits.value, 1, kind="stable")
    in_order = partial(np.take_along_axis, indices=order, axis=1)
    by_token = partial(np.take_along_axis, indices=np.argsort(order, 1), axis=1)
    rank, counts, filler = np.arange(length), k.value[:, None], -math.inf if input_is_logits else 0.0
    kept = logits.like((rank < counts) | (counts < 1) | (counts > most_k))
    falling = maths.where(kept, logits.moved(in_order), filler)
    probabilities = softmax(falling, dim=1) if input_is_logits else falling
    before = sums.linear(lambda array: array.cumsum(1), probabilities, length) - probabilities
    passes = maths.where(p[:, None] < 1, before < p[:, None], True) > 0
    if min_p is not None:
        least = min_p[:, None]
        is_likely = (probabilities >= probabilities[:, :1] * least) & (least < 1)
        passes &= maths.where(least > 0, is_likely, True) > 0
    kept = maths.where(logits.like(rank == 0), True, maths.where(kept, passes, False)) > 0
    scores = probabilities if q is None else probabilities / (abs(q.moved(in_order)) + eps)
    unsure = kept.errors != 0
    surely_reached = np.where(kept.value & ~unsure, scores.value - scores.errors, -np.inf).max(
        1, keepdims=True
    )
    may_win = by_token((kept.value | unsure) & ~(scores.value + scores.errors < surely_reached))
    winner = by_token(np.where(kept.value, scores.value, -np.inf)).argmax(1)
    filtered, unsure = np.where(by_token(kept.value), logits.value, filler), by_token(unsure)

    def is_winner(actual: Array) -> Array:
        right: Array = (may_win & (rank == actual[:, None])).any(1)
        return right

    def is_filtered(actual: Array) -> Array:
        got = actual.reshape(logits.shape).astype(np.float64)
        right: Array = (got == filtered) | (unsure & ((got == logits.value) | (got == filler)))
        return right

    choices = AnyOf(logits.like(winner), is_winner), AnyOf(logits.like(filtered), is_filtered)
    survivors = maths.where(kept, logits.like(order), 0), maths.where(kept, probabilities, 0.0)
    return [*choices, *survivors * return_survivors]
