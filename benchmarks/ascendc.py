"""The example Ascend C operator: the wait for a verdict, and its speed beside opsnn's softmax."""

import json
import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.measuring import Bench, Measure, farm
from farm.settings import Settings
from farm.store import results
from farm.store.database import Store

EXAMPLE = Path(__file__).parents[1] / "examples" / "ascendc" / "softmax_custom"
SMALL_CASES = 10_000
LARGE_SHAPES = ([1024, 1024], [64, 16384], [16384, 64])


def call_seconds(bench: Bench, library: object, shape: list[int], **environment: object) -> float:
    """Of the quickest of several calls."""
    home, suite = bench.new_folder(), bench.folder / "large.json"
    case = {"op": "softmax", "inputs": [{"dtype": "float16", "shape": shape}], "attrs": {"dim": -1}}
    suite.write_text(json.dumps({"cases": [case | {"seed": bench.seed + at} for at in range(12)]}))
    report = json.loads(
        farm(home, "run", suite, "--lib", library, "--jobs", 1, "--json", **environment).stdout
    )
    store = Store.open(Settings(home=home, database_url=None))
    return float(np.nanmin(results.of_op(store, report["run"], "softmax").rows["wall_us"])) / 1e6


def measure(bench: Bench) -> Iterator[Measure]:
    for compiler in filter(shutil.which, ("g++", "clang++")):
        home, project = bench.new_folder(), shutil.copytree(EXAMPLE, bench.new_folder() / EXAMPLE.name)
        environment = {"CXX": compiler, "XDG_CACHE_HOME": bench.new_folder()}
        # Cold is with no C++ compiled. The simulator itself is compiled once, when the farm is first used.
        farm(home, "run", "--op", "relu", "--cases", 4, **environment)
        run = ["run", "--lib", project, "--seed", bench.seed, "--json"]
        yield Measure(
            f"{compiler}: a verdict from cold", bench.waited(farm(home, *run, **environment)), 15, "s"
        )
        with (project / "op_kernel" / "softmax_custom.cpp").open("a") as kernel:
            kernel.write("// An edit.\n")
        yield Measure(
            f"{compiler}: a verdict after an edit", bench.waited(farm(home, *run, **environment)), 5, "s"
        )

        small = ["--cases", SMALL_CASES, "--max-elements", 4096, "--jobs", 1]
        spent = farm(home, *run, *small, cores=1, **environment)
        rate = json.loads(spent.stdout)["counts"]["pass"] / spent.cpu
        yield Measure(f"{compiler}: small cases on one core", rate, 1000, "a CPU second", at_least=True)
        for shape in LARGE_SHAPES:
            ours, opsnn = (call_seconds(bench, one, shape, **environment) for one in (project, "opsnn"))
            yield Measure(f"{compiler}: float16{shape} against opsnn", ours / opsnn, 1, "times as long")
