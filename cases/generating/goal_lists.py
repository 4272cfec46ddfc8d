"""Which goals an operator has. They follow from its signature, and from what its generator makes."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import cycle, islice, repeat
from typing import Any

from cases.case import Case
from cases.cells.sizes import AXIS_PLACES, HIGH_RANK, MAX_RANK, MEDIUM, MODEL_ELEMENTS, THIN, KeyAxis
from cases.cells.values import NONFINITE
from cases.defining.spec import Spec
from cases.dtypes import CHIP_FLOATS, is_float
from cases.generating import goals
from cases.generating.goals import Goal
from cases.tensor import Tensor

_MOST_ATTRIBUTE_GOALS, _MOST_LONG_INPUTS = 12, 6
_MAGNITUDES = {"huge": 30_000.0, "tiny": 5e-5}
_SMALL_SHAPES = ("ragged", "aligned", "ragged", "narrow", "aligned")
_ELEMENTWISE_FAMILIES = ("optimizer", "foreach")
# One special value spoils a whole row or channel of theirs, and leaves nothing to check there.
_SPREADING_FAMILIES = ("norm", "quant")
# Their results hold only some of the inputs' elements.
_PICKING_FAMILIES = ("indexing", "pooling")
_ROOMY_OUTPUT = 8
_MANY_TILES = 650_000  # float32 elements: more than one double-buffered tile for every vector core
_LONG = goals.LONG_EXTENT, 5 * MEDIUM // 4
_OTHER_LONG_AXES = KeyAxis("first", _LONG, 3), KeyAxis("middle", _LONG, 4)
_MANY_ROWS = KeyAxis("first", (THIN + 1, THIN + 48), 8)


def by_importance(dtypes: Iterable[str]) -> list[str]:
    return sorted(dtypes, key=lambda dtype: (dtype not in CHIP_FLOATS, not is_float(dtype)))


@dataclass(frozen=True)
class Scope:
    """What the goals of one operator may use."""

    spec: Spec
    values: Mapping[str, Sequence[str]]  # the value classes of each dtype
    shapes: Sequence[str]
    layouts: Sequence[str]
    most: int
    takes_nonfinite: bool  # whether the library does
    examples: Sequence[Case]  # small calls, in the first of `dtypes`
    long_examples: Sequence[Case]

    @cached_property
    def dtypes(self) -> list[str]:
        return by_importance(self.values)

    @cached_property
    def floats(self) -> list[str]:
        """The dtypes of calls that have real inputs. Quantised data has real scales."""
        return list(filter(is_float, self.dtypes)) or self.dtypes[:1]

    @property
    def is_elementwise(self) -> bool:
        return self.spec.pointwise or self.spec.family in _ELEMENTWISE_FAMILIES

    @cached_property
    def fullness(self) -> int:
        return max(map(goals.fullness, self.examples), default=0)

    @cached_property
    def may_ignore_optional_inputs(self) -> bool:
        return len(set(map(goals.needs_optional_inputs, self.examples))) > 1

    def inputs_with(
        self, test: Callable[[Tensor], bool], examples: Sequence[Case] | None = None
    ) -> list[int]:
        calls = self.examples if examples is None else examples
        positions = range(len(self.spec.inputs))
        return [at for at in positions if any(test(x) for case in calls for x in goals.members(case, at))]

    def nonfinite(self, position: int) -> tuple[float, ...]:
        """Those that this input may hold."""
        if not self.takes_nonfinite:
            return ()
        if "special" in self.spec.without:
            return tuple(self.spec.nonfinite.get(self.spec.inputs[position].name, ()))
        return NONFINITE


def _special_values(scope: Scope) -> tuple[list[Goal], list[Goal]]:
    """Those that put each value into each input in each dtype, and further ones for any room that is left."""
    spec, dtypes = scope.spec, scope.floats
    reals = scope.inputs_with(lambda tensor: is_float(tensor.dtype))
    roomy = scope.inputs_with(lambda tensor: is_float(tensor.dtype) and tensor.size > 1)
    shapes, picks = cycle(_SMALL_SHAPES), spec.family in _PICKING_FAMILIES
    common = [dtype for dtype in dtypes if dtype in CHIP_FLOATS]

    def goal(turn: int, position: int, values: tuple[float, ...], step: int = 0) -> Goal:
        """The first turns are in the dtypes that most libraries have."""
        few = spec.family in _SPREADING_FAMILIES or (len(values) > 1 and not picks)
        return goals.SpecialValues(
            common[(turn + position + step) % len(common)] if turn < len(common) else dtypes[turn],
            position,
            values,
            few,
            _ROOMY_OUTPUT if few or picks else 1,
            shape=next(shapes),
            reads_optional_inputs=spec.inputs[position].is_optional and scope.may_ignore_optional_inputs,
        )

    def alone(positions: list[int], turns: range) -> list[Goal]:
        return [
            goal(turn, at, (value,), step)
            for turn in turns
            for at in positions
            for step, value in enumerate(scope.nonfinite(at))
        ]

    first, later, every = range(1), range(1, len(dtypes)), range(len(dtypes))
    zeros = [goal(0, at, (0.0,)) for at in reals]
    single = [at for at in reals if at not in roomy]
    if scope.is_elementwise and reals and all(scope.nonfinite(at) == NONFINITE for at in reals):
        throughout = [
            goals.SpecialValuesThroughout(dtype, meeting, fullness=scope.fullness)
            for meeting in (False, True)[: 1 + (1 < len(roomy) < 4)]
            for dtype in dtypes
        ]
        lone_zeros = [goal(0, at, (0.0,)) for at in single]
        if not single:
            return [*throughout], alone(roomy, first)
        return [*throughout, *alone(reals, first), *lone_zeros, *alone(single, later)], []
    several = [at for at in roomy if len(scope.nonfinite(at)) > 1]
    together = [goal(turn, at, scope.nonfinite(at)) for turn in every for at in several]
    if len(reals) <= 2:
        return [*alone(reals, every), *zeros], together
    return [*alone(reals, first), *together, *zeros, *alone(single, later), *alone(roomy, later)], []


def _long_axes(scope: Scope) -> Iterator[Goal]:
    """Several long rows in each dtype, and in each input that can have them. Then the other axes."""
    inputs = scope.inputs_with(lambda tensor: max(tensor.shape, default=0) >= MEDIUM, scope.long_examples)
    count = max(len(scope.dtypes), min(len(inputs), _MOST_LONG_INPUTS))
    for dtype, position in zip(islice(cycle(scope.dtypes), count), cycle(inputs), strict=False):
        yield goals.LongAxis(dtype, position, key_axis=KeyAxis("last", _LONG, 2))
    for dtype, key in zip(cycle(scope.dtypes), _OTHER_LONG_AXES if inputs else ()):
        yield goals.LongAxis(dtype, inputs[0], key_axis=key)


def _broadcasting(scope: Scope) -> Iterator[Goal]:
    if scope.spec.pointwise and any(len({x.shape for x in case.tensors}) > 1 for case in scope.examples):
        *others, last = scope.inputs_with(bool)
        for turn, dtype in enumerate(scope.dtypes):
            yield goals.AllBroadcast(dtype)
            yield from (goals.SingleOperand(dtype, at) for at in (last, *others[: 2 * (turn < 3)]))


def _shapes(scope: Scope) -> Iterator[Goal]:
    if scope.most >= 2 * MODEL_ELEMENTS:
        first, *others = sorted(scope.dtypes[:3], key=lambda dtype: dtype != "float32")
        is_affordable = not scope.spec.work and len(scope.spec.inputs) <= 3 and scope.most >= 2 * _MANY_TILES
        yield goals.ModelShape(first, _MANY_TILES if is_affordable else MODEL_ELEMENTS)
        yield from map(goals.ModelShape, others)
    if "empty" in scope.shapes:
        keys = cycle([*(KeyAxis(place, (0, 0), THIN) for place in AXIS_PLACES), None])
        yield from (goals.ShapeClass(dtype, shape="empty", key_axis=next(keys)) for dtype in scope.dtypes)
    for shape in ("scalar", "single"):
        if shape in scope.shapes:
            yield goals.ShapeClass(scope.dtypes[0], shape=shape)


def _rows(scope: Scope) -> Iterator[Goal]:
    """Small, dense and ordinary, which the schedule alone does not give to every rare dtype."""
    for shape in ("aligned", "ragged"):
        if shape in scope.shapes:
            yield from (goals.ShapeClass(dtype, shape=shape) for dtype in reversed(scope.dtypes[3:]))


def _views(scope: Scope) -> Iterator[Iterator[Goal]]:
    """Layouts in each dtype; high ranks in each dtype; attributes' values. Each is a kind of its own."""
    spec, dtypes = scope.spec, scope.dtypes
    specials = (0.0, 0.0, 0.0, *scope.nonfinite(spec.data)) if spec.pointwise else ()

    def viewed(dtype: str, layout: str, **more: Any) -> Goal:
        layout = layout if layout in scope.layouts else "dense"
        fullest = max((goals.fullness(case, goals.axes_for(layout)) for case in scope.examples), default=0)
        return goals.Views(dtype, layout, specials, fullness=fullest, **more)

    rarer = [name for name in ("expanded", "transposed", "expanded") if name in scope.layouts]
    wanted = [
        *((dtype, "sliced", _MANY_ROWS) for dtype in dtypes if "sliced" in scope.layouts),
        *zip(cycle(dtypes[:3]), rarer, repeat(None)),
    ]
    reading = scope.may_ignore_optional_inputs
    yield (
        viewed(dtype, layout, key_axis=key, reads_optional_inputs=reading) for dtype, layout, key in wanted
    )
    high = range(MAX_RANK, HIGH_RANK, -1)
    ranks = (
        [*islice(cycle(high), max(len(dtypes), len(high))), HIGH_RANK] if "high_rank" in scope.shapes else []
    )
    layouts = cycle(("offset", "transposed", "offset", "sliced"))
    middle = KeyAxis("middle")
    yield (
        viewed(dtype, next(layouts), rank=rank, key_axis=middle) for dtype, rank in zip(cycle(dtypes), ranks)
    )
    settings = [
        (layout, (name, value, spec.defaults.get(name)))
        for layout in ("transposed", "sliced")
        for name, attr in spec.attrs.items()
        for value in attr.choices
        if layout in scope.layouts
    ]
    yield (
        viewed(dtype, layout, attribute=setting)
        for dtype, (layout, setting) in zip(cycle(dtypes[:3]), settings[:_MOST_ATTRIBUTE_GOALS])
    )


