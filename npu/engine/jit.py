"""Compiling with numba: functions over raw addresses and records.

The engine uses no arrays and raises no exceptions, so its code runs without numba.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import llvmlite.binding
import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.types.containers import StarArgTuple
from numba.extending import intrinsic, register_jitable

from npu.engine.pointers import Elements, allow_rows, pointer
from npu.engine.state import R

F = TypeVar("F", bound=Callable[..., Any])
_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_rewrites": True}
compiled: dict[str, Any] = {}


def _numba_type(annotation: Any) -> Any:
    simple = {int: types.int64, float: types.float64, bool: types.boolean, None: types.void}
    return simple[annotation] if annotation in simple else numba.from_dtype(np.dtype(annotation))


def inlined(function: F) -> F:
    """A helper that is compiled into each of its callers."""
    return cast(F, register_jitable(no_cfunc_wrapper=True, **_OPTIONS)(function))


def linked(function: F) -> F:
    """A function that is compiled once, from its annotations, and that others call by its symbol."""
    *arguments, result = map(_numba_type, function.__annotations__.values())
    signature = result(*arguments)
    symbol = f"{function.__module__}.{function.__name__}"
    compiled[symbol] = numba.cfunc(signature, **_OPTIONS)(function)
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


def record_at(record: type[R]) -> Callable[[int], R]:
    """A compiled function from an address to the record that lies there."""

    def build(builder: Any, address: Any) -> Any:
        return builder.ptrtoint(_bytes(builder, address, record.SIZE), address.type)

    return generated(_numba_type(record), 1, build)


def _bytes(builder: Any, address: Any, size: Any) -> Any:
    return pointer(builder, address, cgutils.int8_t, size)


def _move(builder: Any, dst: Any, src: Any, size: Any) -> None:
    cgutils.raw_memmove(builder, _bytes(builder, dst, size), _bytes(builder, src, size), size, 1)


def _fill(builder: Any, dst: Any, size: Any, byte: Any) -> None:
    cgutils.memset(builder, _bytes(builder, dst, size), size, builder.trunc(byte, cgutils.int8_t))


def _load_word(builder: Any, address: Any) -> Any:
    word = ir.IntType(64)
    return builder.load(pointer(builder, address, word, 8), align=1, typ=word)


move = generated(types.void, 3, _move)  # (dst, src, bytes)
fill = generated(types.void, 3, _fill)  # (dst, bytes, value)
clear = generated(types.void, 2, lambda builder, dst, size: _fill(builder, dst, size, cgutils.int32_t(0)))
trailing_zeros = generated(types.int64, 1, lambda builder, word: builder.cttz(word, cgutils.false_bit))
leading_zeros = generated(types.int64, 1, lambda builder, word: builder.ctlz(word, cgutils.false_bit))
use_rows = generated(types.void, 2, allow_rows)  # (start, end), for the debugging mode
word_at = generated(types.int64, 1, _load_word)  # at any alignment
u8, i16, i32, i64, f32, f64 = (
    generated(Elements(element), 1, lambda _, address: address)
    for element in (types.uint8, types.int16, types.int32, types.int64, types.float32, types.float64)
)
