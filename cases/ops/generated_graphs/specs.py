"""The generators. Each idiom has a spec of its own, so that its findings are kept apart."""

from collections.abc import Sequence
from functools import partial

from cases.cells.values import classes_for
from cases.defining.draw import Call, Draw
from cases.defining.graph_draws import GraphDraw, Step
from cases.defining.node_lists import listed_graph
from cases.dtypes import CHIP_FLOATS, EVERY, is_float, limits
from cases.ops.generated_graphs import formulas, layers, steps
from cases.ops.generated_graphs.quantised import quantised
from cases.tensor import Tensor

# A sound pass may change what becomes of NaN, Inf and values near the limits. Single operators test those.
_UNUSUAL = tuple(name for name in classes_for("float32") if name != "ordinary")
_ANY_RANK = (1, 2, 2, 2, 3, 3, 4)


def _first_value(g: GraphDraw, ranks: Sequence[int]) -> str:
    shape, dtype = g.new_shape(g.d.choice(ranks)), g.d.dtype
    if is_float(dtype):
        return g.given(g.d.tensor(shape, usual=(-2, 2)))
    x = g.given(Tensor(dtype, shape, None if dtype == "bool" else (max(limits(dtype).low, -9), 9)))
    for _ in range(g.d.integer(0, 3) if dtype in ("int32", "int64") else 0):
        x = g.extend(x, [_whole_arithmetic, _whole_arithmetic, steps.clamping])
    return g("cast", x, dtype="float32")


def _whole_arithmetic(g: GraphDraw, x: str) -> str:
    def operand(low: int, high: int) -> str:
        shape = g.d.choice(((), g.shape(x)))
        return g.given(Tensor(g.dtype(x), shape, (low, high)), is_constant=g.d.chance(0.7))

    if g.d.chance(0.5):
        return g(g.d.choice(("add", "sub", "mul", "maximum")), x, operand(-3, 3))
    if g.d.chance(0.5):
        return g("div", x, operand(1, 4), rounding_mode="trunc")
    return g("mul", g("div", operand(1, 1), operand(1, 3), rounding_mode="trunc"), x)


def _draw_idiom(idioms: Sequence[Step], ranks: Sequence[int], d: Draw) -> Call:
    g = GraphDraw(d)
    x = _first_value(g, ranks)
    x = g.extend(x, steps.STEPS) if d.chance(0.2) else x
    y = g.extend(x, idioms)
    if y == x or d.chance(0.25):
        g.extend(y, steps.STEPS)
    return g.call()


def _between_transposes(g: GraphDraw, x: str) -> str:
    dims = g.d.shuffled(range(g.rank(x)))
    y = g("permute", x, dims=dims)
    for _ in range(g.d.integer(0, 3)):
        y = g.extend(y, steps.STEPS)
    if g.rank(y) == len(dims) and g.d.chance(0.6):
        return g("permute", y, dims=[dims.index(axis) for axis in range(len(dims))])
    return g.extend(y, steps.MOVEMENTS)


def _of_constants(g: GraphDraw, x: str) -> str:
    constant = g.weight(x, g.shape(x))
    for _ in range(g.d.integer(1, 3)):
        constant = g.extend(constant, steps.STEPS)
    return g("add", x, constant)


def _twice_nearly(g: GraphDraw, x: str) -> str:
    """Two branches that differ at most in their attributes and constants."""
    step = g.d.choice(steps.STEPS)
    return g("sub", step(g, x), step(g, x))


def _two_movements(g: GraphDraw, x: str) -> str:
    step = g.d.choice(steps.MOVEMENTS)
    return step(g, step(g, x))


_MOVEMENTS: list[Step] = [
    _between_transposes,
    _between_transposes,
    _of_constants,
    _twice_nearly,
    _two_movements,
]
_IDIOMS: dict[str, tuple[str, Sequence[Step], Sequence[int]]] = {
    "layer_norms": ("Layer norms written out, or after a residual", formulas.LAYER_NORMS, _ANY_RANK),
    "rms_norms": ("RMS norms written out", [formulas.rms_norm], _ANY_RANK),
    "activations": ("GELUs, swishes and other activations written out", formulas.ACTIVATIONS, _ANY_RANK),
    "attention": ("Attention and softmaxes written out", formulas.ATTENTION, (3,)),
    "windows": ("Convolutions and pools, with pads, norms and activations", layers.WINDOWS, (3, 4, 4, 4)),
    "products": ("Products, with transposes, factors, biases and activations", [layers.product], _ANY_RANK),
    "movements": ("Transposes, casts, reshapes, constants and repeated work", _MOVEMENTS, (2, 3, 3, 4)),
    "quantised": ("Operators between pairs that quantise and dequantise", [quantised], _ANY_RANK),
}
_EVERY_IDIOM = [step for _, idioms, _ in _IDIOMS.values() for step in idioms if step is not quantised]


def _draw_any(d: Draw) -> Call:
    g = GraphDraw(d)
    x = _first_value(g, _ANY_RANK)
    for _ in range(d.integer(2, 7)):
        x = g.extend(g.earlier(x) if d.chance(0.1) else x, _EVERY_IDIOM if d.chance(0.15) else steps.STEPS)
    return g.call()


listed_graph("graph_any", "Any graph: random chains and diamonds", _draw_any, dtypes=EVERY, without=_UNUSUAL)
for _name, (_summary, _idioms, _ranks) in _IDIOMS.items():
    _draw = partial(_draw_idiom, _idioms, _ranks)
    listed_graph(f"graph_{_name}", _summary, _draw, dtypes=CHIP_FLOATS, without=_UNUSUAL)
