"""Any two versions or libraries, operator by operator."""

import math

from dashboard import controls, formats
from dashboard.formats import view
from dashboard.markup import Html, joined, link, notice, remark, show_table, show_tiles, tile, toned
from dashboard.tables import confirmed_slowdowns, wall_times
from farm.compare.assessment import Assessment, assess
from farm.compare.comparison import OperatorComparison
from farm.compare.findings import State
from farm.compare.regressions import is_slowdown
from farm.compare.version_results import VersionResults
from farm.history.case_lists import CHANGES
from farm.history.coverage import matching
from farm.results.statuses import Change, added
from farm.store.database import Store
from farm.wording import clipped

_REGRESSIONS = 5  # the first so many figures of `_harm`
# How each kind of change is marked.
MARKS: dict[str, tuple[str, str]] = {
    Change.NEW: ("bad", "✗"),
    Change.LOST: ("bad", "✗"),
    "slower": ("bad", "▲"),
    "larger": ("bad", "▲"),
    Change.KNOWN: ("warn", "!"),
    Change.FIXED: ("good", "✓"),
    Change.GAINED: ("good", "✓"),
    "faster": ("good", "▼"),
}


def page(store: Store) -> None:
    with controls.toolbar():
        history, new = controls.version(store)
        old = controls.against(history, new)
        text = controls.search("Operator", "name or family")
        only_regressions = controls.switch("Regressions only", "regressions")
    if old is None:
        notice(
            "quiet",
            f"Nothing to compare {new.name} with.",
            "Choose a version under Against, or run another one.",
        )
        return
    assessment = assess(new, old)
    # An operator's findings are ranked by harm already. The rest only breaks ties.
    blocking = {one.finding.op: -at for at, one in reversed(list(enumerate(assessment.verdict.blocking)))}
    operators = sorted(
        assessment.operators, key=lambda one: (blocking.get(one.op, -math.inf), _harm(one)), reverse=True
    )
    slower = {one.finding.op for one in assessment.findings if is_slowdown(one.finding)}
    regressed = slower | {one.op for one in operators if any(_harm(one)[:_REGRESSIONS])}
    _summary(assessment, old, len(regressed))
    shown = [
        one for one in operators if matching(one.op, text) and (one.op in regressed or not only_regressions)
    ]
    if not shown:
        remark(
            "No operator regressed on the shared cases."
            if only_regressions and not text
            else "No operator matches."
        )
        return
    measured, confirmed = wall_times(assessment), confirmed_slowdowns(assessment)
    clocks = ["simulated"] * any(one.time_ratio for one in operators) + ["wall-clock"] * bool(measured)
    names = [clipped(one.title if one in history.versions else one.name, 30) for one in (old, new)]
    show_table(
        [
            "Operator",
            "Cases that changed",
            f">Time, {' or '.join(clocks) or 'not compared'}",
            ">Shared cases",
            *(f">Pass rate, {name}" for name in names),
        ],
        (
            [
                link(one.op, view("cases", new, old, op=one.op)),
                _changes(one, new, old, confirmed.get(one.op) if one.op in measured else None),
                _time(one, measured, new, old),
                f"{one.paired:,}",
                formats.rate(old.outlines.by_op.get(one.op, {})),
                formats.rate(new.outlines.by_op.get(one.op, {})),
            ]
            for one in shown[controls.paged("compare", len(shown))]
        ),
    )
    remark(
        "The worst comes first. Changes and times count only the cases that both versions ran. "
        "A pass rate counts all the cases of its version."
    )


def _counts(one: OperatorComparison) -> dict[str, int]:
    """Its cases under each of CHANGES."""
    counts: dict[str, int] = {change: one.changes[change] for change in Change}
    return counts | {"slower": one.slower.count, "faster": one.faster, "larger": one.larger.count}


def _harm(one: OperatorComparison) -> tuple[float, ...]:
    changes, slowdown = one.changes, (one.time_ratio or 0) if one.slower.count else 0
    regressions = changes[Change.NEW], changes[Change.LOST], slowdown, one.larger.count, len(one.errors_grew)
    return *regressions, changes[Change.KNOWN], changes[Change.FIXED], changes[Change.GAINED], one.faster


def _summary(assessment: Assessment, old: VersionResults, regressed: int) -> None:
    new, comparison, verdict = assessment.new, assessment.comparison, assessment.verdict
    assert comparison
    notice(
        formats.TONES[verdict.answer],
        assessment.headline,
        *(f"Not compared: {what}." for what in verdict.not_compared),
    )
    totals = added(map(_counts, assessment.operators))

    def cases(label: str, name: str, beside: str, note: str) -> Html:
        count = totals.get(name, 0)
        return tile(
            label, f"{count:,}", f"{totals.get(beside, 0):,} {note}", tone=MARKS[name][0] if count else ""
        )

    show_tiles(
        tile(
            "Operators that regressed",
            f"{regressed:,}",
            f"of {len(assessment.operators):,}",
            view("compare", new, old, regressions=1),
            "bad" if regressed else "",
        ),
        cases("Newly failing cases", Change.NEW, Change.LOST, "no longer supported"),
        cases("Fixed cases", Change.FIXED, Change.KNOWN, "still fail"),
        _speed_tile(assessment)
        if comparison.wall_ratio
        else cases("Slower cases", "slower", "faster", "faster, in simulated time"),
        tile(
            "Shared cases",
            f"{comparison.paired:,}",
            f"{comparison.baseline_unpaired:,} only in the old, {comparison.unpaired:,} only in the new",
        ),
    )


def _speed_tile(assessment: Assessment) -> Html:
    assert assessment.comparison
    slower = [one for one in assessment.findings if is_slowdown(one.finding)]
    faster = sum(one.direction < 0 for one in assessment.comparison.wall_times.values())
    tone = "bad" if any(one.state == State.NEW for one in slower) else "warn" if slower else ""
    return tile("Slower operators", f"{len(slower):,}", f"{faster:,} faster, in wall-clock time", tone=tone)


def _changes(
    one: OperatorComparison, new: VersionResults, old: VersionResults, slowdown: Html | None
) -> Html:
    counts = _counts(one)
    is_tolerated = new.version.project.gate.tolerates(one.worst_time_ratio or 1)
    parts = [
        link(
            toned(
                "warn" if name == "slower" and is_tolerated else tone,
                f"{sign} {counts[name]:,} {CHANGES[name]}",
            ),
            view("cases", new, old, op=one.op, change=name),
        )
        for name, (tone, sign) in MARKS.items()
        if counts[name]
    ]
    parts += [
        link(toned("warn", f"▲ error in {dtype}"), view("precision", new, old, op=one.op, dtype=dtype))
        for dtype in one.errors_grew
    ]
    return joined([*parts, slowdown], " · ") or toned(
        "quiet", "same results" if one.paired else "no shared case"
    )


def _time(
    one: OperatorComparison, measured: dict[str, Html], new: VersionResults, old: VersionResults
) -> Html:
    if one.op in measured:
        return measured[one.op]
    tolerated = new.version.project.gate.tolerates(one.worst_time_ratio or 1)
    change = formats.time_change(one.time_ratio, tolerated=tolerated)
    return link(change, view("performance", new, old, op=one.op)) if one.time_ratio else change
