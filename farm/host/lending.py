"""Lends a call's inputs to the library, and sees afterwards whether it changed them."""

from collections import Counter
from mmap import mmap
from typing import Any

from farm.host import shared_memory, wire
from farm.host.memory import GUARD
from farm.host.messages import ArgumentHeader, ArrayHeader


class Loan:
    """`inputs` are copies that the library may corrupt without harm, each with guard bytes around it."""

    def __init__(self, arguments: list[ArgumentHeader], body: memoryview) -> None:
        self._arguments, self._body = arguments, body
        # An input's position, its header, its bytes as lent, the array over those, and the array's form.
        self._lent: list[tuple[int, ArrayHeader, bytearray | mmap, wire.Array, object]] = []
        self.inputs = [self._lend(argument, position) for position, argument in enumerate(arguments)]

    def _lend(self, argument: ArgumentHeader, position: int) -> Any:
        if argument is None:
            return None
        if isinstance(argument, list):
            return [self._lend(member, position) for member in argument]
        storage = self._copy(argument)
        array = wire.array_over(storage, argument, len(GUARD))
        self._lent.append((position, argument, storage, array, _form(array)))
        return array

    def _copy(self, header: ArrayHeader) -> bytearray | mmap:
        if "file" in header:
            return shared_memory.private_copy(header["file"])
        return _guarded(self._body[slice(*header["at"])])

    @property
    def element_counts(self) -> set[int]:
        return {array.size for _, _, _, array, _ in self._lent}

    def take_back(self, position: int) -> wire.Array:
        """What the library was asked to write into an array. Afterwards the array is as it was lent."""
        array, header = self.inputs[position], self._arguments[position]
        assert isinstance(header, dict)
        written: wire.Array = array.copy()
        array[...] = wire.array_over(self._copy(header), header, len(GUARD))
        return written

    def changed_inputs(self) -> list[tuple[int, int]]:
        """The position of each, and how many elements were written in it or beside it."""
        changed: Counter[int] = Counter()
        for position, header, storage, array, form in self._lent:
            if _form(array) != form:
                changed[position] += max(1, array.size)
            elif count := self._changed_elements(header, storage, array.itemsize):
                changed[position] += count
        return list(changed.items())

    def _changed_elements(self, header: ArrayHeader, storage: bytearray | mmap, itemsize: int) -> int:
        if isinstance(storage, mmap):
            return shared_memory.changed_elements(header["file"], storage, itemsize)
        original = self._body[slice(*header["at"])]
        if storage.startswith(GUARD) and storage.endswith(GUARD) and storage.startswith(original, len(GUARD)):
            return 0
        return shared_memory.differing(storage, _guarded(original), itemsize)


def _guarded(original: memoryview) -> bytearray:
    return bytearray().join((GUARD, original, GUARD))


def _form(array: wire.Array) -> object:
    return array.shape, array.strides, array.dtype
