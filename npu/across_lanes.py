"""Instructions of the vector unit that combine lanes or move them. `npu.vector` says what rows are."""

from collections.abc import Sequence
from enum import IntEnum

from npu.isa import BITS_OPERAND, MASKED, Indexing, Op
from npu.log import SCALAR, issue, pack_cell
from npu.tensor import LocalTensor as T


class Reduction(IntEnum):
    SUM = Op.ADD
    MAX = Op.MAX
    MIN = Op.MIN


def reduce_sum(dst: T, src: T, width: int, repeats: int = 1) -> None:
    """dst[r] = the sum of row r, added as a tree in the tensors' own type. dst needs no alignment."""
    issue(Op.REDUCE, dst.cell + src.cell, width, repeats, Op.ADD)


def reduce_max(dst: T, src: T, width: int, repeats: int = 1, index: T | None = None) -> None:
    """dst[r] = the largest of row r, or NaN if it has one; index[r] = where it first occurs."""
    issue(Op.REDUCE, dst.cell + src.cell + (index.cell if index else b""), width, repeats, Op.MAX)


def reduce_min(dst: T, src: T, width: int, repeats: int = 1, index: T | None = None) -> None:
    """As `reduce_max`, for the smallest."""
    issue(Op.REDUCE, dst.cell + src.cell + (index.cell if index else b""), width, repeats, Op.MIN)


def reduce_all(dst: T, src: T, how: Reduction, width: int, repeats: int = 1, index: T | None = None) -> None:
    """One result for all rows together. Its index counts the lanes of all of them."""
    issue(Op.REDUCE_ALL, dst.cell + src.cell + (index.cell if index else b""), width, repeats, how)


def reduce_blocks(dst: T, src: T, how: Reduction, width: int, repeats: int = 1) -> None:
    """One result for each block. Those of a row lie side by side, and a block with no lane taken has none."""
    issue(Op.REDUCE_BLOCKS, dst.cell + src.cell, width, repeats, how)


def reduce_pairs(dst: T, src: T, width: int, repeats: int = 1) -> None:
    """As `reduce_blocks`, with the sum of each two neighbours."""
    issue(Op.REDUCE_PAIRS, dst.cell + src.cell, width, repeats, Op.ADD)


def brcb(dst: T, src: T, count: int, repeats: int = 1) -> None:
    """Fill block i of dst with src[i]. Read the result through `dst.per_row()`.

    With `MASKED` as the count, each repeat takes eight elements, whatever the mask.
    """
    issue(Op.BRCB, dst.cell + src.cell, count, repeats if count == MASKED else 1)


def arange(dst: T, first: float, count: int) -> None:
    """dst[i] = first + i, in int32 or float32 (`CreateVecIndex`)."""
    issue(Op.ARANGE, dst.cell, count, 1, 0, first)


def gather(dst: T, src: T, index: T, width: int, repeats: int = 1, by: Indexing = Indexing.ELEMENTS) -> None:
    """dst[r, i] = src[r, index[r, i]], with 32-bit indices that by default count elements.

    Unless `src` is strided, all its rows are the same one.
    """
    issue(Op.GATHER, dst.cell + src.cell + index.cell, width, repeats, by)


def gather_mask(dst: T, src: T, pattern: T | int, count: T, width: int, repeats: int = 1) -> None:
    """Pack the elements whose bits are set, from all rows, and write their number to `count`, an int64.

    The pattern is a mask such as `compare` writes, with its rows end to end, or 64 bits that repeat.
    """
    if isinstance(pattern, T):
        bits = pattern.cell
    else:
        bits = pack_cell(BITS_OPERAND, 0, (pattern + (1 << 63)) % (1 << 64) - (1 << 63), 0, 0)
    issue(Op.GATHER_MASK, dst.cell + src.cell + bits + count.cell, width, repeats)


def scatter(dst: T, src: T, index: T, width: int, repeats: int = 1) -> None:
    """dst[r, index[r, i]] = src[r, i]; the last of equal indices wins. The mirror of `gather`."""
    issue(Op.SCATTER, src.cell + dst.cell + index.cell, width, repeats)


def transpose(dst: T, src: T, width: int, rows: int) -> None:
    """dst[c, r] = src[r, c]: a loop of 16 x 16 transposes (`TransDataTo5HD`)."""
    issue(Op.TRANSPOSE, dst.cell + src.cell, width, rows)


def transpose_blocks(
    dst: Sequence[T], src: Sequence[T], repeats: int = 1, *, dst_high: bool = False, src_high: bool = False
) -> None:
    """One `TransDataTo5HD`: the columns of 16 blocks, one after another, fill 16 blocks.

    Each tensor moves on by its own pitch at each repeat. Bytes take the low or the high half of their blocks.
    """
    issue(Op.TRANSPOSE_BLOCKS, b"".join(x.cell for x in (*dst, *src)), 1, repeats, 2 * dst_high + src_high)


def sort(dst: T, index: T, src: T, width: int, repeats: int = 1) -> None:
    """Sort float32 rows, largest first, stably, NaN before all (`Sort32`, `MrgSort`); index is int32."""
    issue(Op.SORT, dst.cell + src.cell + index.cell, width, repeats)


def sort32(dst: T, scores: T, index: T, repeats: int = 1) -> None:
    """Sort each run of 32 scores as `sort` does. dst gets 8 bytes for each: score, then 32-bit index."""
    issue(Op.SORT32, dst.cell + scores.cell + index.cell, 32, repeats)


def merge_sort(dst: T, lists: Sequence[tuple[T, int]], repeats: int = 1, taken: T | None = None) -> None:
    """Merge up to four sorted lists of such pairs, each given with its length (`MrgSort`).

    With `taken`, stop when a list runs out, and write there how much of each list was used, as four uint16.
    """
    lengths = pack_cell(*[length for _, length in lists], *[0] * (5 - len(lists)))
    cells = dst.cell + (taken.cell if taken else SCALAR) + lengths + b"".join(x.cell for x, _ in lists)
    issue(Op.MERGE_SORT, cells, 1, repeats, taken is not None)
