"""Runs a formula of opsnn on tensors in UB, with its temporaries in the engine's spare memory."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import npu
from npu import DType, LocalTensor, float32
from npu.dtypes import BLOCK
from npu.isa import DENSE, SPARE_BYTES
from opsnn.elementwise import Formula, Value
from opsnn.elementwise.conversions import narrow, widen
from opsnn.elementwise.formulas import same
from opsnn.elementwise.program import Program, walk
from opsnn.rowwise import LENGTH
from opsnn.rowwise.stages import Graph, Varies
from opsnn.rowwise.values import Reduction

Operand = LocalTensor | float
Function = Callable[..., None]  # of a Spare, a call's operands, and its sizes
PIECE = 8192  # elements that a formula takes at a time


class Spare:
    """Hands out the spare memory. A copy gives back all that it takes when it is dropped."""

    def __init__(self, buffer: int, top: int = 0) -> None:
        self._buffer, self._top = buffer, top

    def copy(self) -> "Spare":
        return Spare(self._buffer, self._top)

    def take(self, dtype: DType, width: int, rows: int = 1) -> LocalTensor:
        tensor = LocalTensor(self._buffer, dtype, self._top)
        self._top += rows * dtype.align(width) * dtype.size
        if self._top > SPARE_BYTES:
            raise NotImplementedError("the simulator's high-level functions have no room for so large a tile")
        return tensor

    def blocks(self, rows: int) -> LocalTensor:
        """For a number of each row."""
        return self.take(float32, 1, rows).per_row()

    def spread(self, packed: LocalTensor, rows: int) -> LocalTensor:
        """Numbers that follow one another, as one for each row."""
        blocks = self.take(packed.dtype, 1, rows)
        npu.brcb(blocks, packed, rows)
        return blocks.per_row()

    def pack(self, packed: LocalTensor, blocks: LocalTensor, rows: int) -> None:
        """The reverse of `spread`, from float32."""
        numbers = self.take(float32, rows)
        npu.reduce_max(numbers, blocks.strided(float32.per_block), 1, rows)
        convert(self, packed, numbers, rows)


def convert(spare: Spare, dst: LocalTensor, src: LocalTensor, width: int, rows: int = 1) -> None:
    apply(spare, same, [dst], [src], width, rows)


def apply(
    spare: Spare,
    formula: Formula,
    outputs: Sequence[LocalTensor | None],
    inputs: Sequence[Operand | None],
    width: int,
    rows: int = 1,
) -> None:
    """An output of None is not wanted. A tensor that is `per_row()` has one number for each row.

    The formula may reduce each row. An output may lie where an input does.
    """
    if not (width and rows):
        return
    # Numbers are operands too, so that a new value needs no new plan.
    spare = spare.copy()
    tensors = [x if x is None or isinstance(x, LocalTensor) else _repeated(spare, x) for x in inputs]
    plan = _plan(formula, _kinds(outputs), _kinds(tensors))
    sources = [_with_pitch(x, width) for x in tensors if x]
    targets = [_with_pitch(y, width) for y in outputs if y]
    if plan.needs_length:
        sources.append(_repeated(spare, float(width)))
    columns = width if plan.reduces else min(width, PIECE)
    height = max(1, PIECE // float32.align(width))
    for row in range(0, rows, height):
        for column in range(0, width, columns):
            written, read = ([_piece(x, row, column) for x in side] for side in (targets, sources))
            _run(plan, spare.copy(), written, read, min(columns, width - column), min(height, rows - row))


def _repeated(spare: Spare, number: float) -> LocalTensor:
    block = spare.take(float32 if isinstance(number, float) else npu.int32, 1)
    npu.duplicate(block, number, block.dtype.per_block)
    return block.strided(0, 0)


def _with_pitch(x: LocalTensor, width: int) -> LocalTensor:
    return x.strided(x.dtype.align(width)) if x.pitch == DENSE else x


def _piece(x: LocalTensor, row: int, column: int) -> LocalTensor:
    return x[row * x.pitch // x.dtype.size + column * x.block_stride :]


class _Kind(NamedTuple):
    dtype: DType
    is_by_row: bool


def _kinds(tensors: Sequence[LocalTensor | None]) -> tuple[_Kind | None, ...]:
    return tuple(_Kind(x.dtype, not x.block_stride) if x else None for x in tensors)


class _Step(NamedTuple):
    """Computes one value into a place of its own. Places are numbered: the sources, then the steps."""

    kind: _Kind
    sources: list[int]
    program: Program | None
    reduce: Callable[..., None] | None = None


class _Plan(NamedTuple):
    steps: list[_Step]  # the last ones give the outputs
    reduces: bool
    needs_length: bool


@lru_cache(maxsize=1024)
def _plan(formula: Formula, outputs: tuple[_Kind | None, ...], inputs: tuple[_Kind | None, ...]) -> _Plan:
    stored = [kind and Value(kind.dtype, npu.copy) for kind in inputs]
    computed = formula(*[x if x is None else widen(x, x.dtype) for x in stored])
    wanted = zip(computed if isinstance(computed, list | tuple) else [computed], outputs, strict=True)
    results = [(narrow(value, kind.dtype), kind) for value, kind in wanted if kind]
    varies = {
        id(x): Varies.BY_ROW if kind.is_by_row else Varies.FULLY
        for x, kind in zip(stored, inputs, strict=True)
        if kind
    }
    graph = Graph(varies, [value for value, _ in results])
    needs_length = any(value is LENGTH for value in graph.values)
    places = {key: place for place, key in enumerate([*varies, *[id(LENGTH)] * needs_length])}
    first, steps = len(places), list[_Step]()

    def compute(value: Value, kind: _Kind) -> None:
        result = Value(value.dtype, npu.copy, value) if id(value) in places else value
        given = walk([result], lambda x: id(x) in places)[1]
        steps.append(_Step(kind, [places[id(x)] for x in given], Program([result], given)))

    def keep(value: Value) -> None:
        if id(value) not in places:
            compute(value, _Kind(value.dtype, id(value) in graph.by_row))
            places[id(value)] = first + len(steps) - 1

    for value in graph.values:
        if isinstance(value, Reduction):
            keep(value.sources[0])
            steps.append(
                _Step(_Kind(float32, True), [places[id(value.sources[0])]], None, value.reducer.along_row)
            )
            places[id(value)] = first + len(steps) - 1
        elif id(value) not in graph.by_row:  # what is the same along a row is computed once for it
            for source in value.sources:
                if id(source) in graph.by_row and source.dtype is float32 and source.sources:
                    keep(source)
    for value, kind in results:
        compute(value, kind)
    return _Plan(steps, any(step.reduce for step in steps), needs_length)


def _run(
    plan: _Plan, spare: Spare, targets: list[LocalTensor], sources: list[LocalTensor], width: int, rows: int
) -> None:
    is_in_place = any(y.buffer == x.buffer and _may_meet(x, y, width, rows) for x in sources for y in targets)
    given = [None] * (len(plan.steps) - len(targets)) + [None if is_in_place else y for y in targets]
    places = list(sources)
    for step, target in zip(plan.steps, given, strict=True):
        count = _count(step.kind, width)
        target = _as_tile(target) if target else spare.take(step.kind.dtype, count, rows)
        operands, temporary = [places[place] for place in step.sources], spare.copy()
        if step.program:
            temporaries = [temporary.take(float32, count, rows) for _ in range(step.program.temporaries)]
            step.program((target, *operands, *temporaries), count, rows)
        elif step.reduce:
            packed = temporary.take(float32, rows)
            step.reduce(packed, operands[0], width, rows)
            npu.brcb(target, packed, rows)
        places.append(target.per_row() if step.kind.is_by_row else target)
    if is_in_place:
        for target, step, result in zip(targets[::-1], plan.steps[::-1], places[::-1], strict=False):
            npu.copy(_as_tile(target), _as_tile(result), _count(step.kind, width), rows)


def _may_meet(x: LocalTensor, y: LocalTensor, width: int, rows: int) -> bool:
    first, second = sorted((x, y), key=lambda tensor: tensor.offset)
    length = width * first.dtype.size if first.block_stride else BLOCK
    return second.offset < first.offset + (rows - 1) * first.pitch + length


def _count(kind: _Kind, width: int) -> int:
    return kind.dtype.per_block if kind.is_by_row else width


def _as_tile(x: LocalTensor) -> LocalTensor:
    return x if x.block_stride else x.strided(x.dtype.per_block)
