"""What follows from a case's description without making its tensors: outputs, size, cost and cell."""

import inspect
import math
from collections.abc import Callable, Sequence
from traceback import extract_tb
from typing import Any, NamedTuple

from cases.catalogue import specs
from cases.cells.cell import Cell
from cases.cells.layouts import layout_class
from cases.cells.sizes import shape_class
from cases.cells.values import ANY_DTYPE_FILLS
from cases.conventions import PYTORCH, Conventions
from cases.defining.departures import declared_outputs
from cases.dtypes import ARRAY_DTYPES, COMPLEX
from cases.errors import InvalidCallError, NotCoveredError
from cases.shapes import Output
from cases.statuses import SkipReason, Status
from cases.tensor import Inputs, Tensor, tensors_of

_CALL_COST = 2000  # what any call costs, in elements


Inferred = tuple[Sequence[Output], SkipReason | None]  # the outputs of a call, or why it has none


class Measures(NamedTuple):
    elements: int  # in the largest tensor, outputs included
    cost: int  # a rough estimate of the work, in elements
    cell: Cell  # by the data input's dtype, the largest input's shape, the first unusual values and layout


def skip_reason_for(error: InvalidCallError | NotCoveredError) -> SkipReason:
    if isinstance(error, NotCoveredError):
        return SkipReason.unsupported(str(error))
    return SkipReason(Status.UNSUPPORTED, f"not a legal call: {error}", is_illegal=True)


def reference_failure(op: str, error: Exception, function: Callable[..., Any] | None = None) -> SkipReason:
    """For an exception from a spec, or from `function`. It names the last line that ran in its file."""
    code = getattr(inspect.unwrap(function or specs()[op].reference), "__code__", None)
    places = [(frame.filename, frame.lineno) for frame in extract_tb(error.__traceback__)]
    if code:
        places = [
            (code.co_filename, code.co_firstlineno),
            *(at for at in places if at[0] == code.co_filename),
        ]
    problem = f"{places[-1][0]}:{places[-1][1]}: {type(error).__name__}: {error!s:.200}"
    return SkipReason(Status.SKIPPED, f"the reference of {op} failed: {problem}", reference_failed=True)


def infer(op: str, inputs: Inputs, attrs: dict[str, Any], conventions: Conventions) -> Inferred:
    spec = specs().get(op)
    if spec is None:
        return (), SkipReason.unsupported(f"the farm has no operator {op}")
    try:
        if conventions is PYTORCH:
            return spec.check(inputs, attrs), None
        return declared_outputs(conventions, spec, inputs, attrs), None
    except (InvalidCallError, NotCoveredError) as error:
        return (), skip_reason_for(error)
    except Exception as error:  # a faulty spec must cost one case and not the run
        return (), reference_failure(op, error)


def as_listed(outputs: Sequence[Tensor]) -> Inferred:
    if any(one.dtype in COMPLEX for one in outputs):
        return (), SkipReason.unsupported("complex numbers as expected values")
    return [Output(one.dtype, one.shape if one.dynamic is None else None) for one in outputs], None


def _value_class(tensor: Tensor) -> str:
    if tensor.fill:
        return "ordinary" if tensor.fill in ANY_DTYPE_FILLS else tensor.fill
    if tensor.values is None and tensor.constant is None and not tensor.include:
        return "ordinary"
    stated = tensor.values or (*tensor.include, tensor.constant or 0)
    if not all(map(math.isfinite, stated)):
        return "special"
    return "ordinary" if tensor.constant is None else "constant_rows"


def measure(op: str, inputs: Inputs, attrs: dict[str, Any], mode: str, inferred: Inferred) -> Measures:
    spec, (outputs, skip_reason) = specs().get(op), inferred
    tensors = tensors_of(inputs)
    sizes = [math.prod(out.shape or ()) for out in outputs]
    main, largest, values, layout = None, 0, "ordinary", "dense"
    for tensor in tensors:
        size = math.prod(tensor.shape)
        sizes.append(size)
        if main is None or (largest and (not size or (size, tensor.ndim) > (largest, main.ndim))):
            main, largest = tensor, size
        if values == "ordinary":
            values = _value_class(tensor)
        if layout == "dense":
            layout = layout_class(tensor)
    cost = _CALL_COST + sum(sizes)
    if spec and spec.work and not skip_reason:
        cost += spec.work(*spec.padded(inputs), **(spec.defaults | attrs))
    if main is None:
        return Measures(max(sizes, default=0), cost, Cell("none", "empty", values, layout, mode))
    if not largest:
        values, layout = "ordinary", "dense"
    dtype = ((spec and spec.data and spec.data_tensor(inputs)) or tensors[0]).dtype
    shape = shape_class(main.shape, ARRAY_DTYPES[dtype].itemsize if dtype in ARRAY_DTYPES else 1)
    return Measures(max(sizes), cost, Cell(dtype, shape, values, layout, mode))
