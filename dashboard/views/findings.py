"""The list of findings."""

import streamlit as st

from cases.statuses import FINDING_KINDS
from dashboard import controls
from dashboard.formats import view
from dashboard.markup import link, notice, remark
from dashboard.tables import STATES, show_findings
from dashboard.views import finding
from farm.compare.assessment import assess
from farm.history import finding_history
from farm.history.finding_lists import FindingFilter
from farm.store.database import Store

EVER = "ever"
PAGE_SIZE = 50


def page(store: Store) -> None:
    with controls.toolbar():
        history, new = controls.version(store)
        if finding_id := st.query_params.get("id"):
            remark(link("All findings", view("findings", new)))
        else:
            old = controls.against(history, new)
    if finding_id:
        finding.page(history, new, finding_id)
        return
    with controls.toolbar():
        text = controls.search("Search", "operator, id, owner or words")
        states = (
            {"": "all in this version"}
            | {str(state): str(state) for state in STATES}
            | {EVER: "all in any version"}
        )
        state = controls.choice("Show", "state", states)
        kind = controls.optional("Kind", "kind", list(FINDING_KINDS))
    found = finding_history.of_library(history) if state == EVER else assess(new, old).findings
    wanted = FindingFilter(kinds={kind} - {""}, states={state} - {"", EVER}, words=text)
    shown = wanted.select(found)
    if shown:
        show_findings(shown[controls.paged("findings", len(shown), PAGE_SIZE)], old, by_version=state == EVER)
    elif found:
        notice("quiet", "No finding matches.")
    else:
        notice("quiet", "No findings." if new.done else "No run of this version has finished.")
