"""Instructions of the vector unit that work lane by lane, on tensors in UB. The destination comes first.

Each takes `width` elements from each of `repeats` rows. An operand's rows start `width` apart, rounded
up to a block, unless it is `strided`. A row longer than one hardware repeat, or more than 255 rows,
stands for the loop of hardware instructions that covers them, and costs what that loop costs.

With `MASKED` as its width, a call is one instruction of the chip: the rows are its repeats, 255 at most,
and the core's mask picks the lanes of each.
"""

import struct
from typing import Protocol

from npu.isa import MASK_BITS, Compare, Op, RoundMode
from npu.log import SCALAR, issue
from npu.tensor import LocalTensor as T

# Python is slow to find a member of an enum.
_MUL_ADD, _MOVE, _CAST, _COMPARE, _SELECT = Op.MUL_ADD, Op.MOVE, Op.CAST, Op.COMPARE, Op.SELECT


class Unary(Protocol):
    def __call__(self, dst: T, src: T, width: int, repeats: int = 1) -> None: ...


class Binary(Protocol):
    def __call__(self, dst: T, a: T, b: T, width: int, repeats: int = 1) -> None: ...


class WithScalar(Protocol):
    def __call__(self, dst: T, src: T, scalar: float, width: int, repeats: int = 1) -> None: ...


def set_mask(lanes: int = -1) -> None:
    """Give a bit for each lane of a repeat that `MASKED` instructions take; in counter mode, their number."""
    low, high = struct.unpack("2q", (lanes % (1 << MASK_BITS)).to_bytes(MASK_BITS // 8, "little"))
    issue(Op.SET_MASK, b"", low, high)


def set_counter_mode(on: bool) -> None:
    """While on, the mask counts the elements of all repeats together, and `repeats` is ignored."""
    issue(Op.SET_COUNTER_MODE, b"", 0, 0, on)


def _unary(op: Op) -> Unary:
    def instruction(dst: T, src: T, width: int, repeats: int = 1) -> None:
        issue(op, dst.cell + src.cell, width, repeats)

    return instruction


def _binary(op: Op) -> Binary:
    def instruction(dst: T, a: T, b: T, width: int, repeats: int = 1) -> None:
        issue(op, dst.cell + a.cell + b.cell, width, repeats)

    return instruction


def _with_scalar(op: Op) -> WithScalar:
    def instruction(dst: T, src: T, scalar: float, width: int, repeats: int = 1) -> None:
        issue(op, dst.cell + src.cell + SCALAR, width, repeats, 0, scalar)

    return instruction


add, adds = _binary(Op.ADD), _with_scalar(Op.ADD)
mul, muls = _binary(Op.MUL), _with_scalar(Op.MUL)
maximum, maxs = _binary(Op.MAX), _with_scalar(Op.MAX)
minimum, mins = _binary(Op.MIN), _with_scalar(Op.MIN)
sub = _binary(Op.SUB)
div = _binary(Op.DIV)
absolute = _unary(Op.ABS)
relu = _unary(Op.RELU)
leaky_relu = _with_scalar(Op.LEAKY_RELU)
exp = _unary(Op.EXP)
ln = _unary(Op.LN)
sqrt = _unary(Op.SQRT)
rsqrt = _unary(Op.RSQRT)  # about 9 bits
reciprocal = _unary(Op.RECIPROCAL)  # about 9 bits
bitwise_and = _binary(Op.AND)
bitwise_or = _binary(Op.OR)
bitwise_not = _unary(Op.NOT)
shift_left = _with_scalar(Op.SHIFT_LEFT)
shift_right = _with_scalar(Op.SHIFT_RIGHT)  # arithmetic for signed types, logical for unsigned ones
copy = _unary(Op.MOVE)


def mul_add_dst(dst: T, a: T, b: T, width: int, repeats: int = 1) -> None:
    """dst += a * b, rounded once."""
    issue(_MUL_ADD, dst.cell + a.cell + b.cell + dst.cell, width, repeats)


def fused_mul_add(dst: T, a: T, b: T, width: int, repeats: int = 1) -> None:
    """dst = dst * a + b, rounded once."""
    issue(_MUL_ADD, dst.cell + dst.cell + a.cell + b.cell, width, repeats)


def axpy(dst: T, src: T, scalar: float, width: int, repeats: int = 1) -> None:
    """dst += src * scalar, rounded once."""
    issue(_MUL_ADD, dst.cell + src.cell + SCALAR + dst.cell, width, repeats, 0, scalar)


def duplicate(dst: T, scalar: float, width: int, repeats: int = 1) -> None:
    """Fill with a number."""
    issue(_MOVE, dst.cell + SCALAR, width, repeats, 0, scalar)


def cast(dst: T, src: T, width: int, repeats: int = 1, mode: RoundMode = RoundMode.RINT) -> None:
    """Convert to dst's type; float32 to float32 rounds to a whole number.

    Floats clamp to an integer type's range, and NaN becomes 0. Integers wrap.
    """
    issue(_CAST, dst.cell + src.cell, width, repeats, mode)


def compare(mask: T, a: T, b: T | float, mode: Compare, width: int, repeats: int = 1) -> None:
    """Write one bit for each element into `mask`, a uint8 tensor."""
    if isinstance(b, T):
        issue(_COMPARE, mask.cell + a.cell + b.cell, width, repeats, mode)
    else:
        issue(_COMPARE, mask.cell + a.cell + SCALAR, width, repeats, mode, b)


def select(dst: T, mask: T, a: T, b: T | float, width: int, repeats: int = 1) -> None:
    """`a` where the mask's bit is set, and `b` elsewhere."""
    if isinstance(b, T):
        issue(_SELECT, dst.cell + a.cell + b.cell + mask.cell, width, repeats)
    else:
        issue(_SELECT, dst.cell + a.cell + SCALAR + mask.cell, width, repeats, 0, b)


def cast_int4(dst: T, src: T, width: int, repeats: int = 1, mode: RoundMode = RoundMode.RINT) -> None:
    """Convert between float16 and int4. An int8 holds two of those, the first in its low half."""
    issue(Op.CAST_INT4, dst.cell + src.cell, width, repeats, mode)
