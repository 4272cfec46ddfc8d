"""Lends a call's inputs to the library, and sees afterwards whether it changed them."""

from typing import Any

from farm.host import wire
from farm.host.messages import ArgumentHeader


class Loan:
    """`inputs` are copies that the library may corrupt without harm."""

    def __init__(self, arguments: list[ArgumentHeader], body: memoryview) -> None:
        self._body = body
        # An input's position, its bytes as sent and as lent, the array over those, and the array's form.
        self._lent: list[tuple[int, memoryview, bytearray, wire.Array, object]] = []
        self.inputs = [self._lend(argument, position) for position, argument in enumerate(arguments)]

    def _lend(self, argument: ArgumentHeader, position: int) -> Any:
        if argument is None:
            return None
        if isinstance(argument, list):
            return [self._lend(member, position) for member in argument]
        original = self._body[slice(*argument["at"])]
        storage = bytearray(original)
        array = wire.array_over(storage, argument)
        self._lent.append((position, original, storage, array, _form(array)))
        return array

    def changed_input(self) -> int | None:
        for position, original, storage, array, form in self._lent:
            if storage != original or _form(array) != form:
                return position
        return None


def _form(array: wire.Array) -> object:
    return array.shape, array.strides, array.dtype
