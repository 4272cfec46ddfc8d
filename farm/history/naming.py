"""Finds the stored run or version that a user's words name."""

import difflib
import sys

from farm.compare.version_results import VersionResults
from farm.errors import UsageError
from farm.history.versions import History, libraries
from farm.results.statuses import RunState
from farm.store import runs
from farm.store.database import Store
from farm.store.tables import Run, Version

_SHORTEST_ID = 7  # of a commit or a digest


def results_named(store: Store, name: str) -> VersionResults:
    """One run by its id, or all runs of a version by its label, commit or digest."""
    every = (one for library in libraries(store) for one in History(store, library).versions)
    found = [one for one in every if one.done and _is_called(one.version, name)]
    if name.isdecimal() and len(name) < _SHORTEST_ID and (run := _run_numbered(store, name, found)):
        return VersionResults.of_run(store, runs.require_cases(run))
    if not found:
        raise UsageError(f"no finished run of a version {name!r}: `farm runs` lists runs and their versions")
    if len(names := sorted({one.version.library for one in found})) > 1:
        raise UsageError(f"{' and '.join(names)} both have {name!r}: write it as {names[0]}=={name}")
    return max(found, key=lambda one: max(one.done))


def _run_numbered(store: Store, number: str, labelled: list[VersionResults]) -> Run | None:
    """A build's number may be a label too, and to compare some other run in its place would mislead."""
    try:
        run = runs.get(store, int(number))
    except UsageError:
        if labelled:
            return None
        raise
    if labelled and all(one.id != run.version_id for one in labelled):
        library = labelled[0].version.library
        print(f"{number} is taken as a run's id. For the label, write {library}=={number}", file=sys.stderr)
    return run


def baseline_named(store: Store, name: str) -> VersionResults:
    old = results_named(store, name)
    if old.latest.state != RunState.DONE:
        raise UsageError(f"run {old.latest.id} is {old.latest.state}, so it cannot be a baseline")
    return old


def _is_called(version: Version, name: str) -> bool:
    ids = (version.digest, version.recipe["commit"]) if len(name) >= _SHORTEST_ID else ()
    names = (version.label, f"{version.library}=={version.title}", version.recipe["origin"])
    return name in names or any(one.startswith(name) for one in ids)


def history_named(store: Store, library: str | None) -> History:
    """By default, that of the library that was tested last."""
    known = libraries(store)
    if not known:
        raise UsageError("nothing has been tested yet. Try: farm run smoke")
    if library is not None and library not in known:
        nearest = difflib.get_close_matches(library, known, 1)
        hint = f"Did you mean {nearest[0]}?" if nearest else f"The store has {', '.join(known)}."
        raise UsageError(f"no runs of a library {library!r}. {hint}")
    return History(store, library or known[0])
