"""Small element-wise cases, laid end to end and judged as one.

On a small case, calling numpy costs more than its work. This is only a quicker way to a pass:
a case that does not clearly pass here is judged alone.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any

import numpy as np

from cases.case import Case
from cases.defining.registry import specs
from cases.dtypes import NUMPY, Array
from cases.judging.expectation import expect
from cases.judging.rules import ELEMENT_BY_ELEMENT, shares_under
from cases.references.tiles import CHUNK
from cases.tensor import Tensor

_LARGEST = CHUNK // 4
_FEWEST = 3


class Together:
    """Cases that differ only in shapes and values. `members` are their places among the caller's."""

    def __init__(self, members: list[int], cases: Sequence[Case], inputs: Sequence[Any]) -> None:
        self.members = members
        self._shapes = [cases[at].inferred[0][0].shape for at in members]
        *self.starts, size = accumulate((cases[at].elements for at in members), initial=0)
        first = cases[members[0]]
        flat = tuple(
            Tensor(item.dtype, (size,)) if isinstance(item, Tensor) else None for item in first.inputs
        )
        columns = zip(*[inputs[at] for at in members], strict=True)
        arrays = [item and self._joined(column) for item, column in zip(flat, columns, strict=True)]
        self.expectation = expect(replace(first, inputs=flat, before=()), arrays)

    def _joined(self, arrays: Sequence[Array]) -> Array:
        return np.concatenate(
            [
                array if array.shape == shape else np.broadcast_to(array, shape or ())
                for array, shape in zip(arrays, self._shapes, strict=True)
            ],
            axis=None,
        )

    @property
    def usable(self) -> bool:
        targets, rule = self.expectation.targets, self.expectation.rule
        return bool(targets) and all(
            not target.accepts and rule(at).name in ELEMENT_BY_ELEMENT for at, target in enumerate(targets)
        )

    @np.errstate(all="ignore")
    def passes(self, outputs: Sequence[Sequence[Array] | None]) -> dict[int, float]:
        """The members that pass, each with its worst share. `outputs` are by place, as the cases were."""
        targets = self.expectation.targets
        dtypes = [NUMPY[target.dtype] for target in targets]
        given, worst = [outputs[at] for at in self.members], np.zeros(len(self.members))
        for at, (arrays, shape) in enumerate(zip(given, self._shapes, strict=True)):
            if not _fit(arrays, shape, dtypes):
                given[at], worst[at] = [np.zeros(shape or (), dtype) for dtype in dtypes], np.inf
        for at, (target, column) in enumerate(zip(targets, zip(*given, strict=True), strict=True)):
            _, shares = shares_under(self.expectation.rule(at), target, np.concatenate(column, axis=None))
            np.maximum(worst, np.maximum.reduceat(shares, self.starts), out=worst)
            if target.vague:
                worst[np.add.reduceat(target.vague_elements(), self.starts, dtype=np.intp) > 0] = np.inf
        return {at: share for at, share in zip(self.members, worst.tolist(), strict=True) if share <= 1}


def _fit(arrays: Sequence[Array] | None, shape: object, dtypes: list[np.dtype[Any]]) -> bool:
    return (
        arrays is not None
        and [array.dtype for array in arrays if array.shape == shape] == dtypes
        and len(arrays) == len(dtypes)
    )


def _kind(case: Case) -> Hashable:
    """What cases must share to be joined; None for one that cannot be."""
    outputs, excuse = case.inferred
    if excuse or case.invalid or not specs()[case.op].pointwise or case.elements > _LARGEST:
        return None
    shape = outputs[0].shape
    if shape is None or 0 in shape or any(output.shape != shape for output in outputs):
        return None
    dtypes = []
    for item in case.inputs:
        # Beside another input, a 0-d tensor is promoted by rules of its own.
        if isinstance(item, tuple) or (item and not item.shape and len(case.inputs) > 1):
            return None
        dtypes.append(item and item.dtype)
    return case.op, case.rule, case.precision, repr(case.attrs), *dtypes


def together(cases: Sequence[Case], inputs: Sequence[Any]) -> Iterator[Together]:
    """Groups of those cases that can be judged together."""
    kinds: dict[Hashable, list[list[int]]] = defaultdict(lambda: [[]])
    room: dict[Hashable, int] = defaultdict(int)
    for at, case in enumerate(cases):
        if (kind := _kind(case)) is not None:
            if room[kind] + case.elements > CHUNK:
                kinds[kind].append([])
                room[kind] = 0
            kinds[kind][-1].append(at)
            room[kind] += case.elements
    for groups in kinds.values():
        for members in groups:
            if len(members) >= _FEWEST and (group := Together(members, cases, inputs)).usable:
                yield group
