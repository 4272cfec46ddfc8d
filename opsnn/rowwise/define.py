"""Running row formulas over tensors."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Literal

import npu
from npu import DType, int64
from opsnn.checks import broadcast
from opsnn.context import Context
from opsnn.elementwise import Formula, Value, map_elements
from opsnn.elementwise.conversions import INDEX, narrow, stored_as, widen
from opsnn.elementwise.program import once
from opsnn.rearrange import contiguous
from opsnn.rowwise.layout import Layout, regrouped
from opsnn.rowwise.plan import Plan
from opsnn.rowwise.stages import Varies, as_elements
from opsnn.rowwise.tiling import launch, stream_of
from opsnn.rowwise.values import mean, total
from opsnn.tensor import Shape, Tensor

LossReduction = Literal["none", "mean", "sum"]


def map_rows(
    ctx: Context,
    formula: Formula,
    inputs: Sequence[Tensor | None],
    axes: Sequence[int],
    elements: Sequence[DType] = (),
    statistics: Sequence[DType] = (),
    **attrs: Any,
) -> list[Tensor]:
    """Run a formula over inputs that broadcast together, whose rows run along the ascending `axes`.

    It returns a value for each dtype of `elements`, which become tensors of the whole shape, then one for
    each of `statistics`, which have 1 for those axes. An int64 input is an index, and is read as int32.
    """
    given = [x if _is_read_in_place(x, axes) else contiguous(ctx, x) for x in inputs if x is not None]
    ctx.require_arithmetic(*[x.dtype for x in given], *elements, *statistics)
    shape = broadcast(*[x.shape for x in given])
    per_row = tuple([1 if axis in axes else extent for axis, extent in enumerate(shape)])
    summaries = [ctx.empty(dtype, per_row) for dtype in statistics]
    results = [ctx.empty(dtype, shape) for dtype in elements]
    if not (math.prod(per_row) and (summaries or math.prod(shape))):
        return results + summaries
    tensors, order = given + results + summaries, None
    layout = Layout.of(tensors, shape, axes)
    if layout.is_awkward or (ctx.dynamic and layout.reduced.size):
        given, order = regrouped(ctx, given, shape, axes)
        shape, axes = tuple([shape[axis] for axis in order]), [order.index(axis) for axis in axes]
        results = [y.reshape(*shape) for y in results]
        tensors = given + results + [y.permute(*order) for y in summaries]
        layout = Layout.of(tensors, shape, axes)
    by_row = [_is_constant_along(x, axes, shape) for x in given]
    by_row += [False] * len(results) + [True] * len(summaries)
    streams = [stream_of(x, by_row[number], layout, number) for number, x in enumerate(tensors)]
    dtypes, varies = [x.dtype if x else None for x in inputs], [stream.varies for stream in streams]
    plan_for = partial(_plan, formula, dtypes, [*elements, *statistics], varies, attrs)
    launch(ctx, plan_for, streams, len(given), layout)
    if order:
        results = [contiguous(ctx, y.permute(*map(order.index, range(len(order))))) for y in results]
    return results + summaries


def reduce_rows(
    ctx: Context,
    formula: Formula,
    inputs: Sequence[Tensor | None],
    axes: Sequence[int],
    dtype: DType,
    keepdim: bool = False,
    **attrs: Any,
) -> Tensor:
    """`map_rows` for a formula that gives one number for each row."""
    (y,) = map_rows(ctx, formula, inputs, axes, (), [dtype], **attrs)
    return y if keepdim else y.reshape(*[extent for axis, extent in enumerate(y.shape) if axis not in axes])


def reduce_loss(
    ctx: Context,
    formula: Formula,
    inputs: Sequence[Tensor | None],
    dtype: DType,
    reduction: LossReduction,
    **attrs: Any,
) -> Tensor:
    """An element-wise formula, or in the same launch its mean or sum over all elements."""
    if reduction == "none":
        return map_elements(ctx, formula, inputs, dtype, **attrs)
    axes = range(max(x.ndim for x in inputs if x is not None))
    return reduce_rows(
        ctx, _reduced, inputs, axes, dtype, loss=formula, averaged=reduction == "mean", **attrs
    )


def _reduced(*inputs: Value | None, loss: Formula, averaged: bool, **attrs: Any) -> Value:
    return (mean if averaged else total)(loss(*inputs, **attrs))


def _is_read_in_place(x: Tensor, axes: Sequence[int]) -> bool:
    """Whether it is contiguous, or some columns of a matrix whose rows are the formula's."""
    return x.is_contiguous or (
        x.ndim == 2 and list(axes) == [1] and x.strides[0] > x.shape[1] > 1 == x.strides[1]
    )


def _is_constant_along(x: Tensor, axes: Sequence[int], shape: Shape) -> bool:
    missing = len(shape) - x.ndim
    return all(axis < missing or x.shape[axis - missing] == 1 for axis in axes)


def _plan(
    formula: Formula,
    inputs: Sequence[DType | None],
    outputs: Sequence[DType],
    varies: Sequence[Varies],
    attrs: Mapping[str, Any],
    one_tile: bool,
) -> Plan:
    key = (Plan, formula, tuple(inputs), *outputs, *varies, repr(attrs), one_tile)
    return once(
        key, lambda: Plan(*_trace(formula, inputs, outputs, varies, attrs), varies, one_tile=one_tile)
    )


def _trace(
    formula: Formula,
    inputs: Sequence[DType | None],
    outputs: Sequence[DType],
    varies: Sequence[Varies],
    attrs: Mapping[str, Any],
) -> tuple[list[Value], list[Value]]:
    """The inputs as they are copied in, and the outputs as they are copied out."""
    stored: list[Value] = []

    def load(dtype: DType) -> Value:
        stored.append(Value(stored_as(dtype), npu.copy))
        x = widen(stored[-1], INDEX if dtype is int64 else dtype)
        # A vector may come in as a single block, which only lane-by-lane instructions can read.
        return (
            Value(x.dtype, npu.copy, x) if x is stored[-1] and varies[len(stored) - 1] is Varies.BY_ROW else x
        )

    computed = formula(*[dtype and load(dtype) for dtype in inputs], **attrs)
    results = []
    values = computed if isinstance(computed, list | tuple) else [computed]
    for x, dtype, kind in zip(values, outputs, varies[len(stored) :], strict=True):
        # Each output needs a value of its own. Narrowing makes one, unless it leaves the dtype as it is.
        if kind is Varies.BY_ROW:
            results.append(narrow(Value(x.dtype, npu.copy, x) if x.dtype.size == 4 else x, dtype))
        else:
            y = narrow(x, dtype)
            results.append(Value(y.dtype, as_elements, y) if y.dtype.size == 4 else y)
    return stored, results
