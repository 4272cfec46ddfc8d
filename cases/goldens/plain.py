"""`@golden`: an operator whose reference is a plain numpy or PyTorch function."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property, partial
from importlib.util import find_spec
from typing import Any, overload

from cases.catalogue import specs
from cases.defining.draw import Call, Draw
from cases.defining.registry import REGISTERED, Reference, register
from cases.defining.signature import Parameter
from cases.defining.spec import Spec
from cases.dtypes import FLOATS, Array, dtype_named, floating, is_float, promote
from cases.errors import SuiteError, unknown
from cases.goldens.calling import (
    Arguments,
    dtype_of,
    has_floats,
    map_arrays,
    outputs_of,
    to_torch,
    uses_torch,
)
from cases.goldens.time_limit import time_limit
from cases.shapes import Output, promoted
from cases.tensor import Input, Tensor, tensors_of

FAMILY = "golden"
_REQUIRED = inspect.Parameter.empty


@dataclass(frozen=True, eq=False)
class Golden(Spec):
    """Its reference takes plain arrays. `outputs` only estimates: the function's result decides."""

    like: Spec | None = field(default=None, kw_only=True)

    @cached_property
    def _named(self) -> list[inspect.Parameter]:
        every = inspect.signature(self.reference).parameters.values()
        return [one for one in every if one.kind not in (one.VAR_KEYWORD, one.VAR_POSITIONAL)]

    def _is_attribute(self, parameter: inspect.Parameter) -> bool:
        return (
            parameter.kind is parameter.KEYWORD_ONLY
            or parameter.name in (*self.choices, *(self.like.attrs if self.like else ()))
            or not (parameter.default is None or parameter.default is _REQUIRED)
        )

    @cached_property
    def inputs(self) -> list[Parameter]:
        own = [one for one in self._named if not self._is_attribute(one)]
        theirs = self.like.inputs if self.like else []
        kinds = [list[Any] if one.is_list else Any for one in theirs] + [Any] * len(own)
        return [Parameter(one.name, kind, one.default) for one, kind in zip(own, kinds, strict=False)]

    @cached_property
    def attrs(self) -> dict[str, Parameter]:
        theirs = self.like.attrs if self.like else {}
        return {
            one.name: Parameter(
                one.name, theirs[one.name].annotation if one.name in theirs else Any, one.default
            )
            for one in self._named
            if self._is_attribute(one)
        }

    @cached_property
    def _input_names(self) -> list[str]:
        return [one.name for one in self.inputs]

    @cached_property
    def _positional(self) -> list[str]:
        return [one.name for one in self._named if one.kind is not one.KEYWORD_ONLY]

    @cached_property
    def _prefers_torch(self) -> bool:
        return uses_torch(self.reference)

    def _call(self, arguments: Arguments, attrs: Mapping[str, Any], *, torch: bool) -> list[Array]:
        given = self.padded(map_arrays(arguments, to_torch) if torch else arguments)
        values = {**self.defaults, **attrs, **dict(zip(self._input_names, given, strict=True))}
        positional = [values.pop(name) for name in self._positional]
        with time_limit(self.reference, arguments):
            results = outputs_of(self.reference(*positional, **values))
        if not results:
            raise TypeError("it returned nothing")
        return results

    def call(self, arguments: Arguments, attrs: Mapping[str, Any]) -> list[Array]:
        """With the kind of array that the function's code suggests, or else with the other kind."""
        try:
            return self._call(arguments, attrs, torch=self._prefers_torch)
        except (TypeError, AttributeError) as error:
            if not find_spec("torch"):
                raise
            try:
                return self._call(arguments, attrs, torch=not self._prefers_torch)
            except (TypeError, AttributeError):
                raise error from None

    def output_dtypes(
        self, results: Sequence[Array], tensors: Sequence[Tensor], estimated: Sequence[Output]
    ) -> list[str]:
        """The function ran on widened floats, so a wide result stands for the dtype that the call gives."""
        dtypes = []
        for position, result in enumerate(results):
            own = dtype_of(result)
            usual = estimated[position if len(estimated) == len(results) else 0].dtype if estimated else ""
            if not has_floats(result):
                dtypes.append(usual if own in ("int64", "uint64") and "int" in usual else own)
            elif result.itemsize < 4 and any(is_float(tensor.dtype) for tensor in tensors):
                dtypes.append(own)
            else:
                dtypes.append(usual if is_float(usual) else floating(promote(tensors)))
        return dtypes


