"""A large array whose element-wise steps and views are only recorded, until a sum or a verdict needs them.

It stands in for a numpy array, so the arithmetic of errors is written once for both routes. Whatever else is
asked of it gets the whole array, which is as right and only needs more memory. It cannot be overwritten.
Where nothing is `recording`, each step gives a plain array.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from enum import Enum, auto
from functools import lru_cache, partial, partialmethod
from itertools import repeat
from operator import itemgetter
from typing import Any, cast

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from cases.dtypes import Array
from cases.references import tiles
from cases.references.compiled.program import Program, Step
from cases.references.tiles import is_large
from cases.tensor import Shape

_DEEPEST = 200  # steps that wait on one another; planning a program recurses through them
_VIEWS = (np.broadcast_to, np.transpose, np.swapaxes, np.moveaxis, np.squeeze, np.expand_dims, np.flip)
_OWN_METHODS = (np.reshape, np.ravel, np.clip, np.any, np.all, np.sum, np.prod, np.max, np.min, np.argmax)
_OF_FORM = (np.shape, np.ndim, np.size, np.result_type)
_BOOL = np.dtype(bool)


class Recording(Enum):
    OFF = auto()
    ON = auto()
    WITHOUT_WHOLE_ARRAYS = auto()


class NotRecordableError(Exception):
    """The formula does what only plain arrays can."""


_RECORDING, _QUICK = ContextVar("recording", default=Recording.OFF), ContextVar("quick", default=False)


@contextmanager
def recording(mode: Recording) -> Iterator[None]:
    token = _RECORDING.set(mode)
    try:
        yield
    finally:
        _RECORDING.reset(token)


def quickly(f: Callable[..., Array], *x: Array) -> Array:
    """f(*x), in which a recorded `exp` and its kin need not have numpy's last bits."""
    token = _QUICK.set(True)
    try:
        return f(*x)
    finally:
        _QUICK.reset(token)


def is_recording() -> bool:
    return _RECORDING.get() is not Recording.OFF


def is_recorded(array: Any) -> bool:
    return type(array) is Recorded


def recorded(array: Any, *, copy: bool = False) -> Array:
    """While recording, a large array as the start of recorded steps. `copy` one that may be overwritten."""
    if type(array) is np.ndarray and is_large(array.size) and is_recording():
        return start_of(array.copy() if copy and array.flags.writeable else array)
    return array  # type: ignore[no-any-return]


def start_of(array: Array) -> Array:
    """An array of any size as the start of recorded steps. It must stay as it is."""
    if is_recorded(array):
        return array
    x = Recorded(array.shape, array.dtype, None, ())
    x.array = array.view()
    x.array.flags.writeable = False
    return cast("Array", x)


def _plain(x: Any) -> Any:
    if type(x) in (list, tuple):
        return type(x)(map(_plain, x))
    return np.asarray(x) if is_recorded(x) else x


def _operand(x: Any, dtype: np.dtype[Any] | None) -> Any:
    if type(x) is Recorded:
        if x.depth > _DEEPEST:
            np.asarray(x)
        return x if dtype is None or dtype is x.dtype else x.astype(dtype)
    if dtype is not None and type(x) in (int, float):
        return dtype.type(x)
    array = np.asarray(x, dtype)
    if array.dtype.hasobject:
        raise NotRecordableError("it computes with Python's objects")
    if array.size == 1:
        return array.flat[0]
    return start_of(array.copy() if array is x and array.flags.writeable else array)  # it may be overwritten


def step(function: Any, dtype: np.dtype[Any], operands: Sequence[Any], as_dtypes: Sequence[Any] = ()) -> Any:
    """Record an element-wise function of plain arrays. Its operands are first converted `as_dtypes`."""
    shape: Shape = ()
    for x in operands:
        own = x.shape if type(x) is Recorded else () if type(x) in (int, float) else np.shape(x)
        if own and own != shape:
            shape = np.broadcast_shapes(shape, own) if shape else own
    given = list(map(_operand, operands, as_dtypes or repeat(None)))
    result = Recorded(shape, dtype, function, given, _QUICK.get())
    return result if is_recording() and 0 not in shape else whole(cast("Array", result))


@lru_cache(maxsize=1024)
def _loop_dtypes(ufunc: np.ufunc, given: tuple[Any, ...]) -> tuple[np.dtype[Any], ...]:
    return ufunc.resolve_dtypes((*given, *[None] * ufunc.nout))


def _dtype_of(x: Any) -> Any:
    """A Python number takes the dtype of the arrays beside it."""
    return x.dtype if type(x) is Recorded else type(x) if type(x) in (int, float) else np.asarray(x).dtype


def _one_result(ufunc: np.ufunc, at: int, *operands: Array) -> Any:
    return ufunc(*operands)[at]


def program_of(arrays: Sequence[Array], work: int = 0, quick: bool = True) -> Program:
    return Program([cast("Step", start_of(array)) for array in arrays], work or arrays[0].size, quick)


