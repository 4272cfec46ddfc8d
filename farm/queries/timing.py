"""One operator's simulated time, by what it is spent on."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from cases import Case, make_inputs
from cases.case import MODES
from farm.checking import call_of
from farm.errors import UsageError
from farm.hosting import Hosts
from farm.queries.case_tables import having
from farm.request import RunOptions
from farm.secrets import redact
from farm.store.database import Store
from farm.store.packed import PIPES
from farm.store.tables import Run

# A trace has an event for each instruction, so it grows with the case.
MAX_TRACED_COST = 10_000_000
EVENTS_SHOWN = 2000


def pipe_cycles(pairs: pd.DataFrame) -> dict[str, tuple[float, float]]:
    """The busy cycles of each pipe that is in use, old and new, summed over the cases that both timed."""
    timed = pairs[pairs["ratio"].notna()]
    sums = {pipe: (float(timed[f"old_{pipe}"].sum()), float(timed[pipe].sum())) for pipe in PIPES}
    return {pipe: both for pipe, both in sums.items() if any(both)}


def by_mode(table: pd.DataFrame) -> pd.DataFrame:
    """The geometric mean time and the number of cases of each shape class, static and dynamic."""
    timed = table[having(table["status"], "pass") & (table["time_us"] > 0)]
    logs = timed.assign(log=np.log(timed["time_us"])).groupby(["shape", "mode"], observed=True)["log"]
    return logs.agg(cases="size", log="mean").assign(time_us=lambda means: np.exp(means["log"])).reset_index()


@dataclass
class Timeline:
    # The same call with static and with dynamic shapes.
    time_us: dict[str, float]
    # By core, its first instructions, and how many there are in all.
    events: dict[str, list[dict[str, Any]]]
    totals: dict[str, int]


def timeline(store: Store, run: Run, case: Case) -> Timeline:
    """Runs a case again, in a host process of the version that the run tested."""
    if case.cost > MAX_TRACED_COST:
        raise UsageError("this case is too large to trace here: use `farm profile`")
    inputs = make_inputs(case)
    calls = [call_of(replace(case, mode=mode, before=()), inputs) for mode in MODES]
    traced = calls[MODES.index(case.mode)]
    traced.options = (traced.options or {}) | {"trace": True}
    with Hosts(store).new(run.version_id, RunOptions(**run.options)) as host:
        answers = dict(zip(MODES, host.run(calls), strict=True))
    if answers[case.mode].failure:
        raise UsageError(redact(f"the library could not trace this case: {answers[case.mode].message}"))
    reports = {
        mode: answer.report for mode, answer in answers.items() if answer.report and not answer.failure
    }
    by_core: dict[str, list[dict[str, Any]]] = {}
    for event in reports.get(case.mode, {}).get("trace", []):
        by_core.setdefault(event["core"], []).append(event)
    return Timeline(
        {mode: report["time_us"] for mode, report in reports.items() if report.get("time_us")},
        {
            core: sorted(events, key=lambda one: one["start"])[:EVENTS_SHOWN]
            for core, events in by_core.items()
        },
        {core: len(events) for core, events in by_core.items()},
    )
