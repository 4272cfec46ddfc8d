"""ATK's JSON case files: a list of calls of aclnn APIs, each with its arguments in order."""

import re
from collections.abc import Callable
from typing import Any

from cases.case import Case
from cases.dtypes import NUMPY, part_dtype
from cases.errors import SuiteError
from cases.opsnn_files.entry import Entry, ListedOutput
from cases.opsnn_files.literals import parse_literal, quoted
from cases.opsnn_files.mapping import case_for
from cases.opsnn_files.recipes import (
    IMAGINARY_NUMBERS,
    dtype_named,
    has_imaginary_part,
    interval_from,
    number_from,
    shape_from,
    tolerance_from,
    uniform,
)
from cases.rule import Rule
from cases.tensor import Shape, Tensor

_TENSORS = ("tensor", "tensors", "tensor_tuple")
_SCALARS = ("scalar", "scalars", "scalar_tuple")
_ATTRIBUTES = ("attr", "attrs", "attr_tuple")
_NOT_OPERANDS = ("kernelType", "isNz")  # switches of ATK's own wrappers
_ABSENT = ("default", "null", "None", None)

_NOT_WORDS = ("default", "null", "none", "inf", "infinity", "nan", "true", "false")

_EXACT_METHODS = ("md5", "binary_standard_v2", "equal")
_THRESHOLDS = {"fp16_error": "float16", "bf16_error": "bfloat16", "fp32_error": "float32"}
_RATIOS = {"max_re_ration": "max_ratio", "avg_re_ratio": "mean_ratio", "root_mean_squared_ratio": "rms_ratio"}
_POWER_OF_TWO = re.compile(r"\s*2\s*\*\*\s*\(?(-?\d{1,3})\)?\s*")


def is_atk(document: object) -> bool:
    """Whether parsed JSON is an ATK case file."""
    return isinstance(document, list) and any(
        isinstance(item, dict)
        and (item.keys() & {"aclnn_name", "api_type"} or item.keys() >= {"standard", "inputs"})
        for item in document
    )


def read_atk(
    document: list[Any], filename: str, line_of_item: Callable[[int], int | None] = lambda _: None
) -> list[Case]:
    """One case for each item of a parsed ATK file."""
    cases = []
    for position, item in enumerate(document):
        try:
            entry = _entry(item, position)
        except ValueError as problem:
            label = f" (id {quoted(item['id'])})" if isinstance(item, dict) and "id" in item else ""
            raise SuiteError(
                f"case {position + 1}{label}: {problem}", filename, line_of_item(position)
            ) from None
        cases.append(case_for(entry, filename))
    return cases


def _api_name(item: dict[str, Any]) -> str:
    api = item.get("aclnn_name") or item.get("kernel_name")
    if isinstance(api, str):
        return api.strip() if api.strip().lower().startswith("aclnn") else f"aclnn{api.strip()}"
    if api is None and isinstance(item.get("name"), str):
        return str(item["name"].strip())
    raise ValueError("'aclnn_name' must give the operator")


def _entry(item: Any, position: int) -> Entry:
    if not isinstance(item, dict) or not isinstance(item.get("inputs", 0), list | None):
        raise ValueError("a case must be an object with a list of 'inputs'")
    api = _api_name(item)
    entry = Entry(api, f"{api}_{item.get('id', position)}", rule=_rule(item.get("standard") or {}))
    entry.torch_name = str(item.get("name") or "").strip()
    entry.calls_torch = item.get("api_type", "function") == "function"
    receiver = [item["tensor_input"]] if item.get("tensor_input") else []  # the tensor whose method is called
    for index, argument in enumerate([*receiver, *(item["inputs"] or ())]):
        try:
            _add_argument(entry, argument)
        except ValueError as problem:
            raise ValueError(f"input {index + 1}: {problem}") from None
    if item.get("method_inputs"):
        entry.refuse("ATK cases with arguments outside 'inputs'")
    if isinstance(item.get("outputs"), list) and item["outputs"]:
        entry.outputs = [_output(output) for output in item["outputs"]]
    if item.get("backward"):
        entry.refuse("ATK cases that also run the backward pass")
    if item.get("expected_error_msg"):
        entry.refuse("ATK cases that expect an error message")
    return entry


def _add_argument(entry: Entry, argument: Any) -> None:
    if isinstance(argument, list):
        members = [_operand(entry, member) for member in argument]
        is_tensor_list = members and argument[0]["type"] in _TENSORS
        entry.add(argument[0].get("name") if members else None, tuple(members) if is_tensor_list else members)
        return
    value, name = _operand(entry, argument), argument.get("name")
    if argument["dtype"] == "non_param":
        entry.layout = str(value)
    elif name == "out" and isinstance(value, Tensor):
        entry.outputs.append(_output(argument))
    elif name in ("cubeMathType", "cube_math_type"):
        entry.attributes[name] = value
    elif name not in _NOT_OPERANDS:
        entry.add(name, value, is_tensor=argument["type"] in _TENSORS)


