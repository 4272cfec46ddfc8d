"""Calls into an operator's compiled host code. ascendc/host/runtime/calls.cpp reads what this writes."""

import ctypes
import json
import struct
from array import array
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import npu
from ascendc.project.codes import DTYPE_CODES, FORMAT_CODES
from ascendc.project.definition import AttributeKind, Definition
from ascendc.project.manifest import COMPILED_ROOT
from ascendc.project.requests import UnclearBuildError

# CANN tells a tiling of this many bytes less than UB and L1 have: 196,352 of the 910B's UB.
_RESERVED = 256


class HostTensor(NamedTuple):
    dtype: str
    format: str
    shape: Sequence[int]
    address: int = 0  # of its values, where the host code may read them
    blocked: Sequence[int] = ()  # the shape that it is stored in, if its format has blocks


# For each of an operator's inputs or outputs: no tensor, one, or a list's members.
Operands = Sequence[Sequence[HostTensor]]


class Tiling(NamedTuple):
    key: int
    blocks: int
    workspace: int
    clears_outputs: bool
    data: bytes


class HostCodeError(RuntimeError):
    """The operator's host code threw a C++ exception."""


class HostLibrary:
    def __init__(self, path: Path, op: str) -> None:
        self._code = ctypes.CDLL(str(path))
        for function in (
            self._code.npu_farm_describe,
            self._code.npu_farm_tile,
            self._code.npu_farm_infer_shapes,
        ):
            function.restype = ctypes.c_char_p
        self.description: bytes = self._code.npu_farm_describe(op.encode())
        self._op = _text(op)
        self._chip: npu.Chip | None = None

    def use_chip(self, chip: npu.Chip) -> None:
        if chip is not self._chip:
            self._code.npu_farm_set_chip(chip_words(chip))
            self._chip = chip

    def infer_shapes(self, inputs: Operands, outputs: Operands, attrs: Sequence[int]) -> list[list[int]]:
        """The shape of every output tensor. NotImplementedError if the operator refuses the call."""
        reply = self._ask(self._code.npu_farm_infer_shapes, "shape inference", inputs, outputs, attrs)
        return list(reply["shapes"])

    def tile(self, inputs: Operands, outputs: Operands, attrs: Sequence[int]) -> Tiling:
        """NotImplementedError if the operator refuses the call."""
        reply = self._ask(self._code.npu_farm_tile, "tiling", inputs, outputs, attrs)
        data = ctypes.string_at(reply["address"], reply["size"])
        return Tiling(reply["key"], reply["blocks"], reply["workspace"], reply["clears_outputs"], data)

    def _ask(
        self, function: Any, what: str, inputs: Operands, outputs: Operands, attrs: Sequence[int]
    ) -> Any:
        words = [*self._op, *_operand_words(inputs), *_operand_words(outputs), *attrs]
        reply = json.loads(function(_packed(words)).decode(errors="replace").replace(f"{COMPILED_ROOT}/", ""))
        if "exception" in reply:
            raise HostCodeError(f"its {what} threw an exception: {reply['exception']}")
        if "missing" in reply:
            raise UnclearBuildError(f"its {what} calls a function that none of its op_host/ files defines")
        if "refused" in reply:
            raise NotImplementedError(
                ": ".join(filter(None, [f"its {what} refused the call", reply["refused"]]))
            )
        return reply


def chip_words(chip: npu.Chip) -> bytes:
    cores = [chip.vector_cores, chip.cube_cores, chip.block_bytes, chip.repeat_bytes, chip.bt]
    memories = [chip.l0a, chip.l0b, chip.l0c, chip.l1 - _RESERVED, chip.l2, chip.ub - _RESERVED]
    return _packed([*cores, *memories])


def attribute_words(definition: Definition, values: Sequence[Any]) -> list[int]:
    words = [len(values)]
    for attribute, value in zip(definition.attrs, values, strict=True):
        words += _text(attribute.kind)
        if attribute.kind is AttributeKind.STRING:
            words += _text(value)
        elif attribute.kind is AttributeKind.LIST_LIST_INT:
            words += [len(value), *(word for row in value for word in (len(row), *row))]
        else:
            items = value if isinstance(value, list) else [value]
            is_float = attribute.kind in (AttributeKind.FLOAT, AttributeKind.LIST_FLOAT)
            words += [len(items), *map(_float_bits if is_float else int, items)]
    return words


def _float_bits(value: float) -> int:
    return int.from_bytes(struct.pack("<d", value), "little", signed=True)


def _text(text: str) -> list[int]:
    data = text.encode()
    return [len(data), *data]


def _operand_words(operands: Operands) -> list[int]:
    words = [len(operands)]
    for tensors in operands:
        words.append(len(tensors))
        for dtype, layout, shape, address, blocked in tensors:
            words += (DTYPE_CODES[dtype], FORMAT_CODES[layout], address, len(shape), *shape)
            words += (len(blocked), *blocked)
    return words


def _packed(words: Sequence[int]) -> bytes:
    return array("q", words).tobytes()
