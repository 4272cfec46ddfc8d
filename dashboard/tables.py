"""The tables that several pages show."""

from collections.abc import Iterable

import pandas as pd

from dashboard import formats
from dashboard.formats import view
from dashboard.markup import Html, lines, link, show_table, tag, toned
from farm.compare.comparison import OperatorComparison
from farm.compare.findings import FindingInVersion, State
from farm.compare.version_results import VersionResults
from farm.history import case_lists
from farm.history.case_lists import Listed
from farm.history.trends import ChangePoint
from farm.results.statuses import Change

STATES = {
    State.NEW: ("bad", "✗ new"),
    State.UNCOMPARED: ("bad", "✗ uncompared"),
    State.KNOWN: ("warn", "! known"),
    State.NOT_RETESTED: ("warn", "? not retested"),
    State.WAIVED: ("quiet", "waived"),
    State.FIXED: ("good", "✓ fixed"),
}


def show_cases(new: VersionResults, old: VersionResults | None, op: str, table: pd.DataFrame) -> None:
    simulated = table["time_us"].notna().any()

    def row(one: Listed) -> list[object]:
        name = tag("code", formats.clipped(one.case.describe() if one.case else ", ".join(one.cell)))
        message = one.message and toned("quiet", formats.clipped(one.message))
        cells: list[object] = [lines(link(name, view("cases", new, old, op=op, key=one.key)), message)]
        cells += [formats.status(status) for status in (one.old_status, one.status) if status]
        cells += [
            formats.percent(one.error_ratio),
            formats.duration(one.time_us if simulated else one.wall_us),
        ]
        return [*cells, formats.time_change(one.ratio)] if old and simulated else cells

    columns = ["Case", *(["Before", "After"] if old else ["Status"]), ">Error, of its bound"]
    columns += [
        ">Simulated time" if simulated else ">Wall-clock time",
        *([">Change"] if old and simulated else []),
    ]
    show_table(columns, map(row, case_lists.described(new, op, table)))


def _state(seen: FindingInVersion, by_version: bool) -> Html:
    return (
        link(formats.clipped(seen.tested.title, 30), view("", seen.tested))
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
    show_table(
        ["Last seen in" if by_version else "State", "Finding", "Kind", ">Cases", "Condition and symptom"],
        (
            [
                _state(one, by_version),
                link(one.finding.id, _page_of(one, old)),
                one.finding.kind,
                f"{one.finding.cases:,}",
                formats.clipped(one.finding.summary, width),
            ]
            for one in found
        ),
    )


def slowed(operators: Iterable[OperatorComparison]) -> list[OperatorComparison]:
    """Those with a case that is slower or needs more memory, the most slowed first."""
    slow = (one for one in operators if one.slower.count or one.larger.count)
    return sorted(slow, key=lambda one: -(one.time_ratio or 0))


def show_slowdowns(slow: list[OperatorComparison], new: VersionResults, old: VersionResults) -> None:
    show_table(
        ["Operator", ">Simulated time, mean", ">Worst case", ">Slower cases", ">Cases that need more memory"],
        (
            [
                link(one.op, view("performance", new, old, op=one.op)),
                formats.time_change(one.time_ratio),
                formats.time_change(one.worst_time_ratio),
                link(
                    f"{one.slower.count:,} of {one.paired:,}",
                    view("cases", new, old, op=one.op, change="slower"),
                ),
                link(f"{one.larger.count:,}", view("cases", new, old, op=one.op, change="larger")),
            ]
            for one in slow
        ),
    )


def show_change_points(points: list[ChangePoint]) -> None:
    show_table(
        ["Operator", "Kind", "From", "To", ">Change"],
        (
            [
                link(one.op, view("performance", one.end, one.start, op=one.op)),
                f"{one.kind}, {one.clock} time",
                *(formats.clipped(tested.title, 40) for tested in (one.start, one.end)),
                formats.time_change(one.ratio),
            ]
            for one in points
        ),
    )
