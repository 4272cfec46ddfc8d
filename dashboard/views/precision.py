"""How much of its bound each operator's error uses, and whether that is growing."""

import altair as alt
import streamlit as st

from dashboard import charts, controls
from dashboard.formats import percent, view
from dashboard.markup import Html, heading, link, notice, remark, show, show_table, square, strip, title
from farm.compare.assessment import compare_versions
from farm.compare.version_results import VersionResults
from farm.history import precision
from farm.history.coverage import in_dtype_order
from farm.history.precision import Errors
from farm.history.versions import History
from farm.store.database import Store

MEANING = "Each case's largest error, as a share of the error that is allowed. Above 100%, the case fails."
SERIES = {"worst": charts.ORANGE, "mean": charts.BLUE}


def page(store: Store) -> None:
    bar = controls.toolbar()
    with bar:
        history, new = controls.version(store)
        old = controls.against(history, new)
        op = controls.optional("Operator", "op", history.operators_of(new), resets=("dtype",), width=200)
    errors = precision.errors_of([new], op or None)[new]
    if not errors:
        notice("quiet", "No error has been measured here.", "It needs a finished run with checked cases.")
    elif op:
        with bar:
            dtypes = in_dtype_order(set(errors[op]))
            dtype = controls.choice("dtype", "dtype", {name: name for name in dtypes}, width=150)
        _operator(history, new, op, dtype, errors[op][dtype])
    else:
        _all_operators(errors, new, old)


def _all_operators(
    errors: dict[str, dict[str, Errors]], new: VersionResults, old: VersionResults | None
) -> None:
    grown = {one.op: one.errors_grew for one in compare_versions(old, new) if one.errors_grew} if old else {}
    if old and grown:
        heading(f"Error that grew since {old.title}", "The mean over the same cases, which all still pass.")
        show_table(
            ["Operator", "dtype", ">Before", ">After"],
            (
                [link(op, view("precision", new, old, op=op, dtype=dtype)), dtype, *map(percent, shares)]
                for op, by_dtype in grown.items()
                for dtype, shares in by_dtype.items()
            ),
        )
    heading("The worst error of each operator and dtype", MEANING)
    show(
        strip(
            [
                square("good", "worst passing case"),
                square("warn", "▲ grew, still passes"),
                square("bad", "✗ cases beyond the bound"),
            ]
        )
    )

    def cell(op: str, dtype: str) -> Html | None:
        if dtype not in errors[op]:
            return None
        own, href = errors[op][dtype], view("precision", new, old, op=op, dtype=dtype)
        hint = f"{sum(own.histogram):,} cases; passing: mean {percent(own.mean)}, worst {percent(own.worst)}"
        if own.beyond:
            return square("bad", f"✗ {own.beyond:,}", href, hint)
        text = percent(own.worst) if own.worst else "exact"
        return (
            square("warn", f"▲ {text}", href, hint)
            if dtype in grown.get(op, ())
            else square("good", text, href, hint)
        )

    def urgency(op: str) -> tuple[int, bool]:
        return -sum(one.beyond for one in errors[op].values()), op not in grown

    remark("Nearly 100% is normal for 16-bit results, because little more than one rounding is allowed.")
    dtypes = in_dtype_order({dtype for by_dtype in errors.values() for dtype in by_dtype})
    rows = (
        [link(op, view("precision", new, old, op=op)), *(cell(op, dtype) for dtype in dtypes)]
        for op in sorted(errors, key=urgency)[controls.paged("precision", len(errors))]
    )
    show_table(["Operator", *dtypes], rows, "map")


def _operator(history: History, tested: VersionResults, op: str, dtype: str, errors: Errors) -> None:
    listed = view("cases", tested, op=op, dtype=dtype)
    title(
        f"{op}, {dtype}",
        f"{MEANING} ",
        link("Its cases, worst first", listed),
        " · ",
        link("all operators", view("precision", tested)),
    )
    left, right = st.columns(2, gap="medium")
    with left:
        heading("Distribution", f"In {tested.title}.")
        rows = [
            {"error": name, "cases": count, "href": listed}
            for name, count in zip(precision.BINS, errors.histogram, strict=True)
        ]
        base = charts.chart(rows).encode(
            x=alt.X(
                "error:N", sort=precision.BINS, title="share of the bound", axis=alt.Axis(labelAngle=-30)
            ),
            y=alt.Y("cases:Q", axis=alt.Axis(tickMinStep=1)),
            href="href:N",
        )
        colour = alt.condition(
            alt.datum.error == precision.BINS[-1], alt.value(charts.RED), alt.value(charts.BLUE)
        )
        drawn = base.mark_bar().encode(color=colour) + base.mark_text(dy=-7, color=charts.GREY).encode(
            text="cases:Q"
        )
        charts.draw(drawn, "Cases by their error's share of the bound", 340)
    with right:
        _trend(history.around(tested), op, dtype)


def _trend(versions: list[VersionResults], op: str, dtype: str) -> None:
    heading(
        "Across versions", "Over each version's own cases. A failing case counts as 100%, and is marked ✗."
    )
    rows = [
        {
            "version": tested.title,
            "error": name,
            "share": share,
            "cases": sum(own.histogram),
            "beyond the bound": own.beyond,
            "href": view("cases", tested, op=op, dtype=dtype),
        }
        for tested, errors in precision.errors_of(versions, op).items()
        if (own := errors.get(op, {}).get(dtype))
        for name, share in own.capped.items()
    ]
    series = charts.series("error:N", SERIES)
    base = charts.chart(rows).encode(
        x=charts.version_axis(versions),
        y=alt.Y(
            "share:Q",
            title="share of the bound",
            axis=alt.Axis(format="%"),
            scale=alt.Scale(domain=[0, 1.1]),
        ),
        color=series["color"],
    )
    points = base.mark_point(filled=True, size=55, opacity=1).encode(
        shape=series["shape"],
        tooltip=[
            "version:N",
            "error:N",
            alt.Tooltip("share:Q", format=".1%"),
            "cases:Q",
            "beyond the bound:Q",
        ],
        href="href:N",
    )
    failing = base.transform_filter(alt.datum.error == "worst", alt.datum["beyond the bound"] > 0)
    marks = failing.mark_text(dy=-13, fontSize=14).encode(text=alt.value("✗"), color=alt.value(charts.RED))
    charts.draw(base.mark_line() + points + marks, "The mean and the worst error by version", 340)
