"""Operator coverage of whole models."""

from collections import Counter
from functools import partial

import streamlit as st

from dashboard import controls, formats
from dashboard.markup import heading, joined, link, notice, show_table, show_tiles, tag, tile, title, url
from farm.history import models, runs
from farm.store.database import Store
from farm.store.tables import ModelResult
from farm.wording import clipped

WANTED_SHOWN = 20
# Before a stored page: it may run and fetch nothing, and its links stay within it.
_INERT = (
    '<!doctype html><base href="about:srcdoc">'
    """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">"""
)


def page(store: Store) -> None:
    having = models.versions_with_models(store)
    versions = {str(key): one.name for key, one in runs.registered(store).items() if key in having}
    if not versions:
        notice("quiet", "No model has been examined yet.", "See which of a model's operators a library has:")
        st.code("farm coverage model.onnx --lib opsnn", language="bash")
        return
    with controls.toolbar():
        version = controls.choice("Version", "version", versions, resets=("model",), width=280)
        found = {model.name: model for model in models.of_version(store, int(version))}
        name = controls.optional("Model", "model", list(found), width=320)
    if name:
        _one_model(store, found[name])
    else:
        _all_models(list(found.values()))


def _all_models(found: list[ModelResult]) -> None:
    heading("Models", "The share of each model's nodes that the library runs itself. Least covered first.")
    rows = []
    for model in found[controls.paged("models", len(found), 50)]:
        share = models.coverage_of(model)
        missing = ", ".join(f"{op} ({nodes:,})" for op, nodes in Counter(model.missing).most_common())
        rows.append(
            [
                link(clipped(model.name, 50), url("models", version=model.version_id, model=model.name)),
                joined([formats.percent(share), tag("progress", value=share or 0, max=1)], " "),
                f"{model.nodes:,}",
                clipped(missing, 150) or formats.NOTHING,
                clipped(model.facts.get("Verdict", ""), 150) or formats.NOTHING,
            ]
        )
    show_table(["Model", ">Coverage", ">Nodes", "Missing operators, with their nodes", "Verdict"], rows)
    if wanted := models.most_wanted(found)[:WANTED_SHOWN]:
        heading("What would help most", "Missing operators. Those that would complete a model come first.")
        show_table(
            [
                "Missing operator",
                ">Models it completes",
                ">Models that use it",
                ">Nodes",
                ">Gain in mean coverage",
            ],
            (
                [one.op, one.completes, one.models, f"{one.nodes:,}", formats.percent(one.gain)]
                for one in wanted
            ),
        )


def _one_model(store: Store, model: ModelResult) -> None:
    title(model.name, link("all models", url("models", version=model.version_id)))
    note = f"{sum(model.missing.values()):,} of {model.nodes:,} nodes are missing"
    show_tiles(tile("Coverage", formats.percent(models.coverage_of(model)), note))
    if model.facts:
        heading("Acceptance", formats.SIMULATED)
        show_table(["Figure", "Result"], model.facts.items())
        report = partial(models.report_of, store, model)
        if st.toggle("Show the whole report, with the costliest nodes and the graph"):
            st.iframe(_INERT + report(), height=800)
        st.download_button("Download the acceptance report", report, "acceptance.html", on_click="ignore")
    if model.mapping:
        heading("Operators", "How the library runs each.")
        columns = list(dict.fromkeys(column for row in model.mapping for column in row))
        show_table(
            [column.capitalize() for column in columns],
            (list(map(row.get, columns)) for row in model.mapping),
        )
