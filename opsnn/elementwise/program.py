"""From a formula to a list of instructions over as few temporary buffers as it needs."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import npu
from npu import DType, LocalTensor
from npu.isa import DENSE
from opsnn.elementwise.conversions import Wanted, narrow, stored_as, widen
from opsnn.elementwise.value import Instruction, Value, accumulate, fill_block

Formula = Callable[..., Any]
T = TypeVar("T")
MOST_PROGRAMS = 4096
_WORTH_JOINING = 2048  # elements; rows that lie end to end then go as one run, which starts the pipe once


class Place(NamedTuple):
    """One of a program's tensors, as some type: its outputs come first, then inputs, then temporaries."""

    number: int
    dtype: DType
    is_block: bool


class Program:
    """Straight-line vector code. Each temporary takes four bytes of UB for each element of a tile."""

    def __init__(self, results: Sequence[Value], inputs: Sequence[Value]) -> None:
        self.temporaries = 0
        self._places: dict[Place, int] = {}
        self._constants: list[Any] = []
        # Each step's arguments are positions in the places, or from the end, in the constants.
        self._steps: list[tuple[Instruction, list[int]]] = []
        self._grains: list[int] = []  # for each step: rows of a multiple of this have no padding
        self._blocks: list[int] = []  # the places that are one block for the whole tile
        self._results, self._inputs = results, inputs
        given = set(map(id, inputs))
        self._allocate(walk(results, lambda x: id(x) in given)[0], results, inputs)
        self._finest_grain = min(self._grains, default=1)

    def allocate(self, count: int) -> tuple[LocalTensor, ...]:
        """In a kernel: temporaries for tiles of `count` elements, with rows padded to 8."""
        return tuple([npu.local(npu.float32, count) for _ in range(self.temporaries)])

    def __call__(self, tensors: tuple[LocalTensor, ...], width: int, repeats: int = 1) -> None:
        """In a kernel: compute one tile. `tensors` are the outputs, the inputs, then the temporaries."""
        is_joined = repeats > 1 and width * repeats >= _WORTH_JOINING and width % self._finest_grain == 0
        if not is_joined:
            self._run_by_rows(width, repeats, self, tensors)
        else:
            self._run_joined(tensors, width, repeats)

    def _operands(self, tensors: tuple[LocalTensor, ...]) -> list[Any]:
        operands = [
            tensors[number] if tensors[number].dtype is dtype else tensors[number].view(dtype)
            for number, dtype, _ in self._places
        ]
        for position in self._blocks:
            operands[position] = operands[position].strided(0, 0)
        return operands + self._constants

    @staticmethod
    @npu.template
    @npu.routine  # for programs with masks, whose widths are in bytes
    def _run_by_rows(width: int, repeats: int, program: "Program", tensors: tuple[LocalTensor, ...]) -> None:
        operands = program._operands(tensors)
        for instruction, arguments in program._steps:
            instruction(*[operands[position] for position in arguments], width, repeats)

    @npu.routine
    def _run_joined(self, tensors: tuple[LocalTensor, ...], width: int, repeats: int) -> None:
        operands = self._operands(tensors)
        for (instruction, arguments), grain in zip(self._steps, self._grains, strict=True):
            given = [operands[position] for position in arguments]
            is_run = width % grain == 0 and all(_is_unbroken(x) for x in given if type(x) is LocalTensor)
            instruction(*given, *((width * repeats, 1) if is_run else (width, repeats)))

    def apart(self, shared: tuple[bool, ...]) -> "Parts | None":
        """Split off what follows from the `shared` inputs alone. None if that would be a whole result."""
        pairs = list(zip(self._inputs, shared, strict=True))
        given, fixed, constants = set(map(id, self._inputs)), {id(x) for x, flag in pairs if flag}, set[int]()
        for value in walk(self._results, lambda x: id(x) in given)[0]:
            sources = set(map(id, value.sources)) - constants
            if sources <= fixed:
                (fixed if sources else constants).add(id(value))
        if any(id(y) in fixed for y in self._results):
            return None
        ends = walk(self._results, lambda x: id(x) in given or (id(x) in fixed and x.dtype.size == 4))[1]
        kept = [x for x in ends if id(x) in fixed]
        homed = [Value(x.dtype, npu.copy, x) if id(x) in given else x for x in kept]
        return Parts(
            Program(homed, [x for x, flag in pairs if flag]),
            Program(self._results, [x for x, flag in pairs if not flag] + kept),
            len(kept),
        )

    def _position(self, argument: Any, homes: dict[int, int]) -> int:
        if isinstance(argument, Value):
            place = Place(homes[id(argument)], stored_as(argument.dtype), argument.instruction is fill_block)
            if place.is_block and place not in self._places:
                self._blocks.append(len(self._places))
            return self._places.setdefault(place, len(self._places))
        self._constants.insert(0, argument)
        return -len(self._constants)

    def _allocate(self, values: list[Value], results: Sequence[Value], inputs: Sequence[Value]) -> None:
        homes = {id(value): number for number, value in enumerate([*results, *inputs])}
        first_temporary, free = len(homes), list[int]()
        last_use = {id(source): value for value in values for source in value.sources}
        for value in values:
            ending = {id(x): x for x in value.sources if last_use[id(x)] is value}
            ending = {key: x for key, x in ending.items() if homes[key] >= first_temporary}
            if id(value) not in homes:
                reusable = [key for key, x in ending.items() if _may_overwrite(value, x)]
                if reusable:
                    homes[id(value)] = homes[reusable[0]]
                    del ending[reusable[0]]
                elif free:
                    homes[id(value)] = free.pop()
                else:
                    homes[id(value)] = first_temporary + self.temporaries
                    self.temporaries += 1
            free += [homes[key] for key in ending]
            self._steps.append(
                (value.instruction, [self._position(x, homes) for x in (value, *value.arguments)])
            )
            self._grains.append(max(_per_block(x.dtype) for x in (value, *value.sources)))


