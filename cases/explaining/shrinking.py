"""Shrinking a failing case to the simplest one that fails the same way."""

import math
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from cases.case import Case
from cases.dtypes import COMPLEX, NUMPY, is_float
from cases.generating import simpler
from cases.generating.inputs import make_array
from cases.generating.invalid import refusal
from cases.generating.simpler import Candidates
from cases.generating.simpler_graphs import graphs, node_list_of
from cases.tensor import Number, Tensor, tensors_of

Pass = Callable[[Case], Candidates]

SHOWN = 64  # a tensor of up to this many elements ends with its values written out
_SLICEABLE = 8192  # up to this many, its values are fixed so that the guilty ones can be cut out
_GRAPH_PATIENCE = 6  # times the seconds: each try compiles a graph, and may end the process


def _weight(value: Any) -> float:
    """How far an attribute or a value is from the plainest."""
    if isinstance(value, list | tuple):
        return 1 + sum(map(_weight, value))
    if not isinstance(value, int | float) or not math.isfinite(value):
        return 30
    digits = math.log2(1 + abs(value)) if value == int(value) else 8 + len(repr(value))
    return 1 + digits + (value < 0)


def complexity(case: Case) -> tuple[float, ...]:
    """The one definition of simpler: the lesser of these."""
    tensors = [tensor for inputs in (*case.before, case.inputs) for tensor in tensors_of(inputs)]
    graph = node_list_of(case)
    return (
        len(case.before),
        len(graph.nodes) if graph else 0,
        case.mode != "static",
        case.into is not None,
        len(tensors),
        sum(math.prod(filter(None, tensor.shape)) for tensor in tensors),
        sum(tensor.ndim for tensor in tensors),
        sum((t.strides is not None) + bool(t.offset) + (t.dynamic is not None) for t in tensors),
        len({tensor.dtype for tensor in tensors}),
        len(case.inputs) + sum(map(_weight, case.attrs.values())),
        sum(len(node.attrs) for node in graph.nodes) if graph else 0,
        sum(bool(t.fill) + bool(t.include) + bool(t.normal) for t in tensors),
        sum(t.values is None and t.size <= SHOWN for t in tensors),
        # Ones make a better example than zeros, which hide most mistakes.
        sum(_weight(n) if n else 2.5 for t in tensors if t.values and t.size <= SHOWN for n in t.values),
    )


def _shortest(number: float, dtype: str) -> Number:
    """The fewest digits that read back as the same number of the dtype."""
    for digits in range(1, 10):
        short = float(f"{number:.{digits}g}")
        if float(NUMPY[dtype].type(short)) == number:
            return short
    return number


def written_out(case: Case, most: int) -> Case:
    """The same call, with the values of its tensors of up to `most` elements listed."""

    def written(position: int, tensor: Tensor) -> Tensor:
        if tensor.values is not None or tensor.size > most or tensor.dtype in COMPLEX:
            return tensor
        array = make_array(tensor, case.seed, position).ravel()
        if is_float(tensor.dtype):
            numbers = [_shortest(n, tensor.dtype) for n in array.astype(float).tolist()]
        else:
            numbers = list(map(int, array.tolist()))
        return replace(tensor, **{**simpler.NO_VALUES, "values": tuple(numbers)})

    with np.errstate(all="ignore"):
        return simpler.each_tensor(case, written)


def _in_earlier_calls(shrink_pass: Pass, case: Case) -> Candidates:
    for at, call in enumerate(case.earlier()):
        for candidate in shrink_pass(replace(call, before=())):
            if candidate.attrs == case.attrs:
                yield replace(case, before=(*case.before[:at], candidate.inputs, *case.before[at + 1 :]))


class _Shrinker:
    def __init__(self, original: Case, still_fails: Callable[[Case], bool], seconds: float) -> None:
        self.original, self.still_fails = original, still_fails
        self.deadline = time.monotonic() + seconds * (_GRAPH_PATIENCE if node_list_of(original) else 1)
        self.tried: set[int] = set()

    def _allowed(self, case: Case) -> bool:
        earlier = case.earlier()
        if any(call.inferred[1] or call.signature() != case.signature() for call in earlier):
            return False
        return refusal(case) == refusal(self.original) if case.invalid else case.inferred[1] is None

    def _first_failing(self, candidates: Candidates, best: Case) -> Case | None:
        limit = complexity(best)
        for case in candidates:
            if time.monotonic() > self.deadline:
                break
            if case.key not in self.tried and complexity(case) < limit:
                self.tried.add(case.key)
                if self._allowed(case) and self.still_fails(case):
                    return case
        return None

    def run(self, best: Case, passes: Iterable[Pass]) -> Case:
        """Apply each pass while it helps, and all again until none does."""
        start = None
        while start is not best:
            start = best
            for shrink_pass in passes:
                while found := self._first_failing(shrink_pass(best), best):
                    best = found
        return best


def shrink(case: Case, still_fails: Callable[[Case], bool], seconds: float = 10) -> Case:
    """The simplest legal case found in that time for which `still_fails` holds; at worst, `case` itself."""
    if case.listed_outputs:
        return case
    shrinker = _Shrinker(case, still_fails, seconds)
    passes: list[Pass] = [graphs, *simpler.PASSES, partial(_in_earlier_calls, simpler.extents)]
    described = shrinker.run(case, passes)
    # Values follow from the shape, so a fault that needs certain ones shrinks further once they are fixed.
    start = written_out(described, _SLICEABLE)
    sliced = shrinker.run(start, passes)
    grew = (
        any(t.values and t.size > SHOWN for t in sliced.tensors) and sliced.elements * 2 > described.elements
    )
    best = written_out(described if grew else sliced, SHOWN)
    best = shrinker.run(best, [simpler.values, *passes])
    if best.key == case.key:
        return case
    if not best.before and all(tensor.values is not None for tensor in best.tensors):
        best = replace(best, seed=0)
    return replace(best, name="", source="")
