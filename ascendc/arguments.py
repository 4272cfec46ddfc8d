"""A kernel's arguments, and how they lie in the simulated global memory."""

import ctypes
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

import npu
from ascendc import abi
from npu.isa import LOCAL_BUFFERS


@dataclass(frozen=True)
class TensorList:
    """A dynamic input or output: tensors with their shapes. npu_farm/tensor_lists.h has the layout."""

    members: Sequence[tuple[npu.GlobalTensor, Sequence[int]]]

    def packed(self) -> bytes:
        rank = max([1, *(len(shape) for _, shape in self.members)])
        words = [8 * (1 + len(self.members) * (1 + rank))]
        for index, (_, shape) in enumerate(self.members):
            words += [len(shape) | (index or len(self.members)) << 32, *shape, *[1] * (rank - len(shape))]
        return np.array([*words, *(address_of(tensor) for tensor, _ in self.members)], np.uint64).tobytes()


@dataclass(frozen=True)
class Workspace:
    """As large as the tiling asked, the system's part included."""

    size: int

    @property
    def kernels_part(self) -> int:
        """A tiling that leaves the system's part out means all that it asks for the kernel."""
        return self.size - abi.SYSTEM_WORKSPACE_BYTES * (self.size >= abi.SYSTEM_WORKSPACE_BYTES)


# Bytes are a tiling: in global memory for a pointer, and the value of a struct. None is a null pointer.
KernelArgument = npu.GlobalTensor | TensorList | Workspace | bytes | float | None


def address_of(tensor: npu.GlobalTensor) -> int:
    window = tensor.buffer - LOCAL_BUFFERS
    if window >= abi.MOST_TENSORS:
        raise NotImplementedError(f"a C++ kernel can be given at most {abi.MOST_TENSORS} tensors")
    return abi.GM_WINDOWS + window * abi.WINDOW_BYTES + abi.WINDOW_MARGIN + tensor.offset


class PackedArguments:
    def __init__(self, runtime: ctypes.CDLL, device: npu.Device, arguments: Sequence[KernelArgument]) -> None:
        self._runtime, self._device = runtime, device
        self.workspace, self.lacks_system_workspace = 0, False
        runtime.npu_farm_forget_constants()
        self.array = (abi.Argument * len(arguments))(*[abi.Argument(*self._pack(x)) for x in arguments])

    def _pack(self, argument: KernelArgument) -> tuple[int, float]:
        match argument:
            case npu.GlobalTensor():
                return address_of(argument), 0
            case TensorList():
                return self._constant(argument.packed(), "a list of tensors"), 0
            case bytes():
                return self._constant(argument, "the tiling data"), 0
            case Workspace():
                self.lacks_system_workspace = argument.size < abi.SYSTEM_WORKSPACE_BYTES
                self.workspace = address_of(
                    self._device.empty(npu.uint8, argument.kernels_part, "the workspace")
                )
                return self.workspace, 0
            case None:
                return 0, 0
        return int(argument) if np.isfinite(float(argument)) else 0, float(argument)

    def _constant(self, data: bytes, name: str) -> int:
        """The kernel can read these also on a device that keeps no values."""
        address = address_of(self._device.upload(np.frombuffer(data, np.uint8), name))
        self._runtime.npu_farm_set_constant(address, data, len(data))
        return address
