"""From a row formula's stages to sweeps over the row's tiles, and the buffers that they use.

A row that fits in one tile takes one sweep through all stages. A longer row takes a sweep for each stage,
which reads the inputs again.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from opsnn.elementwise import Program, Value
from opsnn.elementwise.program import walk
from opsnn.rowwise.stages import Graph, Stage, Varies
from opsnn.rowwise.steps import OnElements, OnRows, Reduce, Spread, Steps
from opsnn.rowwise.values import LENGTH, POSITION, Reduction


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


class Plan:
    """Places in the kernel's table are the inputs', then the outputs', then those of `registers`."""

    def __init__(
        self, inputs: Sequence[Value], outputs: Sequence[Value], varies: Sequence[Varies], *, one_tile: bool
    ) -> None:
        self.sweeps: list[Sweep] = []
        self.finish = Steps()  # computes the outputs that have one number for each row
        self.registers: list[tuple[Register, int]] = []  # each with the place of the vector that it spreads
        self.folds = False  # some reduction has no instruction of its own
        self._first_register = len(varies)
        self._one_tile = one_tile
        self._inputs = {id(value): place for place, value in enumerate(inputs)}
        self._graph = Graph({key: varies[place] for key, place in self._inputs.items()}, outputs)
        self._places = dict(self._inputs)
        self._spread: dict[int, int] = {}
        self._held_tiles: dict[int, int] = {}
        self._free_tiles: list[int] = []
        self._spare_vectors: list[int] = []
        for value, kind in ((LENGTH, Register.LENGTH), (POSITION, Register.POSITION)):
            if any(value is used for used in self._graph.values):
                self._places[id(value)] = self._new(kind)
        placed = list(enumerate(outputs, len(inputs)))
        stored = {place: value for place, value in placed if varies[place] is not Varies.BY_ROW}
        statistics = {place: value for place, value in placed if varies[place] is Varies.BY_ROW}
        for stage in self._graph.stages(list(stored.values()), keeps=one_tile):
            self._add_stage(stage, {id(value): place for place, value in stored.items()})
        self._compute_vectors(self.finish, list(statistics.values()), list(statistics))

    def _add_stage(self, stage: Stage, outputs: dict[int, int]) -> None:
        if not (self._one_tile and self.sweeps):
            self.sweeps.append(Sweep())
        sweep = self.sweeps[-1]
        for key in map(id, stage.results):
            if key in outputs:
                self._places[key] = outputs[key]
                sweep.stores.append(outputs[key])
            else:
                self._places[key] = self._held_tiles[key] = self._take_tile()
        self._compute_tiles(sweep, stage.results, stage.given)
        for reduction, operand in stage.reductions:
            self._reduce(sweep, reduction, operand)
        ended = [key for key in self._held_tiles if key not in stage.still_needed]
        self._free_tiles += map(self._held_tiles.pop, ended)

    def _new(self, kind: Register, vector: int = -1) -> int:
        self.registers.append((kind, vector))
        return self._first_register + len(self.registers) - 1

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
            _, given = walk(results, lambda x: id(x) in self._places)
            program = Program(results, given)
            sources = [self._places[id(x)] for x in given]
            into.steps.append(OnRows(program, places + sources + self._scratch_vectors(program.temporaries)))
            self._places |= {id(x): place for x, place in zip(results, places, strict=True)}

    def _compute_tiles(self, sweep: Sweep, results: list[Value], given: list[Value]) -> None:
        prepare = sweep.on_tile if self._one_tile else sweep.before
        vectors = [x for x in given if id(x) in self._graph.by_row and id(x) not in self._spread]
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
