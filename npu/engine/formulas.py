"""What each lane-by-lane instruction computes, and for which types. What is not here, the chip lacks."""

import math
import operator
from collections.abc import Callable, Iterator
from functools import partial

from llvmlite import ir

from npu.dtypes import DType, bfloat16, float16, float32, int8, int16, int32, int64, uint8, uint16, uint32
from npu.engine.lanes import FLOAT, I32, I64, Lanes, decode, encode
from npu.isa import Atomic, Compare, Op, RoundMode

Formula = Callable[..., Lanes]
Entry = tuple[Op, int, DType, DType, int, Formula]  # op, mode, result type, source type, sources, formula
SATURATING = 7  # the mode of integer arithmetic that clamps
FLOATS = (float16, float32)
SIGNED = (int16, int32)
LN2_HIGH, LN2_LOW = 0.693359375, -2.12194440e-4


def maximum(a: Lanes, b: Lanes) -> Lanes:
    return b.unless((a > b) | a.differs(a), a)


def minimum(a: Lanes, b: Lanes) -> Lanes:
    return b.unless((a < b) | a.differs(a), a)


def _polynomial(x: Lanes, coefficients: list[float]) -> Lanes:
    total = x.like(coefficients[0])
    for coefficient in coefficients[1:]:
        total = total.call("fma", x, coefficient)
    return total


def _exp(x: Lanes) -> Lanes:
    """2**n * exp(r). The power comes in two factors, so that results may be subnormal or infinite."""
    x = x.unless(x > 89.0, 89.0).unless(x < -104.0, -104.0)
    shifted = x.call("fma", math.log2(math.e), 1.5 * 2**23)  # its low bits are n
    n = shifted - 1.5 * 2**23
    r = n.call("fma", -LN2_LOW, n.call("fma", -LN2_HIGH, x))
    power = shifted.bits() - 0x4B400000
    half = power >> 1
    series = _polynomial(r, [1 / math.factorial(k) for k in range(7, -1, -1)])
    return series * ((half + 127) << 23).as_float() * ((power - half + 127) << 23).as_float()


def _ln(x: Lanes) -> Lanes:
    """n ln 2 + ln(1 + f), with 1 + f within a factor of sqrt 2 of 1, by the series of atanh."""
    tiny = x < 2.0**-126
    bits = x.unless(tiny, x * 2.0**23).bits()
    power = (bits - 0x3F3504F3) >> 23
    f = (bits - (power << 23)).as_float() - 1.0
    n = power.unless(tiny, power - 23).convert("sitofp", FLOAT)
    s = f / (f + 2.0)
    rest = _polynomial(s * s, [2 / 9, 2 / 7, 2 / 5, 2 / 3]) * (s * s)
    result = n.call("fma", LN2_HIGH, n.call("fma", LN2_LOW, s.call("fma", rest - f, f)))
    result = result.unless(x.equals(math.inf) | x.differs(x), x)
    return result.unless(x.equals(0.0), -math.inf).unless(x < 0.0, math.nan)


def _nine_bits(x: Lanes) -> Lanes:
    return ((x.bits() + 0x4000) & -0x8000).as_float().unless(x.differs(x), x)


def _whole(x: Lanes, mode: RoundMode) -> Lanes:
    return x.call(("rint", "round", "floor", "ceil", "trunc")[mode])


def _to_integer(x: Lanes, dtype: DType, mode: RoundMode) -> Lanes:
    bits = 8 * dtype.size
    low, high = (0, 255) if dtype is uint8 else (-(1 << bits - 1), (1 << bits - 1) - 1)
    x = _whole(x, mode)
    above, below = x >= float(high + 1), x < float(low)
    inside = x.unless(above | below | x.differs(x), 0.0).convert("fptosi", I64 if bits == 64 else I32)
    return inside.unless(above, high).unless(below, low).resize(ir.IntType(bits))


def _to_half(x: Lanes, dtype: DType, mode: RoundMode) -> Lanes:
    """Round to a 16-bit float, by stepping from the nearest one."""
    nearest = encode(x, dtype)
    if mode == RoundMode.RINT:
        return nearest
    inward = nearest.unless(abs(decode(nearest, dtype)) > abs(x), nearest - 1)
    lost = abs(x) - abs(decode(inward, dtype))
    if mode == RoundMode.ROUND:
        return nearest.unless(lost.equals(abs(decode(inward + 1, dtype)) - abs(x)), inward + 1)
    if mode == RoundMode.ODD:
        return inward.unless(lost > 0.0, inward | 1)
    if mode == RoundMode.TRUNC:
        return inward
    return inward.unless((lost > 0.0) & (x < 0.0 if mode == RoundMode.FLOOR else x > 0.0), inward + 1)


