"""Tensors that a suite takes from `.npy` and `.bin` files."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from cases.dtypes import ARRAY_DTYPES, COMPLEX, Array, is_float
from cases.saved import SavedValues
from cases.tensor import Shape

MAX_FILE_BYTES = 256 * 2**20
MAX_SUITE_BYTES = 2**30
_WRITTEN_OUT = 256  # elements, up to which a case lists the values, so that a report's example is complete
_NPY_MAGIC = b"\x93NUMPY"


class TensorFiles:
    """Those of one suite. A suite that was not read from a folder, such as an upload, has none."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._read: dict[tuple[str, str | None, Shape | None], dict[str, Any]] = {}
        self._bytes = 0

    def fields(self, name: str, dtype: str | None, shape: Shape | None) -> dict[str, Any]:
        """A `Tensor`'s dtype, shape and values. Raises ValueError for what the user must change."""
        if (name, dtype, shape) not in self._read:
            try:
                self._read[name, dtype, shape] = _fields_of(self._array(name, dtype, shape))
            except OSError as error:
                raise ValueError(f"cannot read {name}: {error.strerror}") from None
        return self._read[name, dtype, shape]

    def _array(self, name: str, dtype: str | None, shape: Shape | None) -> Array:
        if self._folder is None:
            raise ValueError("only a suite on disk can name files: pass it to `farm run` or `farm submit`")
        if Path(name).is_absolute():
            raise ValueError(f"{name} must be relative to the suite")
        path = self._folder / name
        if (read := {".npy": _npy, ".bin": _bin}.get(path.suffix.lower())) is None:
            raise ValueError(
                f"{name} is no .npy or .bin file. Pickles are never read: save it with numpy.save"
            )
        size = path.stat().st_size
        if not path.is_file():
            raise ValueError(f"{name} is not a file")
        if size > MAX_FILE_BYTES:
            raise ValueError(f"{name} has {size:,} bytes, and a file may have {MAX_FILE_BYTES >> 20} MiB")
        self._bytes += size
        if self._bytes > MAX_SUITE_BYTES:
            raise ValueError(f"the files of one suite may have {MAX_SUITE_BYTES >> 30} GiB in all: split it")
        return read(path, dtype, shape)


def _bin(path: Path, dtype: str | None, shape: Shape | None) -> Array:
    if dtype is None or shape is None:
        raise ValueError(f"{path.name} holds only bytes: give its `dtype` and `shape`")
    needed, size = math.prod(shape) * ARRAY_DTYPES[dtype].itemsize, path.stat().st_size
    if size != needed:
        raise ValueError(f"{path.name} has {size:,} bytes, but {dtype}{list(shape)} needs {needed:,}")
    array = np.fromfile(path, np.uint8 if dtype == "bool" else ARRAY_DTYPES[dtype])
    return array.astype(ARRAY_DTYPES[dtype], copy=False).reshape(shape)


def _npy(path: Path, dtype: str | None, shape: Shape | None) -> Array:
    with path.open("rb") as file:
        if file.read(len(_NPY_MAGIC)) != _NPY_MAGIC:
            raise ValueError(f"{path.name} was not written by numpy.save. Name a file of raw bytes .bin")
    try:
        # Mapped, so that a header which promises more than the file holds allocates nothing.
        array: Array = np.load(path, mmap_mode="r", allow_pickle=False)
    except (ValueError, EOFError, OverflowError) as error:
        cause = "it holds Python objects, and pickles are never read" if "objects" in str(error) else error
        raise ValueError(f"{path.name} is no complete array of numbers: {cause}") from None
    # numpy saves bfloat16 and the 8-bit floats as bytes of no type, and users save them as integers.
    untyped = array.dtype.kind == "V" and not array.dtype.names
    if (
        dtype
        and ARRAY_DTYPES[dtype].kind == "V"
        and ARRAY_DTYPES[dtype].itemsize == array.itemsize
        and array.dtype.kind in "Viu"
    ):
        array = array.view(ARRAY_DTYPES[dtype])
    elif untyped:
        raise ValueError(f"{path.name} does not say its dtype: give one, such as `dtype: bfloat16`")
    found = array.dtype.name
    if found not in ARRAY_DTYPES:
        raise ValueError(f"{path.name} holds {found}, which the farm does not have")
    if dtype not in (None, found) or shape not in (None, array.shape):
        given = f"{dtype or found}{list(array.shape if shape is None else shape)}"
        raise ValueError(f"{path.name} holds {found}{list(array.shape)}, not {given}")
    return array.astype(ARRAY_DTYPES[found], copy=False)


def _fields_of(array: Array) -> dict[str, Any]:
    dtype = array.dtype.name
    if array.size > _WRITTEN_OUT or dtype in COMPLEX:
        return {"dtype": dtype, "shape": array.shape, "saved": SavedValues.of(array.tobytes(), dtype)}
    number = float if is_float(dtype) else int
    return {"dtype": dtype, "shape": array.shape, "values": tuple(map(number, array.ravel()))}
