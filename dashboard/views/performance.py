"""Time across versions, and for one operator by case, by mode and by pipe."""

import math
from typing import Any

import altair as alt
import pandas as pd
import streamlit as st

from dashboard import charts, controls, formats
from dashboard.formats import view
from dashboard.markup import heading, link, notice, remark, show_table, title
from dashboard.tables import (
    show_cases,
    show_change_points,
    show_slowdowns,
    show_wall_times,
    slowed,
    wall_times,
)
from farm.compare.assessment import Assessment, assess
from farm.compare.version_results import VersionResults
from farm.history import case_lists, timing
from farm.history.trends import Clock, Trend, all_trends, trends_of
from farm.history.versions import History
from farm.store.database import Store
from farm.wording import clipped, several

ROWS_SHOWN = 10
CHANGE_POINTS_SHOWN = 25
POINTS_SHOWN = 300
# Times that differ by more than this factor get a logarithmic axis.
WIDE_RANGE = 4
MODES = {"static": charts.BLUE, "dynamic": charts.ORANGE}


def page(store: Store) -> None:
    with controls.toolbar():
        history, new = controls.version(store)
        old = controls.against(history, new)
        op = controls.optional("Operator", "op", history.operators_of(new), width=200)
    if op:
        _operator(history, new, old, op)
    else:
        _all_operators(history, new, old)


def _against(assessment: Assessment, old: VersionResults) -> None:
    if slow := slowed(assessment.operators):
        heading(f"Slower than in {old.title}", f"On the cases that both versions pass. {formats.SIMULATED}")
        show_slowdowns(slow, assessment.new, old)
    elif any(one.time_ratio for one in assessment.operators):
        notice("good", f"No slowdown in simulated time against {old.title}.", formats.SIMULATED)
    if times := wall_times(assessment):
        heading(f"Wall-clock time against {old.title}", formats.MEASURED)
        show_wall_times(times, assessment)


def _all_operators(history: History, new: VersionResults, old: VersionResults | None) -> None:
    if old:
        _against(assess(new, old), old)
    trends = all_trends(history.up_to(new))
    if not trends:
        notice(
            "quiet",
            "No trend yet.",
            "Simulated times need two versions that pass some of the same cases.",
            "Wall-clock times need a run with --baseline, which times both versions side by side.",
        )
        return
    points = [point for trend in trends.values() for point in trend.changes]
    places = {one.id: place for place, one in enumerate(history.versions)}
    points.sort(key=lambda one: (places[one.end.id], one.ratio), reverse=True)
    heading(
        "Change points",
        "The versions in which a time changed, newest first."
        if points
        else "No time has changed noticeably.",
    )
    if points:
        show_change_points(points[controls.paged("performance", len(points), CHANGE_POINTS_SHOWN)])
    heading("Every operator", "Each version is compared with an earlier one, on the cases that both pass.")
    slowest_first = sorted(trends.values(), key=lambda trend: (trend.clock, -trend.points[-1].level))
    show_table(
        ["Operator", "Time by version", "Clock", "Since", ">Change since then", ">Change points"],
        (
            [
                link(trend.op, view("performance", new, old, op=trend.op)),
                charts.sparkline([point.level for point in trend.latest], f"The trend of {trend.op}"),
                trend.clock,
                clipped(trend.latest[0].tested.title, 40),
                formats.time_change(trend.points[-1].ratio)
                if trend.clock == Clock.SIMULATED
                else formats.measured_change(trend.points[-1].measured),
                len(trend.changes),
            ]
            for trend in slowest_first[controls.paged("performance", len(trends), name="operators")]
        ),
    )


def _operator(history: History, new: VersionResults, old: VersionResults | None, op: str) -> None:
    title(
        op,
        link("cases", view("cases", new, op=op)),
        " · ",
        link("all operators", view("performance", new, old)),
    )
    if trend := trends_of(history.around(new), op).get(op):
        _trend(history.around(new), trend)
    if old and trend and trend.clock == Clock.WALL:
        assessment = assess(new, old)
        if change := wall_times(assessment).get(op):
            heading(f"Against {old.title}")
            show_wall_times({op: change}, assessment)
    own = case_lists.table_of(new, op)
    pairs = case_lists.table_of(new, op, old).dropna(subset="ratio") if old else own[:0]
    if old and len(pairs):
        left, right = st.columns(2, gap="medium")
        with left:
            _ratios(pairs, new, old, op)
        with right:
            _pipes(timing.pipe_cycles(pairs), new, old)
        heading("The cases that slowed most", "Open one to see its pipeline timeline.")
        show_cases(new, old, op, pairs[:ROWS_SHOWN])
    means = timing.by_mode(own)
    if means.empty:
        if new.pruned:
            remark("This version's cases were pruned.")
        elif not trend:
            remark("It has no simulated time here. To compare wall-clock times, run it with --baseline.")
        return
    _modes(means, new, op)
    if not len(pairs):
        heading("The longest cases", "Open one to see its pipeline timeline.")
        show_cases(new, None, op, own.nlargest(ROWS_SHOWN, "time_us"))


