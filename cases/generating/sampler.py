"""The seeded sampler that drives an operator's generator through the coverage cells."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import chain, product, repeat
from random import Random
from typing import Any

from cases.case import Case
from cases.catalogue import specs
from cases.cells.cell import MODES, Cell, Destination
from cases.cells.layouts import LAYOUTS
from cases.cells.sizes import GIANT, LARGE, SHAPE_CLASSES, Boundaries, least_elements, usual_elements
from cases.cells.values import classes_for
from cases.conventions import PYTORCH, Conventions, Feature
from cases.defining.departures import fitted
from cases.defining.draw import Aim, Draw
from cases.defining.spec import Spec
from cases.dtypes import CHIP_FLOATS, is_float
from cases.generating.destinations import overwritten_input
from cases.generating.goal_lists import Scope, by_importance, goals_of
from cases.generating.goals import Giant, GiantRow, Goal
from cases.generating.invalid import broken
from cases.generating.schedule import (
    GIANT_ROW_PLACE,
    GOAL_PLACES,
    LAST_GOAL_PLACES,
    ROUND,
    SEQUENCE_BLOCK,
    SPARE_GOAL_PLACES,
    PlannedCalls,
    Schedule,
    WeightedClasses,
)
from cases.generating.settings import GenerationSettings
from cases.tensor import Inputs, Shape, Tensor, mapped

_POINTWISE_WEIGHTS = {"special": 6, "exact": 1, "spikes": 1, "large_mean": 1}  # the last three aim at sums
_COSTLY_SHAPES = {"large", "long"}
_ATTEMPTS = 12  # at the very cell, before any legal case will do
_GOAL_ATTEMPTS, _ATTEMPTS_AT_THE_IDEAL, _ATTEMPTS_AT_THE_KEY_AXIS = 72, 42, 12
_MOST_OF_A_GIANT = 8 * GIANT  # generators keep a share of the limit for outputs that grow
_COUNTING_FAMILIES = ("shape", "pooling", "reduction")  # they compute places or sums along an axis
_PATIENCE = 400
_SEQUENCE_ATTEMPTS = 16
_OUTPUT_LAYOUTS = tuple(map(Destination, ("sliced", "transposed", "sliced", "offset", "dense")))
_NO_VIEW = {"empty": set(LAYOUTS) - {"dense"}} | {
    name: set(LAYOUTS) - {"dense", "offset"} for name in ("scalar", "single")
}


def _chosen(weights: Mapping[str, int], wanted: Collection[str] | None) -> dict[str, int]:
    return {name: weight for name, weight in weights.items() if wanted is None or name in wanted}


def _drawn_call(spec: Spec, draw: Draw) -> tuple[Inputs, dict[str, Any]]:
    inputs, attrs = spec.draw(draw)
    call = inputs if draw.cell.layout == "dense" else mapped(inputs, draw.laid_out), attrs
    return call if draw.conventions is PYTORCH else fitted(draw.conventions, spec, *call, draw.choice)


def drawn_case(spec: Spec, draw: Draw, seed: int = 0, **labels: Any) -> Case | None:
    """The case that the operator's generator makes of a draw, if that is legal and small enough."""
    inputs, attrs = _drawn_call(spec, draw)
    case = Case(spec.name, inputs, attrs, seed, draw.cell.mode, conventions=draw.conventions, **labels)
    return case if case.inferred[1] is None and case.elements <= draw.most else None


def _examples(spec: Spec, cell: Cell, most: int, conventions: Conventions) -> Iterator[Case]:
    """What the generator can make is found by trying, so no spec lists it."""
    uniform = Random(0).random
    aim = Aim(cell, (cell.dtype,), most, Boundaries(), conventions)
    attempts = 2 * _ATTEMPTS if conventions is PYTORCH else 4 * _ATTEMPTS  # some draws are declined
    return filter(None, (drawn_case(spec, Draw(spec, aim, uniform, uniform)) for _ in range(attempts)))


