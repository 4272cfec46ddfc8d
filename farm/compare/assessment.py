"""Gathers a version's findings and its comparison, and puts them to the gate."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from threading import Lock

from farm.compare.comparison import OperatorComparison, compare
from farm.compare.findings import FindingInVersion, OperatorFindings, State, most_pressing_first, one_per_id
from farm.compare.gate import Answer, Verdict, decide
from farm.compare.loosening import loosening_notes
from farm.compare.outlines import Outlines
from farm.compare.regressions import regressions
from farm.compare.result_sets import ResultSet
from farm.compare.summary import ComparisonSummary
from farm.compare.version_results import VersionResults, titles_of
from farm.compare.waivers import apply_waivers
from farm.results import statuses
from farm.results.statuses import Change, Status
from farm.store import findings, runs
from farm.store.database import Store
from farm.store.tables import Finding, Run
from farm.wording import several

# A page that needs the comparison that another thread is making waits for it, and does not repeat it.
_comparing = Lock()


@dataclass
class Assessment:
    new: VersionResults
    old: VersionResults | None
    # The most pressing first.
    findings: list[FindingInVersion]
    comparison: ComparisonSummary | None
    # Empty for a stored run, which keeps only the summary.
    operators: Sequence[OperatorComparison] = ()
    verdict: Verdict = field(init=False)

    def __post_init__(self) -> None:
        self.verdict = decide(self.new, self.old, self.findings, self.comparison)

    def count(self, state: State) -> int:
        return sum(one.state == state for one in self.findings)

    @property
    def notes(self) -> list[str]:
        notes = loosening_notes(self.old.declarations, self.new.declarations) if self.old else []
        if self.old and self.old.version.digest == self.new.version.digest and not self.verdict.doubts:
            notes.append(
                "Both versions have the same content, so neither can have a fault that the other lacks."
            )
        if self.findings and self.new.latest.phase == "shards" and not self.new.done:
            notes.append(
                "These are the findings so far. Grouping and shrinking may still join or rename them."
            )
        if tolerated := self.count(State.TOLERATED):
            limit = self.new.version.project.gate.slowdown_percent
            notes.append(
                f"{several(tolerated, 'slowdown')} of less than {limit:g}% did not count, "
                "because slowdown_percent in farm.toml allows that much."
            )
        return notes

    @property
    def _what_blocks(self) -> str:
        return several(len(self.verdict.blocking), "new finding" if self.old else "finding")

    @property
    def outcome(self) -> str:
        """The verdict in a few words."""
        if self.verdict.answer == Answer.UNKNOWN:
            return "No verdict"
        return self._what_blocks if self.verdict.blocking else f"No {'new ' if self.old else ''}findings"

    @property
    def summary(self) -> str:
        """The verdict as the last line of a run."""
        if self.verdict.answer == Answer.UNKNOWN:
            return f"{self.outcome}: {self.verdict.doubts[0].rstrip('.')}."
        counts = self.new.counts
        tally = (
            f"{counts.get(Status.PASS, 0):,} of {several(statuses.checked(counts), 'checked case')} passed"
        )
        if unchecked := statuses.unchecked(counts):
            tally += f"; {unchecked:,} not checked"
        return f"{self.outcome}: {tally}."

    @property
    def headline(self) -> str:
        """The verdict as a decision on the release."""
        name, old = self.new.name, self.old
        if self.verdict.answer == Answer.UNKNOWN:
            return f"No verdict on {name}: {self.verdict.doubts[0].rstrip('.')}."
        if self.verdict.blocking:
            return f"Do not release {name}: {self._what_blocks}{f' against {old.title}' if old else ''}."
        known = f", with {several(count, 'known finding')}" if (count := self.count(State.KNOWN)) else ""
        why = f"no new finding against {old.title}" if old else "it has no findings"
        return f"{name} can be released{known}: {why}."


def assess_run(store: Store, run: Run) -> Assessment:
    """One run against its own baseline, with the waivers that held when it ran. This outlasts pruning."""
    new = VersionResults.of_run(store, run)
    old = VersionResults.of_run(store, runs.get(store, run.baseline_id)) if run.baseline_id else None
    if old and old.id != new.id:
        new.title, old.title = titles_of([new.version, old.version]).values()
    found = (FindingInVersion.as_stored(one, new) for one in findings.of_run(store, run.id))
    comparison = ComparisonSummary.from_json(run.comparison) if old and run.comparison else None
    return Assessment(new, old, most_pressing_first(found), comparison)


def assess(new: VersionResults, old: VersionResults | None) -> Assessment:
    """Any runs of one version against any of another, with today's waivers."""
    results = new.result_set(old.done if old else ())
    stored = _stored_findings(results)
    if old is None:
        own = [one for of_op in stored.values() for one in of_op if one.change != Change.FIXED]
        for one in own:
            one.change = None
        found = [FindingInVersion.as_stored(one, new) for one in own]
        apply_waivers(found, None)
        return Assessment(new, None, one_per_id(found), None)

    operators, summary, found = compare_versions(old, new), ComparisonSummary(), []
    earlier = _stored_findings(old.result_set())
    for compared in operators:
        summary.add(compared)
        of_op = OperatorFindings(new, old, compared).of(
            stored.get(compared.op, ()), earlier.get(compared.op, ())
        )
        have = {one.finding.id: one.finding.cases for one in of_op}
        found += of_op + [
            FindingInVersion(one.finding, new, None, is_derived=True, regression=one)
            for one in regressions(compared, results)
            if one.finding.cases > have.get(one.finding.id, 0)
        ]
    for run in new.done.values():
        if run.baseline_id in old.done:
            summary.add_wall_times(ComparisonSummary.from_json(run.comparison).wall_times)
    apply_waivers(found, old)
    return Assessment(new, old, one_per_id(found), summary, operators)


def _stored_findings(results: ResultSet) -> Mapping[str, Sequence[Finding]]:
    by_op: dict[str, list[Finding]] = {}
    for one in findings.of_runs(results.store, results.runs):
        if any(run.id == one.run_id for run in results.runs_by_op.get(one.op, ())):
            by_op.setdefault(one.op, []).append(one)
    return by_op


def compare_versions(old: VersionResults, new: VersionResults) -> list[OperatorComparison]:
    with _comparing:
        return _compared(_Versions(old.outlines, new.outlines, old, new))


@dataclass(frozen=True)
class _Versions:
    """Equal while neither version gains or loses results."""

    old_outlines: Outlines
    new_outlines: Outlines
    old: VersionResults = field(compare=False)
    new: VersionResults = field(compare=False)


@lru_cache(maxsize=4)
def _compared(versions: _Versions) -> list[OperatorComparison]:
    return list(compare(versions.old.result_set(), versions.new.result_set(versions.old.done)))
