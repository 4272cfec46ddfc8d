"""Running an operator's reference on a case's inputs."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from cases.case import Case
from cases.defining.cuts import Cut
from cases.defining.departures import as_promoted
from cases.defining.spec import Spec
from cases.dtypes import is_float, promote, promote_pair
from cases.errors import InvalidCallError, NotCoveredError
from cases.evaluating.expected_output import ExpectedOutput
from cases.evaluating.pieces import Evaluate, cut_apart, element_by_element, spread
from cases.references.approx import Approx
from cases.references.compiled.recorded import Recording, recorded, recording
from cases.references.plain import as_float64
from cases.references.precision import DOUBLE, NARROWED_FLOAT32, Precision, precision_named
from cases.references.tiles import is_large
from cases.shapes import Output
from cases.target import AnyOf
from cases.tensor import Tensor, tensors_of

# By family, the inputs that kernels fold into other factors first, as in x * a + b. If one of them is
# infinite, that turns an infinite result into NaN, or the reverse.
_FOLDED_INPUTS = {
    "norm": ("x", "weight", "mean", "save_mean", "rstd", "invstd", "save_invstd"),
    "optimizer": ("m", "v", "average"),
}


def working_precision(case: Case, outputs: Sequence[Output]) -> Precision:
    reals = [out.dtype for out in outputs if is_float(out.dtype)] or [t.dtype for t in case.tensors]
    if "float64" in reals:
        return DOUBLE
    precision = case.precision or case.conventions.precision
    if precision in NARROWED_FLOAT32 and all(tensor.dtype != "float32" for tensor in case.tensors):
        precision = None
    return precision_named(precision, case.conventions.flushes_subnormals)


def _lifted(array: Any, tensor: Any, precision: Precision, common: str | None) -> Any:
    if not isinstance(tensor, Tensor):
        return tensor and [_lifted(*pair, precision, common) for pair in zip(array, tensor, strict=True)]
    x = Approx.of_input(array, tensor.dtype, precision)
    if common is None or common == tensor.dtype:
        return x
    if not is_float(common):  # a 0-d integer wraps into a narrower dtype
        return Approx.of_input(array.astype(common), common, precision)
    fits = is_float(tensor.dtype) and promote_pair(tensor.dtype, common) == common
    return x if fits else x.stored(common)


def lifted_inputs(spec: Spec, case: Case, outputs: Sequence[Output], arrays: Sequence[Any]) -> list[Any]:
    precision = working_precision(case, outputs)
    promoting = tensors_of(as_promoted(case.conventions, case.inputs))
    common = promote(promoting) if spec.promotes and len(promoting) > 1 else None
    if common and not is_float(common) and is_float(outputs[0].dtype):
        common = outputs[0].dtype  # as in a true division of integers
    return [_lifted(*pair, precision, common) for pair in zip(arrays, case.inputs, strict=True)]


def _evaluate(
    spec: Spec, case: Case, outputs: Sequence[Output], arrays: Sequence[Any]
) -> list[ExpectedOutput]:
    results = spec.reference(*spec.padded(lifted_inputs(spec, case, outputs, arrays)), **case.attrs)
    if isinstance(results, Approx | AnyOf):
        results = [results]
    return [ExpectedOutput.of(result, out.dtype) for result, out in zip(results, outputs, strict=True)]


def _cut_of(spec: Spec, case: Case, arrays: Sequence[Any]) -> Cut | None:
    assert spec.cut
    inputs = [
        x.resized(array.shape) if isinstance(x, Tensor) else x
        for x, array in zip(case.inputs, arrays, strict=True)
    ]
    return spec.cut(*spec.padded(inputs), **(spec.defaults | case.attrs))


def _compiled(
    evaluate: Evaluate, mode: Recording, plainly: Evaluate, arrays: Sequence[Any]
) -> list[ExpectedOutput]:
    """A formula that does what only plain arrays can, such as overwriting one, takes the plain route."""
    try:
        with recording(mode):
            return evaluate(arrays)
    except (InvalidCallError, NotCoveredError, MemoryError):
        raise
    except Exception:
        return plainly(arrays)


def _evaluate_large(
    spec: Spec, case: Case, outputs: Sequence[Output], arrays: Sequence[Any]
) -> list[ExpectedOutput]:
    evaluate = partial(_evaluate, spec, case, outputs)
    shapes = [output.shape for output in outputs if output.shape and math.prod(output.shape)]
    divisible = len(shapes) == len(outputs) and tuple not in map(type, case.inputs)
    if divisible and spec.pointwise:
        in_tiles = partial(element_by_element, evaluate, shapes=shapes)
        return _compiled(evaluate, Recording.WITHOUT_WHOLE_ARRAYS, in_tiles, spread(arrays, shapes[0]))
    compiled = partial(_compiled, evaluate, Recording.ON, evaluate)
    if divisible and spec.cut:
        return cut_apart(compiled, partial(_cut_of, spec, case), arrays, shapes)
    return compiled(arrays)


@recording(Recording.ON)
def _folds_an_infinity(spec: Spec, arrays: Sequence[Any]) -> bool:
    for at, (parameter, x) in enumerate(zip(spec.inputs, arrays, strict=False)):
        is_folded = at != spec.data and parameter.name in _FOLDED_INPUTS[spec.family]
        if is_folded and isinstance(x, np.ndarray) and np.isinf(as_float64(recorded(x))).any():
            return True
    return False


def expected_outputs_of(
    spec: Spec, case: Case, arrays: Sequence[Any], outputs: Sequence[Output]
) -> list[ExpectedOutput]:
    expected_outputs = (_evaluate_large if is_large(case.elements) else _evaluate)(
        spec, case, outputs, arrays
    )
    for expected, output in zip(expected_outputs, outputs, strict=True):
        if output.shape not in (None, expected.shape):
            raise RuntimeError(f"its shape is {list(expected.shape)}, but the spec infers {output.shape}")
    if spec.family in _FOLDED_INPUTS and _folds_an_infinity(spec, arrays):
        return [expected._replace(nan_is_inf=True) for expected in expected_outputs]
    return expected_outputs
