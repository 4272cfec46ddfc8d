"""Any two versions or libraries, operator by operator."""

from dashboard import controls, formats
from dashboard.formats import view
from dashboard.markup import Html, joined, link, notice, remark, show_table, show_tiles, tile, toned
from farm.compare.assessment import Assessment, assess
from farm.compare.comparison import OperatorComparison
from farm.compare.version_results import VersionResults
from farm.history.case_lists import CHANGES
from farm.history.coverage import matching
from farm.results.statuses import Change, added
from farm.store.database import Store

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
    operators = sorted(assessment.operators, key=_harm, reverse=True)
    _summary(assessment, old)
    shown = [one for one in operators if matching(one.op, text) and (_regressed(one) or not only_regressions)]
    if not shown:
        remark(
            "No operator regressed on the shared cases."
            if only_regressions and not text
            else "No operator matches."
        )
        return
    simulated = any(one.time_ratio for one in operators)
    wall_ratios = assessment.comparison.wall_ratio if assessment.comparison else {}
    clock = "Simulated time" if simulated else "Wall-clock time, side by side"
    names = [formats.clipped(one.title if one in history.versions else one.name, 30) for one in (old, new)]
    show_table(
        [
            "Operator",
            "What changed, in cases",
            f">{clock}",
            ">Shared cases",
            *(f">Pass rate, {name}" for name in names),
        ],
        (
            [
                link(one.op, view("cases", new, old, op=one.op)),
                _changes(one, new, old),
                _time(one, new, old) if simulated else formats.growth(wall_ratios.get(one.op)),
                f"{one.paired:,}",
                formats.rate(old.outlines.by_op.get(one.op, {})),
                formats.rate(new.outlines.by_op.get(one.op, {})),
            ]
            for one in shown
        ),
    )
    remark("Worst first. Changes and times count only shared cases; a pass rate is of all a version's own.")


def _counts(one: OperatorComparison) -> dict[str, int]:
    """Its cases under each of CHANGES."""
    counts: dict[str, int] = {change: one.changes[change] for change in Change}
    return counts | {"slower": one.slower.count, "faster": one.faster, "larger": one.larger.count}


def _regressed(one: OperatorComparison) -> bool:
    return any(_harm(one)[:_REGRESSIONS])


def _harm(one: OperatorComparison) -> tuple[float, ...]:
    changes, slowdown = one.changes, (one.time_ratio or 0) if one.slower.count else 0
    regressions = changes[Change.NEW], changes[Change.LOST], slowdown, one.larger.count, len(one.errors_grew)
    return *regressions, changes[Change.KNOWN], changes[Change.FIXED], changes[Change.GAINED], one.faster


def _summary(assessment: Assessment, old: VersionResults) -> None:
    new, comparison, verdict = assessment.new, assessment.comparison, assessment.verdict
    assert comparison
    notice(
        formats.TONES[verdict.answer],
        assessment.headline,
        *(f"Not compared: {what}." for what in verdict.not_compared),
    )
    totals = added(map(_counts, assessment.operators))
    regressed = sum(map(_regressed, assessment.operators))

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
        cases("Slower cases", "slower", "faster", "faster, in simulated time"),
        tile(
            "Shared cases",
            f"{comparison.paired:,}",
            f"no partner: {comparison.baseline_unpaired:,} old, {comparison.unpaired:,} new",
        ),
    )


def _changes(one: OperatorComparison, new: VersionResults, old: VersionResults) -> Html:
    counts = _counts(one)
    parts = [
        link(
            toned(tone, f"{sign} {counts[name]:,} {CHANGES[name]}"),
            view("cases", new, old, op=one.op, change=name),
        )
        for name, (tone, sign) in MARKS.items()
        if counts[name]
    ]
    parts += [
        link(toned("warn", f"▲ error in {dtype}"), view("precision", new, old, op=one.op, dtype=dtype))
        for dtype in one.errors_grew
    ]
    return joined(parts, " · ") or toned("quiet", "no change" if one.paired else "no shared case")


def _time(one: OperatorComparison, new: VersionResults, old: VersionResults) -> Html:
    change = formats.time_change(one.time_ratio)
    return link(change, view("performance", new, old, op=one.op)) if one.time_ratio else change