def _from_integer(x: Lanes, source: DType, dtype: DType) -> Lanes:
    if dtype.is_float:
        return x.convert("uitofp" if source is uint8 else "sitofp", FLOAT)
    return x.resize(ir.IntType(8 * dtype.size))


def _rounded_integer(x: Lanes, dtype: DType, mode: RoundMode) -> Lanes:
    """An integer as a float, by rounding its magnitude to the float's digits first."""
    x = x.resize(I64)
    magnitude, digits = x.unless(x < 0, x.like(0) - x), 11 if dtype is float16 else 24
    unit = x.like(1) << (x.like(64 - digits) - magnitude.leading_zeros()).call("smax", 0)
    lost = magnitude & (unit - 1)
    inward = magnitude - lost
    if mode == RoundMode.ROUND:
        inward = inward.unless(lost + lost >= unit, inward + unit)
    elif mode != RoundMode.TRUNC:
        inward = inward.unless((lost > 0) & (x < 0 if mode == RoundMode.FLOOR else x > 0), inward + unit)
    result = inward.convert("uitofp", FLOAT)
    return result.unless(x < 0, result * -1.0)


def _clamp_to(x: Lanes, dtype: DType) -> Lanes:
    limit = 1 << 8 * dtype.size - 1
    return x.call("smin", limit - 1).call("smax", -limit).resize(ir.IntType(8 * dtype.size))


def _saturating(a: Lanes, b: Lanes, formula: Formula, dtype: DType) -> Lanes:
    return _clamp_to(formula(a.resize(I64), b.resize(I64)), dtype)


def _shift(x: Lanes, by: Lanes, formula: Formula) -> Lanes:
    """A shift by the type's width or more moves every bit out."""
    most = x.element.width - 1
    shifted = formula(x, by.call("umin", most))
    return shifted.unless(by > most, formula(shifted, 1))


def _shift_rounding(x: Lanes, by: Lanes) -> Lanes:
    """An arithmetic shift to the right, plus the last bit that was shifted out."""
    last_out = _shift(x, by - 1, operator.rshift) & 1
    return _shift(x, by, operator.rshift) + last_out.unless(by.equals(0), 0)


def _same(x: Lanes) -> Lanes:
    return x


def _casts() -> Iterator[Entry]:
    modes = [mode for mode in RoundMode if mode != RoundMode.ODD]
    to_integers = {float32: (int16, int32, int64), float16: (int8, uint8, int16, int32), bfloat16: (int32,)}
    for mode in modes:
        yield Op.CAST, mode, float32, float32, 1, partial(_whole, mode=mode)
        for half in (float16, bfloat16):
            yield Op.CAST, mode, half, float32, 1, partial(_to_half, dtype=half, mode=mode)
        for source, targets in to_integers.items():
            for target in targets:
                yield Op.CAST, mode, target, source, 1, partial(_to_integer, dtype=target, mode=mode)
        for source, target in ((int16, float16), (int32, float32), (int64, float32)):
            if mode != RoundMode.RINT:
                yield Op.CAST, mode, target, source, 1, partial(_rounded_integer, dtype=target, mode=mode)
    yield Op.CAST, RoundMode.ODD, float16, float32, 1, partial(_to_half, dtype=float16, mode=RoundMode.ODD)
    for half in (float16, bfloat16):
        yield Op.CAST, 0, float32, half, 1, _same
    from_integers = {
        int8: (float16,),
        uint8: (float16,),
        int16: (float16, float32),
        int32: (float16, float32, int16, int64),
        int64: (float32, int32),
    }
    for source, results in from_integers.items():
        for target in results:
            yield Op.CAST, 0, target, source, 1, partial(_from_integer, source=source, dtype=target)
    for target, source in ((int16, int32), (int32, int64)):
        yield Op.CAST, SATURATING, target, source, 1, partial(_clamp_to, dtype=target)


