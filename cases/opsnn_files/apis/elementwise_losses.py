"""Losses that compare element by element, and their gradients. Kernels order their inputs differently."""

from typing import Any

from cases.opsnn_files.language import Apis, MappedCall, Mapping, call, choice, only
from cases.tensor import Tensor

REDUCTIONS = ("none", "mean", "sum", "batchmean")


def loss(op: str, reduction: Any, *inputs: Tensor | None, **attrs: Any) -> MappedCall:
    return call(op, *inputs, reduction=choice("reduction", reduction, REDUCTIONS), **attrs)


def _of_two(op: str) -> Mapping:
    return lambda x, target, reduction="mean": loss(op, reduction, x, target)


def _gradient(op: str) -> Mapping:
    return lambda grad, x, target, reduction="mean": loss(op, reduction, grad, x, target)


def lp_loss(x: Tensor, target: Tensor, *, p: int = 1, reduction: str = "mean") -> MappedCall:
    only("p", p, 1)
    return loss("l1_loss", reduction, x, target)


APIS: Apis = {
    "aclnnMseLoss aclnnMseLossOut mse_loss": _of_two("mse_loss"),
    "aclnnMseLossBackward": _gradient("mse_loss_backward"),
    "mse_loss_grad": lambda x, target, grad, *, reduction="mean": loss(
        "mse_loss_backward", reduction, grad, x, target
    ),
    "aclnnL1Loss": _of_two("l1_loss"),
    "lp_loss": lp_loss,
    "aclnnL1LossBackward l1_loss_grad": _gradient("l1_loss_backward"),
    "aclnnSoftMarginLoss": _of_two("soft_margin_loss"),
    "aclnnSoftMarginLossBackward": _gradient("soft_margin_loss_backward"),
    "aclnnSmoothL1Loss smooth_l1_loss_v2": lambda x, target, reduction="mean", sigma=1.0: loss(
        "smooth_l1_loss", reduction, x, target, beta=sigma
    ),
    "aclnnSmoothL1LossBackward": lambda grad, x, target, reduction, beta: loss(
        "smooth_l1_loss_backward", reduction, grad, x, target, beta=beta
    ),
    "smooth_l1_loss_grad_v2": lambda x, target, grad, *, sigma=1.0, reduction="mean": loss(
        "smooth_l1_loss_backward", reduction, grad, x, target, beta=sigma
    ),
    "aclnnBinaryCrossEntropy binary_cross_entropy": lambda x, target, weight=None, reduction="mean": loss(
        "binary_cross_entropy", reduction, x, target, weight
    ),
    "aclnnBinaryCrossEntropyBackward": lambda grad, x, target, weight, reduction: loss(
        "binary_cross_entropy_backward", reduction, grad, x, target, weight
    ),
    "binary_cross_entropy_grad": lambda x, target, grad, weight=None, *, reduction="mean": loss(
        "binary_cross_entropy_backward", reduction, grad, x, target, weight
    ),
    "aclnnBinaryCrossEntropyWithLogits": lambda x, target, weight, pos_weight, reduction: loss(
        "binary_cross_entropy_with_logits", reduction, x, target, weight, pos_weight
    ),
    "aclnnBinaryCrossEntropyWithLogitsBackward": lambda grad, x, target, weight, pos_weight, reduction: loss(
        "binary_cross_entropy_with_logits_backward", reduction, grad, x, target, weight, pos_weight
    ),
    "aclnnKlDivBackward kl_div_loss_grad": lambda grad, x, target, reduction="mean", log_target=False: loss(
        "kl_div_backward", reduction, grad, x, target, log_target=log_target
    ),
}
