"""The cases behind a cell or a point, and one case with its pipeline timeline."""

import altair as alt
import pandas as pd
import streamlit as st

from cases import Case
from dashboard import charts, controls, formats
from dashboard.formats import view
from dashboard.markup import (
    heading,
    joined,
    lines,
    link,
    notice,
    remark,
    show_table,
    show_tiles,
    tag,
    tile,
    title,
    toned,
)
from dashboard.values import show_values
from farm.queries import case_lists, reruns
from farm.queries.case_lists import Listed
from farm.queries.coverage import operators
from farm.queries.history import Tested
from farm.reports.document import several
from farm.store.database import Store
from farm.store.packed import CELL, PIPES

PAGE_SIZE = 40


def page(store: Store) -> None:
    with controls.toolbar():
        history, new = controls.subject(store)
        old = controls.against(history, new, by_default=False)
        ops = history.operators_of(new)
        op = ops and controls.choice("Operator", "op", {name: name for name in ops}, resets=("key", *CELL))
    if not op:
        notice("quiet", "No run of this version has finished.")
        return
    table = case_lists.table_of(new, op, old)
    if key := st.query_params.get("key"):
        table = case_lists.filtered(table, {"key": key})
    else:
        table = case_lists.filtered(table, _filters(table, compared=old is not None))
    if new.pruned or (old and old.pruned):
        notice(
            "warn", "Cases were pruned.", "Their counts, findings and trends remain; they cannot be listed."
        )
    if table.empty:
        notice("quiet", "No such case was run on both versions." if old else "No such case was run.")
    elif key:
        _one_case(new, old, op, table[:1])
    else:
        title(
            f"{op}: {several(len(table), 'case')}",
            "Failures first, then by ",
            "slowdown." if old else "error.",
        )
        show_cases(new, old, op, table[controls.paged("cases", len(table), PAGE_SIZE)])


def _filters(table: pd.DataFrame, *, compared: bool) -> dict[str, str]:
    with controls.toolbar():
        wanted = {"status": controls.optional("Status", "status", list(case_lists.STATUS_GROUPS), width=150)}
        if compared:
            wanted["change"] = controls.choice(
                "Change", "change", {"": "all"} | case_lists.CHANGES, width=180
            )
        for side in CELL:
            # A class that was never tested is a fair thing to ask for.
            names = sorted({*table[side].unique(), st.query_params.get(side, "")} - {""})
            wanted[side] = controls.optional(side.capitalize(), side, names, width=140)
    return {name: value for name, value in wanted.items() if value}


def show_cases(new: Tested, old: Tested | None, op: str, table: pd.DataFrame) -> None:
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


def _one_case(new: Tested, old: Tested | None, op: str, table: pd.DataFrame) -> None:
    [one] = case_lists.described(new, op, table)
    title(
        f"A case of {op}",
        joined([", ".join(one.cell), link("all its cases", view("cases", new, old, op=op))], " · "),
    )
    show_cases(new, old, op, table)
    if one.case is None:
        remark("Its description cannot be made again here: the generator has changed, or is the user's own.")
        return
    if one.status in ("wrong", "imprecise", "waived") and op in operators():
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
    heading("As a suite lists it")
    st.code(formats.as_yaml({"cases": [one.case.to_json()]}), language="yaml", wrap_lines=True)


def _values(tested: Tested, run: int, case: Case) -> None:
    if not controls.switch("Run it again, and show its values", "rerun"):
        return
    with st.spinner("Loading the library"):
        status, values = reruns.values_of(reruns.Rerun.of(tested.store, tested.done[run], case))
    remark("This time: ", formats.status(status))
    if values and values["worst"]:
        show_values(values)


def _timelines(timelines: dict[Tested, reruns.Timeline], case: Case) -> None:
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
