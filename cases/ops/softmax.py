"""Softmax and its relatives."""

from collections.abc import Sequence
from functools import partial

from cases.defining.draw import Call, Draw
from cases.defining.registry import operator
from cases.dtypes import promote_pair
from cases.errors import NotCoveredError, require
from cases.ops.vector_norm import Real
from cases.references import maths, sums
from cases.references.approx import Approx
from cases.shapes import Output, axes_of, axis_of, broadcast, same_dtype
from cases.tensor import Tensor

MASKED_LOGIT = -10000.0
SCALES = {"scale": (1.0, 1.0, 0.125, 0.3, 2.0)}


def along_axis_output(x: Tensor, *, dim: int, dtype: str | None = None) -> Output:
    axis_of(dim, x.ndim)
    if dtype and promote_pair(x.dtype, dtype) != dtype:
        raise NotCoveredError("the farm has no reference for a softmax that first narrows its input")
    return Output(dtype or x.dtype, x.shape)


def draw_widened(d: Draw) -> Call:
    x, wider = d.tensor(d.shape()), "float64" if d.dtype == "float32" else "float32"
    widens = d.chance(0.15) and d.dtype != "float64" and d.may_set("dtype")
    return d.call(x, dim=d.axis(x.ndim), **{"dtype": wider} if widens else {})


@operator("activation", outputs=along_axis_output, draw=draw_widened, extra_attrs=("dtype",))
def softmax(x: Approx, *, dim: int, dtype: Real | None = None) -> Approx:
    """exp(x) / sum(exp(x)) along an axis"""
    axes = axes_of(dim, x.ndim)
    powers = maths.exp(x - sums.largest(x, axes, keepdims=True))
    return powers / sums.total(powers, axes, keepdims=True)


def log_shares(x: Approx, axes: Sequence[int], picked: Approx | None = None) -> Approx:
    """log_softmax over the axes: of all of x, or only of some elements that were `picked` from it."""
    top = sums.largest(x, axes, keepdims=True)
    shifted = x - top
    total = sums.total(maths.exp(shifted), axes, keepdims=True)
    return (shifted if picked is None else picked - top) - maths.log(total)


@operator("activation", outputs=along_axis_output, draw=draw_widened)
def log_softmax(x: Approx, *, dim: int, dtype: Real | None = None) -> Approx:
    """x - log(sum(exp(x))) along an axis"""
    return log_shares(x, axes_of(dim, x.ndim))


def gradient_output(grad_output: Tensor, output: Tensor, *, dim: int) -> Output:
    require(grad_output.shape == output.shape, "grad_output and output must have one shape")
    same_dtype(grad_output, output)
    return along_axis_output(output, dim=dim)


def _draw_gradient(d: Draw, outputs_within: tuple[float, float]) -> Call:
    grad = d.tensor(d.shape())
    return d.call(grad, d.plain(grad.shape, within=outputs_within), dim=d.axis(grad.ndim))


@operator("activation", outputs=gradient_output, draw=lambda d: _draw_gradient(d, (0, 1)))
def softmax_backward(grad_output: Approx, output: Approx, *, dim: int) -> Approx:
    """The gradient of softmax, from its output"""
    return output * (grad_output - sums.total(grad_output * output, axes_of(dim, output.ndim), keepdims=True))


@operator("activation", outputs=gradient_output, draw=lambda d: _draw_gradient(d, (-8, 0)))
def log_softmax_backward(grad_output: Approx, output: Approx, *, dim: int) -> Approx:
    """The gradient of log_softmax, from its output"""
    return grad_output - maths.exp(output) * sums.total(grad_output, axes_of(dim, output.ndim), keepdims=True)


def _laid_over(x: Tensor, others: Sequence[Tensor | None], names: str) -> Output:
    require(x.ndim, "x must have a dimension")
    shapes = [other.shape for other in others if other is not None]
    require(broadcast(x.shape, *shapes) == x.shape, f"{names} must broadcast to the shape of x")
    return Output(x.dtype, x.shape)


_masked = partial(operator, "activation", choices=SCALES)


def _draw_mask(d: Draw, x: Tensor) -> Tensor:
    """A mask of attention scores is shared by batches and heads, and has every query and key."""
    return d.plain((*d.broadcastable(x.shape[:-2]), *x.shape[-2:]), "bool", (0, 1))


def draw_masked(d: Draw) -> Call:
    x = d.tensor(d.shape(min_rank=1))
    return d.call(x, _draw_mask(d, x))


def masked_output(x: Tensor, mask: Tensor, *, scale: float) -> Output:
    require(mask.dtype == "bool", "mask must be bool")
    return _laid_over(x, [mask], "mask")


@_masked(outputs=masked_output, draw=draw_masked, without=("huge", "limits"))
def scaled_masked_softmax(x: Approx, mask: Approx, *, scale: float = 1.0) -> Approx:
    """Softmax over the last axis of x * scale, with -10000 where the mask is set"""
    return softmax(maths.where(mask.broadcast_to(x.shape), MASKED_LOGIT, x * scale), dim=-1)


def draw_masked_gradient(d: Draw) -> Call:
    grad = d.tensor(d.shape(min_rank=1))
    return d.call(grad, d.plain(grad.shape, within=(0, 1)), _draw_mask(d, grad))


def masked_gradient_output(grad_output: Tensor, output: Tensor, mask: Tensor, *, scale: float) -> Output:
    gradient_output(grad_output, output, dim=-1)
    return masked_output(output, mask, scale=scale)


@_masked(outputs=masked_gradient_output, draw=draw_masked_gradient)
def scaled_masked_softmax_backward(
    grad_output: Approx, output: Approx, mask: Approx, *, scale: float = 1.0
) -> Approx:
    """The gradient of scaled_masked_softmax, from its output"""
    gradient = softmax_backward(grad_output, output, dim=-1) * scale
    return maths.where(mask.broadcast_to(output.shape), 0.0, gradient)


def draw_biased(d: Draw) -> Call:
    x = d.tensor(d.shape(min_rank=1))
    return d.call(x, d.optional(d.plain(d.broadcastable(x.shape))), d.plain(d.broadcastable(x.shape)))


def biased_output(x: Tensor, mask: Tensor | None, bias: Tensor, *, scale: float) -> Output:
    same_dtype(x, mask, bias)
    return _laid_over(x, [mask, bias], "mask and bias")


@_masked(outputs=biased_output, draw=draw_biased, without=("huge", "limits"))
def masked_softmax_with_rel_pos_bias(
    x: Approx, mask: Approx | None, bias: Approx, *, scale: float = 1.0
) -> Approx:
    """Softmax over the last axis of x * scale + mask + bias"""
    logits = x * scale if mask is None else x * scale + mask
    return softmax(logits + bias, dim=-1)
