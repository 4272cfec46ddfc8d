"""Queues a suite against a version that the farm already has. It takes data, never code."""

from collections.abc import Callable
from dataclasses import replace

import streamlit as st

import cases
from cases.cells.cell import MODES
from cases.suites.loading import BUNDLED
from dashboard import controls
from dashboard.errors import NothingYetError
from dashboard.markup import heading, title
from farm.chips import DEFAULT_CHIP, bundled_chips
from farm.history import coverage, runs
from farm.runs.request import DEFAULT_CASES, Selection
from farm.store.database import Store

EXAMPLE = """name: my suite
generate:
  - {ops: [softmax], dtypes: [float16], cases: 200}
cases:
  - op: sigmoid
    inputs: [{dtype: float16, shape: [1003], range: [-20, 20]}]
"""

# Each source draws its widgets, and gives what reads them once the button is pressed.
Reader = Callable[[], Selection]


def _composed() -> Reader:
    specs = coverage.operators()
    names = sorted({*specs, *(spec.family for spec in specs.values())})
    dtypes = coverage.in_dtype_order({dtype for spec in specs.values() for dtype in spec.dtypes})
    ops = controls.choices("Operators or families", "op", names)
    with controls.toolbar():
        chosen = controls.choices("dtypes", "dtype", dtypes)
        modes = controls.choices("Modes", "mode", MODES, "both")
        count = controls.number("Cases per operator", "cases", range(1, 1_000_001), DEFAULT_CASES)
        seed = controls.number("Seed", "seed", range(2**31), 0)

    def read() -> Selection:
        block = cases.Generate(tuple(cases.select_ops(ops) if ops else coverage.expected()))
        suite = cases.Suite("composed", generate=[block])
        return Selection([suite], dtypes=chosen or None, modes=modes or None, cases=count, seed=seed)

    return read


def _uploaded() -> Reader | None:
    files = st.file_uploader("YAML or JSON suites, or ATK and TTK case files", accept_multiple_files=True)

    if not files:
        return None
    return lambda: Selection([cases.parse_suite(file.getvalue(), file.name) for file in files])


def _written() -> Reader:
    text = st.text_area("Suite, in YAML", st.session_state.get("written-suite", EXAMPLE), height=320)
    st.download_button("Download it", text, "suite.yaml", on_click="ignore")
    return lambda: Selection([cases.parse_suite(text.encode(), "suite.yaml")])


def _bundled() -> Reader:
    name = controls.choice("Bundled suite", "suite", {name: name for name in cases.bundled_suites()}, "smoke")
    return lambda: Selection([cases.load_suite(BUNDLED / f"{name}.yaml")])


SOURCES = {"composed": _composed, "uploaded": _uploaded, "written": _written, "bundled": _bundled}


def page(store: Store) -> None:
    versions = {str(key): one for key, one in runs.registered(store).items()}
    if not versions:
        raise NothingYetError
    title(
        "Submit a suite",
        "Test a version that the farm already has. To add a new version, use farm submit or farm run.",
    )
    names = {key: one.name for key, one in versions.items()}
    with controls.toolbar():
        version = controls.choice("Version", "version", names, width=280)
        baseline = controls.choice("Baseline", "baseline", {"": "none"} | names, width=280)
        chip = controls.choice(
            "Chip", "chip", {name: name for name in bundled_chips()}, DEFAULT_CHIP, width=140
        )
        source = controls.choice("The suite is", "source", {name: name for name in SOURCES}, width=160)
    heading("Cases")
    read = SOURCES[source]()
    if st.button("Submit", type="primary", disabled=read is None) and read:
        old = versions[baseline].version if baseline else None
        run = runs.submit(store, replace(read(), chip=chip), versions[version].version, old)
        controls.go_to("Runs", run=str(run.id))
