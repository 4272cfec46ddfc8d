"""Candidates for a simpler case. They know no operator: the shrinker keeps those that the spec allows."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import combinations, count, cycle, islice
from typing import Any

import numpy as np

from cases.case import Case
from cases.cells.layouts import layout_class, view
from cases.dtypes import is_float
from cases.tensor import Inputs, Shape, Tensor, mapped

Candidates = Iterator[Case]
AXIS_ATTRS = ("dim", "dims", "axis", "axes", "dim0", "dim1", "start_dim", "end_dim")
# The fields of a tensor that says nothing of its values.
NO_VALUES: dict[str, Any] = dict.fromkeys(("range", "values", "normal", "constant", "fill", "saved")) | {
    "include": ()
}
_FEW = 32  # values that are worth simplifying one by one
_ROUND = (10, 100, 1000, 10**6)


def each_tensor(case: Case, change: Callable[[int, Tensor], Tensor]) -> Case:
    """Change the tensors of the case's own call, given their positions."""
    positions = count()
    return replace(case, inputs=mapped(case.inputs, lambda tensor: change(next(positions), tensor)))


def one_tensor(case: Case, position: int, **changes: Any) -> Case:
    return each_tensor(case, lambda at, tensor: replace(tensor, **changes) if at == position else tensor)


def _every_call(case: Case, change: Callable[[Inputs], Inputs]) -> Case:
    return replace(case, inputs=change(case.inputs), before=tuple(map(change, case.before)))


def _every_tensor(case: Case, **changes: Any) -> Case:
    return _every_call(case, lambda inputs: mapped(inputs, lambda tensor: replace(tensor, **changes)))


def modes(case: Case) -> Candidates:
    opened = _every_tensor(case, dynamic=None)
    yield replace(opened, mode="static", before=())
    yield replace(opened, before=())
    yield opened
    for at in range(len(case.before)):
        yield replace(case, before=case.before[:at] + case.before[at + 1 :])


def layouts(case: Case) -> Candidates:
    yield replace(case, into=None)
    yield _every_tensor(case, strides=None, offset=0)
    for at in range(len(case.tensors)):
        yield one_tensor(case, at, strides=None, offset=0)
        yield one_tensor(case, at, offset=0)


def _without_member(case: Case, length: int, part: slice) -> Case:
    """Cut the same members out of every list of that length, in the inputs and the attributes."""

    def cut(item: Any) -> Any:
        listed = isinstance(item, tuple | list) and len(item) == length
        return item[: part.start] + item[part.stop :] if listed else item

    shorter = _every_call(case, lambda inputs: tuple(map(cut, inputs)))
    return replace(shorter, attrs={name: cut(value) for name, value in case.attrs.items()})


