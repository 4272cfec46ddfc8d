"""The register of operators whose ONNX form is more than a renaming."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from cases.onnx.builder import Value

# Takes a builder, then the operator's inputs and all its attributes, as its reference does.
Form = Callable[..., Value | Sequence[Value]]
F = TypeVar("F", bound=Form)

FORMS: dict[str, Form] = {}


def form(*ops: str) -> Callable[[F], F]:
    """Make the decorated function the form of these operators, by default of the one it is named after."""

    def register(function: F) -> F:
        FORMS.update(dict.fromkeys(ops or [function.__name__.rstrip("_")], function))
        return function

    return register
