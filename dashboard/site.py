"""The pages, and what they all share: the store, the style, and what is shown when something is wrong."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

import streamlit as st

from cases import SpecFiles, use_specs
from dashboard.errors import errors_shown
from dashboard.views import (
    cases,
    compare,
    coverage,
    findings,
    models,
    overview,
    performance,
    precision,
    runs,
    submit,
)
from farm.store.database import Store

FOLDER = Path(__file__).parent
PAGES: dict[str, Callable[[Store], None]] = {
    "Overview": overview.page,
    "Compare": compare.page,
    "Coverage": coverage.page,
    "Findings": findings.page,
    "Performance": performance.page,
    "Precision": precision.page,
    "Models": models.page,
    "Runs": runs.page,
    "Submit": submit.page,
    "Cases": cases.page,
}
# Reached from a cell or a point, and not from the menu.
UNLISTED = ("Cases",)

open_store = cache(Store.open)


def _page(title: str) -> st.Page:
    def draw() -> None:
        use_specs(SpecFiles())  # This thread may have drawn another run's page.
        with errors_shown():
            PAGES[title](open_store())
        # Tells a browser test or a benchmark that the whole page has arrived.
        st.html(f'<span class="page-end {title}"></span>')

    return st.Page(
        draw,
        title=title,
        url_path=title.lower(),
        default=title == "Overview",
        visibility="hidden" if title in UNLISTED else "visible",
    )


def serve() -> None:
    pages = st.session_state["pages"] = {title: _page(title) for title in PAGES}
    page = st.navigation(list(pages.values()), position="top")
    st.set_page_config(f"{page.title} · npu-farm", str(FOLDER / "logo.svg"), layout="wide")
    st.logo(str(FOLDER / "logo.svg"))
    st.html(FOLDER / "style.css")
    page.run()
