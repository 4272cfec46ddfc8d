"""A large call whose formula needs whole arrays, piece by piece. This keeps those arrays small."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from cases.defining.cuts import Cut
from cases.dtypes import Array
from cases.evaluating.expected_output import ExpectedOutput
from cases.references.tiles import Mosaic, Tile, along, is_large, piece_count, shape_of, stretches, tiles
from cases.tensor import Shape

Evaluate = Callable[[Sequence[Any]], list[ExpectedOutput]]  # from a call's arrays
Piece = Callable[[], list[ExpectedOutput]]

_FEWEST_PIECES = 16  # keep the temporaries below the size of the outputs
_SHORTEST_RUN = 32  # neighbours in a piece; fewer waste most of each cache line


def _joined(shapes: Sequence[Shape], pieces: Sequence[tuple[Sequence[Tile], Piece]]) -> list[ExpectedOutput]:
    """Each piece comes with its place in every output."""
    values, bounds = ([Mosaic(shape) for shape in shapes] for _ in range(2))
    has_choice = [False] * len(shapes)
    for places, piece in pieces:
        parts = [part.whole() for part in piece()]
        for at, (place, part) in enumerate(zip(places, parts, strict=True)):
            values[at].put(place, part.value.reshape(shape_of(place)))
            bounds[at].put(place, None if part.bound is None else part.bound.reshape(shape_of(place)))
            has_choice[at] |= bool(part.accepts)

    def accepts(at: int, example: Array, actual: Array) -> Array:
        """A piece that differs from the example is worked out again, as keeping them all costs too much."""
        right: Array = actual == example
        for places, piece in pieces:
            if not right[place := places[at]].all():
                right[place] = (piece()[at].error_ratios(actual[place].ravel()) <= 1).reshape(shape_of(place))
        return right

    expected_outputs = []
    for at, (value, bound) in enumerate(zip(values, bounds, strict=True)):
        assert value.array is not None
        flat = value.array.ravel(), None if bound.array is None else bound.array.ravel()
        choice = partial(accepts, at, value.array) if has_choice[at] else None
        expected_outputs.append(ExpectedOutput(parts[at].dtype, value.shape, *flat, choice))
    return expected_outputs


def spread(arrays: Sequence[Any], shape: Shape) -> list[Any]:
    """Inputs that broadcast, in the shape of the result, or as 0-d arrays if they have one element."""
    return [x if x is None else x.reshape(()) if x.size == 1 else np.broadcast_to(x, shape) for x in arrays]


def element_by_element(
    evaluate: Evaluate, arrays: Sequence[Any], shapes: Sequence[Shape]
) -> list[ExpectedOutput]:
    """For inputs that broadcast. They reach `evaluate` flat."""
    arrays = spread(arrays, shapes[0])

    def piece(tile: Tile) -> list[ExpectedOutput]:
        return evaluate([x[tile].reshape(-1) if x is not None and x.ndim else x for x in arrays])

    return _joined(shapes, [([tile] * len(shapes), partial(piece, tile)) for tile in tiles(shapes[0], 2)])


def cut_apart(
    evaluate: Evaluate,
    cut_of: Callable[[Sequence[Any]], Cut | None],
    arrays: Sequence[Any],
    shapes: Sequence[Shape],
) -> list[ExpectedOutput]:
    """Along the axis that `cut_of` the arrays gives. If that is too short, each piece is cut again."""
    elements = max(*map(math.prod, shapes), *[x.size for x in arrays if x is not None])
    cut = cut_of(arrays) if is_large(elements) else None
    if not cut or (extent := shapes[0][cut.outputs]) == 1:
        return evaluate(arrays)
    axes = [*cut.inputs, *[None] * len(arrays)]
    # Each piece converts anew the inputs that it needs whole.
    shared = sum(x.size for x, axis in zip(arrays, axes, strict=False) if x is not None and axis is None)
    worthwhile = min(elements // (shared + 1), math.prod(shapes[0][cut.outputs :]) // _SHORTEST_RUN)
    count = min(piece_count(elements), max(worthwhile, _FEWEST_PIECES))

    def piece(part: slice, places: Sequence[Tile]) -> list[ExpectedOutput]:
        some = [
            x if x is None or axis is None else x[along(x.shape, axis, part)]
            for x, axis in zip(arrays, axes, strict=False)
        ]
        return (
            evaluate(some) if count <= extent else cut_apart(evaluate, cut_of, some, [*map(shape_of, places)])
        )

    parts = [
        (part, [along(shape, cut.outputs, part) for shape in shapes]) for part in stretches(extent, count)
    ]
    return _joined(shapes, [(places, partial(piece, part, places)) for part, places in parts])
