"""Single steps, of which random chains and diamonds are made. Each keeps its values finite."""

import math
from itertools import pairwise

from cases.defining.graph_draws import GraphDraw, Miss, Step
from cases.errors import require
from cases.tensor import Tensor

_UNARY = """neg abs relu sigmoid tanh erf sin cos atan silu gelu hardswish hardsigmoid softsign elu square
    floor ceil round sign"""


def activation(g: GraphDraw, x: str) -> str:
    """One of those that kernels take in."""
    op = g.d.choice(("relu", "relu", "sigmoid", "tanh", "leaky_relu", "hardsigmoid", "clamp"))
    if op == "clamp":
        return g(op, x, min=g.d.choice((-1.0, 0.0, 0.5)), max=g.d.choice((0.75, 6.0)))
    return g(op, x, negative_slope=g.d.choice((0.1, 0.25, 2.0))) if op == "leaky_relu" else g(op, x)


def unary(g: GraphDraw, x: str) -> str:
    return g(g.d.choice(_UNARY.split()), x)


def positive(g: GraphDraw, x: str) -> str:
    return g("add", g("abs", x), g.number(x, 0.5))


def of_positive(g: GraphDraw, x: str) -> str:
    return g(g.d.choice(("sqrt", "log", "reciprocal", "rsqrt")), positive(g, x))


def exponential(g: GraphDraw, x: str) -> str:
    return g("exp", g("clamp", x, min=-4.0, max=3.0))


def power(g: GraphDraw, x: str) -> str:
    return g("pow", positive(g, x), exponent=g.d.choice((1.0, 2.0, 3.0, 0.5, -1.0)))


def _partner(g: GraphDraw, x: str) -> str:
    match g.d.integer(0, 5):
        case 0:
            return g.number(x, g.d.choice((0, 1, 1, -1, 2, 0.5)))
        case 1:
            return g.parameter(x, g.d.broadcastable(g.shape(x)))
        case 2:
            return g.input(x, g.d.broadcastable(g.shape(x)))
    return g.earlier(x)


def binary(g: GraphDraw, x: str) -> str:
    return g(g.d.choice(("add", "add", "mul", "mul", "sub", "maximum", "minimum")), x, _partner(g, x))


def quotient(g: GraphDraw, x: str) -> str:
    return g("div", x, g.parameter(x, g.d.broadcastable(g.shape(x)), (0.5, 2)))


def clamping(g: GraphDraw, x: str) -> str:
    """Twice, at times with only one limit, or with ranges that do not meet."""
    for _ in range(2):
        limits = {"min": g.d.choice((-1, 0, 1)), "max": g.d.choice((0, 1, 6))}
        kept = g.d.choice((["min"], ["max"], ["min", "max"]))
        x = g("relu", x) if g.d.chance(0.3) else g("clamp", x, **{name: limits[name] for name in kept})
    return x


def selection(g: GraphDraw, x: str) -> str:
    condition = g(g.d.choice(("lt", "le", "gt", "ge")), x, g.input(x))
    return g("where", g("logical_not", condition) if g.d.chance(0.5) else condition, x, _partner(g, x))


def reduction(g: GraphDraw, x: str) -> str:
    op = g.d.choice(("sum", "mean", "amax", "amin"))
    return g(op, x, dim=g.d.axes(g.rank(x))[:2], keepdim=g.d.chance(0.6))


def product_along_an_axis(g: GraphDraw, x: str) -> str:
    return g("prod", g("tanh", x), dim=g.d.axis(g.rank(x)), keepdim=g.d.chance(0.6))


def along_an_axis(g: GraphDraw, x: str) -> str:
    return g(g.d.choice(("softmax", "log_softmax", "cumsum")), x, dim=g.d.axis(g.rank(x)))


def permutation(g: GraphDraw, x: str) -> str:
    require(g.rank(x) > 1, "one axis has no other order")
    return g("permute", x, dims=g.d.shuffled(range(g.rank(x))))


def reshaping(g: GraphDraw, x: str) -> str:
    shape, cut = g.shape(x), g.d.integer(0, g.rank(x))
    before, after = shape[:cut], shape[cut:]
    shapes = [[*before, -1], [math.prod(before), *after], [*before, 1, *after], g.d.shuffled(shape)]
    return g("reshape", x, shape=g.d.choice(shapes))


