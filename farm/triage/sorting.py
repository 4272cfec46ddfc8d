"""Sorts one operator's failures into causes.

One fault shows several symptoms: a dropped tail looks like "all wrong" on a tensor that is only a tail.
So symptoms join when one condition fits them as well as two. And two faults can show one symptom, so a cause
is split when two conditions fit it well and one does not.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import permutations, product

import numpy as np

from cases import Case
from cases.explaining.separating import Clause, Fit, Mask, Sample
from farm.store.database import Store
from farm.store.results import Failed
from farm.triage.causes import Cause, Symptom, family
from farm.triage.sampling import failing_cases, spread

_NOT_FINITE = ("nan", "lost_nan", "overflow")
# What one more cause adds to the account of the failures, in the units of `Fit.cost`.
_CAUSE_COST = 4
_SAMPLE_OF_A_SYMPTOM = 200
_SPLITS_TRIED = 6
# Of `_Part.looseness`.
_LOOSE, _EXACT = 0.4, 0.1


def _nature(status: str, symptom: str) -> str:
    return "not finite" if symptom in _NOT_FINITE else status


def _unlike(one: Symptom, other: Symptom) -> bool:
    natures, symptoms = {_nature(*one), _nature(*other)}, {one[1], other[1]}
    placed_nan = symptoms & {"tail", "slice"} and symptoms & {"nan", "overflow"}  # a tail may be of NaN
    return len(natures) > 1 and natures != {"imprecise", "wrong"} and not placed_nan


@dataclass(frozen=True)
class _Part:
    """Failures that may be a cause, and the sampled ones among them."""

    members: list[Failed]
    sampled: Mask
    fit: Fit

    @cached_property
    def cause(self) -> Cause:
        return Cause(sorted(self.members, key=lambda one: (one.elements, one.key)), self.fit.condition)

    @property
    def name(self) -> Symptom:
        return self.cause.symptoms[0]

    @property
    def looseness(self) -> float:
        """Passing cases that meet its condition, for each failing one."""
        return float(self.fit.admitted.sum() / max(1, self.sampled.sum()))


def _is_a_path(clause: Clause, *, by_place: bool) -> bool:
    """Whether the clause may choose a path through the code.

    Sizes and values rather change how one fault looks. So do axes and tails, if symptoms differ `by_place`.
    """
    subject = clause.subject
    if subject.startswith("values") or subject in ("0-d", "emptiness"):
        return False
    if clause.is_count:
        return not by_place and "multiple of" in clause.text
    return not (by_place and subject.startswith(("axis", "dim")))


class _Sorter:
    def __init__(self, store: Store, groups: list[list[Failed]], passing: Sequence[Case]) -> None:
        self.store = store
        self.sampled = [one for group in groups for one in spread(group, _SAMPLE_OF_A_SYMPTOM)]
        self.sample = Sample([*(case for _, case in failing_cases(store, self.sampled)), *passing])
        self.passing = np.arange(len(self.sampled) + len(passing)) >= len(self.sampled)

    def part(self, members: list[Failed]) -> _Part:
        ids, sampled = {one.id for one in members}, np.zeros_like(self.passing)
        sampled[: len(self.sampled)] = [one.id in ids for one in self.sampled]
        return _Part(members, sampled, self.sample.fit(sampled, self.passing))

    def _on_other_paths(self, one: _Part, other: _Part) -> bool:
        alike = _nature(*one.name) == _nature(*other.name)
        vague = alike and max(one.looseness, other.looseness) > _LOOSE

        def allowed(clause: Clause) -> bool:
            # Within a loose condition an attribute, too, may only change how one fault looks.
            return clause.subject == "dtype" if vague else _is_a_path(clause, by_place=alike)

        for own, foreign in ((one.sampled, other.sampled), (other.sampled, one.sampled)):
            fit = self.sample.fit(own, foreign, allowed=allowed)
            if fit.condition.clauses and fit.admitted.sum() <= 0.2 * foreign.sum():
                return True
        return False

    def _joined(self, one: _Part, other: _Part) -> _Part | None:
        if family(*one.name) != family(*other.name):
            return None
        both = self.part(one.members + other.members)
        # A condition that many passing cases meet does not tie unlike symptoms together. Any will do for
        # a hazard and wrong values, since a sanitizer sees only some cases of most faults.
        pairs = product(one.cause.symptoms, other.cause.symptoms)
        half_seen = both.fit.clauses and {one.name[0], other.name[0]} == {"hazard", "wrong"}
        if both.looseness > _LOOSE and not half_seen and all(_unlike(*pair) for pair in pairs):
            return None
        let_in = both.fit.admitted & ~one.fit.admitted & ~other.fit.admitted
        worse = both.fit.cost > one.fit.cost + other.fit.cost + _CAUSE_COST
        if worse and let_in.sum() > 0.3 * both.fit.admitted.sum() and both.looseness > _EXACT:
            return None
        return None if self._on_other_paths(one, other) else both

    def gathered(self, apart: Iterable[_Part]) -> list[_Part]:
        parts: list[_Part] = []
        for part in apart:
            # Each join widens a condition, which may then take in a part that it could not before.
            while joins := [(one, both) for one in parts if (both := self._joined(one, part))]:
                owner, part = min(joins, key=lambda pair: pair[1].fit.cost - pair[0].fit.cost)
                parts = [one for one in parts if one is not owner]
            parts.append(part)
        return parts

    def hand_over(self, part: _Part, other: _Part) -> tuple[_Part, _Part]:
        """A few cases of `other`'s fault may show the symptom of `part`, and blur its condition."""
        exact = other.fit.condition.clauses and other.looseness < _EXACT
        strays = part.sampled & other.fit.members
        if (
            family(*part.name) != family(*other.name)
            or not exact
            or not 0 < strays.sum() < part.sampled.sum() / 2
        ):
            return part, other
        if self.sample.fit(part.sampled & ~strays, self.passing).condition == part.fit.condition:
            return part, other
        moved = self._meeting(part, other.fit)
        return self.part([one for one in part.members if one not in moved]), self.part(
            [*other.members, *moved]
        )

    def _meeting(self, part: _Part, fit: Fit) -> set[Failed]:
        condition = fit.condition
        return {one for one, case in failing_cases(self.store, part.members) if condition.holds(case)}

    def _halves(self, whole: _Part, seed: Mask) -> tuple[Fit, Fit] | None:
        """The condition of the failures that lack a trait, and that of the failures which it leaves over."""
        first = self.sample.fit(whole.sampled & ~seed, self.passing)
        rest = whole.sampled & ~first.members
        if not rest.any() or first.admitted.sum() > (whole.sampled & first.members).sum():
            return None
        second = self.sample.fit(rest, self.passing)
        admitted = (first.admitted | second.admitted).sum()
        sharp = second.admitted.sum() <= rest.sum() and admitted <= whole.fit.admitted.sum() / 4
        return (
            (first, second) if sharp and first.cost + second.cost + 2 * _CAUSE_COST < whole.fit.cost else None
        )

    def _shared_out(self, whole: _Part, fits: tuple[Fit, Fit]) -> list[_Part]:
        """A failure that meets both conditions goes where its symptom is commoner."""
        first, second = (self._meeting(whole, fit) for fit in fits)
        own = [Counter(one.symptom for one in side) for side in (first - second, second - first)]
        sides: tuple[list[Failed], list[Failed]] = [], []
        for one in whole.members:
            rather_second = one in second and own[1][one.symptom] > own[0][one.symptom]
            sides[one not in first or rather_second].append(one)
        return [self.part(side) for side in sides if side]

    def split(self, whole: _Part) -> list[_Part]:
        if whole.looseness < 2 * _EXACT:
            return [whole]
        traits = [members for phrases in self.sample.words.values() for members in phrases.values()]
        seeds = sorted(
            (one for one in traits if (whole.sampled & one).any() and (whole.sampled & ~one).any()),
            key=lambda one: one[whole.fit.admitted].mean() - one[whole.sampled].mean(),
        )
        options = list(filter(None, (self._halves(whole, seed) for seed in seeds[:_SPLITS_TRIED])))
        if not options:
            return [whole]
        first, second = min(options, key=lambda fits: fits[0].cost + fits[1].cost)
        parts = self._shared_out(whole, (first, second))
        # One limit may well lie elsewhere for each dtype.
        one_limit = parts[0].name == parts[-1].name and _limited(first) & _limited(second)
        return [whole] if one_limit else parts


