"""Adding int64 rows on a chip that computes in int32: digits add up apart, and carries are passed up."""

from npu import int32, int64
from opsnn.context import Context
from opsnn.elementwise import Value, run_job
from opsnn.indexing.rows import add_rows
from opsnn.rearrange import copy_views
from opsnn.rowwise.wide_integers import words_of
from opsnn.tensor import Tensor

DIGIT_BITS = 16
_DIGIT = (1 << DIGIT_BITS) - 1
MOST_ADDENDS = 2 ** (31 - DIGIT_BITS) - 2  # so many digits, the table's own and a carry fit int32


def _digits(low: Value, high: Value) -> list[Value]:
    return [digit & _DIGIT for word in (low, high) for digit in (word, word >> DIGIT_BITS)]


def _words(*sums: Value) -> list[Value]:
    carried = [sums[0]]
    for digit in sums[1:]:
        carried.append(digit + (carried[-1] >> DIGIT_BITS))
    return [carried[at] & _DIGIT | carried[at + 1] << DIGIT_BITS for at in (0, 2)]


def add_wide_rows(
    ctx: Context, table: Tensor, rows: Tensor, source: Tensor, alpha: int, most_hits: int
) -> Tensor:
    """As `add_rows`, for 64-bit integers, where no row is added to more than `most_hits` times."""
    ctx.require_arithmetic(int64)
    if most_hits * abs(alpha) > MOST_ADDENDS:
        raise NotImplementedError("the chip cannot add up so many 64-bit integers")
    result = ctx.empty(table.dtype, table.shape)
    if result.size:
        before, added = (run_job(ctx, _digits, words_of(each), [int32] * 4) for each in (table, source))
        sums = [add_rows(ctx, old, rows, new, alpha) for old, new in zip(before, added, strict=True)]
        copy_views(ctx, list(zip(words_of(result), run_job(ctx, _words, sums, [int32] * 2), strict=True)))
    return result
