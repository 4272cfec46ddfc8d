"""Lends a call's inputs to the library, and sees afterwards whether it changed them."""

from collections import Counter
from typing import Any

import numpy as np

from farm.host import wire
from farm.host.memory import FILL_BYTE
from farm.host.messages import ArgumentHeader

# Before and after each input. Its length is a device's alignment, so that the input's own stays as it is.
_GUARD = bytes([FILL_BYTE]) * 512


class Loan:
    """`inputs` are copies that the library may corrupt without harm, each with guard bytes around it."""

    def __init__(self, arguments: list[ArgumentHeader], body: memoryview) -> None:
        self._arguments, self._body = arguments, body
        # An input's position, its bytes as sent and as lent, the array over those, and the array's form.
        self._lent: list[tuple[int, memoryview, bytearray, wire.Array, object]] = []
        self.inputs = [self._lend(argument, position) for position, argument in enumerate(arguments)]

    def _lend(self, argument: ArgumentHeader, position: int) -> Any:
        if argument is None:
            return None
        if isinstance(argument, list):
            return [self._lend(member, position) for member in argument]
        original = self._body[slice(*argument["at"])]
        storage = _guarded(original)
        array = wire.array_over(storage, argument, len(_GUARD))
        self._lent.append((position, original, storage, array, _form(array)))
        return array

    @property
    def element_counts(self) -> set[int]:
        return {array.size for _, _, _, array, _ in self._lent}

    def take_back(self, position: int) -> wire.Array:
        """What the library was asked to write into an array. Afterwards the array is as it was lent."""
        array, header = self.inputs[position], self._arguments[position]
        assert isinstance(header, dict)
        written: wire.Array = array.copy()
        array[...] = wire.array_over(self._body, header, header["at"][0])
        return written

    def changed_inputs(self) -> list[tuple[int, int]]:
        """The position of each, and how many elements were written in it or beside it."""
        changed: Counter[int] = Counter()
        for position, original, storage, array, form in self._lent:
            guards_hold = storage.startswith(_GUARD) and storage.endswith(_GUARD)
            if _form(array) != form:
                changed[position] += max(1, array.size)
            elif not (guards_hold and storage.startswith(original, len(_GUARD))):
                now, before = (
                    np.frombuffer(one, f"V{array.itemsize}") for one in (storage, _guarded(original))
                )
                changed[position] += int(np.count_nonzero(now != before))
        return list(changed.items())


def _guarded(original: memoryview) -> bytearray:
    return bytearray().join((_GUARD, original, _GUARD))


def _form(array: wire.Array) -> object:
    return array.shape, array.strides, array.dtype
