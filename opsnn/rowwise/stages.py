"""Cutting a row formula into stages.

A value's level is the number of reductions that must end, one after another, before it can be computed,
and each level is a stage. Values compare element by element, so they are looked up by `id`.
"""

from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

import npu
from npu import float32, int32
from opsnn.elementwise import Value
from opsnn.elementwise.program import walk
from opsnn.rowwise.values import LENGTH, POSITION, Reduction


class Varies(Enum):
    """How an input or output changes over a tile."""

    BY_ROW = auto()  # it has one number for each whole row
    FULLY = auto()
    PARTLY = auto()  # along the row, but it is broadcast in the tile


class Stage(NamedTuple):
    given: list[Value]  # inputs, numbers for each row, and tiles that earlier stages kept
    results: list[Value]  # tiles that are stored, reduced, or kept for later stages
    reductions: list[tuple[Reduction, Value]]  # each with the tile that it reads
    still_needed: set[int]  # by later stages


def as_elements(dst: npu.LocalTensor, src: npu.LocalTensor, width: int, repeats: int) -> None:
    """A copy that is a whole tile, even of a value that is broadcast."""
    npu.copy(dst, src, width, repeats)


class Graph:
    """A traced formula: each value's level, and which values have one number for each row."""

    def __init__(self, inputs: dict[int, Varies], outputs: Sequence[Value]) -> None:
        self.values, _ = walk(outputs, lambda _: False)
        self.by_row: set[int] = set()
        self._inputs = inputs
        self._level: dict[int, int] = {}
        for value in self.values:
            below = max([self._level[id(x)] for x in value.sources], default=0)
            self._level[id(value)] = below + isinstance(value, Reduction)
            if self._varies_by_row(value):
                self.by_row.add(id(value))

    def stages(self, stored: Sequence[Value], *, keeps: bool) -> list[Stage]:
        """The stages that compute every reduction and the `stored` tiles.

        If a stage `keeps` nothing for the next, that one computes again what it needs.
        """
        reductions = [value for value in self.values if isinstance(value, Reduction)]
        levels = {self._level[id(x)] - 1 for x in reductions} | {self._level[id(y)] for y in stored}
        kept: set[int] = set()
        drafts = []
        for level in sorted(levels):
            reduced = [(x, self._operand(x)) for x in reductions if self._level[id(x)] - 1 == level]
            wanted = [operand for _, operand in reduced] + [y for y in stored if self._level[id(y)] == level]
            computed, given = walk(wanted, lambda x: id(x) in kept or self._is_given(x))
            kept.update(id(x) for x in computed if keeps and self._is_worth_keeping(x))
            drafts.append((given, computed, reduced, set(map(id, wanted))))
        stages: list[Stage] = []
        later: set[int] = set()
        for given, computed, reduced, own in reversed(drafts):
            results = [x for x in computed if id(x) in own or id(x) in later]
            stages.insert(0, Stage(given, results, reduced, later))
            later = later | kept.intersection(map(id, given))
        return stages

    def _varies_by_row(self, value: Value) -> bool:
        if id(value) in self._inputs:
            return self._inputs[id(value)] is Varies.BY_ROW
        if value is POSITION or value.instruction is as_elements:
            return False
        return isinstance(value, Reduction) or all(id(x) in self.by_row for x in value.sources)

    def _is_given(self, value: Value) -> bool:
        """Whether instructions on tiles read the value, where they would otherwise compute it."""
        if id(value) in self._inputs or value is POSITION or value is LENGTH:
            return True
        return id(value) in self.by_row and value.dtype in (float32, int32) and bool(value.sources)

    def _is_worth_keeping(self, value: Value) -> bool:
        """A widened input costs less to make again than its room does."""
        is_cheap = len(value.sources) < 2 and all(id(x) in self._inputs for x in value.sources)
        return value.dtype in (float32, int32) and not is_cheap

    def _operand(self, reduction: Reduction) -> Value:
        """What a reduction reads, as a whole tile."""
        (x,) = reduction.sources
        is_broadcast = self._is_given(x) and self._inputs.get(id(x)) is not Varies.FULLY
        return Value(x.dtype, as_elements, x) if is_broadcast else x
