"""Runs a suite's cases an operator at a time, as they are asked for, in a store that is then thrown away."""

import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import cases
from cases import Case, Suite
from farm.compare.version_results import VersionResults
from farm.errors import LoadError, UsageError
from farm.libraries.naming import snapshot_of
from farm.reports.comparing import report_between
from farm.reports.document import Report
from farm.results.statuses import STATUSES, RunState, Status
from farm.runs import planning, selecting
from farm.runs.execution import Executor
from farm.runs.request import Selection
from farm.settings import load_settings
from farm.store import failures, findings, results, runs, tasks, versions
from farm.store.database import Store
from farm.store.run_options import RunOptions
from farm.store.shards import Shard, listed_shards
from farm.store.tables import Run

_OPTIONS = RunOptions(study=False, keep_going=True)


@dataclass(frozen=True, eq=False)
class Planned:
    suite: Suite
    # Its place in the suite.
    number: int
    case: Case


class StoredResult(NamedTuple):
    status: Status
    # Why it failed or was not checked, or the reason of its waiver.
    message: str
    lines: Sequence[str] = ()


class OnDemand:
    def __init__(self, library: str, chip: str) -> None:
        settings = load_settings()
        snapshot = snapshot_of(library, settings)
        cases.use_specs(snapshot.specs)
        self._resources = ExitStack()
        folder = self._resources.enter_context(tempfile.TemporaryDirectory())
        self.store = Store.open(settings.model_copy(update={"database_url": f"sqlite:///{folder}/farm.db"}))
        self._executor = self._resources.enter_context(Executor(self.store))
        self.version = versions.register(self.store, snapshot)
        declared = planning.declarations_of(self.store, self.version, _OPTIONS)
        self._selection = Selection(specs=snapshot.specs, chip=chip, declarations=declared)
        self._canaries: list[dict[str, Any]] = []
        self._results: dict[Planned, StoredResult] = {}

    def close(self) -> None:
        self.store.engine.dispose()
        self._resources.close()

    def plan(self, suite: Suite) -> list[Planned]:
        selection = replace(self._selection, suites=[suite])
        if not (found := selecting.every_case(selection, self.store.settings)):
            raise UsageError("\n".join([selecting.why_no_case(selection), *selection.broken_files]))
        return [Planned(suite, number, case) for number, case in enumerate(found)]

    def result_of(self, planned: Planned, selected: Sequence[Planned]) -> StoredResult:
        """The other selected cases of its suite and operator are run with it."""
        if not self._results:
            # Each operator gets a run of its own, which must still see harm that it does to the others.
            self._canaries = planning.canaries_of(list(listed_shards(one.case for one in selected)))
        if planned not in self._results:
            self._run(
                [one for one in selected if one.suite is planned.suite and one.case.op == planned.case.op]
            )
        return self._results[planned]

    def report(self, selected: Sequence[Planned]) -> Report:
        for planned in selected:
            self.result_of(planned, selected)
        every = runs.of_version(self.store, self.version.id)
        return report_between(None, VersionResults(self.store, self.version, every, self.version.title))

    def _run(self, together: list[Planned]) -> None:
        suite = replace(together[0].suite, generate=[], cases=[one.case for one in together])
        options = replace(_OPTIONS, canaries=self._canaries)
        run = planning.submit(
            self.store, replace(self._selection, suites=[suite]), self.version, None, options, local=True
        )
        while task := tasks.claim(self.store, "pytest", run_id=run.id):
            self._executor.execute(task)
        run = runs.get(self.store, run.id)
        if run.state != RunState.DONE:
            raise LoadError(run.error)
        self._results |= {together[at]: result for at, result in self._read(run, together[0].case.op).items()}

    def _read(self, run: Run, op: str) -> dict[int, StoredResult]:
        waivers = {one.id: one.waiver for one in findings.of_run(self.store, run.id)}
        found = {}
        for task, stored in results.shards_of(self.store, run):
            failed = failures.by_key(self.store, run.id, op, stored.rows["key"].tolist())
            rows = zip(Shard.from_task(task).listed, stored.rows.tolist(), stored.text("note"), strict=True)
            for (place, _), (key, status, *_), note in rows:
                row = failed.get(key)
                said = (waivers.get(row.finding) or row.message, row.lines) if row else (note,)
                found[place] = StoredResult(STATUSES[status], *said)
        return found
