"""AdamW with 8-bit moments (Dettmers et al., 2022): a code stands for map[code] times its block's scale."""

import numpy as np

from cases.defining.draw import Call, Draw
from cases.defining.registry import operator
from cases.dtypes import CHIP_FLOATS, Array
from cases.errors import NotCoveredError, require
from cases.ops.division import power
from cases.ops.norm import require_alike, require_parameters
from cases.ops.optimizers import averaged
from cases.references import maths, sums
from cases.references.approx import Approx
from cases.shapes import Output
from cases.target import AnyOf
from cases.tensor import Tensor

CODES = 256


def _draw(d: Draw) -> Call:
    blocks, size = (max(n, 1) for n in d.shape(2, 2, most=d.most if d.wants_giant else max(d.most // 64, 1)))
    var, grad = d.tensor((blocks, size)), d.plain((blocks, size))
    codes = [d.plain(var.shape, "uint8", (0, CODES - 1))] * 2
    maps = [Tensor("float32", (CODES,), (low, 1), fill="ascending") for low in (-1, 0)]
    scales = [d.plain((blocks,), "float32", (0.1, 2))] * 2
    return d.call(var, grad, *codes, *maps, *scales, d.plain((1,), "int32", (1, 100)), block_size=size)


def _outputs(
    var: Tensor, grad: Tensor, m: Tensor, v: Tensor, *rest: Tensor, block_size: int, **_: float
) -> list[Output]:
    map_m, map_v, scale_m, scale_v, step = rest
    require_alike(var, grad)
    require(
        all((each.dtype, each.shape) == ("uint8", var.shape) for each in (m, v)),
        "m and v must be uint8 like var",
    )
    require(block_size > 0 and step.size == 1, "block_size must be positive, and step one number")
    if var.size % block_size or not var.size:
        raise NotCoveredError("a tensor that is not one or more whole blocks")
    require_parameters((CODES,), map_m, map_v)
    require_parameters((var.size // block_size,), scale_m, scale_v)
    return [Output(each.dtype, each.shape) for each in (var, m, v, scale_m, scale_v)]


def _signed(codes: Array, shares: Array, levels: Array) -> Array:
    """In a signed map, a code of the wrong sign moves by one."""
    signs = np.nan_to_num(np.sign(shares)).astype(np.intp)
    moved: Array = codes + signs * ((levels < 0).any() & (signs != np.sign(levels[codes])))
    return moved.clip(0, CODES - 1)


def _nearest_codes(shares: Array, levels: Array) -> Array:
    order = np.argsort(levels, kind="stable")
    rising = levels[order]
    codes: Array = order[np.searchsorted((rising[1:] + rising[:-1]) / 2, shares)]
    return codes


def _encoded(moment: Approx, code_map: Approx, shape: tuple[int, ...]) -> tuple[AnyOf, Approx]:
    """The codes, and each block's scale."""
    scale = sums.largest(abs(moment), 1, keepdims=True)
    share = (moment / scale).reshape([-1])
    shares, errors, levels = share.value, share.errors, code_map.value
    nearest = _nearest_codes(shares, levels)
    distances = np.abs(shares - levels[nearest])
    reach = distances + 2 * (errors + distances * share.precision.ulp)  # of a level that rounding could give
    unsure = ~np.isfinite(shares + errors) | share.may_be_zero() | ~np.isfinite(levels).all()

    def accepts(actual: Array) -> Array:
        got = actual.reshape(-1).astype(np.intp)
        right: Array = unsure.copy()
        for move in (-1, 0, 1):
            codes = (got - move).clip(0, CODES - 1)
            right |= (np.abs(shares - levels[codes]) <= reach) & (_signed(codes, shares, levels) == got)
        return right

    example = moment.like(_signed(nearest, shares, levels))
    return AnyOf(example.undefined(unsure).reshape(shape), accepts), scale.reshape([-1])


@operator(
    "optimizer",
    dtypes=CHIP_FLOATS,
    outputs=_outputs,
    draw=_draw,
    work=lambda var, *_, **__: var.size * CODES // 4,
    choices={"lr": (0.001, 0.1), "weight_decay": (0.01, 0.3), "grad_scale": (1.0, 0.5)},
)
def quantized_adamw(
    var: Approx,
    grad: Approx,
    m: Approx,
    v: Approx,
    map_m: Approx,
    map_v: Approx,
    scale_m: Approx,
    scale_v: Approx,
    step: Approx,
    *,
    lr: float = 0.001,
    beta1: float = 0.9,
    beta2: float = 0.999,
    weight_decay: float = 0.01,
    eps: float = 1e-8,
    grad_scale: float = 1.0,
    block_size: int = 256,
) -> list[Approx | AnyOf]:
    """AdamW after `step` earlier steps, with 8-bit moments: the new var, m, v, scale_m and scale_v"""
    blocks, count = (-1, block_size), step.reshape(()).real() + 1
    grad = grad.reshape(blocks) * grad_scale
    mean = averaged(map_m[m.value.reshape(blocks)] * scale_m[:, None], grad, beta1)
    square = averaged(map_v[v.value.reshape(blocks)] * scale_v[:, None], grad * grad, beta2)
    first, second = (1 - power(var.lift(float(beta)), count) for beta in (beta1, beta2))
    change = mean / first * lr / (maths.sqrt(square) / maths.sqrt(second) + eps)
    var = (var - change.reshape(var.shape)) * (1 - var.lift(lr * max(weight_decay, 0.0)))
    (new_m, scale_m), (new_v, scale_v) = _encoded(mean, map_m, var.shape), _encoded(square, map_v, var.shape)
    return [var, new_m, new_v, scale_m, scale_v]
