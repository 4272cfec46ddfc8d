"""Runs recorded steps on one tile at a time, as compiled loops with calls of numpy between them."""

import ctypes
import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from itertools import count, groupby
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from cases.dtypes import Array
from cases.references import tiles
from cases.tensor import Shape

_LONGEST_LOOP = 40  # operations; in a longer loop the processor cannot overlap one pass with the next
_VECTOR_BYTES = 64  # of a cache line, and of the widest vector

Stage = Callable[[int, int], None]  # of a tile's first flat place, and its size
# How an array is seen from the results, nearest first: each a new shape, or a function that gives a view.
Views = tuple[Any, ...]
_numbers = count()


class Step:
    """An `array`; or a "move" of one operand; or an element-wise `function` of steps and numpy scalars."""

    __slots__ = ("array", "depth", "dtype", "function", "number", "operands", "quick", "shape")

    def __init__(
        self, shape: Shape, dtype: np.dtype[Any], function: Any, operands: Sequence[Any], quick: bool = False
    ) -> None:
        self.shape, self.dtype = shape, dtype
        self.function, self.operands, self.quick = function, operands, quick
        self.array: Array | None = None
        self.number = next(_numbers)
        self.depth = 1
        for x in operands:
            if isinstance(x, Step) and x.depth >= self.depth:
                self.depth = x.depth + 1


class _Broadcast(NamedTuple):
    shape: Shape

    def __call__(self, array: Array) -> Array:
        return np.broadcast_to(array, self.shape)


class _Value:
    """What a step gives for a tile, however many times it was recorded."""

    __slots__ = ("buffer", "dtype", "entries", "last_stage", "memory", "number", "operands", "source", "step")

    def __init__(self, dtype: np.dtype[Any], source: Any, step: Any = None, operands: Any = ()) -> None:
        self.dtype, self.step, self.operands = dtype, step, operands
        self.source = source  # an array whose elements are read in row-major order, or a constant
        self.number: int = 0 if step is None else step.number
        self.last_stage = -1
        self.buffer: Any = source if isinstance(source, np.generic) else None
        self.memory: Any = None  # of its buffer
        self.entries: list[tuple[Any, int]] = []  # the loops' tables that hold its address, and where

    def part(self, size: int) -> Any:
        return self.buffer[:size] if self.buffer.ndim else self.buffer


class _Memory(NamedTuple):
    """Aligned, and with room for the last pass of a loop to overrun."""

    array: Array
    address: int

    @classmethod
    def new(cls) -> "_Memory":
        array = np.empty(8 * tiles.CHUNK + 2 * _VECTOR_BYTES, np.uint8)
        skipped = -(address := array.ctypes.data) % _VECTOR_BYTES
        return cls(array[skipped:], address + skipped)


def _seen(array: Array, views: Views) -> Array:
    """A last reshape is left out, as it keeps the order of the elements and might need a copy."""
    shape = array.shape
    for view in views:
        array = view(array.reshape(shape)) if callable(view) else array
        shape = array.shape if callable(view) else view
    return array.reshape(-1) if array.flags.c_contiguous else array.squeeze()


def _copy(source: Array, start: int, into: Array) -> None:
    """A run of elements in row-major order: the end of a row, whole rows, and the start of a row."""
    if source.ndim == 1:
        into[:] = source[start : start + into.size]
        return
    length = source.size // len(source)
    row, skipped = divmod(start, length)
    if skipped:
        _copy(source[row], skipped, into[: length - skipped])
        row, into = row + 1, into[length - skipped :]
    rows, rest = divmod(into.size, length)
    if rows:
        into[: rows * length].reshape(rows, *source.shape[1:])[...] = source[row : row + rows]
    if rest:
        _copy(source[row + rows], 0, into[-rest:])


def _reader(value: _Value) -> Stage:
    """Loops read a dense source where it lies, except where their last pass would overrun it."""
    source, own = value.source, value.buffer
    base, end = source.ctypes.data, source.size - _VECTOR_BYTES if source.flags.c_contiguous else 0

    def read(start: int, size: int) -> None:
        if start + size <= end:
            value.buffer, address = source[start:], base + start * source.itemsize
        else:
            value.buffer, address = own, value.memory.address
            _copy(source, start, own[:size])
        for table, at in value.entries:
            table[at] = address

    return read


def _by_numpy(values: Sequence[_Value], _start: int, size: int) -> None:
    computed: dict[_Value, Array] = {}
    for value in values:
        operands = [computed[x] if x in computed else x.part(size) for x in value.operands]
        if isinstance(function := value.step.function, str):
            computed[value] = getattr(operands[0], function)(value.dtype)
        else:
            computed[value] = function(*operands)
        if value.buffer is not None:
            value.buffer[:size] = computed[value]


class Patch(NamedTuple):
    """A step's function of old elements, a mask and more. Only tiles where the mask is set need it."""

    overwrite: Callable[..., None]


def _patch(value: _Value, _start: int, size: int) -> None:
    old, mask, *others = value.operands
    if value.buffer is not old.buffer:
        value.buffer[:size] = old.part(size)
    if np.count_nonzero(mask.part(size)):
        value.step.function.overwrite(*[x.part(size) for x in (value, mask, *others)])


