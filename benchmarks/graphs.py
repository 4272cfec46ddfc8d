"""How many generated graphs a CPU second makes, runs and judges, without shrinking those that fail.

python -m benchmarks.graphs LIB [CASES]
"""

import os
import sys
from collections import Counter

import cases
from farm.checking.checks import check
from farm.host.host import Host
from farm.libraries.installing import install
from farm.libraries.naming import snapshot_of
from farm.results.statuses import UNCHECKED
from farm.settings import Settings


def main(lib, count="600"):
    settings, counts = Settings(), Counter()
    with Host(install(snapshot_of(lib, settings), settings), {}, settings) as host:
        for op in (name for name, spec in cases.specs().items() if spec.lists_nodes):
            generated = cases.Generation(op, count=int(count)).cases()
            counts.update(str(result.status) for _, [result] in check(generated, [host]))
    seconds = sum(os.times()[:4])
    checked = counts.total() - sum(counts[status] for status in UNCHECKED)
    print(f"{dict(counts)}: {checked:,} checked in {seconds:.1f} CPU s, {checked / seconds:.0f} a second")


if __name__ == "__main__":
    main(*sys.argv[1:])