def tiles_of(*arrays: Array) -> Iterator[list[Array]]:
    """The same run of each of some arrays, run after run, in one memory. Plain arrays are a single run."""
    if not any(map(is_recorded, arrays)):
        yield list(arrays)
        return
    program, size = program_of(arrays), arrays[0].size
    for start in range(0, size, tiles.CHUNK):
        yield program.run(start, min(tiles.CHUNK, size - start))


def stretches_of(
    arrays: Sequence[Array], parts: Sequence[slice], *, quick: bool = True
) -> Iterator[list[Array]]:
    """Plain flat parts of arrays of one size."""
    waiting = [array for array in arrays if is_recorded(array) and cast("Step", array).array is None]
    program = program_of(waiting, quick=quick) if waiting else None
    for part in parts:
        computed = {id(array): np.empty(part.stop - part.start, array.dtype) for array in waiting}
        for start in range(part.start, part.stop, tiles.CHUNK) if program else ():
            runs = program.run(start, min(tiles.CHUNK, part.stop - start))  # type: ignore[union-attr]
            for array, run in zip(waiting, runs, strict=True):
                computed[id(array)][start - part.start :][: run.size] = run
        yield [computed[id(x)] if id(x) in computed else np.asarray(x).reshape(-1)[part] for x in arrays]


def whole(array: Array) -> Array:
    """As a plain array, which is not kept."""
    if not is_recorded(array):
        return array
    if (known := cast("Step", array).array) is not None:
        return known
    if is_large(array.size) and _RECORDING.get() is Recording.WITHOUT_WHOLE_ARRAYS:
        raise NotRecordableError("it needs a whole array")
    if not array.size:
        return np.empty(array.shape, array.dtype)
    [[flat]] = stretches_of([array], [slice(0, array.size)])
    return flat.reshape(array.shape)


def folded(
    combine: np.ufunc, arrays: Sequence[Array], axes: Shape | int, keepdims: bool, **options: Any
) -> list[Array]:
    """`combine.reduce` of each of some arrays of one shape, in one pass."""
    if not any(map(is_recorded, arrays)):
        return [combine.reduce(array, axes, keepdims=keepdims, **options) for array in arrays]
    shape, program = arrays[0].shape, program_of(arrays)
    axes = np.lib.array_utils.normalize_axis_tuple(axes, len(shape))
    kept = tuple(1 if axis in axes else extent for axis, extent in enumerate(shape))
    results: list[Array] = []
    for tile in tiles.tiles(shape):
        run, extents, place = tiles.span(tile, shape), tiles.shape_of(tile), tiles.within(tile, kept)
        parts = folded(
            combine, [x.reshape(extents) for x in program.run(run.start, len(run))], axes, True, **options
        )
        results = results or [np.empty(kept, part.dtype) for part in parts]
        later = any(tile[axis].start for axis in axes)
        for result, part in zip(results, parts, strict=True):
            result[place] = combine(result[place], part) if later else part
    return [recorded(result if keepdims else result.squeeze(axes)) for result in results]


