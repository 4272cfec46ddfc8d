"""Softmax, its relatives and their gradients."""

from typing import Any

from npu import RoundMode, bool_
from opsnn.checks import axes_of, broadcast, require, require_alike, require_dtype
from opsnn.context import Context
from opsnn.dtypes import FLOATS, Real, named, promote_types
from opsnn.elementwise import Formula, Value, where
from opsnn.ops.exponential import log1p
from opsnn.registry import operator
from opsnn.rowwise import largest, map_rows, total
from opsnn.tensor import Tensor

MASKED_LOGIT = -10000.0


def probabilities(x: Value) -> Value:
    powers = (x - largest(x)).exp()
    return powers * (1 / total(powers))


def log_probabilities(x: Value) -> Value:
    """The largest element's 1 stays out of the sum: beside it, a log-probability near 0 would round away."""
    shifted = x - largest(x)
    powers = shifted.exp()
    ones = powers.round(RoundMode.FLOOR)
    return shifted - log1p(total(powers - ones) + (total(ones) - 1))


def _along(
    ctx: Context,
    formula: Formula,
    inputs: list[Tensor | None],
    dim: int,
    dtype: str | None = None,
    **attrs: Any,
) -> Tensor:
    x, *others = filter(None, inputs)
    require_dtype(x, "x", FLOATS)
    shape = broadcast(x.shape, *[other.shape for other in others])
    require(shape == x.shape, f"the other inputs must broadcast to {x}")
    result = named(dtype) if dtype else x.dtype
    if promote_types(x.dtype, result) is not result:
        raise NotImplementedError(f"softmax does not narrow {x.dtype} to {result}")
    return map_rows(ctx, formula, inputs, axes_of(dim, x.ndim), [result], (), **attrs)[0]


@operator()
def softmax(ctx: Context, x: Tensor, *, dim: int, dtype: Real | None = None) -> Tensor:
    return _along(ctx, probabilities, [x], dim, dtype)


@operator()
def log_softmax(ctx: Context, x: Tensor, *, dim: int, dtype: Real | None = None) -> Tensor:
    return _along(ctx, log_probabilities, [x], dim, dtype)


def softmax_gradient(grad: Value, y: Value) -> Value:
    return (grad - total(grad * y)) * y


def _log_softmax_gradient(grad: Value, y: Value) -> Value:
    return grad - y.exp() * total(grad)


@operator()
def softmax_backward(ctx: Context, grad_output: Tensor, output: Tensor, *, dim: int) -> Tensor:
    require_alike(grad_output=grad_output, output=output)
    return _along(ctx, softmax_gradient, [grad_output, output], dim)


@operator()
def log_softmax_backward(ctx: Context, grad_output: Tensor, output: Tensor, *, dim: int) -> Tensor:
    require_alike(grad_output=grad_output, output=output)
    return _along(ctx, _log_softmax_gradient, [grad_output, output], dim)


def _masked(x: Value, mask: Value, *, scale: float) -> Value:
    return probabilities(where(~mask, x * scale, MASKED_LOGIT))


def _masked_gradient(grad: Value, y: Value, mask: Value, *, scale: float) -> Value:
    return where(~mask, softmax_gradient(grad, y) * scale, 0.0)


@operator()
def scaled_masked_softmax(ctx: Context, x: Tensor, mask: Tensor, *, scale: float = 1.0) -> Tensor:
    require(x.ndim, "x must have a dimension")
    require_dtype(mask, "mask", [bool_])
    return _along(ctx, _masked, [x, mask], -1, scale=scale)


@operator()
def scaled_masked_softmax_backward(
    ctx: Context, grad_output: Tensor, output: Tensor, mask: Tensor, *, scale: float = 1.0
) -> Tensor:
    require(output.ndim, "output must have a dimension")
    require_alike(grad_output=grad_output, output=output)
    require_dtype(mask, "mask", [bool_])
    return _along(ctx, _masked_gradient, [grad_output, output, mask], -1, scale=scale)


def _biased(x: Value, mask: Value | None, bias: Value, *, scale: float) -> Value:
    return probabilities(x * scale + bias if mask is None else x * scale + mask + bias)


@operator()
def masked_softmax_with_rel_pos_bias(
    ctx: Context, x: Tensor, mask: Tensor | None, bias: Tensor, *, scale: float = 1.0
) -> Tensor:
    require(x.ndim, "x must have a dimension")
    require_dtype(bias, "bias", [x.dtype])
    require_dtype(mask or x, "mask", [x.dtype])
    return _along(ctx, _biased, [x, mask, bias], -1, scale=scale)
