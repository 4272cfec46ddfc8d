"""The host's side of the chip: global memory, launches, and the report on them."""

import ctypes
from dataclasses import asdict
from types import TracebackType
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from npu import log
from npu.chip import Chip, load_chip
from npu.cores import Kernel, Launch, NeedsValuesError
from npu.dtypes import BY_NUMPY, DType
from npu.engine import bounds
from npu.engine.machine import Machine, describe_totals, machine_for
from npu.hazards import Hazard, HazardError
from npu.isa import GLOBAL_BUFFERS, LOCAL_BUFFERS, Contents, Op
from npu.tensor import GlobalTensor

_INPUT, _UNWRITTEN, _DECLARE, _DOWNLOAD = Contents.INPUT, Contents.UNWRITTEN, Op.DECLARE_GLOBAL, Op.DOWNLOAD
# A device's totals, hazards, remarks and trace. Making a report of them costs a tenth of a small call.
_Outcome = tuple[bytes, list[Hazard], list[Hazard], list[dict[str, Any]] | None]


class Device:
    """One use of a chip, as a context manager. Its launches go into one stream, in order.

    With `values=False` tensors have no storage and kernels are only timed, at any size. With
    `synchronous=True` the host waits for each launch, and pays for that each time. With `keep_going=True` a
    launch goes on after any hazard that leaves it a meaning; end such a device's work with `raise_hazards`.
    """

    def __init__(
        self,
        chip: Chip | None = None,
        *,
        values: bool = True,
        trace: bool = False,
        synchronous: bool = False,
        keep_going: bool = False,
    ) -> None:
        self.chip = chip or load_chip()
        self.values = values
        self._options = (values, trace, synchronous, keep_going)
        self._open: Machine | None = None
        self._storage: list[NDArray[Any] | None] = []
        self._names: list[str] = []
        self._extents: list[tuple[int, int]] = []
        self._final: _Outcome | None = None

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
        try:
            self._final = self._outcome()
            if isinstance(error, Exception) and not isinstance(error, HazardError):
                self.raise_hazards()  # a hazard that came before the exception is its likely cause
        finally:
            self._machine.close()
            self._open, self._storage, self._names, self._extents = None, [], [], []

    def upload(self, array: NDArray[Any], name: str = "input") -> GlobalTensor:
        """Map an array's storage, read-only and as it lies, strides and all. Gives its first element."""
        dtype = BY_NUMPY[array.dtype]
        before, size = 0, array.nbytes
        if size and not array.flags.c_contiguous:
            reaches = [(n - 1) * stride for n, stride in zip(array.shape, array.strides, strict=True)]
            before = -sum(reach for reach in reaches if reach < 0)
            size = sum(map(abs, reaches)) + dtype.size
        return GlobalTensor(self._declare(name, array, -before, size, _INPUT), dtype, before)

    def placeholder(self, dtype: DType, count: int, name: str = "input") -> GlobalTensor:
        """An input with no storage, for a device that only keeps time."""
        if self.values:
            raise ValueError("a placeholder has no values: use Device(values=False), or upload an array")
        return GlobalTensor(self._declare(name, None, 0, count * dtype.size, _INPUT), dtype)

    def empty(self, dtype: DType, count: int, name: str = "output") -> GlobalTensor:
        """An output or a workspace. Nothing in it is written yet."""
        size = count * dtype.size
        storage = _writable_storage(size) if self.values else None
        return GlobalTensor(self._declare(name, storage, 0, size, _UNWRITTEN), dtype)

    def initialised(self, array: NDArray[Any], name: str = "output") -> GlobalTensor:
        """A dense copy of an array that kernels may change: an operand in place, or a zeroed output."""
        storage = _writable_storage(array.nbytes) if self.values else None
        if storage is not None:
            np.ndarray(array.shape, array.dtype, storage.data)[...] = array
        number = self._declare(name, storage, 0, array.nbytes, Contents.INITIALISED)
        return GlobalTensor(number, BY_NUMPY[array.dtype])

    def extent(self, tensor: GlobalTensor) -> tuple[int, int]:
        """The host address where the tensor's storage starts, and its bytes."""
        return self._extents[tensor.buffer - LOCAL_BUFFERS]

    def _declare(
        self, name: str, storage: NDArray[Any] | None, start: int, size: int, contents: Contents
    ) -> int:
        number = LOCAL_BUFFERS + len(self._storage)
        if number == GLOBAL_BUFFERS:
            raise MemoryError(f"a device holds at most {GLOBAL_BUFFERS - LOCAL_BUFFERS} tensors")
        self._storage.append(storage)
        self._names.append(name)
        address = 0 if storage is None else _address_of(storage) + start
        self._extents.append((address, size))
        if bounds.ENABLED and storage is not None:
            bounds.allow(address, size if contents == _INPUT else storage.nbytes)
        log.note(_DECLARE, log.pack_cell(number, 0, 0, 0, 0), size, address, contents)
        return number

    def download(self, tensor: GlobalTensor, count: int) -> NDArray[Any]:
        """`count` elements of a tensor made by `empty`. Any that is undefined is a hazard, and all ones."""
        storage = self._storage[tensor.buffer - LOCAL_BUFFERS]
        if storage is None:
            raise NeedsValuesError("this device only keeps time, so it has no values to download")
        log.note(_DOWNLOAD, tensor.cell, count)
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

    def launch_mixed(
        self, cube_kernel: Kernel, vector_kernel: Kernel, groups: int, *args: Any, ratio: int = 0
    ) -> None:
        """Run on groups of one cube core and `ratio` vector cores: by default all its own."""
        _check_cores(groups, min(self.chip.cube_cores, self.chip.vector_cores))
        ratio = ratio or max(1, self.chip.vector_cores // self.chip.cube_cores)
        _check_cores(groups * ratio, self.chip.vector_cores)
        Launch(self._machine, (vector_kernel, groups * ratio), (cube_kernel, groups), args).run()

    def report(self) -> dict[str, Any]:
        """Hazards, remarks, modelled time and traffic of all launches so far, as JSON values."""
        totals, hazards, remarks, trace = self._final or self._outcome()
        report = describe_totals(totals, self.chip)
        if trace is not None:
            report["trace"] = trace
        report["hazards"] = list(map(asdict, hazards))
        report["remarks"] = list(map(str, remarks))
        return report

    def _outcome(self) -> _Outcome:
        machine = self._machine
        return (
            machine.totals(),
            machine.hazards(),
            machine.remarks(),
            machine.trace() if machine.state.trace else None,
        )

    def raise_hazards(self, outputs: list[Any] | None = None) -> None:
        """Raise the first hazard that a launch went on after, if there is one, with the outputs on it."""
        if hazards := self._machine.hazards():
            raise HazardError(hazards[0], outputs)


def _address_of(array: NDArray[Any]) -> int:
    """`array.ctypes.data`, in a fifth of the time: numpy's C interface puts it after the object's header."""
    return ctypes.c_size_t.from_address(id(array) + object.__basicsize__).value


def _writable_storage(size: int) -> NDArray[np.uint8]:
    """The engine keeps two tables after the data, each of a bit for a byte: see `engine.undefined`."""
    return np.empty(size + size // 4 + 64, np.uint8)


def _check_cores(asked: int, present: int) -> None:
    if not 1 <= asked <= present:
        raise ValueError(f"cores: a launch takes 1 to {present} cores on this chip, not {asked}")
