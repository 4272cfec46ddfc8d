"""Losses over a row of class scores, their gradients, and the distance between sets of points."""

from dataclasses import replace
from typing import Any

from cases.opsnn_files.entry import Entry
from cases.opsnn_files.language import Apis, MappedCall, call, choice, only, optional, reshaped, within
from cases.tensor import Tensor

REDUCTIONS = ("none", "mean", "sum")


def classes(target: Tensor, x: Tensor) -> Tensor:
    return within(target, 0, x.shape[min(x.ndim - 1, 1)] - 1)


def gradient(dy: Tensor, target: Tensor, reduction: str) -> Tensor:
    """The files write a single number with no axis or with one."""
    return reshaped(dy, *target.shape) if reduction == "none" else reshaped(dy)


def nll_loss_backward(
    dy: Tensor,
    x: Tensor,
    target: Tensor,
    weight: Tensor | None,
    reduction: Any,
    ignore_index: int,
    total: Tensor,
) -> MappedCall:
    reduction = choice("reduction", reduction, REDUCTIONS)
    inputs = gradient(dy, target, reduction), x, classes(target, x), weight, reshaped(total)
    return call("nll_loss_backward", *inputs, reduction=reduction, ignore_index=ignore_index)


def cross_entropy(
    x: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    reduction: str = "mean",
    ignore_index: int = -100,
    label_smoothing: float = 0.0,
    lse_square_scale_for_zloss: float = 0.0,
    return_zloss: bool = False,
    *,
    entry: Entry,
) -> MappedCall:
    only("return_zloss", return_zloss, False)
    del entry.outputs[2:]  # The z-loss and its logsumexp are listed, and not written.
    op = "cross_entropy_with_log_probs" if len(entry.outputs) > 1 else "cross_entropy"
    attrs = {"ignore_index": ignore_index, "label_smoothing": label_smoothing}
    inputs = x, classes(target, x), optional(weight)
    return call(op, *inputs, reduction=choice("reduction", reduction, REDUCTIONS), **attrs)


def cross_entropy_backward(
    dy: Tensor,
    log_prob: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    _grad_zloss: Tensor | None = None,
    _lse_for_zloss: Tensor | None = None,
    reduction: str = "mean",
    ignore_index: int = -100,
    label_smoothing: float = 0.0,
    lse_square_scale_for_zloss: float = 0.0,
) -> MappedCall:
    only("lse_square_scale_for_zloss", lse_square_scale_for_zloss, 0)
    reduction = choice("reduction", reduction, REDUCTIONS)
    inputs = gradient(dy, target, reduction), log_prob, classes(target, log_prob), optional(weight)
    attrs = {"reduction": reduction, "ignore_index": ignore_index, "label_smoothing": label_smoothing}
    return call("cross_entropy_backward", *inputs, **attrs)


def with_max_sum(
    top: Tensor, sum_exp: Tensor, predicted: Tensor, logits: Tensor | None, smoothing: float, entry: Entry
) -> MappedCall:
    del entry.outputs[2 if logits else 1 :]  # Without logits, no softmax is written.
    only("label_smoothing", smoothing, 0)
    return call("fused_cross_entropy_with_max_sum", top, sum_exp, predicted, logits)


def chamfer_distance_backward(
    first: Tensor, second: Tensor, index1: Tensor, index2: Tensor, *grads: Tensor
) -> MappedCall:
    indices = [within(index, 0, first.shape[1] - 1) for index in (index1, index2)]
    return call("chamfer_distance_backward", first, second, *indices, *grads)


def ctc_loss(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: list[int],
    target_lengths: list[int],
    blank: int,
    zero_infinity: bool,
) -> MappedCall:
    """The file's script converts targets of any dtype to int64. A label is never the blank."""
    last = log_probs.shape[-1] - 1
    if targets.dtype not in ("int32", "int64"):
        targets = replace(targets, dtype="int64")
    labels = within(targets, *((0, blank - 1) if 2 * blank > last else (blank + 1, last)))
    attrs = {"input_lengths": input_lengths, "target_lengths": target_lengths, "blank": blank}
    return call("ctc_loss", log_probs, labels, **attrs, reduction="none", zero_infinity=bool(zero_infinity))


