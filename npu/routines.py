"""Repeating a kernel's instructions without running its Python code again.

They are still checked, timed and executed each time.
"""

import struct
import sys
from collections.abc import Callable
from functools import wraps
from types import CodeType
from typing import Any, NamedTuple, ParamSpec, TypeVarTuple

from npu import cores, log
from npu.buffers import Stateful
from npu.log import pending, recorded
from npu.tensor import GlobalTensor

P = ParamSpec("P")
Ts = TypeVarTuple("Ts")

# A global tensor has no block stride. That word marks the cells that come from an argument, and numbers it.
_MOST_PLACES = 1 << 16
_MARK = 0x7FF5A1C3E97D * _MOST_PLACES
_MARK_BYTES = (_MARK // _MOST_PLACES).to_bytes(6, sys.byteorder)
_OFFSET_TO_MARK = 2  # words of a cell
_pack_word = struct.Struct("q").pack
_MOST_TEMPLATES = 4096


def routine(function: Callable[P, None]) -> Callable[P, None]:
    """Let a run of instructions skip Python when a launch repeats it with the same arguments.

    The function must depend only on its arguments, which are hashable, and must not allocate, use queues,
    wait for cores or read values.
    """

    @wraps(function)
    def replay(*args: P.args, **kwargs: P.kwargs) -> None:
        key = (function, args, *kwargs.items()) if kwargs else (function, args)
        rows = recorded.get(key)
        if rows is None:
            start, earlier = len(pending), log.taken
            function(*args, **kwargs)
            if log.taken == earlier:  # else a debugger looked at a tensor, and some of the rows are gone
                recorded[key] = b"".join(pending[start:])
        else:
            pending.append(rows)

    return replay


class _Blank:
    """Stands for a number in a row. It has no arithmetic, so nothing else can come to depend on it."""

    def __init__(self, mark: int) -> None:
        self._mark, self.packed = mark, _pack_word(mark)

    def __index__(self) -> int:
        if sys._getframe(1).f_globals["__name__"] not in (log.__name__, __name__):  # such as range(width)
            raise TypeError("a blank has no value")
        return self._mark

    def __float__(self) -> float:
        raise TypeError("a blank has no value")

    def __eq__(self, other: object) -> bool:
        raise TypeError("a blank has no value")

    def __bool__(self) -> bool:
        return self != 0

    __hash__ = object.__hash__


_WIDTH, _REPEATS = _Blank(_MARK - 1), _Blank(_MARK - 2)


class _Template(NamedTuple):
    rows: bytes
    codes: dict[int, CodeType]
    # If it allocates: the core's `allocation` before it, and after.
    before: Any
    after: Any


def _with_blanks(function: Callable[..., None], args: tuple[Any, ...]) -> _Template | None:
    """None if the function computes with its width or repeats. The log and the core stay as they are."""
    core, start = cores.running().core, len(pending)
    before = _allocation()
    try:
        function(_WIDTH, _REPEATS, *args)
        after = _allocation()
        return _Template(
            b"".join(pending[start:]), dict(log.codes), before if after != before else None, after
        )
    except (TypeError, AttributeError, struct.error):
        return None
    finally:
        del pending[start:]
        core.buffers, core.used[:] = before[:2]


def _allocation() -> tuple[Any, ...]:
    """What the core has allocated, and all that decides whether more will fit."""
    launch = cores.running()
    return launch.core.buffers, tuple(launch.core.used), launch.core.is_cube, launch.machine.chip


def template(function: Callable[[int, int, *Ts], None]) -> Callable[[int, int, *Ts], None]:
    """A run of instructions whose first arguments are a width and repeats. It may make buffers and queues.

    If it only hands those two on to its instructions, it is repeated for all sizes and in later launches.
    """
    seen: set[tuple[Any, ...]] = set()
    templates: dict[tuple[Any, ...], _Template | None] = {}

    @wraps(function)
    def replay(width: int, repeats: int, /, *args: *Ts) -> None:
        made = templates.get(args)
        # Only after a plain run: most never come again, and a hazard must not meet a blank.
        if not made and args in seen and args not in templates:
            made = templates[args] = _with_blanks(function, args)
        if not made or (made.before and made.before != _allocation()):
            function(width, repeats, *args)
            if len(seen) == _MOST_TEMPLATES:
                seen.clear()
                templates.clear()
            seen.add(args)
            return
        if made.before:
            core = cores.running().core
            core.buffers, core.used[:] = made.after[:2]
        log.codes.update(made.codes)
        pending.append(
            made.rows.replace(_WIDTH.packed, _pack_word(width)).replace(_REPEATS.packed, _pack_word(repeats))
        )

    return replay


class _Recording:
    """A call's rows, where its global tensors started, and the state in which it left the core."""

    __slots__ = ("_places", "_rows", "_uses", "buffers", "states", "used")

    def __init__(
        self, rows: bytes, places: list[GlobalTensor], core: cores.Core, args: tuple[Any, ...]
    ) -> None:
        self._rows, self._places, self.buffers, self.used = rows, places, core.buffers, tuple(core.used)
        self.states = [(at, x.state()) for at, x in enumerate(args) if isinstance(x, Stateful)]
        self._uses: list[tuple[int, int, int]] | None = None

    def moved_to(self, places: list[GlobalTensor]) -> bytearray:
        rows = bytearray(self._rows)
        words = memoryview(rows).cast("q")
        if self._uses is None:
            self._uses = self._find_uses(words)
        for word, number, distance in self._uses:
            words[word] = places[number].offset + distance
        return rows

    def _find_uses(self, words: memoryview) -> list[tuple[int, int, int]]:
        """For each marked cell: the word of its offset, its argument, and how far it lies from that."""
        uses, at = [], -1
        while (at := self._rows.find(_MARK_BYTES, at + 1)) >= 0:
            word, number = at // 8 - _OFFSET_TO_MARK, words[at // 8] - _MARK
            uses.append((word, number, words[word] - self._places[number].offset))
        return uses


def relocatable(function: Callable[[*Ts], None]) -> Callable[[*Ts], None]:
    """A `routine` that is also repeated where its arguments that are global tensors start elsewhere.

    It may allocate buffers, and use queues that it makes or that are `Stateful` arguments.
    """

    @wraps(function)
    def replay(*args: *Ts) -> None:
        launch = cores.running()
        if launch.size == 1:  # it is small, or it would have more cores
            return function(*args)
        core = launch.core
        places: list[GlobalTensor] = []
        given: tuple[Any, ...] = args
        forms: list[Any] = [function, core.buffers, *core.used]
        for x in given:
            if type(x) is not GlobalTensor:
                forms.append(x.state() if isinstance(x, Stateful) else x)
            elif x.block_stride >= _MARK or len(places) == _MOST_PLACES:  # an outer call's marks must stay
                return function(*args)
            else:
                forms.append((x.buffer, x.dtype, x.pitch))
                places.append(x)
        if recording := recorded.get(key := tuple(forms)):
            pending.append(rows := recording.moved_to(places))
            core.buffers, core.used[:] = recording.buffers, recording.used
            for at, state in recording.states:
                given[at].restore(state)
            launch.replayed_bytes += len(rows)
            return None
        marks, start, earlier = iter(range(_MARK, _MARK + _MOST_PLACES)), len(pending), log.taken
        marked: Any = [x.marked(next(marks)) if type(x) is GlobalTensor else x for x in given]
        function(*marked)
        if log.taken == earlier:
            recorded[key] = _Recording(b"".join(pending[start:]), places, core, given)
        return None

    return replay
