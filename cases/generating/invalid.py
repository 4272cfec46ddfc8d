"""Calls that a library must refuse: a legal call with one thing broken that its spec requires."""

import re
from collections.abc import Iterator
from dataclasses import replace
from random import Random
from typing import Any

from cases.case import Case
from cases.catalogue import specs
from cases.errors import InvalidCallError, NotCoveredError
from cases.generating.simpler import AXIS_ATTRS, each_tensor
from cases.tensor import Tensor


def refusal(case: Case) -> str | None:
    """Which stated condition the call breaks, without its numbers; None if it breaks none."""
    try:
        specs()[case.op].check(case.inputs, case.attrs)
    except InvalidCallError as error:
        # One with a cause is only a call that the spec cannot read, which a library may well accept.
        return None if error.__cause__ else re.sub(r"\[.*?\]|-?\d+", "#", str(error))
    except NotCoveredError:
        pass
    return None


def _broken_values(value: Any, beyond: list[int]) -> list[Any]:
    """`beyond` are the axes just out of range, if the value names axes."""
    if isinstance(value, list) and value:
        changed = [[*value[:-1], broken] for broken in _broken_values(value[-1], beyond)]
        return [*changed, [*value, value[0]]]
    if type(value) is int:
        return beyond or [0, -1, value + 1, 1_000_003]
    return [-abs(value) - 1] if isinstance(value, float) else []


def _broken_attrs(case: Case) -> Iterator[Case]:
    rank = max([1, *(tensor.ndim for tensor in case.tensors)])
    for name, attr in specs()[case.op].attrs.items():
        beyond = [rank, -rank - 1, rank + 1] if name in AXIS_ATTRS else []
        words = ["unknown"] if attr.choices and isinstance(attr.choices[0], str) else []
        for value in words or _broken_values(case.attrs.get(name), beyond):
            yield replace(case, attrs={**case.attrs, name: value})


def _broken_inputs(case: Case) -> Iterator[Case]:
    for position, tensor in enumerate(case.tensors[:8]):
        shape = tensor.shape
        shapes = [(*shape[:axis], shape[axis] + 1, *shape[axis + 1 :]) for axis in range(tensor.ndim)]
        for broken in shapes if tensor.values is None else ():

            def change(at: int, other: Tensor) -> Tensor:
                return other.resized(broken) if at == position else other  # noqa: B023

            yield each_tensor(case, change)
    for at, item in enumerate(case.inputs):
        if isinstance(item, tuple) and len(item) > 1:
            yield replace(case, inputs=(*case.inputs[:at], item[:-1], *case.inputs[at + 1 :]))


def broken(case: Case, rng: Random, most: int) -> Case | None:
    """An invalid neighbour of a legal case, if it has one. Every broken condition is as likely."""
    if not all(tensor.size for tensor in case.tensors):
        return None  # sound libraries return early on empty tensors, before their other checks
    alone = each_tensor(replace(case, before=(), invalid=True), lambda _, t: replace(t, dynamic=None))
    by_condition: dict[str, list[Case]] = {}
    for candidate in (*_broken_attrs(alone), *_broken_inputs(alone)):
        if (condition := refusal(candidate)) and candidate.elements <= most:
            by_condition.setdefault(condition, []).append(candidate)
    if not by_condition:
        return None
    group = list(by_condition.values())[int(rng.random() * len(by_condition))]
    return group[int(rng.random() * len(group))]
