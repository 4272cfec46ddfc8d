"""Compiling with numba: functions over raw addresses and records, cached on disk.

The engine uses no arrays, so its code needs no reference counts and compiles quickly.
"""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import llvmlite.binding
import numba
import numpy as np
import platformdirs
from llvmlite import ir
from numba.core import caching, cgutils, types
from numba.core.types.containers import StarArgTuple
from numba.core.types.misc import CPointer
from numba.extending import intrinsic, register_jitable

from npu.engine.state import R

F = TypeVar("F", bound=Callable[..., Any])
_OPTIONS = {"error_model": "numpy", "_nrt": False}
compiled: dict[str, Any] = {}


@cache
def _source_digest() -> str:
    engine = Path(__file__).parent
    sources = [*sorted(engine.glob("*.py")), engine.parent / "isa.py", engine.parent / "dtypes.py"]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:16]


class SourceLocator(caching.UserWideCacheLocator):  # type: ignore[misc]
    """Keys the cache by all the engine's source. numba's own key misses edits to a called function."""

    def get_cache_path(self) -> str:
        return str(platformdirs.user_cache_path("npu-farm") / "engine" / _source_digest())

    def get_source_stamp(self) -> str:
        return _source_digest()


def _numba_type(annotation: Any) -> Any:
    simple = {int: types.int64, float: types.float64, bool: types.boolean, None: types.void}
    return simple[annotation] if annotation in simple else numba.from_dtype(np.dtype(annotation))


def inlined(function: F) -> F:
    """A helper that is compiled into each of its callers."""
    return cast(F, register_jitable(**_OPTIONS)(function))


def linked(function: F) -> F:
    """A function that is compiled once, from its annotations, and that others call by its symbol."""
    *arguments, result = map(_numba_type, function.__annotations__.values())
    signature = result(*arguments)
    symbol = f"{function.__module__}.{function.__name__}"
    usual, numba.config.CACHE_LOCATOR_CLASSES = (
        numba.config.CACHE_LOCATOR_CLASSES,
        f"{__name__}.SourceLocator",
    )
    try:
        compiled[symbol] = numba.cfunc(signature, cache=True, **_OPTIONS)(function)
    finally:
        numba.config.CACHE_LOCATOR_CLASSES = usual
    llvmlite.binding.add_symbol(symbol, compiled[symbol].address)
    return cast(F, types.ExternalFunction(symbol, signature))


def generated(result: Any, count: int, build: Callable[..., Any]) -> Callable[..., Any]:
    """A function of `count` integers whose body `build(builder, *arguments)` writes in LLVM's IR."""

    def typer(_: Any, *arguments: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            value = build(builder, *cgutils.unpack_tuple(builder, packed[0]))
            if result is types.void:
                return context.get_dummy_value()
            wanted = context.get_value_type(result)
            return builder.inttoptr(value, wanted) if isinstance(wanted, ir.PointerType) else value

        return result(StarArgTuple.from_types([types.int64] * count)), generate

    return cast(Callable[..., Any], intrinsic(typer))


def _at(result: Any) -> Callable[[int], Any]:
    return generated(result, 1, lambda _, address: address)


def record_at(record: type[R]) -> Callable[[int], R]:
    """A compiled function from an address to the record that lies there."""
    return _at(_numba_type(record))


def _bytes(builder: Any, address: Any) -> Any:
    return builder.inttoptr(address, cgutils.voidptr_t)


def _move(builder: Any, dst: Any, src: Any, size: Any) -> None:
    cgutils.raw_memmove(builder, _bytes(builder, dst), _bytes(builder, src), size, 1)


def _clear(builder: Any, dst: Any, size: Any) -> None:
    cgutils.memset(builder, _bytes(builder, dst), size, 0)


move = generated(types.void, 3, _move)  # (dst, src, bytes)
clear = generated(types.void, 2, _clear)  # (dst, bytes)
u8, i16, i32, i64, f32, f64 = (
    _at(CPointer(element))
    for element in (types.uint8, types.int16, types.int32, types.int64, types.float32, types.float64)
)
