"""Puts a call's tensors into the request for one operator: the variant, the shapes, and what comes back."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ascendc.project.definition import FILTER_FORMATS, IMAGE_FORMATS, NZ, Definition, Parameter, Variant
from ascendc.project.requests import Described, Operand, OperatorCall, Result
from cases import Output, Tensor
from cases.dtypes import NUMPY, is_float
from farm.errors import UsageError
from farm.project.ascendc import OperatorSettings, Reaching
from farm.project.expressions import TensorTraits, evaluate
from farm.project.settings import FILENAME

# The formats whose axes are in PyTorch's order.
CHANNELS_FIRST = ("ND", "NC", "NCL", "NCHW", "NCDHW")
NARROW_FLOATS = ("float16", "bfloat16")
_FACTORS = 2  # the first inputs of a product


def has_known_formats(definition: Definition, variant: Variant) -> bool:
    """An input can also be given as NZ, and a convolution's tensors in their blocks."""
    blocked = IMAGE_FORMATS | FILTER_FORMATS if FILTER_FORMATS.keys() & variant.formats else {}
    return all(
        name in CHANNELS_FIRST or name in blocked or (name == NZ and at < len(definition.inputs))
        for at, name in enumerate(variant.formats)
    )


def _preference(formats: Sequence[str]) -> int:
    """Plain formats come first, except that a convolution's serve only its special cases."""
    return (
        len(formats) + 1
        if FILTER_FORMATS.keys() & formats
        else sum(name in CHANNELS_FIRST for name in formats)
    )


class Given(NamedTuple):
    """One of the operator's inputs: tensors of the call, or numbers that become a tensor."""

    tensors: Sequence[Tensor] = ()
    source: int = 0
    numbers: Sequence[float] | None = None
    is_transposed: bool = False  # `tensors` then have the shapes that the operator gets

    def with_axes_swapped(self) -> "Given":
        if any(one.ndim < 2 for one in self.tensors):
            raise NotImplementedError("only a matrix can be transposed")
        swapped = [Tensor(one.dtype, (*one.shape[:-2], one.shape[-1], one.shape[-2])) for one in self.tensors]
        return self._replace(tensors=swapped, is_transposed=not self.is_transposed)


