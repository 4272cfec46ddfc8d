"""Binds a listed case's arguments by the signature of the PyTorch function that it calls."""

import re
from dataclasses import dataclass
from typing import Any, NamedTuple

from cases.defining.signature import Parameter, fits
from cases.defining.spec import Spec
from cases.dtypes import ARRAY_DTYPES, is_float, part_dtype
from cases.opsnn_files.binding import plain_name
from cases.opsnn_files.entry import Entry, Label
from cases.opsnn_files.language import MappedCall, call, dtype_from, unsupported
from cases.opsnn_files.literals import quoted
from cases.opsnn_files.recipes import number_as_tensor
from cases.tensor import Tensor, tensors_of

_DTYPE_NAMES = "dtype dsttype datatype outdtype"
# Each line holds the names that PyTorch and CANN give to one argument.
_SYNONYMS = [
    names.split()
    for names in (
        "dim dims axis axes",
        "keepdim keepdims",
        "eps epsilon",
        "size shape",
        "correction unbiased",
        "ord p",
        "lambd lambda",
        _DTYPE_NAMES,
        "min low minval clipvaluemin",
        "max high maxval clipvaluemax",
        "weights weight",
        "gradoutput gradout grad",
    )
]
_NOTHING = ("None", "null", "default")
_SECOND_OPERANDS = ("other", "exponent", "mat2")
_NUMBER_FIRST = re.compile("ScalarTensor|ScalarSelf")
# Arguments that we lack, with the value at which they change nothing.
_HARMLESS = {"decimals": 0, "exclusive": False, "reverse": False, "noopwithemptyaxes": False}
_NUMBERED = re.compile(r"((input|attr|arg|param|scalar|x)\d*)?")


class _Argument(NamedTuple):
    name: str  # in plain form; empty if the file gives none
    value: Any
    is_tensor: bool


def _arguments(entry: Entry) -> list[_Argument]:
    labels = entry.labels or [Label("", isinstance(one, Tensor | tuple | None)) for one in entry.arguments]
    listed = [
        _Argument(plain_name(label.name), value, label.is_tensor)
        for label, value in zip(labels, entry.arguments, strict=True)
    ]
    listed += [_Argument(plain_name(name), value, False) for name, value in entry.attributes.items()]
    return [
        one._replace(value=None) if one.value in _NOTHING else one
        for one in listed
        if one.name != "inplace" and (one.name, one.value) not in _HARMLESS.items()
    ]


def _named(name: str, parameters: list[Parameter]) -> Parameter | None:
    words = [name, *next((line for line in _SYNONYMS if name in line), [])]
    return next((one for word in words for one in parameters if plain_name(one.name) == word), None)


def _names_a_dtype(argument: _Argument) -> bool:
    return (
        not argument.name and isinstance(argument.value, str) and dtype_from(argument.value) in ARRAY_DTYPES
    )


def _converted(value: Any, attr: Parameter, is_whole: bool) -> Any:
    """The value in the form that the attribute has, where that form means the same."""
    if value is None:
        return None
    if attr.name == "dtype":
        return dtype_from(value)
    if attr.name == "correction" and isinstance(value, bool):
        return int(value)
    if attr.name in ("alpha", "value") and isinstance(value, float) and value.is_integer() and is_whole:
        return int(value)  # an aclScalar takes the dtype of the tensors
    if attr.annotation is bool and value in (0, 1):
        return bool(value)
    forms = [value, [value], *(value if isinstance(value, list) and len(value) == 1 else [])]
    return next((form for form in forms if fits(form, attr.annotation)), value)


