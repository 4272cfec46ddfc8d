"""A user's plain goldens beside the farm's specs of the same operators: CPU time for the same cases."""

from collections.abc import Iterator

from benchmarks.measuring import Bench, Measure, farm

# What the measured bound may add. It runs a golden several times, with inputs and results a little changed.
MOST_TIMES = 3
GOLDENS = """
import numpy as np
from cases import golden

@golden
def sigmoid(x):
    return 1 / (1 + np.exp(-x))

@golden
def mul(x, y):
    return x * y

@golden
def softmax(x, dim):
    if not x.size:
        return x
    shifted = np.exp(x - x.max(dim if x.ndim else None, keepdims=True))
    return shifted / shifted.sum(dim if x.ndim else None, keepdims=True)

@golden
def matmul(a, b):
    return a @ b
"""


def measure(bench: Bench) -> Iterator[Measure]:
    home, spec = bench.new_folder(), bench.folder / "goldens.py"
    spec.write_text(GOLDENS)
    farm(home, "run", "--op", "relu", "--cases", 4)  # compiles the simulator
    for op in ("sigmoid", "mul", "softmax", "matmul"):
        run = "run", "--op", op, "--dtype", "float16,float32", "--seed", bench.seed, "--jobs", 1
        ours, theirs = (farm(home, *run, *more, cores=1).cpu for more in ((), ("--spec", spec)))
        yield Measure(
            f"a run of {op} with a golden, against its spec", theirs / ours, MOST_TIMES, "times as long"
        )
