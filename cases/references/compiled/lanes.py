"""A few elements in vector registers. numpy's functions of them write LLVM instructions that do the same."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from cases.dtypes import NUMPY
from npu_jit import processor

WIDTH = 8
DType = np.dtype[Any]
BOOL, INT, REAL = NUMPY["bool"], NUMPY["int64"], NUMPY["float64"]
_SINGLE, _HALF = NUMPY["float32"], NUMPY["float16"]
_BELOW_SINGLE = 2**29 - 1  # the bits of a float64 that a float32 lacks
FLOAT_TYPES = {REAL: "double", _SINGLE: "float", _HALF: "half", NUMPY["bfloat16"]: "i16"}


def _intrinsic(name: str, count: int = 1) -> str:
    operands = ", ".join(f"{{type}} {{{at}}}" for at in range(count))
    return f"call {{type}} @llvm.{name}.v{WIDTH}f64({operands})"


def _binary(**by_kinds: str) -> dict[str, str]:
    return {kind: f"{name} {{type}} {{0}}, {{1}}" for kinds, name in by_kinds.items() for kind in kinds}


def fused(a: Any, b: Any, c: Any) -> Any:
    """a * b + c, with one rounding where the processor has that."""
    return a.applied(fused, a, b, c)


# By numpy's kind of the operands. None has a fast-math flag, so each rounds as numpy's own loop does.
_INSTRUCTIONS: dict[Any, dict[str, str]] = {
    np.add: _binary(f="fadd", iu="add"),
    np.subtract: _binary(f="fsub", iu="sub"),
    np.multiply: _binary(f="fmul", iu="mul", b="and"),
    np.divide: _binary(f="fdiv"),
    np.bitwise_and: _binary(iub="and"),
    np.bitwise_or: _binary(iub="or"),
    np.bitwise_xor: _binary(iub="xor"),
    np.equal: _binary(f="fcmp oeq", iub="icmp eq"),
    np.not_equal: _binary(f="fcmp une", iub="icmp ne"),
    np.less: _binary(f="fcmp olt", i="icmp slt", ub="icmp ult"),
    np.less_equal: _binary(f="fcmp ole", i="icmp sle", ub="icmp ule"),
    np.greater: _binary(f="fcmp ogt", i="icmp sgt", ub="icmp ugt"),
    np.greater_equal: _binary(f="fcmp oge", i="icmp sge", ub="icmp uge"),
    np.invert: dict.fromkeys("iub", "xor {type} {0}, splat ({element} -1)"),
    np.negative: {"f": "fneg {type} {0}", "i": "sub {type} zeroinitializer, {0}"},
    np.absolute: {"f": _intrinsic("fabs")},
    np.sqrt: {"f": _intrinsic("sqrt")},
    np.floor: {"f": _intrinsic("floor")},
    np.ceil: {"f": _intrinsic("ceil")},
    np.trunc: {"f": _intrinsic("trunc")},
    np.rint: {"f": _intrinsic("rint")},
    np.copysign: {"f": _intrinsic("copysign", 2)},
    fused: {"f": _intrinsic("fmuladd", 3)},
}
_COMPARISONS = (np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal)
# Those that are made of others, with the kinds that they are right for.
_COMPOSED: dict[Any, tuple[str, Callable[..., Any]]] = {
    np.where: ("fiub", lambda mask, a, b: mask.chosen(a, b)),
    np.maximum: ("fiu", lambda a, b: ((a > b) | (a != a)).chosen(a, b)),
    np.minimum: ("fiu", lambda a, b: ((a < b) | (a != a)).chosen(a, b)),
    np.fmax: ("f", lambda a, b: ((a > b) | (b != b)).chosen(a, b)),
    np.fmin: ("f", lambda a, b: ((a < b) | (b != b)).chosen(a, b)),
    np.absolute: ("i", lambda x: (x < 0).chosen(-x, x)),
    np.square: ("fi", lambda x: x * x),
    np.sign: ("f", lambda x: (x == 0).chosen(0.0, (x != x).chosen(x, np.copysign(1.0, x)))),
    np.signbit: ("f", lambda x: x.view(INT) < 0),
    np.isnan: ("f", lambda x: x != x),
    np.isinf: ("f", lambda x: abs(x) == math.inf),
    np.isfinite: ("f", lambda x: abs(x) < math.inf),
}


def _kind(dtype: DType) -> str:
    """Arithmetic on narrower floats is left to numpy."""
    return "f" if dtype == REAL else dtype.kind if dtype.kind in "iub" else "other"


def has_instruction(function: Any, dtype: DType) -> bool:
    kind = _kind(dtype)
    return kind in _INSTRUCTIONS.get(function, ()) or kind in _COMPOSED.get(function, ("",))[0]


def can_convert(source: DType, target: DType) -> bool:
    """A float that an integer cannot hold has no defined conversion, so numpy does all of those."""
    if source.kind in "iub":
        return target.kind in "iub" or target == REAL
    if source == REAL:
        return target in (BOOL, _SINGLE) or (target == _HALF and processor.converts_float16())
    return target == REAL and source in FLOAT_TYPES and (source != _HALF or processor.converts_float16())


def element_type(dtype: DType) -> str:
    return FLOAT_TYPES.get(dtype) or ("i1" if dtype == BOOL else f"i{8 * dtype.itemsize}")


def vector_type(dtype: DType) -> str:
    return f"<{WIDTH} x {element_type(dtype)}>"


class Lanes(NDArrayOperatorsMixin):
    """The result of an instruction, which is added to `code`."""

    def __init__(self, code: list[str], dtype: DType, instruction: str, *, name: str = "") -> None:
        self.code, self.dtype, self.type = code, dtype, vector_type(dtype)
        self.name = name or f"%v{len(code)}"
        if instruction:
            code.append(f"{self.name} = {instruction}")

    def constant(self, x: Any) -> Lanes:
        """A number, in the dtype of these lanes. Lanes stay as they are."""
        if isinstance(x, Lanes):
            return x
        digits = f"0x{np.float64(x).view(np.uint64):016X}" if self.dtype == REAL else int(x)
        return Lanes(self.code, self.dtype, "", name=f"splat ({element_type(self.dtype)} {digits})")

    def applied(self, function: Any, *operands: Any) -> Any:
        lanes = [self.constant(x) for x in operands]
        if not (pattern := _INSTRUCTIONS.get(function, {}).get(_kind(self.dtype))):
            return _COMPOSED[function][1](*lanes)
        text = pattern.format(*[x.name for x in lanes], type=self.type, element=element_type(self.dtype))
        return Lanes(self.code, BOOL if function in _COMPARISONS else self.dtype, text)

    def __array_ufunc__(self, ufunc: np.ufunc, _method: str, *operands: Any) -> Any:
        return self.applied(ufunc, *operands)

    def chosen(self, where_set: Any, otherwise: Any) -> Any:
        like = where_set if isinstance(where_set, Lanes) else otherwise
        a, b = like.constant(where_set), like.constant(otherwise)
        return Lanes(
            self.code, a.dtype, f"select {self.type} {self.name}, {a.type} {a.name}, {b.type} {b.name}"
        )

    def shifted(self, bits: int) -> Any:
        """To the left, or to the right with zeros coming in."""
        name = "shl" if bits > 0 else "lshr"
        return Lanes(
            self.code, self.dtype, f"{name} {self.type} {self.name}, {self.constant(abs(bits)).name}"
        )

    def _converted(self, instruction: str, dtype: DType) -> Lanes:
        return Lanes(self.code, dtype, f"{instruction} {self.type} {self.name} to {vector_type(dtype)}")

    def view(self, dtype: DType) -> Any:
        return self._converted("bitcast", dtype)

    def astype(self, dtype: DType) -> Any:
        signed = self.dtype.kind == "i"
        if dtype == self.dtype:
            return self
        if dtype == BOOL:
            return self != 0
        if self.dtype == NUMPY["bfloat16"]:
            return self._converted("zext", NUMPY["int32"]).shifted(16).view(_SINGLE).astype(dtype)
        if self.dtype == REAL and dtype == _HALF:
            # By way of float32, whose last bit notes that some were lost, so that it is rounded only once.
            bits = self.view(INT)
            return (
                ((bits | (bits & _BELOW_SINGLE) + _BELOW_SINGLE) & ~_BELOW_SINGLE)
                .view(REAL)
                .astype(_SINGLE)
                .astype(dtype)
            )
        if self.dtype.kind == "f":
            return self._converted("fpext" if dtype == REAL else "fptrunc", dtype)
        if dtype == REAL:
            return self._converted("sitofp" if signed else "uitofp", dtype)
        if self.dtype == BOOL or dtype.itemsize > self.dtype.itemsize:
            return self._converted("sext" if signed else "zext", dtype)
        return self._converted("trunc" if dtype.itemsize < self.dtype.itemsize else "bitcast", dtype)
