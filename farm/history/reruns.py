"""What only running a stored case again can show. The library runs in a host process, as in a run."""

import json
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from typing import Any

from cases import Case, make_inputs
from cases.cells.cell import MODES
from farm.checking.checks import call_of
from farm.checking.later_calls import check_case
from farm.errors import UsageError
from farm.host.host import Host
from farm.hosting import Hosts, use_specs_of
from farm.secrets import redact
from farm.store.database import Store
from farm.store.run_options import RunOptions
from farm.store.tables import Run
from farm.triage.matching import evidence_of

# In elements. The dashboard's own process holds the tensors and the trace.
MAX_COST = 10_000_000
EVENTS_SHOWN = 2000


@dataclass(frozen=True)
class Rerun:
    store: Store
    version_id: int
    # The run's options, as JSON.
    options: str
    case: Case

    @classmethod
    def of(cls, store: Store, run: Run, case: Case) -> "Rerun":
        use_specs_of(run)
        if case.cost > MAX_COST:
            raise UsageError("this case is too large to run from here: use `farm run` or `farm profile`")
        return cls(store, run.version_id, json.dumps(asdict(run.options)), case)

    def host(self) -> Host:
        return Hosts(self.store).new(self.version_id, RunOptions(**json.loads(self.options)))


@lru_cache(maxsize=4)
def values_of(rerun: Rerun) -> tuple[str, dict[str, Any] | None]:
    """The status this time, and the expected and actual values if there was an output."""
    with rerun.host() as host:
        outcome = check_case(rerun.case, host)
    return outcome.status, evidence_of(outcome).get("values")


@dataclass
class Timeline:
    # The same call with static and with dynamic shapes.
    time_us: dict[str, float]
    # By core, its first instructions, and how many there are in all.
    events: dict[str, list[dict[str, Any]]]
    totals: dict[str, int]


@lru_cache(maxsize=4)
def timeline_of(rerun: Rerun) -> Timeline:
    case, inputs = rerun.case, make_inputs(rerun.case)
    calls = [call_of(replace(case, mode=mode, before=()), inputs) for mode in MODES]
    traced = calls[MODES.index(case.mode)]
    traced.options = (traced.options or {}) | {"trace": True}
    with rerun.host() as host:
        answers = dict(zip(MODES, host.run(calls), strict=True))
    if answers[case.mode].failure:
        raise UsageError(redact(f"the library could not trace this case: {answers[case.mode].message}"))
    reports = {mode: one.report for mode, one in answers.items() if not one.failure}
    by_core: dict[str, list[dict[str, Any]]] = {}
    for event in sorted(reports[case.mode].trace or (), key=lambda one: one.start):
        by_core.setdefault(event.core, []).append(event.to_json())
    return Timeline(
        {mode: report.time_us for mode, report in reports.items() if report.time_us},
        {core: events[:EVENTS_SHOWN] for core, events in by_core.items()},
        {core: len(events) for core, events in by_core.items()},
    )
