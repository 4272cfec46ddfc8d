"""Scatters and selections that a mask steers."""

import numpy as np

from cases.defining.complex_forms import MOVED
from cases.defining.draw import Call, Draw
from cases.defining.registry import operator
from cases.dtypes import EVERY
from cases.errors import require
from cases.ops.gather import in_range, with_axis
from cases.ops.scatter import at_offsets_output, replaced
from cases.references import maths
from cases.references.approx import Approx
from cases.shapes import Output, broadcast, same_dtype
from cases.target import AnyOf
from cases.tensor import Tensor


def draw_masked_scatter(d: Draw) -> Call:
    x = d.tensor(d.shape())
    mask = d.plain(x.shape if d.chance(0.6) else d.broadcastable(x.shape), "bool", (0, 1))
    return d.call(x, mask, d.tensor(x.shape if d.chance(0.5) else (x.size + d.integer(0, 3),)))


def masked_scatter_output(x: Tensor, mask: Tensor, source: Tensor) -> Output:
    require(mask.dtype == "bool", "mask must be bool")
    return Output(same_dtype(x, source), broadcast(x.shape, mask.shape))


@operator("indexing", dtypes=EVERY, outputs=masked_scatter_output, draw=draw_masked_scatter)
def masked_scatter(x: Approx, mask: Approx, source: Approx) -> Approx | AnyOf:
    """The elements of source, in order, at the places where the mask is set"""
    shape = np.broadcast_shapes(x.shape, mask.shape)
    places = np.flatnonzero(np.broadcast_to(mask.value, shape))
    require(places.size <= source.size, "source must have an element for each that the mask sets")
    return replaced(x.broadcast_to(shape), places, source.reshape([-1])[: places.size])


def draw_masked_select(d: Draw) -> Call:
    return d.call(*draw_masked_scatter(d)[0][:2])


def masked_select_output(x: Tensor, mask: Tensor) -> Output:
    return Output(masked_scatter_output(x, mask, x).dtype, None)


@operator("indexing", dtypes=EVERY, outputs=masked_select_output, draw=draw_masked_select, complex=MOVED)
def masked_select(x: Approx, mask: Approx) -> Approx:
    """The elements at which the mask is set, in order"""
    shape = np.broadcast_shapes(x.shape, mask.shape)
    return x.broadcast_to(shape)[np.broadcast_to(mask.value, shape)]


def draw_scatter_list(d: Draw) -> Call:
    count = d.integer(1, 4)
    shape = d.shape(1, 6, most=d.most // count)
    axis = d.integer(0, len(shape) - 1)
    length = min(d.size(shape[axis]), shape[axis])
    starts = d.indices((count,), shape[axis] - length + 1, d.choice(("int64", "int32")))
    updates, mask = d.tensor((count, *with_axis(shape, axis, length))), d.plain((count,), "uint8", (0, 1))
    return d.call(
        [d.tensor(shape) for _ in range(count)], starts, updates, d.optional(mask), dim=axis - len(shape)
    )


def scatter_list_outputs(
    tensors: tuple[Tensor, ...], starts: Tensor, updates: Tensor, mask: Tensor | None, *, dim: int
) -> list[Output]:
    require(len({x.shape for x in tensors}) == 1, "the tensors must be one or more, all of one shape")
    require(
        mask is None or (mask.dtype, mask.shape) == ("uint8", starts.shape),
        "mask must hold a uint8 for each tensor",
    )
    at_offsets_output(
        Tensor(same_dtype(*tensors), (len(tensors), *tensors[0].shape)), starts, updates, dim=dim
    )
    return [Output(x.dtype, x.shape) for x in tensors]


@operator("indexing", dtypes=EVERY, outputs=scatter_list_outputs, draw=draw_scatter_list)
def scatter_list(
    tensors: list[Approx], starts: Approx, updates: Approx, mask: Approx | None = None, *, dim: int
) -> list[Approx]:
    """scatter_at_offsets with a tensor for each batch; those whose mask is 0 stay as they are"""
    axis, length = dim % updates.ndim - 1, updates.shape[dim]
    results = list(tensors)
    for at, start in enumerate(in_range(starts, tensors[0].shape[axis] - length + 1)):
        if mask is None or mask.value[at]:
            before, after = (
                (slice(None),) * axis + (part,) for part in (slice(start), slice(start + length, None))
            )
            results[at] = maths.concatenate([tensors[at][before], updates[at], tensors[at][after]], axis)
    return results
