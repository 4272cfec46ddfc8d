"""Hold our references against a real library, on generated cases."""

from collections import Counter
from fnmatch import fnmatchcase

import numpy as np

import cases


def arrays_of(inputs):
    return [a for item in inputs if item is not None for a in (item if isinstance(item, list) else [item])]


def not_finite(case, inputs):
    return not all(np.isfinite(array).all() for array in arrays_of(inputs))


def empty(case, inputs):
    return not all(tensor.size for tensor in case.tensors)


def above(size):
    return lambda case, inputs: any((np.abs(array.astype(float)) > size).any() for array in arrays_of(inputs))


def in_dtype(*dtypes):
    return lambda case, inputs: case.inferred[0][0].dtype in dtypes


def outcomes(op, run, faults, **filters):
    """Count statuses, and list the failures that none of the library's own known faults accounts for."""
    known = [applies for ops, applies in faults if any(fnmatchcase(op, name) for name in ops.split())]
    counts, failures = Counter(), []
    for case in cases.Generation(op, seed=3, count=40, max_elements=600, extra_attrs=True, **filters).cases():
        inputs = cases.make_inputs(case)
        if any(applies(case, inputs) for applies in known):
            continue
        expectation = cases.expect(case, inputs)
        try:
            verdict = expectation.judge(run(case, inputs))
        except NotImplementedError:
            continue
        counts[verdict.status] += 1
        if verdict.status in ("wrong", "imprecise"):
            failures.append(f"{case.describe()}: {verdict.message}")
    return counts, failures
