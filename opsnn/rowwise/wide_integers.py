"""Reductions to int64 on a chip that computes in int32: a result is made as a low and a high word."""

import math
from collections.abc import Sequence

from npu import int32, int64
from opsnn.context import Context
from opsnn.elementwise import Formula, Value, run_job, where
from opsnn.elementwise.formulas import from_bytes
from opsnn.elementwise.wide import SIGN
from opsnn.rearrange import contiguous, from_words
from opsnn.rowwise.define import map_rows, reduce_rows
from opsnn.rowwise.values import largest, total
from opsnn.tensor import Tensor, words_of

MOST_BYTES_IN_A_SUM = 2**23 - 1  # that int32 is sure to hold


def _joined(ctx: Context, words: Sequence[Tensor], axes: Sequence[int], keepdim: bool) -> Tensor:
    y = from_words(ctx, *words)
    return y if keepdim else y.reshape(*[extent for axis, extent in enumerate(y.shape) if axis not in axes])


def _total_words(low: Value, high: Value | None = None, *, bits: int) -> list[Value]:
    """Digits of so many `bits` are summed apart, so that none overflows, and the carries are passed up."""
    carry = total(low & (1 << bits) - 1) >> bits
    for shift in range(bits, 32, bits):
        carry = (carry + total((low >> shift) & (1 << bits) - 1)) >> bits
    return [total(low), total(low >> 31 if high is None else high) + carry]


def wide_total(ctx: Context, x: Tensor, axes: Sequence[int], keepdim: bool) -> Tensor:
    headroom = 31 - math.prod(x.shape[axis] for axis in axes).bit_length()
    if 8 * x.dtype.size <= headroom:
        return reduce_rows(ctx, total, [x], axes, int64, keepdim)
    if headroom < 1:
        raise NotImplementedError("the chip cannot add up so many integers")
    bits = max(bits for bits in (1, 2, 4, 8, 16) if bits <= headroom)
    inputs = words_of(x) if x.dtype is int64 else [x]
    return _joined(ctx, map_rows(ctx, _total_words, inputs, axes, (), [int32] * 2, bits=bits), axes, keepdim)


def _extreme_words(low: Value, high: Value, *, pick: Formula) -> list[Value]:
    top = pick(high)
    return [pick(where(high == top, low + SIGN, SIGN if pick is largest else ~SIGN)) + SIGN, top]


def wide_extreme(ctx: Context, pick: Formula, x: Tensor, axes: Sequence[int], keepdim: bool) -> Tensor:
    return _joined(
        ctx, map_rows(ctx, _extreme_words, words_of(x), axes, (), [int32] * 2, pick=pick), axes, keepdim
    )


def carried(ctx: Context, sums: Tensor) -> Tensor:
    """int64 from sums of bytes, which lie along the last axis, lowest first."""
    planes = contiguous(ctx, sums.movedim(-1, 0))
    digits = [planes.narrow(0, place, 1).reshape(*sums.shape[:-1]) for place in range(sums.shape[-1])]
    return run_job(ctx, from_bytes, digits, [int64], {"places": range(len(digits))}, int64)[0]
