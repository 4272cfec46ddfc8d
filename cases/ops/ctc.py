"""Connectionist temporal classification (Graves et al., 2006)."""

from typing import Literal

import numpy as np

from cases.defining.draw import Call, Draw
from cases.defining.registry import operator
from cases.dtypes import Array
from cases.errors import NotCoveredError, require
from cases.ops.gather import in_range, require_indices
from cases.references import maths, sums
from cases.references.approx import Approx
from cases.shapes import Output
from cases.tensor import Tensor

_LONGEST_DRAWN = 12  # time steps


def _draw(d: Draw) -> Call:
    steps = d.integer(1, _LONGEST_DRAWN)
    batch, classes = (max(n, 1) for n in d.shape(2, 2, most=max(d.most // steps, 1)))
    batch, longest = min(batch, 40), d.integer(1, steps)
    target_lengths = [d.integer(0, longest) for _ in range(batch)]
    shape = (batch, longest) if d.chance(0.7) else (sum(target_lengths),)
    return d.call(
        d.tensor((steps, batch, classes + 1), usual=(-8, 0), within=(-100, 0)),
        d.plain(shape, d.choice(("int64", "int32")), (1, classes)),
        input_lengths=[d.integer(1 + steps // 2, steps) for _ in range(batch)],
        target_lengths=target_lengths,
    )


def _output(
    log_probs: Tensor,
    targets: Tensor,
    *,
    input_lengths: list[int],
    target_lengths: list[int],
    blank: int,
    reduction: str,
    **_: bool,
) -> Output:
    require_indices(targets)
    if log_probs.ndim == 2:
        raise NotCoveredError("ctc_loss without a batch")
    require(log_probs.ndim == 3 and log_probs.size, "log_probs must be [time, batch, classes], and not empty")
    steps, batch, classes = log_probs.shape
    require(len(input_lengths) == len(target_lengths) == batch, "there must be two lengths for each sample")
    require(0 <= blank < classes, "blank must be a class")
    require(
        min(input_lengths + target_lengths) >= 0 and max(input_lengths) <= steps, "a length is out of range"
    )
    padded = targets.ndim == 2 and targets.shape[0] == batch and targets.shape[1] >= max(target_lengths)
    require(padded or targets.shape == (sum(target_lengths),), "targets must hold the labels of every sample")
    return Output(log_probs.dtype, (batch,) if reduction == "none" else ())


def _log_sum(terms: Array, errors: Array, ulp: float) -> tuple[Array, Array]:
    """logsumexp over the first axis. Each term passes its error on by its share of the sum."""
    total = np.logaddexp.reduce(terms)
    reached = np.isfinite(total)
    shares = np.exp(terms - np.where(reached, total, 0))
    return total, np.where(reached, (shares * errors).sum(0) + ulp * (np.abs(total) + 8), 0)


def _log_likelihood(log_probs: Array, labels: Array, blank: int, ulp: float) -> tuple[float, float]:
    """Of one sample, with its error: the forward pass over the labels with blanks around each."""
    states = np.full(2 * len(labels) + 1, blank)
    states[1::2] = labels
    may_skip = np.ones(len(states), bool)
    may_skip[2:] = states[2:] != states[:-2]
    # Two states that are never reached stand in front. The start acts as the first blank.
    alpha, error = np.full(len(states) + 2, -np.inf), np.zeros(len(states) + 2)
    alpha[2] = 0
    for emitted in log_probs[:, states]:
        terms = np.stack([alpha[2:], alpha[1:-1], np.where(may_skip, alpha[:-2], -np.inf)])
        total, carried = _log_sum(terms, np.stack([error[2:], error[1:-1], error[:-2]]), ulp)
        alpha[2:] = total + emitted
        error[2:] = np.where(np.isfinite(alpha[2:]), carried + ulp * np.abs(alpha[2:]), 0)
    total, carried = _log_sum(alpha[-2:], error[-2:], ulp)
    return float(total), float(carried)


@operator(
    "loss",
    dtypes=("float32", "float64"),
    outputs=_output,
    draw=_draw,
    without=("special",),
    work=lambda log_probs, _, target_lengths, **__: 2 * log_probs.shape[0] * sum(target_lengths),
)
def ctc_loss(
    log_probs: Approx,
    targets: Approx,
    *,
    input_lengths: list[int],
    target_lengths: list[int],
    blank: int = 0,
    reduction: Literal["none", "mean", "sum"] = "mean",
    zero_infinity: bool = False,
) -> Approx:
    """Minus the log-probability of all the alignments of each sample's labels"""
    rows = targets.value if targets.ndim == 2 else np.split(targets.value, np.cumsum(target_lengths)[:-1])
    samples = []
    for at, (row, steps, count) in enumerate(zip(rows, input_lengths, target_lengths, strict=False)):
        labels = in_range(targets.like(row[:count]), log_probs.shape[2])
        samples.append(_log_likelihood(log_probs.value[:steps, at], labels, blank, log_probs.precision.ulp))
    likelihoods, errors = np.array(samples).T
    unsure = ~(log_probs.value < np.inf).all(
        (0, 2)
    )  # Whether a NaN reaches the end depends on the order of work.
    loss = log_probs.like(-likelihoods, errors).undefined(unsure)
    if zero_infinity:
        loss = maths.where(loss.like(np.isneginf(likelihoods) & ~unsure), 0.0, loss)
    if reduction == "mean":
        return sums.mean(loss / np.maximum(target_lengths, 1))
    return loss if reduction == "none" else sums.total(loss)
