"""What follows from a case's description without making its tensors: outputs, size, cost and cell."""

import math
from collections.abc import Sequence

from cases.case import Case, Cell, Excuse, Measures
from cases.defining.registry import specs
from cases.dtypes import NUMPY
from cases.errors import InvalidCallError, NotCoveredError
from cases.generating.layouts import layout_class
from cases.generating.sizes import shape_class
from cases.generating.values import ANY_DTYPE_FILLS
from cases.shapes import Output
from cases.tensor import Tensor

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


def _value_class(tensor: Tensor) -> str:
    if tensor.fill:
        return "ordinary" if tensor.fill in ANY_DTYPE_FILLS else tensor.fill
    if tensor.values is None and tensor.constant is None and not tensor.include:
        return "ordinary"
    stated = tensor.values or (*tensor.include, tensor.constant or 0)
    if not all(map(math.isfinite, stated)):
        return "special"
    return "ordinary" if tensor.constant is None else "constant_rows"


def measure(case: Case) -> Measures:
    spec, (outputs, excuse) = specs().get(case.op), case.inferred
    sizes = [math.prod(out.shape or ()) for out in outputs]
    main, largest, values, layout = None, 0, "ordinary", "dense"
    for tensor in case.tensors:
        size = math.prod(tensor.shape)
        sizes.append(size)
        if main is None or (largest and (not size or (size, tensor.ndim) > (largest, main.ndim))):
            main, largest = tensor, size
        if values == "ordinary":
            values = _value_class(tensor)
        if layout == "dense":
            layout = layout_class(tensor)
    cost = _CALL_COST + sum(sizes)
    if spec and spec.work and not excuse:
        cost += spec.work(*spec.padded(case.inputs), **(spec.defaults | case.attrs))
    if main is None:
        return Measures(max(sizes, default=0), cost, Cell("none", "empty", values, layout, case.mode))
    if not largest:
        values, layout = "ordinary", "dense"
    dtype = ((spec and spec.data and spec.data_tensor(case.inputs)) or case.tensors[0]).dtype
    shape = shape_class(main.shape, NUMPY[dtype].itemsize if dtype in NUMPY else 1)
    return Measures(max(sizes), cost, Cell(dtype, shape, values, layout, case.mode))
