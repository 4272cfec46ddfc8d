"""An operator's inputs and attributes, read from the parameters of its reference."""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin

_TINY = 0.01


@dataclass(frozen=True)
class Parameter:
    name: str
    annotation: Any
    default: Any

    @property
    def required(self) -> bool:
        return self.default is inspect.Parameter.empty

    @cached_property
    def is_optional(self) -> bool:
        """Whether an input may be absent."""
        return not self.required or type(None) in alternatives(self.annotation)

    @cached_property
    def is_list(self) -> bool:
        return any(get_origin(kind) in (list, Sequence) for kind in alternatives(self.annotation))

    @property
    def choices(self) -> tuple[Any, ...]:
        """Every value of an attribute that is a truth value or one of a few words."""
        if self.annotation is bool:
            return (False, True)
        return get_args(self.annotation) if get_origin(self.annotation) is Literal else ()

    @property
    def near_default(self) -> tuple[float, ...]:
        """Values for a real attribute of which only the default is known. An `eps` must grow to matter."""
        if not (isinstance(self.default, float) and 0 < abs(self.default) < math.inf):
            return ()
        return self.default, self.default, self.default / 2, *[0.1] * (0 < self.default < _TINY)


def alternatives(annotation: Any) -> tuple[Any, ...]:
    return get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)


def fits(value: Any, annotation: Any) -> bool:
    """Whether a JSON value is of the annotated type."""
    if type(value) is annotation:
        return True
    origin = get_origin(annotation)
    if origin in (Union, UnionType):
        return any(fits(value, kind) for kind in get_args(annotation))
    if origin is Literal:
        return value in get_args(annotation)
    if origin in (list, Sequence):
        return isinstance(value, list) and all(fits(item, get_args(annotation)[0]) for item in value)
    if annotation is float:
        return isinstance(value, int | float)
    return annotation in (Any, inspect.Parameter.empty) or (annotation is bool and value in (0, 1))


@dataclass(frozen=True, eq=False)
class Signature:
    """The reference's positional parameters are the tensor inputs; its keyword-only ones, the attributes."""

    name: str
    family: str
    reference: Callable[..., Any]  # over `Approx` arrays; returns one output or a sequence of them
    choices: Mapping[str, Sequence[Any]] = field(default_factory=dict, kw_only=True)  # of attributes

    def _parameters(self, *, keyword: bool) -> list[Parameter]:
        every = inspect.signature(self.reference, eval_str=True).parameters.values()
        return [
            Parameter(p.name, p.annotation, p.default) for p in every if (p.kind is p.KEYWORD_ONLY) == keyword
        ]

    @cached_property
    def inputs(self) -> list[Parameter]:
        return self._parameters(keyword=False)

    @cached_property
    def attrs(self) -> dict[str, Parameter]:
        return {parameter.name: parameter for parameter in self._parameters(keyword=True)}

    @cached_property
    def defaults(self) -> dict[str, Any]:
        return {name: attr.default for name, attr in self.attrs.items() if not attr.required}

    @cached_property
    def attr_choices(self) -> dict[str, Sequence[Any]]:
        """The values to try for each attribute that needs no drawing of its own."""
        found = {
            name: self.choices.get(name, attr.choices or attr.near_default)
            for name, attr in self.attrs.items()
        }
        return {name: values for name, values in found.items() if values}

    def padded(self, inputs: Sequence[Any]) -> Sequence[Any]:
        """The inputs, with None for the optional ones left off."""
        missing = len(self.inputs) - len(inputs)
        return [*inputs, *[None] * missing] if missing else inputs
