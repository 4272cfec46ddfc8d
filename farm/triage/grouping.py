"""Sorts a run's stored failures into findings, alone or against its baseline's."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache, partial

from cases import Case
from farm.compare.comparison import OperatorComparison, compare
from farm.compare.findings import finding_of
from farm.compare.regressions import regressions
from farm.compare.result_sets import ResultSet
from farm.compare.summary import ComparisonSummary
from farm.compare.waivers import Waiver, Waivers
from farm.results.statuses import Change
from farm.results.symptoms import ids_for
from farm.store import failures, results, versions
from farm.store.database import Store
from farm.store.failures import Failed
from farm.store.stored_cases import passing_cases
from farm.store.tables import Finding, Run
from farm.triage.clustering import Cause, causes_of
from farm.triage.waiving import Waiving

Passing = Callable[[], Sequence[Case]]


@dataclass
class Grouping:
    waivers: Waivers
    findings: list[Finding] = field(default_factory=list)
    # By finding, the row ids of its failures, smallest first. Those of a fixed one are the baseline's.
    members: dict[str, list[int]] = field(default_factory=dict)
    # Keys of the failing cases that a waiver covers, by operator.
    waived: dict[str, set[int]] = field(default_factory=dict)
    comparison: ComparisonSummary | None = None


def group(store: Store, run: Run, baseline: Run | None) -> Grouping:
    grouper = _Grouper(store, run)
    if baseline is None:
        for op in results.ops_of(store, run.id):
            grouper.add(op, failures.of_runs(store, [run.id], [op]), grouper.passing(run, op))
    else:
        grouper.against(baseline)
    return grouper.done


def _with_change(failed: Iterable[Failed], change: Change) -> list[Failed]:
    return [one for one in failed if one.change == change]


class _Grouper:
    def __init__(self, store: Store, run: Run) -> None:
        self.store, self.run = store, run
        self.done = Grouping(Waivers(store, run))

    def passing(self, run: Run, op: str) -> Passing:
        return cache(partial(passing_cases, self.store, run, op))

    def against(self, baseline: Run) -> None:
        old, new = (ResultSet.of_run(self.store, one) for one in (baseline, self.run))
        same_code = versions.have_same_content(self.store, self.run, baseline)
        self.done.comparison = ComparisonSummary()
        for compared in compare(old, new):
            self.done.comparison.add(compared)
            if same_code:  # Whatever differs between two runs of the same code is chance.
                known = [one._replace(change=Change.KNOWN) for one in compared.failures]
                self.add(compared.op, known, self.passing(self.run, compared.op))
                continue
            self._add_changed(compared, baseline)
            for one in regressions(compared, new):
                finding = one.describe()
                finding.waiver = self.done.waivers.for_regression(
                    finding, one.sample, self.run.version_id, baseline.version_id
                )
                self.done.findings.append(finding)

    def _add_changed(self, compared: OperatorComparison, baseline: Run) -> None:
        """New or known is decided for each case before grouping, or a known fault would mask a new one."""
        op, passing = compared.op, self.passing(self.run, compared.op)
        # The baseline's faults are named first, so that a new one with their symptom cannot take their ids.
        self.add(op, _with_change(compared.failures, Change.KNOWN), passing)
        fixed = _with_change(compared.old_failures, Change.FIXED)
        for cause in causes_of(self.store, fixed, self.passing(baseline, op)):
            self._add_finding(op, cause)
        self.add(op, _with_change(compared.failures, Change.NEW), passing)

    def add(self, op: str, failed: list[Failed], passing: Passing) -> None:
        """Each waiver takes its own cases out before they can hide in a wider cause, or another in them."""
        waiving = Waiving(self.store, self.run, op, passing)
        for waiver in self.done.waivers.in_force(op):
            covered, failed = waiving.split(waiver, failed)
            if covered:
                self.done.waived.setdefault(op, set()).update(one.key for one in covered)
                whole = [Cause(covered, waiver.condition)]
                for cause in whole if waiver.finding else causes_of(self.store, covered, passing):
                    self._add_finding(op, cause, waiver)
        for cause in causes_of(self.store, failed, passing):
            self._add_finding(op, cause)

    def _add_finding(self, op: str, cause: Cause, waiver: Waiver | None = None) -> None:
        taken = self.done.members.keys()
        if waiver and waiver.finding and waiver.finding not in taken:
            name = waiver.finding
        else:
            # A new fault may show the very symptom of a known one, or of a waived one.
            is_fixed = cause.members[0].change == Change.FIXED
            waived = () if is_fixed else [one.finding for one in self.done.waivers.in_force(op)]
            name = next(
                one for one in ids_for(op, cause.symptoms[0]) if one not in taken and one not in waived
            )
        finding = finding_of(self.store, cause.members, name)
        finding.run_id, finding.waiver = self.run.id, waiver.reason if waiver else None
        finding.set_condition(cause.condition)
        self.done.members[name] = [one.id for one in cause.members]
        self.done.findings.append(finding)
