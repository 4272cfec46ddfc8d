"""What was tested, as a heat map that opens into classes, and what was not."""

from collections import Counter
from collections.abc import Sequence

import streamlit as st

from dashboard import controls, formats
from dashboard.formats import view
from dashboard.markup import Html, heading, link, remark, show, show_table, square, strip, tag, title
from farm.compare.version_results import VersionResults
from farm.history import coverage
from farm.history.coverage import Coverage, FeatureGap, Gap, Square
from farm.results import statuses
from farm.results.statuses import Counts, Status, added, tally
from farm.store import features
from farm.store.database import Store
from farm.wording import several

LOOKS = {
    "passing": ("good", "✓"),
    "failing": ("bad", "✗"),
    Status.WAIVED: ("warn", "!"),
    Status.UNSUPPORTED: ("quiet", "⊘"),
    Status.SKIPPED: ("warn", "»"),
    "never tested": ("blank", "?"),
}
SIDES = {"shape": "Shape class", "values": "Value class", "layout": "Layout", "mode": "Static or dynamic"}
FEATURE_STATES = {"passing": "checked", Status.SKIPPED: "tried, not checked", "never tested": "never tested"}
GAPS_SHOWN = 30


def page(store: Store) -> None:
    bar = controls.toolbar()
    with bar:
        _, tested = controls.version(store)
        op = controls.optional(
            "Operator", "op", sorted({*coverage.operators(), *tested.outlines.by_op}), width=200
        )
    found = Coverage(tested, op or None)
    if op:
        _operator(found, tested, op)
        return
    with bar:
        text = controls.search("Search", "name or family")
        state = controls.optional("State of a cell", "state", list(LOOKS))
        listing_gaps = controls.switch("List the gaps", "gaps")
    ops = [
        name
        for name, row in found.squares.items()
        if coverage.matching(name, text) and (not state or any(one.state == state for one in row.values()))
    ]
    if listing_gaps:
        with st.spinner("Looking for each operator's own features"):
            gaps, feature_gaps = found.gaps(ops), found.feature_gaps(ops)
        _fill_button(tested, gaps, feature_gaps)
        _gaps(tested, gaps)
        _feature_gaps(tested, feature_gaps)
    else:
        _map(found, tested, ops)


def _cell(counts: Counts, href: str) -> Html:
    state = coverage.state_of(counts)
    tone, sign = LOOKS[state]
    count = {
        "failing": statuses.failed(counts),
        "passing": counts.get(Status.PASS),
        Status.WAIVED: counts.get(Status.WAIVED),
    }
    text = f"{sign} {count[state]:,}" if state in count else sign
    return square(tone, text, href, f"{state}: {tally(counts)}")


def _legend(states: Counter[str]) -> None:
    keys = (square(tone, f"{sign} {state}: {states[state]:,}") for state, (tone, sign) in LOOKS.items())
    show(strip(keys))


def _map(found: Coverage, tested: VersionResults, ops: list[str]) -> None:
    heading(
        "Operators × dtypes",
        "A red cell counts failing cases, and a green one passing cases. Click a cell for its details.",
    )
    with controls.toolbar():
        _legend(Counter(one.state for op in ops for one in found.squares[op].values()))
        _fill_button(tested, found.gaps(ops))
    if tested.declarations.ops is None and len(tested.outlines.by_op) < len(found.squares) / 2:
        remark("To count only the operators that your library has, list them under [scope] in its farm.toml.")
    dtypes = coverage.in_dtype_order({dtype for op in ops for dtype in found.squares[op]})
    times = {op: found.time_us(op) for op in ops}
    timed = [">Simulated time, mean"] if any(times.values()) else []
    rows = []
    for op in sorted(ops, key=found.urgency)[controls.paged("coverage", len(ops))]:
        href, squares = view("coverage", tested, op=op), found.squares[op]
        cells = [_cell(squares[dtype].counts, href) if dtype in squares else None for dtype in dtypes]
        counts = added(one.counts for one in squares.values())
        rows.append(
            [link(op, href), *cells, formats.rate(counts), *(formats.duration(times[op]) for _ in timed)]
        )
    names = [dtype.replace("float8_", "") or "none" for dtype in dtypes]
    show_table(["Operator", *names, ">Pass rate", *timed], rows, "map")
    empty = (
        "An empty cell is a dtype that the library does not claim, or for which the farm has no reference."
    )
    remark(f"{empty} {formats.SIMULATED}" if timed else empty)


