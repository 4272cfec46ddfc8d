"""Working precisions: what one step of a sound implementation may lose."""

from typing import NamedTuple

from cases.dtypes import limits


class Precision(NamedTuple):
    ulp: float  # the relative error of one arithmetic step
    tiny: float  # a result below this may be flushed to zero
    largest: float  # a result above this may overflow
    accumulator: float  # the relative error of one addition within a sum
    factor: float = 0.0  # the relative error of an operand on its way into a matrix product


def _narrow(dtype: str) -> Precision:
    """Arithmetic in a 16-bit float. Sums are still kept in float32."""
    info = limits(dtype)
    return Precision(info.eps, info.subnormal + SINGLE.tiny, info.high, SINGLE.accumulator, info.eps)


SINGLE = Precision(2.0**-23, limits("float32").tiny, limits("float32").high, 2.0**-24)
# Doubled, because the float64 reference loses as much as the implementation does.
DOUBLE = Precision(2.0**-51, limits("float64").tiny, limits("float64").high, 2.0**-52)

LOWER_PRECISIONS = {
    "hf32": SINGLE._replace(factor=2.0**-10),
    "tf32": SINGLE._replace(factor=2.0**-10),
    "float16": _narrow("float16"),
    "bfloat16": _narrow("bfloat16"),
}
