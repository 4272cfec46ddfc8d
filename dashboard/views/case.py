"""One case: its values, and its pipeline timeline."""

import altair as alt
import pandas as pd
import streamlit as st

from cases import Case
from dashboard import charts, controls, formats
from dashboard.formats import view
from dashboard.markup import heading, joined, link, remark, show_tiles, tile, title
from dashboard.tables import show_cases
from dashboard.values import show_values
from farm.compare.version_results import VersionResults
from farm.history import case_lists, reruns
from farm.history.coverage import operators
from farm.results.statuses import Status
from farm.store.packed import PIPES
from farm.wording import several


def page(new: VersionResults, old: VersionResults | None, op: str, table: pd.DataFrame) -> None:
    [one] = case_lists.described(new, op, table)
    title(
        f"A case of {op}",
        joined([", ".join(one.cell), link("all its cases", view("cases", new, old, op=op))], " · "),
    )
    show_cases(new, old, op, table)
    if one.case is None:
        remark("This case cannot be generated again here: the generator has changed, or is the user's own.")
        return
    if one.status in (Status.WRONG, Status.IMPRECISE, Status.WAIVED) and op in operators():
        _values(new, one.run, one.case)
    if one.time_us > 0 and op in operators():
        heading("Pipeline timeline", f"The case is run again, in a process of its own. {formats.SIMULATED}")
        if controls.switch("Show the timeline", "timeline"):
            sides = [(side, run) for side, run in ((old, one.old_run), (new, one.run)) if side and run]
            with st.spinner("Loading the library"):
                timelines = {
                    side: reruns.timeline_of(reruns.Rerun.of(side.store, side.done[run], one.case))
                    for side, run in sides
                }
            _timelines(timelines, one.case)
    heading("The case, for a suite")
    st.code(formats.as_yaml({"cases": [one.case.to_json()]}), language="yaml", wrap_lines=True)


def _values(tested: VersionResults, run: int, case: Case) -> None:
    if not controls.switch("Run it again, and show its values", "rerun"):
        return
    with st.spinner("Loading the library"):
        status, values = reruns.values_of(reruns.Rerun.of(tested.store, tested.done[run], case))
    remark("This time: ", formats.status(status))
    if values and values["worst"]:
        show_values(values)


def _timelines(timelines: dict[VersionResults, reruns.Timeline], case: Case) -> None:
    show_tiles(
        *(
            tile(f"With {mode} shapes", formats.duration(time), f"simulated, in {tested.title}")
            for tested, timeline in timelines.items()
            for mode, time in timeline.time_us.items()
        )
    )
    cores = {core: core for timeline in timelines.values() for core in timeline.events}
    if not cores:
        remark("The library traced no instruction for this case.")
        return
    core = controls.choice("Core", "core", cores)
    events = {tested: timeline.events.get(core, []) for tested, timeline in timelines.items()}
    every = [event for own in events.values() for event in own]
    span = [min(one["start"] for one in every), max(one["start"] + one["cycles"] for one in every)]
    pipes = [pipe for pipe in PIPES if any(one["pipe"] == pipe for one in every)]
    for tested, own in events.items():
        total = timelines[tested].totals.get(core, 0)
        remark(f"{tested.title}, {case.mode}: {len(own):,} of {several(total, 'instruction')} on {core}.")
        rows = [one | {"end": one["start"] + one["cycles"]} for one in own]
        if rows:
            drawn = (
                charts.chart(rows)
                .mark_bar(color=charts.BLUE, stroke="#9cc2f5", strokeWidth=0.6)
                .encode(
                    x=alt.X(
                        "start:Q",
                        title="simulated cycles",
                        axis=alt.Axis(tickCount=10),
                        scale=alt.Scale(domain=span, nice=False),
                    ),
                    x2="end:Q",
                    y=alt.Y("pipe:N", title=None, axis=charts.PIPE_AXIS, scale=alt.Scale(domain=pipes)),
                    tooltip=["instruction:N", "line:N", alt.Tooltip("cycles:Q", format=",.0f")],
                )
            )
            charts.draw(
                drawn.interactive(bind_y=False), "Each pipe's instructions over time", 80 + 30 * len(pipes)
            )
