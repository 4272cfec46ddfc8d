"""Runs: live progress, workers, cancelling and downloads."""

from datetime import timedelta

import streamlit as st

from dashboard import controls, formats, tables
from dashboard.errors import NothingYetError, errors_shown
from dashboard.markup import (
    SIGNS,
    Html,
    heading,
    joined,
    lines,
    link,
    notice,
    remark,
    show_table,
    tag,
    title,
    toned,
    url,
)
from farm.chips import DEFAULT_CHIP
from farm.compare.assessment import assess_run
from farm.compare.findings import State
from farm.compare.gate import Answer
from farm.errors import UsageError
from farm.history import runs
from farm.reports import document
from farm.results.statuses import OPEN_STATES, RunState, tally
from farm.store import runs as stored
from farm.store.database import Store
from farm.store.tables import Run
from farm.wording import clipped, several, short_run_name
from farm.workers.status import FarmStatus, QueuedRun, farm_status

REFRESH_SECONDS = 2
PAGE_SIZE = 30
FINDINGS_SHOWN = 100
STATES: dict[str, str] = {
    RunState.FAILED: "bad",
    RunState.CANCELLED: "warn",
    RunState.QUEUED: "warn",
    RunState.RUNNING: "warn",
}
FORMS = {"html": "HTML", "json": "JSON", "csv": "CSV", "xml": "JUnit", "md": "Markdown"}


def page(store: Store) -> None:
    asked = st.query_params.get("run")
    if asked is None:
        _all_runs(store)
    elif asked.isdecimal() and len(asked) < 12:
        run = stored.get(store, int(asked))
        _one_run(store, stored.get(store, run.serves_id) if run.serves_id else run)
    else:
        raise UsageError(f"there is no run {asked!r}")


def _progress(queued: QueuedRun) -> Html:
    left = f", about {timedelta(seconds=round(queued.seconds_left))} left" if queued.seconds_left else ""
    bar = tag("progress", value=queued.cases_done, max=queued.cases)
    waiting = queued.waiting_for and f"Waiting: {queued.waiting_for}."
    return lines(joined([bar, f" {queued.cases_done:,} of {queued.cases:,} cases{left}"]), waiting)


@st.fragment(run_every=REFRESH_SECONDS)
def _all_runs(store: Store) -> None:
    with errors_shown():
        status, total = farm_status(store), runs.count(store)
        _workers(status)
        if not total:
            raise NothingYetError
        heading("Runs", "Newest first, kept up to date. ", link("Submit a suite", url("submit")))
        versions, queue = runs.registered(store), {one.run: one for one in status.queue}
        show_table(
            ["Run", "Suite", "Version", "Baseline", "Result", "Progress or pass rate", "Created"],
            (
                [
                    link(f"run {run.id}", url("runs", run=run.id)),
                    short_run_name(run.name),
                    *(one and clipped(versions[one.version_id].name, 60) for one in (run, baseline)),
                    _result(store, run),
                    _progress(queue[run.id]) if run.id in queue else formats.rate(run.counts),
                    formats.moment(run.created_at),
                ]
                for run, baseline in runs.listed(store, controls.paged("runs", total, PAGE_SIZE))
            ),
        )


def _result(store: Store, run: Run) -> Html:
    if run.state != RunState.DONE:
        return toned(STATES[run.state], run.state)
    assessment = assess_run(store, run)
    tone = formats.TONES[assessment.verdict.answer]
    return toned(tone, f"{SIGNS[tone]} {assessment.outcome}")


def _workers(status: FarmStatus) -> None:
    if not status.workers:
        heading(
            "Workers",
            "None is running. A submitted run waits for ",
            tag("code", "farm worker"),
            " and ",
            tag("code", "farm serve"),
            ".",
        )
        return
    heading(
        "Workers",
        f"{len(status.workers):,} running, with {several(len(status.dispatchers), 'dispatcher')}.",
    )
    show_table(
        ["Worker", "Tags", "Farm version", "Doing", "Last problem"],
        (
            [
                one.name,
                ", ".join(one.tags),
                one.farm_version,
                link(f"run {one.run}: {one.doing}", url("runs", run=one.run)) if one.run else "idle",
                clipped(one.problem or ""),
            ]
            for one in status.workers
        ),
    )


def _one_run(store: Store, run: Run) -> None:
    registered = runs.registered(store)
    version, name = registered[run.version_id]
    baseline = run.baseline_id and registered[stored.get(store, run.baseline_id).version_id]
    facts = [
        link(name, url("", lib=version.library, version=version.id)),
        baseline and f"against {baseline.name}",
        run.chip != DEFAULT_CHIP and f"chip {run.chip}",
        formats.moment(run.created_at),
    ]
    title(f"Run {run.id}: {short_run_name(run.name)}", joined([*facts, link("all runs", url("runs"))], " · "))
    if run.state in OPEN_STATES:
        _live(store, run.id)
        if st.button("Cancel this run"):
            stored.cancel(store, run.id)
            st.rerun()
        return
    report = document.report_of(store, run.id)
    tone = formats.TONES[Answer(report["verdict"]["exit_status"])]
    notice(
        tone,
        report["verdict"]["summary"],
        tally(report["counts"]),
        *document.caveats(report),
        *document.remarks(report)[:FINDINGS_SHOWN],
    )
    with controls.toolbar():
        for extension, make in runs.downloads(store, run).items():
            st.download_button(
                f"Download {FORMS[extension]}", make, f"run-{run.id}.{extension}", on_click="ignore"
            )
    if report["findings"]:
        heading(
            "Findings", f"The first {FINDINGS_SHOWN}." if len(report["findings"]) > FINDINGS_SHOWN else ""
        )
        show_table(
            ["State", "Finding", "Kind", ">Cases", "Description", "Owner and ticket"],
            (
                [
                    toned(*tables.STATES[State(document.state_of(one) or State.UNCOMPARED)]),
                    link(one["id"], url("findings", lib=version.library, version=version.id, id=one["id"])),
                    one["kind"],
                    f"{one['cases']:,}",
                    clipped(one["summary"]),
                    formats.assignment(one) or formats.NOTHING,
                ]
                for one in report["findings"][:FINDINGS_SHOWN]
            ),
        )
    if unchecked := report["unchecked"]:
        heading("Not checked", "The most common reason first.")
        shown = unchecked[controls.paged("runs", len(unchecked), PAGE_SIZE)]
        rows = ([one["op"], one["status"], f"{one['cases']:,}", one["reason"]] for one in shown)
        show_table(["Operator", "Status", ">Cases", "Reason"], rows)


@st.fragment(run_every=REFRESH_SECONDS)
def _live(store: Store, run_id: int) -> None:
    with errors_shown():
        queued = next((one for one in farm_status(store).queue if one.run == run_id), None)
        if queued is None:
            st.rerun()
        notice("quiet", f"The run is {queued.state}.", _progress(queued))
        remark(f"So far: {tally(stored.get(store, run_id).counts)}.")
