"""The JSON report, from which every other form is made. It shows the gate's verdict, and decides nothing."""

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Any, NotRequired, TypedDict

from farm.compare.assessment import Assessment, assess_run
from farm.compare.findings import FindingInVersion, State
from farm.compare.version_results import VersionResults
from farm.compare.waivers import ALWAYS, EXPIRED, StaleWaiver
from farm.results import statuses
from farm.results.statuses import Change, Counts
from farm.store import results, runs
from farm.store.database import Store
from farm.store.tables import Run
from farm.triage.notes import Notes, notes_on
from farm.wording import several, some_names

FORMAT = 1


class LibraryEntry(TypedDict):
    name: str
    version: str
    digest: str
    commit: NotRequired[str]
    origin: NotRequired[str]


class FindingEntry(TypedDict):
    id: str
    op: str
    kind: str
    change: str | None
    cases: int
    condition: str
    lines: list[str]
    example: dict[str, Any]
    summary: str
    symptom: str
    repro: str
    likely_cause: NotRequired[str]
    # The other checks that its example fails.
    also: NotRequired[list[str]]
    in_baseline: NotRequired[str]
    waiver: NotRequired[str]
    # A new slowdown that is below the project's limit, and fails nothing.
    tolerated: NotRequired[bool]
    owner: NotRequired[str]
    ticket: NotRequired[str]
    since: NotRequired[str]
    shapes: NotRequired[list[dict[str, Any]]]


class UncheckedEntry(TypedDict):
    op: str
    status: str
    reason: str
    cases: int


class VerdictEntry(TypedDict):
    answer: str
    exit_status: int
    summary: str
    headline: str
    # The ids of the findings that must be fixed or waived.
    blocking: list[str]
    doubts: list[str]
    not_compared: list[str]


class Report(TypedDict):
    format: int
    run: int
    name: str
    state: str
    error: str | None
    verdict: VerdictEntry
    library: LibraryEntry
    baseline: LibraryEntry | None
    chip: str
    fingerprint: str
    seconds: float | None
    cases: int
    min_checked: float | None
    counts: Counts
    operators: dict[str, Counts]
    replayed: Counts
    findings: list[FindingEntry]
    waived: list[FindingEntry]
    stale_waivers: list[StaleWaiver]
    unchecked: list[UncheckedEntry]
    # The fields of a ComparisonSummary.
    comparison: dict[str, Any] | None
    notes: list[str]


def _library(tested: VersionResults) -> LibraryEntry:
    version = tested.version
    entry = LibraryEntry(name=version.library, version=version.title, digest=version.digest)
    for name in ("commit", "origin"):
        if version.recipe[name]:
            entry[name] = version.recipe[name]
    return entry


def finding_entries(
    found: Sequence[FindingInVersion], repro: Callable[[FindingInVersion], str]
) -> list[FindingEntry]:
    notes = notes_on(found)
    return [_finding_entry(one, repro(one), notes[one.finding.id]) for one in found]


def _finding_entry(one: FindingInVersion, repro: str, notes: Notes) -> FindingEntry:
    finding = one.finding
    entry = FindingEntry(
        id=finding.id,
        op=finding.op,
        kind=finding.kind,
        change=finding.change,
        cases=finding.cases,
        condition=finding.condition,
        lines=finding.lines,
        example=finding.example,
        summary=finding.summary,
        symptom=finding.symptoms[0][1],
        repro=repro,
    )
    if finding.likely_cause:
        entry["likely_cause"] = finding.likely_cause
    if finding.baseline_message:
        entry["in_baseline"] = finding.baseline_message
    if finding.waiver:
        entry["waiver"] = finding.waiver
    if one.state == State.TOLERATED:
        entry["tolerated"] = True
    for topic, text in notes.items():
        entry[topic.value] = text
    for name in ("also", "shapes"):
        if finding.evidence.get(name):
            entry[name] = finding.evidence[name]
    return entry


def _verdict(assessment: Assessment) -> VerdictEntry:
    verdict = assessment.verdict
    return VerdictEntry(
        answer=verdict.answer.name.lower(),
        exit_status=verdict.answer.value,
        summary=assessment.summary,
        headline=assessment.headline,
        blocking=[one.finding.id for one in verdict.blocking],
        doubts=verdict.doubts,
        not_compared=verdict.not_compared,
    )


def _counted_runs(tested: VersionResults) -> dict[int, list[str] | None]:
    """The runs whose cases the report counts, each with its operators, or None for all of them."""
    if len(tested.runs) == 1:
        return {tested.latest.id: None}
    by_run: dict[int, list[str]] = {}
    for op, ids in tested.outlines.counted.items():
        for run_id in ids:
            by_run.setdefault(run_id, []).append(op)
    return dict(by_run)


