"""Puts a call through an operator's shape inference and tiling."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import npu
from ascendc.host.formats import in_blocks, packed
from ascendc.host.library import HostLibrary, HostTensor, Operands, Tiling, attribute_words
from ascendc.project.definition import FILTER_FORMATS, Definition, Parameter
from ascendc.project.requests import Operand, OperatorCall
from npu import FRACTAL
from npu.dtypes import BY_NAME

Array = NDArray[Any]
# Two shapes that show whether a tiling tells a broadcast input from a whole one.
_WHOLE, _BROADCAST = (4, 64), (1, 64)


class Plan(NamedTuple):
    """What the host code has decided for a call."""

    call: OperatorCall
    # The contiguous values of each tensor of each input. None where a call has no arrays.
    arrays: Sequence[Sequence[Array | None]]
    inputs: Operands
    outputs: Operands
    tiling: Tiling
    groups: int  # of a convolution's filters


class Planner:
    def __init__(self, host: HostLibrary, definition: Definition) -> None:
        self._host, self._definition = host, definition
        self._broadcasts: dict[tuple[int, ...], bool] = {}

    def plan(self, call: OperatorCall, given: Any, chip: npu.Chip) -> Plan:
        """`given` has the call's arrays by position, or is None. NotImplementedError if it is refused."""
        self._host.use_chip(chip)
        if "broadcast_to" not in call:
            return self._plan(call, given)
        present = tuple(at for at, one in enumerate(call["inputs"]) if "source" in one and one["tensors"])
        if self._kernel_broadcasts(call, present):
            with suppress(NotImplementedError):
                return self._plan(call, given)
        return self._plan(_with_shapes(call, dict.fromkeys(present, call["broadcast_to"])), given)

    def _kernel_broadcasts(self, call: OperatorCall, present: tuple[int, ...]) -> bool:
        """It is meant to if its tiling takes a smaller shape for each input in turn, and notices it."""

        def tiling(smaller: int | None) -> Tiling:
            probe = _with_shapes(call, {at: _BROADCAST if at == smaller else _WHOLE for at in present})
            probe["outputs"] = [_reshaped(one, _WHOLE) for one in call["outputs"]]
            return self._plan(probe, None).tiling

        key = (call["variant"], *present)
        if key not in self._broadcasts:
            self._broadcasts[key] = False
            with suppress(NotImplementedError, npu.NeedsValuesError):
                self._broadcasts[key] = tiling(None) not in map(tiling, present)
        return self._broadcasts[key]

    def _plan(self, call: OperatorCall, given: Any) -> Plan:
        formats = self._definition.variants[call["variant"]].formats
        arrays = [_arrays_of(operand, given) for operand in call["inputs"]]
        inputs = [
            [HostTensor(dtype, layout, shape or ()) for dtype, shape in operand["tensors"]]
            for operand, layout in zip(call["inputs"], formats, strict=False)
        ]
        named = dict(zip((attr.name for attr in self._definition.attrs), call["attrs"], strict=True))
        groups = named.get("groups", 1) if FILTER_FORMATS.keys() & formats else 1
        inputs = [[in_blocks(tensor, groups) for tensor in tensors] for tensors in inputs]
        arrays = [
            [_stored(*pair, groups) for pair in zip(*both, strict=True)]
            for both in zip(inputs, arrays, strict=True)
        ]
        for at in self._definition.reads_values_of:
            inputs[at] = [_with_values(*pair) for pair in zip(inputs[at], arrays[at], strict=True)]
        attrs = attribute_words(self._definition, call["attrs"])
        outputs = self._outputs(call["outputs"], formats[len(inputs) :], inputs, attrs)
        outputs = [[in_blocks(one, groups, _lanes_of(one, inputs)) for one in tensors] for tensors in outputs]
        return Plan(call, arrays, inputs, outputs, self._host.tile(inputs, outputs, attrs), groups)

    def _outputs(
        self, operands: Sequence[Operand], formats: Sequence[str], inputs: Operands, attrs: Sequence[int]
    ) -> Operands:
        definition = self._definition
        blank = [
            [HostTensor(dtype, layout, ()) for dtype, _ in operand["tensors"]]
            for operand, layout in zip(operands, formats, strict=True)
        ]
        inferred = iter(self._host.infer_shapes(inputs, blank, attrs) if definition.infers_shapes else ())
        first_input = next((tensor.shape for tensors in inputs for tensor in tensors), None)
        return [
            [
                tensor._replace(shape=_output_shape(parameter, known, next(inferred, None), first_input))
                for tensor, (_, known) in zip(tensors, operand["tensors"], strict=True)
            ]
            for parameter, operand, tensors in zip(definition.outputs, operands, blank, strict=True)
        ]


def _reshaped(operand: Operand, shape: Sequence[int]) -> Operand:
    return operand | {"tensors": [(dtype, shape) for dtype, _ in operand["tensors"]]}


def _with_shapes(call: OperatorCall, shapes: dict[int, Sequence[int]]) -> OperatorCall:
    inputs = [_reshaped(one, shapes[at]) if at in shapes else one for at, one in enumerate(call["inputs"])]
    return call | {"inputs": inputs}


def _with_values(tensor: HostTensor, array: Array | None) -> HostTensor:
    if array is None:
        raise npu.NeedsValuesError("the tiling reads the values of an input")
    return tensor._replace(address=array.ctypes.data)


def _stored(tensor: HostTensor, array: Array | None, groups: int) -> Array | None:
    return packed(tensor, array, groups) if tensor.blocked and array is not None else array


def _lanes_of(output: HostTensor, inputs: Operands) -> int:
    """The cube's sums keep the 16 columns of its fractals, unless its factors are float32 too."""
    is_narrowed = any(one.blocked and one.dtype == "float32" for tensors in inputs for one in tensors)
    return FRACTAL if output.dtype in ("float32", "int32") and not is_narrowed else 0


def _arrays_of(operand: Operand, given: Any) -> list[Array | None]:
    """As CANN does above a kernel, this makes each input contiguous, and broadcasts it if need be."""
    tensors = operand["tensors"]
    if "values" in operand:
        return [np.array(operand["values"]).astype(BY_NAME[dtype].numpy) for dtype, _ in tensors]
    if given is None or not tensors:
        return [None] * len(tensors)
    source = given[operand["source"]]
    arrays = source if isinstance(source, list | tuple) else [source]
    if operand.get("is_transposed"):
        arrays = [np.atleast_2d(one).swapaxes(-1, -2) for one in arrays]
    return [
        np.ascontiguousarray(
            array if array.size == math.prod(shape or ()) else np.broadcast_to(array, shape or ()),
            BY_NAME[dtype].numpy if dtype in BY_NAME else None,
        )
        for array, (dtype, shape) in zip(arrays, tensors, strict=True)
    ]


def _output_shape(
    parameter: Parameter,
    known: Sequence[int] | None,
    inferred: list[int] | None,
    first_input: Sequence[int] | None,
) -> Sequence[int]:
    """The operator's own word holds, unless it only repeats the first input's shape, as a new project does.

    A caller of the operator's API passes the outputs itself, so such a project works.
    """
    if inferred is not None and min(inferred, default=0) >= 0:
        says_nothing = not inferred or inferred == list(first_input or ())
        if known is None or not says_nothing or math.prod(inferred) == math.prod(known):
            return inferred or known or [1]
    if known is None:
        raise NotImplementedError(
            f"nothing tells the shape of its output {parameter.name}: set `shapes` in farm.toml"
        )
    return known