def _draw(d: Draw) -> Call:
    spec = d.spec
    assert isinstance(spec, Golden)
    if spec.like is None:
        shape = d.shape()
        tensors = [d.tensor(shape) for _ in spec.inputs]
        return d.call(
            *[x if one.required else d.optional(x) for one, x in zip(spec.inputs, tensors, strict=True)]
        )
    theirs = copy(d)
    theirs.spec = spec.like
    inputs, drawn = spec.like.draw(theirs)
    # The function's defaults may differ from the other operator's, so all are named here.
    attrs = {name: value for name, value in (spec.like.defaults | drawn).items() if name in spec.attrs}
    return d.call(*inputs[: len(spec.inputs)], **{k: v for k, v in attrs.items() if k not in spec.choices})


def _estimated_outputs(like: Spec | None, /, *inputs: Input, **attrs: Any) -> Output | Sequence[Output]:
    """Also refuses the calls that are not legal, so that shrinking stays among those that are drawn."""
    if like is None:
        return promoted(*tensors_of(inputs))
    if not all(name in attrs or name in like.defaults for name in like.attrs) or any(
        one.required for one in like.inputs[len(inputs) :]
    ):
        return Output(promote(tensors_of(inputs)), None)
    shared = {name: value for name, value in attrs.items() if name in like.attrs}
    return like.check(inputs[: len(like.inputs)], shared)


def _check(spec: Golden) -> None:
    theirs = spec.like.attrs if spec.like else {}
    if not spec.inputs:
        raise SuiteError(f"{spec.name} has no tensor input: name each one as a parameter")
    if spec.like and (others := sorted(set(spec.dtypes) - set(spec.like.dtypes))):
        raise SuiteError(f"calls of {spec.like.name} are not drawn in {others[0]}: choose another `like`")
    for name in spec.choices:
        if name not in spec.attrs:
            raise SuiteError(unknown(f"attribute of {spec.name}", name, spec.attrs))
    for name, attr in spec.attrs.items():
        if attr.required and name not in theirs and name not in spec.choices:
            raise SuiteError(f"{spec.name} needs values for {name}: give it a default, or `choices`")
    if spec.like and (extra := [one for one in spec.inputs[len(spec.like.inputs) :] if one.required]):
        names = ", ".join([*(one.name for one in spec.like.inputs), *theirs])
        raise SuiteError(
            f"{spec.name} needs {extra[0].name}, but calls of {spec.like.name} have only {names}"
        )


def golden_spec(
    function: Callable[..., Any],
    name: str,
    like: str | None = None,
    dtypes: Sequence[str] | None = None,
    **options: Any,
) -> Golden:
    known = {name: spec for name, spec in specs().items() if not spec.graph}
    if like is not None and like not in known:
        raise SuiteError(unknown("operator for `like`", like, known))
    other = known[like] if like else REGISTERED.get(name)
    shared: dict[str, Any] = {"outputs": partial(_estimated_outputs, other), "draw": _draw, "dtypes": FLOATS}
    if other:
        # A formula that is written for floats seldom says what integers give.
        floats = tuple(filter(is_float, other.dtypes))
        shared |= {"dtypes": floats or other.dtypes, "data": other.data, "without": other.without}
        shared["promotes"] = other.promotes
    if dtypes is not None:
        shared["dtypes"] = tuple(map(dtype_named, [dtypes] if isinstance(dtypes, str) else dtypes))
    family = REGISTERED[name].family if name in REGISTERED else FAMILY
    spec = Golden(name, family, function, like=other, **(shared | options))
    _check(spec)
    return spec


@overload
def golden(function: Reference, /) -> Reference: ...
@overload
def golden(
    *, like: str | None = None, name: str = "", **options: Any
) -> Callable[[Reference], Reference]: ...
def golden(function: Any = None, /, *, like: str | None = None, name: str = "", **options: Any) -> Any:
    """Make a plain numpy or PyTorch function an operator's reference.

    Its calls are drawn as those of the operator `like` are. Without that, all its inputs have one shape.
    `options` are further fields of `Spec`, such as `dtypes` and `choices`.
    """

    def decorate(function: Reference) -> Reference:
        own_name = (name or function.__name__.rstrip("_")).lower()
        register(golden_spec(function, own_name, like, **options))
        return function

    if isinstance(function, str):
        raise SuiteError(f"write @golden(like={function!r})")
    return decorate if function is None else decorate(function)
