"""Running an operator's reference on a case's inputs."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from cases.case import Case
from cases.defining.cuts import Cut
from cases.defining.spec import Spec
from cases.dtypes import is_float, promote, promote_pair
from cases.references.approx import Approx
from cases.references.precision import DOUBLE, SINGLE, Precision, lower_precision
from cases.shapes import Output
from cases.target import CHUNK, AnyOf, Target
from cases.tensor import Shape, Tensor

LARGEST_WHOLE = 2 * CHUNK
# Few pieces, since each converts anew the inputs that it needs whole.
PIECE, MOST_PIECES = 8 * CHUNK, 16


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


def _in_pieces(
    spec: Spec, case: Case, arrays: Sequence[Any], shapes: Sequence[Shape], cut: Cut, step: int
) -> list[Target]:
    """`step` places of the cut's axis at a time. `shapes` are those of the outputs as the cut sees them."""
    outputs = case.inferred[0]
    wholes: dict[int, Target] = {}
    for start in range(0, shapes[0][cut.outputs], step):
        part = slice(start, start + step)
        some = [
            array if array is None or axis is None else array[_along(axis, part)]
            for array, axis in zip(arrays, cut.inputs, strict=False)
        ]
        for at, piece in enumerate(_evaluate(spec, case, some, outputs)):
            size, place = math.prod(shapes[at]), _along(cut.outputs, part)
            whole = wholes.get(at) or Target(
                piece.dtype, outputs[at].shape or (), np.empty(size, piece.value.dtype), None
            )
            whole.value.reshape(shapes[at])[place] = piece.value.reshape(piece.shape)
            bound = whole.bound
            if piece.bound is not None:
                bound = np.zeros(size) if bound is None else bound
                bound.reshape(shapes[at])[place] = piece.bound.reshape(piece.shape)
            wholes[at] = whole._replace(bound=bound, vague=whole.vague + piece.vague)
    return list(wholes.values())


def _along(axis: int, part: slice) -> tuple[slice, ...]:
    return (*[slice(None)] * axis, part)


def _large(spec: Spec, case: Case, arrays: Sequence[Any]) -> list[Target] | None:
    """A piece at a time if it can be cut, which keeps the temporaries small and quick."""
    shapes = [output.shape or () for output in case.inferred[0]]
    if tuple in map(type, case.inputs) or not math.prod(shapes[0]):
        return None
    if spec.pointwise:
        flat = [None if array is None else np.broadcast_to(array, shapes[0]).reshape(-1) for array in arrays]
        sizes = [(math.prod(shape),) for shape in shapes]
        return _in_pieces(spec, case, flat, sizes, Cut([0] * len(flat), 0), CHUNK)
    if spec.cut and (cut := spec.cut(*spec.padded(case.inputs), **(spec.defaults | case.attrs))):
        pieces = min(case.elements // PIECE + 1, MOST_PIECES)
        return _in_pieces(spec, case, arrays, shapes, cut, -(-shapes[0][cut.outputs] // pieces))
    return None


def targets_of(spec: Spec, case: Case, arrays: Sequence[Any], outputs: Sequence[Output]) -> list[Target]:
    in_pieces = _large(spec, case, arrays) if case.elements > LARGEST_WHOLE else None
    targets = in_pieces or _evaluate(spec, case, arrays, outputs)
    for target, output in zip(targets, outputs, strict=True):
        if output.shape not in (None, target.shape):
            raise RuntimeError(f"its shape is {list(target.shape)}, but the spec infers {output.shape}")
    return targets
