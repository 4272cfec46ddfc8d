"""Goals: what is particular to one operator, and too rare to leave to chance.

A goal says what to draw, and then accepts, changes or refuses the drawn case. Goals know no operator by name.
"""

import math
from collections.abc import Callable, Container
from dataclasses import KW_ONLY, dataclass, field, replace
from random import Random
from typing import Any

from cases.case import Case
from cases.catalogue import specs
from cases.cells.layouts import layout_class, view
from cases.cells.sizes import GIANT, MEDIUM, MODEL_ELEMENTS, KeyAxis
from cases.cells.values import NONFINITE
from cases.defining.draw import Aim, Typical, may_be_expanded
from cases.dtypes import is_float, limits
from cases.tensor import Tensor, mapped, tensors_of

INDEX_DTYPES = ("int32", "int64")
MANY_REPEATS = 4096  # twice what float16 can count
LONG_EXTENT = MEDIUM * 9 // 8 + 1
_FEW_ELEMENTS = 600  # so that a few special values are a good share of an input
_ENOUGH_ELEMENTS = 64
_FACTORS = ("alpha", "beta", "value")  # attributes whose 0 leaves an input unread
_LOST_IN_32_BITS = {"int64": (2**32, 2**32 + 1, -(2**32)), "float64": (1 - 2**-53, 1e100, 1e-100)}
_MOST_COPIES = 24  # of a value that a description lists


@dataclass(frozen=True)
class Goal:
    """A call in this dtype."""

    dtype: str
    _: KW_ONLY
    shape: str = "ragged"  # unless it is `empty`, the inputs and outputs have elements
    fullness: int = 0  # what an ideal call has at least
    reads_optional_inputs: bool = False  # an ideal call's attributes make it need them
    key_axis: KeyAxis | None = None  # unless the operator has no ideal call with it

    def aimed(self, aim: Aim) -> Aim:
        """What to ask of the generator, in place of what the schedule asks."""
        return aim

    def reached(self, case: Case) -> Case | None:
        """The case that meets the goal, if the drawn one does or can be made to."""
        return case

    def fullness_of(self, case: Case) -> int:
        return fullness(case)

    def is_ideal(self, case: Case) -> bool:
        """Whether to stop looking for a case that shows more than this one, which meets the goal."""
        if any(case.attrs.get(name) == 0 for name in _FACTORS) or self.fullness_of(case) < self.fullness:
            return False
        return not self.reads_optional_inputs or needs_optional_inputs(case)


def members(case: Case, position: int) -> tuple[Tensor, ...]:
    return tensors_of(case.inputs[position : position + 1])


def fullness(case: Case, axes: int = 1) -> int:
    """Greatest for a call that has every optional input, and in each so many axes of several elements."""
    given = filter(None, (members(case, at) for at in range(len(case.inputs))))
    return sum(1 + min(max(x.ndim - x.shape.count(1) for x in tensors), axes) for tensors in given)


def axes_for(layout: str) -> int:
    return 2 if layout == "transposed" else 1


def needs_optional_inputs(case: Case) -> bool:
    """As a batch norm needs its running statistics, unless it is training."""
    pairs = zip(specs()[case.op].inputs, case.inputs, strict=False)
    bare = tuple(None if parameter.is_optional else item for parameter, item in pairs)
    return replace(case, inputs=bare).inferred[1] is not None


def _changed(case: Case, positions: Container[int], change: Callable[[Tensor], Tensor]) -> Case:
    inputs = (mapped((x,), change)[0] if at in positions else x for at, x in enumerate(case.inputs))
    return replace(case, inputs=tuple(inputs))


def _smallest_output(case: Case) -> int:
    return min(math.prod(output.shape) if output.shape is not None else 2**31 for output in case.inferred[0])


def _with_cell(aim: Aim, **sides: str) -> Aim:
    return aim._replace(cell=aim.cell._replace(**sides))


def _takes_special_values(tensor: Tensor) -> bool:
    return tensor.values is None and is_float(tensor.dtype) and layout_class(tensor) != "expanded"


def _takes_zero(tensor: Tensor) -> bool:
    return (
        tensor.range is None or isinstance(tensor.range, Typical) or tensor.range[0] <= 0 <= tensor.range[1]
    )


def _for_special_values(aim: Aim, most: int) -> Aim:
    layout = "dense" if aim.cell.layout == "expanded" else aim.cell.layout
    return _with_cell(aim, values="ordinary", layout=layout)._replace(most=min(aim.most, most))


