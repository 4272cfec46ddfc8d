"""How tensors lie as rows: kept axes count the rows, and reduced axes run along each."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from opsnn.context import Context
from opsnn.rearrange import contiguous
from opsnn.tensor import Shape, Tensor, collapse

FEW_PLANES = 4  # so few are quicker than a launch that rearranges them
SMALLEST_PLANE = 2048
SHORTEST_LINE = 16
FEW_ELEMENTS = 4096


class Group(NamedTuple):
    """The kept or the reduced axes, merged as far as they go. Tiles are cut from the last."""

    extents: list[int]
    strides: list[list[int]]  # for each tensor

    @classmethod
    def of(cls, axes: Sequence[int], shape: Shape, strides: Sequence[Shape]) -> "Group":
        return cls(*collapse([shape[a] for a in axes], [[each[a] for a in axes] for each in strides]))

    @property
    def size(self) -> int:
        return math.prod(self.extents)

    @property
    def inner(self) -> int:
        return self.extents[-1]

    @property
    def planes(self) -> int:
        return math.prod(self.extents[:-1])


class Layout(NamedTuple):
    kept: Group
    reduced: Group
    transposed: bool  # neighbours in memory belong to different rows

    @classmethod
    def of(cls, tensors: Sequence[Tensor], shape: Shape, axes: Sequence[int]) -> "Layout":
        strides = [tensor.expand(*shape).strides for tensor in tensors]
        kept = [axis for axis in range(len(shape)) if axis not in axes]
        innermost = max([axis for axis, extent in enumerate(shape) if extent != 1], default=None)
        return cls(Group.of(kept, shape, strides), Group.of(axes, shape, strides), innermost in kept)

    @property
    def is_awkward(self) -> bool:
        """Whether tiles cut from the tensors as they lie would be small, or mostly padding."""
        along, across = (self.kept, self.reduced) if self.transposed else (self.reduced, self.kept)
        planes = along.planes * across.planes
        too_fine = planes > FEW_PLANES and along.inner * across.inner < SMALLEST_PLANE
        too_narrow = along.inner < SHORTEST_LINE and along.size * across.size > FEW_ELEMENTS
        return along.size * across.size > 0 and (too_fine or too_narrow)


def regrouped(
    ctx: Context, inputs: Sequence[Tensor], shape: Shape, axes: Sequence[int]
) -> tuple[list[Tensor], list[int]]:
    """The inputs with the reduced axes together, last unless rows are short, and the new order of axes.

    The inner group of axes is made to merge into one, by expanding inputs that vary along a part of it.
    So is the outer one, if planes would still be small.
    """
    kept = [axis for axis in range(len(shape)) if axis not in axes]
    rows, length = (math.prod(shape[axis] for axis in group) for group in (kept, axes))
    outer, inner = (list(axes), kept) if length < min(SHORTEST_LINE, rows) else (kept, list(axes))
    order = outer + inner
    plane = math.prod(shape[axis] for axis in outer[-1:] + inner)
    merged = [inner] if plane >= SMALLEST_PLANE else [inner, outer]
    views = []
    for x in inputs:
        own = [1] * (len(shape) - x.ndim) + list(x.shape)
        for axis in [axis for group in merged if any(own[a] != 1 for a in group) for axis in group]:
            own[axis] = shape[axis]
        views.append(contiguous(ctx, x.expand(*own).permute(*order)))
    return views, order
