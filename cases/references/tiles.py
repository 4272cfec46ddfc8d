"""Cutting a large array into tiles whose temporaries stay in the cache, and putting one together again."""

import math
from collections.abc import Callable, Iterator
from itertools import product

import numpy as np

from cases.dtypes import Array
from cases.tensor import Shape

Tile = tuple[slice, ...]  # a start and a stop for each axis
CHUNK = 16384  # elements at a time, so that temporaries stay in the cache


def is_large(elements: int) -> bool:
    """Whether recording a step costs less than it saves."""
    return elements > 8 * CHUNK


def piece_count(elements: int) -> int:
    """Enough pieces that none is large."""
    return elements // (2 * CHUNK) + 1


def stretches(extent: int, count: int) -> list[slice]:
    """An axis in `count` nearly equal parts, or in single places if it is shorter."""
    count = max(min(count, extent), 1)
    return [slice(extent * at // count, extent * (at + 1) // count) for at in range(count)]


def tiles(shape: Shape, chunks: int = 1) -> Iterator[Tile]:
    """Each is a run of neighbours in row-major order, and they come in that order."""
    parts, room = [], chunks * CHUNK
    for extent in reversed(shape):
        parts.append(stretches(extent, -(-extent // room)))
        room = max(room // max(extent, 1), 1)
    return product(*reversed(parts))


def along(shape: Shape, axis: int, part: slice) -> Tile:
    """A part of one axis, and all of the others."""
    return tuple(part if at == axis % len(shape) else slice(0, extent) for at, extent in enumerate(shape))


def within(tile: Tile, shape: Shape) -> Tile:
    """The part of an array of this shape that broadcasts to a tile."""
    own = zip(tile[len(tile) - len(shape) :], shape, strict=True)
    return tuple([slice(0, 1) if extent == 1 else part for part, extent in own])


def shape_of(tile: Tile) -> Shape:
    return tuple([part.stop - part.start for part in tile])


def span(tile: Tile, shape: Shape) -> range:
    """The row-major places from a tile's first element to its last."""
    strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    first = sum(part.start * stride for part, stride in zip(tile, strides, strict=True))
    return range(first, sum((part.stop - 1) * stride for part, stride in zip(tile, strides, strict=True)) + 1)


class Mosaic:
    """An array that is filled tile by tile. None stands for zeros, in a tile and in the whole."""

    def __init__(self, shape: Shape) -> None:
        self.shape = shape
        self.array: Array | None = None
        self._allocate: Callable[..., Array] = np.empty

    def put(self, tile: Tile, part: Array | None) -> None:
        if self.array is None and part is None:
            self._allocate = np.zeros
            return
        if self.array is None:
            self.array = self._allocate(self.shape, np.result_type(part))
        self.array[tile] = 0 if part is None else part
