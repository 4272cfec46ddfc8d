"""Compiles a run of element-wise steps to one loop, once on each machine."""

import ctypes
import hashlib
from collections import Counter
from collections.abc import Callable
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import llvmlite.binding as llvm
import numpy as np

from cases.references.compiled.functions import FUNCTIONS
from cases.references.compiled.lanes import (
    BOOL,
    FLOAT_TYPES,
    REAL,
    WIDTH,
    DType,
    Lanes,
    can_convert,
    element_type,
    has_instruction,
    vector_type,
)
from npu_jit import objects, processor

_FILE = "loops/loop"
_BYTE = np.dtype(np.uint8)
# Elements on which numpy loses about half the time that compiling a loop takes, which is 10 ms.
WORTH_COMPILING = 2**18
_SIGNATURE = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64)
_LOOP = """
define void @NAME(ptr noalias %table, i64 %count) {{
entry:
{entry}
br label %loop
loop:
%at = phi i64 [0, %entry], [%next, %loop]
{body}
%next = add i64 %at, {width}
%more = icmp slt i64 %next, %count
br i1 %more, label %loop, label %end
end:
ret void
}}
"""


class Loop(NamedTuple):
    """Values are numbered: first the inputs, then the operations."""

    inputs: tuple[tuple[DType, bool], ...]  # a dtype, and whether it varies
    # One of numpy's functions, or "astype" or "view"; the dtype of its result; and its operands.
    operations: tuple[tuple[Any, DType, tuple[int, ...]], ...]
    outputs: tuple[int, ...]


@lru_cache(maxsize=1024)
def _is_simple(function: Any, dtype: DType, operands: tuple[DType, ...]) -> bool:
    if function == "astype":
        return can_convert(operands[0], dtype)
    if function == "view":
        return all(each.kind in "iu" or each in FLOAT_TYPES for each in (dtype, *operands))
    alike = operands[1:] if function is np.where else operands
    return len(set(alike)) == 1 and has_instruction(function, alike[0])


def kind_of(function: Any, dtype: DType, operands: tuple[DType, ...], quick: bool) -> str:
    """ "simple" if a loop gives numpy's bits, "quick" if it has a function of its own, else "numpy"."""
    if quick and isinstance(function, np.ufunc) and function.__name__ in FUNCTIONS and {*operands} == {REAL}:
        return "quick"
    is_known = isinstance(function, str | np.ufunc) or function is np.where  # others would be kept alive
    return "simple" if is_known and _is_simple(function, dtype, operands) else "numpy"


def _source(loop: Loop) -> str:
    """The table holds each input's address or constant value, and then each output's address."""
    entry: list[str] = []
    body: list[str] = []

    def from_table(at: int, kind: str) -> str:
        entry.append(f"%slot{at} = getelementptr i64, ptr %table, i64 {at}")
        entry.append(f"%entry{at} = load {kind}, ptr %slot{at}")
        return f"%entry{at}"

    def place(at: int, dtype: DType) -> str:
        body.append(f"%place{at} = getelementptr i{8 * dtype.itemsize}, ptr {from_table(at, 'ptr')}, i64 %at")
        return f"ptr %place{at}, align 1"

    def loaded(at: int, dtype: DType, varies: bool) -> Lanes:
        held = _BYTE if dtype == BOOL else dtype
        vector, element = vector_type(held), element_type(held)
        if varies:
            x = Lanes(body, held, f"load {vector}, {place(at, held)}")
        else:
            entry.append(
                f"%one{at} = insertelement {vector} poison, {element} {from_table(at, element)}, i32 0"
            )
            spread = f"shufflevector {vector} %one{at}, {vector} poison, <{WIDTH} x i32> zeroinitializer"
            entry.append(f"%all{at} = {spread}")
            x = Lanes(body, held, "", name=f"%all{at}")
        return x.astype(BOOL) if dtype == BOOL else x

    values = [loaded(at, *each) for at, each in enumerate(loop.inputs)]
    for function, dtype, numbers in loop.operations:
        operands = [values[number] for number in numbers]
        if isinstance(function, str):
            values.append(getattr(operands[0], function)(dtype))
        elif function.__name__ in FUNCTIONS:
            values.append(FUNCTIONS[function.__name__](*operands))
        else:
            values.append(operands[0].applied(function, *operands))
    for at, number in enumerate(loop.outputs, len(loop.inputs)):
        x = values[number].astype(_BYTE) if values[number].dtype == BOOL else values[number]
        body.append(f"store {x.type} {x.name}, {place(at, x.dtype)}")
    return _LOOP.format(entry="\n".join(entry), body="\n".join(body), width=WIDTH)


def _object_code(loop: Loop, name: str) -> bytes:
    module, machine = llvm.parse_assembly(_source(loop).replace("NAME", name)), processor.target_machine()
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    return bytes(machine.emit_object(module))


@cache
def _compiler_digest() -> str:
    files = [Path(__file__).with_stem(stem) for stem in ("loops", "lanes", "functions")]
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()


_loaded: dict[Loop, Callable[[Any, int], None]] = {}
_work: Counter[Loop] = Counter()


def compiled(loop: Loop, work: float) -> Callable[[Any, int], None] | None:
    """A function of the table and a count, which it rounds up to `WIDTH`. None until that is worthwhile."""
    if function := _loaded.get(loop):
        return function
    is_new = loop not in _work
    _work[loop] += int(min(work, WORTH_COMPILING))
    is_worthwhile = _work[loop] >= WORTH_COMPILING
    if not (is_new or is_worthwhile):
        return None
    described = (
        [(dtype.char, varies) for dtype, varies in loop.inputs],
        [(getattr(f, "__name__", f), dtype.char, operands) for f, dtype, operands in loop.operations],
    )
    source = repr((_compiler_digest(), described, loop.outputs)).encode()
    name = f"loop_{hashlib.sha256(source).hexdigest()[:20]}"
    build = partial(_object_code, loop, name)
    code = objects.cached(_FILE, source, build) if is_worthwhile else objects.kept(_FILE, source)
    return _loaded.setdefault(loop, _SIGNATURE(objects.load(code, name))) if code else None
