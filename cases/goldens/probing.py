"""Finding out by a trial whether a golden works element by element."""

import math
from typing import Any

import numpy as np

from cases.dtypes import Array
from cases.goldens.calling import quietly
from cases.goldens.plain import Golden
from cases.tensor import Tensor

# Not in order, of both signs and of many sizes, so that no sum, maximum or threshold over a row goes unseen.
_VALUES = (0.7, -2.5, 3e4, 0.01, 6.0, -0.3)


def _each_alone(spec: Golden, arrays: list[Array], shape: tuple[int, ...]) -> bool:
    whole = spec.call([x.copy() for x in arrays], {})
    for place in np.ndindex(arrays[0].shape):
        alone = spec.call([np.full(shape, x[place]) for x in arrays], {})
        for together, single in zip(whole, alone, strict=True):
            if together.shape != arrays[0].shape or single.shape != shape:
                return False
            if not np.allclose(float(together[place]), single.astype(float), 1e-6, 0, equal_nan=True):
                return False
    return True


def is_elementwise(spec: Golden, shape: tuple[int, ...] = (1,)) -> bool:
    """Whether each element, given alone in this shape, has the result that it has among others."""
    try:
        with quietly():
            return all(
                _each_alone(
                    spec, [np.roll(values, at).reshape(2, 3) for at in range(len(spec.inputs))], shape
                )
                for values in (_VALUES, (math.nan, *_VALUES[1:]))
            )
    except Exception:
        return False


def may_be_joined(spec: Golden) -> bool:
    """Whether small cases may be laid end to end, and large ones cut up, which is several times quicker."""
    numbers: list[Any] = [value for values in spec.choices.values() for value in values]
    if (spec.like and not spec.like.pointwise) or not all(isinstance(one, float) for one in numbers):
        return False
    if not (is_elementwise(spec) and is_elementwise(spec, ())):
        return False
    tensors = (Tensor(spec.dtypes[0], (0,)),) * len(spec.inputs)
    try:
        with quietly():
            estimated, results = spec.check(tensors, {}), spec.call([np.empty(0) for _ in tensors], {})
    except Exception:
        return False
    return spec.output_dtypes(results, tensors, estimated) == [output.dtype for output in estimated]
