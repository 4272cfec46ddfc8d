"""The product of a mixture of experts: each group of rows has a matrix of its own."""

from itertools import pairwise
from typing import Literal

import numpy as np

from cases.defining.cuts import Cut
from cases.defining.draw import Call, Draw
from cases.defining.registry import operator
from cases.dtypes import CHIP_FLOATS
from cases.errors import require
from cases.ops.matmul import draw_factors, product_work
from cases.ops.quant_matmul import int_mm, int_mm_output, quant_matmul, weight_quant_matmul
from cases.references import maths, sums
from cases.references.approx import Approx
from cases.shapes import Output
from cases.tensor import Tensor

_HALVES = ("float16", "bfloat16")
_MOST_GROUPS = 64


def _draw(d: Draw) -> Call:
    (m, k), (_, n) = draw_factors(d, (2, 2))
    count = d.size(min(d.choice((4, _MOST_GROUPS)), d.most // max(k * n, n, 1)))
    ends = [*sorted(d.integer(0, m) for _ in range(count - 1)), m]
    sizes = [end - start for start, end in pairwise([0, *ends])]
    kind = d.choice((0, 1))
    listed = sizes if kind else ends
    on_device = Tensor(d.choice(("int64", "int64", "int32")), (count,), values=tuple(listed))
    group_list, attrs = (on_device, {}) if d.chance(0.7) else (None, {"groups": listed})
    by_column, scale, offset, per_token = (count, n), None, None, None
    quantised = d.dtype == "int8" or (d.dtype in _HALVES and d.chance(0.3))
    if d.dtype == "int8":
        bias = d.plain(by_column, "int32", (-500, 500))
        scale = d.optional(d.plain(by_column, d.choice(("float32", "bfloat16")), (0.001, 0.05)))
        per_token = scale and d.optional(d.plain((m,), "float32", (0.01, 2)))
    else:
        bias = d.plain(by_column, d.choice((d.dtype, "float32")))
        if quantised:
            scale = d.plain(by_column, within=(0.002, 0.05))
            offset = d.optional(d.plain(by_column, within=(-8, 8)))
    factors = d.tensor((m, k)), d.tensor((count, k, n), "int8" if quantised else d.dtype)
    inputs = *factors, group_list, bias if d.chance(0.4) else None, scale, offset, per_token
    return d.call(*inputs, group_list_type=kind, **attrs)


def _ends(listed: list[int], group_list_type: int, rows: int) -> list[int]:
    ends = np.cumsum(listed).tolist() if group_list_type else listed
    in_order = all(start <= end for start, end in pairwise([0, *ends, rows]))
    require(in_order, "the groups must follow one another within the rows of x")
    return ends


def _output(
    x: Tensor,
    weight: Tensor,
    group_list: Tensor | None,
    bias: Tensor | None,
    scale: Tensor | None,
    offset: Tensor | None,
    pertoken_scale: Tensor | None,
    *,
    groups: list[int] | None,
    group_list_type: int,
    output_dtype: str,
) -> Output:
    require((x.ndim, weight.ndim) == (2, 3), "x must be a matrix, and weight a matrix for each group")
    (m, k), (count, depth, n) = x.shape, weight.shape
    require(k == depth, "the inner dimensions differ")
    require(count, "there must be a group")
    require((group_list is None) != (groups is None), "give either group_list or groups")
    if group_list:
        require(group_list.shape == (count,), "group_list must have a number for each group")
        require(group_list.dtype in ("int32", "int64"), "group_list must be int32 or int64")
    if groups is not None:
        require(len(groups) == count, "groups must have a number for each group")
        _ends(groups, group_list_type, m)
    for name, each in (("bias", bias), ("scale", scale), ("offset", offset)):
        require(not each or each.shape == (count, n), f"{name} must have a row for each group")
    if x.dtype == "int8":
        int_mm_output(x, weight.resized((k, n)))
        require(not bias or bias.dtype == "int32", "bias must be int32 if x is int8")
        require(not offset, "offset is for a real x with int8 weights")
        require(not pertoken_scale or scale, "pertoken_scale needs scale")
        require(all(t.dtype in CHIP_FLOATS for t in (scale, pertoken_scale) if t), "scales must be real")
        require(not pertoken_scale or pertoken_scale.shape == (m,), "pertoken_scale must match the rows")
        return Output(output_dtype if scale else "int32", (m, n))
    require(not bias or bias.dtype in (x.dtype, "float32"), "bias must be float32, or have the dtype of x")
    require(not pertoken_scale, "pertoken_scale is for an int8 x")
    if weight.dtype == "int8":
        require(x.dtype in _HALVES and scale, "int8 weights need a scale, and an x of 8 or 16 bits")
        require(all(t.dtype == x.dtype for t in (scale, offset) if t), "scale and offset must be like x")
    else:
        require(weight.dtype == x.dtype, "weight must be int8, or have the dtype of x")
        require(not (scale or offset), "scale and offset are for int8 weights")
    return Output(x.dtype, (m, n))


def _work(x: Tensor, weight: Tensor, *_: Tensor | None, **__: object) -> int:
    return product_work(x, weight.resized(weight.shape[1:]))


def _between_columns(*inputs: Tensor | None, **_: object) -> Cut:
    axes = (None, 2, None, 1, 1, 1, None)
    return Cut([axis if each else None for each, axis in zip(inputs, axes, strict=True)], 1)


@operator(
    "matmul", dtypes=(*CHIP_FLOATS, "int8"), outputs=_output, draw=_draw, work=_work, cut=_between_columns
)
def grouped_matmul(
    x: Approx,
    weight: Approx,
    group_list: Approx | None = None,
    bias: Approx | None = None,
    scale: Approx | None = None,
    offset: Approx | None = None,
    pertoken_scale: Approx | None = None,
    *,
    groups: list[int] | None = None,
    group_list_type: Literal[0, 1] = 0,
    output_dtype: Literal["float16", "bfloat16"] = "float16",
) -> Approx:
    """x[rows of group g] @ weight[g] + bias[g], as CANN's GroupedMatmul does when it splits the rows

    `group_list`, or `groups` on the host, has the row at which each group ends; with a `group_list_type` of 1
    it has their sizes. Rows after the last group are undefined. With an int8 x, each group is a quant_matmul
    into `output_dtype`, or gives int32 if there is no scale. With int8 weights alone, it is a
    weight_quant_matmul.
    """
    m = x.shape[0]
    ends = _ends(groups or [] if group_list is None else group_list.value.tolist(), group_list_type, m)

    def product(group: int, rows: slice) -> Approx:
        a, b = x[rows], weight[group]
        start, factor, shift = (None if each is None else each[group] for each in (bias, scale, offset))
        if factor is None and x.is_real:
            return sums.matmul(a, b, start)
        if factor is None:
            return int_mm(a, b) if start is None else int_mm(a, b) + start
        if x.is_real:
            return weight_quant_matmul(a, b, factor, shift, start)
        per_token = None if pertoken_scale is None else pertoken_scale[rows]
        return quant_matmul(a, b, factor, None, start, per_token)

    bounds = enumerate(pairwise([0, *ends[:-1], m]))
    parts = [product(group, slice(*rows)) for group, rows in bounds if rows[0] < rows[1] or not m]
    return maths.concatenate(parts).undefined(np.arange(m)[:, None] >= ends[-1])
