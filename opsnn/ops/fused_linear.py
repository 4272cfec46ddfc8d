"""A language model's last linear layer, with the pieces of a cross entropy over its share of the words."""

from npu import DType, bfloat16, bool_, float16, float32, int32, int64
from opsnn.checks import require, require_dtype
from opsnn.context import Context
from opsnn.cube import multiply
from opsnn.elementwise import Value, run_job, where
from opsnn.elementwise.conversions import INDEX
from opsnn.ops.matmul import as_column, check_factors
from opsnn.registry import operator
from opsnn.rowwise import POSITION, largest, map_rows, total
from opsnn.tensor import Shape, Tensor


def _require_like(tensor: Tensor, name: str, shape: Shape, *dtypes: DType) -> None:
    require_dtype(tensor, name, dtypes)
    require(tensor.shape == shape, f"{name} must have the shape {list(shape)}, and is {tensor}")


def _check_layer(x: Tensor, weight: Tensor, target: Tensor) -> None:
    require_dtype(x, "x", (float16, bfloat16))
    require_dtype(weight, "weight", [x.dtype])
    require(weight.ndim == 2 and weight.shape[0], f"weight must be a matrix with a row, and is {weight}")
    check_factors(x, weight.permute(1, 0), (2, 2))
    _require_like(target, "target", x.shape[:1], int32, int64)


def _localise(target: Value, *, start: int, end: int) -> list[Value]:
    foreign = (target < start) | (target > end)
    return [foreign, where(foreign, 0, target - start)]


def _statistics(logits: Value, foreign: Value, target: Value, *, with_logits: bool) -> list[Value]:
    maximum = largest(logits)
    shifted = logits - maximum
    predicted = total(where((target == POSITION) & ~foreign, shifted, 0.0))
    return [logits] * with_logits + [maximum, total(shifted.exp()), predicted]


@operator()
def fused_linear_online_max_sum(
    ctx: Context,
    x: Tensor,
    weight: Tensor,
    target: Tensor,
    *,
    vocab_start: int,
    vocab_end: int,
    return_logits: bool = False,
) -> list[Tensor]:
    _check_layer(x, weight, target)
    fits = 0 <= vocab_start <= vocab_end < vocab_start + weight.shape[0]
    require(fits, f"vocab_start={vocab_start} and vocab_end={vocab_end} do not fit weight {weight}")
    logits = multiply(ctx, x, weight.permute(1, 0), float32)
    words = {"start": vocab_start, "end": vocab_end}
    targets = run_job(ctx, _localise, [target], [bool_, target.dtype], words, INDEX)
    inputs, kept = [logits, *map(as_column, targets)], [x.dtype] * return_logits
    results = map_rows(ctx, _statistics, inputs, [1], kept, [float32] * 3, with_logits=return_logits)
    return [row.reshape(x.shape[0]) for row in results[-3:]] + targets + results[:-3]


def _logit_gradient(softmax: Value, grad: Value, foreign: Value, target: Value) -> Value:
    return where((target == POSITION) & ~foreign, softmax - 1, softmax) * grad


@operator()
def fused_linear_cross_entropy_backward(
    ctx: Context, grad: Tensor, x: Tensor, weight: Tensor, foreign: Tensor, target: Tensor, softmax: Tensor
) -> list[Tensor]:
    _check_layer(x, weight, target)
    _require_like(grad, "grad", target.shape, float32)
    _require_like(foreign, "foreign", target.shape, bool_)
    _require_like(softmax, "softmax", (x.shape[0], weight.shape[0]), float32)
    inputs = [softmax, *map(as_column, (grad, foreign, target))]
    (change,) = map_rows(ctx, _logit_gradient, inputs, [1], [x.dtype])
    return [multiply(ctx, change, weight, x.dtype), multiply(ctx, change.permute(1, 0), x, x.dtype)]
