"""Cases per CPU second through `farm run` on one core, with start-up, host and storage included.

python benchmarks/throughput.py [--harness PATH/harness.py]
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CORE = "sigmoid,relu,silu,gelu,add,mul,softmax,sum,amax,layer_norm,rms_norm,matmul"
SIGMOID = "--op sigmoid --dtype float32 --max-elements 4096"
HARNESS_RULE = "--rule allclose:rtol=1e-5,atol=1e-6"
ADAPTER = """
import numpy as np
np.seterr(all="ignore")
def run(op, inputs, attrs):
    return [np.asarray(1 / (1 + np.exp(-inputs[0])))]
"""
# Only dtypes that the chip has, so that no case is a cheap refusal.
ON_OPSNN = f"--op {CORE} --dtype float16,bfloat16,float32 --max-elements 4096"


def timed(command, cores, **environment):
    """Its output, CPU seconds and wall seconds."""
    before, start = os.times(), time.perf_counter()
    done = subprocess.run(
        command,
        capture_output=True,
        text=True,
        env=os.environ | environment,
        preexec_fn=lambda: os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-cores:]),
    )
    after = os.times()
    if done.returncode not in (0, 1):
        sys.exit(done.stdout + done.stderr)
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return done.stdout, cpu, time.perf_counter() - start


def farm_run(folder, title, arguments, jobs=1):
    command = [sys.executable, "-m", "farm", "run", "--json", "--jobs", str(jobs), *arguments.split()]
    with tempfile.TemporaryDirectory(dir=folder) as home:
        output, cpu, wall = timed(command, jobs, NPU_FARM_HOME=home)
    counts = json.loads(output)["counts"]
    total = sum(counts.values())
    if title:
        print(f"{title}: {total / cpu:,.0f} cases per CPU second, {cpu / total * 1e6:.0f} µs each; {counts}")
    return total / cpu, wall


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--harness", type=Path, help="a pytest harness that prints its cases per CPU second")
    parser.add_argument("--cases", type=int, default=48_000)
    parser.add_argument("--seed", type=int, default=int(time.time()))
    options = parser.parse_args()
    many, each = (f"--seed {options.seed} --cases {options.cases // n}" for n in (1, 12))
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "adapter.py").write_text(ADAPTER)
        farm_run(folder, "", "--op relu --cases 4")  # compiles the simulator if it is not cached
        _, one_core = farm_run(folder, "opsnn, twelve operators", f"{ON_OPSNN} {each}")
        _, two_cores = farm_run(folder, "", f"{ON_OPSNN} {each}", jobs=2)
        print(f"two cores against one: {one_core / two_cores:.2f}x")
        farm_run(folder, "opsnn, sigmoid", f"{SIGMOID} {many}")
        farm_run(folder, "an adapter file, sigmoid", f"{SIGMOID} {many} --lib {folder}/adapter.py")
        on_onnxruntime = f"{SIGMOID} {many} --lib onnxruntime --mode dynamic {HARNESS_RULE}"
        ours, _ = farm_run(folder, "onnxruntime, sigmoid", on_onnxruntime)
    if options.harness:
        output, _, _ = timed([sys.executable, options.harness], 1)
        theirs = max(map(float, re.findall(r"(\d+) cases per CPU second", output)))
        print(f"the pytest harness: {theirs:,.0f} cases per CPU second; the farm is {ours / theirs:.1f}x")


if __name__ == "__main__":
    main()
