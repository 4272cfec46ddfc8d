"""Losses over all pairs: of points from two sets, and of a sample's classes."""

from npu import float32, int32, int64
from opsnn.checks import require, require_alike, require_dtype
from opsnn.context import Context
from opsnn.dtypes import FLOATS
from opsnn.elementwise import Value, where
from opsnn.indexing.addresses import row_numbers
from opsnn.ops.reductions import NOWHERE, first_place
from opsnn.rearrange import contiguous
from opsnn.registry import operator
from opsnn.rowwise import POSITION, LossReduction, map_rows, reduce_loss, reduce_rows, smallest, total
from opsnn.tensor import Tensor


def _nearest(x: Value, y: Value, others_x: Value, others_y: Value) -> list[Value]:
    across, up = others_x - x, others_y - y
    squares = across * across + up * up
    least = smallest(squares)
    return [least, first_place(squares, least)]


@operator()
def chamfer_distance(ctx: Context, first: Tensor, second: Tensor) -> list[Tensor]:
    require_alike(first=first, second=second)
    require(first.ndim == 3 and first.shape[0] == 2, f"first must be [2, batch, points], not {first}")
    _, batch, points = first.shape
    found = []
    for own, others in ((first, second), (second, first)):
        planes = [own.narrow(0, at, 1).reshape(batch, points, 1) for at in range(2)]
        planes += [others.narrow(0, at, 1).reshape(batch, 1, points) for at in range(2)]
        found.append(map_rows(ctx, _nearest, planes, [2], (), [first.dtype, int32]))
    return [each.reshape(batch, points) for pair in zip(*found, strict=True) for each in pair]


def _pull(
    place: Value, own: Value, index: Value, grad: Value, others: Value, their_index: Value, their_grad: Value
) -> Value:
    """A point is pulled by its nearest, and by each point that it is the nearest of."""
    offsets = own - others
    forces = where(index == POSITION, offsets * grad, 0.0) + where(
        their_index == place, offsets * their_grad, 0.0
    )
    return total(forces) * 2


@operator()
def chamfer_distance_backward(
    ctx: Context, first: Tensor, second: Tensor, index1: Tensor, index2: Tensor, grad1: Tensor, grad2: Tensor
) -> list[Tensor]:
    require_alike(first=first, second=second)
    require(first.ndim == 3 and first.shape[2] == 2, f"first must be [batch, points, 2], not {first}")
    batch, points, _ = first.shape
    for name, each in {"index1": index1, "index2": index2, "grad1": grad1, "grad2": grad2}.items():
        require_dtype(each, name, [int32 if name.startswith("index") else first.dtype])
        require(each.shape == (batch, points), f"{name} must be [{batch}, {points}], not {each}")
    sets = [
        [
            contiguous(ctx, coordinates.permute(0, 2, 1)),
            *[each.reshape(batch, 1, points) for each in per_point],
        ]
        for coordinates, *per_point in ((first, index1, grad1), (second, index2, grad2))
    ]
    gradients = []
    for own, others in (sets, sets[::-1]):
        inputs = [row_numbers(ctx, points), *[each.reshape(*each.shape, 1) for each in own]]
        inputs += [each.reshape(*each.shape[:2], 1, points) for each in others]
        gradients.append(reduce_rows(ctx, _pull, inputs, [3], first.dtype).permute(0, 2, 1))
    return gradients


def _times_listed(target: Value, label: Value) -> Value:
    end = smallest(where(target < 0, POSITION, NOWHERE))
    return total(((target == label) & (end > POSITION)).to(float32))


def _hinges(score: Value, listed: Value, rival: Value, rival_listed: Value) -> Value:
    margin = 1 - score + rival
    return total(where((margin > 0) & (listed > 0) & (rival_listed == 0), margin * listed, 0.0))


def _per_class(loss: Value, *, classes: int) -> Value:
    return loss / classes


@operator()
def multilabel_margin_loss(
    ctx: Context, x: Tensor, target: Tensor, *, reduction: LossReduction = "mean"
) -> Tensor:
    require_dtype(x, "x", FLOATS)
    require_dtype(target, "target", (int64, int32))
    require(x.ndim in (1, 2) and x.shape[-1], f"x must be [classes] or [samples, classes], not {x}")
    require(target.shape == x.shape, f"target must have the shape of {x}, not {target}")
    *samples, classes = x.shape
    down, across = (*samples, classes, 1), (*samples, 1, classes)
    labels = row_numbers(ctx, classes)
    listed = reduce_rows(ctx, _times_listed, [target.reshape(*across), labels], [x.ndim], float32)
    pairs = [each.reshape(*shape) for shape in (down, across) for each in (x, listed)]
    losses = reduce_rows(ctx, _hinges, pairs, [x.ndim - 1, x.ndim], float32)
    return reduce_loss(ctx, _per_class, [losses], x.dtype, reduction, classes=classes)
