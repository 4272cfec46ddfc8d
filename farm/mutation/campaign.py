"""Seeds a sample of faults and tries each, on several processes."""

import multiprocessing
import os
import signal
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from cases import Case
from farm import chips
from farm.errors import UsageError
from farm.host.host import Host
from farm.host.lifetime import die_with
from farm.libraries.built_in import OPSNN
from farm.libraries.installing import install
from farm.libraries.snapshot import Snapshot
from farm.mutation.mutants import balanced_sample, mutants_of
from farm.mutation.trial import Trial, Trials, observe
from farm.runs import selecting
from farm.runs.request import Selection
from farm.settings import Settings

# A mutant may loop for ever; no sound call of opsnn comes near this.
TIMEOUT = 5.0

T = TypeVar("T")
R = TypeVar("R")

_worker: Callable[[Any], Any]


def _start_worker(make: Callable[[], Callable[[Any], Any]], parent: int) -> None:
    global _worker
    die_with(parent)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    _worker = make()


def _work(item: Any) -> Any:
    return _worker(item)


def _in_parallel(make: Callable[[], Callable[[T], R]], items: Sequence[T], jobs: int) -> Iterator[R]:
    """Each process calls `make` once, and its result on its share of the items."""
    context = multiprocessing.get_context("fork")
    with ProcessPoolExecutor(jobs, context, _start_worker, (make, os.getpid())) as pool:
        yield from pool.map(_work, items)


def trials(
    snapshot: Snapshot, selection: Selection, settings: Settings, *, count: int, live_cases: int, jobs: int
) -> Iterator[Trial]:
    if snapshot.module != OPSNN:
        raise UsageError(f"faults can be seeded only into opsnn's kernels, not into {snapshot.library}")
    installation = install(snapshot, settings)
    options = {"chip": chips.chip_option(selection.chip), "mutation": {"folder": str(installation.folder)}}
    new_host = partial(
        Host,
        replace(installation, module="farm.mutation.mutated_opsnn", folder=None),
        options,
        settings,
        TIMEOUT,
    )
    with Host(installation, options, settings) as plain:
        plain.wait_until_loaded()  # It must load as it is, and this compiles the simulator.
    generations = selecting.generations(selection)
    by_op: dict[str, list[Case]] = {}
    for case in [
        *(case for one in generations for case in one.cases()),
        *selecting.listed(selection, settings),
    ]:
        if not case.skip_reason:
            by_op.setdefault(case.op, []).append(case)

    def observer() -> Callable[[str], Any]:
        host = new_host()
        return lambda op: replace(observe(host, op, by_op[op]), cases=[])

    observed = zip(by_op, _in_parallel(observer, list(by_op), jobs), strict=True)
    originals = {op: replace(original, cases=by_op[op]) for op, original in observed}
    met = [
        one
        for one in mutants_of(snapshot.files)
        if any(original.meets(one) for original in originals.values())
    ]
    sample = balanced_sample(met, count, selection.seed or 0)
    yield from _in_parallel(
        lambda: Trials(new_host(), new_host(), originals, generations, live_cases), sample, jobs
    )


def summary(done: Sequence[Trial]) -> dict[str, Any]:
    def score(some: Sequence[Trial]) -> dict[str, Any]:
        results = Counter(one.result for one in some)
        caught = results["caught"] + results["slower"]
        live = caught + results["survived"]
        counts = {"mutants": len(some), "live": live, "caught": caught, "by_time": results["slower"]}
        return counts | {"share": caught / live if live else None}

    def entry(one: Trial) -> dict[str, Any]:
        mutant = one.mutant
        place = {"at": f"{mutant.path}:{mutant.line}", "was": mutant.was, "now": mutant.text}
        return {"fault": mutant.fault, "category": mutant.category, **place, "case": one.witness}

    categories = sorted({one.mutant.category for one in done})
    return score(done) | {
        "categories": {
            name: score([one for one in done if one.mutant.category == name]) for name in categories
        },
        "survivors": [entry(one) for one in done if one.result == "survived"],
        "caught_by_time": [entry(one) for one in done if one.result == "slower"],
        "equivalent": [entry(one) for one in done if one.result == "equivalent"],
    }
