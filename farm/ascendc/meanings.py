"""Which of our operators an Ascend C operator computes, and which of its arguments are which."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import cases
from ascendc.project.definition import SOCS, AttributeKind, Definition
from ascendc.project.names import plain
from cases import Spec, Tensor
from cases.errors import NotCoveredError
from cases.opsnn_files.binding import Api, known_apis
from cases.opsnn_files.entry import Entry
from cases.opsnn_files.language import MappedCall
from farm.ascendc.convolutions import convolution_attrs
from farm.ascendc.products import product_inputs, products_named
from farm.project.ascendc import OperatorSettings

_SUFFIX = re.compile(r"(?:_?Custom|_?V\d+|Template|(?<=[a-z\d])(?<!Conv\d)D)+(?=$|Grad$)")
_GRADIENT_NAMES = "gradoutput gradout grad grads gradient gradients dy dout grady ygrad backprops"
_DATA_NAMES = ("x", "self", "input", "features")
# Each line holds names for one thing. Inputs that these do not name are matched in order.
_INPUT_NAMES = (
    _GRADIENT_NAMES,
    "weight gamma",
    "bias beta",
    "target label labels",
    "mask",
    "mean",
    "rstd",
    "index indices",
)
_ATTRIBUTE_NAMES = (
    "eps epsilon",
    "dim dims axis axes",
    "keepdim keepdims",
    "normalizedshape beginnormaxis",
    "numgroups numgroup groups",
    "negativeslope slope",
    "lambd lambda",
    "dtype dsttype dstdtype outputdtype",
    "groupsize antiquantgroupsize",
)
# In a probe, each input holds this number plus its position, and each float attribute a half more.
_MARK = 1000


@dataclass(frozen=True)
class Meaning:
    """Keys are the operator's own names, and values ours."""

    spec: Spec
    inputs: Mapping[str, str]  # one of our inputs, or an attribute whose value the tensor holds
    attrs: Mapping[str, str]
    outputs: Sequence[str]  # in the order of ours
    fixed: Mapping[str, Any] = field(default_factory=dict)  # our attributes that it has only one value of


def short_name(operator: str) -> str:
    """SoftmaxCustom and SoftmaxV2 are softmax."""
    return plain(_SUFFIX.sub("", operator))


def _specs_named(*names: str) -> list[Spec]:
    by_name = {plain(name): spec for name, spec in cases.specs().items()}
    spellings = (
        one
        for name in names
        for one in (name, re.sub("grad$", "backward", name), name.removeprefix("reduce"))
    )
    return [by_name[name] for name in dict.fromkeys(spellings) if name in by_name]


@cache
def _apis() -> dict[str, Api]:
    return {plain(name): api for name, api in known_apis().items()}


def _candidates(operator: str, settings: OperatorSettings) -> list[Spec | Api]:
    """A user's own reference comes first. Then CANN's operator of exactly this name: its Gelu is by tanh."""
    if settings.op:
        return [cases.specs()[settings.op]]
    exact, short = plain(operator), short_name(operator)
    specs = _specs_named(exact, short)
    users = [spec for spec in specs if spec.name not in cases.own_specs()]
    if products := products_named(short):
        return [*users, *(cases.specs()[name] for name in products)]
    found = [*users, _apis().get(exact), *specs, _apis().get(short), _apis().get(f"aclnn{short}")]
    return [one for one in found if one is not None]


def possible_ops(operator: str, settings: OperatorSettings) -> list[str | None]:
    """What can be told without compiling the operator, the likeliest first. None stands for any."""

    def op_of(api: Api) -> str | None:
        arguments = [_marked(at) for at, name in enumerate(api.positional) if name in api.required]
        call = _mapped(api, arguments, {})
        return call.op if call else None

    return [op_of(one) if isinstance(one, Api) else one.name for one in _candidates(operator, settings)]


def meanings(definition: Definition, settings: OperatorSettings) -> Iterator[Meaning]:
    """The likeliest first, each with what `farm.toml` says laid over it."""
    for candidate in _candidates(definition.name, settings):
        found = (
            _as_in_cann(definition, candidate)
            if isinstance(candidate, Api)
            else _by_names(definition, candidate, settings)
        )
        if found:
            inputs, attrs = (
                {k: v for k, v in one.items() if k not in settings.values}
                for one in (_with_gradient_placed(found.inputs), found.attrs)
            )
            attrs = {theirs: ours for theirs, ours in attrs.items() if ours not in settings.attrs.values()}
            yield Meaning(
                found.spec,
                inputs | settings.inputs,
                attrs | settings.attrs,
                settings.outputs or found.outputs,
                {**found.fixed, **settings.fixed},
            )


def _same(name: str, among: Sequence[str], synonyms: Sequence[str]) -> str | None:
    words = next((line.split() for line in synonyms if plain(name) in line.split()), [])
    return next((one for word in (plain(name), *words) for one in among if plain(one) == word), None)


