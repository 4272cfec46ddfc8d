"""Finds the simplest condition that separates failing cases from passing ones.

The best condition gives the shortest account of which cases failed: each clause costs something to state,
and saves naming the failures among the passing cases that it shuts out. Costs are in nats.
"""

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cases.case import Case
from cases.catalogue import specs
from cases.cells.sizes import BLOCK_BYTES
from cases.explaining.case_traits import traits
from cases.explaining.clauses import ALIGNMENTS, TESTS, Clause, Relation
from cases.explaining.conditions import Condition
from cases.explaining.traits import IN_BYTES, REAL_COUNTS, Trait, TraitKind, frozen, in_order

Mask = NDArray[np.bool_]

_MOST_CLAUSES = 4
# The cases of a sequence share most traits, so a sample holds less evidence than its size says.
_INDEPENDENCE = 0.7
# A clause that the failing cases would all meet by luck more than once in 50 times says nothing.
_CLAUSE_COST = math.log(50)
_OF_A_COUNT = 32  # how many more ways there are to fit a clause to a count than to a category
_MULTIPLES = (2, 4, 8, 16, 32, 64, 128, 256, 512)


class Candidate(NamedTuple):
    """A clause, and the cases of a sample that meet it."""

    clause: Clause
    members: Mask
    freedom: int = 1  # among how many like it this one was picked


class Fit(NamedTuple):
    condition: Condition
    members: Mask  # the cases of the sample that meet it
    admitted: Mask  # the passing ones among them
    cost: float


def _naming_cost(failing: int, passing: int) -> float:
    """Of saying which of so many cases are the failing ones."""
    ways = math.lgamma(failing + passing + 1) - math.lgamma(failing + 1) - math.lgamma(passing + 1)
    return _INDEPENDENCE * ways


def _roundest(low: float, high: float) -> float:
    """A number from `low` up to below `high`. Limits in kernels are mostly powers of two."""
    if math.isinf(high):
        high = 2 * low + 1
    if high > 1 and (power := 2.0 ** (math.ceil(math.log2(high)) - 1)) >= low:
        return power
    if low == 0:
        return 0
    scale = math.floor(math.log10(high))
    steps = (float(f"{math.ceil(low / 10.0**digit)}e{digit}") for digit in range(scale, scale - 12, -1))
    return next((step for step in steps if low <= step < high), low)


def _is_power(number: float) -> bool:
    return number > 4 and math.log2(number).is_integer()