def fewer_inputs(case: Case) -> Candidates:
    for at, item in reversed(list(enumerate(case.inputs))):
        if at == len(case.inputs) - 1:
            yield _every_call(case, lambda inputs: inputs[:-1])
        yield _every_call(case, lambda inputs: (*inputs[:at], None, *inputs[at + 1 :]))  # noqa: B023
        if isinstance(item, tuple) and (length := len(item)) > 1:
            halves = slice(length // 2, length), slice(0, length // 2)
            for part in (*halves, *(slice(member, member + 1) for member in range(length))):
                yield _without_member(case, length, part)
    for dtype in dict.fromkeys(tensor.dtype for tensor in case.tensors):
        if all(is_float(tensor.dtype) and tensor.values is None for tensor in case.tensors):
            yield _every_tensor(case, dtype=dtype)


def _plainer(value: Any) -> list[Any]:
    if isinstance(value, list):
        shorter = [value[:at] + value[at + 1 :] for at in range(len(value)) if len(value) > 1]
        changed = [
            [*value[:at], new, *value[at + 1 :]] for at, old in enumerate(value) for new in _plainer(old)
        ]
        return [*shorter, *changed]
    if isinstance(value, bool):
        return [False]
    if isinstance(value, int):
        return [0, 1, -1, 2, int(value / 2)]
    return [1.0, 2.0, float(round(value))] if isinstance(value, float) and math.isfinite(value) else []


def attributes(case: Case) -> Candidates:
    for name, value in case.attrs.items():
        yield replace(case, attrs={other: kept for other, kept in case.attrs.items() if other != name})
        single = value if name in AXIS_ATTRS and isinstance(value, list) else []
        for plainer in (*single, *_plainer(value)):
            yield replace(case, attrs={**case.attrs, name: plainer})


def in_shape(tensor: Tensor, shape: Shape, *, from_end: bool = False) -> Tensor:
    """The tensor in another shape, with what is left of its values and its kind of layout."""
    if shape == tensor.shape:
        return tensor
    values = tensor.values
    if values is not None and math.prod(shape) > tensor.size:
        values = tuple(islice(cycle(values or (0,)), math.prod(shape)))
    elif values is not None and math.prod(shape) != tensor.size:
        window = tuple(
            slice(old - new, old) if from_end else slice(new)
            for old, new in zip(tensor.shape, shape, strict=True)
        )
        values = tuple(np.array(values, object).reshape(tensor.shape)[window].flat)
    layout = layout_class(tensor)
    strides, offset = (None, 0) if layout == "dense" else view(layout, shape, lambda low, _: low + from_end)
    return replace(tensor, shape=shape, values=values, strides=strides, offset=offset)


def _reindexed(tensor: Tensor, old: int, new: int) -> Tensor:
    """Integers that may index an axis of length `old`, kept within its new length."""
    if tensor.dtype not in ("int32", "int64"):
        return tensor
    numbers = tensor.values or (tensor.range if tensor.range and tensor.range[1] >= old - 1 else ())
    if not numbers or not -old <= min(numbers) <= max(numbers) <= old:
        return tensor

    def within(numbers: Any) -> Any:
        return numbers and tuple(new if n == old else min(max(n, -new), new - 1) for n in numbers)

    return replace(
        tensor, range=within(tensor.range), values=within(tensor.values), include=within(tensor.include)
    )


def _smaller_extents(n: int) -> list[int]:
    """Small ones and those beside powers of two first, then ever closer to `n`."""
    edges = [2**power + step for power in range(n.bit_length()) for step in (0, 1)]
    closer = [n - (n >> shift) for shift in range(1, n.bit_length())]
    return [m for m in dict.fromkeys([*edges, *closer]) if 0 < m < n]


def _swapped(value: Any, changes: dict[int, int]) -> Any:
    if isinstance(value, list):
        return [_swapped(item, changes) for item in value]
    return changes.get(value, value) if type(value) is int else value


def with_extents(case: Case, changes: dict[int, int], chosen: Callable[[int, int], bool]) -> Candidates:
    """Change extents on the `chosen` axes, with and without the attributes and indices tied to them."""
    attrs = {name: v if name in AXIS_ATTRS else _swapped(v, changes) for name, v in case.attrs.items()}
    for from_end in (False, True):

        def change(position: int, tensor: Tensor, from_end: bool = from_end) -> Tensor:
            axes = enumerate(tensor.shape, -tensor.ndim)
            shape = tuple(changes.get(n, n) if chosen(position, axis) else n for axis, n in axes)
            return in_shape(tensor, shape, from_end=from_end)

        smaller = each_tensor(case, change)
        for variant in (
            each_tensor(smaller, lambda _, t: _reindexed(t, *next(iter(changes.items())))),
            smaller,
        ):
            yield variant
            yield replace(variant, attrs=attrs)


def extents(case: Case) -> Candidates:
    """Equal extents are often tied to each other, so they shrink together before they shrink apart."""
    places: dict[int, list[tuple[int, int]]] = {}
    for position, tensor in enumerate(case.tensors):
        for axis, n in enumerate(tensor.shape, -tensor.ndim):
            places.setdefault(n, []).append((position, axis))
    lengths = sorted((n for n in places if n > 1), reverse=True)
    for n in lengths:
        aligned = [tuple(place for place in places[n] if place[1] == axis) for _, axis in places[n]]
        alone = [(place,) for place in places[n][:6]]
        for group in dict.fromkeys([tuple(places[n]), *aligned, *alone]):
            for m in _smaller_extents(n):
                yield from with_extents(case, {n: m}, lambda *place: place in group)  # noqa: B023
    # Unequal extents may be tied too, as those of a window's input and output are.
    for big, small in combinations(lengths[:5], 2):
        for m in _smaller_extents(small):
            for tied in dict.fromkeys([big - (small - m) * step for step in (1, 2, 3, big // small)]):
                if tied > 0:
                    yield from with_extents(case, {big: tied, small: m}, lambda *_: True)


def _renumbered(value: Any, gone: int, rank: int) -> Any:
    """An axis argument once the axis `gone` has left a tensor of `rank`."""
    if isinstance(value, list):
        return [_renumbered(item, gone, rank) for item in value if item not in (gone, gone - rank)] or value
    if type(value) is not int:
        return value
    return value - (value > gone) if value >= 0 else value + (value < gone - rank)


def _regrouped(value: Any, old: Tensor, new: Tensor) -> Any:
    """An attribute that repeats the trailing extents of a tensor follows it to one axis fewer."""
    repeats = isinstance(value, list) and len(value) > 1 and tuple(value) == old.shape[-len(value) :]
    return list(new.shape[1 - len(value) :]) if repeats else value


def ranks(case: Case) -> Candidates:
    """Merge two neighbouring axes, which drops one of length 1."""
    rank = max((tensor.ndim for tensor in case.tensors), default=0)
    for gone in range(rank if rank > 1 and not case.before else 0):

        def merged(_: int, tensor: Tensor, gone: int = gone) -> Tensor:
            at, shape = gone - rank + tensor.ndim, list(tensor.shape)
            if at >= 0 and tensor.ndim > 1:
                extent = shape.pop(at)
                shape[min(at, len(shape) - 1)] *= extent
            return replace(in_shape(tensor, tuple(shape)), dynamic=None)

        lower = each_tensor(case, merged)
        renumbered = {k: _renumbered(v, gone, rank) if k in AXIS_ATTRS else v for k, v in case.attrs.items()}
        yield replace(lower, attrs=renumbered)
        for old, new in zip(case.tensors, lower.tensors, strict=True):
            yield replace(
                lower,
                attrs={k: v if k in AXIS_ATTRS else _regrouped(v, old, new) for k, v in renumbered.items()},
            )


def value_classes(case: Case) -> Candidates:
    for at, tensor in enumerate(case.tensors):
        if tensor.values is None:
            yield one_tensor(case, at, include=())
            yield one_tensor(case, at, fill=None, normal=None)


def values(case: Case) -> Candidates:
    for at, tensor in enumerate(case.tensors):
        if old := tensor.values:
            whole = tuple(round(n) if math.isfinite(n) else n for n in old)
            short = tuple(float(f"{n:.2g}") for n in old) if is_float(tensor.dtype) else old
            counting = tuple(n % 2 if tensor.dtype == "bool" else n % 100 + 1 for n in range(len(old)))
            options = [(1,) * len(old), counting, whole, short]
            for place in range(len(old) if len(old) <= _FEW else 0):
                rounder = [n if old[place] > 0 else -n for n in _ROUND if n < abs(old[place])]
                plainer = (1, 0, *rounder, whole[place], short[place])
                options += [(*old[:place], new, *old[place + 1 :]) for new in plainer]
            for option in options:
                yield one_tensor(case, at, values=option)


PASSES = (modes, layouts, fewer_inputs, extents, ranks, attributes, value_classes)
