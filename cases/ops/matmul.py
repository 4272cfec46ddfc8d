"""Products of matrices."""

import math

import numpy as np

from cases.defining.draw import Call, Draw
from cases.defining.registry import operator
from cases.dtypes import NUMBERS, is_float, limits
from cases.errors import NotCoveredError, require
from cases.references import sums
from cases.references.approx import Approx
from cases.shapes import Output, broadcast, same_dtype
from cases.tensor import Shape, Tensor

MOST_PRODUCTS = 30_000_000
PRODUCTS_PER_ELEMENT = 32  # as dear as one element of an element-wise operator


def _draw_long_batch(d: Draw) -> tuple[Shape, Shape]:
    """Many pairs of small matrices, as attention has. Libraries give them kernels of their own."""
    size = math.prod(d.shape(1, 3))
    m, k, n = (d.size(40, d.choice((2, 8))) for _ in range(3))
    pairs = max(min(size // (k * max(m, n)), d.most // (m * n)), 1)
    return (pairs, m, k), (pairs, k, n)


def draw_factors(d: Draw, ranks: tuple[int, int] | None = None) -> tuple[Shape, Shape]:
    """Two shapes that multiply: of these ranks and one batch, or of any that broadcast.

    Either may be the main shape, so that each of m, k and n meets every boundary.
    """
    if ranks in (None, (3, 3)) and d.chance(0.45) and d.cell.shape in ("medium", "large"):
        return _draw_long_batch(d)
    on_left = d.chance(0.5) or (ranks is not None and ranks[0] > ranks[1])
    main = d.shape(ranks[not on_left], ranks[not on_left]) if ranks else d.shape(min_rank=1)
    batch, size = main[:-2], max(math.prod(main), 1)
    inner = main[-1] if on_left or len(main) == 1 else main[-2]
    lines = size // max(inner, 1)
    most = min(d.most // max(lines, 1), max(size, 64) // max(lines // 8, 1), MOST_PRODUCTS // size)
    other_batch = batch if ranks else d.choice((batch, d.broadcastable(batch), ()))
    free = d.size(min(most, max(size, 64) // max(inner * math.prod(other_batch), 1)))
    other = (*other_batch, inner, free) if on_left else (*other_batch, free, inner)
    if ranks[on_left] == 1 if ranks else d.chance(0.1):
        other = (inner,)
    return (main, other) if on_left else (other, main)


def product_shape(a: Shape, b: Shape) -> Shape:
    require(a and b, "each factor needs at least one dimension")
    require(a[-1] == b[-min(len(b), 2)], "the inner dimensions differ")
    return (*broadcast(a[:-2], b[:-2]), *a[-2:-1], *(b[-1:] if len(b) > 1 else ()))


def product_work(a: Tensor, b: Tensor, *_: Tensor | None, **__: object) -> int:
    return math.prod(product_shape(a.shape, b.shape)) * a.shape[-1] // PRODUCTS_PER_ELEMENT


def require_ranks(a: Tensor, b: Tensor, ranks: tuple[int, int]) -> None:
    require((a.ndim, b.ndim) == ranks, f"the factors must have {ranks[0]} and {ranks[1]} dimensions")
    require(a.shape[:-2] == b.shape[:-2], "the factors must have the same batch size")


def _plain_product(name: str, ranks: tuple[int, int] | None, summary: str) -> None:
    def output(a: Tensor, b: Tensor) -> Output:
        if ranks:
            require_ranks(a, b, ranks)
        return Output(same_dtype(a, b), product_shape(a.shape, b.shape))

    def draw(d: Draw) -> Call:
        return d.call(*map(d.tensor, draw_factors(d, ranks)))

    def reference(a: Approx, b: Approx) -> Approx:
        return sums.matmul(a, b)

    reference.__doc__ = summary
    operator("matmul", name=name, dtypes=NUMBERS, outputs=output, draw=draw, work=product_work)(reference)


_plain_product("matmul", None, "The product of matrices, vectors or batches of matrices")
_plain_product("mm", (2, 2), "The product of two matrices")
_plain_product("bmm", (3, 3), "The products of two batches of matrices")
_plain_product("mv", (2, 1), "The product of a matrix and a vector")
_plain_product("dot", (1, 1), "The inner product of two vectors")


def _or_added_later(result: Approx, start: Approx | None, dtype: str) -> Approx:
    """Admit a product that is rounded to its dtype before `start` is added, as PyTorch's sometimes is."""
    if start is None or limits(dtype).eps <= result.precision.ulp:
        return result
    product = result.like(result.value - start.value, ulps=result.ulps).stored(dtype)
    return result.give_or_take(np.where(result.magnitude > limits(dtype).high, 0, product.errors))


def scaled_sum(x: Approx, a: Approx, b: Approx, beta: float, alpha: float) -> Approx:
    """beta * x + alpha * (a @ b). As in BLAS, a zero factor means that its term is not read."""
    if not a.is_real:
        return x * int(beta) + sums.matmul(a, b) * int(alpha)
    start = None if beta == 0 else x if beta == 1 else x * float(beta)
    if alpha == 1:
        return _or_added_later(sums.matmul(a, b, start), start, a.dtype)
    unscaled = sums.matmul(a, b)
    if not math.isfinite(alpha):
        product = unscaled * float(alpha)
        return product if start is None else product + start
    # alpha may go on a factor or on the sum, and BLAS skips the product when it is zero.
    unsure = np.isnan(unscaled.errors) | (~np.isfinite(unscaled.value) & (alpha == 0))
    return _or_added_later(sums.matmul(a * float(alpha), b, start), start, a.dtype).undefined(unsure)


def _side_by_side(a: Approx, b: Approx) -> tuple[Approx, Approx]:
    """Two matrices whose product is the sum of the batch's products."""
    (count, m, k), n = a.shape, b.shape[-1]
    return a.transpose((1, 0, 2)).reshape((m, count * k)), b.reshape((count * k, n))


def _added_product(name: str, ranks: tuple[int, int], summary: str, *, sums_batch: bool = False) -> None:
    def output(x: Tensor, a: Tensor, b: Tensor, *, beta: float, alpha: float) -> Output:
        require_ranks(a, b, ranks)
        shape = product_shape(a.shape, b.shape)[sums_batch:]
        require(broadcast(x.shape, shape) == shape, "input must broadcast to the shape of the product")
        low, high = limits(a.dtype)[:2]
        if not (is_float(a.dtype) or all(low <= v <= high and v == int(v) for v in (beta, alpha))):
            raise NotCoveredError(f"{name} of integers with a beta or alpha that is not such an integer")
        return Output(same_dtype(x, a, b), shape)

    def draw(d: Draw) -> Call:
        a, b = draw_factors(d, ranks)
        shape = product_shape(a, b)[sums_batch:]
        factors = (1, 1, 1, 0, 2, 3, *((-1, 0.5, -0.3) if is_float(d.dtype) else ()))
        inputs = map(d.tensor, (d.choice((shape, shape[-1:], d.broadcastable(shape))), a, b))
        return d.call(*inputs, beta=d.choice(factors), alpha=d.choice(factors))

    def work(x: Tensor, a: Tensor, b: Tensor, **_: float) -> int:
        return product_work(a, b)

    def reference(x: Approx, a: Approx, b: Approx, *, beta: float = 1, alpha: float = 1) -> Approx:
        a, b = _side_by_side(a, b) if sums_batch else (a, b)
        return scaled_sum(x, a, b, beta, alpha)

    reference.__doc__ = summary
    operator("matmul", name=name, dtypes=NUMBERS, outputs=output, draw=draw, work=work)(reference)


_added_product("addmm", (2, 2), "beta * x + alpha * (a @ b), for matrices")
_added_product("addmv", (2, 1), "beta * x + alpha * (a @ b), for a matrix and a vector")
_added_product("baddbmm", (3, 3), "beta * x + alpha * (a @ b), for batches of matrices")
_added_product("addbmm", (3, 3), "beta * x + alpha * the sum of a batch of products", sums_batch=True)


def draw_rows_and_weight(d: Draw) -> tuple[Shape, Shape]:
    """The shapes of an input [..., k] and of one matrix [k, n]."""
    a, b = draw_factors(d)
    return a, b[-2:] if len(b) > 1 else (*b, 1)


def draw_linear(d: Draw) -> Call:
    x, (k, n) = draw_rows_and_weight(d)
    return d.call(d.tensor(x), d.tensor((n, k)), d.optional(d.tensor((n,))))


def linear_output(x: Tensor, weight: Tensor, bias: Tensor | None) -> Output:
    require(weight.ndim in (1, 2), "weight must have one or two dimensions")
    shape = product_shape(x.shape, weight.shape[::-1])
    if bias is not None:
        whole = broadcast(bias.shape, shape)
        if whole != shape or weight.ndim == 1:
            raise NotCoveredError("linear with a bias that is larger than the product, or beside a vector")
    return Output(same_dtype(x, weight, bias), shape)


def linear_work(x: Tensor, weight: Tensor, bias: Tensor | None) -> int:
    return product_work(x, weight.resized(weight.shape[::-1]))


@operator("matmul", outputs=linear_output, draw=draw_linear, work=linear_work)
def linear(x: Approx, weight: Approx, bias: Approx | None = None) -> Approx:
    """x @ weight.T + bias"""
    return _or_added_later(sums.matmul(x, weight.moved(np.transpose), bias), bias, x.dtype)