@lru_cache(maxsize=4096)
def _reaches(spec: Spec, cell: Cell, side: str, most: int, conventions: Conventions) -> bool:
    """Whether the generator can make the cell's class on one side."""
    examples = _examples(spec, cell, most, conventions)
    return any(getattr(case.cell, side) == getattr(cell, side) for case in examples)


class Sampler:
    def __init__(self, generation: GenerationSettings) -> None:
        self.generation = generation
        self.spec = spec = specs()[generation.op]
        self.most = 2 * LARGE if generation.max_elements is None else generation.max_elements
        self.modes = tuple(mode for mode in MODES if mode in (generation.modes or MODES))
        self.left_out = () if generation.extra_attrs else spec.extra_attrs
        self._aims: dict[Cell, Aim] = {}
        self._base = Random(f"{generation.seed} {spec.name}").getrandbits(64) << 64

        # The chip's own floats come three times as often as the other dtypes.
        dtypes = _chosen({name: 1 + 2 * (name in CHIP_FLOATS) for name in spec.dtypes}, generation.dtypes)
        dtypes = {dtype: weight for dtype, weight in dtypes.items() if self._takes(dtype)}
        self.partners = tuple(dtypes)
        values = {dtype: _chosen(self._value_classes(dtype), generation.values) for dtype in dtypes}
        dtypes = {dtype: weight for dtype, weight in dtypes.items() if values[dtype]}
        shapes = self._reached("shape", _chosen(SHAPE_CLASSES, generation.shapes)) if dtypes else {}
        shapes = {name: weight for name, weight in shapes.items() if self._suits_filters(name)}
        layouts = self._reached("layout", _chosen(LAYOUTS, generation.layouts)) if shapes else {}
        self.possible = bool(layouts and self.modes)
        self.dtypes, self.shapes, self.layouts = (
            WeightedClasses(dtypes),
            WeightedClasses(shapes),
            WeightedClasses(layouts),
        )
        self.values = {dtype: WeightedClasses(values[dtype]) for dtype in dtypes}

    @cached_property
    def _schedule(self) -> Schedule:
        wheels = self.shapes, self.dtypes, self.values, self.layouts
        return Schedule(self._base + 2**63, self.modes, *wheels, sorted(self.goals))

    @cached_property
    def goals(self) -> dict[int, Goal]:
        """By their places in a round. Who filters by class asks for those classes, and gets no goals."""
        generation = self.generation
        if generation.shapes or generation.values or generation.layouts or "static" not in self.modes:
            return {}
        if self.spec.lists_nodes:  # it draws a whole graph, which has no inputs of its own to aim at
            return {}
        dtypes = by_importance(self.values)

        def examples(shape: str) -> list[Case]:
            cell = Cell(dtypes[0], shape, "ordinary", "dense", "static")
            return list(_examples(self.spec, cell, self.most, generation.conventions))

        values = {dtype: wheel.names for dtype, wheel in self.values.items()}
        nonfinite = Feature.NONFINITE not in generation.conventions.without
        classes = values, self.shapes.names, self.layouts.names
        scope = Scope(
            self.spec,
            *classes,
            self.most,
            nonfinite,
            examples("ragged"),
            examples("long") if "long" in self.shapes.names else [],
        )
        *places, last = GOAL_PLACES
        spare = [*SPARE_GOAL_PLACES, *(LAST_GOAL_PLACES if scope.is_elementwise else ())]
        goals = goals_of(scope, len(places), len(places) + len(spare))
        for more in (SPARE_GOAL_PLACES, LAST_GOAL_PLACES):
            places = sorted((*places, *more)) if len(goals) > len(places) else places
        placed = {places[at * len(places) // len(goals)]: goal for at, goal in enumerate(goals)}
        if (most := generation.max_elements or _MOST_OF_A_GIANT) > GIANT:
            placed[last] = Giant(dtypes[self._base // 2**64 % len(dtypes[:3])], most)
            if self.spec.family in _COUNTING_FAMILIES:
                dtype = "float32" if "float32" in dtypes else dtypes[0]
                telling = "exact" if "exact" in values[dtype] else "ordinary"  # no other sum so long is sure
                placed[GIANT_ROW_PLACE] = GiantRow(dtype, most, telling)
        return placed

    @property
    def mean_elements(self) -> float:
        return sum(share * usual_elements(name, self.most) for name, share in self.shapes.shares.items())

    def _takes(self, dtype: str) -> bool:
        """Whether the library's conventions leave any call in this dtype."""
        conventions = self.generation.conventions
        if conventions is PYTORCH:
            return True
        cells = (Cell(dtype, shape, "ordinary", "dense", "static") for shape in ("ragged", "single"))
        return conventions.takes(dtype, self.spec.data) and any(
            _reaches(self.spec, cell, "dtype", self.most, conventions) for cell in cells
        )

    def _value_classes(self, dtype: str) -> dict[str, int]:
        # Beside a float's limit nearly every sum overflows, and nothing could be checked.
        barred = (*self.spec.without, *["limits"] * (is_float(dtype) and not self.spec.pointwise))
        barred += ("special",) * (Feature.NONFINITE in self.generation.conventions.without)
        instead = _POINTWISE_WEIGHTS if self.spec.pointwise else {}
        return {
            name: instead.get(name, weight)
            for name, weight in classes_for(dtype).items()
            if name not in barred
        }

    def _reached(self, side: str, weights: dict[str, int]) -> dict[str, int]:
        plain = Cell(self.partners[0], "ragged", "ordinary", "dense", "static")
        limits = self.most, self.generation.conventions
        return {
            name: weight
            for name, weight in weights.items()
            if (side != "shape" or least_elements(name) <= self.most)
            and (name == "dense" or _reaches(self.spec, plain._replace(**{side: name}), side, *limits))
        }

    def _suits_filters(self, shape: str) -> bool:
        layouts, values = self.generation.layouts, self.generation.values
        if shape == "empty" and values is not None and "ordinary" not in values:
            return False
        return bool(set(layouts or LAYOUTS) - _NO_VIEW.get(shape, set()))

    def settled(self, cell: Cell) -> Cell:
        """The cell without what its shape class cannot have. A 0-d tensor has no axis to leave open."""
        if (cell.shape, cell.mode) == ("scalar", "dynamic") and "single" in self.shapes.names:
            cell = cell._replace(shape="single")
        if cell.layout in _NO_VIEW.get(cell.shape, ()):
            others = [name for name in self.layouts.names if name not in _NO_VIEW[cell.shape]]
            cell = cell._replace(layout=others[0] if others else "dense")
        return cell._replace(values="ordinary") if cell.shape == "empty" else cell

    def cells(self) -> list[Cell]:
        every = (
            Cell(dtype, *rest)
            for dtype, values in self.values.items()
            for rest in product(self.shapes.names, values.names, self.layouts.names, self.modes)
        )
        return list(dict.fromkeys(map(self.settled, every)))

    def _aim(self, run: PlannedCalls, rng: Random, revealing: float = 0.7) -> Aim:
        cell = run.cell
        if not _COSTLY_SHAPES.isdisjoint((cell.shape, *run.later)) and rng.random() < revealing:
            # Large cases are few, so most get values that show a misplaced tile or one term lost from a sum.
            wanted = ("ordinary",) if self.spec.pointwise else ("exact", "spikes", "ordinary")
            names = [name for name in wanted if name in self.values[cell.dtype].names] or [cell.values]
            cell = cell._replace(values=names[int(rng.random() ** 2 * len(names))])
        if cell not in self._aims:
            generation = self.generation
            self._aims[cell] = Aim(
                self.settled(cell),
                self.partners,
                self.most,
                generation.boundaries,
                generation.conventions,
                self.spec.pointwise,
                left_out=self.left_out,
            )
        return self._aims[cell]

    def cases(self, start: int, stop: int) -> Iterator[Case]:
        for block in range(start // SEQUENCE_BLOCK, -(-stop // SEQUENCE_BLOCK)) if self.possible else ():
            first = block * SEQUENCE_BLOCK
            yield from self._block(block, stop)[max(start - first, 0) : stop - first]

    def _block(self, block: int, stop: int) -> list[Case]:
        """Its cases up to at least `stop`. They share one random stream, since seeding one is dear."""
        rng, calls = Random(self._base + block), list[Case]()
        for run in self._schedule.block(block):
            if run.start >= stop:
                return calls
            goal = self.goals.get(run.start % ROUND)
            case = goal and self._meeting(goal, run, rng)
            calls += [case] if case else self._calls(run, rng)
            if run.start % SEQUENCE_BLOCK == 0 and run.cell.mode == "static":
                calls[0] = replace(calls[0], into=self._destination(calls[0], block))
        if self.generation.invalid:
            calls[-1] = broken(calls[-1], rng, self.most) or calls[-1]
        return calls

    def _destination(self, case: Case, turn: int) -> Destination | None:
        if self.spec.graph:
            return None
        may_overwrite = self.spec.pointwise or self.spec.updates
        if turn % 2 and may_overwrite and overwritten_input(case) is not None:
            return Destination.INPUT
        layout = _OUTPUT_LAYOUTS[turn % len(_OUTPUT_LAYOUTS)]
        return layout if layout in self.layouts.names else Destination.DENSE

    def _meeting(self, goal: Goal, run: PlannedCalls, rng: Random) -> Case | None:
        """A case that meets the goal, if the generator makes one soon."""
        values = run.cell.values if run.cell.values in self.values[goal.dtype].names else "ordinary"
        cell = run.cell._replace(dtype=goal.dtype, shape=goal.shape, values=values)
        aim, seed = (
            goal.aimed(self._aim(run._replace(cell=cell), rng, revealing=1)._replace(key_axis=goal.key_axis)),
            int(rng.random() * 2**31),
        )
        best: Case | None = None
        for attempt in range(_GOAL_ATTEMPTS):
            if best and attempt >= _ATTEMPTS_AT_THE_IDEAL:
                break
            if attempt == _ATTEMPTS_AT_THE_KEY_AXIS:
                aim = aim._replace(key_axis=None)
            if attempt == _ATTEMPTS_AT_THE_IDEAL:  # the operator may have no call as small as the goal likes
                aim = aim._replace(most=max(aim.most, self.most))
            draw = Draw(self.spec, aim, rng.random, rng.random)
            case = drawn_case(self.spec, draw, seed, rule=self.generation.rule)
            case = goal.reached(case) if case and (goal.shape == "empty" or _has_elements(case)) else None
            if case and case.inferred[1] is None:
                if goal.is_ideal(case):
                    return case
                best = max(best or case, case, key=goal.fullness_of)
        return best

    def _calls(self, run: PlannedCalls, rng: Random) -> list[Case]:
        aim, seed = self._aim(run, rng), int(rng.random() * 2**31)
        if self.spec.lists_nodes:  # each graph is prepared anew, so a sequence would only repeat it
            return [self._first(aim, rng, seed + at)[0] for at in range(1 + len(run.later))]
        # Attributes may fix every extent, as a `normalized_shape` that is the whole shape does.
        for _ in range(_SEQUENCE_ATTEMPTS):
            first, draw, choices = self._first(aim, rng, seed)
            calls = [first]
            for shape in run.later:
                calls.append(self._later(calls, draw, choices, aim._replace(later=shape), rng))
            if not run.later or any(_shapes(case) != _shapes(first) for case in calls[1:]):
                break
        return _with_fixed_axes(calls) if run.later and rng.random() < 0.5 else calls

    def _first(self, aim: Aim, rng: Random, seed: int) -> tuple[Case, Draw, list[float]]:
        """A case, its draw, and the random numbers behind all its choices but the extents."""
        choices: list[float] = []

        def recorded() -> float:
            choices.append(number := rng.random())
            return number

        uniform = rng.random if aim.cell.mode == "static" else recorded
        for attempt in range(_PATIENCE):
            choices.clear()
            if attempt >= _PATIENCE // 2:  # this dtype may not have the shape class under the size limit
                aim = aim._replace(cell=aim.cell._replace(shape=self._schedule.shape(attempt)))
            draw = Draw(self.spec, aim, uniform, rng.random)
            case = drawn_case(self.spec, draw, seed, rule=self.generation.rule)
            if case and (
                ((cell := case.cell).shape == aim.cell.shape and cell.layout == aim.cell.layout)
                or ((attempt >= _ATTEMPTS or self.spec.lists_nodes) and self.admits(cell))
                or attempt >= _PATIENCE * 3 // 4
            ):
                return case, draw, choices
        raise RuntimeError(f"the generator of {self.spec.name} makes no legal case for {aim.cell}")

    def admits(self, cell: Cell) -> bool:
        shapes, layouts = self.generation.shapes, self.generation.layouts
        return cell.shape in (shapes or (cell.shape,)) and cell.layout in (layouts or (cell.layout,))

    def _later(self, calls: list[Case], drawn: Draw, choices: list[float], aim: Aim, rng: Random) -> Case:
        """The first call with other extents: all new, or as many as leave its attributes the same."""
        first, before = calls[0], (*calls[-1].before, calls[-1].inputs)
        filtered = self.generation.shapes or self.generation.layouts
        for attempt in range(6):
            keep = _keeper(drawn.extents, attempt, rng) if attempt else None
            draw = Draw(self.spec, aim, chain(choices, repeat(0.0)).__next__, rng.random, keep)
            inputs, attrs = _drawn_call(self.spec, draw)
            if attrs == first.attrs and _same_kinds(inputs, first.inputs):
                case = _next_call(first, inputs, before)
                legal = case.inferred[1] is None and case.elements <= self.most
                if legal and (not filtered or self.admits(case.cell)):
                    return case
        return _next_call(first, first.inputs, before)


def _next_call(first: Case, inputs: Inputs, before: tuple[Inputs, ...]) -> Case:
    return Case(
        first.op,
        inputs,
        first.attrs,
        first.seed,
        first.mode,
        before,
        rule=first.rule,
        conventions=first.conventions,
    )


def _keeper(extents: list[int], attempt: int, rng: Random) -> Callable[[int, int], int]:
    """Change only the leading extent at the second attempt, and any few at later ones."""

    def keep(position: int, drawn: int) -> int:
        changes = position == 0 if attempt == 1 else rng.random() < 0.4
        return drawn if changes or position >= len(extents) else extents[position]

    return keep


def _has_elements(case: Case) -> bool:
    return case.cell.shape != "empty" and not any(0 in (output.shape or ()) for output in case.inferred[0])


def _shapes(case: Case) -> list[Shape]:
    return [tensor.shape for tensor in case.tensors]


def _same_kinds(first: Inputs, second: Inputs) -> bool:
    """Whether they have what all the calls of a sequence share: the same tensors, dtypes and ranks."""
    if len(first) != len(second):
        return False
    for a, b in zip(first, second, strict=True):
        if isinstance(a, Tensor) and isinstance(b, Tensor):
            if a.dtype != b.dtype or len(a.shape) != len(b.shape):
                return False
        elif not (_same_kinds(a, b) if isinstance(a, tuple) and isinstance(b, tuple) else a is b):
            return False
    return True


def _with_fixed_axes(calls: list[Case]) -> list[Case]:
    """The sequence with only those axes left open that change, if some do and some do not."""
    changing, fixed = [], False
    for shapes in zip(*map(_shapes, calls), strict=True):
        extents = list(zip(*shapes, strict=True))
        changing.append(tuple(axis for axis, met in enumerate(extents) if len(set(met)) > 1))
        fixed |= len(changing[-1]) < len(extents)
    if not (fixed and any(changing)):
        return calls

    def marked(case: Case) -> Inputs:
        axes = iter(changing)
        return mapped(case.inputs, lambda tensor: replace(tensor, dynamic=next(axes)))

    every = list(map(marked, calls))
    return [_next_call(case, every[at], tuple(every[:at])) for at, case in enumerate(calls)]
