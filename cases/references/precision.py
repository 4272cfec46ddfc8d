"""Working precisions: what one step of a sound implementation may lose."""

from typing import NamedTuple

from cases.dtypes import limits


class Precision(NamedTuple):
    ulp: float  # the relative error of one arithmetic step
    tiny: float  # a result below this may be flushed to zero
    largest: float  # a result above this may overflow
    accumulator: float  # the relative error of one addition within a sum
    factor: float = 0.0  # the relative error of an operand on its way into a matrix product
    flushes_stored: bool = False  # a value that is kept in a dtype may be zero if it is subnormal there


SINGLE = Precision(2.0**-23, limits("float32").tiny, limits("float32").high, 2.0**-24)
# Doubled, because the float64 reference loses as much as the implementation does.
DOUBLE = Precision(2.0**-51, limits("float64").tiny, limits("float64").high, 2.0**-52)

NARROWED_FLOAT32 = ("hf32", "tf32")  # only float32 operands of matrix products lose bits
LOWER_PRECISIONS = (*NARROWED_FLOAT32, "float16", "bfloat16")


def precision_named(name: str | None, flushes_subnormals: bool) -> Precision:
    """Float32 arithmetic, or the lower precision of this name."""
    if name is None:
        return SINGLE._replace(flushes_stored=True) if flushes_subnormals else SINGLE
    if name in NARROWED_FLOAT32:
        return SINGLE._replace(factor=2.0**-10, flushes_stored=flushes_subnormals)
    info = limits(name)  # arithmetic in a 16-bit float, but with sums still kept in float32
    tiny = (info.tiny if flushes_subnormals else info.subnormal) + SINGLE.tiny
    return Precision(info.eps, tiny, info.high, SINGLE.accumulator, info.eps, flushes_subnormals)
