"""Expected beside actual values, and a picture of where in the tensor they differ."""

import math
from itertools import pairwise
from typing import Any

import altair as alt
import numpy as np
import streamlit as st

from dashboard import charts
from dashboard.markup import heading, show_table, toned
from farm.wording import several


def show_values(values: dict[str, Any]) -> None:
    worst, where = st.columns(2, gap="medium")
    with worst:
        heading(
            "Expected beside actual",
            f"The worst elements of output {values['output']}, of shape {values['shape']}.",
        )
        show_table(
            ["Index", ">Expected", ">Actual", ">Error allowed", "Verdict"],
            (
                [
                    one["index"],
                    *(
                        f"{one[name]:.8g}" if isinstance(one[name], float) else one[name]
                        for name in ("expected", "actual")
                    ),
                    f"{float(one['bound']):.2g}",
                    toned("bad", "✗ outside") if float(one["share"]) > 1 else toned("quiet", "within"),
                ]
                for one in values["worst"]
            ),
        )
    if math.prod(values["shape"]) == 1:
        return
    with where:
        heading(
            "Where the errors are",
            f"{several(values['failing'], 'failing element')}, with the output laid out in rows.",
        )
        _error_map(_patches(values))


def _error_map(patches: list[dict[str, float]]) -> None:
    def axis(end: str, name: str, **scale: Any) -> dict[str, Any]:
        extent = max(patch[end] for patch in patches)
        ticks = alt.Axis(format="d", tickMinStep=1, grid=False, tickCount=min(int(extent), 8))
        return {"title": name, "axis": ticks, "scale": alt.Scale(domain=[0, extent], nice=False, **scale)}

    shade = alt.Scale(domain=[0, 1e-9, 1], range=["#8a92a033", "#f0a0a8", "#c62835"])
    drawn = (
        charts.chart(patches)
        .mark_rect()
        .encode(
            x=alt.X("column:Q", **axis("to column", "index in the last axis")),
            x2="to column:Q",
            y=alt.Y("row:Q", **axis("to row", "row", reverse=True)),
            y2="to row:Q",
            color=alt.Color(
                "failing:Q", scale=shade, legend=alt.Legend(format="%", title="failing", gradientLength=70)
            ),
            tooltip=["row:Q", "column:Q", alt.Tooltip("failing:Q", format=".1%")],
        )
    )
    height = 250 if patches[-1]["to row"] > 1 else 130
    charts.draw(drawn, "The share of failing elements in each patch of the output", height)


def _patches(values: dict[str, Any]) -> list[dict[str, float]]:
    """The error map, with each patch's place in the output seen as rows."""
    *leading, last = values["shape"] or [1]
    shares = values["map"]
    rows, columns = (
        list(pairwise(np.linspace(0, extent, count + 1).astype(int).tolist()))
        for extent, count in ((math.prod(leading), len(shares)), (last, len(shares[0])))
    )
    return [
        {"row": top, "to row": bottom, "column": left, "to column": right, "failing": share}
        for (top, bottom), row in zip(rows, shares, strict=True)
        for (left, right), share in zip(columns, row, strict=True)
    ]
