"""The waits that a person notices: help, a list of runs, an edited kernel, the first run, a large check."""

import shutil
import statistics
from pathlib import Path

import opsnn
from benchmarks.measuring import Measure, farm

REPEATS = 5


def median_wait(bench, run):
    return statistics.median(bench.waited(run()) for _ in range(REPEATS))


def first_run(bench, home):
    """With no compiled simulator, no bytecode of the library, and no store."""
    spent = farm(home, "run", "smoke", "--seed", bench.seed, XDG_CACHE_HOME=bench.new_folder())
    yield Measure("the first `farm run smoke`, with compilation", bench.waited(spent), 30, "s")
    if "compil" not in spent.stderr:
        raise RuntimeError(f"the first run does not say why it waits:\n{spent.stderr}")


def edited_kernel(bench, home):
    tree = bench.new_folder()
    package = shutil.copytree(Path(opsnn.__file__).parent, tree / "opsnn", ignore=lambda *_: ["__pycache__"])
    for op, module in (("sigmoid", "activations"), ("softmax", "softmax"), ("matmul", "matmul")):

        def edit_and_run(op=op, module=module):
            with (package / "ops" / f"{module}.py").open("a") as source:
                source.write("EDITED = True\n")
            return farm(home, "run", "--lib", tree, "--op", op, "--seed", bench.seed)

        yield Measure(f"a verdict on {op} after an edit", median_wait(bench, edit_and_run), 3, "s")


def measure(bench):
    home = bench.new_folder()
    yield Measure("farm --help", median_wait(bench, lambda: farm(home, "--help")), 0.3, "s")
    yield from first_run(bench, home)
    farm(home, "run", "--op", "relu", "--cases", 1)  # the usual cache may be empty too
    yield from edited_kernel(bench, home)
    yield Measure("farm runs", median_wait(bench, lambda: farm(home, "runs")), 1, "s")
    files = bench.shared / "data" / "ops-nn-cases"
    yield Measure("farm check over ops-nn's case files", bench.waited(farm(home, "check", files)), 10, "s")
