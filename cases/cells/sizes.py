"""Shape classes, and sizes that lie at the boundaries of a chip, where tiling goes wrong."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

from cases.tensor import Shape

Uniform = Callable[[], float]  # a source of numbers in [0, 1)

SMALL, MEDIUM, LARGE = 4096, 65536, 1_300_000
BLOCK_BYTES = 32
HIGH_RANK, MAX_RANK = 5, 8
MODEL_ELEMENTS, GIANT = (
    100_000,
    2**22,
)  # what a shape of a real model has at least: a usual one, and a rare one
AXIS_PLACES = ("first", "middle", "last")
THIN = 256  # many short rows or small matrices get kernels of their own

# How often each class is generated. The dear ones are rare, so that the mean cost stays low.
SHAPE_CLASSES = {
    "ragged": 30,  # up to 4,096 elements, and rows that end inside a 32-byte block
    "aligned": 16,  # rows of whole blocks
    "narrow": 14,  # rows shorter than a block
    "high_rank": 6,
    "single": 3,
    "scalar": 3,
    "empty": 6,
    "medium": 12,  # up to 65,536 elements
    "large": 4,
    "long": 2,  # one axis beyond 16 bits
}
_TOTALS = {"medium": (SMALL + 1, MEDIUM - 1), "large": (MEDIUM + 1, LARGE), "long": (MEDIUM, 4 * MEDIUM)}

# Extents of widely used transformers and convolutional networks.
_HIDDEN = (768, 1024, 2048, 2560, 3584, 4096, 5120, 7168, 8192, 11008, 14336, 18944)
_VOCABULARIES = (30522, 32000, 50257, 128256, 151936)
_HEADS, _HEAD_WIDTHS = (8, 12, 16, 28, 32, 40, 64), (64, 80, 96, 128, 192, 256)
_CHANNELS, _IMAGE_SIDES = (3, 64, 128, 256, 320), (7, 14, 28, 56, 64, 112)


class Boundaries(NamedTuple):
    """The sizes of a chip that generated shapes aim at."""

    vector_cores: int = 48
    cube_cores: int = 24
    block_bytes: int = BLOCK_BYTES
    repeat_bytes: int = 256
    ub_bytes: int = 192 * 1024


class KeyAxis(NamedTuple):
    """The axis that a call is about: its extent is the notable one, and a `dim` argument names it."""

    place: str  # one of AXIS_PLACES
    extents: tuple[int, int] | None = None  # the least and the most
    rest: int = 1  # the most that the other extents multiply to

    @property
    def least_rank(self) -> int:
        return 3 if self.place == "middle" else 2

    def among(self, rank: int) -> int:
        return {"first": 0, "middle": rank // 2, "last": rank - 1}[self.place]


def shape_class(shape: Shape, itemsize: int) -> str:
    size = math.prod(shape)
    if size <= 1:
        return "empty" if size == 0 else "single" if shape else "scalar"
    if size > SMALL:
        return "long" if max(shape) >= MEDIUM else "large" if size > MEDIUM else "medium"
    if len(shape) >= HIGH_RANK:
        return "high_rank"
    row = shape[-1] * itemsize
    return "narrow" if row < BLOCK_BYTES else "ragged" if row % BLOCK_BYTES else "aligned"


def least_elements(name: str) -> int:
    return _TOTALS[name][0] if name in _TOTALS else int(name != "empty")


def usual_elements(name: str, most: int) -> float:
    """About the mean size of a shape of the class, within a limit."""
    low, high = _TOTALS.get(name, (1, SMALL))
    return math.pow(low * min(high, most) ** 3, 0.25) / 2


@cache
def _units(chip: Boundaries, itemsize: int) -> tuple[int, ...]:
    """Counts of elements at whose multiples a kernel may change its path."""
    units = {16, chip.vector_cores, chip.cube_cores, 255, 1024, 4096, MEDIUM}
    for width in (itemsize, 4):  # narrow floats are computed in float32
        block, repeat, buffer = (n // width for n in (chip.block_bytes, chip.repeat_bytes, chip.ub_bytes))
        tiles = [buffer // share for share in (1, 2, 4, 6, 8)]
        units |= {block, repeat, 255 * repeat, *tiles}
        units |= {chip.vector_cores * n for n in (block, repeat, *tiles)}
    return tuple(sorted(units - {0}))


class Sizes:
    """Draws extents and shapes from one source of random numbers."""

    def __init__(self, uniform: Uniform, chip: Boundaries, itemsize: int) -> None:
        self.uniform = uniform
        self.units = _units(chip, itemsize)
        self.block = max(BLOCK_BYTES // itemsize, 1)

    def spread(self, low: int, high: int) -> int:
        """Uniform in the logarithm."""
        if high <= low:
            return low
        size = int(low * ((high + 1) / low) ** self.uniform())
        return size if size < high else high

    def extent(self, low: int, high: int) -> int:
        """More often than not, within one of a multiple of a boundary."""
        size = self.spread(low, high)
        if size < self.units[0]:
            return size
        near = self.units[bisect_left(self.units, size // 8) : bisect_right(self.units, size)]
        if near and self.uniform() < 0.7:
            unit = near[int(self.uniform() * len(near))]
            edge = round(size / unit) * unit + int(self.uniform() * 3) - 1
            return edge if low <= edge <= high else size
        return size

    def _row(self, name: str, most: int) -> int:
        """A last extent of the class."""
        if name == "narrow":
            return self.spread(1, min(self.block - 1, most))
        row = self.extent(min(self.block, most), most)
        if name == "aligned":
            return row - row % self.block or row
        return row if row % self.block else row + 1 if row < most else max(row - 1, 1)

    def _share(self, shape: list[int], axes: list[int], room: int) -> None:
        """Give `axes` extents whose product is at most `room`."""
        while axes:
            axis = axes.pop(int(self.uniform() * len(axes)))
            shape[axis] = self.extent(1, max(room >> len(axes), 1) if len(axes) < 3 else min(room, 4))
            room //= shape[axis]

    def _one_of(self, extents: Sequence[int]) -> int:
        return extents[int(self.uniform() * len(extents))]

    def model_shape(self, rank: int, elements: int) -> list[int]:
        """A model's tensor, with just enough tokens or images to have more than so many elements."""
        if rank < 4:
            inner = [self._one_of(_VOCABULARIES if self.uniform() < 0.2 else _HIDDEN)]
            shape, free = [1] * (rank - 1) + inner, max(rank - 2, 0)
        elif self.uniform() < 0.5:
            shape, free = [1] * (rank - 3) + [self._one_of(_HEADS), 1, self._one_of(_HEAD_WIDTHS)], -2
        else:
            side = self._one_of(_IMAGE_SIDES)
            shape, free = [1, self._one_of(_CHANNELS), *[1] * (rank - 4), side, side], 0
        shape[free] *= elements // math.prod(shape) + 1
        return shape

    def balanced_shape(self, rank: int, most: int) -> list[int]:
        """Extents that differ a little, and are at least 2 if `most` elements allow."""
        shape: list[int] = []
        room = min(most, SMALL)
        for left in range(rank, 0, -1):
            side = 1
            while (side + 1) ** left <= room:
                side += 1
            shape.insert(int(self.uniform() * (len(shape) + 1)), self.spread(min(side // 2 + 2, side), side))
            room //= side
        return shape

    def shape_around(self, key: KeyAxis, rank: int, most: int) -> list[int]:
        """As far as `most` elements allow, the key axis has an extent above 1 before it and after it."""
        assert key.extents
        shape, focus = [1] * rank, key.among(rank)
        shape[focus] = self.extent(key.extents[0], min(key.extents[1], most))
        room = min(key.rest, most // max(shape[focus], 1))
        sides = [side for side in (range(focus + 1, rank), range(focus)) if side]
        for left, side in zip(range(len(sides), 0, -1), sides, strict=True):
            axis = self._one_of(side)
            shape[axis] = self.spread(min(2, room), room >> left - 1)
            room //= shape[axis]
        self._share(shape, [axis for axis in range(rank) if shape[axis] == 1], room)
        return shape

    def shape(self, name: str, rank: int, most: int, focus: int) -> list[int]:
        """A shape of the class, as far as `rank` and `most` elements allow. `focus` is its key axis."""
        shape = [1] * rank
        if not rank or name in ("single", "scalar"):
            return shape
        if name in _TOTALS and most >= _TOTALS[name][0]:
            low, high = _TOTALS[name]
            # Half of the large ones need only pass 16 bits by a margin, and so cost less.
            size = self.extent(low, min(high, most, high if self.uniform() < 0.5 else 5 * MEDIUM))
            # Beside the key axis: little if it is long, a few short axes, or anything up to nearly all.
            room = size // MEDIUM if name == "long" else THIN if self.uniform() < 0.3 else size // 2
            self._share(shape, [axis for axis in range(rank) if axis != focus], room)
            rest = math.prod(shape)
            shape[focus] = min(-(-size // rest), most // rest)
        elif name in ("ragged", "aligned", "narrow"):
            most = min(most, SMALL)
            shape[-1] = self._row(name, max(most >> (rank - 1), min(most, 2 * self.block)))
            self._share(shape, list(range(rank - 1)), most // shape[-1])
        else:
            self._share(shape, list(range(rank)), min(most, SMALL if name == "high_rank" else 256))
            if name == "empty":
                shape[int(self.uniform() * rank)] = 0
        return shape