class Recorded(Step, NDArrayOperatorsMixin):
    __slots__ = ()

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if self.array is None:
            self.array, self.operands, self.depth = whole(cast("Array", self)), (), 1
            self.array.flags.writeable = False
        return np.array(self.array, dtype, copy=copy or None)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(np.asarray(self), name)

    def item(self, place: int) -> Any:
        return self[tuple(map(int, np.unravel_index(place % self.size, self.shape)))].item()

    def __bool__(self) -> bool:
        return bool(np.asarray(self))

    def __iter__(self) -> Iterator[Any]:
        return iter(np.asarray(self))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        if method != "__call__" or options or ufunc.signature:
            if any(map(is_recorded, options.get("out", ()))) or (method == "at" and is_recorded(operands[0])):
                raise NotRecordableError("it overwrites an array")
            plain = {name: _plain(option) for name, option in options.items()}
            return getattr(ufunc, method)(*_plain(operands), **plain)
        dtypes = _loop_dtypes(ufunc, tuple(map(_dtype_of, operands)))
        if ufunc.nout == 1:
            return step(ufunc, dtypes[-1], operands, dtypes)
        results = enumerate(dtypes[ufunc.nin :])
        return tuple(step(partial(_one_result, ufunc, at), dtype, operands, dtypes) for at, dtype in results)

    def __array_function__(self, function: Any, _types: Any, args: Any, options: Any) -> Any:
        if function in _OF_FORM:
            return function(*[x._form() if is_recorded(x) else x for x in args], **options)
        if function is np.where and len(args) == 3:
            dtype = np.result_type(*[x.dtype if is_recorded(x) else x for x in args[1:]])
            return step(np.where, dtype, args, (_BOOL, dtype, dtype))
        if function in (np.take, np.take_along_axis) and args[0] is self and "out" not in options:
            return self._gathered(lambda array: function(array, *_plain(args[1:]), **options))
        if args and args[0] is self and not any(map(is_recorded, (*args[1:], *options.values()))):
            if function in _VIEWS:
                return self._moved(lambda array: function(array, *args[1:], **options))
            if function in _OWN_METHODS and options.keys() <= {"axis", "keepdims"}:
                return getattr(self, function.__name__)(*args[1:], **options)
            if function is np.nan_to_num and options.get("copy", len(args) == 1):
                return step(partial(function, **options), self.dtype, [self])
        return function(*_plain(args), **{name: _plain(option) for name, option in options.items()})

    def _form(self) -> Array:
        """An array of this shape and dtype that takes no memory."""
        return np.ndarray(self.shape, self.dtype, bytes(self.dtype.itemsize), strides=(0,) * self.ndim)

    def _moved(self, view: Callable[[Array], Array] | Shape) -> Any:
        """A small part is worked out at once. It is read-only, as writing to it would not reach the whole."""
        if self.array is not None and (callable(view) or self.array.flags.c_contiguous):
            array = view(self.array) if callable(view) else self.array.reshape(view)
            return recorded(array)
        shape = view(self._form()).shape if callable(view) else view
        result = Recorded(shape, self.dtype, "move", (_operand(self, None), view))
        return result if is_large(result.size) and is_recording() else np.asarray(result)

    def __getitem__(self, index: Any) -> Any:
        parts = index if isinstance(index, tuple) else (index,)
        if not all(part is None or part is ... or type(part) in (int, slice) for part in parts):
            return self._gathered(itemgetter(_plain(index)))
        result = self._moved(lambda array: array[index if ... in parts else (*parts, ...)])
        return result if result.ndim or ... in parts else result[()]

    def reshape(self, *shape: Any) -> Any:
        new = self._form().reshape(*shape).shape
        return self if new == self.shape else self._moved(new)

    def ravel(self) -> Any:
        return self.reshape(-1)

    def transpose(self, *axes: Any) -> Any:
        return self._moved(lambda array: array.transpose(*axes))

    def swapaxes(self, first: int, second: int) -> Any:
        return np.swapaxes(cast("Array", self), first, second)

    def squeeze(self, axis: Any = None) -> Any:
        return self.reshape(self._form().squeeze(axis).shape)

    def astype(self, dtype: Any, **_: Any) -> Any:
        return self if self.dtype == dtype and is_recording() else step("astype", np.dtype(dtype), [self])

    def view(self, dtype: Any) -> Any:
        same_size = np.dtype(dtype).itemsize == self.dtype.itemsize
        return step("view", np.dtype(dtype), [self]) if same_size else np.asarray(self).view(dtype)

    def clip(self, low: Any, high: Any) -> Any:
        x = self if low is None else np.maximum(self, low)
        return x if high is None else np.minimum(x, high)

    def _reduced(self, combine: np.ufunc, axis: Any = None, *, keepdims: bool = False, **options: Any) -> Any:
        if options.keys() - {"initial"} or ("initial" in options and combine not in (np.maximum, np.minimum)):
            return combine.reduce(np.asarray(self), axis, keepdims=keepdims, **options)
        if combine is np.logical_or and axis is None and not keepdims:  # the first that is set settles it
            return np.bool_(any(np.count_nonzero(part) for [part] in tiles_of(self.astype(bool))))
        axes = tuple(range(self.ndim)) if axis is None else axis
        return whole(folded(combine, [cast("Array", self)], axes, keepdims, **options)[0])[()]

    sum, prod = partialmethod(_reduced, np.add), partialmethod(_reduced, np.multiply)
    max, min = partialmethod(_reduced, np.maximum), partialmethod(_reduced, np.minimum)
    any, all = partialmethod(_reduced, np.logical_or), partialmethod(_reduced, np.logical_and)

    def _place(self, find: Callable[..., Array], axis: int | None = None, *, keepdims: bool = False) -> Any:
        """Of the extreme in each line along an axis, from a few lines at a time."""
        if axis is None:
            return find(whole(cast("Array", self)), keepdims=keepdims)
        lines, length = np.moveaxis(cast("Array", self), axis, -1), self.shape[axis]
        rows = tiles.stretches(self.size // length, tiles.piece_count(self.size))
        parts = stretches_of([lines], [slice(some.start * length, some.stop * length) for some in rows])
        found = np.concatenate([find(part.reshape(-1, length), 1) for [part] in parts]).reshape(
            lines.shape[:-1]
        )
        return np.expand_dims(found, axis) if keepdims else found[()]

    argmax, argmin = partialmethod(_place, np.argmax), partialmethod(_place, np.argmin)

    def _gathered(self, gather: Callable[[Array], Array]) -> Any:
        """Elements that index arrays pick. They are worked out at once, as those may be overwritten."""
        if self.array is not None:
            return gather(self.array)
        shape = np.shape(gather(np.broadcast_to(False, self.shape)))
        if 2 * math.prod(shape) > self.size or not shape:
            return gather(np.asarray(self))
        return whole(cast("Array", Recorded(shape, self.dtype, "move", (self, gather))))
