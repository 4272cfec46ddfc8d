"""Group normalisation, of tensors shaped [batch, channels, ...]."""

import math
from collections.abc import Sequence

from npu import DType
from opsnn.checks import require, require_channels
from opsnn.context import Context
from opsnn.elementwise import Formula, Value
from opsnn.ops.activations import swish
from opsnn.ops.row_norms import normalised, normalised_alone, with_moments
from opsnn.registry import operator
from opsnn.rowwise import map_rows
from opsnn.tensor import Tensor


def in_groups(x: Tensor, num_groups: int, **parameters: Tensor | None) -> list[Tensor | None]:
    """x as [batch, group, channel in the group, place], and its parameters to match."""
    require_channels(x, **parameters)
    require(num_groups > 0 and x.shape[1] % num_groups == 0, f"num_groups must divide the channels of {x}")
    channels = num_groups, x.shape[1] // num_groups
    grouped = x.reshape(x.shape[0], *channels, math.prod(x.shape[2:]))
    return [grouped, *[each and each.reshape(*channels, 1) for each in parameters.values()]]


def _over_groups(
    ctx: Context,
    formula: Formula,
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    groups: int,
    statistics: Sequence[DType],
    **attrs: float,
) -> list[Tensor]:
    inputs = in_groups(x, groups, weight=weight, bias=bias)
    y, *others = map_rows(ctx, formula, inputs, (2, 3), [x.dtype], statistics, **attrs)
    return [y.reshape(*x.shape), *[each.reshape(x.shape[0], groups) for each in others]]


@operator()
def group_norm(
    ctx: Context,
    x: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    num_groups: int,
    eps: float = 1e-5,
) -> list[Tensor]:
    return _over_groups(ctx, normalised_alone, x, weight, bias, num_groups, (), eps=eps)


@operator()
def native_group_norm(
    ctx: Context,
    x: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    num_groups: int,
    eps: float = 1e-5,
) -> list[Tensor]:
    return _over_groups(ctx, normalised, x, weight, bias, num_groups, [x.dtype] * 2, eps=eps)


@operator()
def group_norm_moments(
    ctx: Context, x: Tensor, weight: Tensor, bias: Tensor, *, num_groups: int, eps: float = 1e-5
) -> list[Tensor]:
    return _over_groups(ctx, with_moments, x, weight, bias, num_groups, [weight.dtype] * 2, eps=eps)


def _gated(x: Value, weight: Value | None, bias: Value | None, *, eps: float, beta: float) -> list[Value]:
    y, *statistics = normalised(x, weight, bias, eps=eps)
    return [swish(y, beta=beta), *statistics]


@operator()
def group_norm_silu(
    ctx: Context,
    x: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    num_groups: int,
    eps: float = 1e-5,
    beta: float = 1.0,
) -> list[Tensor]:
    return _over_groups(ctx, _gated, x, weight, bias, num_groups, [x.dtype] * 2, eps=eps, beta=beta)
