"""What differs between two versions on cases that neither fails: support, simulated time, memory, error."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

import cases
from cases import Case
from farm.findings.causes import finding_id
from farm.findings.sampling import cases_with
from farm.statuses import FAILING
from farm.store.database import Store
from farm.store.packed import PIPES, Results
from farm.store.tables import Finding, Run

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


class Pair:
    """One operator's results on the cases that two runs share."""

    def __init__(self, store: Store, run: Run, op: str, new: Results, old: Results) -> None:
        self.store, self.run, self.op = store, run, op
        self.new, self.old = new.paired_with(old)
        self.passing = self.new.having("pass") & self.old.having("pass")

    def _cases(self, mask: Mask) -> dict[int, Case]:
        return cases_with(self.store, self.run, self.op, self.new.rows["key"][mask])

    def _finding(self, kind: str, symptom: str, hit: Mask, spared: Mask, **fields: Any) -> Finding:
        affected = list(self._cases(hit).values())
        smallest = min(affected, key=lambda case: case.elements, default=None)
        fields.setdefault("example", smallest.to_json() if smallest else {})
        return Finding(
            run_id=self.run.id,
            id=finding_id(self.op, kind, symptom),
            op=self.op,
            kind=kind,
            change="new",
            cases=int(hit.sum()),
            symptoms=[[kind, symptom]],
            condition=cases.condition(affected, list(self._cases(spared).values())).text if affected else "",
            **fields,
        )

    def lost_support(self) -> Iterator[Finding]:
        lost = self.new.having("unsupported") & self.old.having("pass")
        if lost.any():
            reason = self.new[lost].text("note")[0]
            message = f"no longer supported ({reason})"
            yield self._finding("unsupported", "lost", lost, self.passing, message=message)

    def gained_support(self) -> int:
        return int((self.old.having("unsupported") & self.new.having("pass", "waived", *FAILING)).sum())

    def _ratios(self, column: str) -> NDArray[np.float64]:
        new, old = self.new.rows[column].astype(float), self.old.rows[column].astype(float)
        ratios = np.full(len(new), np.nan)
        np.divide(new, old, out=ratios, where=self.passing & (old > 0) & (new > 0))
        return ratios

    def time_ratio(self) -> float | None:
        """The geometric mean of new over old simulated time."""
        ratios = self._ratios("time_us")
        ratios = ratios[np.isfinite(ratios)]
        return float(np.exp(np.log(ratios).mean())) if len(ratios) else None

    def slowdowns(self) -> Iterator[Finding]:
        ratios = self._ratios("time_us")
        mended = (self.new.having("pass") & self.old.having(*FAILING)).any()
        slower = ratios >= (SLOWER_WHEN_MENDED if mended else SLOWER)
        if slower.any():
            pipes = {
                pipe: [
                    float(np.nansum(side.rows[pipe][slower], dtype=float)) for side in (self.old, self.new)
                ]
                for pipe in PIPES
            }
            grew = max(pipes, key=lambda pipe: pipes[pipe][1] - pipes[pipe][0])
            before, after = pipes[grew]
            if after <= before * SLOWER:
                why = "no pipe is busier, so they overlap less or wait more"
            else:
                why = f"the {grew} pipe is {f'{after / before - 1:.0%} busier' if before else 'newly in use'}"
            message = f"simulated time grew by up to {np.nanmax(ratios) - 1:.1%}; {why}"
            yield self._growth(
                "time_us", ratios, slower, message, {"pipes": pipes, "ratio": self.time_ratio()}
            )
        ratios = self._ratios("peak_bytes")
        added = self.new.rows["peak_bytes"] - self.old.rows["peak_bytes"]
        larger = (ratios >= MORE_MEMORY) & (added >= MORE_MEMORY_BYTES)
        if larger.any():
            message = f"peak device memory grew by up to {ratios[larger].max() - 1:.0%}"
            yield self._growth("peak_bytes", ratios, larger, message, {})

    def _growth(
        self, column: str, ratios: NDArray[np.float64], hit: Mask, message: str, evidence: dict[str, Any]
    ) -> Finding:
        worst = np.flatnonzero(hit)[np.argsort(-ratios[hit], kind="stable")[:SHAPES_SHOWN]]
        keys = self.new.rows["key"][worst].tolist()
        known = cases_with(self.store, self.run, self.op, keys)
        shapes = [
            {
                "case": known[key].describe(),
                "old": float(self.old.rows[column][at]),
                "new": float(self.new.rows[column][at]),
            }
            for key, at in zip(keys, worst, strict=True)
            if key in known
        ]
        return self._finding(
            "slower",
            column,
            hit,
            np.isfinite(ratios) & ~hit,
            message=message,
            example=next((known[key].to_json() for key in keys if key in known), {}),
            evidence={"measure": column, "shapes": shapes} | evidence,
        )

    def grown_errors(self) -> Iterator[dict[str, Any]]:
        """Where the error, as a share of its bound, rose though every case still passes."""
        measured = self.passing & np.isfinite(self.new.rows["share"] + self.old.rows["share"])
        dtypes = self.new.text("dtype")
        for dtype in sorted(set(dtypes[measured])):
            old, new = (
                float(side.rows["share"][measured & (dtypes == dtype)].mean())
                for side in (self.old, self.new)
            )
            if new > old * ERROR_GROWTH and new - old > ERROR_GROWTH_SHARE:
                yield {"op": self.op, "dtype": dtype, "old": old, "new": new}
