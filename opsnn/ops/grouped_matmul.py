"""The product of a mixture of experts: each group of rows has a matrix of its own."""

from itertools import accumulate, pairwise
from typing import Literal

from npu import DType, float32, int8, int32, int64
from opsnn.checks import require, require_dtype
from opsnn.context import Context
from opsnn.cube import Epilogue
from opsnn.cube.groups import multiply_groups
from opsnn.cube.product import require_short_sum
from opsnn.dtypes import named
from opsnn.elementwise import times
from opsnn.ops.quant_matmul import HALVES, REALS, real_weights
from opsnn.rearrange import constant, contiguous
from opsnn.registry import operator
from opsnn.tensor import Tensor


def _check_dtypes(x: Tensor, weight: Tensor, **others: Tensor | None) -> None:
    require_dtype(x, "x", (*REALS, int8))
    require_dtype(weight, "weight", (x.dtype, int8) if x.dtype in HALVES else [x.dtype])
    allowed: dict[str, tuple[DType, ...]] = {"bias": (x.dtype, float32) if x.dtype.is_float else (int32,)}
    if x.dtype is int8:
        allowed |= {"scale": REALS, "pertoken_scale": REALS} if others["scale"] else {}
    elif weight.dtype is int8:
        require(others["scale"], "int8 weights need a scale")
        allowed |= {"scale": (x.dtype,), "offset": (x.dtype,)}
    for name, given in others.items():
        if given:
            require(name in allowed, f"{name} has no meaning with x {x}, weight {weight} and these scales")
            require_dtype(given, name, allowed[name])


@operator(strided=True)
def grouped_matmul(
    ctx: Context,
    x: Tensor,
    weight: Tensor,
    group_list: Tensor | None = None,
    bias: Tensor | None = None,
    scale: Tensor | None = None,
    offset: Tensor | None = None,
    pertoken_scale: Tensor | None = None,
    *,
    groups: list[int] | None = None,
    group_list_type: Literal[0, 1] = 0,
    output_dtype: Literal["float16", "bfloat16"] = "float16",
) -> Tensor:
    """Rows after the last group, whose results are undefined, are taken as part of it."""
    require(
        (x.ndim, weight.ndim) == (2, 3), f"x and weight must have ranks 2 and 3, and are {x} and {weight}"
    )
    (m, k), (count, depth, n) = x.shape, weight.shape
    require(k == depth and count, f"weight must be one or more matrices of {k} rows, and is {weight}")
    _check_dtypes(x, weight, bias=bias, scale=scale, offset=offset, pertoken_scale=pertoken_scale)
    for name, given in (("bias", bias), ("scale", scale), ("offset", offset)):
        require(not given or given.shape == (count, n), f"{name} must be [{count}, {n}], and is {given}")
    require(not pertoken_scale or pertoken_scale.shape == (m,), f"pertoken_scale must have {m} values")
    require((group_list is None) != (groups is None), "give either group_list or groups")

    def bounds(listed: list[int]) -> list[int]:
        return [0, *(accumulate(listed) if group_list_type else listed)]

    if group_list:
        require_dtype(group_list, "group_list", (int32, int64))
        require(group_list.shape == (count,), f"group_list must have {count} values, and is {group_list}")
        group_list = contiguous(ctx, group_list)
    elif groups is not None:
        in_order = all(start <= end for start, end in pairwise([*bounds(groups), m]))
        require(len(groups) == count and in_order, f"groups must be {count} runs within the {m} rows of x")

    def starts() -> list[int]:
        """In a kernel. Whatever the device's list holds, the groups stay within x."""
        listed = group_list.gm.get_values(count) if group_list else groups or []
        return [min(row, m) for row in accumulate(bounds(listed)[:-1], max)]

    dtype = x.dtype if x.dtype.is_float else named(output_dtype) if scale else int32
    if not m * n:
        return ctx.empty(dtype, (m, n))
    bias, scale, offset = (t and t.expand(1, count, n).permute(1, 0, 2) for t in (bias, scale, offset))
    require_short_sum(x.dtype, k)
    if not k:  # the biases still go by group
        x, weight = (constant(ctx, 0, x.dtype).expand(*shape) for shape in ((m, 1), (count, 1, n)))
    elif scale and x.dtype.is_float:
        weight = real_weights(ctx, weight, scale, offset)
    epilogue = Epilogue(bias, None if x.dtype.is_float else scale)
    if pertoken_scale:
        epilogue = epilogue._replace(formula=times, operands=[pertoken_scale.expand(1, m).permute(1, 0)])
    return multiply_groups(ctx, x, weight, starts, dtype, epilogue)
