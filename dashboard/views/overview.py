"""Can this version be released?"""

import altair as alt
import streamlit as st

from dashboard import charts, controls, formats
from dashboard.formats import percent, view
from dashboard.markup import Html, heading, link, notice, show_tiles, tile
from dashboard.views.findings import show_findings
from dashboard.views.performance import show_change_points, show_slowdowns
from farm import statuses
from farm.queries import coverage
from farm.queries.history import Tested, pass_rate
from farm.queries.trends import trends_of
from farm.queries.verdict import Verdict, verdict_on
from farm.reports.document import several
from farm.store.database import Store

TONES = {"yes": "good", "no": "bad", "unknown": "warn"}
ROWS_SHOWN = 6


def page(store: Store) -> None:
    with controls.toolbar():
        history, new = controls.subject(store)
        old = controls.against(history, new)
    verdict = verdict_on(new, old)
    doubts = [f"Also: {doubt}." for doubt in verdict.doubts if doubt not in verdict.sentence]
    notice(TONES[verdict.answer], verdict.sentence, *doubts, large=True)
    _tiles(verdict, new, old)
    # Whatever holds the release back comes first.
    for section in (_findings, _slowdowns) if verdict.pressing else (_slowdowns, _findings):
        section(verdict, new, old)
    _across_versions(history.versions)
    if creep := [trend.creep for trend in trends_of(history.up_to(new)).values() if trend.creep]:
        heading("Slow creep", "Simulated time that grew in steps too small for any one comparison to report.")
        show_change_points(sorted(creep, key=lambda one: -one.ratio)[:ROWS_SHOWN])


def _findings(verdict: Verdict, new: Tested, old: Tested | None) -> None:
    if found := verdict.findings:
        every = link(f"All {len(found):,}", view("findings", new, old)) if len(found) > ROWS_SHOWN else None
        heading("Findings", "Each is one cause, however many cases it fails. ", every)
        show_findings(found[:ROWS_SHOWN], width=115)


def _slowdowns(verdict: Verdict, new: Tested, old: Tested | None) -> None:
    if old and (slow := verdict.slowdowns):
        every = link(f"All {len(slow):,}", view("performance", new, old)) if len(slow) > ROWS_SHOWN else None
        heading("Slowdowns", f"On the cases that both versions pass. {formats.SIMULATED} ", every)
        show_slowdowns(slow[:ROWS_SHOWN], new, old)


def _tiles(verdict: Verdict, new: Tested, old: Tested | None) -> None:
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


def _across_versions(versions: list[Tested]) -> None:
    rows = []
    for tested in (one for one in versions if one.counts):
        covered, possible = coverage.pairs_checked(tested)
        rows.append(
            {
                "version": tested.title,
                "rate": pass_rate(tested.counts),
                "pass rate": percent(pass_rate(tested.counts)),
                "checked": several(statuses.checked(tested.counts), "case"),
                "failing": statuses.failed(tested.counts),
                "not checked": statuses.unchecked(tested.counts),
                "coverage": covered / possible,
                "href": view("", tested),
                "map": view("coverage", tested),
            }
        )
    if not rows:
        return
    base = charts.chart(rows).encode(x=charts.version_axis(versions))
    tooltip = ["version:N", "pass rate:N", "checked:N", "failing:Q", "not checked:Q"]
    lowest = min([0.99, *(row["rate"] for row in rows if row["rate"] is not None)])
    rate, unchecked, covering = st.columns(3, gap="medium")
    with rate:
        heading("Pass rate", "Of each version's checked cases.")
        y = alt.Y(
            "rate:Q", title=None, axis=alt.Axis(format="~%"), scale=alt.Scale(domain=[lowest, 1], nice=True)
        )
        line = base.mark_line(point=True, color=charts.BLUE).encode(y=y, tooltip=tooltip, href="href:N")
        charts.draw(line, "Pass rate by version")
    with unchecked:
        heading("Not checked", "Cases that were unsupported or skipped.")
        bars = base.mark_bar(color=charts.GREY)
        y = alt.Y("not checked:Q", title=None, axis=alt.Axis(format="~s", tickMinStep=1))
        charts.draw(bars.encode(y=y, tooltip=tooltip, href="map:N"), "Unchecked cases by version")
    with covering:
        heading("Coverage", "Operator × dtype pairs with a checked case.")
        y = alt.Y("coverage:Q", title=None, axis=alt.Axis(format="%"), scale=alt.Scale(domain=[0, 1]))
        line = base.mark_line(point=True, color=charts.BLUE)
        line = line.encode(y=y, tooltip=["version:N", alt.Tooltip("coverage:Q", format=".1%")], href="map:N")
        charts.draw(line, "Coverage by version")
