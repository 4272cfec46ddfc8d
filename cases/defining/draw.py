"""The interface that generators are written against. A seeded sampler or Hypothesis can drive it."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

from cases.cells.cell import Cell
from cases.cells.layouts import view
from cases.cells.sizes import GIANT, HIGH_RANK, Boundaries, KeyAxis, Sizes, Uniform
from cases.cells.values import ANY_DTYPE_FILLS, anchors, classes_for
from cases.conventions import PYTORCH, Conventions
from cases.defining.signature import Signature
from cases.dtypes import NUMPY, is_float, limits
from cases.tensor import Input, Inputs, Number, Shape, Tensor

T = TypeVar("T")
Range = tuple[Number, Number]


class Typical(Range):
    """A range in which values usually lie. Zero, and values of its signs and any size, are legal too."""

    __slots__ = ()


_WEIGHT_RANGE = Typical((-2, 2))
_RANKS = (1, 1, 2, 2, 2, 3, 3, 4)
_VIEWS = ("sliced", "sliced", "sliced", "transposed", "offset", "expanded")
_WEIGHT_CLASSES = ("exact", "wide", "negative", "constant_rows")
_REAL_RANGES = ((-1, 1), (-4, 4), (-4, 4), (-10, 10), (0, 1), (-100, 100))
_WHOLE_RANGES = ((-10, 10), (-100, 100), (-30000, 30000))


class Call(NamedTuple):
    inputs: Inputs
    attrs: dict[str, Any]


class Aim(NamedTuple):
    """What a draw is asked for."""

    cell: Cell
    dtypes: tuple[str, ...]  # those that other data inputs may have
    most: int  # elements in any tensor
    chip: Boundaries
    conventions: Conventions = PYTORCH
    pointwise: bool = False
    later: str | None = None  # the shape class of a later call of a sequence, whose rank is the first's
    rank: int | None = None  # of the main shape, as far as the operator allows
    model_elements: int = 0  # the main shape is a real model's, with more elements than this
    one_row: bool = False  # all of those elements lie along the last axis
    balanced: bool = False  # the main shape is small, and all its extents are about equal
    key_axis: KeyAxis | None = None  # of the main shape
    left_out: tuple[str, ...] = ()  # attributes that the call must not have


def may_be_expanded(tensor: Tensor) -> bool:
    """Not if its elements must differ."""
    return tensor.values is None and tensor.fill not in ANY_DTYPE_FILLS


class Draw:
    """Draws one call that aims at a coverage cell.

    Extents come from a source of their own, so that the calls of a dynamic sequence can repeat every
    other choice. `keep(position, extent)` may put an earlier call's extent in place of a drawn one.
    """

    def __init__(
        self,
        spec: Signature,
        aim: Aim,
        uniform: Uniform,
        for_extents: Uniform,
        keep: Callable[[int, int], int] | None = None,
    ) -> None:
        self.spec = spec
        self.cell = aim.cell
        self.dtype = aim.cell.dtype
        self.most = aim.most
        self.conventions = aim.conventions
        self.extents: list[int] = []  # all that were drawn, in order
        self._aim = aim
        self._uniform = uniform
        self._sizes = Sizes(for_extents, aim.chip, NUMPY[self.dtype].itemsize)
        self._extent_class = aim.later or aim.cell.shape
        self._keep = keep
        self._focus = 0
        self._viewed = False

    @property
    def wants_giant(self) -> bool:
        """Whether this is the rare case of millions of elements, which even a dear operator must have."""
        return self._aim.model_elements >= GIANT

    def may_set(self, attribute: str) -> bool:
        return attribute not in self._aim.left_out

    def integer(self, low: int, high: int) -> int:
        """Both ends included."""
        return low + int(self._uniform() * (high - low + 1))

    def real(self, low: float, high: float) -> float:
        """With three digits, so that it reads well in a report."""
        return float(f"{low + self._uniform() * (high - low):.3g}")

    def chance(self, probability: float) -> bool:
        return self._uniform() >= 1 - probability

    def choice(self, options: Sequence[T]) -> T:
        return options[int(self._uniform() * len(options))]

    def shuffled(self, items: Sequence[T]) -> list[T]:
        return sorted(items, key=lambda _: self._uniform())

    def optional(self, item: T) -> T | None:
        return item if self.chance(0.7) else None

    def _extent(self, drawn: int) -> int:
        extent = self._keep(len(self.extents), drawn) if self._keep else drawn
        self.extents.append(extent)
        return extent

    def size(self, most: int, least: int = 1) -> int:
        """An extent beside those of the main shape, often at a boundary of the chip."""
        return self._extent(self._sizes.extent(least, max(most, least)))

    def shape(self, min_rank: int = 0, max_rank: int = 8, *, most: int | None = None) -> Shape:
        """The main shape, of the cell's class as far as the limits allow. It may be empty."""
        name, usual, extra = self.cell.shape, self.choice(_RANKS), self.choice((0, 0, 1, 2, 3))
        rank = 0 if name == "scalar" else HIGH_RANK + extra if name == "high_rank" else usual
        if rank == 1 and (name == "large" or self.cell.layout == "transposed"):
            rank = 2
        key = self._aim.key_axis
        rank = self._aim.rank or (max(rank, key.least_rank) if key else rank)
        if ranks := self.conventions.ranks:
            rank = min(max(rank, ranks[0]), ranks[1])
        if not min_rank <= rank <= max_rank:
            rank = min(max(rank, min_rank), max_rank)
        self._focus = self.choice((rank - 1, self.integer(0, rank - 1)))
        if key and rank:
            self._focus = key.among(rank)
        most = max(self.most if most is None else min(self.most, most), 1)
        if rank and 0 < self._aim.model_elements < most:
            elements = self._aim.model_elements
            row = [1] * (rank - 1) + [elements + self.integer(1, 99)] if self._aim.one_row else None
            extents = row or self._sizes.model_shape(rank, elements)
        elif key and key.extents and rank and key.extents[0] <= most:
            extents = self._sizes.shape_around(key, rank, most)
        elif self._aim.balanced:
            extents = self._sizes.balanced_shape(rank, most)
        else:
            extents = self._sizes.shape(self._extent_class, rank, most, self._focus)
        if self._keep:
            kept = [self._keep(at, n) for at, n in enumerate(extents, len(self.extents))]
            extents = kept if math.prod(kept) <= most else extents
        self.extents += extents
        return tuple(extents)

    def axis(self, rank: int) -> int:
        """A `dim` argument: negative half the time, and often the main shape's key axis."""
        span = max(rank, 1)
        axis = self._focus % span
        if not self._aim.key_axis:
            axis = self.choice((axis, self.integer(0, span - 1)))
        return axis - span if self.chance(0.5) else axis

    def axes(self, rank: int) -> list[int]:
        """One or more distinct axes, in any order, some of them negative."""
        span = max(rank, 1)
        chosen = self.shuffled(range(span))[: self.integer(1, span)]
        if self._aim.key_axis and self._aim.key_axis.extents:
            chosen = [self._focus % span]
        return [axis - span if self.chance(0.5) else axis for axis in chosen]

    def broadcastable(self, shape: Shape) -> Shape:
        """A shape that broadcasts to `shape`."""
        kept = shape[self.choice((0, self.integer(0, len(shape)))) :]
        return tuple(1 if self.chance(0.4) else n for n in kept)

    def broadcasting(self, shape: Shape, count: int) -> list[Shape]:
        """Shapes for `count` operands that broadcast together, to `shape` or less. Often all are `shape`."""
        if count == 1 or self.chance(0.5):
            return [shape] * count
        if self.chance(0.3):  # each lacks other axes, so that all are broadcast
            first = self.integer(0, count - 1)
            lacking = [(first + axis) % count for axis in range(len(shape))]
            return [
                tuple(1 if one == at else n for one, n in zip(lacking, shape, strict=True))
                for at in range(count)
            ]
        whole = self.integer(0, count)  # at times none, as in an outer product
        return [shape if at == whole else self.broadcastable(shape) for at in range(count)]

    def partner_dtype(self) -> str:
        """The dtype of another data input: now and then not the cell's."""
        other = self.choice(self._aim.dtypes)
        return other if self.chance(0.15) else self.dtype

    def laid_out(self, tensor: Tensor) -> Tensor:
        """An input of the finished call. The first view has the cell's layout, and later ones their own."""
        layout = self.choice((self.cell.layout, self.choice(_VIEWS))) if self._viewed else self.cell.layout
        wanted, (strides, offset) = self.chance(0.8), view(layout, tensor.shape, self.integer)
        if wanted and tensor.strides is None and (layout != "expanded" or may_be_expanded(tensor)):
            tensor = tensor.viewed(strides, offset)
        self._viewed |= bool(tensor.strides or tensor.offset)
        return tensor

    def tensor(
        self,
        shape: Sequence[int],
        dtype: str | None = None,
        *,
        usual: Range | None = None,
        within: Range | None = None,
        pointwise: bool = False,
    ) -> Tensor:
        """A data input, in the cell's value class and layout.

        Ordinary values lie in `usual`. Finite values of every class lie `within`. `pointwise` says that each
        element has a result of its own, as it has in every `elementwise` operator.
        """
        dtype = dtype or self.dtype
        low, high = self.choice(_REAL_RANGES if is_float(dtype) else _WHOLE_RANGES)
        if self.cell.values != "ordinary" and self.cell.values in classes_for(dtype):
            anchored = pointwise or (self._aim.pointwise and math.prod(shape) > 1)
            include = anchors(self.cell.values, dtype, within) if anchored else ()
            return Tensor(dtype, tuple(shape), fill=self.cell.values, range=within, include=include)
        bounds = limits(dtype)
        span = usual or within or (max(low, bounds.low), min(high, bounds.high))
        return Tensor(dtype, tuple(shape), range=span if within else Typical(span))

    def plain(self, shape: Sequence[int], dtype: str | None = None, within: Range | None = None) -> Tensor:
        """An input beside the data: a weight, a scale, a variance, a mask.

        Its values lie `within`. Without that they are mostly small, and at times of the cell's class.
        """
        dtype = dtype or self.dtype
        if within is None and self.cell.values in _WEIGHT_CLASSES and is_float(dtype) and self.chance(0.4):
            return Tensor(dtype, tuple(shape), fill=self.cell.values)
        return Tensor(dtype, tuple(shape), range=within or _WEIGHT_RANGE)

    def indices(
        self, shape: Sequence[int], extent: int, dtype: str = "int64", *, distinct: bool = False
    ) -> Tensor:
        """Valid indices into an axis of `extent`. Distinct ones repeat only after all have been used."""
        span = (0, max(extent - 1, 0))
        if distinct:
            return Tensor(dtype, tuple(shape), range=span, fill="distinct")
        return Tensor(dtype, tuple(shape), range=span, include=span[::-1])

    def call(self, *inputs: Input | Sequence[Tensor], **attrs: Any) -> Call:
        """The call. Attributes not given are drawn from the spec's choices; defaults are often left out."""
        for name, values in self.spec.attr_choices.items():
            if name not in attrs:
                attrs[name] = self.choice(values)
        defaults = self.spec.defaults
        for name in list(attrs):
            if self.chance(0.6) and name in defaults and attrs[name] == defaults[name]:
                del attrs[name]
            elif isinstance(attrs[name], tuple):
                attrs[name] = list(attrs[name])
        given = [item if item is None or isinstance(item, Tensor) else tuple(item) for item in inputs]
        if self.chance(0.5):
            while given and given[-1] is None:
                given.pop()
        return Call(tuple(given), attrs)
