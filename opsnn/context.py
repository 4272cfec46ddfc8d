"""What an operator's host function works with: the device, the chip and the tiling choices."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

import npu
from npu import DType
from npu.dtypes import BY_NUMPY
from opsnn.tensor import Tensor
from opsnn.tiling import Overrides, ceil_div, in_turn, share

ELEMENTS_FOR_A_CORE = 4096  # less work than this is not worth starting another core
TILE_STEP = 64  # tiles are multiples of this, so that they are whole blocks in every dtype


class Context:
    def __init__(self, device: npu.Device, overrides: Overrides, dynamic: bool) -> None:
        self.device = device
        self.chip = device.chip
        self.overrides = overrides
        self.dynamic = dynamic  # shapes vary from call to call, so take the general path
        self.slots = overrides.slots or 2
        self.split = in_turn if dynamic else share  # for a kernel: which units of work its core takes
        self._owned: set[int] = set()

    def upload(self, array: NDArray[Any], name: str) -> Tensor:
        """An input, as it lies in the caller's storage."""
        if not isinstance(array, np.ndarray):
            raise TypeError(f"{name} must be a numpy array, not {type(array).__name__}")
        if array.dtype not in BY_NUMPY:
            raise NotImplementedError(f"the chip has no {array.dtype}")
        if array.flags.c_contiguous:
            return Tensor(self.device.upload(array, name), array.shape)
        if any(stride % array.itemsize for stride in array.strides):
            raise NotImplementedError(f"the strides of {name} are not whole elements")
        strides = [stride // array.itemsize for stride in array.strides]
        return Tensor(self.device.upload(array, name), array.shape, strides)

    def placeholder(self, dtype: DType, shape: Sequence[int]) -> Tensor:
        if None in shape:
            raise ValueError(f"signature: timing needs every dimension, not {list(shape)}")
        return Tensor(self.device.placeholder(dtype, math.prod(shape)), shape)

    def table(self, array: NDArray[Any]) -> npu.GlobalTensor:
        """Tiling data that the host worked out from shapes and attributes, such as a gather's indices."""
        return self.device.upload(np.ascontiguousarray(array), "a table")

    def lookup(self, array: NDArray[Any]) -> Tensor:
        """A `table` with its shape, as an operand."""
        return Tensor(self.table(array), array.shape)

    def empty(self, dtype: DType, shape: Sequence[int], name: str = "an output") -> Tensor:
        """An output or a workspace."""
        gm = self.device.empty(dtype, math.prod(shape), name)
        self._owned.add(gm.buffer)
        return Tensor(gm, shape)

    def owns(self, tensor: Tensor) -> bool:
        return tensor.gm.buffer in self._owned

    def read(self, tensor: Tensor) -> NDArray[Any]:
        """Wait for a contiguous tensor that kernels wrote: a result, or a count or error flag."""
        return self.device.download(tensor.gm, tensor.size).reshape(tensor.shape)

    def require_arithmetic(self, *dtypes: DType) -> None:
        """Make the call unsupported unless the vector unit takes these types."""
        for dtype in dtypes:
            if dtype not in self.chip.vector_dtypes:
                raise NotImplementedError(f"the {self.chip.name} cannot compute on {dtype}")

    def tile(self, bytes_per_element: float, reserved: int = 0) -> int:
        """The most elements in a tile, if each takes so many bytes of UB over all the kernel's buffers."""
        fits = int((self.chip.ub - reserved) / bytes_per_element)
        if fits < TILE_STEP:
            raise NotImplementedError(f"the UB of the {self.chip.name} is too small for this kernel")
        return max(TILE_STEP, min(fits, self.overrides.tile or fits) // TILE_STEP * TILE_STEP)

    def cores(self, units: int, elements: int | None = None, *, cube: bool = False) -> int:
        """How many cores to share `units` of work between. Few `elements` in all get few cores."""
        present = self.chip.cube_cores if cube else self.chip.vector_cores
        worthwhile = present if elements is None else ceil_div(elements, ELEMENTS_FOR_A_CORE)
        return max(1, min(units, present, self.overrides.cores or worthwhile))

    def launch(self, kernel: Callable[..., None], cores: int, *args: Any) -> None:
        """Run a kernel on vector cores. `device` has `launch_cube` and `launch_mixed` too."""
        self.device.launch(kernel, cores, *args)