class Sample:
    """Cases of one operator, with their traits as columns. Masks over it say which cases are meant."""

    def __init__(self, cases: Sequence[Case]) -> None:
        found = list(map(traits, cases))
        self._categories: dict[Trait, dict[Hashable, Mask]] = {}
        for at, one in enumerate(found):
            for trait, value in one.categories.items():
                masks = self._categories.setdefault(trait, {})
                if value not in masks:
                    masks[value] = np.zeros(len(found), bool)
                masks[value][at] = True
        counted = max((one.counts for one in found), key=len, default={})
        self._counts = {
            trait: np.array([one.counts.get(trait, np.nan) for one in found]) for trait in counted
        }
        self._empty = np.array([case.cell.shape == "empty" for case in cases], bool)
        self._multiples = {trait: list(self._multiples_of(trait)) for trait in counted}
        spec = specs().get(cases[0].op) if cases else None
        self._defaults = {
            trait: list(self._against_default(trait, frozen(default)))
            for name, default in (spec.defaults if spec else {}).items()
            if not isinstance(default, bool | str | None)
            for trait in [Trait(TraitKind.ATTRIBUTE, name)]
        }

    def by_dtype(self) -> list[Mask]:
        return list(self._categories[Trait(TraitKind.DTYPE)].values())

    def groups(self) -> list[Mask]:
        """For each value of each trait that is no count, the cases that have it."""
        defaults = [one.members for candidates in self._defaults.values() for one in candidates[1:]]
        return [members for masks in self._categories.values() for members in masks.values()] + defaults

    def _against_default(self, trait: Trait, default: Hashable) -> Iterator[Candidate]:
        if (members := self._categories[trait].get(default)) is not None:
            yield Candidate(Clause(trait, Relation.ONE_OF, (default,)), members)
            yield Candidate(Clause(trait, Relation.OTHER_THAN, default), ~members)

    def _comparing(self, trait: Trait, relation: Relation, number: float, freedom: int = 1) -> Candidate:
        members = TESTS[relation](self._counts[trait], number)
        return Candidate(Clause(trait, relation, number), members, _OF_A_COUNT * freedom)

    def _multiples_of(self, trait: Trait) -> Iterator[Candidate]:
        # A small multiple of bytes would only be the dtype in disguise.
        least = BLOCK_BYTES if trait.kind in IN_BYTES.values() else 2
        for unit in _MULTIPLES if trait.kind not in (TraitKind.RANK, *REAL_COUNTS) else ():
            for relation in ALIGNMENTS if unit >= least else ():
                yield self._comparing(trait, relation, unit)

    def _candidates(self, failing: Mask) -> Iterator[Candidate]:
        """All that might hold of the failing cases, plainest first."""
        for trait, masks in self._categories.items():
            if trait.kind == TraitKind.NEGATIVE:  # the first trait of its attribute
                yield from self._defaults.get(Trait(TraitKind.ATTRIBUTE, trait.name), ())
            seen = {value: np.count_nonzero(members & failing) for value, members in masks.items()}
            commonest = sorted(filter(seen.get, seen), key=lambda value: -seen[value])
            for count in range(1, min(len(commonest), 3) + 1):
                chosen = in_order(commonest[:count])
                # Whole sequences pass or fail together, so the mode often seems to explain more than it does.
                freedom = 20 if trait.kind == TraitKind.MODE else max(1, math.comb(len(masks), count) // 2)
                members = np.logical_or.reduce([masks[value] for value in chosen])
                yield Candidate(Clause(trait, Relation.ONE_OF, chosen), members, freedom)
        for trait, counts in self._counts.items() if failing.any() else ():
            yield from self._multiples[trait]
            least, most = float(counts[failing].min()), float(counts[failing].max())
            if least == most and trait.kind not in REAL_COUNTS:
                yield self._comparing(trait, Relation.EQUAL, least, 3)
            if math.isfinite(least):
                yield self._comparing(trait, Relation.AT_LEAST, least, 2)
            if math.isfinite(most):
                yield self._comparing(trait, Relation.AT_MOST, most, 4)

    def _rounded(self, candidate: Candidate, passing: Mask) -> Candidate:
        """A threshold moves to the roundest number between the failing cases and the passing ones."""
        trait, relation, edge = candidate.clause
        if relation not in (Relation.AT_LEAST, Relation.AT_MOST):
            return candidate
        beyond = self._counts[trait][passing & ~candidate.members & ~np.isnan(self._counts[trait])]
        if not beyond.size:
            return candidate
        if relation == Relation.AT_LEAST:
            number = _roundest(float(beyond.max()), edge)
            better = (relation, edge) if _is_power(edge) and edge - number == 1 else (Relation.ABOVE, number)
        else:
            nearest = float(beyond.min())
            number = edge if _is_power(edge) else _roundest(edge, nearest)
            just_below = _is_power(nearest) and nearest - number == 1
            better = (Relation.BELOW, nearest) if just_below else (relation, number)
        return self._comparing(trait, *better)

    def fit(
        self,
        failing: Mask,
        passing: Mask,
        *,
        outliers: float = 0,
        allowed: Callable[[Candidate], bool] = lambda _: True,
    ) -> Fit:
        """`outliers` is the fraction of the failing cases that may miss a clause, having another cause."""
        if not (failing & self._empty).any():
            passing = passing & ~self._empty  # nothing in them could be wrong
        count = int(failing.sum())
        candidates = [
            candidate
            for candidate in filter(allowed, self._candidates(failing))
            if np.count_nonzero(failing & ~candidate.members) <= outliers * count
            and (passing & ~candidate.members).any()
        ]
        chosen, cost = _cheapest(candidates, failing, passing)
        members = np.ones(len(failing), bool)
        for at, candidate in enumerate(chosen):
            others = [other.members for other in chosen if other is not candidate]
            chosen[at] = self._rounded(candidate, np.logical_and.reduce([passing, *others]))
            members &= chosen[at].members
        return Fit(Condition(tuple(one.clause for one in chosen)), members, members & passing, cost)


def _cheapest(candidates: list[Candidate], failing: Mask, passing: Mask) -> tuple[list[Candidate], float]:
    """Adds, drops or swaps one clause at a time, while that lowers the cost."""
    count, total = int(failing.sum()), int(passing.sum())
    # As bits, since this counts the cases of thousands of combinations.
    admitted = [int.from_bytes(np.packbits(candidate.members[passing]).tobytes()) for candidate in candidates]
    prices = [
        _CLAUSE_COST
        + math.log(candidate.freedom)
        + np.count_nonzero(failing & ~candidate.members) * math.log(count + total)
        + at / len(candidates)
        for at, candidate in enumerate(candidates)
    ]

    def left(chosen: frozenset[int]) -> int:
        bits = -1
        for at in chosen:
            bits &= admitted[at]
        return bits.bit_count() if chosen else total

    def cost(chosen: frozenset[int]) -> float:
        return _naming_cost(count, left(chosen)) + sum(prices[at] for at in chosen)

    def worthwhile(chosen: frozenset[int]) -> bool:
        """In a large sample even a slight difference is no luck, but it tells the reader nothing."""
        after = left(chosen)
        befores = (left(chosen - {at}) for at in chosen)
        return all(before - after >= max(0.3 * before, 0.03 * min(count, total)) for before in befores)

    best: frozenset[int] = frozenset()
    while True:
        fewer = [best - {at} for at in best]
        bases = [*fewer, best] if len(best) < _MOST_CLAUSES else fewer
        near = [*fewer, *(base | {at} for base in bases for at in range(len(candidates)))]
        step = next(filter(worthwhile, sorted(near, key=cost)), best)
        if cost(step) >= cost(best) - 1e-9:
            return [candidates[at] for at in sorted(best)], cost(best)
        best = step


def condition(failing: Sequence[Case], passing: Sequence[Case], outliers: float = 0) -> Condition:
    """A few clauses that the failing cases meet, and as few passing ones as may be.

    The first failing case is never taken for an outlier.
    """
    if not failing or not passing:
        return Condition()
    fails = np.arange(len(failing) + len(passing)) < len(failing)
    sample = Sample([*failing, *passing])
    return sample.fit(fails, ~fails, outliers=outliers, allowed=lambda one: one.members[0]).condition
