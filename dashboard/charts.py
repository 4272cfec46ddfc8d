"""What the charts share."""

from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

import altair as alt
import pandas as pd
import streamlit as st
from altair.utils.schemapi import disable_debug_mode

from dashboard.markup import Html, tag
from farm.compare.version_results import VersionResults
from farm.wording import clipped

# Readable on both backgrounds, and apart for the colour-blind.
BLUE, ORANGE, RED, GREY = "#3b7dd8", "#e08a1e", "#e0475b", "#8a92a0"
_AXIS_LABELS = 16
_PIPE_JOBS = {"mte1": "mte1 (to L0)", "mte2": "mte2 (copy in)", "mte3": "mte3 (copy out)"}
PIPE_AXIS = alt.Axis(labelExpr=f"{_PIPE_JOBS}[datum.value] || datum.value")
# To check a chart against the schema takes longer than all else on its page. The browser's tests draw each.
disable_debug_mode()
alt.theme.enable("none")
alt.data_transformers.disable_max_rows()


def chart(rows: Sequence[dict[str, Any]] | pd.DataFrame) -> alt.Chart:
    return alt.Chart(pd.DataFrame(rows))


def version_axis(versions: Sequence[VersionResults]) -> alt.X:
    """Over a field `version` of titles. A long history is labelled here and there, always at its end."""
    titles = [one.title for one in versions]
    labelled = titles[:: -(len(titles) // _AXIS_LABELS + 1)][::-1]
    flat = sum(len(clipped(title, 20)) for title in labelled) < 45
    axis = alt.Axis(values=labelled, labelAngle=0 if flat else -30, labelLimit=130, labelOverlap=False)
    return alt.X("version:N", scale=alt.Scale(domain=titles), axis=axis, title="version, oldest first")


def series(field: str, colours: dict[str, str]) -> dict[str, Any]:
    """The encodings that tell series apart, by shape as well as by colour."""
    legend = alt.Legend(orient="top", title=None)
    shapes = ["circle", "triangle-up", "square", "diamond", "triangle-down"][: len(colours)]
    return {
        "color": alt.Color(
            field, scale=alt.Scale(domain=list(colours), range=list(colours.values())), legend=legend
        ),
        "shape": alt.Shape(field, scale=alt.Scale(domain=list(colours), range=shapes), legend=legend),
    }


def draw(drawn: Any, description: str, height: int = 260) -> None:
    st.vega_lite_chart(spec=drawn.to_dict(validate=False), height=height, alt=description)


def sparkline(levels: Sequence[float], description: str) -> Html:
    """Of logarithms. Its height spans at least 10%, so that a trifle looks like one."""
    low, high, last = min(levels), max(levels), len(levels) - 1
    points = " ".join(
        f"{2 + 156 * at / max(last, 1):.0f},{10 - 16 * (level - (low + high) / 2) / max(high - low, 0.1):.1f}"
        for at, level in enumerate(levels)
        if at in (0, last) or not levels[at - 1] == level == levels[at + 1]
    )
    line = tag("polyline", points=points, fill="none", stroke=BLUE, css=None, **{"stroke-width": 1.6})
    picture = tag("svg", line, xmlns="http://www.w3.org/2000/svg", width=160, height=20)
    return tag("img", src=f"data:image/svg+xml,{quote(picture)}", alt=description, width=160, height=20)
