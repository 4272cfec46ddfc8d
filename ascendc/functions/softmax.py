"""SoftMax and its relatives."""

from typing import Any

from ascendc.functions.rows import Role, row_function
from ascendc.functions.tiles import Function, Spare
from opsnn.elementwise import Formula, Value, maximum
from opsnn.ops.exponential import log10
from opsnn.ops.softmax import softmax_gradient
from opsnn.rowwise import largest, total


def _first_powers(x: Value) -> list[Value]:
    top = largest(x)
    powers = (x - top).exp()
    return [powers, total(powers), top]


def _softmax(x: Value) -> list[Value]:
    powers, row_sum, top = _first_powers(x)
    return [powers / row_sum, row_sum, top]


def _log_softmax(x: Value) -> list[Value]:
    """To base 10, as documented."""
    probabilities, row_sum, top = _softmax(x)
    return [log10(probabilities), row_sum, top]


def _more_powers(x: Value, old_sum: Value, old_top: Value) -> list[Value]:
    """One more tile of longer rows. The last result rescales what the earlier tiles gave."""
    top = maximum(largest(x), old_top)
    powers, rescale = (x - top).exp(), (old_top - top).exp()
    return [powers, rescale * old_sum + total(powers), top, rescale]


def _more_probabilities(x: Value, old_sum: Value, old_top: Value) -> list[Value]:
    powers, row_sum, top, rescale = _more_powers(x, old_sum, old_top)
    return [powers / row_sum, row_sum, top, rescale * old_sum / row_sum]


def _function(formula: Formula, outputs: list[Role], inputs: list[Role]) -> Function:
    """A call's last size says whether the statistics are packed."""
    in_blocks = row_function(formula, outputs, inputs)
    packed = row_function(
        formula, *[[Role.PACKED if x is ROW else x for x in side] for side in (outputs, inputs)]
    )

    def function(spare: Spare, *arguments: Any) -> None:
        (packed if arguments[-1] else in_blocks)(spare, *arguments[:-1])

    return function


ALL, ROW = Role.MATRIX, Role.BLOCKS
FUNCTIONS = {
    "SoftMax": _function(_softmax, [ALL, ROW, ROW], [ALL]),
    "LogSoftMax": _function(_log_softmax, [ALL, ROW, ROW], [ALL]),
    "SimpleSoftMax": _function(lambda row_sum, top, x: (x - top).exp() / row_sum, [ALL], [ROW, ROW, ALL]),
    "SoftmaxFlash": _function(_more_probabilities, [ALL, ROW, ROW, ROW], [ALL, ROW, ROW]),
    "SoftmaxFlashV2First": _function(_first_powers, [ALL, ROW, ROW], [ALL]),
    "SoftmaxFlashV2": _function(_more_powers, [ALL, ROW, ROW, ROW], [ALL, ROW, ROW]),
    "SoftmaxGrad": _function(softmax_gradient, [ALL], [ALL, ALL]),
    "SoftmaxGradFront": _function(lambda grad, y: total(grad * y), [ROW], [ALL, ALL]),
}
