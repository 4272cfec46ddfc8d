"""The findings on cases that neither version fails: lost support, simulated time and memory."""

from collections.abc import Iterator
from dataclasses import dataclass

import cases
from cases import Case
from farm.compare.comparison import Affected, OperatorComparison
from farm.compare.pairs import SLOWER
from farm.compare.result_sets import ResultSet
from farm.results.statuses import Change, FindingKind
from farm.results.symptoms import finding_id
from farm.store.stored_cases import cases_with
from farm.store.tables import Finding

LOST = "lost"


@dataclass
class Regression:
    """`finding` has no example or condition until `describe` is called, since those need the cases."""

    finding: Finding
    affected: Affected
    results: ResultSet
    _sample: list[Case] | None = None

    def _cases(self, keys: list[int]) -> dict[int, Case]:
        found: dict[int, Case] = {}
        for run in self.results.runs_by_op[self.finding.op]:
            found |= cases_with(self.results.store, run, self.finding.op, set(keys) - found.keys())
        return found

    def sample(self) -> list[Case]:
        """Some of the affected cases."""
        if self._sample is None:
            self._sample = list(self._cases(self.affected.keys).values())
        return self._sample

    def describe(self) -> Finding:
        finding, worst = self.finding, self.affected.worst
        known = self._cases([one.key for one in worst])
        if described := [(known[one.key], one) for one in worst if one.key in known]:
            shapes = [{"case": case.describe(), "old": one.old, "new": one.new} for case, one in described]
            finding.example, finding.evidence = (
                described[0][0].to_json(),
                finding.evidence | {"shapes": shapes},
            )
        elif self.sample():
            finding.example = min(self.sample(), key=lambda case: case.elements).to_json()
        unaffected = list(self._cases(self.affected.unaffected_keys).values())
        finding.set_condition(cases.condition(self.sample(), unaffected))
        return finding


def regressions(one: OperatorComparison, results: ResultSet) -> Iterator[Regression]:
    """`results` are the new version's."""

    def regression(kind: FindingKind, affected: Affected, message: str, **evidence: object) -> Regression:
        symptom = affected.column or LOST
        if affected.column:
            shapes = [{"case": "", "old": growth.old, "new": growth.new} for growth in affected.worst[:1]]
            evidence |= {"measure": affected.column, "shapes": shapes}
        finding = Finding(
            run_id=max(run.id for run in results.runs_by_op[one.op]),
            id=finding_id(one.op, kind, symptom),
            op=one.op,
            kind=kind,
            change=Change.NEW,
            cases=affected.count,
            symptoms=[[kind, symptom]],
            message=message,
            evidence=evidence,
        )
        return Regression(finding, affected, results)

    if one.lost.count:
        yield regression(FindingKind.UNSUPPORTED, one.lost, f"no longer supported ({one.why_lost})")
    if (slower := one.slower).count:
        pipes = {pipe: cycles.tolist() for pipe, cycles in slower.pipes.items()}
        message = f"simulated time grew by up to {slower.worst_ratio - 1:.1%}; {_why_slower(pipes)}"
        yield regression(FindingKind.SLOWER, slower, message, pipes=pipes, ratio=one.time_ratio)
    if one.larger.count:
        message = f"peak device memory grew by up to {one.larger.worst_ratio - 1:.0%}"
        yield regression(FindingKind.SLOWER, one.larger, message)


def _why_slower(pipes: dict[str, list[float]]) -> str:
    grew = max(pipes, key=lambda pipe: pipes[pipe][1] - pipes[pipe][0])
    before, after = pipes[grew]
    if after <= before * SLOWER:
        return "no pipe is busier, so the pipes overlap less or wait more"
    return f"the {grew} pipe is {f'{after / before - 1:.0%} busier' if before else 'newly in use'}"


def is_relative(finding: Finding) -> bool:
    """Whether it says how a version differs from a baseline, and nothing about the version alone."""
    return finding.kind == FindingKind.SLOWER or finding.symptoms[0] == [FindingKind.UNSUPPORTED, LOST]


def is_slowdown(finding: Finding) -> bool:
    """Growth in memory has the kind `slower` too, and is none."""
    return finding.kind == FindingKind.SLOWER and finding.evidence["measure"] != "peak_bytes"
