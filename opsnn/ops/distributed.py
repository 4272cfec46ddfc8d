"""Steps of norms, losses and gradient scaling that work on sums from several devices."""

import math

from npu import float32, int32
from opsnn.checks import require, require_alike, require_dtype
from opsnn.context import Context
from opsnn.dtypes import FLOATS
from opsnn.elementwise import (
    Job,
    Value,
    elementwise,
    fma,
    maximum,
    run_job,
    run_jobs,
    times,
    where,
)
from opsnn.ops.division import pow_
from opsnn.rearrange import joined
from opsnn.registry import operator
from opsnn.rowwise import POSITION, largest, map_rows, reduce_rows
from opsnn.rowwise import total as row_total
from opsnn.tensor import Tensor


@elementwise()
def lp_norm_update(x: Value, *, p: float = 2, eps: float = 1e-12) -> Value:
    require(p != 0, "p must not be zero")
    return maximum(x if p == 1 else pow_(abs(maximum(x, 0.0)), exponent=1 / p), eps)


def _sums(total: Value, square_total: Value, counts: Value) -> list[Value]:
    return [row_total(each.to(float32)) for each in (total, square_total, counts)]


def _statistics(
    total: Value,
    square_total: Value,
    count: Value,
    running_mean: Value,
    running_var: Value,
    *,
    momentum: float,
    eps: float,
) -> list[Value]:
    mean = total / count
    variance = square_total / count - mean * mean
    new_var = fma(variance * (count / (count - 1)), momentum, running_var * (1 - momentum))
    return [mean, 1 / (variance + eps).sqrt(), fma(mean, momentum, running_mean * (1 - momentum)), new_var]


@operator()
def batch_norm_gather_sums(
    ctx: Context,
    total: Tensor,
    square_total: Tensor,
    counts: Tensor,
    running_mean: Tensor,
    running_var: Tensor,
    *,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> list[Tensor]:
    require_alike(total=total, square_total=square_total)
    require_dtype(counts, "counts", [int32])
    require(
        total.ndim == 2 and counts.shape == total.shape[:1],
        f"counts must have a value for each row of {total}",
    )
    require_alike(
        channels=ctx.empty(total.dtype, total.shape[1:]), running_mean=running_mean, running_var=running_var
    )
    sums = map_rows(ctx, _sums, [total, square_total, counts.reshape(counts.size, 1)], [0], (), [float32] * 3)
    inputs = [*[each.reshape(total.shape[1]) for each in sums], running_mean, running_var]
    return run_job(ctx, _statistics, inputs, [total.dtype] * 4, {"momentum": momentum, "eps": eps})


def _own_place(target: Value, *, start: int, end: int) -> list[Value]:
    foreign = (target < start) | (target >= end)
    return [where(foreign, 0, target - start), foreign.to(int32)]


def _sum_exp(x: Value, top: Value, place: Value, foreign: Value) -> list[Value]:
    shifted = x - top
    powers = shifted.exp()
    return [powers, row_total(where((place == POSITION) & (foreign == 0), shifted, 0.0)), row_total(powers)]


@operator()
def cross_entropy_sum_exp(
    ctx: Context, x: Tensor, target: Tensor, logits_max: Tensor, *, vocab_start: int, vocab_end: int
) -> list[Tensor]:
    require_dtype(x, "x", FLOATS)
    require_dtype(target, "target", [int32])
    require_dtype(logits_max, "logits_max", [x.dtype])
    require(
        x.ndim and 0 < vocab_end - vocab_start <= x.shape[-1],
        f"the rows of {x} must hold vocab_start to vocab_end",
    )
    require(
        target.shape == logits_max.shape == x.shape[:-1],
        f"target and logits_max need a value for each row of {x}",
    )
    places = run_job(ctx, _own_place, [target], [int32] * 2, {"start": vocab_start, "end": vocab_end})
    by_row = [each.reshape(*target.shape, 1) for each in (logits_max, *places)]
    powers, *sums = map_rows(ctx, _sum_exp, [x, *by_row], [x.ndim - 1], [float32], [float32] * 2)
    return [*[each.reshape(*target.shape) for each in sums], powers, *places]


def _found(x: Value, before: Value) -> Value:
    return where(largest(where(abs(x) < math.inf, 0.0, 1.0)) > 0, 1.0, before)


@operator()
def foreach_unscale(ctx: Context, x: list[Tensor], found_inf: Tensor, inv_scale: Tensor) -> list[Tensor]:
    require(len({each.dtype for each in x}) == 1, "x must be one or more tensors of one dtype")
    require_dtype(x[0], "x", FLOATS)
    for name, number in (("found_inf", found_inf), ("inv_scale", inv_scale)):
        require((number.dtype, number.size) == (float32, 1), f"{name} must be one float32, not {number}")
    found, every = found_inf.reshape(1), [each.reshape(each.size) for each in x if each.size]
    if every:
        elements = joined(ctx, every, 0) if len(every) > 1 else every[0]
        found = reduce_rows(ctx, _found, [elements, found], [0], float32, keepdim=True)
    jobs = [Job(times, [each, inv_scale.reshape()], [each.dtype]) for each in x]
    return [*[result for [result] in run_jobs(ctx, jobs)], found.reshape(*found_inf.shape)]