class Parts(NamedTuple):
    """A program in two. The outputs of the first, of four bytes each, are the last inputs of the rest."""

    first: Program
    rest: Program
    kept: int


def _is_unbroken(x: LocalTensor) -> bool:
    return x.pitch == DENSE or x.pitch == x.block_stride == 0


def _per_block(dtype: DType) -> int:
    return 8 * npu.BLOCK if dtype is npu.bool_ else dtype.per_block


def _may_overwrite(value: Value, source: Value) -> bool:
    if source.instruction is fill_block:
        return False
    if value.instruction is accumulate and source is not value.arguments[0]:
        return False
    is_mask = (value.dtype is npu.bool_, source.dtype is npu.bool_)
    return is_mask[0] == is_mask[1] and value.dtype.size == source.dtype.size


def walk(roots: Sequence[Value], stops_at: Callable[[Value], bool]) -> tuple[list[Value], list[Value]]:
    """The values to compute for `roots`, sources first, and the given ones that they start from."""
    seen: set[int] = set()
    computed: list[Value] = []
    given: list[Value] = []
    stack = [(value, False) for value in reversed(roots)]
    while stack:
        value, sources_done = stack.pop()
        if sources_done:
            computed.append(value)
        elif id(value) not in seen:
            seen.add(id(value))
            if stops_at(value):
                given.append(value)
            else:
                stack.append((value, True))
                stack += [(source, False) for source in reversed(value.sources)]
    return computed, given


_compiled: dict[tuple[Any, ...], Any] = {}


def once(key: tuple[Any, ...], make: Callable[..., T], *arguments: Any) -> T:
    """`lru_cache` for arguments that have no hash, such as attributes."""
    if (made := _compiled.get(key)) is None:
        if len(_compiled) == MOST_PROGRAMS:
            _compiled.clear()
        made = _compiled[key] = make(*arguments)
    return made


def compile_formula(
    formula: Formula,
    inputs: Sequence[DType | None],
    outputs: Sequence[DType],
    attrs: Mapping[str, Any] | None = None,
    operands: Wanted | None = None,
) -> Program:
    """The program for tiles of these dtypes. An input of None is absent, and has no tensor in the program.

    The formula gets each input in the working type of `operands`, or else in that of its own dtype.
    """
    key = (formula, *inputs, operands, *outputs, len(outputs), repr(attrs))
    return once(key, _compile, formula, inputs, outputs, attrs or {}, operands)


def _compile(
    formula: Formula,
    inputs: Sequence[DType | None],
    outputs: Sequence[DType],
    attrs: Mapping[str, Any],
    operands: Wanted | None,
) -> Program:
    stored = [Value(stored_as(dtype), npu.copy) if dtype else None for dtype in inputs]
    given = [
        None if x is None or dtype is None else widen(x, operands or dtype)
        for x, dtype in zip(stored, inputs, strict=True)
    ]
    sources = [x for x in stored if x is not None]
    computed = formula(*given, **attrs)
    results: list[Value] = []
    for x, dtype in zip(computed if isinstance(computed, list | tuple) else [computed], outputs, strict=True):
        x = narrow(x, dtype)
        has_a_home = any(x is other for other in (*sources, *results))
        results.append(Value(x.dtype, npu.copy, x) if has_a_home else x)
    return Program(results, sources)
