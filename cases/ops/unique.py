"""The distinct elements or slices of a tensor, with each one's number among them and their counts."""

from itertools import compress

import numpy as np

from cases.defining.draw import Call, Draw
from cases.defining.registry import operator
from cases.dtypes import NUMBERS, Array
from cases.errors import NotCoveredError
from cases.references.approx import Approx
from cases.shapes import Output, axis_of
from cases.tensor import Tensor


def _draw(d: Draw) -> Call:
    x = d.tensor(d.shape())
    if d.cell.values == "ordinary" and d.chance(0.6):
        x = d.plain(x.shape, within=(1, 1.01 if "float" in d.dtype else 3))  # many repeats
    return d.call(x, dim=d.axis(x.ndim)) if "dim" in d.spec.attrs and d.chance(0.3) else d.call(x)


def _outputs(x: Tensor, *, return_inverse: bool, return_counts: bool, dim: int | None = None) -> list[Output]:
    numbered = x.shape
    if dim is not None:
        axis = axis_of(dim, x.ndim)
        if not (x.ndim and x.size):
            raise NotCoveredError("libraries differ on the distinct slices of a 0-d or an empty tensor")
        numbered = (x.shape[axis],)
    outputs = Output(x.dtype, None), Output("int64", numbered), Output("int64", None)
    return list(compress(outputs, (True, return_inverse, return_counts)))


def _runs(x: Approx, dim: int | None, *, sort: bool) -> list[Approx]:
    if not x.is_exact or np.isnan(x.value).any():
        raise NotCoveredError("libraries differ on which subnormals and NaNs are distinct")
    slices = x.value.reshape(-1) if dim is None else np.moveaxis(x.value, dim, 0)
    rows = slices.reshape(len(slices), -1 if x.size else 1)
    order: Array = np.lexsort(rows.T[::-1]) if sort else np.arange(len(rows))
    is_first = np.ones(len(rows), bool)
    is_first[1:] = (rows[order[1:]] != rows[order[:-1]]).any(1)
    numbers = np.empty(len(rows), np.int64)
    numbers[order] = np.cumsum(is_first) - 1
    distinct = np.moveaxis(slices[order[is_first]], 0, dim or 0)
    inverse = numbers.reshape(x.shape) if dim is None else numbers
    return [x.like(distinct), x.like(inverse), x.like(np.bincount(numbers))]


_unique = operator(
    "indexing",
    dtypes=NUMBERS,
    outputs=_outputs,
    draw=_draw,
    without=("special", "tiny", "limits"),
    nonfinite={"x": (np.inf, -np.inf)},
)


@_unique
def unique(
    x: Approx, *, return_inverse: bool = False, return_counts: bool = False, dim: int | None = None
) -> list[Approx]:
    """The distinct elements, or slices along an axis, in ascending order"""
    return list(compress(_runs(x, dim, sort=True), (True, return_inverse, return_counts)))


@_unique
def unique_consecutive(
    x: Approx, *, return_inverse: bool = False, return_counts: bool = False
) -> list[Approx]:
    """The first of each run of equal elements"""
    return list(compress(_runs(x, None, sort=False), (True, return_inverse, return_counts)))
