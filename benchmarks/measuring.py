"""What the benchmarks share: a figure beside its target, and ways to time a call, a command or a server."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

CORE = "sigmoid,relu,silu,gelu,add,mul,softmax,sum,amax,layer_norm,rms_norm,matmul"


class Measure(NamedTuple):
    what: str
    value: float
    target: float | None  # None for a figure that is only recorded
    unit: str
    at_least: bool = False

    @property
    def ratio(self) -> float:
        """Above 1 is a miss, whichever way the target points."""
        if self.target is None:
            return 0.0
        return self.target / self.value if self.at_least else self.value / self.target

    def __str__(self) -> str:
        figure = f"{self.what}: {self.value:,.{2 if self.value < 100 else 0}f} {self.unit}"
        if self.target is None:
            return f"{'':6}  {figure}"
        return f"{self.ratio:6.2f}  {figure} (at {'least' if self.at_least else 'most'} {self.target:.3g})"


class Spent(NamedTuple):
    stdout: str
    stderr: str
    cpu: float  # without any process that outlives the command, as the hosts of `farm mutate` do
    wall: float
    peak_mb: float  # of its largest process


@dataclass(frozen=True)
class Bench:
    """What each part's `measure` is given."""

    folder: Path  # its own, and thrown away afterwards
    seed: int
    shared: Path  # third-party data and peer benchmarks
    by_cpu: bool = False

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.folder))

    def waited(self, spent: Spent) -> float:
        return spent.cpu if self.by_cpu else spent.wall


def on_cores(count: int) -> Callable[[], None]:
    """For `preexec_fn`."""
    return partial(os.sched_setaffinity, 0, sorted(os.sched_getaffinity(0))[-count:])


def timed(command: Iterable[object], *, cores: int | None = None, **environment: object) -> Spent:
    """Run a command, if need be pinned to so many cores. Exit status 1, for findings, is no failure."""
    words, start = [str(word) for word in command], time.perf_counter()
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        process = subprocess.Popen(
            words,
            stdout=out,
            stderr=err,
            env=os.environ | {name: str(value) for name, value in environment.items()},
            preexec_fn=on_cores(cores) if cores else None,
        )
        _, status, used = os.wait4(process.pid, 0)
        wall, process.returncode = time.perf_counter() - start, os.waitstatus_to_exitcode(status)
        out.seek(0)
        err.seek(0)
        spent = Spent(out.read(), err.read(), used.ru_utime + used.ru_stime, wall, used.ru_maxrss / 1000)
    if process.returncode not in (0, 1) or "Traceback (most recent call last)" in spent.stderr:
        raise RuntimeError(
            f"{' '.join(words)} ended with {process.returncode}:\n{spent.stdout}{spent.stderr}"
        )
    return spent


def store_in(home: Path) -> dict[str, str]:
    """The environment that keeps a command away from the user's own store."""
    return {"NPU_FARM_HOME": str(home), "NPU_FARM_DATABASE_URL": ""}


def farm_command(*arguments: object) -> list[str]:
    return [sys.executable, "-m", "farm", *map(str, arguments)]


def farm(home: Path, *arguments: object, cores: int | None = None, **environment: object) -> Spent:
    return timed(farm_command(*arguments), cores=cores, **store_in(home) | environment)


def least_seconds(function: Callable[..., object], *arguments: object, repeats: int = 5) -> float:
    """CPU seconds of the quickest of several calls."""

    def once() -> float:
        start = time.process_time()
        function(*arguments)
        return time.process_time() - start

    return min(once() for _ in range(repeats))


def cpu_seconds(pid: int | str) -> float:
    """Of a process and all its descendants, living or waited for. Linux only."""
    try:
        ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]
        children = " ".join(path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children"))
    except (FileNotFoundError, ProcessLookupError):
        return 0
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK") + sum(map(cpu_seconds, children.split()))
