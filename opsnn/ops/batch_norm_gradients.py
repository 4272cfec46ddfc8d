"""Gradients of batch normalisation, whole or in the steps that several devices share."""

from npu import float32
from opsnn.checks import require, require_alike, require_channels, require_shaped
from opsnn.context import Context
from opsnn.elementwise import Value, map_elements, run_job, scaled
from opsnn.ops.channel_norms import over_channels
from opsnn.ops.norm_gradients import projected
from opsnn.ops.row_norms import inverse_root
from opsnn.registry import operator
from opsnn.rowwise import reduce_rows, total
from opsnn.tensor import Tensor


def _batch(
    grad: Value, x: Value, centre: Value, scale: Value, weight: Value | None, *, train: bool, eps: float
) -> list[Value]:
    """`scale` is the saved invstd in training, and otherwise the running variance."""
    rstd = scale if train else inverse_root(scale, eps)
    standard = (x - centre) * rstd
    grad_x = (projected(grad, standard) if train else grad) * scaled(rstd, weight)
    return [grad_x, total(grad * standard), total(grad)]


@operator()
def batch_norm_backward(
    ctx: Context,
    grad_out: Tensor,
    x: Tensor,
    weight: Tensor | None,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    save_mean: Tensor | None,
    save_invstd: Tensor | None,
    *,
    train: bool,
    eps: float = 1e-5,
) -> list[Tensor]:
    require_alike(x=x, grad_out=grad_out)
    running = {"running_mean": running_mean, "running_var": running_var}
    saved = {"save_mean": save_mean, "save_invstd": save_invstd}
    require_channels(x, weight=weight, **running, **saved)
    needed = saved if train else running
    require(all(needed.values()), f"{' and '.join(needed)} are needed when train is {train}")
    parameters, sums = [*needed.values(), weight], [(weight or x).dtype] * 2
    return over_channels(ctx, _batch, [grad_out, x], parameters, [x.dtype], sums, train=train, eps=eps)


def _channel_sums(grad: Value, x: Value, centre: Value, invstd: Value) -> list[Value]:
    plain, centred = total(grad), total(grad * (x - centre))
    return [plain, centred, centred * invstd, plain]


@operator()
def batch_norm_backward_reduce(
    ctx: Context, grad_out: Tensor, x: Tensor, mean: Tensor, invstd: Tensor, weight: Tensor | None = None
) -> list[Tensor]:
    require_alike(x=x, grad_out=grad_out)
    require_channels(x, mean=mean, invstd=invstd, weight=weight)
    return over_channels(ctx, _channel_sums, [grad_out, x], [mean, invstd], (), [mean.dtype] * 4)


def _from_means(
    grad: Value, x: Value, centre: Value, invstd: Value, weight: Value | None, offset: Value, slope: Value
) -> Value:
    return (grad - offset - (x - centre) * (invstd * invstd * slope)) * scaled(invstd, weight)


def _from_sums(
    grad: Value,
    x: Value,
    centre: Value,
    invstd: Value,
    weight: Value | None,
    plain: Value,
    centred: Value,
    count: Value,
) -> Value:
    return _from_means(grad, x, centre, invstd, weight, plain / count, centred / count)


def _real_total(x: Value) -> Value:
    return total(x.to(float32))


@operator()
def batch_norm_backward_elemt(
    ctx: Context,
    grad_out: Tensor,
    x: Tensor,
    mean: Tensor,
    invstd: Tensor,
    weight: Tensor | None,
    sum_dy: Tensor,
    sum_dy_xmu: Tensor,
    count: Tensor,
) -> list[Tensor]:
    require_alike(x=x, grad_out=grad_out)
    require_channels(x, mean=mean, invstd=invstd, weight=weight, sum_dy=sum_dy, sum_dy_xmu=sum_dy_xmu)
    require(count.size, "count must have an element for each device")
    elements = reduce_rows(ctx, _real_total, [count], range(count.ndim), float32)
    parameters = [mean, invstd, weight, sum_dy, sum_dy_xmu, elements]
    return over_channels(ctx, _from_sums, [grad_out, x], parameters, [x.dtype])


def _recentred(plain: Value, products: Value, centre: Value, invstd: Value) -> list[Value]:
    centred = products - plain * centre
    return [centred, centred * invstd]


@operator(strided=True)
def sync_batch_norm_backward_reduce(
    ctx: Context, sum_dy: Tensor, sum_dy_x: Tensor, mean: Tensor, invstd: Tensor
) -> list[Tensor]:
    require_shaped(sum_dy.shape, sum_dy=sum_dy, sum_dy_x=sum_dy_x, mean=mean, invstd=invstd)
    return run_job(ctx, _recentred, [sum_dy, sum_dy_x, mean, invstd], [sum_dy.dtype] * 2)


@operator(strided=True)
def sync_batch_norm_backward_elemt(
    ctx: Context,
    grad_out: Tensor,
    x: Tensor,
    mean: Tensor,
    invstd: Tensor,
    weight: Tensor,
    mean_dy: Tensor,
    mean_dy_xmu: Tensor,
) -> Tensor:
    require_shaped(x.shape, grad_out=grad_out, x=x, mean=mean, invstd=invstd, weight=weight)
    require_shaped(x.shape, mean_dy=mean_dy, mean_dy_xmu=mean_dy_xmu)
    return map_elements(
        ctx, _from_means, [grad_out, x, mean, invstd, weight, mean_dy, mean_dy_xmu], grad_out.dtype
    )
