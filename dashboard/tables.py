"""The tables that several pages show."""

from collections.abc import Iterable, Mapping

import pandas as pd

from dashboard import formats
from dashboard.formats import view
from dashboard.markup import Html, joined, lines, link, show_table, tag, toned
from farm.compare.assessment import Assessment
from farm.compare.comparison import OperatorComparison
from farm.compare.findings import FindingInVersion, State
from farm.compare.regressions import is_slowdown
from farm.compare.version_results import VersionResults
from farm.history import case_lists
from farm.history.case_lists import Listed
from farm.history.trends import ChangePoint
from farm.results.statuses import Change
from farm.triage.notes import notes_on
from farm.wording import clipped, several

STATES = {
    State.NEW: ("bad", "✗ new"),
    State.UNCOMPARED: ("bad", "✗ uncompared"),
    State.KNOWN: ("warn", "! known"),
    State.TOLERATED: ("warn", "! tolerated"),
    State.NOT_RETESTED: ("warn", "? not retested"),
    State.WAIVED: ("quiet", "waived"),
    State.FIXED: ("good", "✓ fixed"),
}


def show_cases(new: VersionResults, old: VersionResults | None, op: str, table: pd.DataFrame) -> None:
    # The wall-clock time of a single call is noise, so it is not shown.
    time_columns = (
        [">Simulated time", *([">Change"] if old else [])] if table["time_us"].notna().any() else []
    )

    def row(one: Listed) -> list[object]:
        name = tag("code", clipped(one.case.describe() if one.case else ", ".join(one.cell)))
        message = one.message and toned("quiet", clipped(one.message))
        cells: list[object] = [lines(link(name, view("cases", new, old, op=op, key=one.key)), message)]
        cells += [formats.status(status) for status in (one.old_status, one.status) if status]
        cells.append(formats.percent(one.error_ratio))
        times = [formats.duration(one.time_us), formats.time_change(one.ratio)]
        return cells + times[: len(time_columns)]

    columns = ["Case", *(["Before", "After"] if old else ["Status"]), ">Error / bound", *time_columns]
    show_table(columns, map(row, case_lists.described(new, op, table)))


def _state(seen: FindingInVersion, by_version: bool) -> Html:
    return (
        link(clipped(seen.tested.title, 30), view("", seen.tested))
        if by_version
        else toned(*STATES[seen.state])
    )


def _page_of(one: FindingInVersion, old: VersionResults | None) -> str:
    if one.stored_id is None:  # No run stored it, so only its cases can be shown.
        change = {"time_us": "slower", "peak_bytes": "larger"}.get(one.finding.symptoms[0][1], Change.LOST)
        return view("cases", one.tested, old, op=one.finding.op, change=change)
    tested = old if old and one.state == State.FIXED and one.run.baseline_id in old.done else one.tested
    return view("findings", tested, id=one.stored_id)


def show_findings(
    found: list[FindingInVersion], old: VersionResults | None, *, by_version: bool = False, width: int = 220
) -> None:
    assigned = {name: formats.assignment(notes) for name, notes in notes_on(found).items()}
    owners = ["Owner and ticket"] if any(assigned.values()) else []
    show_table(
        ["Last seen in" if by_version else "State", "Finding", "Kind", ">Cases", "Description", *owners],
        (
            [
                _state(one, by_version),
                link(one.finding.id, _page_of(one, old)),
                one.finding.kind,
                f"{one.finding.cases:,}",
                clipped(one.finding.summary, width),
                *(assigned[one.finding.id] for _ in owners),
            ]
            for one in found
        ),
    )


def slowed(operators: Iterable[OperatorComparison]) -> list[OperatorComparison]:
    """Those with a case that is slower or needs more memory, the most slowed first."""
    slow = (one for one in operators if one.slower.count or one.larger.count)
    return sorted(slow, key=lambda one: -(one.worst_time_ratio or 0))


def show_slowdowns(slow: list[OperatorComparison], new: VersionResults, old: VersionResults) -> None:
    gate = new.version.project.gate
    memory = [">Cases that need more memory"] if any(one.larger.count for one in slow) else []
    show_table(
        ["Operator", ">Simulated time, mean", ">Worst case", ">Slower cases", *memory],
        (
            [
                link(one.op, view("performance", new, old, op=one.op)),
                *(
                    formats.time_change(ratio, tolerated=gate.tolerates(one.worst_time_ratio or 1))
                    for ratio in (one.time_ratio, one.worst_time_ratio)
                ),
                link(
                    f"{one.slower.count:,} of {one.paired:,}",
                    view("cases", new, old, op=one.op, change="slower"),
                ),
                *(
                    link(f"{one.larger.count:,}", view("cases", new, old, op=one.op, change="larger"))
                    for _ in memory
                ),
            ]
            for one in slow
        ),
    )


def wall_times(assessment: Assessment) -> dict[str, Html]:
    """Each operator's change, the worst first. Only a slowdown that blocks the release is drawn as bad."""
    times = assessment.comparison.wall_times if assessment.comparison else {}
    blocking = [one.finding.op for one in assessment.verdict.blocking if is_slowdown(one.finding)]
    order = sorted(times, key=lambda op: (-times[op].direction, -times[op].ratio))
    return {
        op: formats.measured_change(times[op], tolerated=op not in blocking)
        for op in dict.fromkeys([*blocking, *order])
        if op in times
    }


def confirmed_slowdowns(assessment: Assessment) -> dict[str, Html]:
    """By operator. One case can be much slower although the operator's typical cases are faster."""

    def shown(one: FindingInVersion) -> Html:
        text = f"{several(one.finding.cases, 'case')} slower, by up to {one.finding.growth - 1:.0%}"
        return joined([toned(*STATES[one.state]), link(text, _page_of(one, assessment.old))], " ")

    return {one.finding.op: shown(one) for one in assessment.findings if is_slowdown(one.finding)}


def show_wall_times(times: Mapping[str, Html], assessment: Assessment) -> None:
    new, old = assessment.new, assessment.old
    confirmed = confirmed_slowdowns(assessment)
    show_table(
        ["Operator", "Confirmed slowdown", ">Time of its typical cases"],
        (
            [
                link(op, view("performance", new, old, op=op)),
                confirmed.get(op, toned("quiet", "none")),
                change,
            ]
            for op, change in times.items()
        ),
    )


def show_change_points(points: list[ChangePoint]) -> None:
    show_table(
        ["Operator", "Kind", "From", "To", ">Change"],
        (
            [
                link(one.op, view("performance", one.end, one.start, op=one.op)),
                f"{one.kind}, {one.clock} time",
                *(clipped(tested.title, 40) for tested in (one.start, one.end)),
                formats.measured_change(one.measured) if one.measured else formats.time_change(one.ratio),
            ]
            for one in points
        ),
    )
