"""Small graphs around the patterns that libraries fuse. They run through `prepare_graph`."""

import math
from typing import Any, Literal

from cases.defining.draw import Call, Draw
from cases.defining.graph_patterns import RESULT, Step, pattern
from cases.tensor import Tensor

_MOST_CHANNELS = 80
_WEIGHTS, _POSITIVE = (-0.25, 0.25), (0.5, 2)


def _data(d: Draw, shape: tuple[int, ...]) -> Tensor:
    return d.tensor(shape, usual=(-2, 2))


def _image(d: Draw) -> tuple[int, ...]:
    return tuple(max(extent, 1) for extent in d.shape(4, 4, most=min(d.most // 4, 20_000)))


def _filters(d: Draw, image: tuple[int, ...], channels: int) -> Tensor:
    """As many as keep the weight and the result within the size allowed."""
    side = d.choice((1, 3)) if 9 * channels <= d.most else 1
    pixels = image[0] * image[2] * image[3]
    count = d.size(min(_MOST_CHANNELS, d.most // max(pixels, channels * side**2)))
    return d.plain((count, channels, side, side), within=_WEIGHTS)


def _conv(x: str, weight: str, bias: str | None = None) -> Step:
    return "conv2d", [x, weight, bias], {"padding": "same"}


def _draw_normed(d: Draw) -> Call:
    x = _data(d, _image(d))
    weight = _filters(d, x.shape, x.shape[1])
    each = weight.shape[:1]
    return d.call(
        x, weight, *(d.plain(each, within=span) for span in ((-1, 1), _POSITIVE, _POSITIVE, (-1, 1)))
    )


# Folding multiplies the gain out, which turns an infinite result into NaN.
@pattern(_draw_normed, "weight mean variance gain shift", folded="weight mean shift", without=("special",))
def graph_conv_bn_relu(x: str, weight: str, mean: str, variance: str, gain: str, shift: str) -> list[Step]:
    """A convolution, a batch norm and a ReLU"""
    return [
        _conv(x, weight),
        ("batch_norm", [RESULT, mean, variance, gain, shift], {}),
        ("relu", [RESULT], {}),
    ]


def _draw_residual(d: Draw) -> Call:
    x = _data(d, _image(d))
    weight = _filters(d, x.shape, x.shape[1])
    count = weight.shape[0]
    return d.call(x, _data(d, (x.shape[0], count, *x.shape[2:])), weight, d.plain((count, 1, 1)))


@pattern(_draw_residual, "weight bias")
def graph_conv_add_relu(x: str, residual: str, weight: str, bias: str) -> list[Step]:
    """A convolution, a bias, a residual and a ReLU"""
    sums: list[Step] = [("add", [RESULT, bias], {}), ("add", [residual, RESULT], {})]
    return [_conv(x, weight), *sums, ("relu", [RESULT], {})]


def _draw_joined(d: Draw) -> Call:
    batch, channels, *sides = image = _image(d)
    more = d.size(min(2 * channels, _MOST_CHANNELS))
    return d.call(_data(d, image), _data(d, (batch, more, *sides)), _filters(d, image, channels + more))


@pattern(_draw_joined, "weight")
def graph_concat_conv(first: str, second: str, weight: str) -> list[Step]:
    """A convolution of two images joined along their channels"""
    return [("cat", [[first, second]], {"dim": 1}), _conv(RESULT, weight)]


def _factors(d: Draw) -> tuple[tuple[int, ...], tuple[int, int]]:
    shape = tuple(max(extent, 1) for extent in d.shape(2, 3, most=min(d.most, 20_000)))
    rows = shape[0] * (shape[1] if len(shape) > 2 else 1)
    return shape, (shape[-1], d.size(min(300, d.most // max(rows, shape[-1]))))


def _draw_dense(d: Draw) -> Call:
    x, weight = _factors(d)
    return d.call(_data(d, x), d.plain(weight, within=_WEIGHTS), d.plain(weight[1:]))


@pattern(_draw_dense, "weight bias")
def graph_matmul_bias_gelu(
    x: str, weight: str, bias: str, *, approximate: Literal["none", "tanh"] = "none"
) -> list[Step]:
    """A product, a bias and a GELU"""
    activation: Step = "gelu", [RESULT], {"approximate": approximate}
    return [("matmul", [x, weight], {}), ("add", [RESULT, bias], {}), activation]


def _dequantised_product(x: str, weight: str, scale: str, column_scales: str) -> list[Step]:
    factors: list[Step] = [("dequantize", [x, scale], {}), ("dequantize", [weight, column_scales], {})]
    return [*factors, ("matmul", ["0", "1"], {})]


# Fusion moves a scale from the terms to their sum, which changes what an infinite one gives.
_QUANTISED: dict[str, Any] = {"dtypes": ("int8",), "without": ("special",)}


def _draw_quantised(d: Draw) -> Call:
    x, weight = _factors(d)
    scales = [d.plain(shape, "float32", (0.002, 0.02)) for shape in ((), weight[1:])]
    return d.call(d.tensor(x), d.plain(weight, within=(-128, 127)), *scales)


@pattern(_draw_quantised, "weight scale column_scales", **_QUANTISED)
def graph_int8_matmul(x: str, weight: str, scale: str, column_scales: str) -> list[Step]:
    """A product of two dequantised factors"""
    return _dequantised_product(x, weight, scale, column_scales)


def _draw_requantised(d: Draw) -> Call:
    x, weight, *scales = _draw_quantised(d).inputs
    assert isinstance(weight, Tensor)
    return d.call(
        x, weight, *scales, d.plain(weight.shape[1:], "float32"), d.plain((), "float32", (0.05, 0.5))
    )


@pattern(_draw_requantised, "weight scale column_scales bias step", **_QUANTISED)
def graph_int8_matmul_quantize(
    x: str, weight: str, scale: str, column_scales: str, bias: str, step: str
) -> list[Step]:
    """A product of two dequantised factors, a bias, and a quantisation"""
    after: list[Step] = [("add", [RESULT, bias], {}), ("quantize", [RESULT, step], {})]
    return [*_dequantised_product(x, weight, scale, column_scales), *after]


def _numbers(d: Draw, *numbers: float) -> list[Tensor]:
    return [Tensor(d.dtype, (), constant=number) for number in numbers]


@pattern(
    lambda d: d.call(d.tensor(d.shape(1)), *_numbers(d, math.sqrt(2), 1, 0.5)), "root one half", folded="root"
)
def graph_written_gelu(x: str, root: str, one: str, half: str) -> list[Step]:
    """A GELU as exporters write it out"""
    raised: list[Step] = [("div", [x, root], {}), ("erf", [RESULT], {}), ("add", [RESULT, one], {})]
    return [*raised, ("mul", [x, RESULT], {}), ("mul", [RESULT, half], {})]


def _draw_row_norm(d: Draw) -> Call:
    x = _data(d, tuple(max(extent, 1) for extent in d.shape(1, 4)))
    return d.call(x, *_numbers(d, 2**-10), d.plain(x.shape[-1:]), d.plain(x.shape[-1:]))


@pattern(_draw_row_norm, "eps weight bias")
def graph_written_layer_norm(x: str, eps: str, weight: str, bias: str) -> list[Step]:
    """A layer norm as exporters write it out"""
    by_row = {"dim": [-1], "keepdim": True}
    return [
        ("mean", [x], by_row),
        ("sub", [x, RESULT], {}),
        ("pow", [RESULT], {"exponent": 2}),
        ("mean", [RESULT], by_row),
        ("add", [RESULT, eps], {}),
        ("sqrt", [RESULT], {}),
        ("div", ["1", RESULT], {}),
        ("mul", [RESULT, weight], {}),
        ("add", [RESULT, bias], {}),
    ]


@pattern(lambda d: d.call(*map(d.tensor, d.broadcasting(d.shape(), 2))))
def graph_add_relu(x: str, y: str) -> list[Step]:
    """A sum and a ReLU"""
    return [("add", [x, y], {}), ("relu", [RESULT], {})]


@pattern(lambda d: d.call(d.tensor(d.shape(4, 4))))
def graph_layouts(x: str) -> list[Step]:
    """A conversion to channels last, its inverse, and a ReLU"""
    there: Step = "permute", [x], {"dims": [0, 2, 3, 1]}
    return [there, ("permute", [RESULT], {"dims": [0, 3, 1, 2]}), ("relu", [RESULT], {})]
