"""A spec: all that the farm knows about one operator."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any, Protocol

from cases.defining.complex_forms import ComplexForm, complex_outputs, has_complex, real_parts
from cases.defining.cuts import Cut
from cases.defining.draw import Call, Draw
from cases.defining.signature import Parameter, Signature, fits
from cases.dtypes import FLOATS, Array
from cases.errors import InvalidCallError, NotCoveredError, unknown
from cases.shapes import Output
from cases.tensor import Input, Inputs, Tensor


class GraphPattern(Protocol):
    def to_json(self, inputs: Inputs, attrs: Mapping[str, Any]) -> dict[str, Any]:
        """The graph of one call, for a library's `prepare_graph`."""


@dataclass(frozen=True, eq=False)
class Spec(Signature):
    outputs: Callable[..., Output | Sequence[Output]]  # over `Tensor`s; refuses what is not legal
    draw: Callable[[Draw], Call]
    dtypes: tuple[str, ...] = FLOATS  # of the data input
    data: int = 0  # the position of the input whose dtype names the case's
    pointwise: bool = False  # inputs broadcast, and each result depends on their elements at its place
    promotes: bool = False  # inputs may be rounded to their common dtype first
    updates: bool = False  # it returns its data input with some elements changed, so it may work in place
    without: tuple[str, ...] = ()  # value classes that are not generated
    # Where `special` is among those: by input, the values of NaN and Inf that it gets all the same.
    nonfinite: Mapping[str, Sequence[float]] = field(default_factory=dict)
    # Attributes of a core operator that the adapter protocol leaves out, so an adapter need not know them.
    extra_attrs: tuple[str, ...] = ()
    work: Callable[..., int] | None = None  # over `Tensor`s: the cost in elements, if above the sizes'
    cut: Callable[..., Cut | None] | None = None  # over `Tensor`s: where a large call falls into pieces
    # Over plain inputs and outputs: a mask of the last output's elements that agree with the others.
    agreement: Callable[..., Array] | None = None
    complex: ComplexForm | None = None  # it also takes complex64 and complex128
    graph: GraphPattern | None = None  # it is no operator, but a graph of them

    @property
    def lists_nodes(self) -> bool:
        """Whether it is a graph whose nodes each case lists for itself."""
        return self.graph is not None and "nodes" in self.attrs

    @property
    def summary(self) -> str:
        return (inspect.getdoc(self.reference) or "").partition("\n")[0]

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
        if has_complex(inputs):
            return self._check_complex(inputs, attrs)
        data = self.data_tensor(inputs)
        if data is not None and data.dtype not in self.dtypes:
            raise NotCoveredError(f"the farm has no reference for {self.name} in {data.dtype}")
        try:
            return self.infer(inputs, attrs)
        except InvalidCallError:
            raise
        except (ArithmeticError, LookupError, ValueError) as error:  # such as a rank that it cannot unpack
            raise InvalidCallError(f"the arguments do not fit {self.name} ({error})") from error

    def _check_complex(self, inputs: Inputs, attrs: dict[str, Any]) -> Sequence[Output]:
        if not self.complex:
            raise NotCoveredError(f"the farm has no reference for {self.name} of complex numbers")
        outputs = self.check(real_parts(inputs), attrs)
        return complex_outputs(self.complex, self, inputs, attrs, outputs, promotes=self.pointwise)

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
        if not parameter.is_optional:
            raise InvalidCallError(f"the input {parameter.name} is missing")
    elif isinstance(item, tuple) != parameter.is_list:
        kind = "a list of tensors" if parameter.is_list else "one tensor"
        raise InvalidCallError(f"the input {parameter.name} must be {kind}")