def axis_of_one(g: GraphDraw, x: str) -> str:
    if ones := [axis for axis, extent in enumerate(g.shape(x)) if extent == 1]:
        return g("squeeze", x, dim=g.d.choice(ones))
    return g("unsqueeze", x, dim=g.d.axis(g.rank(x) + 1))


def slicing(g: GraphDraw, x: str) -> str:
    start, end = g.d.choice((0, 0, 1, -2)), g.d.choice((None, None, -1, 2))
    return g("slice", x, dim=g.d.axis(g.rank(x)), start=start, end=end, step=g.d.choice((1, 1, 2)))


def joining(g: GraphDraw, x: str) -> str:
    return g("cat", g.d.shuffled([x, g.earlier(x)]), dim=g.d.axis(g.rank(x)))


def picking(g: GraphDraw, x: str) -> str:
    require(g.rank(x) > 0, "picking takes an axis")
    dim = g.d.axis(g.rank(x))
    places = Tensor("int64", (g.d.integer(1, 3),), (0, g.shape(x)[dim] - 1))
    return g("index_select", x, g.given(places, is_constant=True), dim=dim)


def parting(g: GraphDraw, x: str) -> str:
    """Slices that a split could give, or that undo a join, unless a border is off by one."""
    require(g.rank(x) > 0, "parting takes an axis")
    dim, count = g.d.axis(g.rank(x)), g.d.integer(2, 3)
    x = g("cat", [x, *(g.input(x) for _ in range(count - 1))], dim=dim) if g.d.chance(0.5) else x
    borders = [g.shape(x)[dim] * at // count for at in range(count + 1)]
    parts = [
        g("slice", x, dim=dim, start=start + g.missing(Miss.OTHER_NUMBER, 0.4), end=end)
        for start, end in pairwise(borders)
    ]
    return g("cat", [unary(g, part) for part in g.d.shuffled(parts)], dim=dim)


def resizing(g: GraphDraw, x: str) -> str:
    require(g.rank(x) in (3, 4), "a batch of rows or images is resized")
    mode = g.d.choice(("nearest", "linear" if g.rank(x) == 3 else "bilinear"))
    corners = {"align_corners": True} if mode != "nearest" and g.d.chance(0.3) else {}
    if g.d.chance(0.3):
        return g("interpolate", x, size=[g.extent() for _ in g.shape(x)[2:]], mode=mode, **corners)
    factors = [g.d.choice((1.0, 2.0, 2.0, 4.0)) for _ in g.shape(x)[2:]]
    return g("interpolate", x, scale_factor=factors, mode=mode, **corners)


def repeating(g: GraphDraw, x: str) -> str:
    if g.d.chance(0.3):
        return g("tile", x, dims=[g.d.integer(1, 2) for _ in g.shape(x)])
    extents = [g.d.choice((1, 3)) if extent == 1 else extent for extent in g.shape(x)]
    return g("broadcast_to", x, size=[*g.d.choice(((), (1,), (2,))), *extents])


def flipping(g: GraphDraw, x: str) -> str:
    return g("flip", x, dims=g.d.axes(g.rank(x)))


def padding(g: GraphDraw, x: str) -> str:
    widths = [g.d.integer(0, 2) for _ in range(2 * g.d.integer(1, max(g.rank(x), 1)))]
    return g("pad", x, pad=widths, value=g.d.choice((0.0, 1.5)))


def cast_and_back(g: GraphDraw, x: str) -> str:
    """An optimiser may drop a rounding to a float. It may not drop one to an integer or a truth value."""
    y = x
    for _ in range(g.d.integer(1, 2)):
        y = g("cast", y, dtype=g.d.choice(("float32", "float16", "float16", "int32", "int64", "bool")))
    return g("cast", y, dtype=g.dtype(x))


ARITHMETIC: list[Step] = [
    *(activation, unary, unary, of_positive, exponential),
    *(binary, binary, binary, binary, quotient, selection, reduction, along_an_axis),
    *(power, clamping, product_along_an_axis),
]
MOVEMENTS: list[Step] = [
    *(permutation, permutation, reshaping, axis_of_one, slicing, joining, repeating, flipping, padding),
    *(cast_and_back, picking, parting, resizing),
]
STEPS = [*ARITHMETIC, *MOVEMENTS]
