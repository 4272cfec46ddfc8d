"""What a library's conventions change in a call: whether it is taken, and the dtypes that come back."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import Any

from cases.cells.layouts import layout_class
from cases.conventions import AS_INPUT, Conventions, Feature, InputDtypes
from cases.defining.complex_forms import has_complex
from cases.defining.spec import Spec
from cases.dtypes import is_float, kind_of
from cases.errors import NotCoveredError
from cases.shapes import Output
from cases.tensor import Input, Inputs, Tensor, mapped, tensors_of

_MASKS = ("condition", "mask")


def _operands(spec: Spec, inputs: Inputs) -> list[Tensor]:
    """The tensors that hold data, as against indices, masks, and the scales of quantised data."""
    data = spec.data_tensor(inputs)
    is_real = data is not None and is_float(data.dtype)
    return [
        tensor
        for at, (parameter, item) in enumerate(zip(spec.inputs, inputs, strict=False))
        for tensor in tensors_of((item,))
        if at == spec.data
        or (is_real and is_float(tensor.dtype))
        or (spec.pointwise and parameter.name not in _MASKS)
    ]


def _is_nonfinite(tensor: Tensor) -> bool:
    stated = (*(tensor.values or ()), *tensor.include, tensor.constant or 0)
    return tensor.fill == "special" or not all(map(math.isfinite, stated))


def _has(feature: str, spec: Spec, inputs: Inputs) -> bool:
    tensors = tensors_of(inputs)
    match feature:
        case Feature.MIXED_DTYPES:
            return len({tensor.dtype for tensor in _operands(spec, inputs)}) > 1
        case Feature.MIXED_KINDS:
            return len({kind_of(tensor.dtype) for tensor in _operands(spec, inputs)}) > 1
        case Feature.BROADCASTING:
            return spec.pointwise and len({tensor.shape for tensor in tensors}) > 1
        case Feature.VIEWS:
            return any(layout_class(tensor) != "dense" for tensor in tensors)
        case Feature.EMPTY:
            return any(not tensor.size for tensor in tensors)
        case Feature.SCALARS:
            return any(not tensor.shape for tensor in tensors)
        case Feature.NONFINITE:
            return any(map(_is_nonfinite, tensors))
    return False


def _matches(signature: InputDtypes, inputs: Inputs) -> bool:
    return all(
        {tensor.dtype for tensor in tensors_of((item,))} == ({dtype} if dtype else set())
        for dtype, item in zip_longest(signature, inputs)
    )


def _declined(conventions: Conventions, spec: Spec, inputs: Inputs, attrs: dict[str, Any]) -> str | None:
    """What the call has that the library does not take."""
    dtypes = {tensor.dtype for tensor in _operands(spec, inputs)}
    for word in conventions.without:
        if word in dtypes or _has(word, spec, inputs):
            return word
    data = spec.data_tensor(inputs)
    if conventions.ranks and data and not conventions.ranks[0] <= data.ndim <= conventions.ranks[1]:
        return "this rank"
    if conventions.signatures is not None and not any(_matches(s, inputs) for s in conventions.signatures):
        return "this combination of inputs and dtypes"
    for name, allowed in conventions.attrs.items():
        if attrs.get(name, spec.defaults.get(name)) not in allowed:
            return f"this value of {name}"
    return None


def as_promoted(conventions: Conventions, inputs: Inputs) -> Inputs:
    """Inputs to which PyTorch's rules of promotion give the dtype that the library's rules give these."""
    if not conventions.promotes_scalars:
        return inputs
    return mapped(inputs, lambda tensor: tensor if tensor.shape else Tensor(tensor.dtype, (1,)))


def declared_outputs(
    conventions: Conventions, spec: Spec, inputs: Inputs, attrs: dict[str, Any]
) -> Sequence[Output]:
    """As `Spec.check`, for this library. A declared dtype holds only for an output of its own kind."""
    outputs = spec.check(inputs, attrs)
    if declined := _declined(conventions, spec, inputs, attrs):
        raise NotCoveredError(f"the library declares that {spec.name} does not take {declined}")
    if has_complex(inputs):
        return outputs
    dtypes = [output.dtype for output in outputs]
    if spec.pointwise and conventions.promotes_scalars:
        dtypes = [output.dtype for output in spec.infer(as_promoted(conventions, inputs), attrs)]
    if data := spec.data_tensor(inputs):
        for at, name in enumerate(conventions.returns.get(data.dtype, ())[: len(dtypes)]):
            declared = data.dtype if name == AS_INPUT else name
            if kind_of(declared) == kind_of(dtypes[at]):
                dtypes[at] = declared
    return [Output(dtype, output.shape) for dtype, output in zip(dtypes, outputs, strict=True)]


def _retyped(item: Input, dtype: str | None) -> Input:
    if dtype is None:
        return None
    return mapped((item,), lambda x: replace(x, dtype=dtype) if kind_of(x.dtype) == kind_of(dtype) else x)[0]


def fitted(
    conventions: Conventions,
    spec: Spec,
    inputs: Inputs,
    attrs: dict[str, Any],
    choice: Callable[[Sequence[InputDtypes]], InputDtypes],
) -> tuple[Inputs, dict[str, Any]]:
    """A drawn call, changed where drawing again would seldom or never give one that the library takes."""
    fixed = {
        name: allowed[0]
        for name, allowed in conventions.attrs.items()
        if len(allowed) == 1 and attrs.get(name, spec.defaults.get(name)) != allowed[0]
    }
    data = spec.data_tensor(inputs)
    signatures = [s for s in conventions.signatures or () if data and data.dtype in s[spec.data :][:1]]
    if signatures:
        signature = (*choice(signatures), *[None] * len(inputs))
        inputs = tuple(map(_retyped, inputs, signature))
    return inputs, attrs | fixed
