"""ops-nn's cases of up to 100,000 elements on opsnn, beside the same run of the last release."""

import io
import json
import random
import subprocess
import sys
import tarfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measuring import Bench, Measure, store_in, timed

RELEASE = "2de8b7a"
ROOT = Path(__file__).parents[1]
FILES = 40


def run_in(bench: Bench, tree: Path, *arguments: object) -> tuple[float, list[str]]:
    """CPU ms for each passing case, and the operators that have any."""
    command = sys.executable, "-P", "-m", "farm", "run", "--jobs", 1, "--json"
    environment = store_in(bench.new_folder()) | {"PYTHONPATH": tree}
    timed([*command, "--op", "relu", "--cases", 4], **environment)  # compiles the simulator
    spent = timed([*command, *arguments, "--max-elements", 100_000], cores=1, **environment)
    passes = {op: counts.get("pass", 0) for op, counts in json.loads(spent.stdout)["operators"].items()}
    return 1000 * spent.cpu / sum(passes.values()), [op for op, count in passes.items() if count]


def measure(bench: Bench) -> Iterator[Measure]:
    archive = subprocess.run(["git", "-C", ROOT, "archive", RELEASE], capture_output=True, check=True).stdout
    with tarfile.open(fileobj=io.BytesIO(archive)) as packed:
        packed.extractall(release := bench.new_folder(), filter="data")
    every = sorted((bench.shared / "data" / "ops-nn-cases").glob("*/**/*.[cj]s*"))
    files = random.Random(bench.seed).sample(every, FILES)
    before, ops = run_in(bench, release, *files)
    what = f"{FILES} of ops-nn's files on opsnn"
    yield Measure(f"{what}, in the release", before, None, "CPU ms for each passing case")
    for which, options in (("the release's operators", ["--op", ",".join(ops)]), ("all operators", [])):
        now, _ = run_in(bench, ROOT, *files, *options)
        yield Measure(f"{what}, {which}", now / before, 0.5, "times as long for each passing case")
