"""TTK's cells that hold one item for each operand, with their shorthands."""

from collections.abc import Callable, Iterator
from typing import Any

from cases.opsnn_files.literals import quoted
from cases.opsnn_files.recipes import shape_from
from cases.tensor import Shape

Operand = Shape | list[Shape] | None  # a tensor's shape, those of a tensor list, or an absent input


def operands_from(cell: Any) -> list[Operand]:
    if type(cell) is int or (cell and isinstance(cell, tuple) and is_shape(cell)):
        cell = (cell,)  # a lone shape that lacks its trailing comma
    if not isinstance(cell, tuple):
        raise ValueError(f"{quoted(cell)} is not a tuple of shapes, such as ((2, 3), (3,))")
    return [_operand(item) for item in cell]


def _operand(item: Any) -> Operand:
    if item is None:
        return None
    if isinstance(item, tuple) and not _is_flat(item):
        return [_shape(member) for member in item]
    return _shape(item)


def _shape(item: Any) -> Shape:
    return shape_from((item,) if type(item) is int else item)


def _is_flat(item: Any) -> bool:
    return isinstance(item, tuple) and not any(isinstance(member, tuple) for member in item)


def members(operands: list[Operand]) -> Iterator[Shape | None]:
    for operand in operands:
        yield from operand if isinstance(operand, list) else [operand]


def is_word(item: Any) -> bool:
    return not isinstance(item, tuple)


def is_pair(item: Any) -> bool:
    return not isinstance(item, tuple) or _is_flat(item)


def is_shape(item: Any) -> bool:
    return is_word(item) or (_is_flat(item) and None not in item)


def spread(cell: Any, operands: list[Operand], is_item: Callable[[Any], bool]) -> list[Any]:
    """One item for each tensor, a list's members one by one. Where items run out, the last repeats.

    A tensor list has one item, a nested tuple of them, or as many in a row as it has members.
    """
    items = (cell,) if is_item(cell) or not cell else cell
    counts = [len(operand) if isinstance(operand, list) else 1 for operand in operands]
    if len(items) > len(operands) and all(map(is_item, items)):
        return _stretched(items, sum(counts))
    spread_out = []
    for item, count in zip(_stretched(items, len(counts)), counts, strict=True):
        spread_out += _stretched((item,) if is_item(item) or not item else item, count)
    return spread_out


def _stretched(items: tuple[Any, ...], count: int) -> list[Any]:
    return [*items[:count], *items[-1:] * (count - len(items))]
