"""Steps of norms, losses and gradient scaling that work on sums from several devices."""

import numpy as np

from cases.defining.draw import Call, Draw
from cases.defining.registry import elementwise, operator
from cases.dtypes import CHIP_FLOATS
from cases.errors import require
from cases.ops.batch_norm import POSITIVE
from cases.ops.division import power
from cases.ops.norm import EPS, require_alike, require_parameters
from cases.references import maths, sums
from cases.references.approx import Approx
from cases.shapes import Output, same_dtype
from cases.tensor import Tensor


def lp_norm_update_output(x: Tensor, *, p: float, eps: float) -> Output:
    require(p != 0, "p must not be zero")
    return Output(x.dtype, x.shape)


@elementwise(
    "norm",
    outputs=lp_norm_update_output,
    usual={"x": (0, 20)},
    choices={"p": (2, 1, 3, -1), "eps": (1e-12, 0.5)},
)
def lp_norm_update(x: Approx, *, p: float = 2, eps: float = 1e-12) -> Approx:
    """The p-th root of a sum of powers, and at least eps"""
    return maths.maximum(x if p == 1 else power(maths.maximum(x, 0.0), x.lift(1 / p)), eps)


def draw_gather_sums(d: Draw) -> Call:
    devices, channels = (max(n, 1) for n in d.shape(2, 2))
    total, squares = (
        d.tensor((devices, channels), within=(-4, 4)),
        d.plain((devices, channels), within=(20, 90)),
    )
    running = d.plain((channels,)), d.plain((channels,), within=POSITIVE)
    return d.call(total, squares, d.plain((devices,), "int32", (2, 50)), *running)


def gather_sums_outputs(
    total: Tensor, square_total: Tensor, counts: Tensor, *running: Tensor, **_: float
) -> list[Output]:
    require_alike(total, square_total)
    require(
        total.ndim == 2 and (counts.dtype, counts.shape) == ("int32", total.shape[:1]),
        "counts must hold an int32 for each row of total",
    )
    require_parameters(total.shape[1:], *running)
    return [Output(same_dtype(total, *running), total.shape[1:])] * 4


@operator("norm", outputs=gather_sums_outputs, draw=draw_gather_sums, choices=EPS | {"momentum": (0.1, 0.5)})
def batch_norm_gather_sums(
    total: Approx,
    square_total: Approx,
    counts: Approx,
    running_mean: Approx,
    running_var: Approx,
    *,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> list[Approx]:
    """The mean and invstd of a batch from each device's sums, and the new running mean and variance"""
    count = sums.total(counts.real())
    mean = sums.total(total, 0) / count
    variance = sums.total(square_total, 0) / count - mean * mean
    pairs = (running_mean, mean), (running_var, variance * (count / (count - 1)))
    return [mean, maths.rsqrt(variance + eps), *[old * (1 - momentum) + new * momentum for old, new in pairs]]


def draw_sum_exp(d: Draw) -> Call:
    x = d.tensor(d.shape(min_rank=1), within=(-30, 30))
    start, rows, length = d.choice((0, 512)), x.shape[:-1], x.shape[-1]
    target = d.plain(rows, "int32", (start - 1, start + length + length // 2))
    return d.call(x, target, d.plain(rows), vocab_start=start, vocab_end=start + length)


def sum_exp_outputs(
    x: Tensor, target: Tensor, logits_max: Tensor, *, vocab_start: int, vocab_end: int
) -> list[Output]:
    require(
        x.ndim and 0 < vocab_end - vocab_start <= x.shape[-1], "the rows of x must hold the vocabulary's part"
    )
    require(
        target.dtype == "int32" and target.shape == logits_max.shape == x.shape[:-1],
        "target, an int32, and logits_max must have a value for each row",
    )
    same_dtype(x, logits_max)
    return [
        *[Output("float32", target.shape)] * 2,
        Output("float32", x.shape),
        *[Output("int32", target.shape)] * 2,
    ]


@operator("loss", dtypes=CHIP_FLOATS, outputs=sum_exp_outputs, draw=draw_sum_exp)
def cross_entropy_sum_exp(
    x: Approx, target: Approx, logits_max: Approx, *, vocab_start: int, vocab_end: int
) -> list[Approx]:
    """For a part of a vocabulary: the target's shifted logit, the sum of exp, exp, its place and a mask"""
    foreign = np.asarray((target.value < vocab_start) | (target.value >= vocab_end))
    place = np.where(foreign, 0, target.value - vocab_start)
    shifted = x - logits_max[..., None]
    predicted = shifted.moved(lambda array: np.take_along_axis(array, place[..., None], -1)[..., 0])
    powers = maths.exp(shifted)
    own = maths.where(x.like(foreign), 0.0, predicted)
    return [own, sums.total(powers, -1), powers, x.like(place), x.like(foreign.astype(np.int64))]


def draw_unscale(d: Draw) -> Call:
    tensors = [d.tensor(d.shape(most=d.most // 3)) for _ in range(d.integer(1, 3))]
    return d.call(
        tensors, Tensor("float32", (1,), constant=d.choice((0, 0, 1))), d.plain((1,), "float32", (0.001, 1))
    )


def unscale_outputs(x: tuple[Tensor, ...], found_inf: Tensor, inv_scale: Tensor) -> list[Output]:
    same_dtype(*x)
    require(
        all((each.dtype, each.size) == ("float32", 1) for each in (found_inf, inv_scale)),
        "found_inf and inv_scale must each be one float32",
    )
    return [Output(each.dtype, each.shape) for each in (*x, found_inf)]


@operator("foreach", outputs=unscale_outputs, draw=draw_unscale)
def foreach_unscale(x: list[Approx], found_inf: Approx, inv_scale: Approx) -> list[Approx]:
    """Each tensor times inv_scale; then found_inf, which becomes 1 if any of them holds NaN or Inf"""
    found = found_inf if all(each.is_finite for each in x) else found_inf.like(np.ones(found_inf.shape))
    return [*[each * inv_scale.reshape(()) for each in x], found]
