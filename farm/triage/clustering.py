"""Clusters one operator's failures into causes.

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

from cases import Case, Condition
from cases.explaining.clauses import ALIGNMENTS, Clause
from cases.explaining.separating import Candidate, Fit, Mask, Sample
from cases.explaining.traits import ABOUT_VALUES, IN_BYTES, TraitKind
from cases.statuses import Status
from farm.results.symptoms import Symptom, family
from farm.store.database import Store
from farm.store.failures import Failed, symptoms_of
from farm.store.stored_cases import failing_cases, spread

_NOT_FINITE = ("nan", "lost_nan", "overflow")
# What one more cause adds to the account of the failures, in the units of `Fit.cost`.
_CAUSE_COST = 4
_SAMPLE_OF_A_SYMPTOM = 200
_SPLITS_TRIED = 6
# Of `_Cluster.looseness`.
_LOOSE, _EXACT = 0.4, 0.1


def _category(status: str, symptom: str) -> str:
    return "not finite" if symptom in _NOT_FINITE else status


def _differ(one: Symptom, other: Symptom) -> bool:
    categories, symptoms = {_category(*one), _category(*other)}, {one[1], other[1]}
    placed_nan = symptoms & {"tail", "slice"} and symptoms & {"nan", "overflow"}  # a tail may be of NaN
    return len(categories) > 1 and categories != {Status.IMPRECISE, Status.WRONG} and not placed_nan


@dataclass(frozen=True)
class Cause:
    # Smallest first.
    members: list[Failed]
    condition: Condition

    @cached_property
    def symptoms(self) -> list[Symptom]:
        """The one that names the cause comes first."""
        return symptoms_of(self.members)


@dataclass(frozen=True)
class _Cluster:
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


def _selects_code_path(clause: Clause, *, by_place: bool) -> bool:
    """Whether the clause may choose a path through the code.

    Sizes and values rather change how one fault looks. So do axes and tails, if symptoms differ `by_place`.
    """
    trait = clause.trait
    if trait.kind in (*ABOUT_VALUES, TraitKind.ZERO_DIM, TraitKind.EMPTY):
        return False
    if trait.is_count:
        return not by_place and clause.relation in ALIGNMENTS
    return not (by_place and trait.is_about_axes)


class _Clusterer:
    def __init__(self, store: Store, groups: list[list[Failed]], passing: Sequence[Case]) -> None:
        self.store = store
        self.sampled = [one for group in groups for one in spread(group, _SAMPLE_OF_A_SYMPTOM)]
        self.sample = Sample([*(case for _, case in failing_cases(store, self.sampled)), *passing])
        self.passing = np.arange(len(self.sampled) + len(passing)) >= len(self.sampled)

    def cluster(self, members: list[Failed]) -> _Cluster:
        ids, sampled = {one.id for one in members}, np.zeros_like(self.passing)
        sampled[: len(self.sampled)] = [one.id in ids for one in self.sampled]
        return _Cluster(members, sampled, self.sample.fit(sampled, self.passing))

    def _on_different_code_paths(self, one: _Cluster, other: _Cluster) -> bool:
        alike = _category(*one.name) == _category(*other.name)
        loose = alike and max(one.looseness, other.looseness) > _LOOSE

        def allowed(candidate: Candidate) -> bool:
            # Within a loose condition an attribute, too, may only change how one fault looks.
            if loose:
                return candidate.clause.trait.kind == TraitKind.DTYPE
            return _selects_code_path(candidate.clause, by_place=alike)

        for own, foreign in ((one.sampled, other.sampled), (other.sampled, one.sampled)):
            fit = self.sample.fit(own, foreign, allowed=allowed)
            if fit.condition.clauses and fit.admitted.sum() <= 0.2 * foreign.sum():
                return True
        return False

    def _lost_in_wrong_region(self, lost: _Cluster, region: _Cluster) -> bool:
        """A tail that is never written loses a NaN that stands in it, while other cases keep theirs."""
        if lost.name[1] != "lost_nan" or region.name[1] not in ("tail", "slice"):
            return False
        if (lost.sampled & ~region.fit.members).any():
            return False
        by_values = self.sample.fit(
            lost.sampled, self.passing, allowed=lambda one: one.clause.trait.kind in ABOUT_VALUES
        )
        return bool(by_values.admitted.any())

    def _merged(self, one: _Cluster, other: _Cluster) -> _Cluster | None:
        if family(*one.name) != family(*other.name):
            return None
        both = self.cluster(one.members + other.members)
        if self._lost_in_wrong_region(one, other) or self._lost_in_wrong_region(other, one):
            return both
        # A condition that many passing cases meet does not tie unlike symptoms together. Any will do for
        # a hazard and wrong values, since a sanitizer sees only some cases of most faults.
        pairs = product(one.cause.symptoms, other.cause.symptoms)
        partly_detected = both.fit.condition.clauses and {one.name[0], other.name[0]} == {
            Status.HAZARD,
            Status.WRONG,
        }
        if both.looseness > _LOOSE and not partly_detected and all(_differ(*pair) for pair in pairs):
            return None
        newly_admitted = both.fit.admitted & ~one.fit.admitted & ~other.fit.admitted
        worse = both.fit.cost > one.fit.cost + other.fit.cost + _CAUSE_COST
        if worse and newly_admitted.sum() > 0.3 * both.fit.admitted.sum() and both.looseness > _EXACT:
            return None
        return None if self._on_different_code_paths(one, other) else both

    def merge_all(self, separate: Iterable[_Cluster]) -> list[_Cluster]:
        clusters: list[_Cluster] = []
        for cluster in separate:
            # Each join widens a condition, which may then take in a cluster that it could not before.
            while merges := [(one, both) for one in clusters if (both := self._merged(one, cluster))]:
                owner, cluster = min(merges, key=lambda pair: pair[1].fit.cost - pair[0].fit.cost)
                clusters = [one for one in clusters if one is not owner]
            clusters.append(cluster)
        return clusters

    def reassign_outliers(self, cluster: _Cluster, other: _Cluster) -> tuple[_Cluster, _Cluster]:
        """A few cases of `other`'s fault may show the symptom of `cluster`, and blur its condition."""
        exact = other.fit.condition.clauses and other.looseness < _EXACT
        outliers = cluster.sampled & other.fit.members
        if (
            family(*cluster.name) != family(*other.name)
            or not exact
            or not 0 < outliers.sum() < cluster.sampled.sum() / 2
        ):
            return cluster, other
        if self.sample.fit(cluster.sampled & ~outliers, self.passing).condition == cluster.fit.condition:
            return cluster, other
        moved = self._matching(cluster, other.fit)
        return self.cluster([one for one in cluster.members if one not in moved]), self.cluster(
            [*other.members, *moved]
        )

    def _matching(self, cluster: _Cluster, fit: Fit) -> set[Failed]:
        condition = fit.condition
        return {one for one, case in failing_cases(self.store, cluster.members) if condition.holds(case)}

    def _two_conditions(self, whole: _Cluster, seed: Mask) -> tuple[Fit, Fit] | None:
        """The condition of the failures that lack a trait, and that of the failures which it leaves over."""
        first = self.sample.fit(whole.sampled & ~seed, self.passing)
        rest = whole.sampled & ~first.members
        if not rest.any() or first.admitted.sum() > (whole.sampled & first.members).sum():
            return None
        second = self.sample.fit(rest, self.passing)
        admitted = (first.admitted | second.admitted).sum()
        precise = second.admitted.sum() <= rest.sum() and admitted <= whole.fit.admitted.sum() / 4
        return (
            (first, second)
            if precise and first.cost + second.cost + 2 * _CAUSE_COST < whole.fit.cost
            else None
        )

    def _partition(self, whole: _Cluster, fits: tuple[Fit, Fit]) -> list[_Cluster]:
        """A failure that meets both conditions goes where its symptom is commoner."""
        first, second = (self._matching(whole, fit) for fit in fits)
        own = [Counter(one.symptom for one in side) for side in (first - second, second - first)]
        sides: tuple[list[Failed], list[Failed]] = [], []
        for one in whole.members:
            prefers_second = one in second and own[1][one.symptom] > own[0][one.symptom]
            sides[one not in first or prefers_second].append(one)
        return [self.cluster(side) for side in sides if side]

    def split(self, whole: _Cluster) -> list[_Cluster]:
        if whole.looseness < 2 * _EXACT:
            return [whole]
        seeds = sorted(
            (
                one
                for one in self.sample.groups()
                if (whole.sampled & one).any() and (whole.sampled & ~one).any()
            ),
            key=lambda one: one[whole.fit.admitted].mean() - one[whole.sampled].mean(),
        )
        # Each dtype often has code of its own, so it may part two faults although it favours neither.
        dtypes = [
            one for one in self.sample.by_dtype() if 0 < (whole.sampled & one).sum() < whole.sampled.sum()
        ]
        tried = [*seeds[:_SPLITS_TRIED], *dtypes]
        options = list(filter(None, (self._two_conditions(whole, seed) for seed in tried)))
        if not options:
            return [whole]
        first, second = min(options, key=lambda fits: fits[0].cost + fits[1].cost)
        clusters = self._partition(whole, (first, second))
        # One limit may well lie elsewhere for each dtype.
        one_limit = clusters[0].name == clusters[-1].name and _restricted(first) & _restricted(second)
        return [whole] if one_limit else clusters