def _output(listed: Any) -> ListedOutput:
    if not isinstance(listed, dict):
        raise ValueError(f"an output must be an object, not {quoted(listed)}")
    # The wrappers allocate some outputs themselves, and the file then gives a shape of no axes.
    return ListedOutput(dtype_named(listed.get("dtype")), shape_from(listed.get("shape") or []) or None)


def _operand(entry: Entry, listed: Any) -> Any:
    if not isinstance(listed, dict) or not listed.keys() >= {"type", "dtype", "range_values"}:
        raise ValueError("an input must be an object with 'type', 'dtype' and 'range_values'")
    kind, values = listed["type"], listed["range_values"]
    if isinstance(values, list) and len(values) <= 1:
        values = values[0] if values else None
    if listed["dtype"] is None and values in _ABSENT:
        return None
    dtype = dtype_named(listed["dtype"])
    if kind in _TENSORS:
        if listed.get("shape") is None and values in _ABSENT:
            return None
        shape = shape_from(listed.get("shape"))
        if values in _ABSENT:
            return Tensor(dtype, shape) if 0 in shape else None
        return _tensor(entry, dtype, shape, values)
    if kind not in _SCALARS and kind not in _ATTRIBUTES:
        raise ValueError(f"'type' is {quoted(kind)}, not one of tensor, scalar and attr or their lists")
    if dtype in ("string", "non_param", "torch_dtype") or (kind in _ATTRIBUTES and _has_words(values)):
        return _text(entry, values)
    if values in _ABSENT:
        return None
    dtype = part_dtype(dtype)  # its range gives a real number
    if dtype not in NUMPY:
        entry.refuse(f"a scalar or an attribute of dtype {dtype[:40]}")
        return None
    if kind in _ATTRIBUTES and dtype == "float32":
        dtype = "float64"  # an eps of 1e-5 stays as it was written
    return entry.number(_tensor(entry, dtype, (), values))


def _has_words(values: Any) -> bool:
    """An enumeration's values, such as torch.float32, may be spelt out whatever dtype the file gives them."""
    return any(
        isinstance(one, str) and one.partition(".")[0].isidentifier() and one.lower() not in _NOT_WORDS
        for one in (values if isinstance(values, list) else [values])
    )


def _tensor(entry: Entry, dtype: str, shape: Shape, values: Any) -> Tensor:
    if isinstance(values, list) and values and all(isinstance(one, list | dict) for one in values):
        values = entry.random.choice(values)  # several ranges
    if isinstance(values, dict):
        if values.get("name") != "nd":
            entry.refuse(f"values from the distribution {quoted(values.get('name'))}")
            return Tensor(dtype, shape)
        mean, deviation = (
            entry.number(_tensor(entry, "float64", (), _flat(values, k))) for k in ("mean", "std")
        )
        return Tensor(dtype, shape, normal=(mean, abs(deviation)))
    if isinstance(values, str) and values.startswith(("(", "[")):
        values = interval_from(values, dtype) or parse_literal(values)
    listed = values if isinstance(values, list | tuple) and values else [values]
    if any(map(has_imaginary_part, listed)):
        entry.refuse(IMAGINARY_NUMBERS)
        return Tensor(dtype, shape)
    numbers = [number_from(n) for n in listed]
    if len(numbers) > 2:  # a choice among them
        return uniform(dtype, shape, min(numbers), max(numbers), *numbers)
    return uniform(dtype, shape, numbers[0], numbers[-1])


def _flat(distribution: dict[str, Any], key: str) -> Any:
    if isinstance(distribution.get(key), dict | None):
        raise ValueError(f"a normal distribution needs {key!r}: a number or a pair")
    return distribution[key]


def _text(entry: Entry, values: Any) -> Any:
    value = entry.random.choice(values) if isinstance(values, list) and values else values
    if isinstance(value, str) and value.startswith("["):
        return [number_from(number) for number in parse_literal(value)]
    return value


def _rule(standard: Any) -> Rule:
    """The file's thresholds where it gives any. ATK's built-in ones are not published."""
    method = standard.get("acc") or "default" if isinstance(standard, dict) else None
    options: Any = {}
    if isinstance(method, dict) and len(method) == 1:
        ((method, options),) = method.items()
    if not isinstance(method, str) or not isinstance(options, dict):
        raise ValueError("'standard' must hold 'acc': a method's name, or {method: {options}}")
    if method in _EXACT_METHODS:
        return Rule("binary")
    if ratios := {ours: _threshold(options[key]) for key, ours in _RATIOS.items() if key in options}:
        return Rule("dual_benchmark", ratios)
    note = f"ATK's thresholds for {method} are not in the file, so the default rule was used"
    own = {dtype: _threshold(options[key]) for key, dtype in _THRESHOLDS.items() if key in options}
    by_dtype = {dtype: Rule("allclose", {"rtol": error, "atol": error}) for dtype, error in own.items()}
    return Rule("default", {"note": note}, dtypes=by_dtype)


def _threshold(value: Any) -> float:
    power = _POWER_OF_TWO.fullmatch(value) if isinstance(value, str) else None
    return tolerance_from(2.0 ** int(power[1]) if power else value)
