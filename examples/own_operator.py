"""Specs of two operators that the farm does not know. Name this file with `--spec`."""

from cases import Approx, Call, Draw, Output, Tensor, elementwise, maths, operator, require, sums


@elementwise("mine", choices={"cap": (30.0, 5.0, 1.0)})
def soft_cap(x: Approx, *, cap: float = 30.0) -> Approx:
    """cap * tanh(x / cap)"""
    return maths.tanh(x / cap) * cap


def row_energy_output(x: Tensor, weight: Tensor) -> Output:
    require(x.ndim >= 1, "x needs an axis to sum over")
    require(weight.shape == x.shape[-1:], "weight must be as long as a row of x")
    return Output(x.dtype, x.shape[:-1])


def draw_row_energy(d: Draw) -> Call:
    x = d.tensor(d.shape(min_rank=1))
    return d.call(x, d.plain(x.shape[-1:]))


@operator("mine", outputs=row_energy_output, draw=draw_row_energy)
def row_energy(x: Approx, weight: Approx) -> Approx:
    """The weighted sum of squares of each row"""
    return sums.total(x * x * weight, -1)