def report_of(store: Store, run_id: int) -> Report:
    assessment = assess_run(store, runs.get(store, run_id))
    return assemble(
        assessment, finding_entries(assessment.findings, lambda one: f"farm repro {one.finding.id}")
    )


def assemble(assessment: Assessment, entries: list[FindingEntry]) -> Report:
    """Of several runs, the fields that describe one run are the latest's."""
    new, old = assessment.new, assessment.old
    run: Run = new.latest
    counted = _counted_runs(new)
    by_op = results.counts_by_op(new.store, counted)
    counts = statuses.in_order(statuses.added(by_op.values()))
    replayed = results.counts_by_op(new.store, counted, replayed=True)
    unchecked = results.unchecked_reasons(new.store, counted).most_common()
    described = [run, *(new.done[one] for one in counted if one != run.id)]
    notes = [note for one in described for note in one.notes]
    return Report(
        format=FORMAT,
        run=run.id,
        name=", ".join(dict.fromkeys(one.name for one in described)),
        state=run.state,
        error=run.error or None,
        verdict=_verdict(assessment),
        library=_library(new),
        baseline=_library(old) if old else None,
        chip=run.chip,
        fingerprint=run.fingerprint,
        seconds=run.finished_at and round(run.finished_at - (run.started_at or run.created_at), 3),
        cases=run.cases if len(new.runs) == 1 else sum(counts.values()),
        min_checked=run.options.min_checked,
        counts=counts,
        operators=by_op,
        replayed=statuses.in_order(statuses.added(replayed.values())),
        findings=[one for one in entries if "waiver" not in one],
        waived=[one for one in entries if "waiver" in one],
        stale_waivers=run.comparison.get("stale_waivers", []),
        unchecked=[
            UncheckedEntry(op=op, status=status, reason=why, cases=count)
            for (op, status, why), count in unchecked
        ],
        comparison=asdict(assessment.comparison) if assessment.comparison else None,
        notes=list(dict.fromkeys([*notes, *assessment.notes])),
    )


def state_of(finding: FindingEntry) -> str | None:
    """None if it was compared with no version."""
    if "waiver" in finding:
        return State.WAIVED
    return State.TOLERATED if "tolerated" in finding else finding["change"]


def label_of(finding: FindingEntry) -> str:
    """Such as "new wrong"."""
    return " ".join(filter(None, [state_of(finding), finding["kind"]]))


def fixed_in(report: Report) -> list[str]:
    return [one["id"] for one in report["findings"] if one["change"] == Change.FIXED]


def remarks(report: Report) -> list[str]:
    """What a reader should know that is not a finding."""
    lines = list(report["notes"])
    if fixed := fixed_in(report):  # They are the last of the findings, where a long list is cut off.
        lines.insert(0, f"Fixed {several(len(fixed), 'finding')} of the baseline: {some_names(fixed, 10)}.")
    if replayed := report["replayed"]:
        lines.append(f"Replayed {several(sum(replayed.values()), 'example')} of earlier findings.")
    if comparison := report["comparison"]:
        lines += [
            f"{op}: {several(count, 'case')} newly supported." for op, count in comparison["gained"].items()
        ]
        lines += [
            f"{one['op']}, {one['dtype']}: still passes, but its error grew from {one['old']:.0%} "
            f"to {one['new']:.0%} of the bound."
            for one in comparison["errors_grew"]
        ]
    lines += [
        f"Waived {one['id']} ({several(one['cases'], 'case')}): {one['waiver']}" for one in report["waived"]
    ]
    return lines + [_about_stale(one, report) for one in report["stale_waivers"]]


def caveats(report: Report) -> list[str]:
    """What limits the verdict, beyond what its summary says."""
    verdict = report["verdict"]
    doubts = [doubt.rstrip(".") for doubt in verdict["doubts"]]
    return [
        *(f"Missing evidence: {doubt}." for doubt in doubts if doubt not in verdict["summary"]),
        *(f"Not compared: {what}." for what in verdict["not_compared"]),
    ]


def _about_stale(waiver: StaleWaiver, report: Report) -> str:
    said = f"Waiver for {waiver.get('finding') or waiver['op']} ({waiver['reason']}): {waiver['why']}."
    found = [one for one in report["findings"] if one["id"] == waiver.get("finding")]
    if found and waiver["why"] != EXPIRED and "when" not in waiver:
        when = json.dumps(found[0]["condition"] or ALWAYS)
        said += f" If this is the fault that it was meant for, add when: {when}"
    return said
