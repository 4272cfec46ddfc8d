"""Filtering the logits that a language model samples from."""

import numpy as np

from cases.defining.draw import Call, Draw
from cases.defining.registry import operator
from cases.dtypes import CHIP_FLOATS, Array
from cases.errors import NotCoveredError, require
from cases.ops.softmax import softmax
from cases.references import sums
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
    "activation", dtypes=CHIP_FLOATS, outputs=_output, draw=_draw, without=("special", "tiny", "limits")
)
def apply_top_k_top_p(logits: Approx, p: Approx | None = None, k: Approx | None = None) -> AnyOf:
    """-inf below each row's k-th largest, and then for the smallest whose probabilities add up to 1 - p"""
    if not (logits.is_exact and logits.is_finite):
        raise NotCoveredError("logits that are subnormal or not finite")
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
