"""Turns a case into a call of one Ascend C operator."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import product
from typing import Any

from ascendc.project.definition import Attribute, AttributeKind, Definition
from ascendc.project.names import plain
from ascendc.project.requests import OperatorCall
from cases import Case
from cases.conventions import InputDtypes
from cases.dtypes import NUMPY
from cases.shapes import broadcast
from cases.tensor import tensors_of
from farm.ascendc.attributes import converted
from farm.ascendc.convolutions import convolution_attrs, for_every_axis
from farm.ascendc.meanings import Meaning
from farm.ascendc.operands import NARROW_FLOATS, Given, Operands, has_known_formats
from farm.ascendc.products import ProductCalls, is_product
from farm.project.ascendc import OperatorSettings, Reaching

# An operator that lacks these attributes of ours works along the last axis.
_LAST_AXIS = ("dim", "normalized_shape")
# Defaults that say nothing about such an operator: a loss without `reduction` is as often element-wise.
_NOT_ASSUMED = (("dim", -1), ("reduction", "mean"))
# CANN's layer above these kernels turns [N, C, ...] into rows of classes.
_OVER_CLASSES = (
    "nll_loss",
    "nll_loss_forward",
    "nll_loss_backward",
    "cross_entropy",
    "cross_entropy_with_log_probs",
    "cross_entropy_backward",
)
# A quantiser with such an output is asymmetric, which changes its other outputs too.
_ZERO_POINTS = ("offset", "zeropoint", "zeropoints")


def _numbers(value: Any, name: str) -> list[float]:
    numbers = value if isinstance(value, list) else [value]
    if not numbers or not all(isinstance(number, int | float) for number in numbers):
        raise NotImplementedError(f"it needs numbers for its input {name}")
    return numbers


class OwnTerms:
    """For cases that list an operator's own inputs and attributes, as a TTK file with a golden does."""

    def __init__(self, definition: Definition, settings: OperatorSettings) -> None:
        self._definition, self._settings = definition, settings
        self._operands = Operands(definition, settings)

    def call(self, case: Case) -> OperatorCall:
        definition = self._definition
        if any(case.inputs[len(definition.inputs) :]):
            raise NotImplementedError(f"it has only {len(definition.inputs)} inputs")
        given = [Given(tensors_of(case.inputs[at : at + 1]), at) for at in range(len(definition.inputs))]
        named = {plain(name): value for name, value in (self._settings.values | case.attrs).items()}
        attrs = [
            converted(
                one.default if named.get(plain(one.name)) is None else named[plain(one.name)], "value", one, 0
            )
            for one in definition.attrs
        ]
        order = self._settings.outputs or [one.name for one in definition.outputs]
        if None in case.outputs:
            order = [name for name, listed in zip(order, case.outputs, strict=False) if listed]
        return self._operands.call(given, attrs, case.inferred[0], order)


