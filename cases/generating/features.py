"""The features of an operator's own that a case has, such as `weight: NaN` or `dim: negative`.

They are read from its description. Each is a subject and a state, with a colon between them.
"""

import math
from collections.abc import Iterator
from typing import Any

from cases.case import Case
from cases.catalogue import specs
from cases.cells.layouts import layout_class
from cases.cells.sizes import GIANT, HIGH_RANK, MEDIUM
from cases.defining.signature import Parameter
from cases.generating.goals import INDEX_DTYPES, MANY_REPEATS, all_broadcast, members
from cases.tensor import Tensor

WHOLE_CALL = "the call"
_SPECIAL_NAMES = {"nan": "NaN", "inf": "+Inf", "-inf": "-Inf"}


def _of_tensor(tensor: Tensor) -> Iterator[str]:
    if (layout := layout_class(tensor)) != "dense":
        yield layout
    if not tensor.size:
        yield "empty"
        return
    if max(tensor.shape, default=0) >= MEDIUM:
        yield "long axis"
    stated = tensor.values or (*tensor.include[: tensor.size], tensor.constant or 0)
    yield from {_SPECIAL_NAMES[repr(value)] for value in stated if not math.isfinite(value)}
    if tensor.dtype in INDEX_DTYPES and tensor.size >= MANY_REPEATS and tensor.range == (0, 0):
        yield "one index thousands of times"


def _of_attribute(attr: Parameter, value: Any) -> Iterator[str]:
    if attr.choices:
        yield str(value)
    elif not attr.required:
        yield "the default" if value == attr.default else "not the default"
    if any(type(n) in (int, float) and n < 0 for n in (value if isinstance(value, list) else [value])):
        yield "negative"


def _of_call(case: Case) -> Iterator[str]:
    if (rank := max((tensor.ndim for tensor in case.tensors), default=0)) >= HIGH_RANK:
        yield f"rank {rank}"
    if case.elements > GIANT:
        yield "above 2²² elements"
    if specs()[case.op].pointwise and all_broadcast(case):
        yield "all inputs broadcast"


def features_of(case: Case) -> set[str]:
    """None for a call that is not legal, or that no spec describes."""
    if case.invalid or case.listed_outputs or case.inferred[1] or (spec := specs()[case.op]).lists_nodes:
        return set()
    found = {f"{WHOLE_CALL}: {state}" for state in _of_call(case)}
    for position, parameter in enumerate(spec.inputs):
        tensors = members(case, position)
        states = [state for tensor in tensors for state in _of_tensor(tensor)]
        states += ["given" if tensors else "absent"] * parameter.is_optional
        found.update(f"{parameter.name}: {state}" for state in states)
    for name, attr in spec.attrs.items():
        found.update(f"{name}: {state}" for state in _of_attribute(attr, case.attrs.get(name, attr.default)))
    return found
