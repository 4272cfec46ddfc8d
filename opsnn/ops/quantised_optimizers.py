"""AdamW whose moments are kept in 8 bits: decode them, take the step, and find each one's nearest code."""

from typing import Any

from npu import float32, int32, uint8
from opsnn.checks import require, require_alike, require_shaped
from opsnn.context import Context
from opsnn.elementwise import Value, between, map_elements, run_job, same, times, where
from opsnn.indexing import gather_rows
from opsnn.ops.optimizers import adamw
from opsnn.ops.reductions import first_place
from opsnn.registry import operator
from opsnn.rowwise import largest, map_rows, reduce_rows, smallest
from opsnn.tensor import Tensor

CODES = 256


def _decoded(ctx: Context, codes: Tensor, code_map: Tensor, scale: Tensor, shape: tuple[int, int]) -> Tensor:
    levels = gather_rows(ctx, code_map, map_elements(ctx, same, [codes], int32), shape)
    return map_elements(ctx, times, [levels, scale.reshape(shape[0], 1)], float32)


def _step(
    var: Value,
    m: Value,
    v: Value,
    grad: Value,
    step: Value,
    *,
    grad_scale: float,
    decay: float,
    **settings: Any,
) -> list[Value]:
    var, *moments = adamw(var, m, v, grad * grad_scale, step, weight_decay=0, maximize=False, **settings)
    return [var * (1 - decay), *moments]


def _shares(moment: Value) -> list[Value]:
    scale = largest(abs(moment))
    return [moment / scale, scale]


def _nearest(share: Value, level: Value) -> Value:
    distance = abs(share - level)
    return first_place(distance, smallest(distance))


def _of_right_sign(code: Value, share: Value, level: Value, lowest: Value) -> Value:
    move = where((share > 0) & ~(level > 0), 1, where((share < 0) & ~(level < 0), -1, 0))
    return between(code + where(lowest < 0, move, 0), 0, CODES - 1)


def _encoded(ctx: Context, moment: Tensor, code_map: Tensor, old_scale: Tensor) -> tuple[Tensor, Tensor]:
    shares, scale = map_rows(ctx, _shares, [moment], [1], [float32], [old_scale.dtype])
    codes = reduce_rows(ctx, _nearest, [shares.reshape(shares.size, 1), code_map], [1], int32)
    lowest = reduce_rows(ctx, smallest, [code_map], [0], float32)
    inputs = [codes, shares.reshape(shares.size), gather_rows(ctx, code_map, codes, codes.shape), lowest]
    return map_elements(ctx, _of_right_sign, inputs, uint8), scale.reshape(scale.size)


@operator()
def quantized_adamw(
    ctx: Context,
    var: Tensor,
    grad: Tensor,
    m: Tensor,
    v: Tensor,
    map_m: Tensor,
    map_v: Tensor,
    scale_m: Tensor,
    scale_v: Tensor,
    step: Tensor,
    *,
    lr: float = 0.001,
    beta1: float = 0.9,
    beta2: float = 0.999,
    weight_decay: float = 0.01,
    eps: float = 1e-8,
    grad_scale: float = 1.0,
    block_size: int = 256,
) -> list[Tensor]:
    require_alike(var=var, grad=grad)
    require(
        all((each.dtype, each.shape) == (uint8, var.shape) for each in (m, v)),
        f"m and v must be uint8 in the shape of {var}",
    )
    require(block_size > 0 and step.size == 1, "block_size must be positive, and step one number")
    if var.size % block_size or not var.size:
        raise NotImplementedError("a tensor that is not one or more whole blocks")
    shape = var.size // block_size, block_size
    require_shaped([CODES], map_m=map_m, map_v=map_v)
    require_shaped(shape[:1], scale_m=scale_m, scale_v=scale_v)
    moments = _decoded(ctx, m, map_m, scale_m, shape), _decoded(ctx, v, map_v, scale_v, shape)
    settings = {
        "lr": lr,
        "beta1": beta1,
        "beta2": beta2,
        "eps": eps,
        "grad_scale": grad_scale,
        "decay": lr * max(weight_decay, 0),
    }
    inputs = [var.reshape(*shape), *moments, grad.reshape(*shape), step.reshape()]
    new_var, mean, square = run_job(ctx, _step, inputs, [var.dtype, float32, float32], settings, float32)
    codes, scales = zip(
        _encoded(ctx, mean, map_m, scale_m), _encoded(ctx, square, map_v, scale_v), strict=True
    )
    return [*[each.reshape(*var.shape) for each in (new_var, *codes)], *scales]
