"""Any two versions or libraries, operator by operator."""

from dashboard import controls, formats
from dashboard.formats import view
from dashboard.markup import Html, joined, link, notice, remark, show_table, show_tiles, tile, toned
from farm.history.case_lists import CHANGES
from farm.history.comparison import Comparison, OperatorChange, compare
from farm.history.coverage import matching
from farm.history.versions import VersionResults
from farm.store.database import Store

# How each kind of change is marked.
MARKS = {
    "new": ("bad", "✗"),
    "lost": ("bad", "✗"),
    "slower": ("bad", "▲"),
    "larger": ("bad", "▲"),
    "known": ("warn", "!"),
    "fixed": ("good", "✓"),
    "gained": ("good", "✓"),
    "faster": ("good", "▼"),
}


def page(store: Store) -> None:
    with controls.toolbar():
        history, new = controls.subject(store)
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
    comparison = compare(old, new)
    _summary(comparison, new, old)
    shown = [
        one
        for one in comparison.operators
        if matching(one.op, text) and (one.regressed or not only_regressions)
    ]
    if not shown:
        remark(
            "No operator regressed on the shared cases."
            if only_regressions and not text
            else "No operator matches."
        )
        return
    simulated = any(one.ratio for one in comparison.operators)
    clock = "Simulated time" if simulated else "Wall-clock time (noisy)"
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
                _time(one, new, old) if simulated else formats.growth(one.wall_ratio),
                f"{one.shared:,}",
                formats.rate(one.old_counts),
                formats.rate(one.counts),
            ]
            for one in shown
        ),
    )
    remark("Worst first. Changes and times count only shared cases; a pass rate is of all a version's own.")


def _summary(comparison: Comparison, new: VersionResults, old: VersionResults) -> None:
    if old.pruned or new.pruned:
        notice("warn", "Some cases were pruned, and cannot be compared.", "Their counts and findings remain.")
    elif not comparison.total("shared"):
        notice(
            "warn",
            "These versions have no case in common.",
            "Run one suite and seed on both, or use --baseline.",
        )
    if comparison.times_incomparable:
        notice(
            "warn", "Times are not compared: the simulator differs.", "Run the two together with --baseline."
        )
    shared = comparison.total("shared")
    alone = [max(0, sum(one.counts.values()) - shared) for one in (old, new)]
    regressed = sum(one.regressed for one in comparison.operators)

    def cases(label: str, name: str, note: str) -> Html:
        return tile(
            label, f"{comparison.total(name):,}", note, tone=MARKS[name][0] if comparison.total(name) else ""
        )

    show_tiles(
        tile(
            "Operators that regressed",
            f"{regressed:,}",
            f"of {len(comparison.operators):,}",
            view("compare", new, old, regressions=1),
            "bad" if regressed else "",
        ),
        cases("Newly failing cases", "new", f"{comparison.total('lost'):,} no longer supported"),
        cases("Fixed cases", "fixed", f"{comparison.total('known'):,} still fail"),
        cases("Slower cases", "slower", f"{comparison.total('faster'):,} faster, in simulated time"),
        tile("Shared cases", f"{shared:,}", f"no partner: {alone[0]:,} old, {alone[1]:,} new"),
    )


def _changes(one: OperatorChange, new: VersionResults, old: VersionResults) -> Html:
    parts = [
        link(
            toned(tone, f"{sign} {getattr(one, name):,} {CHANGES[name]}"),
            view("cases", new, old, op=one.op, change=name),
        )
        for name, (tone, sign) in MARKS.items()
        if getattr(one, name)
    ]
    parts += [
        link(toned("warn", f"▲ error in {dtype}"), view("precision", new, old, op=one.op, dtype=dtype))
        for dtype in one.errors_grew
    ]
    return joined(parts, " · ") or toned("quiet", "no change" if one.shared else "no shared case")


def _time(one: OperatorChange, new: VersionResults, old: VersionResults) -> Html:
    change = formats.time_change(one.ratio)
    return link(change, view("performance", new, old, op=one.op)) if one.ratio else change
