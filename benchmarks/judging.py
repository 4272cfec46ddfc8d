"""The farm's side of a large element-wise case: its inputs, the reference, the bound and the verdict."""

import random
import tracemalloc
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

import cases
from benchmarks.measuring import Bench, Measure, least_seconds
from cases import Case, Generation, Tensor
from farm.host.process_setup import keep_freed_memory

PLAIN = {"modes": ("static",), "shapes": ("ragged",), "values": ("ordinary",), "layouts": ("dense",)}


def large_case(op: str, dtype: str, seed: int) -> Case | None:
    """A generated case with every tensor made long, if that is still legal."""
    size = random.Random(seed).randrange(1_000_000, 2_000_000)
    for case in Generation(op, seed, 1, (dtype,), **PLAIN).cases():
        if all(item is None or isinstance(item, Tensor) for item in case.inputs):
            large = replace(case, inputs=tuple(item and item.resized((size,)) for item in case.inputs))
            return None if large.inferred[1] else large
    return None


def costs(case: Case) -> tuple[float, float]:
    """Nanoseconds an element, and peak memory over that of the case's tensors."""
    inputs = cases.make_inputs(case)
    with np.errstate(all="ignore"):
        outputs = [one.value.astype(one.dtype) for one in cases.expect(case, inputs).targets]
    tensors = sum(array.nbytes for array in (*inputs, *outputs) if array is not None)

    def judge() -> None:
        assert cases.expect(case, cases.make_inputs(case)).judge(outputs).status in ("pass", "skipped")

    tracemalloc.start()
    judge()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return least_seconds(judge, repeats=2) / case.elements * 1e9, peak / tensors


def measure(bench: Bench) -> Iterator[Measure]:
    keep_freed_memory()  # as in a run
    most_memory = (0.0, "")
    for op in (op for op in cases.operators() if cases.specs()[op].pointwise):
        made = filter(None, (large_case(op, dtype, bench.seed) for dtype in ("float16", "float32")))
        if found := [costs(case) for case in made]:
            yield Measure(f"judging a large {op}", max(time for time, _ in found), 30, "ns an element")
            most_memory = max(most_memory, *((memory, op) for _, memory in found))
    yield Measure(f"judging's most memory, for {most_memory[1]}", most_memory[0], 6, "times the tensors")
