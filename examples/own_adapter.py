"""A library in plain numpy that has the operators of own_operator.py. Name this file with `--lib`."""

import numpy as np


def soft_cap(x, cap=30.0):
    return cap * np.tanh(x / cap)


def row_energy(x, weight):
    return (x * x * weight).sum(-1)


OPERATORS = {"soft_cap": soft_cap, "row_energy": row_energy}


def run(op, inputs, attrs):
    if op not in OPERATORS:
        raise NotImplementedError(f"no {op}")
    # Compute in float32 or wider, and round once: the default rule asks for that.
    working = np.promote_types(inputs[0].dtype, np.float32)
    result = OPERATORS[op](*(x.astype(working) for x in inputs), **attrs)
    return [np.asarray(result).astype(inputs[0].dtype)]
