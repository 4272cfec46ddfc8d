"""Can this version be released?"""

from operator import truediv

import altair as alt
import pandas as pd
import streamlit as st

from dashboard import charts, controls, formats
from dashboard.formats import percent, view
from dashboard.markup import Html, heading, link, notice, show_tiles, tile
from dashboard.tables import show_change_points, show_findings, show_slowdowns
from farm.history import coverage
from farm.history.trends import trends_of
from farm.history.verdict import Verdict, verdict_on
from farm.history.versions import VersionResults
from farm.results import statuses
from farm.results.statuses import pass_rate
from farm.store.database import Store
from farm.wording import several

TONES = {"yes": "good", "no": "bad", "unknown": "warn"}
ROWS_SHOWN = 6


def page(store: Store) -> None:
    with controls.toolbar():
        history, new = controls.subject(store)
        old = controls.against(history, new)
    verdict = verdict_on(new, old)
    doubts = [f"Also: {doubt}." for doubt in verdict.doubts if doubt not in verdict.sentence]
    notice(TONES[verdict.answer], verdict.sentence, *doubts, *_scope(verdict, new), large=True)
    _tiles(verdict, new, old)
    # Whatever holds the release back comes first.
    for section in (_findings, _slowdowns) if verdict.pressing else (_slowdowns, _findings):
        section(verdict, new, old)
    _across_versions(history.around(new), new)
    if creep := [trend.creep for trend in trends_of(history.up_to(new)).values() if trend.creep]:
        heading("Slow creep", "Simulated time that grew in steps too small for any one comparison to report.")
        show_change_points(sorted(creep, key=lambda one: -one.ratio)[:ROWS_SHOWN])


def _scope(verdict: Verdict, tested: VersionResults) -> list[str]:
    """A release is vouched for only as far as it was tested."""
    if verdict.answer != "yes":
        return []
    checked = {op for op, dtypes in tested.outlines.checked_dtypes.items() if dtypes}
    cases = several(statuses.checked(tested.counts), "case")
    basis = f"This rests on {cases} of {several(len(checked), 'operator')}"
    others = len(coverage.expected().keys() - checked)
    return [
        f"{basis}; nothing was checked of {others:,} more that the farm knows." if others else f"{basis}."
    ]


def _findings(verdict: Verdict, new: VersionResults, old: VersionResults | None) -> None:
    slow = {one.op for one in verdict.slowdowns}  # These have a table of their own.
    if found := [
        one for one in verdict.findings if one.finding.kind != "slower" or one.finding.op not in slow
    ]:
        every = link(f"All {len(verdict.findings):,}", view("findings", new, old))
        heading("Findings", "Each is one cause, however many cases it fails. ", every)
        show_findings(found[:ROWS_SHOWN], width=115)


def _slowdowns(verdict: Verdict, new: VersionResults, old: VersionResults | None) -> None:
    if old and (slow := verdict.slowdowns):
        every = link(f"All {len(slow):,}", view("performance", new, old)) if len(slow) > ROWS_SHOWN else None
        heading("Slowdowns", f"On the cases that both versions pass. {formats.SIMULATED} ", every)
        show_slowdowns(slow[:ROWS_SHOWN], new, old)


def _tiles(verdict: Verdict, new: VersionResults, old: VersionResults | None) -> None:
    def findings(label: str, state: str, tone: str, note: str, beside: str) -> Html:
        count = verdict.count(state)
        note = f"and {verdict.count(beside):,} {beside}" if verdict.count(beside) else note
        return tile(label, f"{count:,}", note, view("findings", new, old, state=state), tone if count else "")

    if old is None:
        tiles = [findings("Findings", "uncompared", "bad", "compared with no version", "waived")]
    else:
        slow = len(verdict.slowdowns)
        tiles = [
            findings("New findings", "new", "bad", "in this version", "uncompared"),
            findings("Fixed findings", "fixed", "good", "on the same cases", "not retested"),
            findings("Known findings", "known", "warn", "in both versions", "waived"),
            tile(
                "Slower operators",
                f"{slow:,}",
                "in simulated time or memory",
                view("performance", new, old),
                "bad" if slow else "",
            ),
        ]
    covered, possible = coverage.pairs_checked(new)
    checked = f"of {statuses.checked(new.counts):,}; {statuses.unchecked(new.counts):,} not checked"
    show_tiles(
        *tiles,
        tile("Pass rate", percent(pass_rate(new.counts)), checked, view("compare", new, old)),
        tile(
            "Coverage",
            percent(covered / possible),
            f"{covered:,} of {possible:,} operator × dtype",
            view("coverage", new),
        ),
    )


def _across_versions(versions: list[VersionResults], chosen: VersionResults) -> None:
    rows = [
        {
            "version": tested.title,
            "pass rate": pass_rate(tested.counts),
            "checked": statuses.checked(tested.counts),
            "failing": statuses.failed(tested.counts),
            "not checked": statuses.unchecked(tested.counts),
            "coverage": truediv(*coverage.pairs_checked(tested)),
            "size": 130 if tested is chosen else 40 if len(versions) < 30 else 10,
            "overview": view("", tested),
            "map": view("coverage", tested),
        }
        for tested in versions
        if tested.counts
    ]
    if not rows:
        return
    known = pd.DataFrame(rows)
    base = charts.chart(known).encode(
        x=charts.version_axis(versions), tooltip=["version:N", "checked:Q", "failing:Q", "not checked:Q"]
    )
    panels: list[tuple[str, str, str, list[float]]] = [
        (
            "pass rate",
            "Of each version's checked cases.",
            "~%",
            [min(0.99, known["pass rate"].fillna(1).min()), 1],
        ),
        (
            "not checked",
            "Cases that were unsupported or skipped.",
            ",d",
            [0, max(10, int(known["not checked"].max()))],
        ),
        ("coverage", "Operator × dtype pairs with a checked case.", "%", [0, 1]),
    ]
    for column, (name, meaning, style, domain) in zip(st.columns(3, gap="medium"), panels, strict=True):
        y = alt.Y(
            f"{name}:Q", title=None, axis=alt.Axis(format=style), scale=alt.Scale(domain=domain, nice=True)
        )
        line = base.mark_line(color=charts.BLUE).encode(y=y)
        points = line.mark_circle(color=charts.BLUE, opacity=1).encode(
            size=alt.Size("size:Q", scale=None), href="overview:N" if name == "pass rate" else "map:N"
        )
        with column:
            heading(name.capitalize(), meaning)
            charts.draw(line + points, f"{name} by version")
