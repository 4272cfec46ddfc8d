"""Turns a request into a stored run and its shards."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import cases
from cases import Case, Generation
from farm import chips
from farm.ascendc.planning import OperatorPlanner
from farm.checking.canaries import canaries_among
from farm.errors import LoadError, UsageError
from farm.hosting import Hosts
from farm.identity import farm_version, simulator_fingerprint
from farm.project.declarations import Declarations
from farm.results.statuses import RunState
from farm.runs import declaring
from farm.runs.operator_planning import operator_planner
from farm.runs.request import Selection
from farm.runs.search import search_tasks
from farm.runs.selecting import admitted, emptied_by_departures, generations, listed, why_no_case
from farm.store import failures, findings, runs, saved_values, versions
from farm.store.database import Store
from farm.store.run_options import RunOptions
from farm.store.shards import Shard, generated_shards, listed_shards
from farm.store.tables import Run, Version
from farm.wording import several


def _replays(store: Store, library: str, wanted: Sequence[Generation]) -> Iterator[Case]:
    examples = findings.examples_to_replay(store, library, {generation.op for generation in wanted})
    return filter(None, (admitted(Case.from_json(example), wanted, store.settings) for example in examples))


def shards_of(
    store: Store, selection: Selection, library: str, planner: OperatorPlanner | None = None
) -> list[Shard]:
    wanted = generations(selection)
    shards: list[Shard] = []
    chosen: list[Case] = []
    for generation in wanted:
        if accepted := planner and planner.cases_for(generation):
            chosen += accepted
        else:
            shards += generated_shards(generation)
    shards += listed_shards([*listed(selection, store.settings), *chosen])
    return [*shards, *listed_shards(dict.fromkeys(_replays(store, library, wanted)), replayed=True)]


def canaries_of(shards: Sequence[Shard]) -> list[dict[str, Any]]:
    """As a run's options hold them."""
    first_of_op = {shard.op: shard for shard in reversed(shards) if not shard.replayed}
    return [case.to_json() for case in canaries_among([first_of_op[op].cases for op in sorted(first_of_op)])]


def declarations_of(
    store: Store, version: Version, options: RunOptions, planner: OperatorPlanner | None = None
) -> Declarations:
    if planner:
        return Declarations.of(version.project, planner.declarations)
    return declaring.declarations_of(
        versions.recipe_of(version), partial(Hosts(store).new, version.id, options)
    )


def _doubts(broken_files: list[str]) -> dict[str, str]:
    """The cases of a broken file were not run, so the run cannot have a good verdict."""
    if not broken_files:
        return {}
    return {"(files)": f"{several(len(broken_files), 'case file')} could not be read: {broken_files[0]}"}


def submit(
    store: Store,
    selection: Selection,
    library: Version,
    baseline: Version | None = None,
    options: RunOptions | None = None,
    **columns: Any,
) -> Run:
    """Stores a run. `columns` are further fields of Run, such as `local`, `priority` and `tags`."""
    options = options or RunOptions()
    options = replace(options, configure={"chip": chips.chip_option(selection.chip)} | options.configure)
    with operator_planner(store, [library, *filter(None, [baseline])], selection, options) as planner:
        declared = declarations_of(store, library, options, planner)
        selection = replace(
            selection,
            declarations=declared,
            extra_attrs=declaring.takes_extra_attrs(versions.recipe_of(library)),
        )
        shards = shards_of(store, selection, library.library, planner)
    saved_values.keep(store, (case for shard in shards for _, case in shard.listed))
    noted = (case.rule.options.get("note") for shard in shards for _, case in shard.listed if case.rule)
    notes = [*options.notes, *sorted(set(filter(None, noted))), *selection.passed_over_notes()]
    ops = {shard.op for shard in shards}
    notes += declaring.applied_notes(declared, ops, emptied_by_departures(selection, ops))
    notes += planner.notes if planner else ()
    try:
        earlier = declarations_of(store, baseline, options, planner) if baseline else Declarations()
    except (UsageError, LoadError) as error:
        earlier = Declarations()
        notes.append(f"The baseline's declarations could not be read, and count as none: {error}")
    options = replace(
        options,
        configure=declared.numerics.declared | options.configure,
        waivers=[waiver for suite in selection.suites for waiver in suite.waivers],
        specs=dict(selection.specs.scripts),
        spec_imports=dict(selection.specs.importable),
        notes=notes,
        broken_files=selection.broken_files,
        named_ops=[
            op
            for op in selection.select_ops(selection.ops or ())
            if op.lower() in map(str.lower, selection.ops or ())
        ],
        declarations=declared.to_json(),
        baseline_declarations=earlier.to_json(),
        canaries=options.canaries or canaries_of(shards),
    )
    chip = chips.read_chip(selection.chip)
    run = Run(
        name=", ".join(suite.name for suite in selection.suites) or "generated",
        version_id=library.id,
        farm_version=farm_version(),
        chip=selection.chip.lower() if isinstance(options.configure["chip"], str) else selection.chip,
        fingerprint=simulator_fingerprint(chip),
        options=options,
        cases=sum(len(shard) for shard in shards if not shard.replayed),
        doubts=_doubts(selection.broken_files),
        **columns,
    )
    if not run.cases:
        run.state, run.error = RunState.FAILED, (planner and planner.problem) or why_no_case(selection)
    tasks = [shard.to_task() for shard in shards if run.cases]
    if options.search_seconds:
        tasks += search_tasks(
            [shard.generation for shard in shards if shard.generation], options.search_seconds
        )
    return runs.create(store, run, baseline, tasks)


def with_failures_of(store: Store, run_id: int, selection: Selection) -> Selection:
    """The selection with an earlier run's failing cases as one more suite, and the specs that they need."""
    earlier = runs.require_cases(runs.get(store, run_id))
    specs = earlier.options.spec_files | selection.specs
    cases.use_specs(specs)
    suite = cases.Suite(
        f"failures of run {run_id}",
        cases=[Case.from_json(one) for one in failures.cases_of(store, run_id)],
    )
    return replace(selection, suites=[*selection.suites, suite], specs=specs)
