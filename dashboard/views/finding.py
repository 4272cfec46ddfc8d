"""One finding: its cause, its evidence, its history, and its waiver."""

from datetime import date
from typing import Any

import streamlit as st

from dashboard import controls, formats
from dashboard.formats import view
from dashboard.markup import (
    heading,
    joined,
    link,
    notice,
    remark,
    show,
    show_table,
    square,
    strip,
    tag,
    title,
    url,
)
from dashboard.values import show_values
from farm.compare.findings import FindingInVersion, State
from farm.compare.measured import MeasuredRatio
from farm.compare.version_results import VersionResults
from farm.errors import UsageError
from farm.history import sources
from farm.history.finding_history import Life, life_of
from farm.history.sightings import commands_for
from farm.history.versions import History
from farm.results.statuses import FindingKind
from farm.store import waivers
from farm.triage import notes
from farm.triage.notes import Notes, Topic
from farm.triage.waiving import waive
from farm.wording import clipped, several, short_commit

MESSAGE_SHOWN = 4000


def page(history: History, tested: VersionResults, finding_id: str) -> None:
    life = life_of(history, finding_id, tested)
    if life is None:
        raise UsageError(f"{history.library} has no finding {finding_id!r}.")
    seen, finding = life.shown, life.shown.finding
    run = seen.run.serves_id or seen.run.id
    failing = view("cases", seen.tested, op=finding.op, status=None if seen.is_relative else "failing")
    noted = notes.notes_on([seen])[finding.id]
    facts = [
        link(several(finding.cases, "case"), failing),
        f"in {seen.tested.name}",
        f"seen since {life.since.title}",
        Topic.SINCE in noted and f"bisected to {short_commit(noted[Topic.SINCE])}",
        link(f"run {run}", url("runs", run=run)),
    ]
    title(finding.id, joined(facts, " · "))
    if seen.tested is not tested:
        remark(f"This finding was not seen in {tested.title}. The page shows it in {seen.tested.title}.")
    cause, before = finding.likely_cause, finding.baseline_message
    notice(
        "warn" if seen.state in (State.WAIVED, State.TOLERATED) else "bad",
        ": ".join(filter(None, [f"{finding.op}, {finding.kind}", finding.condition])),
        tag("code", clipped(finding.message, MESSAGE_SHOWN)),
        *(f"Also: {clipped(message)}" for message in finding.evidence.get("also", ())),
        *([f"Likely cause: {cause}."] if cause else []),
        *(
            [f"The baseline fails this case too, but less badly or in another way: {before}"]
            if before
            else []
        ),
        *([f"Waived: {finding.waiver}"] if finding.waiver else []),
        *(
            ["It fails no run, because farm.toml allows a slowdown of this size."]
            * (seen.state == State.TOLERATED)
        ),
        *([joined(["Owner: ", noted[Topic.OWNER]])] if Topic.OWNER in noted else []),
        *([joined(["Ticket: ", formats.ticket(noted[Topic.TICKET])])] if Topic.TICKET in noted else []),
    )
    _example(seen)
    if finding.evidence.get("values", {}).get("worst"):
        show_values(finding.evidence["values"])
        remark("To see a map of the errors, open one of ", link("its failing cases", failing), ".")
    if finding.evidence.get("shapes"):
        _growth(finding.evidence)
    _source_lines(seen)
    _versions(life)
    _assignment(seen, noted)
    _waiver(seen)


def _example(seen: FindingInVersion) -> None:
    finding = seen.finding
    example, replay = st.columns(2, gap="medium")
    with example:
        heading(
            "Worst case" if finding.kind == FindingKind.SLOWER else "Smallest case",
            "Copy it into a suite to run it again.",
        )
        # A new run has its own library's conventions.
        case = {key: value for key, value in finding.example.items() if key != "conventions"}
        st.code(formats.as_yaml({"cases": [case]}), language="yaml", wrap_lines=True)
    with replay:
        heading("Replay", "Commands to run it on your machine.")
        st.code("\n".join(commands_for(seen)), language="bash", wrap_lines=True)


def _growth(evidence: dict[str, Any]) -> None:
    measures = {"time_us": "Simulated time", "wall_us": "Wall-clock time", "peak_bytes": "Peak device memory"}
    written = "{:,.0f} B".format if evidence["measure"] == "peak_bytes" else formats.duration
    heading(measures[evidence["measure"]], "The cases that grew most against the run's baseline.")
    show_table(
        ["Case", ">Before", ">After", ">Change"],
        (
            [
                tag("code", one["case"]),
                written(one["old"]),
                written(one["new"]),
                formats.measured_change(MeasuredRatio(one["new"] / one["old"], *one.get("interval", ())))
                if evidence["measure"] == "wall_us"
                else formats.time_change(one["new"] / one["old"]),
            ]
            for one in evidence["shapes"]
        ),
    )


def _source_lines(seen: FindingInVersion) -> None:
    excerpts = sources.excerpts(seen.tested.store, seen.tested.version, seen.finding.lines)
    if excerpts:
        heading("Source lines", "As this version has them.")
    for excerpt in excerpts:
        numbered = (
            tag("mark", f"▶{at:5}  {text}") if at == excerpt.line else f"{at:6}  {text}"
            for at, text in excerpt.text.items()
        )
        show(tag("code", excerpt.place), tag("pre", joined(numbered, "\n")) if excerpt.text else None)


def _versions(life: Life) -> None:
    heading(
        "Versions",
        "Oldest first. ✗ has the finding (with its number of cases). ✓ does not have it. ? is not known.",
    )
    squares = []
    for tested, count in life.cases.items():
        name = clipped(tested.title, 30)
        if count:
            squares.append(
                square("bad", f"✗ {name}: {count:,}", view("findings", tested, id=life.shown.finding.id))
            )
        else:
            tone, sign = ("blank", "?") if count is None else ("good", "✓")
            squares.append(square(tone, f"{sign} {name}", view("cases", tested, op=life.shown.finding.op)))
    show(strip(squares))


def _assignment(seen: FindingInVersion, noted: Notes) -> None:
    heading("Owner and ticket", "They are shown with the finding, and change no verdict.")
    with st.form("note", border=False), controls.toolbar():
        typed = {
            topic: st.text_input(topic.capitalize(), noted.get(topic, ""))
            for topic in (Topic.OWNER, Topic.TICKET)
        }
        sent = st.form_submit_button("Save")
    if sent:
        notes.record(seen.tested.store, seen.finding, seen.run, typed)
        st.rerun()


def _waiver(seen: FindingInVersion) -> None:
    store, library, finding = seen.tested.store, seen.tested.version.library, seen.finding
    heading("Waiver", f"A waived finding no longer fails the runs of {library}, or blocks a release.")
    waiver = next((one for one in waivers.listed(store, library) if one.finding == finding.id), None)
    if waiver:
        show(
            tag("p", f"Waived {f'until {waiver.until}' if waiver.until else 'with no end'}: {waiver.reason}")
        )
        if st.button("Remove the waiver"):
            waivers.unwaive(store, finding.id, library)
            st.rerun()
        return
    with st.form("waive", border=False), controls.toolbar():
        reason = st.text_input("Reason", max_chars=500)
        until = st.date_input(
            "Until (optional)", None, min_value=date.today(), format="YYYY-MM-DD", width=170
        )
        sent = st.form_submit_button("Waive")
    if sent:
        waive(store, finding.id, reason, until, finding.run_id)
        st.rerun()
