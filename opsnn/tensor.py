"""Tensors as host code sees them: a dtype, a shape and strides over global memory. Views move no data."""

import math
from collections.abc import Sequence

from npu import GlobalTensor, int32

Shape = tuple[int, ...]


def dense_strides(shape: Sequence[int]) -> Shape:
    strides, step = [], 1
    for extent in reversed(shape):
        strides.append(step)
        step *= extent
    return tuple(reversed(strides))


class Tensor:
    """`gm` is the first element, and is what a kernel takes. Strides count elements."""

    __slots__ = ("_strides", "dtype", "gm", "is_contiguous", "ndim", "shape", "size")

    def __init__(self, gm: GlobalTensor, shape: Sequence[int], strides: Sequence[int] | None = None) -> None:
        self.gm = gm
        self.dtype = gm.dtype
        self.shape: Shape = tuple(shape)
        self.ndim = len(shape)
        self.size = math.prod(shape)
        self._strides = None if strides is None else tuple(strides)
        self.is_contiguous = (
            strides is None
            or self.size == 0
            or all(n == 1 or a == b for n, a, b in zip(shape, strides, dense_strides(shape), strict=True))
        )

    @property
    def strides(self) -> Shape:
        return dense_strides(self.shape) if self._strides is None else self._strides

    def as_strided(self, shape: Sequence[int], strides: Sequence[int], offset: int = 0) -> "Tensor":
        return Tensor(self.gm[offset:], shape, strides)

    def reshape(self, *shape: int) -> "Tensor":
        """Another shape for a contiguous tensor."""
        if not self.is_contiguous or math.prod(shape) != self.size:
            raise ValueError(f"{self} cannot be viewed as {list(shape)}")
        return Tensor(self.gm, shape)

    def permute(self, *axes: int) -> "Tensor":
        strides = self.strides
        return Tensor(self.gm, [self.shape[axis] for axis in axes], [strides[axis] for axis in axes])

    def movedim(self, source: int, destination: int) -> "Tensor":
        axes = [axis for axis in range(self.ndim) if axis != source % self.ndim]
        axes.insert(destination % self.ndim, source)
        return self.permute(*axes)

    def narrow(self, axis: int, start: int, length: int, step: int = 1) -> "Tensor":
        """`length` elements along an axis, from `start`. The step may be negative."""
        shape, strides = list(self.shape), list(self.strides)
        offset = start * strides[axis]
        shape[axis], strides[axis] = length, strides[axis] * step
        return self.as_strided(shape, strides, offset)

    def expand(self, *shape: int) -> "Tensor":
        """Broadcast to a shape."""
        if shape == self.shape:
            return self
        strides = [
            0 if extent == 1 else stride for extent, stride in zip(self.shape, self.strides, strict=True)
        ]
        return Tensor(self.gm, shape, [0] * (len(shape) - self.ndim) + strides)

    def __repr__(self) -> str:
        return f"{self.dtype}{list(self.shape)}"


def at_least_1d(x: Tensor) -> Tensor:
    return x if x.ndim else x.reshape(1)


def flipped(x: Tensor, axis: int) -> Tensor:
    return x.narrow(axis, x.shape[axis] - 1, x.shape[axis], -1) if x.size else x


def words_of(x: Tensor) -> list[Tensor]:
    """Views of the low and the high words of an int64 tensor."""
    strides = [2 * stride for stride in x.strides]
    return [Tensor(x.gm.view(int32)[word:], x.shape, strides) for word in range(2)]


def along(vector: Tensor, axis: int, rank: int) -> Tensor:
    """A vector as a view that broadcasts along one axis of a tensor; one element broadcasts everywhere."""
    if vector.size == 1:
        return Tensor(vector.gm, ())
    ones = (1,) * (rank - 1 - axis)
    return Tensor(vector.gm, vector.shape + ones, vector.strides + ones)


def collapse(shape: Sequence[int], strides: Sequence[Sequence[int]]) -> tuple[list[int], list[list[int]]]:
    """The fewest dimensions, at least one, that walk several tensors of one shape in the same order."""
    extents: list[int] = []
    steps: list[list[int]] = []  # for each dimension, each tensor's stride
    for extent, *step in zip(shape, *strides, strict=True):
        if extent == 1:
            continue
        if steps and steps[-1] == [stride * extent for stride in step]:
            extents[-1] *= extent
            steps[-1] = step
        else:
            extents.append(extent)
            steps.append(step)
    return extents or [1], [list(each) for each in zip(*steps or [[1] * len(strides)], strict=True)]
