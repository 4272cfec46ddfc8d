"""For adapters: calls kernels that have no operator project, and host functions that launch them."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

import npu
from ascendc.building.diagnosis import explained
from ascendc.building.kernels import ENTRY, direct_unit
from ascendc.building.sources import Sources
from ascendc.launching import KernelLibrary
from ascendc.project.source_text import kernels_in
from ascendc.toolchain import find_compiler
from npu.dtypes import BY_NUMPY
from opsnn.session import configure, last_report, session

__all__ = ["Function", "Output", "configure", "last_report", "load"]


@dataclass(frozen=True)
class Output:
    """An argument that the kernel writes. It starts undefined, unless it has `initial` values."""

    dtype: DTypeLike
    shape: Sequence[int]
    initial: Any = None
    # False for a workspace, which is not read back.
    returned: bool = True


@dataclass(frozen=True)
class Function:
    library: KernelLibrary
    is_kernel: bool
    auto_sync: bool

    def __call__(self, *arguments: Any, blocks: int | None = None) -> list[NDArray[Any]]:
        """Gives an array for each `Output`. `blocks` is for a kernel, as a host function chooses its own.

        Another argument is an array, a number, the bytes of a struct, or None for a null pointer.
        """
        if self.is_kernel != (blocks is not None):
            raise TypeError("give `blocks` to a __global__ function, and only to one")
        with session() as context:
            device = context.device
            placed = [_placed(device, f"argument {at}", one) for at, one in enumerate(arguments, 1)]
            if blocks is None:
                self.library.call(device, ENTRY, placed, auto_sync=self.auto_sync)
            else:
                self.library.launch(device, ENTRY, blocks, placed, auto_sync=self.auto_sync)
            results = [
                device.download(memory, math.prod(one.shape)).reshape(one.shape)
                for one, memory in zip(arguments, placed, strict=True)
                if isinstance(one, Output) and one.returned
            ]
            device.raise_hazards(results)
            return results


def load(
    source: str | Path,
    function: str,
    *,
    include: Sequence[str | Path] = (),
    defines: Sequence[str] = (),
    auto_sync: bool = True,
) -> Function:
    """Compiles a source. `function` is a kernel or a host function, with any template arguments."""
    source = Path(source).resolve()
    root = Path(os.environ.get("NPU_FARM_PROJECT_FOLDER", source.parent)).resolve()
    root = root if source.is_relative_to(root) else source.parent
    path = source.relative_to(root).as_posix()
    files = Sources.on_disk(root, path, list(map(Path, include))).needed_by([path])
    with explained():
        library = direct_unit(find_compiler(), files, path, function, defines).load()
    name = function.partition("<")[0].rpartition(":")[2].strip()
    return Function(library, name in kernels_in(files.values()), auto_sync)


def _placed(device: npu.Device, name: str, argument: Any) -> Any:
    if isinstance(argument, np.ndarray):
        return device.upload(np.ascontiguousarray(argument), name)
    if not isinstance(argument, Output):
        return argument.item() if isinstance(argument, np.generic) else argument
    if argument.initial is None:
        return device.empty(BY_NUMPY[np.dtype(argument.dtype)], math.prod(argument.shape), name)
    return device.initialised(np.full(argument.shape, argument.initial, argument.dtype), name)
