"""The host's side of the chip: global memory, launches, and the report on them."""

from dataclasses import asdict
from types import TracebackType
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from npu import log
from npu.chip import Chip, load_chip
from npu.cores import Kernel, Launch, NeedsValuesError
from npu.dtypes import BY_NUMPY, DType
from npu.engine.machine import Machine, machine_for
from npu.hazards import Hazard, HazardError
from npu.isa import GLOBAL_BUFFERS, LOCAL_BUFFERS, Op
from npu.tensor import GlobalTensor


class Device:
    """One use of a chip, as a context manager. Its launches go into one stream, in order.

    With `values=False` tensors have no storage and kernels are only timed, at any size. With
    `synchronous=True` the host waits for each launch, and pays for that each time.
    """

    def __init__(
        self, chip: Chip | None = None, *, values: bool = True, trace: bool = False, synchronous: bool = False
    ) -> None:
        self.chip = chip or load_chip()
        self.values = values
        self._options = (values, trace, synchronous)
        self._open: Machine | None = None
        self._storage: list[NDArray[Any] | None] = []
        self._names: list[str] = []
        self._hazards: list[Hazard] = []
        self._final: dict[str, Any] | None = None

    def __enter__(self) -> Self:
        machine = machine_for(self.chip)
        machine.open(self._names, *self._options)
        self._open, self._final = machine, None
        return self

    @property
    def _machine(self) -> Machine:
        if self._open is None:
            raise RuntimeError("a Device works only inside its `with` block")
        return self._open

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        if isinstance(error, HazardError):
            self._hazards.append(error.hazard)
        try:
            self._final = self.report()
        finally:
            self._machine.close()
            self._open, self._storage, self._names, self._hazards = None, [], [], []

    def upload(self, array: NDArray[Any], name: str = "input") -> GlobalTensor:
        """Map an array's storage, read-only and as it lies, strides and all. Gives its first element."""
        dtype = BY_NUMPY[array.dtype]
        before, size = 0, array.nbytes
        if size and not array.flags.c_contiguous:
            reaches = [(n - 1) * stride for n, stride in zip(array.shape, array.strides, strict=True)]
            before = -sum(reach for reach in reaches if reach < 0)
            size = sum(map(abs, reaches)) + dtype.size
        return GlobalTensor(self._declare(name, array, -before, size, False), dtype, before)

    def placeholder(self, dtype: DType, count: int, name: str = "input") -> GlobalTensor:
        """An input with no storage, for a device that only keeps time."""
        if self.values:
            raise ValueError("a placeholder has no values: use Device(values=False), or upload an array")
        return GlobalTensor(self._declare(name, None, 0, count * dtype.size, False), dtype)

    def empty(self, dtype: DType, count: int, name: str = "output") -> GlobalTensor:
        """An output or a workspace. Nothing in it is written yet."""
        size = count * dtype.size
        # One bit for each byte follows the data, and says whether it is written.
        storage = np.empty(size + size // 8 + 32, np.uint8) if self.values else None
        return GlobalTensor(self._declare(name, storage, 0, size, True), dtype)

    def _declare(self, name: str, storage: NDArray[Any] | None, start: int, size: int, writable: bool) -> int:
        number = LOCAL_BUFFERS + len(self._storage)
        if number == GLOBAL_BUFFERS:
            raise MemoryError(f"a device holds at most {GLOBAL_BUFFERS - LOCAL_BUFFERS} tensors")
        self._storage.append(storage)
        self._names.append(name)
        address = 0 if storage is None else storage.ctypes.data + start
        log.note(Op.DECLARE_GLOBAL, log.pack_cell(number, 0, 0, 0, 0), size, address, writable)
        return number

    def download(self, tensor: GlobalTensor, count: int) -> NDArray[Any]:
        """`count` elements of a tensor made by `empty`. Any that no kernel wrote is a hazard."""
        storage = self._storage[tensor.buffer - LOCAL_BUFFERS]
        if storage is None:
            raise NeedsValuesError("this device only keeps time, so it has no values to download")
        log.note(Op.DOWNLOAD, tensor.cell, count)
        self._machine.flush()
        return np.ndarray(count, tensor.dtype.numpy, storage.data, tensor.offset)

    def launch(self, kernel: Kernel, cores: int, *args: Any) -> None:
        """Run `kernel(*args)` on each of so many vector cores."""
        _check_cores(cores, self.chip.vector_cores)
        Launch(self._machine, (kernel, cores), (kernel, 0), args).run()

    def launch_cube(self, kernel: Kernel, cores: int, *args: Any) -> None:
        """Run `kernel(*args)` on each of so many cube cores."""
        _check_cores(cores, self.chip.cube_cores)
        Launch(self._machine, (kernel, 0), (kernel, cores), args).run()

    def launch_mixed(self, cube_kernel: Kernel, vector_kernel: Kernel, groups: int, *args: Any) -> None:
        """Run on groups of one cube core and its vector cores (two on the 910B2)."""
        _check_cores(groups, min(self.chip.cube_cores, self.chip.vector_cores))
        ratio = max(1, self.chip.vector_cores // self.chip.cube_cores)
        Launch(self._machine, (vector_kernel, groups * ratio), (cube_kernel, groups), args).run()

    def report(self) -> dict[str, Any]:
        """Hazards, modelled time and traffic of all launches so far, as JSON values."""
        return self._final or {"hazards": [asdict(h) for h in self._hazards], **self._machine.totals()}


def _check_cores(asked: int, present: int) -> None:
    if not 1 <= asked <= present:
        raise ValueError(f"cores: a launch takes 1 to {present} cores on this chip, not {asked}")
