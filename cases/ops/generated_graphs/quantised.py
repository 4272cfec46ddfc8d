"""Operators between pairs that quantise and dequantise, as quantisation tools write them."""

from cases.defining.graph_draws import GraphDraw, Miss, Step
from cases.errors import require
from cases.ops.generated_graphs import layers, steps
from cases.tensor import Tensor

_SCALES = (0.013, 0.03, 0.11)
# Some processors add two products of a uint8 and an int8 in 16 bits. Such weights cannot overflow that.
_SEVEN_BITS = (-64, 63)
_MOVING: list[Step] = [
    steps.permutation,
    steps.reshaping,
    steps.slicing,
    steps.padding,
    steps.picking,
    steps.resizing,
]


class _Pair:
    """One scale and zero point. Passes look for pairs that share them."""

    def __init__(self, g: GraphDraw, dtype: str) -> None:
        self.g, self.dtype = g, dtype
        self.parameters = [g.given(Tensor("float32", (), constant=g.d.choice(_SCALES)), is_constant=True)]
        if g.d.chance(0.75):
            zero = g.d.choice((0, 100, 128, 255) if dtype == "uint8" else (0, -128, -5, 20))
            self.parameters.append(g.given(Tensor(dtype, (), constant=zero), is_constant=True))

    def __call__(self, x: str) -> str:
        g = self.g
        whole = g("quantize", x, *self.parameters, dtype=self.dtype)
        return g("dequantize", whole, *self.parameters, dtype=g.dtype(x))


def _weight(g: GraphDraw, like: str, shape: tuple[int, ...], axis: int) -> str:
    axis = g.axis(whole := g.given(Tensor("int8", shape, _SEVEN_BITS), is_constant=True), axis)
    scales = Tensor("float32", (shape[axis],) if g.d.chance(0.5) else (), (0.002, 0.01))
    return g("dequantize", whole, g.given(scales, is_constant=True), dtype=g.dtype(like), axis=axis)


def _product(g: GraphDraw, x: str) -> str:
    return g("matmul", x, _weight(g, x, (*g.shape(x)[-1:], g.extent()), -1))


def _convolution(g: GraphDraw, x: str) -> str:
    require(g.rank(x) == 4, "a convolution takes images")
    side = g.d.choice((1, 3))
    return g("conv2d", x, _weight(g, x, (g.extent(), g.shape(x)[1], side, side), 0), padding=side // 2)


def quantised(g: GraphDraw, x: str) -> str:
    dtype = g.d.choice(("int8", "uint8"))
    first = _Pair(g, dtype)

    def pair() -> _Pair:
        is_mixed = g.missing(Miss.OTHER_NUMBER, 0.3)
        return first if g.d.chance(0.4) else _Pair(g, g.d.choice(("int8", "uint8")) if is_mixed else dtype)

    def binary(g: GraphDraw, x: str) -> str:
        other = pair()(g.input(x))
        return (
            g("cat", [x, other], dim=g.axis(x))
            if g.d.chance(0.3)
            else g(g.d.choice(("add", "mul")), x, other)
        )

    x = first(x)
    if g.d.chance(0.35):
        y = g.extend(x, _MOVING)
        # If nothing moves, runtimes merge unlike pairs into one with other steps, on purpose.
        return (first if g.shape(y) == g.shape(x) else pair())(y)
    y = g.extend(x, [steps.activation, layers.pool, binary, binary, *[_product, _convolution] * 2])
    y = steps.activation(g, y) if y == x or g.d.chance(0.25) else y
    return pair()(y)
