"""The list of findings."""

import streamlit as st

from dashboard import controls, formats
from dashboard.formats import view
from dashboard.markup import Html, link, notice, remark, show_table, toned
from dashboard.views import finding
from farm.queries import findings
from farm.queries.findings import Seen
from farm.store.database import Store

STATES = {
    "new": ("bad", "✗ new"),
    "uncompared": ("bad", "✗ uncompared"),
    "known": ("warn", "! known"),
    "not retested": ("warn", "? not retested"),
    "waived": ("quiet", "waived"),
    "fixed": ("good", "✓ fixed"),
}
EVER = "ever"
PAGE_SIZE = 50


def page(store: Store) -> None:
    with controls.toolbar():
        history, new = controls.subject(store)
        if finding_id := st.query_params.get("id"):
            remark(link("All findings", view("findings", new)))
        else:
            old = controls.against(history, new)
    if finding_id:
        finding.page(history, new, finding_id)
        return
    with controls.toolbar():
        text = controls.search("Search", "operator, id or words")
        states = {"": "this version's"} | {state: state for state in STATES} | {EVER: "those of any version"}
        state = controls.choice("Show", "state", states)
        kind = controls.optional("Kind", "kind", list(findings.KINDS))
    found = findings.of_library(history) if state == EVER else findings.of_version(new, old)
    shown = [
        one
        for one in found
        if state in ("", EVER, one.state) and kind in ("", one.finding.kind) and one.matches(text)
    ]
    if shown:
        show_findings(shown[controls.paged("findings", len(shown), PAGE_SIZE)], by_version=state == EVER)
    elif found:
        notice("quiet", "No finding matches.")
    else:
        notice("quiet", "No findings." if new.done else "No run of this version has finished.")


def _state(seen: Seen, by_version: bool) -> Html:
    return (
        link(formats.clipped(seen.tested.title, 30), view("", seen.tested))
        if by_version
        else toned(*STATES[seen.state])
    )


def show_findings(found: list[Seen], *, by_version: bool = False, width: int = 220) -> None:
    show_table(
        ["Last seen in" if by_version else "State", "Finding", "Kind", ">Cases", "Condition and symptom"],
        (
            [
                _state(one, by_version),
                link(one.finding.id, view("findings", one.tested, id=one.finding.id)),
                one.finding.kind,
                f"{one.finding.cases:,}",
                formats.clipped(one.finding.summary, width),
            ]
            for one in found
        ),
    )
