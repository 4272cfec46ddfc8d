"""The cases that CANN's precision standard asks of a contributed operator.

The operator's own generator makes each call, from extents and values of the kinds that the standard names.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import product
from random import Random
from typing import Any, NamedTuple

from cases.case import Case
from cases.cells.cell import Cell
from cases.cells.sizes import MAX_RANK, MEDIUM
from cases.defining.draw import Aim, Draw, Range
from cases.defining.spec import Spec
from cases.dtypes import is_float, limits
from cases.generating.sampler import Sampler, drawn_case
from cases.tensor import Shape, Tensor

LARGEST_EXTENT = 2**20
_REACH = 5  # of uniform values, and of the mean of normal ones
_NONFINITE = ((math.nan,), (math.inf,), (-math.inf,), (math.inf, -math.inf))
_ATTEMPTS = 40


class Wanted(NamedTuple):
    """One line of the standard's table."""

    dtype: str
    rank: int
    shape: str = "ragged"  # a shape class: the special ones are empty, single and long
    include: tuple[float, ...] = ()
    attrs: tuple[tuple[str, Any], ...] = ()


class _StandardDraw(Draw):
    def __init__(self, spec: Spec, aim: Aim, rng: Random, wanted: Wanted) -> None:
        super().__init__(spec, aim, rng.random, rng.random)
        self._wanted, self._is_normal = wanted, self.chance(0.5)

    def size(self, most: int, least: int = 1) -> int:
        """A power of two, or one less."""
        power = 2 ** self.integer(0, max(most, 1).bit_length() - 1)
        return max(power - self.chance(0.5), least)

    def shape(self, min_rank: int = 0, max_rank: int = MAX_RANK, *, most: int | None = None) -> Shape:
        rank, name = min(max(self._wanted.rank, min_rank), max_rank), self._wanted.shape
        most, shape = max(min(self.most, most or self.most), 1), [1] * rank
        axes = self.shuffled(range(rank))
        if name == "long":
            shape[axes[0]] = min(LARGEST_EXTENT, 2 ** (most.bit_length() - 1))
        elif name != "single":
            room = min(most, LARGEST_EXTENT if self.chance(0.03) else MEDIUM)
            for later, axis in reversed(list(enumerate(axes))):
                shape[axis] = self.size(max(room >> later, min(room, 2)))
                room //= shape[axis]
        if name == "empty":
            shape[axes[0]] = 0
        return tuple(shape)

    def tensor(
        self,
        shape: Sequence[int],
        dtype: str | None = None,
        *,
        usual: Range | None = None,
        within: Range | None = None,
        pointwise: bool = False,
    ) -> Tensor:
        dtype = dtype or self.dtype
        low, high = within or limits(dtype)[:2]
        span = max(low, -_REACH), min(high, _REACH)
        include = self._wanted.include if is_float(dtype) else ()
        tensor = Tensor(dtype, tuple(shape), span if span[0] < span[1] else within, include=include)
        if self._is_normal and dtype != "bool":
            return replace(tensor, normal=(self.real(-_REACH, _REACH), self.real(0.1, 2)), range=within)
        return tensor


class CannSampler(Sampler):
    """First the special cases; then every combination of dtype, rank and attributes, over and over."""

    def _special(self) -> Iterator[Wanted]:
        for dtype in self.dtypes.names:
            yield from (Wanted(dtype, rank, "empty") for rank in (1, 2, 4))
            yield from (Wanted(dtype, 1, "single"), Wanted(dtype, 4, "single"), Wanted(dtype, 2, "long"))
            if "special" in self.values[dtype].names:
                yield from (Wanted(dtype, rank, include=one) for rank, one in enumerate(_NONFINITE, 1))

    @cached_property
    def _tables(self) -> tuple[list[Wanted], list[Wanted]]:
        listed = [
            [(name, one) for one in attr.choices] for name, attr in self.spec.attrs.items() if attr.choices
        ]
        combinations = product(product(*listed), range(1, MAX_RANK + 1), self.dtypes.names)
        return list(self._special()), [
            Wanted(dtype, rank, attrs=attrs) for attrs, rank, dtype in combinations
        ]

    def cases(self, start: int, stop: int) -> Iterator[Case]:
        for index in range(start, stop) if self.possible else ():
            special, combined = self._tables
            wanted = (
                special[index] if index < len(special) else combined[(index - len(special)) % len(combined)]
            )
            yield self._nearest(wanted, Random(self._base + index)) or next(super().cases(index, index + 1))

    def _nearest(self, wanted: Wanted, rng: Random) -> Case | None:
        """Not every combination is legal. In place of one that is not comes another call in its dtype."""
        generation, seed, nearest = self.generation, int(rng.random() * 2**31), None
        cell = Cell(wanted.dtype, wanted.shape, "ordinary", "dense", "static")
        aim = Aim(
            cell,
            (wanted.dtype,),
            self.most,
            generation.boundaries,
            generation.conventions,
            left_out=self.left_out,
        )
        for attempt in range(2 * _ATTEMPTS):
            if attempt >= _ATTEMPTS:
                if nearest:
                    break
                wanted = Wanted(wanted.dtype, rng.randint(1, 4))
            case = drawn_case(
                self.spec, _StandardDraw(self.spec, aim, rng, wanted), seed, rule=generation.rule
            )
            if case and all((self.spec.defaults | case.attrs).get(k) == v for k, v in wanted.attrs):
                return case
            nearest = nearest or case
        return nearest
