"""Element-wise functions that are recorded once, and then called on one tile after another."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from cases.dtypes import Array
from cases.references import tiles
from cases.references.compiled.program import Patch
from cases.references.compiled.recorded import Recording, program_of, recording, start_of, step


class TileFunction:
    """It works on what is put in its `arguments`."""

    def __init__(self, f: Callable[..., Array], dtypes: Sequence[Any], work: int) -> None:
        self.arguments = [np.empty(tiles.CHUNK, dtype) for dtype in dtypes]
        with recording(Recording.ON):
            self._program = program_of([f(*map(start_of, self.arguments))], work)

    def __call__(self, size: int) -> Array:
        return self._program.run(0, size)[0]


def patch_step(old: Array, where: Array, f: Callable[..., Array], operands: Sequence[Any]) -> Array:
    """Record that `f` of the operands replaces the `old` elements under a mask, which is seldom set."""
    work = old.size // 2

    @cache
    def function_of(*dtypes: Any) -> TileFunction:
        return TileFunction(lambda old, mask, *others: np.where(mask, f(*others), old), dtypes, work)

    def overwrite(*arrays: Array) -> None:
        function, (result, mask) = function_of(*[array.dtype for array in arrays]), arrays[:2]
        count = int(np.count_nonzero(mask))
        places, size = (mask.nonzero()[0], count) if 4 * count < mask.size else (slice(None), result.size)
        for argument, array in zip(function.arguments, arrays, strict=True):
            argument[:size] = array[places] if array.ndim else array
        result[places] = function(size)

    return step(Patch(overwrite), old.dtype, (old, where, *operands))  # type: ignore[no-any-return]
