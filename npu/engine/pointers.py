"""From addresses to LLVM's pointers. In the debugging mode, each use is first checked: see `bounds`."""

import operator
import re
from typing import Any

import llvmlite.binding as llvm
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.datamodel.models import PointerModel
from numba.core.types.misc import CPointer
from numba.extending import lower_builtin, register_model

from npu.engine import bounds

CHECK = "npu_check_bounds"
_WORD = ir.IntType(64)
DEFINITION = f"""
@npu_regions = external global i64
declare void @npu_out_of_bounds(i64, i64, ptr)
define void @{CHECK}(i64 %address, i64 %size, ptr %function) noinline {{
entry:
  %end = add i64 %address, %size
  %empty = icmp eq i64 %size, 0
  br i1 %empty, label %done, label %region
region:
  %at = phi ptr [@npu_regions, %entry], [%following, %compare]
  %first = load i64, ptr %at
  %exhausted = icmp eq i64 %first, 0
  br i1 %exhausted, label %failed, label %compare
compare:
  %second = getelementptr i64, ptr %at, i64 1
  %following = getelementptr i64, ptr %at, i64 2
  %last = load i64, ptr %second
  %after = icmp uge i64 %address, %first
  %before = icmp ule i64 %end, %last
  %forward = icmp sgt i64 %size, 0
  %between = and i1 %after, %before
  %inside = and i1 %between, %forward
  br i1 %inside, label %done, label %region
failed:
  call void @npu_out_of_bounds(i64 %address, i64 %size, ptr %function)
  unreachable
done:
  ret void
}}
"""
# numba also links each function by itself, though it never runs that code.
bounds.provide_symbols()
llvm.add_symbol(CHECK, 1)


def pointer(builder: Any, address: Any, kind: Any, size: Any) -> Any:
    """A pointer to `size` bytes of a type."""
    if bounds.ENABLED:
        module, name = builder.module, re.sub(r"^_ZN3npu6engine\d+|B\d+v\d+.*", "", builder.function.name)
        text = module.globals.get(name) or cgutils.global_constant(module, name, _c_string(name))
        signature = ir.FunctionType(ir.VoidType(), [_WORD, _WORD, cgutils.voidptr_t])
        size = _WORD(size) if isinstance(size, int) else size
        check = cgutils.get_or_insert_function(module, signature, CHECK)
        builder.call(check, [address, size, builder.bitcast(text, cgutils.voidptr_t)])
    return builder.inttoptr(address, kind.as_pointer())


def _c_string(name: str) -> Any:
    return cgutils.make_bytearray(re.sub(r"\d+", ".", name, count=1).encode() + b"\0")


def allow_rows(builder: Any, start: Any, end: Any) -> None:
    if bounds.ENABLED:
        regions = ir.GlobalVariable(builder.module, _WORD, "npu_regions")
        builder.store(start, regions)
        builder.store(end, builder.gep(regions, [_WORD(1)]))


class Elements(CPointer):  # type: ignore[misc]
    """The type of `i64(address)` and its kin, which are indexed as arrays are."""


register_model(Elements)(PointerModel)


def _element(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind = context.get_value_type(signature.args[0].dtype)
    size, index = (
        context.get_abi_sizeof(kind),
        context.cast(builder, arguments[1], signature.args[1], types.int64),
    )
    address = builder.add(builder.ptrtoint(arguments[0], _WORD), builder.mul(index, _WORD(size)))
    return pointer(builder, address, kind, size)


def _get(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.load(_element(context, builder, signature, arguments))


def _set(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    builder.store(arguments[2], _element(context, builder, signature, arguments))


if bounds.ENABLED:
    lower_builtin(operator.getitem, Elements, types.Integer)(_get)
    lower_builtin(operator.setitem, Elements, types.Integer, types.Any)(_set)
