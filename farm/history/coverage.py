"""What a version was tested on, what it was not, and a suite for the rest."""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any

import cases
from cases.dtypes import NUMPY
from farm.history.versions import VersionResults, summaries_of
from farm.results import statuses
from farm.results.statuses import Counts, added
from farm.store.summaries import SIDES
from farm.store.tables import Summary

CASES_PER_GAP = 8
CASES_PER_DTYPE = 100
# The suite's filter for each side of a cell.
_FILTERS = {"shape": "shapes", "values": "values", "layout": "layouts", "mode": "modes"}


@cache
def operators() -> dict[str, cases.Spec]:
    """The farm's own operators, as they were before any run brought specs of its own."""
    return dict(sorted(cases.specs().items()))


@cache
def expected() -> dict[str, cases.Spec]:
    """Those that coverage is measured against. Graph patterns show only where they were run."""
    return {name: spec for name, spec in operators().items() if not spec.graph}


@cache
def possible_classes(op: str) -> dict[str, dict[str, list[str]]]:
    """By dtype and side, the classes that the generator can make."""
    if op not in operators():
        return {}
    sampler = cases.Generation(op).sampler
    shared = {"shape": sampler.shapes.names, "layout": sampler.layouts.names, "mode": list(sampler.modes)}
    return {dtype: shared | {"values": wheel.names} for dtype, wheel in sampler.values.items()}


def matching(op: str, text: str) -> bool:
    """Whether a search for this text finds the operator, by its name or its family's."""
    family = operators()[op].family if op in operators() else ""
    words = text.casefold().replace(",", " ").split()
    return not words or any(word in op.casefold() or word == family for word in words)


def state_of(counts: Counts) -> str:
    if statuses.failed(counts):
        return "failing"
    for status, state in (("waived",) * 2, ("pass", "passing"), ("unsupported",) * 2, ("skipped",) * 2):
        if counts.get(status):
            return state
    return "never tested"


def in_dtype_order(dtypes: set[str]) -> list[str]:
    return [*(name for name in NUMPY if name in dtypes), *sorted(dtypes - NUMPY.keys())]


def pairs_checked(tested: VersionResults) -> tuple[int, int]:
    """Of the operator and dtype pairs that the farm can test, how many had a case checked, and all."""
    checked, specs = tested.outlines.checked_dtypes, expected()
    covered = sum(len(dtypes.intersection(specs[op].dtypes)) for op, dtypes in checked.items() if op in specs)
    return covered, sum(len(spec.dtypes) for spec in specs.values())


@dataclass
class Square:
    """One operator in one dtype."""

    op: str
    dtype: str
    summaries: list[Summary] = field(default_factory=list)

    @cached_property
    def counts(self) -> Counts:
        return added(one.counts for one in self.summaries)

    @property
    def state(self) -> str:
        return state_of(self.counts)

    def classes(self, side: str) -> dict[str, Counts]:
        """The counts of every class that was or could be tested."""
        found: dict[str, Counts] = {name: {} for name in self._possible(side)}
        for one in self.summaries:
            for name, counts in one.measures["classes"][side].items():
                found[name] = added([found.get(name, {}), counts])
        return found

    def _possible(self, side: str) -> list[str]:
        return possible_classes(self.op).get(self.dtype, {}).get(side, [])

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


class Coverage:
    def __init__(self, tested: VersionResults, op: str | None = None) -> None:
        self.squares: dict[str, dict[str, Square]] = {
            name: {dtype: Square(name, dtype) for dtype in spec.dtypes}
            for name, spec in operators().items()
            if name == op or (op is None and name in expected())
        }
        for one in summaries_of([tested], op)[tested.id]:
            row = self.squares.setdefault(one.op, {})
            row.setdefault(one.dtype, Square(one.op, one.dtype)).summaries.append(one)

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
        """More cases of a dtype that the library refuses would tell nothing, so that is no gap."""
        gaps = []
        for square in (square for op in ops for square in self.squares[op].values()):
            if not square.summaries:
                gaps.append(Gap(square.op, square.dtype, {}))
            elif square.state != "unsupported" and (missing := square.missing()):
                gaps.append(Gap(square.op, square.dtype, missing))
        return gaps


def suite_for(gaps: list[Gap]) -> dict[str, Any]:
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
    return {"name": "gaps", "generate": generate}
