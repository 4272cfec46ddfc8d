"""From a row formula to sweeps over the row's tiles.

A value's level is the number of reductions that must end, one after another, before it can be computed.
A row that fits in one tile takes one sweep through all levels, and keeps values for the later ones.
A longer row takes a sweep for each level, which reads the inputs again and recomputes what it needs.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

import npu
from npu import float32, int32
from opsnn.elementwise import Program, Value
from opsnn.rowwise.steps import OnElements, OnRows, Reduce, Spread, Steps
from opsnn.rowwise.values import LENGTH, POSITION, Reduction


class Varies(Enum):
    """How an input or output changes over a tile."""

    BY_ROW = auto()  # it has one number for each whole row
    FULLY = auto()
    PARTLY = auto()  # along the row, but it is broadcast in the tile


class Register(Enum):
    TILE = auto()
    VECTOR = auto()  # a number for each row
    SPREAD = auto()  # a vector, as instructions on tiles read it
    LENGTH = auto()
    POSITION = auto()


@dataclass
class Sweep:
    before: Steps = field(default_factory=Steps)
    on_tile: Steps = field(default_factory=Steps)
    loads: set[int] = field(default_factory=set)
    stores: list[int] = field(default_factory=list)
    reductions: list[Reduce] = field(default_factory=list)


def as_elements(dst: npu.LocalTensor, src: npu.LocalTensor, width: int, repeats: int) -> None:
    """A copy that is a whole tile, even of a value that is broadcast."""
    npu.copy(dst, src, width, repeats)


def _sources(value: Value) -> list[Value]:
    return [argument for argument in value.arguments if isinstance(argument, Value)]


def _walk(roots: Sequence[Value], stops_at: Callable[[Value], bool]) -> tuple[list[Value], list[Value]]:
    """The values to compute for `roots`, sources first, and the given ones that they start from."""
    seen: set[int] = set()
    computed: list[Value] = []
    given: list[Value] = []

    def visit(value: Value) -> None:
        if id(value) not in seen:
            seen.add(id(value))
            is_given = stops_at(value)
            for source in [] if is_given else _sources(value):
                visit(source)
            (given if is_given else computed).append(value)

    for root in roots:
        visit(root)
    return computed, given


class Plan:
    """Places in the table are the inputs', then the outputs', then those of `registers`.

    Values compare element by element, so they are looked up by `id`.
    """

    def __init__(
        self, inputs: Sequence[Value], outputs: Sequence[Value], varies: Sequence[Varies], *, one_tile: bool
    ) -> None:
        self.sweeps: list[Sweep] = []
        self.finish = Steps()  # computes the outputs that have one number for each row
        self.registers: list[tuple[Register, int]] = []  # each with the place of the vector that it spreads
        self.folds = False  # some reduction has no instruction of its own
        self._varies = varies
        self._one_tile = one_tile
        self._inputs = {id(value): place for place, value in enumerate(inputs)}
        self._places = dict(self._inputs)
        self._spread: dict[int, int] = {}
        self._free_tiles: list[int] = []
        self._spare_vectors: list[int] = []
        self._level: dict[int, int] = {}
        self._by_row: set[int] = set()
        placed = list(enumerate(outputs, len(inputs)))
        self._schedule(self._classify(outputs), [pair for pair in placed if varies[pair[0]] is Varies.FULLY])
        statistics = {place: value for place, value in placed if varies[place] is Varies.BY_ROW}
        self._compute_vectors(self.finish, list(statistics.values()), list(statistics))

    def _classify(self, outputs: Sequence[Value]) -> list[Reduction]:
        """Find each value's level, and whether it has one number for each row."""
        values, _ = _walk(outputs, lambda _: False)
        for value in values:
            sources, key = _sources(value), id(value)
            self._level[key] = max([self._level[id(x)] for x in sources], default=0)
            if isinstance(value, Reduction):
                self._level[key] += 1
                by_row = True
            elif key in self._inputs:
                by_row = self._varies[self._inputs[key]] is Varies.BY_ROW
            else:
                by_row = all(id(x) in self._by_row for x in sources)
                by_row &= value is not POSITION and value.instruction is not as_elements
            if by_row:
                self._by_row.add(key)
            if value is LENGTH or value is POSITION:
                self._places[key] = self._new(Register.LENGTH if value is LENGTH else Register.POSITION)
        return [value for value in values if isinstance(value, Reduction)]

    def _schedule(self, reductions: list[Reduction], outputs: list[tuple[int, Value]]) -> None:
        levels = sorted(
            {self._level[id(x)] - 1 for x in reductions} | {self._level[id(y)] for _, y in outputs}
        )
        stages = []
        kept: set[int] = set()
        last_use: dict[int, int] = {}
        for level in levels:
            reduced = [(x, self._operand(x)) for x in reductions if self._level[id(x)] - 1 == level]
            stored = {id(y): place for place, y in outputs if self._level[id(y)] == level}
            wanted = [operand for _, operand in reduced] + [y for _, y in outputs if id(y) in stored]
            computed, given = _walk(wanted, lambda x: id(x) in kept or self._is_given(x))
            kept.update(id(x) for x in computed if self._one_tile and self._is_worth_keeping(x))
            last_use |= {id(x): level for x in given + wanted if self._one_tile or id(x) in stored}
            stages.append((level, reduced, stored, computed, given))
        held: dict[int, int] = {}
        for level, reduced, stored, computed, given in stages:
            if not (self._one_tile and self.sweeps):
                self.sweeps.append(Sweep())
            sweep, operands = self.sweeps[-1], {id(operand) for _, operand in reduced}
            results = [
                x
                for x in computed
                if id(x) in operands or id(x) in stored or self._is_used_later(x, level, last_use)
            ]
            held |= {id(x): self._take_tile() for x in results if id(x) not in stored}
            self._places |= held | stored
            sweep.stores += stored.values()
            self._compute_tiles(sweep, results, given)
            for reduction, operand in reduced:
                self._reduce(sweep, reduction, operand)
            for key in [key for key in held if not (key in kept and last_use[key] > level)]:
                self._free_tiles.append(held.pop(key))

    def _is_used_later(self, value: Value, level: int, last_use: dict[int, int]) -> bool:
        return self._one_tile and self._is_worth_keeping(value) and last_use.get(id(value), level) > level

    def _is_given(self, value: Value) -> bool:
        """Whether instructions on tiles read the value, where they would otherwise compute it."""
        if id(value) in self._inputs or value is POSITION or value is LENGTH:
            return True
        return id(value) in self._by_row and value.dtype in (float32, int32) and bool(_sources(value))

    def _is_worth_keeping(self, value: Value) -> bool:
        """A widened input costs less to make again than its room does."""
        sources = _sources(value)
        is_cheap = len(sources) < 2 and all(id(x) in self._inputs for x in sources)
        return value.dtype in (float32, int32) and not is_cheap

    def _operand(self, reduction: Reduction) -> Value:
        """What a reduction reads, as a whole tile."""
        (x,) = _sources(reduction)
        is_whole = id(x) in self._inputs and self._varies[self._inputs[id(x)]] is Varies.FULLY
        return Value(x.dtype, as_elements, x) if self._is_given(x) and not is_whole else x

    def _new(self, kind: Register, vector: int = -1) -> int:
        self.registers.append((kind, vector))
        return len(self._varies) + len(self.registers) - 1

    def _take_tile(self) -> int:
        return self._free_tiles.pop() if self._free_tiles else self._new(Register.TILE)

    def _scratch_tiles(self, count: int) -> list[int]:
        """Tiles that hold nothing from one step to the next."""
        self._free_tiles += [self._new(Register.TILE) for _ in range(count - len(self._free_tiles))]
        return self._free_tiles[:count]

    def _scratch_vectors(self, count: int) -> list[int]:
        self._spare_vectors += [self._new(Register.VECTOR) for _ in range(count - len(self._spare_vectors))]
        return self._spare_vectors[:count]

    def _compute_vectors(self, into: Steps, results: list[Value], places: list[int]) -> None:
        if results:
            _, given = _walk(results, lambda x: id(x) in self._places)
            program = Program(results, given)
            sources = [self._places[id(x)] for x in given]
            into.steps.append(OnRows(program, places + sources + self._scratch_vectors(program.temporaries)))
            self._places |= {id(x): place for x, place in zip(results, places, strict=True)}

    def _compute_tiles(self, sweep: Sweep, results: list[Value], given: list[Value]) -> None:
        prepare = sweep.on_tile if self._one_tile else sweep.before
        vectors = [x for x in given if id(x) in self._by_row and id(x) not in self._spread]
        missing = [x for x in vectors if id(x) not in self._places]
        self._compute_vectors(prepare, missing, [self._new(Register.VECTOR) for _ in missing])
        for x in vectors:
            self._spread[id(x)] = self._new(Register.SPREAD, self._places[id(x)])
            prepare.steps.append(Spread(self._spread[id(x)], self._places[id(x)], x.dtype))
        sweep.loads |= {self._inputs[id(x)] for x in given if id(x) in self._inputs}
        if results:
            program = Program(results, given)
            places = [self._spread.get(id(x), self._places[id(x)]) for x in results + given]
            sweep.on_tile.steps.append(OnElements(program, places + self._scratch_tiles(program.temporaries)))

    def _reduce(self, sweep: Sweep, reduction: Reduction, operand: Value) -> None:
        result = self._places[id(reduction)] = self._new(Register.VECTOR)
        self.folds |= not (reduction.reducer.along_row and reduction.is_float)
        spare = *self._scratch_vectors(1), *self._scratch_tiles(1)
        step = Reduce(reduction.reducer, reduction.dtype, result, self._places[id(operand)], *spare)
        sweep.on_tile.steps.append(step)
        sweep.reductions.append(step)
