"""What a version was tested on, what it was not, and a suite for the rest."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any
from weakref import WeakKeyDictionary

import cases
from cases.conventions import Conventions
from cases.dtypes import NUMPY
from cases.generating.features import features_of
from cases.generating.schedule import CASES_FOR_ALL_GOALS
from farm.compare.outlines import Outlines
from farm.compare.version_results import VersionResults
from farm.history.versions import summaries_of
from farm.project.declarations import Declarations
from farm.results import statuses
from farm.results.statuses import Counts, Status, added
from farm.store import features
from farm.store.summaries import SIDES
from farm.store.tables import Summary

CASES_PER_GAP = 8
CASES_PER_DTYPE = 100
# The suite's filter for each side of a cell.
_FILTERS = {"shape": "shapes", "values": "values", "layout": "layouts", "mode": "modes"}


@cache
def operators() -> dict[str, cases.Spec]:
    """The farm's own operators, without any run's."""
    return dict(sorted(cases.own_specs().items()))


@cache
def expected() -> dict[str, cases.Spec]:
    """What coverage is measured against without a scope. Graph patterns show only where they were run."""
    return {name: spec for name, spec in operators().items() if not spec.graph}


@cache
def possible_classes(op: str, conventions: Conventions) -> dict[str, dict[str, list[str]]]:
    """By dtype and side, the classes that the generator can make."""
    if op not in operators():
        return {}
    sampler = cases.Generation(op, conventions=conventions).sampler
    shared = {"shape": sampler.shapes.names, "layout": sampler.layouts.names, "mode": list(sampler.modes)}
    return {dtype: shared | {"values": wheel.names} for dtype, wheel in sampler.values.items()}


@cache
def possible_features(op: str, conventions: Conventions, dtypes: tuple[str, ...]) -> frozenset[str]:
    """Those of the cases that `suite_for` asks for, so that its suite is sure to close their gaps."""
    if op not in operators():
        return frozenset()
    made = cases.Generation(op, 0, CASES_FOR_ALL_GOALS, dtypes, conventions=conventions).cases()
    return frozenset(name for case in made for name in features_of(case))


def matching(op: str, text: str) -> bool:
    """Whether a search for this text finds the operator, by its name or its family's."""
    family = operators()[op].family if op in operators() else ""
    words = text.casefold().replace(",", " ").split()
    return not words or any(word in op.casefold() or word == family for word in words)


def state_of(counts: Counts) -> str:
    if statuses.failed(counts):
        return "failing"
    for status in (Status.WAIVED, Status.PASS, Status.UNSUPPORTED, Status.SKIPPED):
        if counts.get(status):
            return "passing" if status == Status.PASS else status.value
    return "never tested"


def in_dtype_order(dtypes: set[str]) -> list[str]:
    return [*(name for name in NUMPY if name in dtypes), *sorted(dtypes - NUMPY.keys())]


@cache
def _every_pair() -> dict[str, list[str]]:
    return {name: list(spec.dtypes) for name, spec in expected().items()}


def claimed(tested: VersionResults) -> dict[str, list[str]]:
    """The dtypes of each operator that the version claims. Without a scope, all that the farm can test."""
    declared = tested.declarations
    if declared == Declarations():
        return _every_pair()
    checked = tested.outlines.checked_dtypes
    pairs = {
        # The user's own operators have no spec here.
        op: declared.dtypes_of(operators()[op]) if op in operators() else sorted(checked.get(op, ()))
        for op in (expected() if declared.ops is None else declared.ops)
    }
    if declared.ops is not None and declared.dtypes is None:
        # It claims each operator in the dtypes that it turns out to have.
        summaries = summaries_of([tested])[tested.id]
        declined = {(one.op, one.dtype) for one in summaries if state_of(one.counts) == Status.UNSUPPORTED}
        for op in (op for op in pairs if checked.get(op)):
            pairs[op] = [name for name in pairs[op] if name in checked[op] or (op, name) not in declined]
    return {op: dtypes for op, dtypes in pairs.items() if dtypes}


# A chart asks for those of every version.
_pairs_checked: WeakKeyDictionary[Outlines, tuple[int, int]] = WeakKeyDictionary()


def pairs_checked(tested: VersionResults) -> tuple[int, int]:
    """Of the operator and dtype pairs that the version claims, how many had a case checked, and all."""
    if not (tested.done and tested.outlines in _pairs_checked):
        checked, pairs = tested.outlines.checked_dtypes, claimed(tested)
        covered = sum(len(checked.get(op, set()).intersection(dtypes)) for op, dtypes in pairs.items())
        _pairs_checked[tested.outlines] = covered, sum(map(len, pairs.values())) or 1
    return _pairs_checked[tested.outlines]