class Binding:
    """For cases of one of our operators."""

    def __init__(self, definition: Definition, settings: OperatorSettings, meaning: Meaning) -> None:
        self.definition, self.spec = definition, meaning.spec
        self._settings, self._meaning = settings, meaning
        self._product = ProductCalls(definition, settings, self.spec) if is_product(self.spec) else None
        self._widens = bool(self._product and self._product.widens)
        self._operands = Operands(definition, settings, widens=self._widens)
        self._positions = {one.name: at for at, one in enumerate(self.spec.inputs)}
        passed = {*meaning.inputs.values(), *meaning.attrs.values()}
        lacking = [name for name in self.spec.attrs if name not in passed]
        known = {
            name: value for name, value in self.spec.defaults.items() if (name, value) not in _NOT_ASSUMED
        }
        known |= meaning.fixed
        # The only values that it implements of the attributes that it is not given.
        self.fixed = {name: known[name] for name in lacking if name in known}
        self._implied = [name for name in lacking if name not in known]
        self._absent = [at for name, at in self._positions.items() if name not in passed]

    @cached_property
    def problem(self) -> str | None:
        """Why no case of our operator can be put to it."""
        return next(self._problems(), None)

    def _problems(self) -> Iterator[str]:
        meaning, op = self._meaning, self.spec.name
        values = self._settings.values | (self._product.values if self._product else {})
        for one in self.definition.inputs:
            ours = meaning.inputs.get(one.name)
            if (
                ours is None
                and not (one.optional or (one.is_list and self._product))
                and one.name not in values
            ):
                yield f"{op} has nothing for its input {one.name}"
            is_list = ours in self._positions and self.spec.inputs[self._positions[ours]].is_list
            if ours in self._positions and is_list != one.is_list and not self._product:
                yield f"only one of its input {one.name} and {op}'s {ours} is a list"
        for attribute in self.definition.attrs:
            if attribute.default is None and attribute.name not in (*meaning.attrs, *values):
                yield f"{op} has nothing for its attribute {attribute.name}"
        lacking = [self.spec.inputs[at].name for at in self._absent if self.spec.inputs[at].required]
        for name in (*lacking, *(name for name in self._implied if name not in _LAST_AXIS)):
            yield f"it has nothing for {op}'s {name}"
        if not meaning.outputs:
            yield "it has no output"
        if not self.signatures:
            yield f"none of its dtypes and formats is one that {op} is tested in"

    @cached_property
    def signatures(self) -> list[InputDtypes]:
        """The dtypes that our operator's inputs may have together."""
        found: dict[InputDtypes, None] = {}
        for variant in self.definition.variants:
            choices: list[list[str | None]] = [[None] for _ in self.spec.inputs]
            for one, dtype in zip(self.definition.inputs, variant.dtypes, strict=False):
                if (at := self._positions.get(self._meaning.inputs.get(one.name, ""))) is not None:
                    choices[at] = [
                        *[dtype] * (dtype in NUMPY),
                        *[None] * (one.optional or bool(one.is_list and self._product)),
                    ]
                    if self._widens and dtype == "float32" and variant.dtypes[0] in NARROW_FLOATS:
                        choices[at].append(variant.dtypes[0])
            if has_known_formats(self.definition, variant):
                found |= dict.fromkeys(
                    one for one in product(*choices) if one[self.spec.data] in self.spec.dtypes
                )
        return list(found)

    def call(self, case: Case) -> OperatorCall:
        """NotImplementedError if the operator cannot be asked this."""
        inputs, attrs = self.spec.padded(case.inputs), self.spec.defaults | case.attrs
        data = self.spec.data_tensor(case.inputs)
        shape = data.shape if data else ()
        self._check_lacking(inputs, attrs, shape)
        is_spatial = case.op in _OVER_CLASSES and any(one.ndim > 2 for one in case.tensors)
        if is_spatial and Reaching.SPATIAL not in self._settings.takes:
            raise NotImplementedError("a loss over classes reaches a kernel only as [N, C]")
        given = [self._given(one.name, inputs, attrs) for one in self.definition.inputs]
        outputs, preset = case.inferred[0], self._settings.values
        if self._product:
            given, outputs, chosen = self._product.prepared(given, outputs)
            preset = {**chosen, **preset}
        if convolution_attrs(self.definition, self.spec.name):
            attrs, chosen = for_every_axis(self.spec.name, attrs)
            preset = {**chosen, **preset}
        values = [
            converted(attrs[ours], ours, one, max(1, len(shape)))
            if (ours := self._meaning.attrs.get(one.name))
            else preset.get(one.name, self._asks_for_output(one) or one.default)
            for one in self.definition.attrs
        ]
        call = self._operands.call(given, values, outputs, self._meaning.outputs)
        for result, output in zip(call["results"], case.inferred[0], strict=True):
            result["shape"] = output.shape
        for name in self._operands.unchecked:
            if plain(name) in _ZERO_POINTS:
                raise NotImplementedError(
                    f"it has the output {name}, so it is asymmetric, and {case.op} is not"
                )
        shapes = {tensor.shape for tensor in case.tensors}
        if self.spec.pointwise and len(shapes) > 1 and Reaching.BROADCASTING not in self._settings.takes:
            call["broadcast_to"] = broadcast(*shapes)
        return call

    @property
    def unchecked_outputs(self) -> list[str]:
        """Those that it has beyond our operator's, as far as the calls so far have shown."""
        return [one.name for one in self.definition.outputs if one.name in self._operands.unchecked]

    def _asks_for_output(self, attribute: Attribute) -> bool:
        """An operator may write an output only if a switch says so, and the farm checks that output."""
        switches = [verb + plain(name) for name in self._meaning.outputs for verb in ("output", "return")]
        return attribute.kind is AttributeKind.BOOL and plain(attribute.name) in (
            "additionaloutput",
            *switches,
        )

    def _check_lacking(self, inputs: Any, attrs: Mapping[str, Any], shape: tuple[int, ...]) -> None:
        for at in self._absent:
            if inputs[at] is not None:
                raise NotImplementedError(f"it has no input for {self.spec.inputs[at].name}")
        for name, value in self.fixed.items():
            if attrs[name] != value:
                raise NotImplementedError(f"it has no attribute for {name}, which is taken to be {value!r}")
        for name in self._implied:
            last = [-1, max(len(shape), 1) - 1] if name == "dim" else shape[-1:]
            if not any(attrs[name] in (one, [one]) for one in last):
                raise NotImplementedError(
                    f"it has no attribute for {name}, so it is given only the last axis"
                )

    def _given(self, name: str, inputs: Any, attrs: Mapping[str, Any]) -> Given:
        ours = self._meaning.inputs.get(name)
        if ours in self._positions:
            return Given(tensors_of((inputs[self._positions[ours]],)), self._positions[ours])
        value = attrs[ours] if ours else self._settings.values.get(name)
        return Given() if value is None else Given(numbers=_numbers(value, name))
