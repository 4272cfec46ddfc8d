"""How many generated graphs a CPU second makes, runs and judges, without shrinking those that fail.

python -m benchmarks.graphs LIB [CASES]
"""

import json
import os
import sys
from collections import Counter

import cases
from benchmarks.measuring import Measure, farm
from farm.checking.checks import check
from farm.host.host import Host
from farm.libraries.installing import install
from farm.libraries.naming import snapshot_of
from farm.results.statuses import checked
from farm.settings import Settings


def measure(bench):
    """The bundled suite through `farm run`, with start-up and the study of any findings."""
    for lib in ("opsnn", "onnxruntime"):
        options = "--lib", lib, "--cases", 60, "--seed", bench.seed, "--jobs", 1, "--json"
        spent = farm(bench.new_folder(), "run", "graphs", *options, cores=1)
        rate = checked(json.loads(spent.stdout)["counts"]) / spent.cpu
        yield Measure(f"the suite graphs on {lib}", rate, None, "checked graphs per CPU second")


def main(lib, count="600"):
    settings, counts = Settings(), Counter()
    with Host(install(snapshot_of(lib, settings), settings), {}, settings) as host:
        for op in (name for name, spec in cases.specs().items() if spec.lists_nodes):
            generated = cases.Generation(op, count=int(count)).cases()
            counts.update(str(result.status) for _, [result] in check(generated, [host]))
    seconds = sum(os.times()[:4])
    done = checked(counts)
    print(f"{dict(counts)}: {done:,} checked in {seconds:.1f} CPU s, {done / seconds:.0f} a second")


if __name__ == "__main__":
    main(*sys.argv[1:])
