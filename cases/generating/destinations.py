"""The arrays that a case gives a library to write its results into."""

from random import Random

from cases.case import Case
from cases.catalogue import specs
from cases.cells.cell import Destination
from cases.cells.layouts import layout_class, view
from cases.dtypes import Array
from cases.generating.inputs import GAP_FILLER, make_array
from cases.tensor import Tensor


def overwritten_input(case: Case) -> int | None:
    """The position of the data input, if it can hold the first output."""
    position = 0 if case.listed_outputs else specs()[case.op].data
    for x, output in zip(case.inputs[position:][:1], case.inferred[0], strict=False):
        if isinstance(x, Tensor) and (x.dtype, x.shape) == output and layout_class(x) != "expanded":
            return position
    return None


def make_destinations(case: Case) -> list[Array | int] | None:
    """For each output an array, or the position of the input that it overwrites. None for a usual call."""
    if case.into is None or case.invalid or case.inferred[1]:
        return None
    is_view = case.into not in (Destination.DENSE, Destination.INPUT)
    integer = Random(case.seed).randint
    destinations: list[Array | int] = []
    for dtype, shape in case.inferred[0]:
        if shape is None:  # it depends on the values
            return None
        strides, offset = view(case.into, shape, integer) if is_view else (None, 0)
        tensor = Tensor(dtype, shape, constant=GAP_FILLER, strides=strides, offset=offset)
        destinations.append(make_array(tensor, case.seed, 0))
    if case.into == Destination.INPUT and (position := overwritten_input(case)) is not None:
        destinations[0] = position
    return destinations
