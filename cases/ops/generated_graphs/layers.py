"""Convolutions, pools and products, with what optimisers fold into them from before and after."""

from cases.defining.graph_draws import GraphDraw, Miss, Step
from cases.errors import require
from cases.ops.generated_graphs.formulas import scaled, with_bias
from cases.ops.generated_graphs.steps import activation, joining, permutation, resizing


def _spatial_axes(g: GraphDraw, x: str) -> int:
    require(g.rank(x) in (3, 4), "windows slide over a batch of rows or images")
    return g.rank(x) - 2


def _padded(g: GraphDraw, x: str) -> str:
    axes = _spatial_axes(g, x) + g.missing(Miss.AXIS)
    widths = [g.d.choice((0, 1, 1, 1, 2)) for _ in range(2 * axes)]
    if not g.missing(Miss.OTHER_NUMBER):
        return g("pad", x, pad=widths if g.d.chance(0.5) else [1] * len(widths))
    if g.d.chance(0.5):
        return g("pad", x, pad=widths, mode=g.d.choice(("reflect", "replicate")))
    return g("pad", x, pad=[g.d.choice((-1, 1)), *widths[1:]], value=g.d.choice((0.0, -1.5)))


def pool(g: GraphDraw, x: str) -> str:
    axes, side = _spatial_axes(g, x), g.d.integer(2, 3)
    window = {"kernel_size": side, "stride": g.d.integer(1, 2), "padding": int(g.d.chance(0.3))}
    if g.d.chance(0.5):
        # Before opset 22, ONNX counts a last window that starts in the padding, and its runtimes do not.
        return g(f"max_pool{axes}d", x, **window, ceil_mode=not window["padding"] and g.d.chance(0.3))
    return g(f"avg_pool{axes}d", x, **window, count_include_pad=g.d.chance(0.5))


def convolution(g: GraphDraw, x: str) -> str:
    axes, channels, side = _spatial_axes(g, x), g.shape(x)[1], g.d.choice((1, 2, 3, 3))
    groups = channels if g.d.chance(0.2) else 1
    filters = channels if groups > 1 else g.d.choice((g.extent(), channels, 16))
    weight = g.weight(x, (filters, channels // groups, *[side] * axes), (-0.5, 0.5))
    bias = [g.weight(x, (filters,))] if g.d.chance(0.5) else []
    window = {"stride": g.d.choice((1, 1, 2)), "padding": g.d.integer(0, side // 2), "groups": groups}
    return g(f"conv{axes}d", x, weight, *bias, **window)


def batch_norm(g: GraphDraw, x: str) -> str:
    each = g.shape(x)[1:2]
    parameters = [g.weight(x, each, span) for span in ((-1, 1), (0.5, 2), (-2, 2), (-1, 1))]
    return g("batch_norm", x, *parameters, eps=g.d.choice((2.0**-16, 0.25)))


def _by_channel(g: GraphDraw, x: str) -> str:
    column = (*g.shape(x)[1:2], *[1] * (g.rank(x) - 2))
    return g(g.d.choice(("add", "mul")), x, g.parameter(x, column[:1] if g.missing(Miss.AXIS) else column))


def _residual(g: GraphDraw, x: str) -> str:
    is_broadcast = g.missing(Miss.WIDER_OPERAND, 0.6)
    return g("add", x, g.input(x, g.d.broadcastable(g.shape(x))) if is_broadcast else g.earlier(x))


def _followed(g: GraphDraw, x: str, steps: list[Step]) -> str:
    for step in steps:
        x = g.extend(x, [step]) if g.d.chance(0.4) else x
    return x


def padded_window(g: GraphDraw, x: str) -> str:
    return g.d.choice((pool, pool, convolution))(g, _padded(g, x))


def convolution_block(g: GraphDraw, x: str) -> str:
    return _followed(g, convolution(g, x), [batch_norm, _by_channel, _residual, activation, pool])


def _second_convolution(g: GraphDraw, x: str) -> str:
    return _followed(g, convolution(g, x), [_residual, activation])


def convolutions(g: GraphDraw, x: str) -> str:
    """Between them a runtime keeps its own layout, if the channels fill its blocks."""
    require(g.rank(x) == 4, "layouts are of images")
    x = g("conv2d", x, g.weight(x, (g.d.choice((8, 16, 16, 12)), g.shape(x)[1], 1, 1), (-0.5, 0.5)))
    between = [batch_norm, _by_channel, activation, pool, resizing, joining, _padded, _second_convolution]
    for _ in range(g.d.integer(1, 3)):
        x = g.extend(x, between)
    return _followed(g, x, [permutation])


def _transposed(g: GraphDraw, x: str) -> str:
    if g.missing(Miss.AXIS):
        return permutation(g, x)
    return g("permute", x, dims=[*range(g.rank(x) - 2), g.rank(x) - 1, g.rank(x) - 2])


def _by_a_number(g: GraphDraw, x: str) -> str:
    return scaled(g, x, g.d.choice((0.125, 3.0, -0.7)))


def product(g: GraphDraw, x: str) -> str:
    x = _followed(g, x, [_transposed, _by_a_number])
    require(g.rank(x) > 0, "a product takes an axis")
    batch, depth, columns = g.d.choice(((), (), g.shape(x)[:-2])), g.shape(x)[-1], g.extent()
    operand = g.weight if g.d.chance(0.6) else g.input
    match g.d.integer(0, 5):
        case 0:
            y = g("linear", x, operand(x, (columns, depth)), g.weight(x, (columns,)))
        case 1:
            y = g("matmul", x, _transposed(g, operand(x, (*batch, columns, depth))))
        case 2:
            y = g("matmul", x, operand(x, (depth,)))
        case _:
            y = g("matmul", x, operand(x, (*batch, depth, columns)))
    return _followed(g, y, [_by_a_number, with_bias, _residual, batch_norm, activation, _transposed])


WINDOWS: list[Step] = [padded_window, padded_window, convolution_block, convolution_block, convolutions]
