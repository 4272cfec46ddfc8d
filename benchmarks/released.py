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


def ms_for_each_pass(bench: Bench, tree: Path, files: list[Path]) -> float:
    command = sys.executable, "-P", "-m", "farm", "run", "--jobs", 1, "--json"
    environment = store_in(bench.new_folder()) | {"PYTHONPATH": tree}
    timed([*command, "--op", "relu", "--cases", 4], **environment)  # compiles the simulator
    spent = timed([*command, *files, "--max-elements", 100_000], cores=1, **environment)
    return 1000 * spent.cpu / int(json.loads(spent.stdout)["counts"]["pass"])


def measure(bench: Bench) -> Iterator[Measure]:
    archive = subprocess.run(["git", "-C", ROOT, "archive", RELEASE], capture_output=True, check=True).stdout
    with tarfile.open(fileobj=io.BytesIO(archive)) as packed:
        packed.extractall(release := bench.new_folder(), filter="data")
    every = sorted((bench.shared / "data" / "ops-nn-cases").glob("*/**/*.[cj]s*"))
    files = random.Random(bench.seed).sample(every, FILES)
    before, now = (ms_for_each_pass(bench, tree, files) for tree in (release, ROOT))
    yield Measure(
        f"{FILES} of ops-nn's files on opsnn, against the release", now / before, 0.5, "times as long"
    )
    yield Measure(f"{FILES} of ops-nn's files on opsnn", now, None, "CPU ms for each passing case")