class Operands:
    def __init__(self, definition: Definition, settings: OperatorSettings, *, widens: bool = False) -> None:
        """With `widens`, a product may take and give float32 for 16 bits, except in its factors."""
        self._definition, self._settings, self._widens = definition, settings, widens
        self.unchecked: set[str] = set()  # the outputs that some call did not ask for
        self._variants: dict[tuple[str | None, ...], int] = {}

    def call(
        self, given: Sequence[Given], attrs: Sequence[Any], outputs: Sequence[Output], order: Sequence[str]
    ) -> OperatorCall:
        """`order` names the operator's output for each of `outputs`. NotImplementedError if it cannot run."""
        definition = self._definition
        self._check_reach(given, outputs)
        given = [
            one.with_axes_swapped() if parameter.name in self._settings.transposed else one
            for parameter, one in zip(definition.inputs, given, strict=True)
        ]
        names = self._names(given, attrs)
        if not self._evaluated("when", self._settings.when, names):
            raise NotImplementedError(f"{FILENAME} says that only calls with {self._settings.when} reach it")
        shared = self._shared_out(outputs, order)
        wanted = [shared.get(one.name, ()) for one in definition.outputs]
        self.unchecked.update(one.name for one in definition.outputs if not shared.get(one.name))
        present = [one.tensors[0].dtype if one.tensors else None for one in given]
        variant = self._variant(*present, *(members[0].dtype if members else None for members in wanted))
        dtypes = definition.variants[variant].dtypes
        position = {one.name: at for at, one in enumerate(definition.outputs)}
        results = [
            Result(output=position[name], member=member, dtype=output.dtype, shape=output.shape)
            for name, members in shared.items()
            for member, output in enumerate(members)
        ]
        return {
            "variant": variant,
            "inputs": [self._input(*each) for each in zip(definition.inputs, given, dtypes, strict=False)],
            "outputs": [
                self._output(parameter, members, dtype, variant, names)
                for parameter, members, dtype in zip(
                    definition.outputs, wanted, dtypes[len(given) :], strict=True
                )
            ],
            "attrs": attrs,
            "results": results,
        }

    def _check_reach(self, given: Sequence[Given], outputs: Sequence[Output]) -> None:
        if any(len({tensor.dtype for tensor in one.tensors}) > 1 for one in given):
            raise NotImplementedError("the members of a list must have one dtype")
        if any(output.shape is None for output in outputs):
            raise NotImplementedError("the farm cannot run an output whose shape depends on the values")
        shapes = [
            *(tensor.shape for one in given for tensor in one.tensors),
            *(one.shape or () for one in outputs),
        ]
        if Reaching.EMPTY not in self._settings.takes and any(0 in shape for shape in shapes):
            raise NotImplementedError("empty tensors do not reach a kernel")

    def _names(self, given: Sequence[Given], attrs: Sequence[Any]) -> Mapping[str, Any]:
        """What the expressions of farm.toml may name."""
        if not self._settings.shapes and self._settings.when == "True":
            return {}
        names: dict[str, Any] = {
            one.name: value for one, value in zip(self._definition.attrs, attrs, strict=True)
        }
        for parameter, one in zip(self._definition.inputs, given, strict=True):
            shapes = [list(self._shape(tensor.shape) or ()) for tensor in one.tensors]
            traits = [
                TensorTraits(t.dtype, s, len(s), t.size) for t, s in zip(one.tensors, shapes, strict=True)
            ]
            names[parameter.name] = traits if parameter.is_list else next(iter(traits), None)
        return names

    def _evaluated(self, key: str, expression: str, names: Mapping[str, Any]) -> Any:
        place = f"{FILENAME}: ascendc.operators.{self._definition.name}.{key}"
        try:
            return evaluate(expression, names)
        except (ArithmeticError, LookupError):  # such as an axis that this call does not have
            raise NotImplementedError(f"{place} has no value for this call") from None
        except (AttributeError, NameError, TypeError, ValueError) as error:
            raise UsageError(f"{place}: {error}") from None

    def _shared_out(self, outputs: Sequence[Output], order: Sequence[str]) -> dict[str, Sequence[Output]]:
        """The operator's lists take equal shares of the tensors that its other outputs leave."""
        lists = {one.name for one in self._definition.outputs if one.is_list and one.name in order}
        share = (len(outputs) - len(order) + len(lists)) // len(lists) if lists else 1
        shared, rest = {}, list(outputs)
        for name in order:
            count = share if name in lists else 1
            shared[name], rest = rest[:count], rest[count:]
        if rest:
            raise NotImplementedError(f"it has fewer outputs than the {len(outputs)} of the reference")
        return dict(shared)

    def _variant(self, *dtypes: str | None) -> int:
        if dtypes not in self._variants:
            self._variants[dtypes] = self._best_variant(dtypes)
        return self._variants[dtypes]

    def _best_variant(self, dtypes: Sequence[str | None]) -> int:
        count, variants = len(self._definition.inputs), self._definition.variants

        def takes(at: int, wanted: str | None, theirs: str) -> bool:
            if self._widens and at >= _FACTORS and wanted in NARROW_FLOATS and theirs == "float32":
                return True
            return wanted in (None, theirs) or (at >= count and (wanted, theirs) == ("int64", "int32"))

        fitting = [
            number
            for number, variant in enumerate(variants)
            if all(map(takes, range(len(dtypes)), dtypes, variant.dtypes))
            and has_known_formats(self._definition, variant)
        ]
        if not fitting:
            inputs, outputs = (", ".join(filter(None, side)) for side in (dtypes[:count], dtypes[count:]))
            raise NotImplementedError(f"its OpDef has no variant that takes {inputs} and gives {outputs}")

        def likeness(number: int) -> tuple[int, int]:
            theirs, formats = variants[number]
            return sum(map(str.__eq__, theirs, map(str, dtypes))), _preference(formats)

        return max(fitting, key=likeness)

    def _shape(self, shape: Sequence[int] | None) -> Sequence[int] | None:
        return (1,) if shape == () and Reaching.SCALARS not in self._settings.takes else shape

    def _input(self, parameter: Parameter, given: Given, dtype: str) -> Operand:
        if given.numbers is not None:
            _check_held(given.numbers, dtype, parameter.name)
            return {"tensors": [(dtype, (len(given.numbers),))], "values": given.numbers}
        if not given.tensors and not (parameter.optional or parameter.is_list):
            raise NotImplementedError(f"it needs its input {parameter.name}")
        operand: Operand = {
            "tensors": [(dtype, self._shape(one.shape)) for one in given.tensors],
            "source": given.source,
        }
        if given.is_transposed:
            operand["is_transposed"] = True
        return operand

    def _output(
        self,
        parameter: Parameter,
        members: Sequence[Output],
        dtype: str,
        variant: int,
        names: Mapping[str, Any],
    ) -> Operand:
        tensors: list[Described] = [(dtype, self._shape(one.shape)) for one in members]
        if expression := self._settings.shapes.get(parameter.name):
            shape = self._evaluated(f"shapes.{parameter.name}", expression, names)
            if not isinstance(shape, list | tuple) or not all(isinstance(n, int) and n >= 0 for n in shape):
                raise UsageError(
                    f"{FILENAME}: the shape of {parameter.name} must be a list of sizes, not {shape!r}"
                )
            tensors = [(dtype, shape)] * max(1, len(members))
        elif (
            not members
            and not parameter.is_list
            and (self._definition.infers_shapes or not parameter.optional)
        ):
            tensors = [(dtype, None)]
        operand: Operand = {"tensors": tensors}
        if parameter.name in self._settings.values:
            operand["values"] = [self._settings.values[parameter.name]]
        elif initial := parameter.initial_values:
            operand["values"] = [initial[min(variant, len(initial) - 1)]]
        return operand


def _check_held(numbers: Sequence[float], dtype: str, name: str) -> None:
    """The reference has the numbers themselves, and allows for no more than their rounding to float32."""
    if dtype in NUMPY:
        with np.errstate(all="ignore"):
            exact = np.array(numbers, np.float32 if is_float(dtype) else np.float64)
            if np.array_equal(exact.astype(NUMPY[dtype]).astype(exact.dtype), exact, equal_nan=True):
                return
    raise NotImplementedError(f"its input {name}, in {dtype}, cannot hold this number")
