"""Goals: what is particular to one operator, and too rare to leave to chance.

A goal says what to draw, and then accepts, changes or refuses the drawn case. Goals know no operator by
name: they follow from its signature, and from the inputs that its generator turns out to make.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice
from random import Random
from typing import Any, ClassVar, NamedTuple

from cases.case import Case
from cases.cells.layouts import layout_class, view
from cases.cells.sizes import GIANT, HIGH_RANK, MAX_RANK, MEDIUM, MODEL_ELEMENTS
from cases.defining.draw import Aim
from cases.defining.spec import Spec
from cases.dtypes import CHIP_FLOATS, is_float, limits
from cases.tensor import Tensor, mapped, tensors_of

_NONFINITE = (math.nan, math.inf, -math.inf)
_MOST_ATTRIBUTE_GOALS, _MOST_LONG_INPUTS = 12, 6
_FEW_ELEMENTS = 600  # so that a few special values are a good share of an input
_ENOUGH_ELEMENTS = 64
_MANY_REPEATS = 4096  # twice what float16 can count
_INDEX_DTYPES = ("int32", "int64")


@dataclass(frozen=True)
class Goal:
    """A call in this dtype whose inputs and outputs have elements."""

    dtype: str
    shape: ClassVar[str] = "ragged"

    def aimed(self, aim: Aim) -> Aim:
        """What to ask of the generator, in place of what the schedule asks."""
        return aim

    def reached(self, case: Case) -> Case | None:
        """The case that meets the goal, if the drawn one does or can be made to."""
        return case


def _members(case: Case, position: int) -> tuple[Tensor, ...]:
    return tensors_of(case.inputs[position : position + 1])


def _with_cell(aim: Aim, **sides: str) -> Aim:
    return aim._replace(cell=aim.cell._replace(**sides))


@dataclass(frozen=True)
class SpecialValues(Goal):
    """NaN, infinities or zero in one input, among ordinary values everywhere."""

    position: int
    values: tuple[float, ...]
    few: bool  # so that none hides another, and some rows stay finite; or else many, so that some are used

    def aimed(self, aim: Aim) -> Aim:
        layout = "dense" if aim.cell.layout == "expanded" else aim.cell.layout
        return _with_cell(aim, values="ordinary", layout=layout)._replace(
            most=min(aim.most, _FEW_ELEMENTS), rank=3 if self.few else None
        )

    def _takes_it(self, tensor: Tensor) -> bool:
        low, high = tensor.range or (0, 0)
        drawn = tensor.values is None and layout_class(tensor) != "expanded"
        return drawn and is_float(tensor.dtype) and (0 not in self.values or low <= 0 <= high)

    def reached(self, case: Case) -> Case | None:
        def sprinkled(tensor: Tensor) -> Tensor:
            times = min(tensor.size // 100 + 1, 3) if self.few else min(tensor.size // 3 + 1, 24)
            return replace(tensor, include=self.values * times)

        members = _members(case, self.position)
        if not (members and all(map(self._takes_it, members))):
            return None
        if len(self.values) > max(tensor.size for tensor in members):
            return None
        inputs = list(case.inputs)
        [inputs[self.position]] = mapped((inputs[self.position],), sprinkled)
        return replace(case, inputs=tuple(inputs))


@dataclass(frozen=True)
class LongAxis(Goal):
    """An axis of one input that is well beyond 16 bits."""

    position: int
    shape = "long"

    def reached(self, case: Case) -> Case | None:
        extents = (n for tensor in _members(case, self.position) for n in tensor.shape)
        return case if max(extents, default=0) > MEDIUM * 9 // 8 else None


@dataclass(frozen=True)
class HighRank(Goal):
    rank: int
    shape = "high_rank"

    def aimed(self, aim: Aim) -> Aim:
        return _with_cell(aim, values="ordinary")._replace(rank=self.rank)


@dataclass(frozen=True)
class ValueClass(Goal):
    """A class of values on a shape that has room for them, such as integers beyond 32 bits."""

    values: str

    def aimed(self, aim: Aim) -> Aim:
        return _with_cell(aim, values=self.values)

    def reached(self, case: Case) -> Case | None:
        return case if case.elements >= _ENOUGH_ELEMENTS else None


@dataclass(frozen=True)
class NearlyEqual(Goal):
    """Operands that are equal or differ in their last bits, which a narrower dtype cannot tell apart."""

    def aimed(self, aim: Aim) -> Aim:
        return _with_cell(aim, values="huge")

    def reached(self, case: Case) -> Case | None:
        def narrowed(tensor: Tensor) -> Tensor:
            bounds = limits(tensor.dtype)
            span = (1, 1 + 3 * bounds.eps) if bounds.eps else (bounds.high // 2 - 3, bounds.high // 2)
            is_free = tensor.fill == "huge" and tensor.range is None
            return replace(tensor, fill=None, range=span) if is_free else tensor

        alike = case.elements >= _ENOUGH_ELEMENTS and len({tensor.dtype for tensor in case.tensors}) == 1
        return replace(case, inputs=mapped(case.inputs, narrowed)) if alike else None


@dataclass(frozen=True)
class AllStrided(Goal):
    """As many inputs as the operator takes, each with gaps between its elements."""

    count: int

    def aimed(self, aim: Aim) -> Aim:
        return _with_cell(aim, values="ordinary", layout="dense")

    def reached(self, case: Case) -> Case | None:
        integer = Random(case.seed).randint

        def sliced(tensor: Tensor) -> Tensor:
            strides, offset = view("sliced", tensor.shape, integer)
            return replace(tensor, strides=strides, offset=offset)

        is_whole = _inputs_with_room(case) >= self.count and case.elements >= _ENOUGH_ELEMENTS
        return replace(case, inputs=mapped(case.inputs, sliced)) if is_whole else None


def _inputs_with_room(case: Case) -> int:
    return sum(any(x.size > 1 for x in _members(case, at)) for at in range(len(case.inputs)))


@dataclass(frozen=True)
class AllBroadcast(Goal):
    """No input has the whole shape of the result."""

    def aimed(self, aim: Aim) -> Aim:
        return aim._replace(rank=3)

    def reached(self, case: Case) -> Case | None:
        return case if case.elements > max(tensor.size for tensor in case.tensors) else None


@dataclass(frozen=True)
class AttributeValue(Goal):
    """One value of an attribute, on inputs of one layout."""

    name: str
    value: Any
    default: Any
    layout: str

    def aimed(self, aim: Aim) -> Aim:
        return _with_cell(aim, values="ordinary", layout=self.layout)

    def reached(self, case: Case) -> Case | None:
        has_value = case.attrs.get(self.name, self.default) == self.value
        return case if has_value and case.cell.layout == self.layout else None


@dataclass(frozen=True)
class RepeatedIndices(Goal):
    """Thousands of indices that are all alike, and data of one sign, so that a sum at that place grows."""

    position: int
    switches: tuple[tuple[str, bool], ...]  # attributes that the call is given
    shape = "medium"

    def aimed(self, aim: Aim) -> Aim:
        return _with_cell(aim, values="ordinary")

    def reached(self, case: Case) -> Case | None:
        indices = _members(case, self.position)

        def narrowed(tensor: Tensor) -> Tensor:
            """A part of a range is as legal as the whole."""
            low, high = (0, 0) if tensor in indices else (0.5, 1)
            is_drawn = tensor.range and not tensor.fill and (tensor in indices or is_float(tensor.dtype))
            if is_drawn and tensor.range and tensor.range[0] <= low <= high <= tensor.range[1]:
                return replace(tensor, range=(low, high), include=())
            return tensor

        if not indices or max(indices[0].shape, default=0) < _MANY_REPEATS or indices[0].fill:
            return None
        return replace(case, inputs=mapped(case.inputs, narrowed), attrs=case.attrs | dict(self.switches))


@dataclass(frozen=True)
class ModelShape(Goal):
    """Extents of today's models: hidden sizes, heads, vocabularies and sequences."""

    shape = "large"

    def aimed(self, aim: Aim) -> Aim:
        return aim._replace(model_elements=MODEL_ELEMENTS)


