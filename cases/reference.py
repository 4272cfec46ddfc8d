"""Running an operator's reference on a case's inputs."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from cases.approx import Approx
from cases.case import Case, Tensor
from cases.dtypes import Array, is_float, promote, promote_pair
from cases.precision import DOUBLE, SINGLE, Precision, lower_precision
from cases.shapes import Output
from cases.spec import Spec
from cases.target import CHUNK, AnyOf, Target


def _working_precision(case: Case, outputs: Sequence[Output]) -> Precision:
    reals = [out.dtype for out in outputs if is_float(out.dtype)] or [t.dtype for t in case.tensors]
    if "float64" in reals:
        return DOUBLE
    return lower_precision(case.precision) if case.precision else SINGLE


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


def _evaluate(spec: Spec, case: Case, arrays: Sequence[Any], outputs: Sequence[Output]) -> list[Target]:
    precision = _working_precision(case, outputs)
    common = promote(case.tensors) if spec.promotes and len(case.tensors) > 1 else None
    if common and not is_float(common) and is_float(outputs[0].dtype):
        common = outputs[0].dtype  # as in a true division of integers
    operands = [_lifted(*pair, precision, common) for pair in zip(arrays, case.inputs, strict=True)]
    results = spec.reference(*spec.padded(operands), **case.attrs)
    if isinstance(results, Approx | AnyOf):
        results = [results]
    return [Target.of(result, out.dtype) for result, out in zip(results, outputs, strict=True)]


def _in_chunks(
    spec: Spec, case: Case, arrays: Sequence[Array | None], outputs: Sequence[Output]
) -> list[Target]:
    """An element-wise reference a piece at a time, which keeps its temporaries small and quick."""
    shape = outputs[0].shape or ()
    size = math.prod(shape)
    flat = [None if array is None else np.broadcast_to(array, shape).reshape(-1) for array in arrays]
    wholes: dict[int, Target] = {}
    for start in range(0, size, CHUNK):
        part = slice(start, start + CHUNK)
        pieces = _evaluate(spec, case, [None if array is None else array[part] for array in flat], outputs)
        for at, piece in enumerate(pieces):
            whole = wholes.get(at) or Target(piece.dtype, shape, np.empty(size, piece.value.dtype), None)
            whole.value[part] = piece.value
            bound = whole.bound
            if piece.bound is not None:
                bound = np.zeros(size) if bound is None else bound
                bound[part] = piece.bound
            wholes[at] = whole._replace(bound=bound, vague=whole.vague + piece.vague)
    return list(wholes.values())


def targets_of(spec: Spec, case: Case, arrays: Sequence[Any], outputs: Sequence[Output]) -> list[Target]:
    chunked = spec.pointwise and case.elements > 2 * CHUNK and tuple not in map(type, case.inputs)
    chunked = chunked and math.prod(outputs[0].shape or ()) > 0
    targets = (_in_chunks if chunked else _evaluate)(spec, case, arrays, outputs)
    for target, output in zip(targets, outputs, strict=True):
        if output.shape not in (None, target.shape):
            raise RuntimeError(f"its shape is {list(target.shape)}, but the spec infers {output.shape}")
    return targets
