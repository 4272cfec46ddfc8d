"""Large arrays that are worked out a tile at a time, when a sum or an output needs them.

A formula over large inputs would hold ten or more float64 arrays of their size. So its element-wise steps are
only noted here. Whatever asks for `value` gets the whole array, which is as right and only needs more memory.
"""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial, wraps
from inspect import isfunction
from typing import Any, TypeVar, cast

import numpy as np

from cases.dtypes import Array
from cases.references.approx import Approx
from cases.references.precision import Precision
from cases.references.tiles import Mosaic, Tile, is_large, shape_of, span, tiles, within
from cases.tensor import Shape

Step = TypeVar("Step", bound=Callable[..., Any])
_DEEPEST = 100  # steps that wait on one another; working out a tile recurses through them


def part_of(x: Any, tile: Tile) -> Any:
    """What an operand gives to a tile of the result. A number gives itself."""
    if not isinstance(x, Approx | np.ndarray) or not x.ndim:
        return x
    own = within(tile, x.shape)
    return x.at(own) if isinstance(x, Deferred) else x[own]


def pieces_of(x: Approx) -> Iterator[tuple[Tile, Approx]]:
    return ((tile, part_of(x, tile)) for tile in tiles(x.shape))


def whole(x: Approx) -> Approx:
    """All of it at once."""
    return x.computed if isinstance(x, Deferred) else x


def _corner(shape: Shape) -> Tile:
    return (slice(0, 1),) * len(shape)


def _assembled(shape: Shape, pieces: Iterable[tuple[Tile, Approx]]) -> Approx:
    value, carried, ulps = Mosaic(shape), Mosaic(shape), 0.0
    for tile, piece in pieces:
        value.put(tile, piece.value)
        carried.put(tile, piece.carried)
        ulps = max(ulps, piece.ulps)
    return Approx(value.array, piece.precision, carried.array, ulps, piece.dtype)


def _can_wait(x: Any) -> bool:
    """A function that holds variables may hold whole arrays, or find others in them later."""
    if isinstance(x, Deferred):
        return x.depth < _DEEPEST
    if isfunction(x):
        return not (x.__closure__ or x.__defaults__)
    return isinstance(x, np.ufunc) or not callable(x)


def _as_it_is_now(x: Any) -> Any:
    """The formula may go on to overwrite a plain array, also one that it gave to `like`."""
    if type(x) is Approx and x.is_exact and not x.dtype:
        return x.moved(_as_it_is_now)
    return x.copy() if isinstance(x, np.ndarray) and x.flags.writeable else x


def piecewise(step: Step) -> Step:
    """Mark a function whose positional arrays broadcast, and which works on them element by element."""

    @wraps(step)
    def deferring(*operands: Any, **options: Any) -> Any:
        if Deferred not in map(type, operands):
            return step(*operands, **options)
        shape = np.broadcast_shapes(*[x.shape for x in operands if isinstance(x, Approx | np.ndarray)])
        by_name = any(isinstance(x, Approx | np.ndarray) or callable(x) for x in options.values())
        if by_name or not math.prod(shape) or not all(map(_can_wait, operands)):
            return step(*[whole(x) for x in operands], **options)
        operands, depth = tuple(map(_as_it_is_now, operands)), 0
        for x in operands:
            if isinstance(x, Deferred):
                x.readers += 1
                depth = max(depth, x.depth + 1)

        def compute(tile: Tile, result: int | None = None) -> Any:
            results = step(*[part_of(x, tile) for x in operands], **options)
            return results if result is None else results[result]

        firsts = [x.first if isinstance(x, Deferred) else part_of(x, _corner(shape)) for x in operands]
        if isinstance(first := step(*firsts, **options), Approx):
            return Deferred(shape, compute, first, depth)
        return [Deferred(shape, partial(compute, result=at), each, depth) for at, each in enumerate(first)]

    return cast("Step", deferring)


def deferred_input(array: Array, dtype: str, precision: Precision) -> Approx:
    """As `Approx.of_input`, but a large array stays in its own dtype."""
    if not is_large(array.size):
        return Approx.of_input(array, dtype, precision)

    def compute(tile: Tile) -> Approx:
        return Approx.of_input(array[tile], dtype, precision)

    return Deferred(array.shape, compute, compute(_corner(array.shape)), 0, array)


