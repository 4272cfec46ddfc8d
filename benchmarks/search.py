"""Does `--search` find larger errors than sampling does in the same time?

    python -m benchmarks.search --seconds 2 --seeds 3

The score is the largest error as a share of its bound. Beside opsnn's float32 kernels there are libraries
with a weak spot, whose error rises smoothly toward it and passes the bound only very near it.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from statistics import median
from typing import Any

import numpy as np

import cases
import opsnn
from cases import Case, Generation

Library = Callable[[str, list[Any], dict[str, Any]], list[Any]]


def weak(nearness: Callable[[Any], Any], op: str, inputs: list[Any], _: dict[str, Any]) -> list[Any]:
    """A sigmoid whose error is 5e-6 of its value where `nearness` is 1."""
    x = inputs[0].astype(np.float64)
    with np.errstate(all="ignore"):
        return [np.array((1 + 5e-6 * np.nan_to_num(nearness(x))) / (1 + np.exp(-x)), np.float32)]


def row(x: Any) -> int:
    return int(x.shape[-1]) if x.ndim else 1


WEAK_SPOTS = {
    "weak at one value": lambda x: 1 / (1 + 3000 * abs(x - 9.371) ** 0.5),
    "weak at one length": lambda x: 1 / (1 + abs(row(x) - 777) / 3),
    "weak at one mean": lambda x: 1 / (1 + 30 * abs(x - 2.2).mean()) if x.size > 99 else 0,
}
LIBRARIES: list[tuple[str, str, Library]] = [
    *((name, "sigmoid", partial(weak, nearness)) for name, nearness in WEAK_SPOTS.items()),
    *(("opsnn", op, opsnn.run) for op in ("gelu", "softmax", "layer_norm", "sum", "matmul", "tanh")),
]


def share(library: Library, case: Case) -> float:
    inputs = cases.make_inputs(case)
    try:
        return cases.expect(case, inputs).judge(library(case.op, inputs, case.attrs)).error_ratio
    except NotImplementedError:
        return 0


def sampled(generation: Generation, score: Callable[[Case], float], seconds: float) -> float:
    deadline, best = time.monotonic() + seconds, 0.0
    for case in generation.cases(0, 10**9):
        best = max(best, score(case))
        if time.monotonic() > deadline:
            break
    return best


def searched(generation: Generation, score: Callable[[Case], float], seconds: float) -> float:
    return max(cases.search(generation, score, seconds).values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=2)
    parser.add_argument("--seeds", type=int, default=3)
    given = parser.parse_args()
    print(f"{'median of the largest error':32} sampling  search")
    for name, op, library in LIBRARIES:
        generations = [Generation(op, seed, dtypes=("float32",)) for seed in range(given.seeds)]
        score = partial(share, library)
        sampled(generations[0], score, 0.1)  # compiled code is loaded before the clock starts
        found = [[way(one, score, given.seconds) for way in (sampled, searched)] for one in generations]
        print(
            f"{f'{op}, {name}':32}", *(f"{median(one):8.3f}" for one in zip(*found, strict=True)), flush=True
        )


if __name__ == "__main__":
    main()