def _values(scope: Scope) -> Iterator[Goal]:
    spec, dtypes = scope.spec, scope.dtypes
    if spec.pointwise and len(spec.inputs) > 1:
        wide = ("float32", "float64", "int32", "int64")
        yield from (goals.NearlyEqual(dtype) for dtype in wide if "huge" in scope.values.get(dtype, ()))
    if (spec.promotes and len(spec.inputs) > 1) or any(map(goals.has_mixed_floats, scope.examples)):
        yield from map(goals.MixedFloats, scope.floats[:2])
    for dtype in ("int64", "int32", "float64"):
        names = (name for name in ("huge", "limits") if name in scope.values.get(dtype, ()))
        yield from (goals.ValueClass(dtype, name, fullness=scope.fullness) for name in names)
    dtype = "float32" if "float32" in dtypes else dtypes[0]
    for reach in (reach for name, reach in _MAGNITUDES.items() if name not in spec.without):
        free = scope.inputs_with(partial(goals.may_reach, reach))
        groups = min(len(free), 3)
        for positions in (tuple(free[start::groups]) for start in range(groups)):
            reading = scope.may_ignore_optional_inputs
            yield goals.Magnitude(
                dtype, positions, reach, fullness=scope.fullness, reads_optional_inputs=reading
            )
    if is_float(dtypes[0]) and scope.most > 2 * goals.MANY_REPEATS:
        flags = tuple((name, True) for name, attr in spec.attrs.items() if attr.annotation is bool)
        for position in scope.inputs_with(lambda tensor: tensor.dtype in goals.INDEX_DTYPES)[:1]:
            for dtype in dtypes[:3]:
                # Only a large call is split among threads, which may then lose each other's sums.
                is_large = dtype == "float32" and "large" in scope.shapes
                shape, elements = ("large", 4 * MEDIUM) if is_large else ("medium", 0)
                yield goals.RepeatedIndices(dtype, position, flags, shape=shape, fullness=elements)


def goals_of(scope: Scope, usual: int, most: int) -> list[Goal]:
    """Up to `usual` goals, or up to `most` if the operator needs them.

    Each kind is spread evenly over the list, so that any start of it has some of all.
    """
    every = _long_axes(scope), _shapes(scope), _broadcasting(scope), *_views(scope), _values(scope)
    kinds = [list(kind) for kind in every]
    (needed, further), taken = _special_values(scope), sum(map(len, kinds))
    count = max(usual - taken, min(len(needed), max(most - taken, most // 3)))
    kinds.append([*needed, *_rows(scope), *further][:count])
    placed = [((at + 0.5) / len(kind), goal) for kind in kinds for at, goal in enumerate(kind)]
    return [goal for _, goal in sorted(placed, key=lambda pair: pair[0])][:most]
