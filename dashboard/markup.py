"""HTML from parts. Every string is escaped, and none reaches Streamlit's Markdown, which fetches images."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from html import escape
from urllib.parse import urlencode

import streamlit as st

from farm.reports.text import printable

SIGNS = {"good": "✓", "bad": "✗", "warn": "!", "quiet": "·"}


class Html(str):
    """Text that is already markup."""


def _markup(part: object) -> str:
    if isinstance(part, Html):
        return part
    return "" if part is None else escape(printable(part))


def joined(parts: Iterable[object], separator: object = "") -> Html:
    return Html(_markup(separator).join(_markup(part) for part in parts if part))


def tag(name: str, *children: object, css: str | None = None, **attributes: object) -> Html:
    given = {"class": css, **attributes}
    written = "".join(
        f' {key}="{escape(printable(value))}"' for key, value in given.items() if value is not None
    )
    return Html(f"<{name}{written}>{''.join(map(_markup, children))}</{name}>")


@lru_cache(maxsize=4096)  # a map has thousands of links, made of the same few parts
def _encoded(key: str, value: str) -> str:
    return urlencode({key: value})


def url(page: str, /, **parameters: object) -> str:
    """Relative, so that it holds behind a proxy that serves the dashboard under a path."""
    pairs = [_encoded(key, str(value)) for key, value in parameters.items() if value is not None]
    return f"./{page}?{'&'.join(pairs)}"


def link(text: object, href: str, title: str | None = None) -> Html:
    return tag("a", text, href=href, title=title)


def toned(tone: str, text: object) -> Html:
    return tag("span", text, css=tone)


def lines(*parts: object) -> Html:
    return joined(parts, Html("<br>"))


def square(tone: str, text: str, href: str | None = None, title: str | None = None) -> Html:
    """A cell of a heat map."""
    return tag("a" if href else "span", text, css=f"square {tone}", href=href, title=title)


def strip(parts: Iterable[Html]) -> Html:
    return tag("div", *parts, css="strip")


def tile(label: str, value: object, note: object, href: str | None = None, tone: str = "") -> Html:
    body = label, tag("b", value), tag("small", note)
    return tag("a" if href else "div", *body, css=f"tile {tone}", href=href)


def show(*parts: object) -> None:
    st.html(tag("div", *parts, css="farm"))


def show_tiles(*tiles: Html) -> None:
    show(tag("div", *tiles, css="tiles"))


def show_table(columns: Sequence[str], rows: Iterable[Sequence[object]], css: str | None = None) -> None:
    """A column whose name starts with `>` holds numbers."""
    styles = ["number" if name.startswith(">") else None for name in columns]
    head = (tag("th", name.removeprefix(">"), css=style) for name, style in zip(columns, styles, strict=True))
    body = (
        tag("tr", *(tag("td", cell, css=style) for cell, style in zip(row, styles, strict=True)))
        for row in rows
    )
    show(tag("table", tag("thead", tag("tr", *head)), tag("tbody", *body), css=css))


def title(text: object, *explanation: object) -> None:
    show(tag("h1", text), tag("p", *explanation, css="quiet"))


def heading(text: str, *explanation: object) -> None:
    show(tag("header", tag("h2", text), tag("p", *explanation, css="quiet")))


def remark(*parts: object) -> None:
    show(tag("p", *parts, css="quiet"))


def notice(tone: str, text: str, *details: object, large: bool = False) -> None:
    headline = tag("b", toned(tone, SIGNS[tone]), " ", text) if tone != "quiet" else tag("b", text)
    paragraphs = (tag("p", detail) for detail in details)
    show(tag("div", headline, *paragraphs, css=f"notice {tone}{' large' * large}", role="status"))
