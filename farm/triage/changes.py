"""What differs between two versions on cases that neither fails: support, simulated time, memory, error."""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

import cases
from cases import Case
from farm.results.statuses import CHANGES, STATUSES, change_of
from farm.store import results
from farm.store.database import Store
from farm.store.packed import PIPES, Results
from farm.store.tables import Finding, Run
from farm.triage.causes import finding_id
from farm.triage.sampling import SAMPLE, cases_with

# Simulated figures have no noise, so these say only what is worth a reader's time.
SLOWER = 1.01
# A version that was wrong may have been quick because it was wrong.
SLOWER_WHEN_MENDED = 1.10
MORE_MEMORY = 1.05
MORE_MEMORY_BYTES = 4096
ERROR_GROWTH = 1.5
ERROR_GROWTH_SHARE = 0.05
SHAPES_SHOWN = 20

Mask = NDArray[np.bool_]
# A finding, and a sample of its cases.
Change = tuple[Finding, list[Case]]

_CHANGE = np.array([[CHANGES.index(change_of(before, now)) for now in STATUSES] for before in STATUSES])


def changes_between(old: NDArray[Any], new: NDArray[Any]) -> dict[str, Mask]:
    """By each of CHANGES, the cases that went through it, from their status codes."""
    codes = _CHANGE[old, new]
    return {name: codes == code for code, name in enumerate(CHANGES)}


def needs_more_memory(old: Any, new: Any) -> Any:
    """Of peaks in bytes, or arrays of them."""
    return (old > 0) & (new >= old * MORE_MEMORY) & (new - old >= MORE_MEMORY_BYTES)


def error_grew(old: Any, new: Any) -> Any:
    """Of mean errors as a share of their bounds, or arrays of them."""
    return (new > old * ERROR_GROWTH) & (new - old > ERROR_GROWTH_SHARE)


def _pairs(store: Store, run: Run, baseline: Run, op: str) -> Iterator[tuple[Results, Results]]:
    """The new and the old results of shared cases, in parts, so that any run fits in memory."""
    beside = results.parts_of_op(store, baseline.id, op)
    for part in results.parts_of_op(store, run.id, op):
        # A run's own baseline has the same parts. Only other runs need searching.
        for old in chain([next(beside, part[:0])], results.parts_of_op(store, baseline.id, op)):
            pair = part.paired_with(old)
            yield pair
            part = part[~np.isin(part.rows["key"], pair[0].rows["key"])]
            if not len(part):
                break


class _Hits:
    """The cases that changed in one way, and some that did not."""

    def __init__(self, column: str = "share") -> None:
        self.column, self.count = column, 0
        self.keys: list[int] = []
        self.spared: list[int] = []
        # Key, old and new figure of those that grew most.
        self.worst: list[tuple[int, float, float]] = []
        self.pipes = {pipe: [0.0, 0.0] for pipe in PIPES}

    def add(self, new: Results, hit: Mask, among: Mask) -> None:
        self.count += int(hit.sum())
        self.keys += new.rows["key"][hit][: SAMPLE - len(self.keys)].tolist()
        self.spared += new.rows["key"][among & ~hit][: SAMPLE - len(self.spared)].tolist()

    def add_growth(self, new: Results, old: Results, hit: Mask, among: Mask) -> None:
        self.add(new, hit, among)
        before, after = old.rows[hit], new.rows[hit]
        figures = zip(
            after["key"].tolist(), *(one[self.column].tolist() for one in (before, after)), strict=True
        )
        self.worst = sorted([*self.worst, *figures], key=lambda one: -one[2] / one[1])[:SHAPES_SHOWN]
        for pipe, sums in self.pipes.items():
            for side, rows in enumerate((before, after)):
                sums[side] += float(np.nansum(rows[pipe], dtype=float))

    @property
    def growth(self) -> float:
        return self.worst[0][2] / self.worst[0][1] - 1