@dataclass(frozen=True)
class Giant(Goal):
    """A model's tensor of millions of elements."""

    most: int
    shape = "large"

    def aimed(self, aim: Aim) -> Aim:
        return _with_cell(aim, layout="dense")._replace(model_elements=GIANT, most=self.most)

    def reached(self, case: Case) -> Case | None:
        return case if GIANT < case.elements <= 3 * GIANT else None


def by_importance(dtypes: Iterable[str]) -> list[str]:
    return sorted(dtypes, key=lambda dtype: (dtype not in CHIP_FLOATS, not is_float(dtype)))


class Scope(NamedTuple):
    """What the goals of one operator may use."""

    spec: Spec
    values: Mapping[str, Sequence[str]]  # the value classes of each dtype
    layouts: Sequence[str]
    most: int
    nonfinite: bool  # whether NaN and Inf are legal
    examples: Sequence[Case]  # small calls, in the first of `dtypes`
    long_examples: Sequence[Case]

    @property
    def dtypes(self) -> list[str]:
        return by_importance(self.values)

    def inputs_with(self, examples: Sequence[Case], test: Callable[[Tensor], bool]) -> list[int]:
        positions = range(len(self.spec.inputs))
        return [at for at in positions if any(test(x) for case in examples for x in _members(case, at))]


