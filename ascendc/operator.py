"""One operator of a project: its real host code decides how its real kernel is launched."""

import json
import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

import npu
from ascendc.building.cache import is_built
from ascendc.building.diagnosis import explained
from ascendc.building.host import host_library
from ascendc.building.kernels import ENTRY, KernelUnit, OperatorKernel
from ascendc.building.sources import Sources
from ascendc.host.formats import unpacked
from ascendc.host.library import HostLibrary, HostTensor
from ascendc.host.planning import Array, Plan, Planner
from ascendc.host.tiling_layout import TilingLayout
from ascendc.launching import KernelLibrary, TensorList, Workspace
from ascendc.project.definition import Definition, Parameter
from ascendc.project.manifest import OperatorSources
from ascendc.project.requests import BuildError, NotBuiltError
from ascendc.toolchain import Compiler
from npu.dtypes import BY_NAME


class Operator:
    def __init__(self, compiler: Compiler, sources: Sources, own: OperatorSources) -> None:
        """Compiles the host code. Kernels are compiled when they are asked for."""
        self._compiler, self._sources, self._own = compiler, sources, own
        with explained():
            self.host = HostLibrary(host_library(compiler, sources, own), own.name)
        described = json.loads(self.host.description)
        if "parameters" not in described:
            raise BuildError(f"OP_ADD({own.name}) is in no code that is compiled for the 910B")
        if not described["has_tiling"]:
            raise NotImplementedError(f"no file of op_host/ gives {own.name} a tiling function for the 910B")
        self.definition = Definition.of(own.name, described)
        self.planner = Planner(self.host, self.definition)
        self._layout = TilingLayout(own.name, described)
        self._units: dict[tuple[int, int], KernelUnit] = {}
        self._libraries: dict[str, KernelLibrary] = {}

    @cached_property
    def _kernel(self) -> OperatorKernel:
        return OperatorKernel(self._compiler, self._sources, self._own, self.definition, self._layout)

    def unit(self, variant: int, tiling_key: int) -> KernelUnit:
        if (variant, tiling_key) not in self._units:
            self._units[variant, tiling_key] = self._kernel.unit(
                self.definition.variants[variant], tiling_key
            )
        return self._units[variant, tiling_key]

    def _library(self, unit: KernelUnit) -> KernelLibrary:
        if unit.key not in self._libraries:
            if not is_built(unit.key):
                raise NotBuiltError(unit.key)
            self._libraries[unit.key] = unit.load()
        return self._libraries[unit.key]

    def launch(self, plan: Plan, device: npu.Device) -> list[Array]:
        """The call's results, or none on a device that only keeps time."""
        tiling, definition = plan.tiling, self.definition
        library = self._library(self.unit(plan.call["variant"], tiling.key))
        if tiling.blocks < 1:
            raise ValueError("its tiling did not set a number of cores with SetBlockDim")
        updated = {parameter.name for parameter in definition.outputs}
        by_name = {
            parameter.name: [
                _place(device, parameter.name, tensor, array, writable=parameter.name in updated)
                for tensor, array in zip(tensors, arrays, strict=True)
            ]
            for parameter, tensors, arrays in zip(definition.inputs, plan.inputs, plan.arrays, strict=True)
        }
        # An output that is named like an input is that input, updated in place.
        for parameter, operand, tensors in zip(
            definition.outputs, plan.call["outputs"], plan.outputs, strict=True
        ):
            if not by_name.get(parameter.name):
                initial = operand.get("values", [0] if tiling.clears_outputs else None)
                by_name[parameter.name] = [_allocate(device, parameter.name, one, initial) for one in tensors]
        arguments = [
            _argument(parameter, by_name[parameter.name], tensors)
            for parameter, tensors in zip(definition.parameters, [*plan.inputs, *plan.outputs], strict=True)
        ]
        library.launch(
            device,
            ENTRY,
            tiling.blocks,
            [*arguments, Workspace(tiling.workspace), tiling.data],
            tiling_key=tiling.key,
            auto_sync=self._own.auto_sync,
        )
        results = []
        for result in plan.call["results"] if device.values else ():
            tensor, wanted = plan.outputs[result["output"]][result["member"]], result["shape"]
            memory = by_name[definition.outputs[result["output"]].name][result["member"]]
            shape, values = tensor.shape, device.download(memory, math.prod(tensor.blocked or tensor.shape))
            values = unpacked(tensor, values, plan.groups) if tensor.blocked else values
            values = values.astype(BY_NAME[result["dtype"]].numpy, copy=False)
            results.append(
                values.reshape(wanted if wanted is not None and math.prod(wanted) == values.size else shape)
            )
        return results


def _dtype_of(tensor: HostTensor) -> npu.DType:
    if tensor.dtype not in BY_NAME:
        raise NotImplementedError(f"the simulator has no {tensor.dtype}")
    return BY_NAME[tensor.dtype]


def _place(
    device: npu.Device, name: str, tensor: HostTensor, array: Array | None, *, writable: bool
) -> npu.GlobalTensor:
    dtype, count = _dtype_of(tensor), math.prod(tensor.blocked or tensor.shape)
    if array is None:
        return device.empty(dtype, count, name) if writable else device.placeholder(dtype, count, name)
    return device.initialised(array, name) if writable else device.upload(array, name)


def _allocate(
    device: npu.Device, name: str, tensor: HostTensor, initial: Sequence[float] | None
) -> npu.GlobalTensor:
    dtype, count = _dtype_of(tensor), math.prod(tensor.blocked or tensor.shape)
    if initial is None or not device.values:
        return device.empty(dtype, count, name)
    return device.initialised(np.full(count, initial[0], dtype.numpy), name)


def _argument(
    parameter: Parameter, memory: Sequence[npu.GlobalTensor], tensors: Sequence[HostTensor]
) -> npu.GlobalTensor | TensorList | None:
    if parameter.is_list:
        return TensorList([(one, tuple(tensor.shape)) for one, tensor in zip(memory, tensors, strict=True)])
    return memory[0] if memory else None
