"""Finds the simplest condition that tells failing cases from passing ones.

The best condition gives the shortest account of which cases failed: each clause costs something to state,
and saves naming the failures among the passing cases that it shuts out. Costs are in nats.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cases.case import Case
from cases.cells.sizes import BLOCK_BYTES
from cases.explaining.conditions import RELATIONS, Comparison, Condition
from cases.explaining.traits import REAL_COUNTS, traits

Mask = NDArray[np.bool_]

_MOST_CLAUSES = 4
# The cases of a sequence share most traits, so a sample holds less evidence than its size says.
_INDEPENDENCE = 0.7
# A clause that the failing cases would all meet by luck more than once in 50 times says nothing.
_CLAUSE_COST = math.log(50)
_OF_A_COUNT = 32  # how many more ways there are to fit a clause to a count than to a word
_MULTIPLES = (2, 4, 8, 16, 32, 64, 128, 256, 512)


class Clause(NamedTuple):
    subject: str
    text: str
    members: Mask
    freedom: int = 1  # among how many like it this one was picked
    is_count: bool = False


class Fit(NamedTuple):
    clauses: list[Clause]
    members: Mask  # the cases of the sample that meet it
    admitted: Mask  # the passing ones among them
    cost: float

    @property
    def condition(self) -> Condition:
        return Condition(tuple(clause.text for clause in self.clauses))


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
        self.words: dict[str, dict[str, Mask]] = {}
        for at, one in enumerate(found):
            for subject, phrase in one.words.items():
                phrases = self.words.setdefault(subject, {})
                if phrase not in phrases:
                    phrases[phrase] = np.zeros(len(found), bool)
                phrases[phrase][at] = True
        names = max((one.counts for one in found), key=len, default={})
        self.counts = {name: np.array([one.counts.get(name, np.nan) for one in found]) for name in names}
        self.empty = np.array([case.cell.shape == "empty" for case in cases], bool)
        self._multiples = {name: list(self._multiples_of(name)) for name in names}

    def _comparing(self, name: str, relation: str, number: float, freedom: int = 1) -> Clause:
        members = RELATIONS[relation](self.counts[name], number)
        return Clause(name, str(Comparison(name, relation, number)), members, _OF_A_COUNT * freedom, True)

    def _multiples_of(self, name: str) -> Iterator[Clause]:
        # A small multiple of bytes would only be the dtype in disguise.
        least = BLOCK_BYTES if name.endswith("bytes") else 2
        for unit in _MULTIPLES if name not in ("rank", *REAL_COUNTS) else ():
            for relation in ("not a multiple of", "a multiple of") if unit >= least else ():
                yield self._comparing(name, relation, unit)

    def _clauses(self, failing: Mask) -> Iterator[Clause]:
        """All that might hold of the failing cases, plainest first."""
        for subject, phrases in self.words.items():
            seen = {phrase: np.count_nonzero(members & failing) for phrase, members in phrases.items()}
            commonest = sorted(filter(seen.get, seen), key=lambda phrase: -seen[phrase])
            for count in range(1, min(len(commonest), 3) + 1):
                chosen = sorted(commonest[:count])
                # Whole sequences pass or fail together, so the mode often looks more telling than it is.
                freedom = 20 if subject == "mode" else max(1, math.comb(len(phrases), count) // 2)
                members = np.logical_or.reduce([phrases[phrase] for phrase in chosen])
                yield Clause(subject, " or ".join(chosen), members, freedom)
        for name, counts in self.counts.items() if failing.any() else ():
            yield from self._multiples[name]
            least, most = float(counts[failing].min()), float(counts[failing].max())
            if least == most and name not in REAL_COUNTS:
                yield self._comparing(name, "=", least, 3)
            if math.isfinite(least):
                yield self._comparing(name, "at least", least, 2)
            if math.isfinite(most):
                yield self._comparing(name, "at most", most, 4)

    def _rounded(self, clause: Clause, passing: Mask) -> Clause:
        """A threshold moves to the roundest number between the failing cases and the passing ones."""
        found = Comparison.read(clause.text) if clause.is_count else None
        if found is None or found.relation not in ("at least", "at most"):
            return clause
        name, relation, edge = found
        beyond = self.counts[name][passing & ~clause.members & ~np.isnan(self.counts[name])]
        if not beyond.size:
            return clause
        if relation == "at least":
            number = _roundest(float(beyond.max()), edge)
            better = (relation, edge) if _is_power(edge) and edge - number == 1 else ("above", number)
        else:
            nearest = float(beyond.min())
            number = edge if _is_power(edge) else _roundest(edge, nearest)
            better = (
                ("below", nearest) if _is_power(nearest) and nearest - number == 1 else (relation, number)
            )
        return self._comparing(name, *better)

    def fit(
        self,
        failing: Mask,
        passing: Mask,
        *,
        strays: float = 0,
        allowed: Callable[[Clause], bool] = lambda _: True,
    ) -> Fit:
        """`strays` is the share of the failing cases that may miss a clause, having another cause."""
        if not (failing & self.empty).any():
            passing = passing & ~self.empty  # nothing in them could be wrong
        count = int(failing.sum())
        clauses = [
            clause
            for clause in filter(allowed, self._clauses(failing))
            if np.count_nonzero(failing & ~clause.members) <= strays * count
            and (passing & ~clause.members).any()
        ]
        chosen, cost = _cheapest(clauses, failing, passing)
        members = np.ones(len(failing), bool)
        for at, clause in enumerate(chosen):
            others = [other.members for other in chosen if other is not clause]
            chosen[at] = self._rounded(clause, np.logical_and.reduce([passing, *others]))
            members &= chosen[at].members
        return Fit(chosen, members, members & passing, cost)


def _cheapest(clauses: list[Clause], failing: Mask, passing: Mask) -> tuple[list[Clause], float]:
    """Adds, drops or swaps one clause at a time, while that lowers the cost."""
    count, total = int(failing.sum()), int(passing.sum())
    # As bits, since this counts the cases of thousands of combinations.
    admitted = [int.from_bytes(np.packbits(clause.members[passing]).tobytes()) for clause in clauses]
    prices = [
        _CLAUSE_COST
        + math.log(clause.freedom)
        + np.count_nonzero(failing & ~clause.members) * math.log(count + total)
        + at / len(clauses)
        for at, clause in enumerate(clauses)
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
        near = [*fewer, *(base | {at} for base in bases for at in range(len(clauses)))]
        step = next(filter(worthwhile, sorted(near, key=cost)), best)
        if cost(step) >= cost(best) - 1e-9:
            return [clauses[at] for at in sorted(best)], cost(best)
        best = step


def condition(failing: Sequence[Case], passing: Sequence[Case], strays: float = 0) -> Condition:
    """A few clauses that the failing cases meet, and as few passing ones as may be.

    The first failing case is never taken for a stray.
    """
    if not failing or not passing:
        return Condition()
    fails = np.arange(len(failing) + len(passing)) < len(failing)
    sample = Sample([*failing, *passing])
    return sample.fit(fails, ~fails, strays=strays, allowed=lambda clause: clause.members[0]).condition
