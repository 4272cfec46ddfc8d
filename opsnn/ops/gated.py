"""Gated activations. The two parts of the split axis are views, which the element-wise kernel reads."""

from collections.abc import Callable, Sequence
from typing import Any

from opsnn.checks import axis_of, require, require_dtype
from opsnn.context import Context
from opsnn.dtypes import FLOATS
from opsnn.elementwise import Formula, Value, between, map_elements, minimum, run_job
from opsnn.ops import activations
from opsnn.ops.activation_gradients import gelu_backward, silu_backward
from opsnn.ops.activations import Approximation, gelu, sigmoid, silu, swish
from opsnn.ops.exponential import tanh
from opsnn.rearrange import contiguous, copy_views
from opsnn.registry import operator
from opsnn.tensor import Tensor


def halves(x: Tensor, dim: int) -> list[Tensor]:
    require_dtype(x, "x", FLOATS)
    require(x.ndim, "x must have an axis to split")
    axis = axis_of(dim, x.ndim)
    half, odd = divmod(x.shape[axis], 2)
    require(not odd, f"x must have an even extent along dim {dim}, not {x.shape[axis]}")
    return [x.narrow(axis, start, half) for start in (0, half)]


def _gated(gate: Value, plain: Value, *, activation: Callable[..., Value], **attrs: Any) -> Value:
    return plain * activation(gate, **attrs)


@operator(strided=True)
def glu(ctx: Context, x: Tensor, *, dim: int = -1) -> Tensor:
    return map_elements(ctx, _gated, halves(x, dim)[::-1], x.dtype, activation=sigmoid)


@operator(strided=True)
def swiglu(ctx: Context, x: Tensor, *, dim: int = -1) -> Tensor:
    return map_elements(ctx, _gated, halves(x, dim), x.dtype, activation=silu)


@operator(strided=True)
def gelu_mul(ctx: Context, x: Tensor, *, approximate: Approximation = "none") -> Tensor:
    return map_elements(ctx, _gated, halves(x, -1), x.dtype, activation=gelu, approximate=approximate)


@operator(strided=True)
def fatrelu_mul(ctx: Context, x: Tensor, *, threshold: float = 0.0) -> Tensor:
    activation = activations.threshold
    return map_elements(
        ctx, _gated, halves(x, -1), x.dtype, activation=activation, threshold=threshold, value=0
    )


def _geglu(gate: Value, plain: Value, *, approximate: Approximation) -> list[Value]:
    factor = gelu(gate, approximate=approximate)
    return [plain * factor, factor]


@operator(strided=True)
def geglu(
    ctx: Context,
    x: Tensor,
    *,
    dim: int = -1,
    approximate: Approximation = "tanh",
    activate_left: bool = False,
) -> list[Tensor]:
    parts = halves(x, dim)[:: 1 if activate_left else -1]
    return run_job(ctx, _geglu, parts, [x.dtype] * 2, {"approximate": approximate})


def clipped(gate: Value, plain: Value, *, alpha: float, limit: float, bias: float) -> Value:
    return swish(minimum(gate, limit), beta=alpha) * (between(plain, -limit, limit) + bias)


@operator(strided=True)
def clipped_swiglu(
    ctx: Context,
    x: Tensor,
    *,
    dim: int = -1,
    alpha: float = 1.702,
    limit: float = 7.0,
    bias: float = 1.0,
    interleaved: bool = True,
) -> Tensor:
    parts = halves(x, dim)
    if interleaved:
        pairs = contiguous(ctx, x).reshape(*parts[0].shape, 2)
        parts = [pairs.as_strided(pairs.shape[:-1], pairs.strides[:-1], first) for first in (0, 1)]
    return map_elements(ctx, clipped, parts, x.dtype, alpha=alpha, limit=limit, bias=bias)


def _gradient(
    ctx: Context,
    formula: Formula,
    x: Tensor,
    others: Sequence[Tensor],
    dim: int,
    gate_first: bool,
    **attrs: Any,
) -> Tensor:
    """`formula(gate, plain, *others)` gives the gradients of the two parts, which are then joined."""
    order = 1 if gate_first else -1
    parts = halves(x, dim)[::order]
    for other in others:
        require_dtype(other, "each input", [x.dtype])
        require(other.shape == parts[0].shape, f"grad_output must have the shape of half of x, not {other}")
    gradients = run_job(ctx, formula, [*parts, *others], [x.dtype] * 2, attrs)
    joined = ctx.empty(x.dtype, x.shape)
    copy_views(ctx, list(zip(halves(joined, dim)[::order], gradients, strict=True)))
    return joined


def _swiglu_gradients(gate: Value, plain: Value, grad: Value) -> list[Value]:
    return [silu_backward(grad * plain, gate), grad * silu(gate)]


@operator(strided=True)
def swiglu_backward(ctx: Context, grad_output: Tensor, x: Tensor, *, dim: int = -1) -> Tensor:
    return _gradient(ctx, _swiglu_gradients, x, [grad_output], dim, True)


def _geglu_gradients(
    gate: Value, plain: Value, grad: Value, factor: Value, *, approximate: Approximation
) -> list[Value]:
    return [gelu_backward(grad * plain, gate, approximate=approximate), grad * factor]


@operator(strided=True)
def geglu_backward(
    ctx: Context,
    grad_output: Tensor,
    x: Tensor,
    factor: Tensor,
    *,
    dim: int = -1,
    approximate: Approximation = "tanh",
    activate_left: bool = False,
) -> Tensor:
    return _gradient(
        ctx, _geglu_gradients, x, [grad_output, factor], dim, activate_left, approximate=approximate
    )


def _situ(gate: Value, plain: Value, *, beta: float, linear_beta: float) -> Value:
    if linear_beta > 0:
        plain = tanh(plain / linear_beta) * linear_beta
    return tanh(gate / beta) * beta * sigmoid(gate) * plain


@operator(strided=True)
def situ_glu(
    ctx: Context,
    x: Tensor,
    *,
    dim: int = -1,
    beta: float = 1.0,
    linear_beta: float = 0.0,
    activate_left: bool = True,
) -> Tensor:
    parts = halves(x, dim)[:: 1 if activate_left else -1]
    return map_elements(ctx, _situ, parts, x.dtype, beta=beta, linear_beta=linear_beta)


def _situ_gradients(
    gate: Value, plain: Value, grad: Value, *, beta: float, linear_beta: float
) -> list[Value]:
    share, opening = tanh(gate / beta), sigmoid(gate)
    for_plain = grad * (share * beta * opening)
    if linear_beta > 0:
        plain_share = tanh(plain / linear_beta)
        plain, for_plain = plain_share * linear_beta, for_plain * (1 - plain_share * plain_share)
    return [grad * plain * ((1 - share * share + share * beta * (1 - opening)) * opening), for_plain]


@operator(strided=True)
def situ_glu_backward(
    ctx: Context,
    grad_output: Tensor,
    x: Tensor,
    *,
    dim: int = -1,
    beta: float = 1.0,
    linear_beta: float = 0.0,
    activate_left: bool = True,
) -> Tensor:
    return _gradient(
        ctx, _situ_gradients, x, [grad_output], dim, activate_left, beta=beta, linear_beta=linear_beta
    )
