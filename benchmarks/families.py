"""Each operator family in `opsnn`, with sanitizers and cycles on: a million elements, and small cases."""

import time
from collections import defaultdict
from contextlib import suppress
from functools import partial

import numpy as np

import cases
import opsnn
from benchmarks import plain_numpy
from benchmarks.measuring import Measure, least_seconds
from farm.host.process_setup import collect_seldom, keep_freed_memory
from farm.host.wire import flattened

FLOOR_MS = 8  # a large call may take this long, or so many times numpy's time if that is more
TIMES_NUMPY = defaultdict(lambda: 10, convolution=30, pooling=30, indexing=30)
SMALL_CALL_US = 1000
SMALL_ELEMENTS, SMALL_CASES = 4096, 300  # in each family


def _described(x):
    return cases.Tensor(x.dtype.name, x.shape) if isinstance(x, np.ndarray) else tuple(map(_described, x))


def as_call(op, inputs, attrs):
    """A function that runs it. A graph is prepared at each call, as a case of it is."""
    if not (graph := cases.specs()[op].graph):
        return partial(opsnn.run, op, inputs, attrs)
    case, inputs = cases.Case(op, tuple(map(_described, inputs)), attrs), flattened(inputs)
    described = graph.to_json(case.inputs, attrs)
    count = len(described["inputs"])
    described["constants"] = dict(zip(described["constants"], inputs[count:], strict=True))
    signature = [(x.dtype.name, x.shape) for x in inputs[:count]]
    return lambda: opsnn.prepare_graph(described, signature)(inputs[:count])


def large(seed):
    for op, inputs, attrs, plain in plain_numpy.calls(np.random.default_rng(seed)):
        ours, theirs = 1e3 * least_seconds(as_call(op, inputs, attrs)), 1e3 * least_seconds(plain, *inputs)
        allowance = max(FLOOR_MS, TIMES_NUMPY[cases.specs()[op].family] * theirs)
        shape = list(max((np.shape(x[0] if isinstance(x, list) else x) for x in inputs), key=len))
        yield Measure(f"{op} {shape}{' with indices' * ('return_indices' in attrs)}", ours, allowance, "ms")


def small(seed):
    """Each call is timed once, since a run seldom has the same shape twice. Refusals are left out."""
    families = defaultdict(list)
    for op, spec in cases.specs().items():
        families[spec.family].append(op)
    for family, ops in families.items():
        seconds = []
        for op in ops:
            count = SMALL_CASES // len(ops) + 1
            generated = cases.Generation(op, seed=seed, count=count, max_elements=SMALL_ELEMENTS).cases()
            own = []
            for case in generated:
                call = as_call(op, cases.make_inputs(case), case.attrs)
                with suppress(NotImplementedError):
                    start = time.process_time()
                    call()
                    own.append(time.process_time() - start)
            seconds += own[1:]  # the first imports the operator
        yield Measure(f"a small call of the {family} family", 1e6 * np.mean(seconds), SMALL_CALL_US, "µs")


def measure(bench):
    keep_freed_memory()  # as in a host
    collect_seldom()
    yield from large(bench.seed)
    yield from small(bench.seed)