def _conversions_for_the_cube() -> Iterator[Entry]:
    yield Op.WIDEN, 0, int32, int8, 1, partial(_from_integer, source=int8, dtype=int32)
    yield Op.WIDEN, 0, int8, float32, 1, partial(_to_integer, dtype=int8, mode=RoundMode.RINT)
    # HF32 keeps ten bits of the mantissa.
    yield Op.WIDEN, 1, float32, float32, 1, lambda x: ((x.bits() + 0x1000) & -0x2000).unless(x.differs(x), -1)


def entries() -> Iterator[Entry]:
    wide_integers = (*SIGNED, uint16, uint32)
    table: list[tuple[Op, int, tuple[DType, ...], int, Formula]] = [
        (Op.ADD, 0, FLOATS + SIGNED, 2, operator.add),
        (Op.SUB, 0, FLOATS + SIGNED, 2, operator.sub),
        (Op.MUL, 0, FLOATS + SIGNED, 2, operator.mul),
        (Op.MAX, 0, FLOATS + SIGNED, 2, maximum),
        (Op.MIN, 0, FLOATS + SIGNED, 2, minimum),
        (Op.DIV, 0, FLOATS, 2, operator.truediv),
        (Op.MUL_ADD, 0, FLOATS, 3, lambda a, b, c: a.call("fma", b, c)),
        (Op.ABS, 0, FLOATS, 1, abs),
        (Op.RELU, 0, (*FLOATS, int32), 1, lambda x: x.unless(x < 0, 0)),
        (Op.LEAKY_RELU, 0, FLOATS, 2, lambda x, slope: x.unless(x < 0, x * slope)),
        (Op.EXP, 0, FLOATS, 1, _exp),
        (Op.LN, 0, FLOATS, 1, _ln),
        (Op.SQRT, 0, FLOATS, 1, lambda x: x.call("sqrt")),
        (Op.RSQRT, 0, FLOATS, 1, lambda x: _nine_bits(x.like(1.0) / x.call("sqrt"))),
        (Op.RECIPROCAL, 0, FLOATS, 1, lambda x: _nine_bits(x.like(1.0) / x)),
        (Op.AND, 0, (*wide_integers, uint8), 2, operator.and_),
        (Op.OR, 0, (*wide_integers, uint8), 2, operator.or_),
        (Op.NOT, 0, (*wide_integers, uint8), 1, lambda x: x ^ -1),
        (Op.SHIFT_LEFT, 0, wide_integers, 2, partial(_shift, formula=operator.lshift)),
        (Op.SHIFT_RIGHT, 0, SIGNED, 2, partial(_shift, formula=operator.rshift)),
        (Op.SHIFT_RIGHT, 1, SIGNED, 2, _shift_rounding),
        (Op.SHIFT_RIGHT, 0, (uint16, uint32), 2, partial(_shift, formula=Lanes.shift_in_zeros)),
        # The engine runs these two on the integer type of the operands' size.
        (Op.MOVE, 0, (int8, *SIGNED, int64), 1, _same),
        (Op.SELECT, 0, SIGNED, 3, lambda a, b, mask: b.unless(mask, a)),
        (
            Op.SATURATE,
            0,
            (float16,),
            1,
            lambda x: x.unless(x.differs(x), 0).call("minnum", 65504).call("maxnum", -65504),
        ),
    ]
    for atomic, combine in ((Atomic.ADD, operator.add), (Atomic.MAX, maximum), (Atomic.MIN, minimum)):
        table.append((Op.ATOMIC, atomic, (*FLOATS, bfloat16, int8, *SIGNED), 2, combine))
    for op, plain in ((Op.ADD, operator.add), (Op.SUB, operator.sub), (Op.MUL, operator.mul)):
        table += [(op, SATURATING, (t,), 2, partial(_saturating, formula=plain, dtype=t)) for t in SIGNED]
    for op, mode, dtypes, sources, formula in table:
        yield from ((op, mode, dtype, dtype, sources, formula) for dtype in dtypes)
    tests = (Lanes.equals, Lanes.differs, operator.lt, operator.le, operator.gt, operator.ge)
    for mode, test in zip(Compare, tests, strict=True):
        yield from ((Op.COMPARE, mode, uint8, dtype, 2, test) for dtype in FLOATS)
    yield Op.COMPARE, Compare.EQ, uint8, int32, 2, Lanes.equals
    yield from _casts()
    yield from _conversions_for_the_cube()