@dataclass(frozen=True)
class SpecialValues(Goal):
    """NaN, infinities or zero in one input, among ordinary values everywhere."""

    position: int
    values: tuple[float, ...]
    few: bool  # so that none hides another, and some rows stay finite; or else many, so that some are used
    least_output: int  # elements, in an ideal call

    def aimed(self, aim: Aim) -> Aim:
        aim = _for_special_values(aim, _FEW_ELEMENTS)
        return aim._replace(rank=3, balanced=True) if self.few else aim

    def _sprinkled(self, tensor: Tensor) -> Tensor:
        copies = tensor.size // 300 + 1 if self.few else tensor.size // (2 + len(self.values)) + 1
        span = tensor.range
        if span and span[0] < 0 < span[1] and self.values in ((math.inf,), (-math.inf,)):
            # The others share its sign, so that a number in its place changes a minimum as well as a maximum.
            span = (span[1] / 8, span[1]) if self.values[0] > 0 else (span[0], span[0] / 8)
        return replace(tensor, include=self.values * min(copies, _MOST_COPIES), range=span)

    def reached(self, case: Case) -> Case | None:
        tensors = members(case, self.position)
        if not (tensors and all(map(_takes_special_values, tensors))):
            return None
        if 0 in self.values and not all(map(_takes_zero, tensors)):
            return None
        if len(self.values) > max(tensor.size for tensor in tensors):
            return None
        return _changed(case, (self.position,), self._sprinkled)

    def is_ideal(self, case: Case) -> bool:
        return super().is_ideal(case) and _smallest_output(case) >= self.least_output


def _with_special_values_throughout(case: Case, values: tuple[float, ...], share: float) -> Case:
    """In that share of each input's elements, as far as a description can list them."""

    def sprinkled(tensor: Tensor) -> Tensor:
        own = tuple(n for n in values if (_takes_zero(tensor) if n == 0 else is_float(tensor.dtype)))
        copies = min(int(tensor.size * share / len(values)), _MOST_COPIES)
        is_drawn = tensor.values is None and layout_class(tensor) != "expanded"
        return replace(tensor, include=tensor.include + own * copies) if is_drawn else tensor

    return replace(case, inputs=mapped(case.inputs, sprinkled))