def _limited(fit: Fit) -> set[str]:
    """The sizes that a condition limits or aligns, and "values" if it says anything of those."""
    return {
        "values"
        if one.subject.startswith(("values", "largest"))
        else one.subject.removesuffix(" in bytes") + " aligned" * ("multiple of" in one.text)
        for one in fit.clauses
        if one.is_count or one.subject.startswith("values")
    }


def causes_of(store: Store, failed: Sequence[Failed], passing: Callable[[], Sequence[Case]]) -> list[Cause]:
    """`failed` comes smallest first; `passing` gives cases of the same operator that did not fail."""
    if not failed:
        return []
    by_symptom: dict[Symptom, list[Failed]] = {}
    for one in failed:
        by_symptom.setdefault((one.status, one.symptom), []).append(one)
    groups = [by_symptom[one] for one in sorted(by_symptom, key=lambda one: (-len(by_symptom[one]), one))]
    sorter = _Sorter(store, groups, passing())
    parts = sorter.gathered(map(sorter.part, groups))
    for at, beside in permutations(range(len(parts)), 2):
        parts[at], parts[beside] = sorter.hand_over(parts[at], parts[beside])
    pieces = [piece for part in parts for piece in sorter.split(part)]
    # A rare symptom of two faults joins neither until it is split.
    causes = [part.cause for part in (sorter.gathered(pieces) if len(pieces) > len(parts) else parts)]
    # This order decides the ids of causes with one symptom, so it must not depend on their sizes.
    return sorted(causes, key=lambda cause: cause.condition.text)
