"""Peak memory and storage of `farm run`, at one size and at ten times that.

python -m benchmarks.large_run --cases 100000
"""

import argparse
import json
import os
import subprocess
import tempfile
from pathlib import Path

from benchmarks.measuring import farm_command, store_in


def show_peaks(ops, cases):
    options = "--op", ",".join(ops), "--cases", cases // len(ops), "--max-elements", 256, "--jobs", 1
    with tempfile.TemporaryDirectory() as home:
        process = subprocess.Popen(
            farm_command("run", *options, "--json"),
            env=os.environ | store_in(Path(home)),
            stdout=subprocess.PIPE,
        )
        counts = json.load(process.stdout)["counts"]
        usage = os.wait4(process.pid, 0)[2]
        stored = sum(path.stat().st_size for path in Path(home).glob("farm.db*"))
    print(
        f"{counts}: largest process {usage.ru_maxrss / 1024:.0f} MB, "
        f"{stored / counts['pass']:.0f} bytes stored a passing case, "
        f"{usage.ru_utime + usage.ru_stime:.0f} CPU s",
        flush=True,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--cases", type=int, default=100_000, help="in the smaller run")
    parser.add_argument("--op", default="relu", help="one operator alone is the worst case for memory")
    given = parser.parse_args()
    for size in (given.cases, 10 * given.cases):
        show_peaks(given.op.split(","), size)
