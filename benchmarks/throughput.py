"""Small cases through `farm run` on one core, with start-up, the host and storage included."""

import json
import re
import sys
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from benchmarks.measuring import CORE, Bench, Measure, farm, timed
from farm.settings import Settings
from farm.store import results
from farm.store.database import Store

CASES, TURNS = 30_000, 3
SIGMOID = "--op sigmoid --dtype float32 --max-elements 4096"
AS_THE_HARNESS = f"{SIGMOID} --lib onnxruntime --mode dynamic --rule allclose:rtol=1e-5,atol=1e-6"
# Only dtypes that the chip has, so that no case is a cheap refusal.
ON_OPSNN = f"--op {CORE} --dtype float16,bfloat16,float32 --max-elements 4096"
ADAPTER = """
import numpy as np
np.seterr(all="ignore")
def run(op, inputs, attrs):
    return [np.asarray(1 / (1 + np.exp(-inputs[0])))]
"""


class Rate(NamedTuple):
    per_cpu_second: float
    own_us: float  # of CPU time for a case, outside the library's calls
    wall: float


def rate(bench: Bench, arguments: str, count: int, cores: int = 1) -> Rate:
    home = bench.new_folder()
    options = f"{arguments} --cases {count} --seed {bench.seed} --jobs {cores} --json".split()
    spent = farm(home, "run", *options, cores=cores)
    report = json.loads(spent.stdout)
    store = Store.open(Settings(home=home, database_url=None))
    calls_us = [results.of_op(store, report["run"], op).rows["wall_us"] for op in report["operators"]]
    checked = report["counts"]["pass"]
    own_us = spent.cpu * 1e6 - float(np.nansum(np.concatenate(calls_us), dtype=float))
    return Rate(checked / spent.cpu, own_us / checked, spent.wall)


def harness_rate(bench: Bench) -> float:
    """Of the faster of its two tests."""
    output = timed([sys.executable, bench.shared / "peers/harness.py"], cores=1).stdout
    return max(map(float, re.findall(r"(\d+) cases per CPU second", output)))


def measure(bench: Bench) -> Iterator[Measure]:
    rate(bench, "--op relu", 4)  # compiles the simulator if it is not cached
    # A shared machine's speed wanders by half within a minute, so each side gets its best of several turns.
    turns = [(harness_rate(bench), rate(bench, AS_THE_HARNESS, CASES).per_cpu_second) for _ in range(TURNS)]
    theirs, ours = map(max, zip(*turns, strict=True))
    yield Measure("sigmoid on onnxruntime against the pytest harness", ours / theirs, 10, "times", True)
    yield Measure("the pytest harness", theirs, None, "cases per CPU second")
    yield Measure("sigmoid on onnxruntime", ours, None, "cases per CPU second")
    adapter = bench.folder / "adapter.py"
    adapter.write_text(ADAPTER)
    for name, library in (("an adapter file", adapter), ("opsnn", "opsnn")):
        found = rate(bench, f"{SIGMOID} --lib {library}", CASES)
        yield Measure(f"the farm's share of sigmoid on {name}", found.own_us, 250, "µs a case")
        yield Measure(f"sigmoid on {name}", found.per_cpu_second, None, "cases per CPU second")
    one, two = (rate(bench, ON_OPSNN, CASES // 8, cores) for cores in (1, 2))
    yield Measure("twelve operators on opsnn", one.per_cpu_second, None, "cases per CPU second")
    yield Measure("two cores against one", one.wall / two.wall, 1.8, "times", True)
