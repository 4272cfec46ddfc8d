"""Can this version be released?"""

from dataclasses import dataclass
from functools import cache
from typing import Literal

from farm.history import findings
from farm.history.comparison import Comparison, OperatorChange, compare
from farm.history.sightings import FindingInVersion
from farm.history.versions import VersionResults
from farm.results import statuses
from farm.triage.causes import finding_id
from farm.triage.waivers import Waivers
from farm.wording import several

Answer = Literal["yes", "no", "unknown"]
# Of the cases in the earlier version's largest run: a smoke test does not stand in for the nightly one.
LEAST_SHARE = 0.5


@dataclass
class Verdict:
    answer: Answer
    sentence: str
    # Why the evidence is not whole. With any of these the answer is never "yes".
    doubts: list[str]
    findings: list[FindingInVersion]
    # Slower or larger in simulation, and not waived.
    slowdowns: list[OperatorChange]
    comparison: Comparison | None

    @property
    def pressing(self) -> list[FindingInVersion]:
        """The findings that hold the release back."""
        return [one for one in self.findings if one.state in ("new", "uncompared")]

    def count(self, state: str) -> int:
        """Of the findings that are failures. Slowdowns and lost support are counted by operator."""
        return sum(one.state == state and not one.is_relative for one in self.findings)


def verdict_on(new: VersionResults, old: VersionResults | None) -> Verdict:
    comparison = compare(old, new) if old else None
    found = [
        one
        for one in findings.of_version(new, old)
        # A slowdown against some other baseline says nothing about these two versions.
        if not (old and one.is_relative and one.state == "uncompared")
    ]
    slowdowns, lost = _unwaived_changes(new, comparison, found)
    doubts = _doubts_about_runs(new) + (
        _doubts_about_comparison(old, new, comparison) if old and comparison else []
    )
    verdict = Verdict("no", "", doubts, found, slowdowns, comparison)
    if untested := verdict.count("not retested"):
        doubts.append(f"{several(untested, 'earlier finding')} not retested")
    if faults := _faults(verdict, lost, old):
        verdict.sentence = (
            f"Do not release {new.name}: {', '.join(faults)}{f' against {old.title}' if old else ''}."
        )
    elif doubts:
        verdict.answer, verdict.sentence = "unknown", f"No verdict on {new.name}: {doubts[0]}."
    else:
        known = f", with {several(verdict.count('known'), 'known finding')}" if verdict.count("known") else ""
        why = f"nothing is worse than in {old.title}" if old else "it has no findings"
        verdict.answer, verdict.sentence = "yes", f"{new.name} can be released{known}: {why}."
    return verdict


def _unwaived_changes(
    new: VersionResults, comparison: Comparison | None, found: list[FindingInVersion]
) -> tuple[list[OperatorChange], set[str]]:
    """The operators that became slower or larger, and the names of those that lost support."""
    waivers = cache(lambda run: Waivers.of(new.store, new.done[run]))
    recorded = {one.finding.id: one.finding.waiver for one in found}

    def stands(one: OperatorChange, cases: int, kind: str, symptom: str) -> bool:
        name = finding_id(one.op, kind, symptom)
        runs = new.outlines.comparable[one.op] if cases else []
        return any(
            not waivers(run).for_stored(one.op, name, kind, new.done[run], recorded.get(name)) for run in runs
        )

    if comparison is None:
        return [], set()
    slowdowns = [
        one
        for one in comparison.slowdowns
        if stands(one, one.slower, "slower", "time_us") or stands(one, one.larger, "slower", "peak_bytes")
    ]
    lost = {one.op for one in comparison.operators if stands(one, one.lost, "unsupported", "lost")}
    return slowdowns, lost


def _faults(verdict: Verdict, lost: set[str], old: VersionResults | None) -> list[str]:
    pressing = verdict.pressing
    slower = {one.op for one in verdict.slowdowns}
    slower |= {one.finding.op for one in pressing if one.finding.kind == "slower"}
    lost = lost | {one.finding.op for one in pressing if one.finding.kind == "unsupported"}
    faults = [
        (verdict.count("new"), "new finding"),
        (verdict.count("uncompared"), "uncompared finding" if old else "finding"),
        (len(slower), "slower operator"),
        (len(lost), "less supported operator"),
    ]
    return [several(count, noun) for count, noun in faults if count]


def _doubts_about_runs(tested: VersionResults) -> list[str]:
    doubts = []
    for run in tested.runs:
        name = f"run {run.serves_id or run.id}"
        redone = any(
            one.id > run.id and one.name == run.name and one.cases >= run.cases
            for one in tested.done.values()
        )
        if run.state in statuses.OPEN_STATES and not redone:
            doubts.append(f"{name} is {run.state}")
        elif run.state != "done" and not redone and (failed := statuses.failed(run.counts)):
            doubts.append(f"{name} was not finished, and has {several(failed, 'failing case')}")
        elif run.state == "failed" and not redone and run.cases and not run.serves_id:
            doubts.append(f"{name} failed ({run.error.partition(chr(10))[0][:200]})")
        elif run.state == "done" and (least := run.options.min_checked) is not None:
            enough = 100 * statuses.checked(run.counts) >= least * sum(run.counts.values())
            doubts += (
                [] if enough or redone else [f"{name} checked less than the {least:g}% that it asked for"]
            )
    return doubts if statuses.checked(tested.counts) else [*doubts, "no case has been checked"]


def _doubts_about_comparison(old: VersionResults, new: VersionResults, comparison: Comparison) -> list[str]:
    if not statuses.checked(new.counts):
        return []
    doubts = []
    if old.pruned or new.pruned:
        doubts.append("cases were pruned, so they cannot all be compared")
    elif not comparison.checked_by_both:
        doubts.append(f"it has no checked case in common with {old.title}")
    now = new.outlines.checked_dtypes
    if skipped := [op for op, dtypes in old.outlines.checked_dtypes.items() if dtypes - now.get(op, set())]:
        names = ", ".join(skipped[:3]) + (", …" if len(skipped) > 3 else "")
        doubts.append(
            f"{several(len(skipped), 'operator')} not checked in every dtype that {old.title} was ({names})"
        )
    if chips := {run.chip for run in old.done.values()} - {run.chip for run in new.done.values()}:
        doubts.append(f"it was not run on {', '.join(sorted(chips))}, and {old.title} was")
    most = max((statuses.checked(run.counts) for run in old.done.values()), default=0)
    if (checked := statuses.checked(new.counts)) < most * LEAST_SHARE:
        doubts.append(f"only {several(checked, 'case')} checked, against {most:,} in one run of {old.title}")
    if comparison.times_incomparable:
        doubts.append(f"{old.title} was timed by another simulator, so slowdowns cannot be seen")
    return doubts
