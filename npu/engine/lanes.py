"""SIMD values for writing the arithmetic units: Python operators that emit LLVM vector instructions.

LLVM will not vectorise a loop whose source may be its destination, so the vectors are explicit.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba.core import cgutils

from npu.dtypes import DType, bfloat16, float16
from npu.engine.pointers import pointer
from npu_jit import processor

FLOAT, HALF = ir.FloatType(), ir.HalfType()
I16, I32, I64 = (ir.IntType(bits) for bits in (16, 32, 64))
_EXPONENT_GAP = (127 - 15) << 23  # between the biases of float32 and float16


def _arithmetic(on_floats: str, on_integers: str) -> Callable[["Lanes", "Lanes | float"], "Lanes"]:
    def method(self: "Lanes", other: "Lanes | float") -> "Lanes":
        emit = getattr(self.builder, on_floats if self.is_float else on_integers)
        return self.new(emit(self.value, self.like(other).value))

    return method


def _comparison(symbol: str) -> Callable[["Lanes", "Lanes | float"], "Lanes"]:
    def method(self: "Lanes", other: "Lanes | float") -> "Lanes":
        on_floats = self.builder.fcmp_unordered if symbol == "!=" else self.builder.fcmp_ordered
        emit = on_floats if self.is_float else self.builder.icmp_signed
        return self.new(emit(symbol, self.value, self.like(other).value))

    return method


class Lanes:
    """A vector of float32, of integers or of truth values."""

    def __init__(self, builder: Any, value: Any) -> None:
        self.builder = builder
        self.value = value
        self.count: int = value.type.count
        self.element = value.type.element
        self.is_float = self.element == FLOAT

    def new(self, value: Any) -> "Lanes":
        return Lanes(self.builder, value)

    def like(self, other: "Lanes | float") -> "Lanes":
        if isinstance(other, Lanes):
            return other
        return self.new(ir.Constant(self.value.type, [self.element(other)] * self.count))

    __add__ = _arithmetic("fadd", "add")
    __sub__ = _arithmetic("fsub", "sub")
    __mul__ = _arithmetic("fmul", "mul")
    __truediv__ = _arithmetic("fdiv", "sdiv")
    __and__ = _arithmetic("", "and_")
    __or__ = _arithmetic("", "or_")
    __xor__ = _arithmetic("", "xor")
    __lshift__ = _arithmetic("", "shl")
    __rshift__ = _arithmetic("", "ashr")
    shift_in_zeros = _arithmetic("", "lshr")
    __lt__ = _comparison("<")
    __le__ = _comparison("<=")
    __gt__ = _comparison(">")
    __ge__ = _comparison(">=")
    equals = _comparison("==")
    differs = _comparison("!=")

    def __abs__(self) -> "Lanes":
        return self.call("fabs")

    def call(self, name: str, *others: "Lanes | float") -> "Lanes":
        """One of LLVM's intrinsics whose arguments and result all have this type."""
        arguments = [self.value, *(self.like(other).value for other in others)]
        suffix = "f32" if self.is_float else str(self.element)
        kind = ir.FunctionType(self.value.type, [self.value.type] * len(arguments))
        function = cgutils.get_or_insert_function(
            self.builder.module, kind, f"llvm.{name}.v{self.count}{suffix}"
        )
        return self.new(self.builder.call(function, arguments))

    def leading_zeros(self) -> "Lanes":
        kind = ir.FunctionType(self.value.type, [self.value.type, cgutils.bool_t])
        name = f"llvm.ctlz.v{self.count}{self.element}"
        function = cgutils.get_or_insert_function(self.builder.module, kind, name)
        return self.new(self.builder.call(function, [self.value, cgutils.false_bit]))

    def convert(self, instruction: str, element: Any) -> "Lanes":
        return self.new(getattr(self.builder, instruction)(self.value, ir.VectorType(element, self.count)))

    def resize(self, element: Any, signed: bool = True) -> "Lanes":
        widen = "sext" if signed else "zext"
        return self.convert("trunc" if element.width < self.element.width else widen, element)

    def bits(self) -> "Lanes":
        return self.convert("bitcast", I32)

    def as_float(self) -> "Lanes":
        return self.convert("bitcast", FLOAT)

    def unless(self, condition: "Lanes", other: "Lanes | float") -> "Lanes":
        """This, but `other` in the lanes where the condition holds."""
        return self.new(self.builder.select(condition.value, self.like(other).value, self.value))

    def shuffle(self, lanes: list[int]) -> "Lanes":
        order = ir.Constant(ir.VectorType(I32, len(lanes)), [I32(lane) for lane in lanes])
        return self.new(self.builder.shuffle_vector(self.value, self.value, order))

    def store(self, address: Any) -> None:
        self.builder.store(self.value, _pointer_to(self.builder, address, self.value.type), align=1)


def _pointer_to(builder: Any, address: Any, kind: Any) -> Any:
    bits = 32 if kind.element == FLOAT else kind.element.width
    return pointer(builder, address, kind, (kind.count * bits + 7) // 8)


def load(builder: Any, address: Any, element: Any, count: int) -> Lanes:
    kind = ir.VectorType(element, count)
    return Lanes(builder, builder.load(_pointer_to(builder, address, kind), align=1, typ=kind))


def _from_float16(stored: Lanes) -> Lanes:
    if processor.converts_float16():
        return stored.convert("bitcast", HALF).convert("fpext", FLOAT)
    bits = stored.resize(I32, signed=False)
    magnitude = bits & 0x7FFF
    wide = (magnitude << 13) + _EXPONENT_GAP
    wide = wide.unless(magnitude < 0x400, (magnitude.convert("sitofp", FLOAT) * 2.0**-24).bits())
    wide = wide.unless(magnitude >= 0x7C00, wide | 0x7F800000)
    return (wide.unless(magnitude > 0x7C00, wide | 0x400000) | (bits ^ magnitude) << 16).as_float()


def _to_float16(x: Lanes) -> Lanes:
    if processor.converts_float16():
        return x.convert("fptrunc", HALF).convert("bitcast", I16)
    magnitude = x.bits() & 0x7FFFFFFF
    narrow = ((magnitude - _EXPONENT_GAP + 0xFFF + ((magnitude >> 13) & 1)) >> 13).call("smin", 0x7C00)
    # The last bit of 0.5 is worth one subnormal float16, so adding it rounds to those.
    narrow = narrow.unless(abs(x) < 2.0**-14, (abs(x) + 0.5).bits() - 0x3F000000)
    narrow = narrow.unless(x.differs(x), (magnitude >> 13) & 0x3FF | 0x7E00)
    return (narrow | (x.bits() >> 16) & 0x8000).resize(I16)


def decode(stored: Lanes, dtype: DType) -> Lanes:
    """From a type's bits to the lanes that it is computed in: float32 for any float."""
    if dtype is float16:
        return _from_float16(stored)
    if dtype is bfloat16:
        return (stored.resize(I32, signed=False) << 16).as_float()
    return stored.as_float() if dtype.is_float else stored


def encode(x: Lanes, dtype: DType) -> Lanes:
    """To a type's bits, rounding to nearest. Lanes that are bits already stay as they are."""
    if not x.is_float:
        return x
    if dtype is float16:
        return _to_float16(x)
    if dtype is bfloat16:
        rounded = (x.bits() + 0x7FFF + ((x.bits() >> 16) & 1)) >> 16
        return rounded.unless(x.differs(x), 0x7FC0).resize(I16)
    return x.bits()
