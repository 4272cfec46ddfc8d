"""What follows from a case's description without making its tensors: outputs, size, cost and cell."""

import math
from collections.abc import Sequence

from cases.case import Case, Cell, Excuse, Tensor
from cases.dtypes import NUMPY
from cases.errors import InvalidCallError, NotCoveredError
from cases.layouts import layout_class
from cases.registry import specs
from cases.shapes import Output
from cases.sizes import shape_class
from cases.values import ANY_DTYPE_FILLS

_CALL_COST = 2000  # what any call costs, in elements


def excuse_for(error: InvalidCallError | NotCoveredError) -> Excuse:
    if isinstance(error, NotCoveredError):
        return "unsupported", str(error)
    return "unsupported", f"not a legal call: {error}"


def infer(case: Case) -> tuple[Sequence[Output], Excuse | None]:
    """The case's outputs, or why it has none."""
    spec = specs().get(case.op)
    if case.excuse or spec is None:
        return (), case.excuse or ("unsupported", f"the farm has no operator {case.op}")
    try:
        return spec.check(case.inputs, case.attrs), None
    except (InvalidCallError, NotCoveredError) as error:
        return (), excuse_for(error)


def _sizes(case: Case) -> list[int]:
    return [tensor.size for tensor in case.tensors] + [math.prod(out.shape or ()) for out in case.inferred[0]]


def elements(case: Case) -> int:
    return max(_sizes(case), default=0)


def cost(case: Case) -> int:
    work = 0
    if case.inferred[1] is None and (spec := specs()[case.op]).work:
        work = spec.work(*spec.padded(case.inputs), **{**spec.defaults, **case.attrs})
    return _CALL_COST + sum(_sizes(case)) + work


def _value_class(tensor: Tensor) -> str:
    if tensor.fill:
        return "ordinary" if tensor.fill in ANY_DTYPE_FILLS else tensor.fill
    if tensor.values is None and tensor.constant is None and not tensor.include:
        return "ordinary"
    stated = tensor.values or (*tensor.include, tensor.constant or 0)
    if not all(map(math.isfinite, stated)):
        return "special"
    return "ordinary" if tensor.constant is None else "constant_rows"


def cell(case: Case) -> Cell:
    """Named by the data input's dtype, the largest input's shape, and the first unusual values and layout."""
    if not case.tensors:
        return Cell("none", "empty", "ordinary", "dense", case.mode)
    spec = specs().get(case.op)
    dtype = ((spec and spec.data_tensor(case.inputs)) or case.tensors[0]).dtype
    main, values, layout = case.tensors[0], "ordinary", "dense"
    for tensor in case.tensors:
        if main.size and (not tensor.size or (tensor.size, tensor.ndim) > (main.size, main.ndim)):
            main = tensor
        if values == "ordinary":
            values = _value_class(tensor)
        if layout == "dense":
            layout = layout_class(tensor)
    if not main.size:
        values, layout = "ordinary", "dense"
    itemsize = NUMPY[dtype].itemsize if dtype in NUMPY else 1
    return Cell(dtype, shape_class(main.shape, itemsize), values, layout, case.mode)
