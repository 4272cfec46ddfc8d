"""Products of matrices and vectors."""

from opsnn.checks import broadcast, require, require_dtype
from opsnn.context import Context
from opsnn.cube import Epilogue, multiply
from opsnn.cube.epilogue import NOTHING
from opsnn.dtypes import FLOATS, NUMBERS
from opsnn.elementwise import Value
from opsnn.rearrange import contiguous
from opsnn.registry import operator
from opsnn.rowwise import reduce_rows, total
from opsnn.tensor import Shape, Tensor


def check_factors(a: Tensor, b: Tensor, ranks: tuple[int, int] | None = None) -> None:
    require(a.ndim and b.ndim, f"a and b need a dimension each, and are {a} and {b}")
    if ranks:
        require((a.ndim, b.ndim) == ranks, f"a and b must have ranks {ranks}, and are {a} and {b}")
        require(a.shape[:-2] == b.shape[:-2], f"a and b must have one batch size, and are {a} and {b}")
    require(a.shape[-1] == b.shape[-min(b.ndim, 2)], f"the inner dimensions of a {a} and b {b} differ")


def as_row(x: Tensor) -> Tensor:
    return x if x.ndim > 1 else x.expand(1, *x.shape)


def as_column(x: Tensor) -> Tensor:
    return x if x.ndim > 1 else as_row(x).permute(1, 0)


def product(
    ctx: Context, a: Tensor, b: Tensor, ranks: tuple[int, int] | None = None, epilogue: Epilogue = NOTHING
) -> Tensor:
    """`epilogue(a @ b)` by the rules of matmul. To the epilogue, a vector is a matrix of one line."""
    require_dtype(a, "a", NUMBERS)
    require_dtype(b, "b", [a.dtype])
    check_factors(a, b, ranks)
    y = multiply(ctx, as_row(a), as_column(b), a.dtype, epilogue)
    return y.reshape(*y.shape[:-2], *a.shape[-2:-1], *(b.shape[-1:] if b.ndim > 1 else ()))


@operator(strided=True)
def matmul(ctx: Context, a: Tensor, b: Tensor) -> Tensor:
    return product(ctx, a, b)


@operator(strided=True)
def mm(ctx: Context, a: Tensor, b: Tensor) -> Tensor:
    return product(ctx, a, b, (2, 2))


@operator(strided=True)
def bmm(ctx: Context, a: Tensor, b: Tensor) -> Tensor:
    return product(ctx, a, b, (3, 3))


@operator(strided=True)
def mv(ctx: Context, a: Tensor, b: Tensor) -> Tensor:
    return product(ctx, a, b, (2, 1))


def _inner_product(a: Value, b: Value) -> Value:
    return total(a * b)


@operator(strided=True)
def dot(ctx: Context, a: Tensor, b: Tensor) -> Tensor:
    """Reals take the vector cores, since the cube would use one element of each fractal."""
    if not a.dtype.is_float:
        return product(ctx, a, b, (1, 1))
    require_dtype(b, "b", [a.dtype])
    check_factors(a, b, (1, 1))
    return reduce_rows(ctx, _inner_product, [a, b], [0], a.dtype)


def _scaled_sum(sums: Value, x: Value | None, *, beta: float, alpha: float) -> Value:
    if not sums.is_float:
        beta, alpha = int(beta), int(alpha)
    scaled = sums if alpha == 1 else sums * alpha
    return scaled if x is None else scaled + (x if beta == 1 else x * beta)


def _adding(x: Tensor, a: Tensor, shape: Shape, beta: float = 1, alpha: float = 1) -> Epilogue:
    """beta * x + alpha * sums, for a result of `shape`. With a beta of 0, x is not read."""
    require_dtype(x, "x", [a.dtype])
    require(broadcast(x.shape, shape) == shape, f"x {x} must broadcast to the product's {list(shape)}")
    if alpha == 1 and beta == 0:
        return NOTHING
    if alpha == beta == 1 and x.dtype.is_float and x.shape[-1:] == shape[-1:] == (x.size,):
        return Epilogue(bias=x.as_strided(x.shape[-1:], x.strides[-1:]))
    return Epilogue(formula=_scaled_sum, operands=[x if beta else None], attrs={"beta": beta, "alpha": alpha})


@operator(strided=True)
def addmm(ctx: Context, x: Tensor, a: Tensor, b: Tensor, *, beta: float = 1, alpha: float = 1) -> Tensor:
    check_factors(a, b, (2, 2))
    return product(ctx, a, b, epilogue=_adding(x, a, (a.shape[0], b.shape[1]), beta, alpha))


@operator(strided=True)
def addmv(ctx: Context, x: Tensor, a: Tensor, b: Tensor, *, beta: float = 1, alpha: float = 1) -> Tensor:
    check_factors(a, b, (2, 1))
    return product(ctx, b, a.permute(1, 0), epilogue=_adding(x, a, a.shape[:1], beta, alpha))


@operator(strided=True)
def baddbmm(ctx: Context, x: Tensor, a: Tensor, b: Tensor, *, beta: float = 1, alpha: float = 1) -> Tensor:
    check_factors(a, b, (3, 3))
    return product(ctx, a, b, epilogue=_adding(x, a, (*a.shape[:2], b.shape[2]), beta, alpha))


@operator(strided=True)
def addbmm(ctx: Context, x: Tensor, a: Tensor, b: Tensor, *, beta: float = 1, alpha: float = 1) -> Tensor:
    """The batch joins k, so that the whole sum is rounded once."""
    check_factors(a, b, (3, 3))
    (count, m, k), n = a.shape, b.shape[2]
    wide, tall = contiguous(ctx, a.permute(1, 0, 2)), contiguous(ctx, b)
    return addmm(ctx, x, wide.reshape(m, count * k), tall.reshape(count * k, n), beta=beta, alpha=alpha)


@operator(strided=True)
def linear(ctx: Context, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    require_dtype(x, "x", FLOATS)
    require(weight.ndim in (1, 2), f"weight must be a matrix or a vector, not {weight}")
    if bias is None:
        return product(ctx, x, weight.movedim(0, -1))
    require(weight.ndim == 2, f"weight must be a matrix if there is a bias, not {weight}")
    return product(ctx, x, weight.permute(1, 0), epilogue=_adding(bias, x, (*x.shape[:-1], weight.shape[0])))
