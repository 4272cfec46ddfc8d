"""Widgets whose only state is the URL, so that every view can be reopened."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import streamlit as st

from dashboard.errors import NothingYetError
from dashboard.markup import joined, link, remark, url
from farm.compare.version_results import VersionResults
from farm.errors import UsageError
from farm.history.versions import History, libraries
from farm.reports.text import printable
from farm.store.database import Store

NONE = "none"


def toolbar() -> "st.delta_generator.DeltaGenerator":
    return st.container(horizontal=True, vertical_alignment="bottom")


def _bound(name: str, value: object, resets: tuple[str, ...]) -> dict[str, object]:
    """The arguments that make a widget show `value`, and write its changes to the URL."""
    key = f"url-{name}"
    st.session_state[key] = value

    def write() -> None:
        kept = {
            other: text for other, text in st.query_params.items() if other not in (name, "page", *resets)
        }
        chosen = st.session_state[key]
        if isinstance(chosen, list):
            chosen = ",".join(chosen)
        st.query_params.from_dict(kept | ({name: "1" if chosen is True else chosen} if chosen else {}))

    return {"key": key, "on_change": write}


def _require(valid: bool, label: str, value: str) -> None:
    """Showing another value in its place could pass one version's verdict off as another's."""
    if not valid:
        raise UsageError(f"{label}: there is no {value!r} here. Choose a page from the menu to start again.")


def choice(
    label: str,
    name: str,
    options: Mapping[str, str],
    default: str | None = None,
    *,
    resets: tuple[str, ...] = (),
    width: int = 200,
) -> str:
    """`options` maps what the URL holds to what people read. The first is the default."""
    value = st.query_params.get(name) or (next(iter(options)) if default is None else default)
    _require(value in options, label, value)
    bound = _bound(name, value, resets)
    st.selectbox(label, options, format_func=lambda key: printable(options[key]), width=width, **bound)  # type: ignore[call-overload]
    return value


def optional(
    label: str, name: str, values: list[str], *, resets: tuple[str, ...] = (), width: int = 170
) -> str:
    return choice(label, name, {"": "all"} | {value: value for value in values}, resets=resets, width=width)


def choices(label: str, name: str, options: Sequence[str], placeholder: str = "all") -> list[str]:
    values = list(dict.fromkeys(filter(None, st.query_params.get(name, "").split(","))))
    for value in values:
        _require(value in options, label, value)
    st.multiselect(label, options, placeholder=placeholder, **_bound(name, values, ()))  # type: ignore[call-overload]
    return values


def number(label: str, name: str, allowed: range, default: int) -> int:
    text = st.query_params.get(name, str(default))
    _require(text.isdecimal() and len(text) < 20 and int(text) in allowed, label, text)
    st.number_input(label, allowed[0], allowed[-1], width=170, **_bound(name, int(text), ()))  # type: ignore[call-overload]
    return int(text)


def switch(label: str, name: str) -> bool:
    return st.toggle(label, **_bound(name, st.query_params.get(name) == "1", ()))  # type: ignore[arg-type]


def search(label: str, placeholder: str) -> str:
    bound = _bound("q", st.query_params.get("q", ""), ())
    return str(st.text_input(label, placeholder=placeholder, width=230, **bound))  # type: ignore[call-overload]


def here(page: str, /, **changes: object) -> str:
    """This view's URL, with some parameters changed."""
    return url(page, **(st.query_params.to_dict() | changes))


def go_to(page: str, **parameters: str) -> None:
    """Unlike a link, this keeps the session."""
    st.switch_page(st.session_state["pages"][page], query_params=parameters)


def paged(page: str, total: int, size: int = 100, name: str = "page") -> slice:
    """The part of a long list that the URL asks for, under links to the parts beside it."""
    last, asked = max(1, -(-total // size)), st.query_params.get(name, "")
    number = min(max(int(asked[:9]), 1), last) if asked.isdecimal() else 1
    if last > 1:
        previous = link("← previous", here(page, **{name: number - 1})) if number > 1 else None
        following = link("next →", here(page, **{name: number + 1})) if number < last else None
        place = f"{(number - 1) * size + 1:,} to {min(number * size, total):,} of {total:,}"
        remark(joined([previous, place, following], " · "))
    return slice((number - 1) * size, number * size)


class Chosen(NamedTuple):
    history: History
    tested: VersionResults


def version(store: Store) -> Chosen:
    """The pickers of a library and of one of its versions, by default the newest."""
    names = libraries(store)
    if not names:
        raise NothingYetError
    # The menu's links carry no parameters, so the session remembers the library from page to page.
    last = st.session_state.get("library")
    if "lib" not in st.query_params and last in names[1:]:
        st.query_params["lib"] = last
    resets = ("version", "against", "op", "id", "key", "dtype")
    library = choice("Library", "lib", {name: name for name in names}, resets=resets, width=160)
    st.session_state["library"] = library
    history = History(store, library)
    by_id = {str(one.id): one for one in reversed(history.versions)}
    titles = {key: one.title for key, one in by_id.items()}
    chosen = choice(
        "Version", "version", titles, str(history.newest.id), resets=("against", "key"), width=230
    )
    return Chosen(history, by_id[chosen])


def against(history: History, tested: VersionResults, *, by_default: bool = True) -> VersionResults | None:
    """The picker of the version to compare with, by default its baseline or the one before."""
    names = libraries(history.store)
    others = [History(history.store, name) for name in names if name != history.library]
    every = [one for each in (history, *others) for one in reversed(each.versions)]
    by_id = {str(one.id): one for one in every if one is not tested}
    titles = {key: one.title if one in history.versions else one.name for key, one in by_id.items()}
    before = history.baseline_of(tested)
    default = str(before.id) if before and by_default else NONE
    return by_id.get(choice("Against", "against", titles | {NONE: "nothing"}, default, width=230))
