"""Layout classes: the ways in which a tensor can be a view of a larger or rearranged buffer."""

from collections.abc import Callable, Sequence

from cases.tensor import Shape, Tensor

LAYOUTS = {"dense": 11, "transposed": 2, "sliced": 3, "offset": 1, "expanded": 1}  # and how often


def dense_strides(shape: Sequence[int], order: Sequence[int] | None = None) -> Shape:
    """Strides without gaps, with the axes in `order` from outermost to innermost."""
    strides, step = [0] * len(shape), 1
    for axis in reversed(range(len(shape)) if order is None else order):
        strides[axis] = step
        step *= max(shape[axis], 1)
    return tuple(strides)


def layout_class(tensor: Tensor) -> str:
    if tensor.strides is not None and tensor.size > 1:
        steps = [(stride, n) for stride, n in zip(tensor.strides, tensor.shape, strict=True) if n > 1]
        if any(stride == 0 for stride, _ in steps):
            return "expanded"
        if tensor.storage - tensor.offset != tensor.size:
            return "sliced"
        if steps != sorted(steps, reverse=True):
            return "transposed"
    return "offset" if tensor.offset else "dense"


def view(layout: str, shape: Shape, integer: Callable[[int, int], int]) -> tuple[Shape | None, int]:
    """Strides and an offset of the class, as far as the shape allows. Always draws two integers."""
    pick, gap = integer(0, 59), integer(1, 9)
    wide = [axis for axis, n in enumerate(shape) if n > 1]
    if layout == "offset":
        return None, gap
    if not wide or 0 in shape:
        return None, 0
    axis, changed = wide[pick % len(wide)], list(shape)
    order = list(range(len(shape)))
    if layout == "transposed" or (layout == "sliced" and pick < 20):
        order.append(order.pop(wide[pick % max(len(wide) - 1, 1)]))
    offset = max(gap - 4, 0)
    if layout == "transposed":
        return (dense_strides(shape, order), offset) if len(wide) > 1 else (None, 0)
    if layout == "expanded":
        changed[axis] = 1
        return tuple(s * (at != axis) for at, s in enumerate(dense_strides(changed))), offset
    inner = [other for other in order if other in wide][1:]
    if inner and gap % 3:  # the front of each longer row, which kernels often read in place
        changed[axis if axis in inner else inner[-1]] += gap
        return dense_strides(changed, order), gap // 2
    changed[axis] *= 2  # every other element
    return tuple(s * (1 + (at == axis)) for at, s in enumerate(dense_strides(changed, order))), gap // 5
