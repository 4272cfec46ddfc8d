"""Times every command, page and operator family on inputs from a fresh seed, and lists the worst first.

    python -m benchmarks
    python -m benchmarks families waits --seed 7

Each line starts with the figure over its target, so above 1 is a miss. Exits 1 if there is one, and 3 if a
part could not be measured.
"""

import argparse
import importlib
import random
import sys
import tempfile
import time
import traceback
from pathlib import Path

from benchmarks.measuring import Bench, Measure

# Modules here that have `measure(bench)`, which yields each Measure.
PARTS = (
    *("waits", "commands", "throughput", "released", "judging", "families", "suites", "builds", "ascendc"),
    *("own_references", "graphs", "dashboard", "broken"),
)


def _part(name: str) -> str:
    if name not in PARTS:
        raise argparse.ArgumentTypeError(f"there is no part {name!r}; choose from {', '.join(PARTS)}")
    return name


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", type=_part, help=f"default: {' '.join(PARTS)}")
    parser.add_argument("--seed", type=int, default=random.randrange(1 << 30))
    parser.add_argument("--shared", type=Path, default=Path("../shared"), help="third-party data and peers")
    parser.add_argument("--cpu", action="store_true", help="on a busy machine: count CPU time, not the clock")
    given = parser.parse_args()
    measures: list[Measure] = []
    unfinished, start = [], time.monotonic()
    for name in given.parts or PARTS:
        print(f"{name}, from second {time.monotonic() - start:.0f}", file=sys.stderr)
        with tempfile.TemporaryDirectory() as folder:
            bench = Bench(Path(folder), given.seed, given.shared.resolve(), given.cpu)
            try:
                for measure in importlib.import_module(f"benchmarks.{name}").measure(bench):
                    print(measure, file=sys.stderr)
                    measures.append(measure)
            except Exception:  # the other parts still have something to say
                traceback.print_exc()
                unfinished.append(name)
    misses, targets = sum(one.ratio > 1 for one in measures), sum(one.target is not None for one in measures)
    print(f"\nSeed {given.seed}, {time.monotonic() - start:.0f} s: {misses} of {targets} targets missed.")
    if unfinished:
        print(f"NOT MEASURED to the end: {', '.join(unfinished)}")
    print(*sorted(measures, key=lambda one: -one.ratio), sep="\n")
    return 3 if unfinished else int(misses > 0)


if __name__ == "__main__":
    sys.exit(main())