def _special_values(scope: Scope) -> Iterator[Goal]:
    """Each value in each input; then all together in each dtype; then each alone in the other dtypes."""
    reals = scope.inputs_with(scope.examples, lambda tensor: is_float(tensor.dtype))
    dtypes = list(filter(is_float, scope.dtypes)) or scope.dtypes[:1]  # quantised data has real scales
    alone = [(turn + step, (value,)) for turn in range(len(dtypes)) for step, value in enumerate(_NONFINITE)]
    together = [(turn, _NONFINITE) for turn in range(len(dtypes))] if len(reals) > 2 else []
    wanted = [*alone[:3], *together, (0, (0.0,)), *alone[3:]] if scope.nonfinite else [(0, (0.0,))]
    for turn, values in wanted:
        few = len(values) > 1 or scope.spec.family == "norm"
        for position in reals:
            yield SpecialValues(dtypes[(turn + position) % len(dtypes)], position, values, few)


def _long_axes(scope: Scope) -> Iterator[Goal]:
    """In each dtype, and in each input that can have one."""
    inputs = scope.inputs_with(scope.long_examples, lambda tensor: max(tensor.shape, default=0) >= MEDIUM)
    count = max(len(scope.dtypes), min(len(inputs), _MOST_LONG_INPUTS))
    return map(LongAxis, islice(cycle(scope.dtypes), count), cycle(inputs))


def _shapes(scope: Scope) -> Iterator[Goal]:
    dtypes = cycle(scope.dtypes)
    if scope.most >= 2 * MODEL_ELEMENTS:
        yield from map(ModelShape, scope.dtypes[:3])
    highest = range(MAX_RANK, HIGH_RANK, -1)
    yield from map(HighRank, dtypes, highest)
    if "sliced" in scope.layouts:
        count = max(map(_inputs_with_room, scope.examples), default=0)
        yield from (AllStrided(dtype, count) for dtype in scope.dtypes)
    if scope.spec.pointwise and any(len({x.shape for x in case.tensors}) > 1 for case in scope.examples):
        yield from map(AllBroadcast, scope.dtypes[:3])


def _values(scope: Scope) -> Iterator[Goal]:
    if scope.spec.pointwise and len(scope.spec.inputs) > 1:
        wide = ("float32", "float64", "int32", "int64")
        yield from (NearlyEqual(dtype) for dtype in wide if "huge" in scope.values.get(dtype, ()))
    for dtype in ("int64", "int32"):
        yield from (
            ValueClass(dtype, name) for name in ("huge", "limits") if name in scope.values.get(dtype, ())
        )
    if is_float(scope.dtypes[0]):
        flags = [name for name, attr in scope.spec.attrs.items() if attr.annotation is bool]
        for position in scope.inputs_with(scope.examples, lambda tensor: tensor.dtype in _INDEX_DTYPES)[:1]:
            for dtype in scope.dtypes[:3] if scope.most > 2 * _MANY_REPEATS else ():
                yield RepeatedIndices(dtype, position, tuple((name, True) for name in flags))


def _attribute_values(scope: Scope) -> Iterator[Goal]:
    dtypes, spec = cycle(scope.dtypes[:3]), scope.spec
    for layout in (name for name in ("transposed", "sliced") if name in scope.layouts):
        for name, attr in spec.attrs.items():
            for value in attr.choices:
                yield AttributeValue(next(dtypes), name, value, spec.defaults.get(name), layout)


def goals_of(scope: Scope, room: int) -> list[Goal]:
    """Each kind is spread evenly over the list, so that any start of it has some of all."""
    kinds = [
        list(_long_axes(scope)),
        list(_shapes(scope)),
        list(_values(scope)),
        list(islice(_attribute_values(scope), _MOST_ATTRIBUTE_GOALS)),
    ]
    kinds.append(list(islice(_special_values(scope), max(room - sum(map(len, kinds)), room // 2))))
    placed = [((at + 0.5) / len(kind), goal) for kind in kinds for at, goal in enumerate(kind)]
    return [goal for _, goal in sorted(placed, key=lambda pair: pair[0])][:room]
