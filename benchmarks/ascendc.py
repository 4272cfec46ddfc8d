"""The example Ascend C operator: the wait for a verdict, and its speed beside opsnn's softmax."""

import json
import shutil
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from benchmarks.measuring import Bench, Measure, farm, least_seconds, store_in, timed
from cases import Case, Tensor, make_inputs
from farm.ascendc.library import OperatorLibrary
from farm.checking.checks import call_of
from farm.host.in_process import InProcess
from farm.libraries.installing import install
from farm.libraries.naming import snapshot_of
from farm.settings import load_settings

EXAMPLE = Path(__file__).parents[1] / "examples" / "ascendc" / "softmax_custom"
SMALL_CASES = 10_000
LARGE_SHAPES = ([1024, 1024], [64, 16384], [16384, 64])


def time_against_opsnn(shape: list[int]) -> float:
    """CPU time of a call, with the tiling and the farm's own part, as a share of opsnn's."""
    case = Case("softmax", (Tensor("float16", tuple(shape)),), {"dim": -1})
    calls, settings = [call_of(case, make_inputs(case))], load_settings()
    ours, opsnn = (install(snapshot_of(str(name), settings), settings) for name in (EXAMPLE, "opsnn"))
    runners = OperatorLibrary(ours, InProcess(ours, {}).run), InProcess(replace(opsnn, folder=None), {})
    assert all(runner.run(calls)[0].outputs for runner in runners)
    example, built_in = (least_seconds(runner.run, calls, repeats=15) for runner in runners)
    return example / built_in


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
        # In a process of its own, which keeps to one compiler.
        ratios = timed([sys.executable, "-m", __name__], **store_in(home) | environment).stdout.split()
        for shape, ratio in zip(LARGE_SHAPES, ratios, strict=True):
            yield Measure(f"{compiler}: float16{shape} against opsnn", float(ratio), 1, "times as long")


if __name__ == "__main__":
    print(*map(time_against_opsnn, LARGE_SHAPES))
