"""A spec: all that the farm knows about one operator."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import zip_longest
from types import UnionType
from typing import TYPE_CHECKING, Any, Literal, Union, get_args, get_origin

from cases.defining.cuts import Cut
from cases.defining.draw import Call, Draw
from cases.dtypes import FLOATS
from cases.errors import InvalidCallError, NotCoveredError, unknown
from cases.shapes import Output
from cases.tensor import Input, Inputs, Tensor

if TYPE_CHECKING:
    from cases.defining.graph_patterns import Pattern


@dataclass(frozen=True)
class Parameter:
    name: str
    annotation: Any
    default: Any

    @property
    def required(self) -> bool:
        return self.default is inspect.Parameter.empty

    @cached_property
    def is_list(self) -> bool:
        return any(get_origin(kind) in (list, Sequence) for kind in _alternatives(self.annotation))

    @property
    def choices(self) -> tuple[Any, ...]:
        """Every value of an attribute that is a truth value or one of a few words."""
        if self.annotation is bool:
            return (False, True)
        return get_args(self.annotation) if get_origin(self.annotation) is Literal else ()


def _alternatives(annotation: Any) -> tuple[Any, ...]:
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
class Spec:
    """The reference's positional parameters are the tensor inputs; its keyword-only ones, the attributes."""

    name: str
    family: str
    reference: Callable[..., Any]  # over `Approx` arrays; returns one output or a sequence of them
    outputs: Callable[..., Output | Sequence[Output]]  # over `Tensor`s; refuses what is not legal
    draw: Callable[[Draw], Call]
    dtypes: tuple[str, ...] = FLOATS  # of the data input
    data: int = 0  # the position of the input whose dtype names the case's
    pointwise: bool = False  # inputs broadcast, and each result depends on their elements at its place
    promotes: bool = False  # inputs may be rounded to their common dtype first
    without: tuple[str, ...] = ()  # value classes that are not generated
    work: Callable[..., int] | None = None  # over `Tensor`s: the cost in elements, if above the sizes'
    cut: Callable[..., Cut | None] | None = None  # over `Tensor`s: where a large call falls into pieces
    choices: Mapping[str, Sequence[Any]] = field(default_factory=dict)  # of attributes, for `Draw.attrs`
    graph: "Pattern | None" = None  # it is no operator, but a graph of them

    @property
    def summary(self) -> str:
        return (inspect.getdoc(self.reference) or "").partition("\n")[0]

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
        found = {name: self.choices.get(name, attr.choices) for name, attr in self.attrs.items()}
        return {name: values for name, values in found.items() if values}

    def padded(self, inputs: Sequence[Any]) -> Sequence[Any]:
        """The inputs, with None for the optional ones left off."""
        missing = len(self.inputs) - len(inputs)
        return [*inputs, *[None] * missing] if missing else inputs

    def data_tensor(self, inputs: Inputs) -> Tensor | None:
        for item in inputs[self.data :]:
            if item:
                return item[0] if isinstance(item, tuple) else item
        return None

    def infer(self, inputs: Inputs, attrs: dict[str, Any]) -> Sequence[Output]:
        """The outputs of a call whose arguments are of the right kinds."""
        outputs = self.outputs(*self.padded(inputs), **(self.defaults | attrs))
        return [outputs] if isinstance(outputs, Output) else outputs

    def check(self, inputs: Inputs, attrs: dict[str, Any]) -> Sequence[Output]:
        """The outputs of any call. Raises InvalidCallError or NotCoveredError if it has none."""
        if len(inputs) > len(self.inputs):
            names = ", ".join(parameter.name for parameter in self.inputs)
            raise InvalidCallError(f"{len(inputs)} inputs are too many: {self.name} takes {names}")
        for parameter, item in zip_longest(self.inputs, inputs):
            if parameter.is_list or not isinstance(item, Tensor):
                _check_input(parameter, item)
        if attrs or self.attrs:
            self._check_attrs(attrs)
        data = self.data_tensor(inputs)
        if data is not None and data.dtype not in self.dtypes:
            raise NotCoveredError(f"the farm has no reference for {self.name} in {data.dtype}")
        try:
            return self.infer(inputs, attrs)
        except InvalidCallError:
            raise
        except (ArithmeticError, LookupError, ValueError) as error:  # such as a rank that it cannot unpack
            raise InvalidCallError(f"the arguments do not fit {self.name} ({error})") from error

    def _check_attrs(self, attrs: Mapping[str, Any]) -> None:
        for name, value in attrs.items():
            if name not in self.attrs:
                raise NotCoveredError(unknown(f"attribute of {self.name}", name, self.attrs))
            if not fits(value, self.attrs[name].annotation):
                kind = inspect.formatannotation(self.attrs[name].annotation)
                raise InvalidCallError(f"{name} must be {kind}, not {value!r:.80}")
        if len(attrs) < len(self.attrs):
            for name in self.attrs:
                if name not in attrs and name not in self.defaults:
                    raise InvalidCallError(f"{self.name} needs the attribute {name}")


def _check_input(parameter: Parameter, item: Input) -> None:
    if item is None:
        if parameter.required and type(None) not in _alternatives(parameter.annotation):
            raise InvalidCallError(f"the input {parameter.name} is missing")
    elif isinstance(item, tuple) != parameter.is_list:
        kind = "a list of tensors" if parameter.is_list else "one tensor"
        raise InvalidCallError(f"the input {parameter.name} must be {kind}")
