"""Operator definitions. An operator is a function in any module under ops/; there is no list of them."""

import importlib
import inspect
import re
import types
import typing
from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Literal, TypeVar

from opsnn.context import Context
from opsnn.rearrange import contiguous
from opsnn.tensor import Tensor

F = TypeVar("F", bound=Callable[..., Any])
_FOLDER = Path(__file__).parent
_operators: dict[str, "Operator"] = {}


class Operator:
    """A host function, and the checks of its arguments that follow from a signature."""

    def __init__(
        self, name: str, host: Callable[..., Any], described_by: Callable[..., Any], strided: bool
    ) -> None:
        self.name = name
        self.host = host
        self.described_by = described_by
        self.strided = strided

    @cached_property
    def _parameters(self) -> list[inspect.Parameter]:
        parameters = inspect.signature(self.described_by, eval_str=True).parameters.values()
        return [parameter for parameter in parameters if parameter.annotation is not Context]

    @cached_property
    def _inputs(self) -> list[tuple[str, bool, bool]]:
        """For each input: its name, whether it may be absent, and whether it is a list."""
        described = []
        for parameter in self._parameters:
            if parameter.kind is not parameter.KEYWORD_ONLY:
                kinds = (parameter.annotation, *typing.get_args(parameter.annotation))
                is_list = any(typing.get_origin(kind) in (list, Sequence) for kind in kinds)
                described.append((parameter.name, type(None) in kinds, is_list))
        return described

    @cached_property
    def _attributes(self) -> dict[str, tuple[inspect.Parameter, Callable[[Any], bool]]]:
        return {p.name: (p, _matcher(p.annotation)) for p in self._parameters if p.kind is p.KEYWORD_ONLY}

    def input_name(self, position: int) -> str:
        return self._inputs[position][0] if position < len(self._inputs) else f"input {position}"

    def __call__(self, ctx: Context, inputs: Sequence[Any], attrs: Mapping[str, Any]) -> list[Tensor]:
        tensors, complete = self._check_inputs(inputs), self._check_attributes(attrs)
        if not self.strided:
            tensors = [_contiguous(ctx, given) for given in tensors]
        results = self.host(ctx, *tensors, **complete)
        return [results] if isinstance(results, Tensor) else list(results)

    def _check_inputs(self, inputs: Sequence[Any]) -> list[Any]:
        if len(inputs) > len(self._inputs):
            raise TypeError(f"{self.name} takes at most {len(self._inputs)} inputs, not {len(inputs)}")
        tensors = [*inputs, *[None] * (len(self._inputs) - len(inputs))]
        for given, (name, optional, is_list) in zip(tensors, self._inputs, strict=True):
            if given is None and not optional:
                raise TypeError(f"{self.name}: input {name} is missing")
            if given is not None and isinstance(given, list) != is_list:
                raise TypeError(
                    f"{self.name}: {name} must be {'a list of tensors' if is_list else 'a tensor'}"
                )
        return tensors

    def _check_attributes(self, attrs: Mapping[str, Any]) -> dict[str, Any]:
        if unknown := attrs.keys() - self._attributes:
            has = ", ".join(self._attributes) or "none"
            raise TypeError(f"{self.name} has no attribute {min(unknown)}; it has {has}")
        complete = {}
        for name, (parameter, matches) in self._attributes.items():
            value = complete[name] = attrs.get(name, parameter.default)
            if value is parameter.empty:
                raise TypeError(f"{self.name}: attribute {name} is missing")
            if name in attrs and not matches(value):
                wanted = inspect.formatannotation(parameter.annotation)
                raise ValueError(f"{self.name}: {name} must be {wanted}, not {value!r}")
        return complete


def _matcher(annotation: Any) -> Callable[[Any], bool]:
    """A test of whether a JSON value has an annotation's type."""
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is Literal:
        return lambda value: value in arguments
    parts = [_matcher(argument) for argument in arguments if argument is not ...]
    if origin in (types.UnionType, typing.Union):
        return lambda value: any(matches(value) for matches in parts)
    if origin in (list, tuple, Sequence):
        return lambda value: isinstance(value, list | tuple) and all(map(parts[0], value))
    kinds: Any = {float: (int, float), Any: object}.get(annotation, annotation)
    return lambda value: isinstance(value, kinds)


def _contiguous(ctx: Context, given: Any) -> Any:
    if isinstance(given, list):
        return [_contiguous(ctx, member) for member in given]
    return None if given is None else contiguous(ctx, given)


def register(name: str, host: Callable[..., Any], described_by: Callable[..., Any], strided: bool) -> None:
    """Define an operator whose arguments are those of `described_by`: for families' own decorators."""
    name = name.removesuffix("_")
    if name in _operators:
        raise ValueError(f"the operator {name} is defined twice")
    _operators[name] = Operator(name, host, described_by, strided)


def operator(name: str = "", *, strided: bool = False) -> Callable[[F], F]:
    """Define an operator by its host function `(ctx, *inputs, **attributes)`, which is returned unchanged.

    Inputs arrive contiguous, unless the function says that it takes `strided` ones.
    """

    def define(host: F) -> F:
        register(name or host.__name__, host, host, strided)
        return host

    return define


@cache
def find(name: str) -> Operator:
    """Loads few modules, but each with a function of that name: a second definition must not go unseen."""
    for path, functions in _functions().items():
        if name in functions:
            _load(path)
    if name not in _operators:
        for path in sorted(_modules(), key=lambda path: f"def {name}".encode() not in path.read_bytes()):
            _load(path)
            if name in _operators:
                break
        else:
            raise NotImplementedError(f"opsnn has no operator {name}")
    return _operators[name]


def names() -> list[str]:
    for path in _modules():
        _load(path)
    return sorted(_operators)


@cache
def _functions() -> dict[Path, set[str]]:
    return {path: set(re.findall(r"\ndef (\w+?)_?\(", "\n" + path.read_text("utf-8"))) for path in _modules()}


def _modules() -> list[Path]:
    return sorted(path for path in (_FOLDER / "ops").rglob("*.py") if path.stem != "__init__")


def _load(path: Path) -> None:
    importlib.import_module(".".join([__package__, *path.relative_to(_FOLDER).with_suffix("").parts]))