@dataclass(frozen=True)
class SpecialValuesThroughout(Goal):
    """NaN, both infinities and zero in all the inputs of an operator that works element by element."""

    meeting: bool  # so many that each meets each of another input's; or else so few that most meet none

    def aimed(self, aim: Aim) -> Aim:
        return _for_special_values(aim, _FEW_ELEMENTS // (1 + self.meeting))._replace(rank=2, balanced=True)

    def reached(self, case: Case) -> Case | None:
        share = 0.6 if self.meeting else 0.3 / len(case.inputs)
        return _with_special_values_throughout(case, (*NONFINITE, 0.0), share)

    def is_ideal(self, case: Case) -> bool:
        sizes = {max(x.size for x in tensors_of((item,))) for item in case.inputs if item}
        return super().is_ideal(case) and sizes <= {1, case.elements}


@dataclass(frozen=True)
class ShapeClass(Goal):
    """One that is too rare to come in every dtype by itself."""

    def aimed(self, aim: Aim) -> Aim:
        return _with_cell(aim, values="ordinary", layout="dense")

    def reached(self, case: Case) -> Case | None:
        return case if case.cell.shape == self.shape else None


@dataclass(frozen=True)
class Views(Goal):
    """As many inputs as the operator takes, each a view of this layout that starts inside its buffer."""

    layout: str
    specials: tuple[float, ...]  # for a result of truth values, which ordinary numbers leave all alike
    rank: int | None = None
    attribute: tuple[str, Any, Any] | None = None  # its name, the value that the call has, and the default

    def aimed(self, aim: Aim) -> Aim:
        rank = self.rank or (3 if self.layout in ("transposed", "expanded") else None)
        aim = _with_cell(aim, values="ordinary", layout="dense")
        return aim._replace(rank=rank, balanced=bool(rank), most=min(aim.most, 4 * _FEW_ELEMENTS))

    def reached(self, case: Case) -> Case | None:
        if self.attribute and case.attrs.get(self.attribute[0], self.attribute[2]) != self.attribute[1]:
            return None
        integer = Random(case.seed).randint

        def viewed(tensor: Tensor) -> Tensor:
            is_barred = self.layout == "expanded" and not may_be_expanded(tensor)
            strides, offset = view("sliced" if is_barred else self.layout, tensor.shape, integer)
            return tensor.viewed(strides, offset or 1)

        if self.specials and case.inferred[0][0].dtype == "bool":
            case = _with_special_values_throughout(case, self.specials, 0.5)
        return case if self.layout == "dense" else replace(case, inputs=mapped(case.inputs, viewed))

    def fullness_of(self, case: Case) -> int:
        return fullness(case, axes_for(self.layout))

    def is_ideal(self, case: Case) -> bool:
        has_room = case.elements >= _ENOUGH_ELEMENTS
        has_rank = not self.rank or max(tensor.ndim for tensor in case.tensors) == self.rank
        return super().is_ideal(case) and has_room and has_rank and _smallest_output(case) > 1


@dataclass(frozen=True)
class Magnitude(Goal):
    """Very large or very small values in some inputs, and ordinary ones in the others."""

    positions: tuple[int, ...]
    reach: float

    def aimed(self, aim: Aim) -> Aim:
        return _with_cell(aim, values="ordinary")

    def reached(self, case: Case) -> Case | None:
        def scaled(tensor: Tensor) -> Tensor:
            if not (tensor.range and may_reach(self.reach, tensor)):
                return tensor
            low, high = tensor.range
            return replace(tensor, range=(-self.reach * (low < 0), self.reach * (high > 0)))

        return _changed(case, self.positions, scaled)


def may_reach(reach: float, tensor: Tensor) -> bool:
    """Whether it may hold any real of its signs up to this size."""
    if not (tensor.range and is_float(tensor.dtype)):
        return False
    low, high = tensor.range
    return isinstance(tensor.range, Typical) or ((low == 0 or low <= -reach) and reach <= high)


def has_mixed_floats(case: Case) -> bool:
    return len({tensor.dtype for tensor in case.tensors if is_float(tensor.dtype)}) > 1


@dataclass(frozen=True)
class MixedFloats(Goal):
    def reached(self, case: Case) -> Case | None:
        return case if has_mixed_floats(case) else None


@dataclass(frozen=True)
class LongAxis(Goal):
    """An axis of one input that is well beyond 16 bits."""

    position: int
    shape: str = field(default="long", kw_only=True)

    def reached(self, case: Case) -> Case | None:
        extents = (n for tensor in members(case, self.position) for n in tensor.shape)
        return case if max(extents, default=0) >= LONG_EXTENT else None


@dataclass(frozen=True)
class ValueClass(Goal):
    """A class of values on a shape that has room for them, such as integers beyond 32 bits."""

    values: str

    def aimed(self, aim: Aim) -> Aim:
        return _with_cell(aim, values=self.values)

    def reached(self, case: Case) -> Case | None:
        def widened(tensor: Tensor) -> Tensor:
            is_free = tensor.fill == "limits" and not tensor.range
            return replace(tensor, include=_LOST_IN_32_BITS.get(tensor.dtype, ()) * 4) if is_free else tensor

        has_room = case.elements >= _ENOUGH_ELEMENTS
        return replace(case, inputs=mapped(case.inputs, widened)) if has_room else None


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
class AllBroadcast(Goal):
    """No input has the whole shape of the result."""

    def aimed(self, aim: Aim) -> Aim:
        return aim._replace(rank=3)

    def reached(self, case: Case) -> Case | None:
        return case if all_broadcast(case) else None


def all_broadcast(case: Case) -> bool:
    return case.elements > max(tensor.size for tensor in case.tensors)


@dataclass(frozen=True)
class SingleOperand(Goal):
    """One operand has one element, for which a chip has instructions of their own."""

    position: int

    def aimed(self, aim: Aim) -> Aim:
        return _with_cell(aim, values="ordinary")

    def reached(self, case: Case) -> Case | None:
        case = _changed(case, (self.position,), lambda tensor: tensor.resized((1,) * (case.seed % 2)))
        return case if members(case, self.position) and case.elements >= _ENOUGH_ELEMENTS else None

    def is_ideal(self, case: Case) -> bool:
        return super().is_ideal(case) and not has_mixed_floats(case)


@dataclass(frozen=True)
class RepeatedIndices(Goal):
    """Thousands of indices that are all alike, and data of one sign, so that a sum at that place grows."""

    position: int
    switches: tuple[tuple[str, bool], ...]  # attributes that the call is given

    def aimed(self, aim: Aim) -> Aim:
        return _with_cell(aim, values="ordinary")

    def reached(self, case: Case) -> Case | None:
        indices = members(case, self.position)

        def narrowed(tensor: Tensor) -> Tensor:
            """A part of a range is as legal as the whole."""
            low, high = (0, 0) if tensor in indices else (0.5, 1)
            is_drawn = tensor.range and not tensor.fill and (tensor in indices or is_float(tensor.dtype))
            if is_drawn and tensor.range and tensor.range[0] <= low <= high <= tensor.range[1]:
                return replace(tensor, range=(low, high), include=())
            return tensor

        if not indices or max(indices[0].shape, default=0) < MANY_REPEATS or indices[0].fill:
            return None
        return replace(case, inputs=mapped(case.inputs, narrowed), attrs=case.attrs | dict(self.switches))

    def fullness_of(self, case: Case) -> int:
        """The elements that go to that place."""
        return max(tensor.size for tensor in tensors_of(case.inputs[self.position :]))


@dataclass(frozen=True)
class ModelShape(Goal):
    """Extents of today's models: hidden sizes, heads, vocabularies and sequences."""

    elements: int = MODEL_ELEMENTS
    shape: str = field(default="large", kw_only=True)

    def aimed(self, aim: Aim) -> Aim:
        return aim._replace(model_elements=self.elements)


@dataclass(frozen=True)
class Giant(Goal):
    """A model's tensor of millions of elements."""

    most: int
    shape: str = field(default="large", kw_only=True)

    def aimed(self, aim: Aim) -> Aim:
        return _with_cell(aim, layout="dense")._replace(model_elements=GIANT, most=self.most)

    def reached(self, case: Case) -> Case | None:
        return case if GIANT < case.elements <= 3 * GIANT else None


@dataclass(frozen=True)
class GiantRow(Giant):
    """A last axis of millions of elements, along which float32 can no longer tell the places apart."""

    values: str

    def aimed(self, aim: Aim) -> Aim:
        aim = _with_cell(super().aimed(aim), values=self.values)
        return aim._replace(model_elements=GIANT + GIANT // 16, one_row=True, rank=1)