def _operator(found: Coverage, tested: VersionResults, op: str) -> None:
    squares = [found.squares[op][dtype] for dtype in coverage.in_dtype_order(set(found.squares[op]))]
    counts = added(one.counts for one in squares)
    title(
        op,
        tally(counts),
        " · ",
        link("cases", view("cases", tested, op=op)),
        " · ",
        link("all operators", view("coverage", tested)),
    )
    rows: list[list[object]] = [
        [
            tag("b", "All cases"),
            *(_cell(one.counts, view("cases", tested, op=op, dtype=one.dtype)) for one in squares),
        ]
    ]
    states: Counter[str] = Counter()
    for side, label in SIDES.items():
        classes = {one.dtype: one.classes(side) for one in squares}
        states.update(coverage.state_of(counts) for own in classes.values() for counts in own.values())
        rows.append([tag("b", label), *[None] * len(squares)])
        for name in dict.fromkeys(name for own in classes.values() for name in own):
            cells = (
                _cell(own[name], view("cases", tested, None, op=op, dtype=dtype, **{side: name}))
                if name in own
                else None
                for dtype, own in classes.items()
            )
            rows.append([name.replace("_", " "), *cells])
    gaps, feature_gaps = found.gaps([op]), found.feature_gaps([op])
    with controls.toolbar():
        _legend(states)
        _fill_button(tested, gaps, feature_gaps)
    show_table(["Class", *(one.dtype for one in squares)], rows, "map")
    _features(squares, feature_gaps)
    if op in coverage.operators():
        _gaps(tested, gaps)
    else:
        remark("The dashboard does not load your specs, so it cannot list the gaps of your own operator.")


def _features(squares: list[Square], gaps: list[FeatureGap]) -> None:
    tried = features.joined(one.features for one in squares)
    if not tried:
        return
    heading(
        "Own features",
        "The states of each input and attribute, in any dtype. A checked case may have failed.",
    )
    states = {name: "passing" if checked else Status.SKIPPED for name, checked in tried.items()}
    states |= {name: "never tested" for gap in gaps for name in gap.features}

    def cell(subject: str, name: str) -> Html:
        state = states[f"{subject}: {name}"]
        tone, sign = LOOKS[state]
        return square(tone, f"{sign} {name}", title=FEATURE_STATES[state])

    show(
        strip(square(LOOKS[state][0], f"{LOOKS[state][1]} {text}") for state, text in FEATURE_STATES.items())
    )
    rows = coverage.by_subject(states).items()
    show_table(["Of", "Features"], ([one, strip(cell(one, name) for name in names)] for one, names in rows))


def _feature_gaps(tested: VersionResults, gaps: list[FeatureGap]) -> None:
    if not gaps:
        return
    heading("Gaps in own features", "States of an input or attribute that no case of this version has had.")
    show_table(
        ["Operator", "Never tested"],
        (
            [link(gap.op, view("coverage", tested, op=gap.op)), _listed(coverage.by_subject(gap.features))]
            for gap in gaps[controls.paged("coverage", len(gaps), GAPS_SHOWN)]
        ),
    )


def _listed(groups: dict[str, list[str]]) -> str:
    return "; ".join(f"{group}: {', '.join(names)}" for group, names in groups.items())


def _fill_button(tested: VersionResults, gaps: list[Gap], feature_gaps: Sequence[FeatureGap] = ()) -> None:
    count = len(gaps) + len(feature_gaps)
    if count and st.button(f"Make a suite for {several(count, 'gap')}", type="primary"):
        st.session_state["written-suite"] = formats.as_yaml(coverage.suite_for(gaps, feature_gaps))
        controls.go_to("Submit", version=str(tested.id), source="written")


def _gaps(tested: VersionResults, gaps: list[Gap]) -> None:
    if not gaps:
        heading("Gaps", "Every class of every supported dtype has a case.")
        return
    heading("Gaps", "Kinds of case that the farm can generate, and that this version has never run.")
    show_table(
        ["Operator", "dtype", "Never tested"],
        (
            [
                link(gap.op, view("coverage", tested, op=gap.op)),
                gap.dtype,
                _listed(gap.classes) or "everything",
            ]
            for gap in gaps[controls.paged("coverage", len(gaps), GAPS_SHOWN)]
        ),
    )