@dataclass(frozen=True)
class PytorchFunction:
    """Arguments bind by name. The other tensors fill the inputs in order, and numbers the attributes."""

    spec: Spec

    def call(self, entry: Entry) -> MappedCall:
        operands: list[_Argument] = []
        others: list[_Argument] = []
        for argument in self._in_order(entry):
            (operands if self._is_operand(argument, len(operands)) else others).append(argument)
        # Where our operator has no such attribute, the dtype that it gives anyway may still be asked for.
        asked = [one for one in others if one.name in _DTYPE_NAMES.split() and "dtype" not in self.spec.attrs]
        others = [one for one in others if one not in asked]
        if not asked and len(others) == len(self.spec.attrs) + 1 and _names_a_dtype(others[-1]):
            asked = [others.pop()]
        result_dtype = asked[0].value if asked else None
        mapped = call(self.spec.name, *self._inputs(operands, entry), **self._attrs(others, entry))
        return mapped if result_dtype is None else mapped._replace(result_dtype=dtype_from(result_dtype))

    def _in_order(self, entry: Entry) -> list[_Argument]:
        """TTK lists numbers after all tensors, also the one that is the first operand."""
        arguments = _arguments(entry)
        numbers = [one for one in arguments if not one.is_tensor]
        first = [one for one in numbers if one.name in ("self", "input")]
        first = first or (numbers[:1] if _NUMBER_FIRST.search(entry.api) else [])
        if first and not entry.labels:
            arguments.remove(first[0])
            arguments.insert(self.spec.data, first[0])
        return arguments

    def _is_operand(self, argument: _Argument, position: int) -> bool:
        """Element-wise functions also take a number where a tensor is required."""
        if argument.is_tensor:
            return True
        return (
            self.spec.pointwise
            and isinstance(argument.value, int | float)
            and position < sum(one.required for one in self.spec.inputs)
            and not _named(argument.name, list(self.spec.attrs.values()))
        )

    def _inputs(self, operands: list[_Argument], entry: Entry) -> list[Any]:
        tensors = tensors_of(tuple(one.value for one in operands if one.is_tensor))
        if operands and not any(one.is_tensor for one in operands):
            unsupported(f"{entry.api} of numbers alone (a tensor is expected)")
        takes_a_list = [one.is_list for one in self.spec.inputs] == [True]
        if takes_a_list and len(operands) > 1 and all(isinstance(one.value, Tensor) for one in operands):
            return [tensors]  # a list's members, each given as an input
        given: dict[str, Any] = {}
        unnamed = []
        # Our own x and y are not PyTorch's names, so they tell nothing.
        telling = [one for one in self.spec.inputs if len(one.name) > 1]
        for operand in sorted(operands, key=lambda one: one.name in _SECOND_OPERANDS):
            value = operand.value if operand.is_tensor else number_as_tensor(operand.value, tensors)
            if (parameter := _named(operand.name, telling)) and parameter.name not in given:
                given[parameter.name] = value
            else:
                unnamed.append(value)
        inputs = [
            given[one.name] if one.name in given else unnamed.pop(0) if unnamed else None
            for one in self.spec.inputs
        ]
        if any(unnamed):
            unsupported(f"{entry.api} with {len(operands)} tensors")
        return inputs

    def _attrs(self, arguments: list[_Argument], entry: Entry) -> dict[str, Any]:
        free, given, unnamed = list(self.spec.attrs.values()), {}, []
        is_whole = not any(
            is_float(part_dtype(one.dtype)) for one in entry.arguments if isinstance(one, Tensor)
        )
        for argument in arguments:
            if attr := _named(argument.name, free):
                given[attr.name] = _converted(argument.value, attr, is_whole)
                free.remove(attr)
            else:
                unnamed.append(argument)
        # A name that we do not know may be that of an argument that we lack, unless ours must all be there.
        is_complete = len(arguments) == len(self.spec.attrs)
        for argument in unnamed:
            by_position = free and entry.labels and (is_complete or free[0].required)
            if by_position or (free and _NUMBERED.fullmatch(argument.name)):
                attr = free.pop(0)
                given[attr.name] = _converted(argument.value, attr, is_whole)
                if isinstance(given[attr.name], bool) and attr.annotation is not bool:
                    unsupported(f"{entry.api} with a truth value in the place of {attr.name}")
            elif argument.value is not None:
                unsupported(f"attribute {quoted(argument.name or argument.value)} of {entry.api}")
        for attr in free if entry.is_kernel else ():
            if isinstance(attr.default, float):
                unsupported(f"{entry.api} without {attr.name}, whose default may not be PyTorch's")
        return given