@dataclass
class Square:
    """One operator in one dtype."""

    op: str
    dtype: str
    conventions: Conventions
    summaries: list[Summary] = field(default_factory=list)

    @cached_property
    def counts(self) -> Counts:
        return added(one.counts for one in self.summaries)

    @property
    def state(self) -> str:
        return state_of(self.counts)

    @cached_property
    def features(self) -> dict[str, bool]:
        """Those that were tried, and whether each was checked. Runs of earlier releases noted none."""
        return features.joined(one.measures.get("features", {}) for one in self.summaries)

    def classes(self, side: str) -> dict[str, Counts]:
        """The counts of every class that was or could be tested."""
        found: dict[str, Counts] = {name: {} for name in self._possible(side)}
        for one in self.summaries:
            for name, counts in one.measures["classes"][side].items():
                found[name] = added([found.get(name, {}), counts])
        return found

    def _possible(self, side: str) -> list[str]:
        return possible_classes(self.op, self.conventions).get(self.dtype, {}).get(side, [])

    def missing(self) -> dict[str, list[str]]:
        """By side, the classes that no case was of."""
        found = {}
        for side in SIDES:
            tried = {name for one in self.summaries for name in one.measures["classes"][side]}
            if names := [name for name in self._possible(side) if name not in tried]:
                found[side] = names
        return found


@dataclass
class Gap:
    op: str
    dtype: str
    # By side. Empty when the whole dtype was never tested.
    classes: dict[str, list[str]]


@dataclass
class FeatureGap:
    """Features of an operator's own that no case had, in any dtype."""

    op: str
    dtypes: tuple[str, ...]  # in which the library takes it
    features: list[str]


class Coverage:
    def __init__(self, tested: VersionResults, op: str | None = None) -> None:
        declared, self._claimed = tested.declarations, claimed(tested)
        if op is not None:
            every = list(operators()[op].dtypes) if op in operators() else []
            self._claimed = {op: self._claimed.get(op, every)}
        self._unscoped = declared.ops is None and declared.dtypes is None
        self.squares: dict[str, dict[str, Square]] = {
            name: {dtype: Square(name, dtype, declared.conventions(name)) for dtype in dtypes}
            for name, dtypes in self._claimed.items()
        }
        for one in summaries_of([tested], op)[tested.id]:
            row = self.squares.setdefault(one.op, {})
            square = row.setdefault(one.dtype, Square(one.op, one.dtype, declared.conventions(one.op)))
            square.summaries.append(one)

    def urgency(self, op: str) -> tuple[int, bool, str]:
        """Sorts failing operators first, and those that were never run last."""
        counts = added(one.counts for one in self.squares[op].values())
        return -statuses.failed(counts), not counts, op

    def time_us(self, op: str) -> float | None:
        """The geometric mean of the simulated times of its passing cases, in the newest run that has any."""
        timed = [
            one for square in self.squares[op].values() for one in square.summaries if one.measures["timed"]
        ]
        if not timed:
            return None
        newest = max(one.run_id for one in timed)
        parts = [one.measures for one in timed if one.run_id == newest]
        logs = sum(part["timed"] * math.log(part["time_us"]) for part in parts)
        return math.exp(logs / sum(part["timed"] for part in parts))

    def gaps(self, ops: list[str]) -> list[Gap]:
        """More cases of a dtype that the library refuses would tell nothing, so that is no gap.

        Nor is anything outside its scope.
        """
        gaps = []
        for square in (square for op in ops for square in self.squares[op].values()):
            if not (self._unscoped or square.dtype in self._claimed.get(square.op, ())):
                continue
            if not square.summaries:
                gaps.append(Gap(square.op, square.dtype, {}))
            elif square.state != Status.UNSUPPORTED and (missing := square.missing()):
                gaps.append(Gap(square.op, square.dtype, missing))
        return gaps

    def feature_gaps(self, ops: list[str]) -> list[FeatureGap]:
        """Of the operators that were run. It generates each one's cases, so hundreds take seconds."""
        gaps = []
        for op in ops:
            row = self.squares[op].values()
            taken = [one for one in row if one.state != Status.UNSUPPORTED]
            if taken and (tried := {name for one in row for name in one.features}):
                dtypes = tuple(one.dtype for one in taken)
                if missing := possible_features(op, taken[0].conventions, dtypes) - tried:
                    gaps.append(FeatureGap(op, dtypes, sorted(missing)))
        return gaps


def by_subject(names: Iterable[str]) -> dict[str, list[str]]:
    """The states of each input or attribute that these features name."""
    found: dict[str, list[str]] = defaultdict(list)
    for name in sorted(names):
        subject, _, state = name.partition(": ")
        found[subject].append(state)
    return found


def suite_for(gaps: list[Gap], feature_gaps: Sequence[FeatureGap] = ()) -> dict[str, Any]:
    """A suite that aims at each gap. Operators that lack the same share a block."""
    blocks: dict[tuple[str, str, tuple[str, ...]], list[str]] = defaultdict(list)
    for gap in gaps:
        for side, names in (gap.classes or {"": []}).items():
            blocks[gap.dtype, side, tuple(names)].append(gap.op)
    generate = [
        {"ops": ops, "dtypes": [dtype]}
        | ({_FILTERS[side]: list(names)} if side else {})
        | {"cases": CASES_PER_GAP * len(names) or CASES_PER_DTYPE}
        for (dtype, side, names), ops in blocks.items()
    ]
    by_dtypes: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for one in feature_gaps:
        by_dtypes[one.dtypes].append(one.op)
    generate += [
        {"ops": ops, "dtypes": list(dtypes), "cases": CASES_FOR_ALL_GOALS}
        for dtypes, ops in by_dtypes.items()
    ]
    return {"name": "gaps", "generate": generate}
