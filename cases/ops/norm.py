"""Normalisation over the trailing axes."""

from cases import maths, sums
from cases.approx import Approx
from cases.case import Tensor
from cases.draw import Call, Draw
from cases.dtypes import limits
from cases.errors import require
from cases.registry import operator
from cases.shapes import Output


def draw_row_norm(d: Draw) -> Call:
    x = d.tensor(d.shape(min_rank=1))
    row = x.shape[-d.choice((1, 1, d.integer(1, x.ndim))) :]
    parameters = [d.optional(d.plain(row)) for _ in d.spec.inputs[1:]]
    return d.call(x, *parameters, normalized_shape=row)


def row_norm_output(
    x: Tensor, *parameters: Tensor | None, normalized_shape: list[int], eps: float | None
) -> Output:
    row = tuple(normalized_shape)
    require(row and x.shape[-len(row) :] == row, "normalized_shape must be the trailing axes of x")
    for parameter in parameters:
        require(parameter is None or parameter.shape == row, "weight and bias must have normalized_shape")
    return Output(x.dtype, x.shape)


def affine(x: Approx, weight: Approx | None, bias: Approx | None = None) -> Approx:
    x = x if weight is None else x * weight
    return x if bias is None else x + bias


def inverse_rms(x: Approx, axes: range, eps: float) -> Approx:
    return maths.rsqrt(sums.mean(x * x, axes, keepdims=True) + eps)


@operator("norm", outputs=row_norm_output, draw=draw_row_norm, choices={"eps": (1e-5, 1e-5, 1e-6, 1e-3, 0.1)})
def layer_norm(
    x: Approx,
    weight: Approx | None = None,
    bias: Approx | None = None,
    *,
    normalized_shape: list[int],
    eps: float = 1e-5,
) -> Approx:
    """(x - mean) / sqrt(variance + eps) * weight + bias"""
    axes = range(-len(normalized_shape), 0)
    centred = x - sums.mean(x, axes, keepdims=True)
    return affine(centred * inverse_rms(centred, axes, eps), weight, bias)


@operator(
    "norm", outputs=row_norm_output, draw=draw_row_norm, choices={"eps": (1e-6, 1e-6, 1e-5, 1e-3, 0.1, None)}
)
def rms_norm(
    x: Approx, weight: Approx | None = None, *, normalized_shape: list[int], eps: float | None = None
) -> Approx:
    """x / sqrt(mean(x * x) + eps) * weight"""
    if eps is None:  # PyTorch takes the epsilon of the dtype that it computes in
        eps = limits("float64" if x.dtype == "float64" else "float32").eps
    return affine(x * inverse_rms(x, range(-len(normalized_shape), 0), eps), weight)
