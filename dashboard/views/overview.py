"""Can this version be released?"""

from operator import truediv

import altair as alt
import pandas as pd
import streamlit as st

from dashboard import charts, controls, formats
from dashboard.formats import percent, view
from dashboard.markup import Html, heading, lines, link, notice, remark, show_tiles, tile, url
from dashboard.tables import (
    show_change_points,
    show_findings,
    show_slowdowns,
    show_wall_times,
    slowed,
    wall_times,
)
from farm.compare.assessment import Assessment, assess
from farm.compare.findings import State
from farm.compare.gate import Answer
from farm.compare.regressions import is_slowdown
from farm.compare.version_results import VersionResults
from farm.history import coverage
from farm.history.trends import creeps
from farm.results import statuses
from farm.results.statuses import FindingKind, pass_rate
from farm.store.database import Store
from farm.store.tables import Run
from farm.wording import clipped, several

ROWS_SHOWN = 6


def page(store: Store) -> None:
    with controls.toolbar():
        history, new = controls.version(store)
        old = controls.against(history, new)
    assessment = assess(new, old)
    verdict, headline = assessment.verdict, assessment.headline
    details = [f"Also: {doubt.rstrip('.')}." for doubt in verdict.doubts if doubt.rstrip(".") not in headline]
    details += [
        *_basis(assessment),
        *assessment.notes,
        *(f"Not compared: {what}." for what in verdict.not_compared),
    ]
    notice(formats.TONES[verdict.answer], headline, *details, large=True)
    _tiles(assessment)
    if verdict.answer == Answer.PASS:
        _notes_of(new.latest)
    _findings(assessment)
    _slowdowns(assessment)
    _across_versions(history.around(new), new)
    if creep := creeps(history.up_to(new)):
        heading(
            "Slow creep", "Simulated time grew in steps that were too small for one comparison to report."
        )
        show_change_points(creep[:ROWS_SHOWN])


def _basis(assessment: Assessment) -> list[str]:
    """A release is vouched for only as far as it was tested."""
    if assessment.verdict.answer != Answer.PASS:
        return []
    tested = assessment.new
    checked = {op for op, dtypes in tested.outlines.checked_dtypes.items() if dtypes}
    cases = several(statuses.checked(tested.counts), "case")
    basis = f"This is based on {cases} of {several(len(checked), 'operator')}."
    others = len(coverage.claimed(tested).keys() - checked)
    return [f"{basis} Not tested at all: {several(others, 'other operator')}." if others else basis]


def _notes_of(run: Run) -> None:
    """They may limit a good verdict, as when an operator could not be tested."""
    if run.notes and run.serves_id is None:
        page = url("runs", run=run.id)
        heading(f"Notes on run {run.id}", _more(len(run.notes), page))
        remark(lines(*map(clipped, run.notes[:ROWS_SHOWN])))


def _findings(assessment: Assessment) -> None:
    """The fixed ones have a list of their own, so that no number of open ones can hide them."""
    new, old = assessment.new, assessment.old
    if found := [one for one in assessment.findings if one.state != State.FIXED]:
        more = _more(len(found), view("findings", new, old))
        heading(
            "Findings", "The most harmful first. Each is one cause, however many cases it affects. ", more
        )
        show_findings(found[:ROWS_SHOWN], old, width=115)
    if old and (fixed := [one for one in assessment.findings if one.state == State.FIXED]):
        more = _more(len(fixed), view("findings", new, old, state=State.FIXED))
        heading("Fixed", f"These cases failed in {old.title}, and pass now. ", more)
        show_findings(fixed[:ROWS_SHOWN], old, width=115)


def _more(count: int, href: str) -> Html | None:
    return link(f"Show all {count:,}", href) if count > ROWS_SHOWN else None


def _slowdowns(assessment: Assessment) -> None:
    new, old = assessment.new, assessment.old
    if old and (slow := slowed(assessment.operators)):
        more = _more(len(slow), view("performance", new, old))
        heading("Slowdowns", f"On the cases that both versions pass. {formats.SIMULATED} ", more)
        show_slowdowns(slow[:ROWS_SHOWN], new, old)
    slower = {one.finding.op for one in assessment.findings if is_slowdown(one.finding)}
    if times := [(op, change) for op, change in wall_times(assessment).items() if op in slower]:
        heading(
            "Wall-clock slowdowns", f"{formats.MEASURED} ", _more(len(times), view("performance", new, old))
        )
        show_wall_times(dict(times[:ROWS_SHOWN]), assessment)


def _tiles(assessment: Assessment) -> None:
    new, old = assessment.new, assessment.old

    def findings(label: str, state: State, tone: str, note: str, beside: State) -> Html:
        count = assessment.count(state)
        note = f"and {assessment.count(beside):,} {beside}" if assessment.count(beside) else note
        return tile(label, f"{count:,}", note, view("findings", new, old, state=state), tone if count else "")

    if old is None:
        tiles = [findings("Findings", State.UNCOMPARED, "bad", "compared with no version", State.WAIVED)]
    else:
        is_slower = (one for one in assessment.findings if one.finding.kind == FindingKind.SLOWER)
        slow = len({one.finding.op for one in is_slower if one.state == State.NEW})
        tolerated = assessment.count(State.TOLERATED)
        tiles = [
            findings("New findings", State.NEW, "bad", "in this version", State.UNCOMPARED),
            findings("Fixed findings", State.FIXED, "good", "on the same cases", State.NOT_RETESTED),
            findings("Known findings", State.KNOWN, "warn", "in both versions", State.WAIVED),
            tile(
                "Slower operators",
                f"{slow:,}",
                f"and {tolerated:,} tolerated" if tolerated else "in time or memory",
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
            f"{covered:,} of {possible:,} operator-dtype pairs",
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
    if len(rows) < 2:
        return
    known = pd.DataFrame(rows)
    base = charts.chart(known).encode(
        x=charts.version_axis(versions), tooltip=["version:N", "checked:Q", "failing:Q", "not checked:Q"]
    )
    panels: list[tuple[str, str, str, list[float]]] = [
        (
            "pass rate",
            "The share of each version's checked cases that pass.",
            "~%",
            [min(0.99, known["pass rate"].fillna(1).min()), 1],
        ),
        (
            "not checked",
            "Cases that were unsupported or skipped.",
            ",d",
            [0, max(10, int(known["not checked"].max()))],
        ),
        ("coverage", "The share of operator and dtype pairs that were checked.", "%", [0, 1]),
    ]
    panels = [panel for panel in panels if panel[0] == "pass rate" or known[panel[0]].nunique() > 1]
    for column, (name, meaning, style, domain) in zip(
        st.columns(len(panels), gap="medium"), panels, strict=True
    ):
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
