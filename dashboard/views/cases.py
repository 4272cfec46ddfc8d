"""The cases behind a cell or a point."""

import pandas as pd
import streamlit as st

from dashboard import controls
from dashboard.markup import notice, title
from dashboard.tables import show_cases
from dashboard.views import case
from farm.history import case_lists
from farm.store.database import Store
from farm.store.packed import CELL
from farm.wording import several

PAGE_SIZE = 40


def page(store: Store) -> None:
    with controls.toolbar():
        history, new = controls.version(store)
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
            "warn",
            "Cases were pruned.",
            "They cannot be listed, but their counts, findings and trends remain.",
        )
    if table.empty:
        notice("quiet", "No such case was run on both versions." if old else "No such case was run.")
    elif key:
        case.page(new, old, op, table[:1])
    else:
        title(
            f"{op}: {several(len(table), 'case')}",
            "New failures come first, then other failures, then the cases that slowed most."
            if old
            else "Failures come first, then the largest errors.",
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
