"""Messages between the farm and a host: a JSON header, then raw buffers.

Pickles would let a library run code in the farm, and do not cross numpy versions.
"""

import json
import struct
from collections.abc import Iterable, Mapping
from functools import cache
from io import BufferedIOBase
from typing import Any, Literal

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from farm.host.memory import GUARD
from farm.host.messages import ArgumentHeader, ArrayHeader, Span
from farm.host.shared_memory import SharedFile

Array = NDArray[Any]
Parts = list[bytes | memoryview]

# From this size on, an array is never copied on its way.
LARGE_BYTES = 1 << 25
_LENGTHS = struct.Struct("<QQ")
_ALIGNMENT = 16
_PADDINGS = [bytes(-rest % _ALIGNMENT) for rest in range(_ALIGNMENT)]


class ProtocolError(TypeError):
    """The library's answer does not have the form that the adapter protocol asks for."""


def _plain(value: object) -> object:
    """A library's report may hold numpy's numbers, and sets."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, set | frozenset):
        return list(value)
    raise TypeError(f"it holds an object of type {type(value).__name__}")


_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False, default=_plain).encode
_decode = json.JSONDecoder().raw_decode


@cache
def dtype_named(name: str) -> np.dtype[Any]:
    return np.dtype(getattr(ml_dtypes, name, name))


@cache
def _name_of(dtype: np.dtype[Any]) -> str:
    return dtype.name


class Body:
    """The buffers of one message. Each `add` returns the description that goes in the header."""

    __slots__ = ("parts", "size")

    def __init__(self) -> None:
        self.parts: Parts = []
        self.size = 0

    def copy(self) -> "Body":
        twin = Body()
        twin.parts, twin.size = self.parts.copy(), self.size
        return twin

    def add_bytes(self, content: bytes | memoryview) -> Span:
        start = self.size
        end = start + len(content)
        padding = _PADDINGS[end % _ALIGNMENT]
        self.parts += (content, padding)
        self.size = end + len(padding)
        return start, end

    def add_dense(self, array: Array) -> ArrayHeader:
        """A large one must stay as it is until the message has been sent."""
        content = array.tobytes() if array.nbytes < LARGE_BYTES else _bytes_of(array, "C")
        return {"dtype": _name_of(array.dtype), "shape": array.shape, "at": self.add_bytes(content)}

    def add_argument(self, argument: Any) -> ArgumentHeader:
        """An array keeps its strides, its offset and whatever lies between its elements."""
        if argument is None:
            return None
        if not isinstance(argument, np.ndarray):
            return [self.add_argument(member) for member in argument]
        storage = _storage_of(argument)
        if isinstance(file := storage.base, SharedFile):
            return _view(argument, storage, (len(GUARD), len(file) - len(GUARD))) | {"file": file.path}
        if argument.size == 0 or (argument.flags.c_contiguous and argument.nbytes == storage.nbytes):
            return self.add_dense(argument)
        return _view(argument, storage, self.add_bytes(storage.tobytes(order="A")))


def _bytes_of(array: Array, order: Literal["A", "C"]) -> memoryview:
    return array.ravel(order).view(np.uint8).data


def _storage_of(array: Array) -> Array:
    storage = owner = array
    while (owner := getattr(owner, "base", None)) is not None:  # type: ignore[assignment]
        if isinstance(owner, np.ndarray):
            storage = owner
    return storage


def _view(array: Array, storage: Array, at: Span) -> ArrayHeader:
    return {
        "dtype": _name_of(array.dtype),
        "shape": array.shape,
        "at": at,
        "offset": array.ctypes.data - storage.ctypes.data,
        "strides": array.strides,
    }


def share_large(arguments: list[Any]) -> list[Any]:
    """Moves each large array of the list into a shared file, where it is read-only."""
    for position, argument in enumerate(arguments):
        if isinstance(argument, list):
            share_large(argument)
        elif argument is not None and (storage := _storage_of(argument)).nbytes >= LARGE_BYTES:
            file = SharedFile.of((GUARD, _bytes_of(storage, "A"), GUARD))
            moved: Array = np.ndarray(storage.nbytes, np.uint8, file, len(GUARD))
            arguments[position] = array_over(moved, _view(argument, storage, (0, storage.nbytes)))
    return arguments


def flattened(inputs: Iterable[Any]) -> list[Array]:
    """The arrays of a call in order, those in lists included."""
    return [
        x for item in inputs if item is not None for x in (item if isinstance(item, list | tuple) else [item])
    ]


def array_over(buffer: Any, described: ArrayHeader, start: int = 0) -> Array:
    offset = start + described.get("offset", 0)
    dtype = dtype_named(described["dtype"])
    return np.ndarray(described["shape"], dtype, buffer, offset, described.get("strides"))


def message(header: Mapping[str, object], *bodies: Body) -> Parts:
    """To be sent one after another."""
    parts: Parts = [b"", _encode(header).encode()]
    size = 0
    for body in bodies:
        parts += body.parts
        size += body.size
    parts[0] = _LENGTHS.pack(len(parts[1]), size)
    return [b"".join(parts)] if size < LARGE_BYTES else parts


def receive(stream: BufferedIOBase) -> tuple[Any, bytearray]:
    """A header, of the type in `messages` that the receiver expects next, and its body."""
    lengths = stream.read(_LENGTHS.size)
    if len(lengths) < _LENGTHS.size:
        raise EOFError
    text_size, body_size = _LENGTHS.unpack(lengths)
    text, body = stream.read(text_size), bytearray(body_size)
    if len(text) < text_size or stream.readinto(body) < body_size:
        raise EOFError
    return _decode(text.decode())[0], body
