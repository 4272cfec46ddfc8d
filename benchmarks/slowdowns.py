"""How often `farm run --baseline` finds a 10% wall-clock slowdown, and how often it raises a false alarm.

python -m benchmarks.slowdowns [--slower RUNS] [--same RUNS]
"""

import argparse
import json
import tempfile
from pathlib import Path

from benchmarks.measuring import farm

ADAPTER = """
import time
import numpy as np
np.seterr(all="ignore")
FORMULAS = {{
    "relu": lambda x: np.maximum(x, 0),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "silu": lambda x: x / (1 + np.exp(-x)),
}}
def run(op, inputs, attrs):
    start = time.perf_counter()
    y = np.asarray(FORMULAS[op](inputs[0].astype(np.float64))).astype(inputs[0].dtype)
    until = start + (time.perf_counter() - start) * ({factor} if op == "sigmoid" else 1)
    while time.perf_counter() < until:
        pass
    return [y]
"""


def slower_operators(folder, library, seed):
    arguments = f"--op relu,sigmoid,silu --dtype float32 --cases 60 --seed {seed} --jobs 1 --json".split()
    versions = ["--lib", Path(folder, library), "--baseline", Path(folder, "old.py")]
    report = json.loads(farm(Path(folder), "run", *arguments, *versions).stdout)
    return [one["op"] for one in report["findings"] if one["kind"] == "slower"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--slower", type=int, default=20)
    parser.add_argument("--same", type=int, default=100)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        # Two versions with the same content are not timed at all, so each file gets a comment of its own.
        for name, factor in (("old.py", 1.0), ("same.py", 1.0), ("new.py", 1.1)):
            Path(folder, name).write_text(f"# {name}{ADAPTER.format(factor=factor)}")
        found = sum(slower_operators(folder, "new.py", seed) == ["sigmoid"] for seed in range(options.slower))
        print(f"10% slower: found, and nothing else, in {found} of {options.slower} runs")
        alarms = sum(bool(slower_operators(folder, "same.py", seed)) for seed in range(options.same))
        print(f"equally fast: an alarm in {alarms} of {options.same} runs")


if __name__ == "__main__":
    main()
