"""A compiled kernel's code for vector cores and for cube cores."""

import ctypes
import json
import subprocess
import sys
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from ascendc.core_types import ANY_KEY, VECTOR, Cores
from ascendc.kernel_build import CORES_SUFFIX, CUBE_SUFFIX

_POINTER = ctypes.sizeof(ctypes.c_void_p)


class Sides(NamedTuple):
    """What each kind of core runs: a function and its argument."""

    cores: Cores
    vector: tuple[Any, Any]
    cube: tuple[Any, Any]


class KernelCode:
    def __init__(self, path: Path) -> None:
        table, cube = path.with_suffix(CORES_SUFFIX), path.with_suffix(CUBE_SUFFIX)
        self._cores: dict[str, dict[str, list[int]]] = json.loads(table.read_text()) if table.exists() else {}
        self.paths = (path, cube if cube.exists() else path)
        self.library, self._cube_library = (ctypes.CDLL(str(one)) for one in self.paths)

    def entry(self, name: str, tiling_key: int, argument: Any) -> Sides:
        vector, cube = getattr(self.library, name), getattr(self._cube_library, name)
        return Sides(self._cores_of(name, tiling_key), (vector, argument), (cube, argument))

    def closure(self, run: int, closure: bytes) -> Sides:
        """A launch from host code, whose closure starts with the kernel's address."""
        if not self._cores:
            return Sides(VECTOR, (run, closure), (run, closure))
        names, addresses = self._symbols
        kernel = names[int.from_bytes(closure[:_POINTER], sys.byteorder)]
        if not (cores := self._cores_of(kernel, 0)).cube:
            return Sides(cores, (run, closure), (run, closure))
        if names[run] not in addresses:
            raise NotImplementedError("this launch is not compiled for the cube: host code is under an #if")
        for_cube = addresses[kernel].to_bytes(_POINTER, sys.byteorder) + closure[_POINTER:]
        return Sides(cores, (run, closure), (addresses[names[run]], for_cube))

    def _cores_of(self, symbol: str, tiling_key: int) -> Cores:
        by_key = self._cores.get(symbol)
        return Cores(*by_key.get(str(tiling_key), by_key[ANY_KEY])) if by_key else VECTOR

    @cached_property
    def _symbols(self) -> tuple[dict[int, str], dict[str, int]]:
        """The name of each function of the vector side, and the address of each on the cube side."""
        vector, cube = map(_addresses_in, self.paths, (self.library, self._cube_library))
        return {address: name for name, address in vector.items()}, cube


def _addresses_in(path: Path, library: ctypes.CDLL) -> dict[str, int]:
    listing = subprocess.run(
        ["nm", "--defined-only", path], capture_output=True, text=True, check=True
    ).stdout
    rows = [line.split() for line in listing.splitlines()]
    offsets = {name: int(offset, 16) for offset, _, name in rows}
    exported = next(name for _, kind, name in rows if kind == "T")
    base = (ctypes.cast(library[exported], ctypes.c_void_p).value or 0) - offsets[exported]
    return {name: base + offset for name, offset in offsets.items()}