def ctc_loss_kernel(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Tensor,
    target_lengths: Tensor,
    *,
    entry: Entry,
    blank: int = 0,
    reduction: str = "mean",  # for the layer above: the kernel gives each sample's loss
    zero_infinity: bool = False,  # likewise
) -> MappedCall:
    lengths: list[Any] = [entry.numbers(each) for each in (input_lengths, target_lengths)]
    return ctc_loss(log_probs, targets, lengths[0], lengths[1], blank, False).giving(0, None)


def ctc_loss_backward(grad: Tensor, *arguments: Any) -> MappedCall:
    """The files fill the forward pass's results with noise. Ours works them out from its inputs."""
    forward = ctc_loss(*arguments[:4], *arguments[6:])
    return call("ctc_loss_backward", grad, *forward.inputs, **forward.attrs | {"reduction": None})


def sum_exp(
    x: Tensor, target: Tensor, top: Tensor, *, vocab_start_index: int = 0, vocab_end_index: int = 0
) -> MappedCall:
    vocabulary = {"vocab_start": vocab_start_index, "vocab_end": vocab_end_index or x.shape[-1]}
    return call("cross_entropy_sum_exp", x, target, top, **vocabulary)


APIS: Apis = {
    "aclnnCtcLoss": ctc_loss,
    "ctc_loss_v2": ctc_loss_kernel,
    "aclnnCtcLossBackward": ctc_loss_backward,
    "cross_entropy_sum_exp_and_index_logit": sum_exp,
    "nll_loss": lambda x, target, weight=None, *, reduction="mean", ignore_index=-100: call(
        "nll_loss_forward", x, classes(target, x), weight, reduction=reduction, ignore_index=ignore_index
    ),
    "aclnnNLLLossBackward aclnnNLLLoss2dBackward": nll_loss_backward,
    "nll_loss_grad": lambda x, dy, target, weight, total, *, reduction="mean", ignore_index=-100: (
        nll_loss_backward(dy, x, target, weight, reduction, ignore_index, total)
    ),
    "aclnnCrossEntropyLoss cross_entropy_loss": cross_entropy,
    "aclnnCrossEntropyLossGrad cross_entropy_loss_grad": cross_entropy_backward,
    "aclnnSoftmaxCrossEntropyWithLogits softmax_cross_entropy_with_logits": lambda x, labels: call(
        "softmax_cross_entropy_with_logits", x, labels
    ),
    "sparse_softmax_cross_entropy_with_logits": lambda x, target: call(
        "sparse_softmax_cross_entropy_with_logits", x, classes(target, x)
    ),
    "aclnnFusedCrossEntropyLossWithMaxSum": (
        lambda top, sum_exp, predicted, label_smoothing, _x=None, _weight=None, logits=None, *, entry: (
            with_max_sum(top, sum_exp, predicted, logits, label_smoothing, entry)
        )
    ),
    "fused_cross_entropy_loss_with_max_sum": (
        lambda top, sum_exp, predicted, _x=None, _weight=None, logits=None, *, entry, label_smoothing=0: (
            with_max_sum(top, sum_exp, predicted, logits, label_smoothing, entry)
        )
    ),
    "aclnnMultilabelMarginLoss": lambda x, target, reduction: call(
        "multilabel_margin_loss",
        *(x, within(target, -1, x.shape[-1] - 1)),
        reduction=choice("reduction", reduction, REDUCTIONS),
    ),
    "aclnnChamferDistanceBackward": chamfer_distance_backward,
    "l2_loss": lambda x: call("l2_loss", x),
    "chamfer_distance": lambda first, second: call("chamfer_distance", first, second),
}
