"""Margins around a tensor: a constant, or its own elements again."""

import math
from typing import Literal

import numpy as np

from cases.defining.complex_forms import MOVED
from cases.defining.draw import Call, Draw
from cases.defining.fillers import draw_filler, filled_like, require_fits
from cases.defining.registry import operator
from cases.dtypes import EVERY
from cases.errors import NotCoveredError, require
from cases.ops.gather import with_axis
from cases.ops.shape import slice_
from cases.references import maths
from cases.references.approx import Approx
from cases.shapes import Output
from cases.tensor import Tensor

Mode = Literal["constant", "reflect", "replicate", "circular"]
_NUMPY_MODES = {"reflect": "reflect", "replicate": "edge", "circular": "wrap"}


def draw_pad(d: Draw) -> Call:
    mode = d.choice(("constant", "constant", *_NUMPY_MODES))
    if mode == "constant":
        x = d.tensor(d.shape(min_rank=1, most=d.most // 2))
        pad = [d.choice((0, 1, 1, 2, 3, 15, -1)) for _ in range(2 * d.integer(1, min(x.ndim, 3)))]
        return d.call(x, pad=pad, mode=mode, value=d.optional(draw_filler(d)))
    x = d.tensor(d.shape(2, 5, most=d.most // 2))
    padded = x.shape[::-1][: min(3, max(1, x.ndim - d.integer(1, 2)))]
    return d.call(
        x, pad=[min(d.choice((0, 1, 2, 17)), max(n - 1, 0)) for n in padded for _ in "ab"], mode=mode
    )


def _sides(rank: int, pad: list[int]) -> list[tuple[int, int]]:
    return [(0, 0)] * (rank - len(pad) // 2) + list(zip(pad[-2::-2], pad[::-2], strict=True))


def pad_output(x: Tensor, *, pad: list[int], mode: Mode, value: float | None) -> Output:
    require(len(pad) % 2 == 0 and len(pad) <= 2 * x.ndim, "pad must hold a pair for each of the last axes")
    sides, lead = _sides(x.ndim, pad), x.ndim - len(pad) // 2
    if mode != "constant":
        require(
            not value and lead in (1, 2) and 2 <= len(pad) <= 6, "this mode pads 1 to 3 axes after 1 or 2"
        )
        if min(pad) < 0 or 0 in x.shape[lead - 1 :]:
            raise NotCoveredError(f"pad in the mode {mode} with negative padding or empty images")
    require_fits(value or 0, x.dtype)
    for n, pair in zip(x.shape, sides, strict=True):
        require(n + sum(min(side, 0) for side in pair) >= 0, "pad crops more than there is")
        most = {"reflect": n - 1, "circular": n}.get(mode, math.inf)
        require(max(pair) <= max(most, 0), "pad is wider than this mode allows")
    return Output(x.dtype, tuple(n + sum(pair) for n, pair in zip(x.shape, sides, strict=True)))


@operator("shape", dtypes=EVERY, outputs=pad_output, draw=draw_pad, complex=MOVED)
def pad(x: Approx, *, pad: list[int], mode: Mode = "constant", value: float | None = None) -> Approx:
    """With margins on the last axes, last axis first; negative ones crop"""
    sides = _sides(x.ndim, pad)
    if mode != "constant":
        return x.moved(lambda array: np.pad(array, sides, _NUMPY_MODES[mode]))  # type: ignore[call-overload]
    for axis, (before, after) in enumerate(sides):
        x = slice_(x, dim=axis, start=max(-before, 0), end=x.shape[axis] - max(-after, 0))
        margins = [filled_like(x, value or 0, with_axis(x.shape, axis, max(n, 0))) for n in (before, after)]
        x, dtype = maths.concatenate([margins[0], x, margins[1]], axis), x.dtype
        x.dtype = dtype
    return x
