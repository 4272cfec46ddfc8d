"""Which PyTorch function a listed case calls, where its names leave no doubt.

Our operators have PyTorch's names and arguments, so such a case needs no mapping.
"""

import re
from collections.abc import Iterator
from functools import cache

from cases.catalogue import own_specs
from cases.defining.spec import Spec
from cases.opsnn_files.binding import plain_name
from cases.opsnn_files.entry import Entry
from cases.opsnn_files.pytorch_signature import PytorchFunction

_FUNCTION = re.compile(
    r"(?:torch|F)\.((?:nn\.functional|Tensor|special|linalg|ops\.aten)\.)?_?([a-z]\w*?)_?(?:\.[A-Za-z_]+)?"
)
# The same names directly under `torch` take their tensors in another order.
_ONLY_FUNCTIONAL = ("batch_norm", "instance_norm", "embedding")
# These take other axes, or another reduction, than our operators of the same names.
_NAMESAKES = re.compile(r"linalg\.diagonal|\._ctc_loss")
# An aclnn API is named after the overload of ATen that it serves: aclnnEqScalar, aclnnPowTensorTensor.
_OVERLOAD = re.compile(r"(tensor|scalar)+(self|other|out)?$")
_VERSION = re.compile(r"v\d+$")
# In the other families, CANN's operators often have PyTorch's names and other arguments.
_PLAIN_FAMILIES = ("arithmetic", "maths", "rounding", "logic", "selection", "activation", "gradient")
_PLAIN_API_FAMILIES = (*_PLAIN_FAMILIES, "reduction", "shape")

_OF_TWO_TENSORS = {"max": "maximum", "min": "minimum"}
_TORCH_ALIASES = {
    "abs": "absolute",
    "acos": "arccos",
    "acosh": "arccosh",
    "asin": "arcsin",
    "asinh": "arcsinh",
    "atan": "arctan",
    "atan2": "arctan2",
    "atanh": "arctanh",
    "broadcast_to": "expand",
    "cat": "concat concatenate",
    "clamp": "clip",
    "div": "divide true_divide",
    "ge": "greater_equal",
    "gt": "greater",
    "le": "less_equal",
    "logsigmoid": "log_sigmoid",
    "lt": "less",
    "mul": "multiply",
    "ne": "not_equal",
    "neg": "negative",
    "outer": "ger",
    "sigmoid": "expit",
    "reshape": "view",
    "sub": "subtract",
    "transpose": "swapaxes swapdims",
    "trunc": "fix",
}
_API_ALIASES = {
    "add": "Adds",
    "aminmax": "AminmaxDim AminmaxAll",
    "argsort": "Argsort",
    "bitwise_left_shift": "LeftShift LeftShifts",
    "bitwise_right_shift": "RightShift",
    "dot": "Dot",
    "div": "Divs",
    "floor_divide": "FloorDivides",
    "lerp": "Lerps",
    "masked_fill": "MaskedFill",
    "max": "MaxDim",
    "min": "MinDim",
    "mul": "Muls",
    "nansum": "ReduceNansum",
    "prod": "ProdDim",
    "std_mean": "StdMeanCorrection",
    "sub": "Subs",
    "sum": "ReduceSum",
    "var": "VarCorrection",
    "where": "SWhere",
}
_KERNEL_ALIASES = {
    "add": "add_v2",
    "bitwise_left_shift": "left_shift",
    "bitwise_not": "invert",
    "bitwise_right_shift": "right_shift",
    "div": "real_div",
    "eq": "equal",
    "floor_divide": "floor_div",
    "fmod": "mod truncate_mod",
    "pow": "pows",
    "reciprocal": "inv",
    "remainder": "floor_mod",
    "round": "rint",
    "roll": "roll",
    "tril": "tril",
    "triu": "triu",
    "where": "select_v2",
}


def _index(families: tuple[str, ...] | None, *aliases: dict[str, str]) -> dict[str, Spec]:
    specs = own_specs()
    found = {name: spec for name, spec in specs.items() if families is None or spec.family in families}
    found |= {name: specs[op] for table in aliases for op, names in table.items() for name in names.split()}
    return {plain_name(name): spec for name, spec in found.items() if not spec.graph}


@cache
def _functions() -> dict[str, Spec]:
    return _index(None, _TORCH_ALIASES)


@cache
def _apis() -> dict[str, Spec]:
    found = _index(_PLAIN_API_FAMILIES, _TORCH_ALIASES, _API_ALIASES)
    del found["flatten"]  # CANN's makes a matrix, as ONNX's does
    return found


@cache
def _kernels() -> dict[str, Spec]:
    elementwise = {op: names for op, names in _TORCH_ALIASES.items() if own_specs()[op].pointwise}
    return _index(_PLAIN_FAMILIES, elementwise, _KERNEL_ALIASES)


def _function_named(name: str) -> Spec | None:
    found = _FUNCTION.fullmatch(name)
    if not found or _NAMESAKES.search(name):
        return None
    if found[2] in _ONLY_FUNCTIONAL and found[1] != "nn.functional.":
        return None
    return _functions().get(plain_name(found[2]))


def _by_api_name(entry: Entry, named: Spec | None) -> Spec | None:
    name = plain_name(entry.api)
    if entry.is_kernel:
        return _kernels().get(name)
    if not name.startswith("aclnn"):
        return None
    name = _OVERLOAD.sub("", name.removeprefix("aclnn").removeprefix("inplace"))
    # Beside a script of its own, a case's PyTorch name is free text. It counts if the API's name agrees.
    if named and _functions().get(_VERSION.sub("", name)) is named and named.name != "flatten":
        return named
    return _apis().get(name)


def pytorch_functions(entry: Entry, *, is_mapped: bool) -> Iterator[PytorchFunction]:
    """The surest first. What an API's own mapping refuses is not tried again by that API's name."""
    named = _function_named(entry.torch_name or entry.api)
    if named and (entry.calls_torch or not entry.torch_name):
        yield PytorchFunction(named)
        if named.name in _OF_TWO_TENSORS:
            yield PytorchFunction(own_specs()[_OF_TWO_TENSORS[named.name]])
    if not is_mapped and (spec := _by_api_name(entry, named)):
        yield PytorchFunction(spec)
