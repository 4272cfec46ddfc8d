"""The farm's side of a large case: its inputs, the reference, the bound and the verdict.

For some operators alone: python -m benchmarks.judging mish softmax 'conv*'
"""

import random
import statistics
import sys
import tracemalloc
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

import cases
from benchmarks.measuring import Bench, Measure, least_seconds
from cases import Case, Expectation, Generation, Tensor
from cases.dtypes import Array
from farm.host.process_setup import keep_freed_memory

MEDIAN_NANOSECONDS, MOST_NANOSECONDS, MOST_MEMORY = 8, 30, 4
PLAIN = {"modes": ("static",), "shapes": ("ragged",), "values": ("ordinary",), "layouts": ("dense",)}
LEAST_ELEMENTS, DRAWS = 500_000, 60


def long_case(op: str, dtype: str, seed: int) -> Case | None:
    """A generated case of ordinary values with every tensor made long, if that is still legal."""
    size = random.Random(seed).randrange(1_000_000, 2_000_000)
    for case in Generation(op, seed, 1, (dtype,), **PLAIN).cases():
        if all(item is None or isinstance(item, Tensor) for item in case.inputs):
            large = replace(case, inputs=tuple(item and item.resized((size,)) for item in case.inputs))
            return None if large.inferred[1] else large
    return None


def largest_case(op: str, dtypes: tuple[str, ...] | None, seed: int) -> Case | None:
    """The largest of some generated cases, with whatever shapes, values and layouts it has."""
    drawn = Generation(op, seed, DRAWS, dtypes, modes=("static",), shapes=("large",)).cases()
    return max(
        (case for case in drawn if case.elements >= LEAST_ELEMENTS), key=lambda c: c.elements, default=None
    )


@np.errstate(all="ignore")
def _ideal(expectation: Expectation) -> list[Array]:
    return [one.value.astype(one.dtype).reshape(one.shape) for one in expectation.expected]


def _judge(expectation: Expectation, outputs: Sequence[Array]) -> None:
    verdict = expectation.judge(outputs)
    if verdict.status not in ("pass", "skipped"):
        raise RuntimeError(f"{expectation.case.describe()} fails its own reference: {verdict}")


def nanoseconds(case: Case) -> float:
    """For each element of its largest tensor."""
    outputs = _ideal(cases.expect(case, cases.make_inputs(case)))
    seconds = least_seconds(lambda: _judge(cases.expect(case, cases.make_inputs(case)), outputs), repeats=2)
    return seconds / case.elements * 1e9


def memory(case: Case) -> float:
    """The peak over the size of its inputs and outputs. The outputs themselves are the library's."""
    tracemalloc.start()
    inputs = cases.make_inputs(case)
    expectation = cases.expect(case, inputs)
    before = tracemalloc.get_traced_memory()[1]
    outputs = _ideal(expectation)
    tracemalloc.reset_peak()
    _judge(expectation, outputs)
    returned = sum(array.nbytes for array in outputs)
    peak = max(before, tracemalloc.get_traced_memory()[1] - returned)
    tracemalloc.stop()
    return peak / (returned + sum(x.size * np.dtype(x.dtype).itemsize for x in case.tensors))


def _times(ops: Sequence[str], seed: int) -> Iterator[Measure]:
    of_any_kind = []
    for op in ops:
        if made := list(filter(None, (long_case(op, dtype, seed) for dtype in ("float16", "float32")))):
            yield Measure(
                f"judging a large {op}", max(map(nanoseconds, made)), MOST_NANOSECONDS, "ns an element"
            )
        if case := largest_case(op, None, seed):
            of_any_kind.append((nanoseconds(case), case.describe()))
    if of_any_kind:
        median, (most, dearest) = statistics.median(time for time, _ in of_any_kind), max(of_any_kind)
        yield Measure(
            "judging any dtype, values and layout: median", median, MEDIAN_NANOSECONDS, "ns an element"
        )
        yield Measure(
            f"judging the dearest of those, {dearest:.100}", most, MOST_NANOSECONDS, "ns an element"
        )


def _memories(ops: Sequence[str], seed: int) -> Iterator[Measure]:
    """In float16 where the operator has it: the narrower the tensors, the more a float64 array weighs."""
    made = [
        largest_case(op, ("float16",) if "float16" in cases.specs()[op].dtypes else None, seed) for op in ops
    ]
    for case in filter(None, made):
        yield Measure(f"memory for {case.describe():.100}", memory(case), MOST_MEMORY, "times the tensors")
    yield Measure("too small a case to measure its memory", made.count(None), None, "operators")


def measure_ops(ops: Sequence[str], seed: int) -> Iterator[Measure]:
    keep_freed_memory()  # as in a run
    yield from _times([op for op in ops if cases.specs()[op].pointwise], seed)
    yield from _memories(ops, seed)


def measure(bench: Bench) -> Iterator[Measure]:
    return measure_ops(cases.operators(), bench.seed)


if __name__ == "__main__":
    print(*measure_ops(cases.select_ops(sys.argv[1:] or ["*"]), random.randrange(1 << 30)), sep="\n")
