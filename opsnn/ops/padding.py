"""Padding, one axis at a time. Each margin is a view, and one launch joins them to what is kept."""

import math
from typing import Literal

from opsnn.checks import require
from opsnn.context import Context
from opsnn.rearrange import constant, joined
from opsnn.registry import operator
from opsnn.tensor import Tensor

Mode = Literal["constant", "reflect", "replicate", "circular"]


@operator(strided=True)
def pad(
    ctx: Context, x: Tensor, *, pad: list[int], mode: Mode = "constant", value: float | None = None
) -> Tensor:
    axes, unpaired = divmod(len(pad), 2)
    require(not unpaired and axes <= x.ndim, "pad must hold a pair for each of the last dimensions")
    if mode != "constant":
        require(not value, "value is only for the mode constant")
        require(x.ndim - axes in (1, 2) and 1 <= axes <= 3, f"pad does not suit the mode {mode} of {x}")
        require(0 not in x.shape[-axes - 1 :], "x may be empty only in its batch")
    for axis, before, after in zip(reversed(range(x.ndim)), pad[::2], pad[1::2], strict=False):
        if before or after:
            x = _pad_axis(ctx, x, axis, before, after, mode, value or 0)
    return x


def _pad_axis(
    ctx: Context, x: Tensor, axis: int, before: int, after: int, mode: Mode, value: float
) -> Tensor:
    """A negative width cuts elements off."""
    extent = x.shape[axis]
    kept = extent + min(before, 0) + min(after, 0)
    widest = {"reflect": extent - 1, "circular": extent}.get(mode, math.inf)
    require(kept >= 0 and max(before, after) <= widest, f"pad does not fit a dimension of {extent}")
    if min(before, after) < 0 and mode != "constant":
        raise NotImplementedError(f"negative padding in the mode {mode}")

    def margin(width: int, is_before: bool) -> Tensor:
        shape = (*x.shape[:axis], width, *x.shape[axis + 1 :])
        if mode == "constant" or not width or not x.size:
            return constant(ctx, value, x.dtype).expand(*shape)
        if mode == "replicate":
            return x.narrow(axis, 0 if is_before else extent - 1, 1).expand(*shape)
        if mode == "reflect":
            return x.narrow(axis, width if is_before else extent - 2, width, -1)
        return x.narrow(axis, extent - width if is_before else 0, width)

    middle = x.narrow(axis, max(-before, 0), kept)
    return joined(ctx, [margin(max(before, 0), True), middle, margin(max(after, 0), False)], axis)