def _restricted(fit: Fit) -> set[tuple[TraitKind, bool]]:
    """The sizes that a condition limits or (if True) aligns, in any unit. Traits of values count as one."""
    return {
        (TraitKind.VALUE_CLASS, False)
        if trait.kind in ABOUT_VALUES
        else (IN_BYTES.get(trait.kind, trait.kind), relation in ALIGNMENTS)
        for trait, relation, _ in fit.condition.clauses
        if trait.is_count or trait.kind in ABOUT_VALUES
    }


def causes_of(store: Store, failed: Sequence[Failed], passing: Callable[[], Sequence[Case]]) -> list[Cause]:
    """`failed` comes smallest first; `passing` gives cases of the same operator that did not fail."""
    if not failed:
        return []
    by_symptom: dict[Symptom, list[Failed]] = {}
    for one in failed:
        by_symptom.setdefault((one.status, one.symptom), []).append(one)
    groups = [by_symptom[one] for one in sorted(by_symptom, key=lambda one: (-len(by_symptom[one]), one))]
    clusterer = _Clusterer(store, groups, passing())
    clusters = clusterer.merge_all(map(clusterer.cluster, groups))
    for at, other in permutations(range(len(clusters)), 2):
        clusters[at], clusters[other] = clusterer.reassign_outliers(clusters[at], clusters[other])
    pieces = [piece for cluster in clusters for piece in clusterer.split(cluster)]
    # A rare symptom of two faults joins neither until it is split.
    causes = [
        cluster.cause
        for cluster in (clusterer.merge_all(pieces) if len(pieces) > len(clusters) else clusters)
    ]
    # This order decides the ids of causes with one symptom, so it must not depend on their sizes.
    return sorted(causes, key=lambda cause: cause.condition.text)
