"""All operators on libraries that crash, hang or are wrong: the wait for the first finding, and the end."""

import os
import subprocess
import time
from collections.abc import Iterator

from benchmarks.measuring import Bench, Measure, farm_command, on_cores, store_in

FIRST_SECONDS = 30
# The seconds that each library's whole run may take.
LIBRARIES = {"crash": 180, "all_wrong": 180, "hang": 900, "slow_and_wrong": 900}


def measure(bench: Bench) -> Iterator[Measure]:
    """Always by the clock, since two of the libraries sleep."""
    for name, most_seconds in LIBRARIES.items():
        library = bench.shared / "failing" / "libraries" / f"{name}.py"
        command = farm_command("run", "--lib", library, "--seed", bench.seed)
        environment = os.environ | store_in(bench.new_folder())
        start = time.monotonic()
        with subprocess.Popen(
            command,
            env=environment,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            preexec_fn=on_cores(2),
        ) as run:
            found_after = [time.monotonic() - start for line in run.stderr or () if b": found " in line]
        if run.returncode != 1 or not found_after:
            raise RuntimeError(
                f"{name}.py ended with {run.returncode}, and showed {len(found_after)} findings"
            )
        yield Measure(f"{name}.py: the first finding", found_after[0], FIRST_SECONDS, "s")
        yield Measure(f"{name}.py: the end", time.monotonic() - start, most_seconds, "s")
