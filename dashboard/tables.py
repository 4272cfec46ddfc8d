"""The tables that several pages show."""

import pandas as pd

from dashboard import formats
from dashboard.formats import view
from dashboard.markup import Html, lines, link, show_table, tag, toned
from farm.history import case_lists
from farm.history.case_lists import Listed
from farm.history.comparison import OperatorChange
from farm.history.sightings import FindingInVersion
from farm.history.trends import ChangePoint
from farm.history.versions import VersionResults

STATES = {
    "new": ("bad", "✗ new"),
    "uncompared": ("bad", "✗ uncompared"),
    "known": ("warn", "! known"),
    "not retested": ("warn", "? not retested"),
    "waived": ("quiet", "waived"),
    "fixed": ("good", "✓ fixed"),
}


def show_cases(new: VersionResults, old: VersionResults | None, op: str, table: pd.DataFrame) -> None:
    simulated = table["time_us"].notna().any()

    def row(one: Listed) -> list[object]:
        name = tag("code", formats.clipped(one.case.describe() if one.case else ", ".join(one.cell)))
        message = one.message and toned("quiet", formats.clipped(one.message))
        cells: list[object] = [lines(link(name, view("cases", new, old, op=op, key=one.key)), message)]
        cells += [formats.status(status) for status in (one.old_status, one.status) if status]
        cells += [formats.percent(one.share), formats.duration(one.time_us if simulated else one.wall_us)]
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


def show_findings(found: list[FindingInVersion], *, by_version: bool = False, width: int = 220) -> None:
    show_table(
        ["Last seen in" if by_version else "State", "Finding", "Kind", ">Cases", "Condition and symptom"],
        (
            [
                _state(one, by_version),
                link(one.finding.id, view("findings", one.tested, id=one.finding.id)),
                one.finding.kind,
                f"{one.finding.cases:,}",
                formats.clipped(one.finding.summary, width),
            ]
            for one in found
        ),
    )


def show_slowdowns(slow: list[OperatorChange], new: VersionResults, old: VersionResults) -> None:
    show_table(
        ["Operator", ">Simulated time, mean", ">Worst case", ">Slower cases", ">Cases that need more memory"],
        (
            [
                link(one.op, view("performance", new, old, op=one.op)),
                formats.time_change(one.ratio),
                formats.time_change(one.worst_ratio),
                link(
                    f"{one.slower:,} of {one.shared:,}", view("cases", new, old, op=one.op, change="slower")
                ),
                link(f"{one.larger:,}", view("cases", new, old, op=one.op, change="larger")),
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