def _with_gradient_placed(inputs: Mapping[str, str]) -> Mapping[str, str]:
    """Backward operators differ in where they take the gradient, so their names overrule the order."""
    gradients = _GRADIENT_NAMES.split()
    holder = next((theirs for theirs, ours in inputs.items() if plain(ours) in gradients), None)
    if holder is None or plain(holder) in gradients:
        return inputs
    others = [name for name in inputs if name != holder]
    likelier = [name for name in others if plain(name) in gradients]
    if not likelier and plain(holder) in _DATA_NAMES:
        likelier = others
    if len(likelier) != 1:
        return inputs
    return {**inputs, holder: inputs[likelier[0]], likelier[0]: inputs[holder]}


def _matched_attrs(definition: Definition, spec: Spec) -> dict[str, str]:
    pairs = ((one.name, _same(one.name, list(spec.attrs), _ATTRIBUTE_NAMES)) for one in definition.attrs)
    return {theirs: ours for theirs, ours in pairs if ours} | convolution_attrs(definition, spec.name)


def _by_names(definition: Definition, spec: Spec, settings: OperatorSettings) -> Meaning | None:
    inputs, attrs = dict(settings.inputs), _matched_attrs(definition, spec)
    outputs = [one.name for one in definition.outputs]
    if spec.name in products_named(short_name(definition.name)) and spec.name in cases.own_specs():
        by_role = product_inputs(definition, spec)
        return Meaning(spec, by_role, attrs, outputs) if by_role else None
    telling = [
        one.name for one in spec.inputs if any(plain(one.name) in line.split() for line in _INPUT_NAMES)
    ]
    names = [one.name for one in definition.inputs if one.name not in settings.values]
    for name in names:
        ours = _same(name, telling, _INPUT_NAMES)
        if ours is None and name != names[0] and name not in [one.name for one in spec.inputs]:
            ours = _same(name, list(spec.attrs), _ATTRIBUTE_NAMES)
        if ours and name not in inputs and ours not in (*inputs.values(), *attrs.values()):
            inputs[name] = ours
    free = [one.name for one in spec.inputs if one.name not in inputs.values()]
    inputs |= zip([name for name in names if name not in inputs], free, strict=False)
    return Meaning(spec, inputs, attrs, outputs)


def _marked(position: int) -> Tensor:
    return Tensor("float32", (1,), constant=_MARK + position)


def _mapped(api: Api, arguments: list[Any], attributes: dict[str, Any]) -> MappedCall | None:
    with suppress(NotCoveredError, ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
        call = api.call(Entry("probe", "", arguments, attributes, is_kernel=True, chip=SOCS[0]))
        return call if call.op in cases.specs() else None
    return None


def _probed(definition: Definition, api: Api, marks: list[Any]) -> tuple[MappedCall, dict[str, Any]] | None:
    """Our call for these arguments, and the attributes that were given: marked ones, or else the defaults."""
    known = [one for one in definition.attrs if plain(one.name) in api.by_plain_name]
    attributes = {one.name: one.default for one in known if one.default is not None}
    required = [None if one.optional else mark for one, mark in zip(definition.inputs, marks, strict=True)]
    for arguments in (marks, required):
        call = _mapped(api, arguments, attributes)
        for at, one in enumerate(known):
            marked = attributes | {one.name: _MARK + at + 0.5}
            if one.kind is AttributeKind.FLOAT and (again := _mapped(api, arguments, marked)):
                call, attributes = again, marked
        if call:
            return call, attributes
    return None


def _as_in_cann(definition: Definition, api: Api) -> Meaning | None:
    """The readers of case files map CANN's calls to ours. Marked arguments show where each one goes."""
    marks = [(_marked(at),) if one.is_list else _marked(at) for at, one in enumerate(definition.inputs)]
    if not (probed := _probed(definition, api, marks)):
        return None
    call, attributes = probed
    if None in (call.order or ()):  # the kernel has an output that our operator could not check
        return None
    spec = cases.specs()[call.op]
    places = [*zip([one.name for one in spec.inputs], call.inputs, strict=False), *call.attrs.items()]
    inputs = {
        one.name: ours
        for at, one in enumerate(definition.inputs)
        for ours, given in places
        if given is marks[at] or given in (_MARK + at, [_MARK + at])
    }
    attrs = _matched_attrs(definition, spec) | {
        theirs: ours
        for theirs, mark in attributes.items()
        for ours, given in call.attrs.items()
        if isinstance(mark, float) and mark > _MARK and given == mark
    }
    outputs = [one.name for one in definition.outputs]
    ordered = [name for _, name in sorted(zip(call.order or range(len(outputs)), outputs, strict=False))]
    passed = {*inputs.values(), *attrs.values()}
    if "reduction" in api.by_plain_name:  # its default says nothing about an operator that lacks it
        passed.add("reduction")
    return Meaning(spec, inputs, attrs, ordered, {k: v for k, v in call.attrs.items() if k not in passed})