class Changes:
    """Of one operator, on the cases that two runs share."""

    def __init__(self, store: Store, run: Run, baseline: Run, op: str) -> None:
        self.store, self.run, self.op = store, run, op
        self.paired = self.passing = self.gained = self._timed = 0
        self._log_ratios, self._mended, self._why_lost = 0.0, False, ""
        self._lost, self._larger = _Hits(), _Hits("peak_bytes")
        self._slower = {limit: _Hits("time_us") for limit in (SLOWER, SLOWER_WHEN_MENDED)}
        # By dtype: the number of cases, and the sums of their old and their new errors.
        self._errors: dict[str, NDArray[np.float64]] = defaultdict(lambda: np.zeros(3))
        for new, old in _pairs(store, run, baseline, op):
            self._add(new, old)

    def _add(self, new: Results, old: Results) -> None:
        passing = new.having("pass") & old.having("pass")
        self.paired += len(new)
        self.passing += int(passing.sum())
        changed = changes_between(old.rows["status"], new.rows["status"])
        self.gained += int(changed["gained"].sum())
        self._mended |= bool(changed["fixed"].any())

        lost = changed["lost"]
        self._lost.add(new, lost, passing)
        self._why_lost = self._why_lost or next(iter(new[lost].text("note")), "")

        before, after = (side.rows["time_us"].astype(float) for side in (old, new))
        timed = passing & (before > 0) & (after > 0)
        self._timed += int(timed.sum())
        self._log_ratios += float(np.log(after[timed] / before[timed]).sum())
        for limit, hits in self._slower.items():
            hits.add_growth(new, old, timed & (after >= before * limit), timed)

        larger = needs_more_memory(old.rows["peak_bytes"], new.rows["peak_bytes"])
        self._larger.add_growth(new, old, passing & larger, passing)

        measured = passing & np.isfinite(new.rows["share"] + old.rows["share"])
        dtypes = new.text("dtype")
        for dtype in set(dtypes[measured]):
            own = measured & (dtypes == dtype)
            self._errors[dtype] += [own.sum(), *(side.rows["share"][own].sum() for side in (old, new))]

    def _cases(self, keys: list[int]) -> dict[int, Case]:
        return cases_with(self.store, self.run, self.op, keys)

    def _change(self, kind: str, symptom: str, hits: _Hits, **fields: Any) -> Change:
        affected = list(self._cases(hits.keys).values())
        smallest = min(affected, key=lambda case: case.elements, default=None)
        fields.setdefault("example", smallest.to_json() if smallest else {})
        finding = Finding(
            run_id=self.run.id,
            id=finding_id(self.op, kind, symptom),
            op=self.op,
            kind=kind,
            change="new",
            cases=hits.count,
            symptoms=[[kind, symptom]],
            condition=cases.condition(affected, list(self._cases(hits.spared).values())).text,
            **fields,
        )
        return finding, affected

    def lost_support(self) -> Iterator[Change]:
        if self._lost.count:
            yield self._change(
                "unsupported", "lost", self._lost, message=f"no longer supported ({self._why_lost})"
            )

    def time_ratio(self) -> float | None:
        """The geometric mean of new over old simulated time."""
        return math.exp(self._log_ratios / self._timed) if self._timed else None

    def slowdowns(self) -> Iterator[Change]:
        slower = self._slower[SLOWER_WHEN_MENDED if self._mended else SLOWER]
        if slower.count:
            pipes = slower.pipes
            grew = max(pipes, key=lambda pipe: pipes[pipe][1] - pipes[pipe][0])
            before, after = pipes[grew]
            if after <= before * SLOWER:
                why = "no pipe is busier, so they overlap less or wait more"
            else:
                why = f"the {grew} pipe is {f'{after / before - 1:.0%} busier' if before else 'newly in use'}"
            message = f"simulated time grew by up to {slower.growth:.1%}; {why}"
            yield self._growth(slower, message, {"pipes": pipes, "ratio": self.time_ratio()})
        if self._larger.count:
            yield self._growth(
                self._larger, f"peak device memory grew by up to {self._larger.growth:.0%}", {}
            )

    def _growth(self, hits: _Hits, message: str, evidence: dict[str, Any]) -> Change:
        known = self._cases([key for key, _, _ in hits.worst])
        worst = [(known[key], old, new) for key, old, new in hits.worst if key in known]
        shapes = [{"case": case.describe(), "old": old, "new": new} for case, old, new in worst]
        return self._change(
            "slower",
            hits.column,
            hits,
            message=message,
            example=worst[0][0].to_json() if worst else {},
            evidence={"measure": hits.column, "shapes": shapes} | evidence,
        )

    def grown_errors(self) -> Iterator[dict[str, Any]]:
        """Where the error, as a share of its bound, rose though every case still passes."""
        for dtype, (count, *sums) in sorted(self._errors.items()):
            old, new = (float(one / count) for one in sums)
            if error_grew(old, new):
                yield {"op": self.op, "dtype": dtype, "old": old, "new": new}
