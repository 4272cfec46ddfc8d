"""A language model's last linear layer, with the pieces of a cross entropy over its share of the words."""

from dataclasses import replace

import numpy as np

from cases.defining.draw import Call, Draw
from cases.defining.registry import operator
from cases.errors import require
from cases.ops.matmul import PRODUCTS_PER_ELEMENT, draw_factors
from cases.references import maths, sums
from cases.references.approx import Approx
from cases.shapes import Output, same_dtype
from cases.tensor import Shape, Tensor

_HALVES = ("float16", "bfloat16")
_INDICES = ("int32", "int64")


def _logits_shape(x: Tensor, weight: Tensor, target: Tensor) -> Shape:
    require(
        x.ndim == weight.ndim == 2 and x.shape[1] == weight.shape[1], "x and weight must be rows of one width"
    )
    require(weight.shape[0], "weight must have a row")
    require(
        target.shape == x.shape[:1] and target.dtype in _INDICES, "target must have an index for each row"
    )
    return x.shape[0], weight.shape[0]


def _work(x: Tensor, weight: Tensor) -> int:
    return x.shape[0] * (4 * weight.shape[0] + weight.size // PRODUCTS_PER_ELEMENT)


def _with_ignored_token(d: Draw, target: Tensor) -> Tensor:
    """It is no column's target."""
    return replace(target, include=(-100, *target.include)) if d.chance(0.2) else target


def draw_max_sum(d: Draw) -> Call:
    (rows, width), (_, words) = draw_factors(d, (2, 2))
    x, weight = (d.tensor((count, width), usual=(-1, 1), within=(-3, 3)) for count in (rows, words))
    start, target = d.choice((0, 0, 3)), d.indices((rows,), words + 5, d.choice(_INDICES))
    target = _with_ignored_token(d, target)
    return d.call(
        x, weight, target, vocab_start=start, vocab_end=start + d.choice((0, words // 2, words - 1))
    )


def max_sum_outputs(
    x: Tensor, weight: Tensor, target: Tensor, *, vocab_start: int, vocab_end: int, return_logits: bool
) -> list[Output]:
    shape = _logits_shape(x, weight, target)
    require(0 <= vocab_start <= vocab_end < vocab_start + shape[1], "weight must have a row for each word")
    logits = [Output(same_dtype(x, weight), shape)]
    dtypes = ("float32", "float32", "float32", "bool", target.dtype)
    return [Output(dtype, shape[:1]) for dtype in dtypes] + logits * return_logits


@operator(
    "matmul",
    dtypes=_HALVES,
    outputs=max_sum_outputs,
    draw=draw_max_sum,
    work=lambda x, weight, target, **_: _work(x, weight),
)
def fused_linear_online_max_sum(
    x: Approx,
    weight: Approx,
    target: Approx,
    *,
    vocab_start: int,
    vocab_end: int,
    return_logits: bool = False,
) -> list[Approx]:
    """Of x @ weight.T: row maxima, sums of exp, the targets' shifted logits; foreign and local targets"""
    logits = sums.matmul(x, weight.moved(np.transpose))
    largest = sums.largest(logits, 1, keepdims=True)
    shifted = logits - largest
    foreign = (target.value < vocab_start) | (target.value > vocab_end)
    local = np.where(foreign, 0, target.value - vocab_start)
    predicted = maths.where(x.like(foreign), 0.0, shifted[np.arange(len(local)), local])
    statistics = [largest[:, 0], sums.total(maths.exp(shifted), 1), predicted, x.like(foreign), x.like(local)]
    return statistics + [logits] * return_logits


def draw_backward(d: Draw) -> Call:
    (rows, width), (_, words) = draw_factors(d, (2, 2))
    grad, softmax = d.plain((rows,), "float32"), d.plain((rows, words), "float32", (0, 1))
    x, weight = (d.tensor((count, width)) for count in (rows, words))
    foreign, target = d.plain((rows,), "bool", (0, 1)), d.indices((rows,), words, d.choice(_INDICES))
    target = _with_ignored_token(d, target)
    return d.call(grad, x, weight, foreign, target, softmax)


def backward_outputs(
    grad: Tensor, x: Tensor, weight: Tensor, foreign: Tensor, target: Tensor, softmax: Tensor
) -> list[Output]:
    shape, dtype = _logits_shape(x, weight, target), same_dtype(x, weight)
    require((grad.dtype, grad.shape) == ("float32", shape[:1]), "grad must be float32, one for each row")
    require((foreign.dtype, foreign.shape) == ("bool", shape[:1]), "foreign must be bool, one for each row")
    require((softmax.dtype, softmax.shape) == ("float32", shape), "softmax must be float32, like the logits")
    return [Output(dtype, x.shape), Output(dtype, weight.shape)]


@operator(
    "matmul",
    dtypes=_HALVES,
    data=1,
    outputs=backward_outputs,
    draw=draw_backward,
    work=lambda grad, x, weight, *_: 2 * _work(x, weight),
)
def fused_linear_cross_entropy_backward(
    grad: Approx, x: Approx, weight: Approx, foreign: Approx, target: Approx, softmax: Approx
) -> list[Approx]:
    """The gradients of x and weight, from the softmax of x @ weight.T and the targets that are not foreign"""
    is_target = (np.arange(weight.shape[0]) == target.value[:, None]) & ~foreign.value[:, None]
    change = ((softmax - x.like(is_target)) * grad[:, None]).stored(x.dtype)
    return [sums.matmul(change, weight), sums.matmul(change.moved(np.transpose), x)]
