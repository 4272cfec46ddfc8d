"""The core operators that are element-wise."""

from typing import Any

from cases.opsnn_files.language import Apis, MappedCall, call, choice
from cases.tensor import Tensor


def gelu_form(approximate: Any) -> str:
    return choice("approximate", approximate, ("none", "tanh"))


def gelu(x: Tensor, approximate: Any = "none") -> MappedCall:
    return call("gelu", x, approximate=gelu_form(approximate))


def swish(x: Tensor, scale: float | None = None) -> MappedCall:
    return call("silu", x) if scale is None or scale == 1 else call("swish", x, beta=float(scale))


APIS: Apis = {
    "aclnnSwish swish": swish,
    "aclnnGelu gelu": lambda x: call("gelu", x, approximate="tanh"),
    "aclnnGeluV2 gelu_v2": gelu,
}