def _trend(versions: list[VersionResults], trend: Trend) -> None:
    caveat = formats.SIMULATED if trend.clock == Clock.SIMULATED else formats.MEASURED
    heading(
        f"{trend.clock.capitalize()} time across versions",
        f"Each version is compared with an earlier one, on the cases that both pass. {caveat}",
    )
    changes = {one.end: one for one in trend.changes}
    rows = [
        {
            "version": point.tested.title,
            "time": point.ratio,
            "stretch": point.stretch,
            "against": point.against.title if point.against else "nothing: the line starts here",
            "low": point.measured.low,
            "high": point.measured.high,
            "change": f"{change.kind} {formats.growth(change.ratio)}"
            if (change := changes.get(point.tested))
            else "",
            "href": view("performance", point.tested, point.against, op=trend.op),
        }
        for point in trend.points
    ]
    ratios = [end for point in trend.points for end in point.measured if not math.isnan(end)]
    margin = max(0.02, (max(ratios) - min(ratios)) / 6)
    scale = alt.Scale(domain=[min(ratios) - margin, max(ratios) + margin], nice=False)
    if max(ratios) > WIDE_RANGE * min(ratios):
        scale = alt.Scale(type="log", domain=[min(ratios) / 1.2, max(ratios) * 1.5], nice=False)
    axis: dict[str, Any] = {
        "title": "time (first version = 100%)",
        "scale": scale,
        "axis": alt.Axis(format="~%", tickCount=5),
    }
    base = charts.chart(rows).encode(
        x=charts.version_axis(versions),
        y=alt.Y("time:Q", **axis),
        tooltip=["version:N", alt.Tooltip("time:Q", format=".1%"), "against:N"],
        href="href:N",
    )
    marked = base.transform_filter(alt.datum.change != "")
    intervals = (
        [base.mark_rule(color=charts.GREY, strokeWidth=2).encode(y=alt.Y("low:Q", **axis), y2="high:Q")]
        if trend.clock == Clock.WALL
        else []
    )
    drawn = alt.layer(
        *intervals,
        base.mark_line(point=True, color=charts.BLUE).encode(detail="stretch:N"),
        marked.mark_point(shape="diamond", size=220, color=charts.ORANGE, strokeWidth=2),
        marked.mark_text(
            align="left", dx=6, dy=-15, color=charts.ORANGE, fontWeight="bold", fontSize=12
        ).encode(text="change:N"),
    )
    charts.draw(drawn, f"{trend.clock} time by version, with change points marked", 290)


def _ratios(pairs: pd.DataFrame, new: VersionResults, old: VersionResults, op: str) -> None:
    heading("Case by case", f"Simulated time against {old.title}. A point opens its case.")
    # They are sorted by ratio, so thinning keeps the worst.
    shown = pairs[:: len(pairs) // POINTS_SHOWN + 1]
    points = shown[["dtype", "shape", "mode", "old_time_us"]].astype(object)
    points = points.assign(
        change=shown["ratio"] - 1, href=[view("cases", new, old, op=op, key=key) for key in shown["key"]]
    )
    scale = alt.Scale(domain=[min(-0.02, points["change"].min()), max(0.02, points["change"].max())])
    drawn = (
        charts.chart(points)
        .mark_point(filled=True, size=45, opacity=0.7)
        .encode(
            x=alt.X(
                "old_time_us:Q",
                scale=alt.Scale(type="log", nice=False, padding=10),
                title="simulated µs before",
            ),
            y=alt.Y("change:Q", axis=alt.Axis(format="+~%"), scale=scale, title="change"),
            tooltip=["dtype:N", "shape:N", "mode:N", alt.Tooltip("change:Q", format="+.1%")],
            href="href:N",
            **charts.series("mode:N", MODES),
        )
    )
    charts.draw(drawn, "The change in simulated time of each case", 300)


def _pipes(cycles: dict[str, tuple[float, float]], new: VersionResults, old: VersionResults) -> None:
    heading(
        "Pipes, before and after",
        "Busy cycles over the same cases. If none grew but time did, they overlap less.",
    )
    rows = [
        {"pipe": pipe, "side": side, "version": tested.title, "cycles": count, "label": label}
        for pipe, (before, after) in cycles.items()
        for side, tested, count, label in (
            ("before", old, before, "before"),
            ("after", new, after, f"after: {formats.growth(after / before) if before else 'newly used'}"),
        )
    ]
    if not rows:
        return
    sides = alt.Scale(domain=["before", "after"], range=[charts.GREY, charts.BLUE])
    base = charts.chart(rows).encode(
        x=alt.X(
            "cycles:Q",
            title="simulated cycles",
            axis=alt.Axis(format="~s", tickCount=6),
            scale=alt.Scale(domainMax=1.3 * max(map(max, cycles.values()))),
        ),
        y=alt.Y("pipe:N", sort=list(cycles), title=None, axis=charts.PIPE_AXIS),
        yOffset=alt.YOffset("side:N", sort=["before", "after"]),
        color=alt.Color("side:N", scale=sides, legend=None),
        tooltip=["pipe:N", "version:N", alt.Tooltip("cycles:Q", format=",.0f")],
    )
    drawn = base.mark_bar() + base.mark_text(align="left", dx=4, fontSize=12).encode(text="label:N")
    charts.draw(drawn, "Busy cycles of each pipe in both versions", 300)


def _modes(means: pd.DataFrame, tested: VersionResults, op: str) -> None:
    heading(
        "Static against dynamic",
        "Mean simulated time by shape class. "
        "The two modes have different cases. To time one case in both, open its timeline.",
    )
    cells = {
        (one["shape"], one["mode"]): link(
            f"{formats.duration(one['time_us'])} ({several(one['cases'], 'case')})",
            view("cases", tested, op=op, shape=one["shape"], mode=one["mode"]),
        )
        for one in means.sort_values("time_us").to_dict("records")
    }
    show_table(
        ["Shape class", *(f">{mode.capitalize()}" for mode in MODES)],
        (
            [shape.replace("_", " "), *(cells.get((shape, mode), formats.NOTHING) for mode in MODES)]
            for shape in dict.fromkeys(shape for shape, _ in cells)
        ),
    )
