"""Small element-wise cases, laid end to end and judged as one.

On a small case, calling numpy costs more than its work. Joined, they take the route of any case of their
size. This is only a quicker way to a pass: a case that does not clearly pass here is judged alone.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, groupby
from typing import Any

import numpy as np

from cases.case import Case
from cases.catalogue import specs
from cases.dtypes import NUMPY, Array
from cases.judging.evidence import decisive, unchecked, uses_derived_bound, why_no_evidence
from cases.judging.expectation import expect, rule_for
from cases.judging.rules import ELEMENT_BY_ELEMENT, element_ratios
from cases.references.compiled.recorded import Recording, recorded, recording, stretches_of
from cases.tensor import Tensor

_LARGEST, _JOINED = 2**14, 2**19  # elements in one case, and about so many in a group
_FEWEST = 3


class Together:
    """Cases that differ only in shapes and values. `members` are their places among the caller's."""

    def __init__(self, members: list[int], cases: Sequence[Case], inputs: Sequence[Any]) -> None:
        self.members = members
        self._shapes = [cases[at].inferred[0][0].shape for at in members]
        edges = np.cumsum([0, *[cases[at].elements for at in members]])
        self.starts, size = edges[:-1], int(edges[-1])
        self._ends = edges[1:]
        self._filled = self._ends > self.starts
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
        expected_outputs = self.expectation.expected
        return bool(expected_outputs and self._filled.any()) and not any(
            expected.accepts or expected.is_complex for expected in expected_outputs
        )

    def _worst_ratios(self, position: int, actual: Array) -> Array:
        """Of each member that has elements. Infinity if its own stretch might not pass when judged alone."""
        rule, starts = self.expectation.rule(position), self.starts[self._filled]
        with recording(Recording.ON):
            expected = self.expectation.expected[position].recorded()
            ratios, evidence = element_ratios(rule, expected, recorded(actual)), []
            assert ratios is not None
            if expected.bound is not None:
                ratios = np.where(unchecked(expected, rule), np.inf, ratios)
                evidence = [decisive(expected)] if uses_derived_bound(rule, expected.dtype) else []
        [[ratios, *evidence]] = stretches_of([ratios, *evidence], [slice(0, actual.size)])
        worst: Array = np.maximum.reduceat(ratios, starts)
        if evidence:
            doubtful = np.flatnonzero(~np.logical_or.reduceat(evidence[0], starts) & (worst <= 1))
            places = list(map(slice, starts[doubtful].tolist(), self._ends[self._filled][doubtful].tolist()))
            for member, part in zip(doubtful, expected.parts(places) if places else (), strict=True):
                worst[member] = np.inf if why_no_evidence(part, rule) else worst[member]
        return worst

    @np.errstate(all="ignore")
    def passes(self, outputs: Sequence[Sequence[Array] | None]) -> dict[int, float]:
        """The worst error ratio of each member that passes. `outputs` are in the order of the cases."""
        expected_outputs = self.expectation.expected
        dtypes = [NUMPY[expected.dtype] for expected in expected_outputs]
        given, worst = [outputs[at] for at in self.members], np.zeros(len(self.members))
        for at, (arrays, shape) in enumerate(zip(given, self._shapes, strict=True)):
            if not _fit(arrays, shape, dtypes):
                given[at], worst[at] = [np.zeros(shape or (), dtype) for dtype in dtypes], np.inf
        for at, column in enumerate(zip(*given, strict=True)):
            each = self._worst_ratios(at, np.concatenate(column, axis=None))
            worst[self._filled] = np.maximum(worst[self._filled], each)
        return {at: ratio for at, ratio in zip(self.members, worst.tolist(), strict=True) if ratio <= 1}


def _fit(arrays: Sequence[Array] | None, shape: object, dtypes: list[np.dtype[Any]]) -> bool:
    if arrays is None or len(arrays) != len(dtypes):
        return False
    for array, dtype in zip(arrays, dtypes, strict=True):
        if array.shape != shape or array.dtype != dtype:
            return False
    return True


def _kind(case: Case) -> Hashable:
    """What cases of an element-wise operator must share to be joined; None for one that cannot be."""
    outputs, skip_reason = case.inferred
    if skip_reason or case.invalid or case.listed_outputs or case.elements > _LARGEST:
        return None
    for _, shape in outputs:
        if shape is None or shape != outputs[0].shape or math.prod(shape) != case.elements:
            return None
    kind: list[Hashable] = [case.op, case.rule, case.precision, case.conventions, repr(case.attrs)]
    for item in case.inputs:
        # Beside another input, a 0-d tensor is promoted by rules of its own.
        if isinstance(item, tuple) or (item and not item.shape and len(case.inputs) > 1):
            return None
        kind.append(item and item.dtype)
    return tuple(kind)


def _is_judged_by_element(case: Case) -> bool:
    rules = (rule_for(case, at, output.dtype) for at, output in enumerate(case.inferred[0]))
    return all(rule.name in ELEMENT_BY_ELEMENT for rule in rules)


def together(cases: Sequence[Case], inputs: Sequence[Any]) -> Iterator[Together]:
    """Groups of those cases that can be judged together."""
    pointwise = {op for op in {case.op for case in cases} if op in specs() and specs()[op].pointwise}
    kinds: dict[Hashable, list[int]] = defaultdict(list)
    for at, case in enumerate(cases):
        if case.op in pointwise and (kind := _kind(case)):
            kinds[kind].append(at)
    for alike in kinds.values():
        if not _is_judged_by_element(cases[alike[0]]):
            continue
        ends = accumulate(cases[at].elements for at in alike)
        for _, placed in groupby(alike, key=lambda _: next(ends) // _JOINED):
            members = list(placed)
            if len(members) >= _FEWEST and (group := Together(members, cases, inputs)).usable:
                yield group
