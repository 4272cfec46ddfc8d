"""Find an API's mapping, and hand it a listed case's arguments."""

import importlib
import inspect
import pkgutil
import re
from functools import cache
from typing import Any

from cases.opsnn_files import apis
from cases.opsnn_files.entry import Entry
from cases.opsnn_files.language import MappedCall, Mapping, unsupported
from cases.opsnn_files.literals import quoted
from cases.opsnn_files.recipes import filled
from cases.tensor import Tensor

_WORD_START = re.compile(r"(?<=[a-z0-9])(?=[A-Z])")


def plain_name(name: str) -> str:
    """The APIs write transposeX1 where the kernels write transpose_x1."""
    return name.replace("_", "").lower()


class Api:
    """A mapping's parameters are the API's: operands in their order, attributes by their names."""

    def __init__(self, mapping: Mapping) -> None:
        self.mapping = mapping
        parameters = dict(inspect.signature(mapping).parameters)
        self.wants_entry = parameters.pop("entry", None) is not None
        named = [p for p in parameters.values() if p.kind is not p.VAR_POSITIONAL]
        self.takes_any_number = len(named) < len(parameters)
        self.by_plain_name = {plain_name(p.name): p.name for p in named}
        self.positional = [p.name for p in named if p.kind is not p.KEYWORD_ONLY]
        self.required = [p.name for p in named if p.default is p.empty]

    def call(self, entry: Entry) -> MappedCall:
        given: dict[str, Any] = {"entry": entry} if self.wants_entry else {}
        for name, value in entry.attributes.items():
            if plain_name(name) not in self.by_plain_name:
                unsupported(f"attribute {quoted(name)} of {entry.api}")
            given[self.by_plain_name[plain_name(name)]] = value
        if self.takes_any_number:
            return self.mapping(*entry.arguments, **given)
        free = self.positional if entry.is_kernel else [name for name in self.positional if name not in given]
        if any(argument is not None for argument in entry.arguments[len(free) :]):
            unsupported(f"{entry.api} with {len(entry.arguments)} arguments")
        named = [self.by_plain_name.get(plain_name(label.name), "") for label in entry.labels]
        for name, argument in zip(_in_order_of(named, free), entry.arguments, strict=False):
            given[name] = holding(argument, given[name], name) if name in given else argument
        for name in self.required:
            if name not in given:
                unsupported(f"{entry.api} without {name}")
        return self.mapping(**given)


def _in_order_of(named: list[str], parameters: list[str]) -> list[str]:
    """Names in the files vary, so they count only where they are the API's own in another order."""
    known = [name for name in named if name in parameters]
    places = [name for name, listed in zip(parameters, named, strict=False) if listed in parameters]
    if sorted(known) != sorted(places):
        return parameters
    return [
        listed if listed in known else name for name, listed in zip(parameters, named, strict=False)
    ] or parameters


def holding(operand: Any, value: Any, name: str) -> Any:
    """A kernel's input whose values an attribute of the same name gives."""
    if not isinstance(operand, Tensor):
        return operand
    values = value if isinstance(value, list) else [value]
    while values and all(isinstance(row, list) for row in values):
        values = [item for row in values for item in row]
    if len(values) not in (1, operand.size):
        unsupported(f"values of {name} that do not fill its shape")
    return filled(operand, values)


def api_named(name: str) -> Api | None:
    """A kernel may also be named as its operator type is: ReduceSum."""
    return known_apis().get(name.lower()) or known_apis().get(_WORD_START.sub("_", name).lower())


@cache
def known_apis() -> dict[str, Api]:
    """Every mapping, by the API's name in lower case."""
    found: dict[str, Api] = {}
    for module in pkgutil.iter_modules(apis.__path__, f"{apis.__name__}."):
        for names, mapping in importlib.import_module(module.name).APIS.items():
            for name in names.lower().split():
                if name in found:
                    raise RuntimeError(f"{module.name} maps {name} a second time")
                found[name] = Api(mapping)
    return found
