"""Products of matrices."""

import math

from cases import sums
from cases.approx import Approx
from cases.case import Tensor
from cases.draw import Call, Draw
from cases.dtypes import NUMBERS
from cases.errors import require
from cases.registry import operator
from cases.shapes import Output, broadcast, same_dtype

_MOST_PRODUCTS = 30_000_000
_PRODUCTS_PER_ELEMENT = 32  # as dear as one element of an element-wise operator


def draw_matmul(d: Draw) -> Call:
    """Either operand has the main shape, so that each of m, k and n meets every boundary."""
    main = d.shape(min_rank=1, max_rank=6)
    batch, size = main[:-2], max(math.prod(main), 1)
    on_left = d.chance(0.5)
    inner = main[-1] if on_left or len(main) == 1 else main[-2]
    lines = size // max(inner, 1)
    most = min(d.most // max(lines, 1), max(size, 64) // max(lines // 8, 1), _MOST_PRODUCTS // size)
    other_batch = d.choice((batch, d.broadcastable(batch), ()))
    free = d.size(min(most, max(size, 64) // max(inner * math.prod(other_batch), 1)))
    other = (*other_batch, inner, free) if on_left else (*other_batch, free, inner)
    if d.chance(0.1):
        other = (inner,)
    return d.call(*map(d.tensor, (main, other) if on_left else (other, main)))


def matmul_output(a: Tensor, b: Tensor) -> Output:
    require(a.ndim and b.ndim, "matmul needs at least one dimension in each operand")
    require(a.shape[-1] == b.shape[-min(b.ndim, 2)], "the inner dimensions differ")
    columns = b.shape[-1:] if b.ndim > 1 else ()
    return Output(same_dtype(a, b), (*broadcast(a.shape[:-2], b.shape[:-2]), *a.shape[-2:-1], *columns))


def matmul_work(a: Tensor, b: Tensor) -> int:
    return math.prod(matmul_output(a, b).shape or ()) * a.shape[-1] // _PRODUCTS_PER_ELEMENT


@operator("matmul", dtypes=NUMBERS, outputs=matmul_output, draw=draw_matmul, work=matmul_work)
def matmul(a: Approx, b: Approx) -> Approx:
    """The product of matrices, vectors or batches of matrices"""
    return sums.matmul(a, b)