class Deferred(Approx):
    """An `Approx` that can `compute` any tile of itself. Its `first` element tells its kind."""

    def __init__(
        self,
        shape: Shape,
        compute: Callable[[Tile], Approx],
        first: Approx,
        depth: int,
        array: Array | None = None,
    ) -> None:
        self._shape, self._compute, self.first = shape, compute, first
        self.depth = depth
        self.array = array  # of an input
        self.precision, self.dtype = first.precision, first.dtype
        self.readers = 0  # with several, the last tile is kept for the next of them
        self._last: tuple[Tile, Approx] | None = None
        self._magnitude = self._error = None

    def at(self, tile: Tile) -> Approx:
        if self._last and self._last[0] == tile:
            return self._last[1]
        piece = self._compute(tile)
        self._last = (tile, piece) if self.readers > 1 else None
        return piece

    @cached_property
    def computed(self) -> Approx:
        if self.array is not None:
            return Approx.of_input(self.array, self.dtype, self.precision)
        x = _assembled(self.shape, pieces_of(self))
        self._compute = x.__getitem__
        return x

    def __getattr__(self, name: str) -> Any:
        if name not in ("value", "carried", "ulps"):
            raise AttributeError(name)
        return getattr(self.computed, name)

    @property
    def shape(self) -> Shape:
        return self._shape

    @property
    def ndim(self) -> int:
        return len(self._shape)

    @property
    def size(self) -> int:
        return math.prod(self._shape)

    @property
    def is_real(self) -> bool:
        return self.first.is_real

    @cached_property
    def is_exact(self) -> bool:
        return all(piece.is_exact for _, piece in pieces_of(self))

    @cached_property
    def is_finite(self) -> bool:
        return all(piece.is_finite for _, piece in pieces_of(self))

    def real(self) -> Approx:
        return self if self.is_real else piecewise(Approx.real)(self)

    def undefined(self, where: Any) -> Approx:
        return piecewise(Approx.undefined)(self, where) if np.any(where) else self

    def moved(self, move: Callable[[Array], Array]) -> Approx:
        if self.array is None:
            return self.computed.moved(move)
        return deferred_input(move(self.array), self.dtype, self.precision)

    def reshape(self, shape: Sequence[int]) -> Approx:
        if self.array is not None:
            return super().reshape(shape)
        new = np.broadcast_to(0, self.size).reshape(shape).shape
        old = list(tiles(self.shape))
        starts = [*(span(tile, self.shape).start for tile in old), self.size]
        self.readers += 2  # a new tile ends where the next begins, inside an old one

        def compute(tile: Tile) -> Approx:
            wanted = span(tile, new)
            if len(wanted) != math.prod(shape_of(tile)):
                return self.computed.reshape(new)[tile]
            met = range(bisect_right(starts, wanted.start) - 1, bisect_left(starts, wanted.stop))
            origin = starts[met.start]
            runs = [
                ((slice(starts[at] - origin, starts[at + 1] - origin),), self.at(old[at]).reshape([-1]))
                for at in met
            ]
            covering = _assembled((starts[met.stop] - origin,), runs)
            return covering[wanted.start - origin : wanted.stop - origin].reshape(shape_of(tile))

        return Deferred(new, compute, self.first.reshape([1] * len(new)), self.depth + 1)

    stored = piecewise(Approx.stored)
    give_or_take = piecewise(Approx.give_or_take)
    compare = piecewise(Approx.compare)
    __neg__ = piecewise(Approx.__neg__)
    __abs__ = piecewise(Approx.__abs__)
    __invert__ = piecewise(Approx.__invert__)
    __add__ = __radd__ = piecewise(Approx.__add__)
    __mul__ = __rmul__ = piecewise(Approx.__mul__)
    __and__ = __rand__ = piecewise(Approx.__and__)
    __or__ = __ror__ = piecewise(Approx.__or__)
    __sub__ = piecewise(Approx.__sub__)
    __rsub__ = piecewise(Approx.__rsub__)
    __truediv__ = piecewise(Approx.__truediv__)
    __rtruediv__ = piecewise(Approx.__rtruediv__)
