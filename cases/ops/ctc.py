"""Connectionist temporal classification (Graves et al., 2006)."""

from collections.abc import Iterable, Iterator
from typing import Any, Literal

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
    blank = d.choice((0, 0, classes))
    return d.call(
        d.tensor((steps, batch, classes + 1), usual=(-8, 0), within=(-100, 0)),
        d.plain(shape, d.choice(("int64", "int32")), (0, classes - 1) if blank else (1, classes)),
        input_lengths=[d.integer(1 + steps // 2, steps) for _ in range(batch)],
        target_lengths=target_lengths,
        blank=blank,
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


def _state_count(log_probs: Tensor, target_lengths: list[int]) -> int:
    """Over all steps, with every sample padded to the longest."""
    return log_probs.shape[0] * len(target_lengths) * (2 * max(target_lengths) + 1)


def _log_sum(terms: Array, errors: Array, ulp: float) -> tuple[Array, Array]:
    """logsumexp over the first axis. Each term passes its error on by its share of the sum."""
    total = np.logaddexp.reduce(terms)
    reached = np.isfinite(total)
    shares = np.exp(terms - np.where(reached, total, 0))
    return total, np.where(reached, (shares * errors).sum(0) + ulp * (np.abs(total) + 8), 0)


def _states(labels: Array, blank: int) -> Array:
    """The labels with blanks around each."""
    states = np.full(2 * len(labels) + 1, blank)
    states[1::2] = labels
    return states


def _forward(emissions: Iterable[Array], states: Array, ulp: float) -> Iterator[tuple[Array, Array]]:
    """The log-probability of being in each state, and its error: at the start and after each step.

    `emissions` has each step's log-probabilities of the states. Samples may lie along a second axis.
    Two states that are never reached stand in front. The start acts as the first blank.
    """
    may_skip = np.ones(states.shape, bool)
    may_skip[2:] = states[2:] != states[:-2]
    error = np.zeros((len(states) + 2, *states.shape[1:]))
    alpha = error - np.inf
    alpha[2] = 0
    yield alpha, error
    for emitted in emissions:
        terms = np.stack([alpha[2:], alpha[1:-1], np.where(may_skip, alpha[:-2], -np.inf)])
        total, carried = _log_sum(terms, np.stack([error[2:], error[1:-1], error[:-2]]), ulp)
        alpha = np.concatenate([alpha[:2], total + emitted])
        error = np.where(np.isfinite(alpha), np.concatenate([error[:2], carried]) + ulp * np.abs(alpha), 0)
        yield alpha, error


def _log_likelihood(alpha: Array, error: Array, ulp: float) -> tuple[Array, Array]:
    return _log_sum(alpha[-2:], error[-2:], ulp)


def _samples(
    log_probs: Approx, targets: Approx, input_lengths: list[int], target_lengths: list[int], blank: int
) -> Iterator[tuple[Array, Array]]:
    """The log-probabilities and the states of each."""
    rows = targets.value if targets.ndim == 2 else np.split(targets.value, np.cumsum(target_lengths)[:-1])
    every = np.asarray(log_probs.value)
    for at, (row, steps, count) in enumerate(zip(rows, input_lengths, target_lengths, strict=False)):
        labels = in_range(targets.like(row[:count]), log_probs.shape[2])
        yield every[:steps, at], _states(labels, blank)


def _log_likelihoods(log_probs: Approx, states: list[Array], steps: Array) -> tuple[Array, Array]:
    """Samples with about as many states go together. Padding follows their states, so it reaches none."""
    every, ulp, counts = (
        np.asarray(log_probs.value),
        log_probs.precision.ulp,
        np.array(list(map(len, states))),
    )
    last_alphas, last_errors = np.empty((2, 2, len(states)))
    for size in np.unique(sizes := np.frexp(counts)[1]):
        [group] = np.nonzero(sizes == size)
        padded = np.stack([np.resize(states[at], counts[group].max()) for at in group], 1)
        emissions = (row[group, padded] for row in every[: steps[group].max()])
        for step, (alpha, error) in enumerate(_forward(emissions, padded, ulp)):
            [ended] = np.nonzero(steps[group] == step)
            last = counts[group[ended]] + np.arange(2)[:, None], ended
            last_alphas[:, group[ended]], last_errors[:, group[ended]] = alpha[last], error[last]
    return _log_likelihood(last_alphas, last_errors, ulp)


@operator(
    "loss",
    outputs=_output,
    draw=_draw,
    without=("special",),
    nonfinite={"log_probs": (-np.inf,)},
    work=lambda log_probs, _, target_lengths, **__: 4 * _state_count(log_probs, target_lengths),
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
    states = [own for _, own in _samples(log_probs, targets, input_lengths, target_lengths, blank)]
    likelihoods, errors = _log_likelihoods(log_probs, states, np.array(input_lengths))
    unsure = ~(log_probs.value < np.inf).all(
        (0, 2)
    )  # Whether a NaN reaches the end depends on the order of work.
    loss = log_probs.like(-likelihoods, errors).undefined(unsure)
    if zero_infinity:
        loss = maths.where(loss.like(np.isneginf(likelihoods) & ~unsure), 0.0, loss)
    if reduction == "mean":
        return sums.mean(loss / np.maximum(target_lengths, 1))
    return loss if reduction == "none" else sums.total(loss)


def _draw_backward(d: Draw) -> Call:
    (log_probs, targets), attrs = _draw(d)
    assert isinstance(log_probs, Tensor)
    # With too few steps for its labels, a sample has no gradient.
    attrs["input_lengths"] = [
        min(max(steps, 2 * count), log_probs.shape[0])
        for steps, count in zip(attrs["input_lengths"], attrs["target_lengths"], strict=True)
    ]
    return d.call(d.plain(log_probs.shape[1:2]), log_probs, targets, **attrs)


def _backward_output(grad: Tensor, log_probs: Tensor, targets: Tensor, **attrs: Any) -> Output:
    losses = _output(log_probs, targets, reduction="none", **attrs)
    require((grad.dtype, grad.shape) == losses[:2], "grad must be like the loss of each sample")
    return Output(log_probs.dtype, log_probs.shape)


def _occupancy(like: Approx, log_probs: Array, states: Array) -> Approx | None:
    """For each step and class, the share of the alignments that emit it. None if there is no alignment."""
    ulp = like.precision.ulp
    alpha, alpha_error = map(np.array, zip(*_forward(log_probs[:, states], states, ulp), strict=True))
    likelihood, error = _log_likelihood(alpha[-1], alpha_error[-1], ulp)
    if likelihood == -np.inf:
        return None
    beta, beta_error = map(
        np.array, zip(*_forward(log_probs[::-1, states[::-1]], states[::-1], ulp), strict=True)
    )
    both = like.like(alpha[1:, 2:], alpha_error[1:, 2:]) + like.like(beta, beta_error)[:0:-1, :1:-1]
    # The states of one class may be added up in log space, where each addition rounds at this size.
    both = both.give_or_take(both.magnitude * (ulp * np.sqrt(len(states))))
    shares = maths.exp(both - like.like(likelihood, error) - like.like(log_probs[:, states]))

    def by_class(array: Array) -> Array:
        result = np.zeros(log_probs.shape)
        np.add.at(result.T, states, array.T)
        return result

    return sums.linear(by_class, shares, len(states), exact=False)


@operator(
    "loss",
    data=1,
    outputs=_backward_output,
    draw=_draw_backward,
    without=("special",),
    nonfinite={"grad": (np.nan, np.inf, -np.inf)},
    work=lambda _, log_probs, __, target_lengths, **___: 16 * _state_count(log_probs, target_lengths),
)
def ctc_loss_backward(
    grad: Approx,
    log_probs: Approx,
    targets: Approx,
    *,
    input_lengths: list[int],
    target_lengths: list[int],
    blank: int = 0,
    zero_infinity: bool = False,
) -> Approx:
    """The gradient of each sample's ctc_loss, for the logits whose log_softmax is log_probs"""
    values, errors = np.zeros((2, *log_probs.shape))
    for at, (own, states) in enumerate(_samples(log_probs, targets, input_lengths, target_lengths, blank)):
        steps = len(own)
        is_defined = np.isfinite(own).all() and blank not in states[1::2]
        if is_defined and (occupancy := _occupancy(log_probs, own, states)) is not None:
            gradient = (maths.exp(log_probs[:steps, at]) - occupancy) * grad[at]
            values[:steps, at], errors[:steps, at] = gradient.value, gradient.errors
        elif not (is_defined and zero_infinity):
            errors[:steps, at] = np.nan
    return log_probs.like(values, errors)