class _Values:
    """The distinct values behind some steps. Views are passed down to the arrays that they start from."""

    def __init__(self) -> None:
        self._known: dict[Hashable, _Value] = {}
        self._visited: dict[Hashable, _Value] = {}

    def of(self, step: Any, views: Views = ()) -> _Value:
        if not isinstance(step, Step):
            return self._distinct((step.dtype, step.tobytes()), step.dtype, step)
        if value := self._visited.get(place := (id(step), views)):
            return value
        if step.array is not None:
            seen = _seen(step.array, views)
            value = self._distinct((seen.dtype, seen.ctypes.data, seen.shape, seen.strides), seen.dtype, seen)
        elif step.function == "move":
            value = self.of(step.operands[0], (step.operands[1], *views))
        else:
            fitting = ((), shape := step.shape)
            operands = tuple(
                [
                    self.of(x, views if x.shape in fitting else (_Broadcast(shape), *views))
                    for x in step.operands
                ]
            )
            key = (step.function, step.dtype, step.quick, operands)
            value = self._distinct(key, step.dtype, None, step, operands)
            value.number = min(value.number, step.number)
        self._visited[place] = value
        return value

    def _distinct(self, key: Hashable, *description: Any) -> _Value:
        return self._known.get(key) or self._known.setdefault(key, _Value(*description))

    def computed(self) -> list[_Value]:
        """In the order in which the formula computed them, which keeps few of them waiting."""
        return sorted([value for value in self._known.values() if value.operands], key=attrgetter("number"))


def _loops() -> Any:
    from cases.references.compiled import loops  # small cases never need LLVM, which is slow to import

    return loops


def _groups(values: Sequence[_Value], quick: bool) -> Iterator[tuple[str, list[_Value]]]:
    """Runs of values that one loop can compute, and the single values between them, each with its kind."""
    kind_of = _loops().kind_of

    def kind(x: _Value) -> str:
        return kind_of(x.step.function, x.dtype, tuple([y.dtype for y in x.operands]), quick and x.step.quick)  # type: ignore[no-any-return]

    for name, alike in groupby(values, kind):
        run = list(alike)
        count = -(-len(run) // _LONGEST_LOOP) if name == "simple" else len(run)
        yield from ((name, run[part]) for part in tiles.stretches(len(run), count))


def _loop(inputs: Sequence[_Value], values: Sequence[_Value], work: float) -> Stage | None:
    loops, numbers = _loops(), {value: at for at, value in enumerate((*inputs, *values))}
    given = tuple([(x.dtype, bool(x.buffer.ndim)) for x in inputs])
    operations = tuple([(x.step.function, x.dtype, tuple([numbers[y] for y in x.operands])) for x in values])
    outputs = [value for value in values if value.buffer is not None]
    function = loops.compiled(loops.Loop(given, operations, tuple([numbers[x] for x in outputs])), work)
    if not function:
        return None
    table = (ctypes.c_uint64 * (len(inputs) + len(outputs)))()
    for at, x in enumerate((*inputs, *outputs)):
        table[at] = x.memory.address if x.memory else int.from_bytes(x.buffer.tobytes(), "little")
        x.entries.append((table, at))
    return lambda _start, size: function(table, size)


class Program:
    """Gives any run of up to `CHUNK` elements of some steps of one size, in row-major order.

    A loop that has not yet met enough `work`, in elements, is left to numpy, which gives the same bits.
    Unless it is `quick`, so are all elementary functions.
    """

    def __init__(self, results: Sequence[Step], work: int, quick: bool) -> None:
        self._size, self._longest, distinct = math.prod(results[0].shape), tiles.CHUNK, _Values()
        self._results = [distinct.of(result) for result in results]
        self._stages: list[Stage] = []
        self._spare: list[_Memory] = []
        self._held: list[_Memory] = []  # the loops know it only by its address
        groups = list(_groups(distinct.computed(), quick))
        for at, (_, values) in enumerate(groups):
            for value in values:
                for operand in value.operands:
                    operand.last_stage = at
        for result in self._results:
            result.last_stage = len(groups)
        for at, (kind, values) in enumerate(groups):
            self._add_stage(at, kind, values, work)
        self._give_buffers(*self._results)

    def _add_stage(self, at: int, kind: str, values: list[_Value], work: int) -> None:
        own, first = set(values), values[0]
        inputs = list(dict.fromkeys([x for value in values for x in value.operands if x not in own]))
        self._give_buffers(*inputs)
        ended = [x for x in inputs if x.last_stage == at and x.buffer.ndim]
        is_patch = isinstance(first.step.function, Patch)
        if is_patch and (old := first.operands[0]) in ended and old.source is None:
            first.buffer, first.memory = old.buffer, old.memory
            ended.remove(old)
        self._give_buffers(*[value for value in values if value.last_stage > at])
        # numpy's own functions would give other last bits than the quick ones.
        loop = None if kind == "numpy" else _loop(inputs, values, work if kind == "simple" else math.inf)
        self._stages.append(partial(_patch, first) if is_patch else loop or partial(_by_numpy, values))
        self._spare += [x.memory for x in ended]

    def _give_buffers(self, *values: _Value) -> None:
        for value in values:
            if value.buffer is not None:
                continue
            value.memory = self._spare.pop() if self._spare else _Memory.new()
            value.buffer = np.ndarray(tiles.CHUNK, value.dtype, value.memory.array)
            self._held.append(value.memory)
            if value.source is not None:
                self._stages.append(_reader(value))

    @np.errstate(all="ignore")
    def run(self, start: int, size: int) -> list[Array]:
        """The next run overwrites these arrays."""
        assert 0 < size <= self._longest and start + size <= self._size
        for stage in self._stages:
            stage(start, size)
        return [result.buffer[:size] for result in self._results]
