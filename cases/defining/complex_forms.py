"""How an operator extends to complex numbers. Its rules for shapes are those of the real call."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from cases.defining.signature import Signature
from cases.dtypes import COMPLEX, COMPLEX_OF, is_float, part_dtype
from cases.errors import NotCoveredError
from cases.shapes import Output
from cases.tensor import Inputs, Tensor, mapped, tensors_of

# Inputs that say where the numbers go, and are no numbers themselves.
SELECTORS = ("index", "indices", "mask", "condition", "counts")


@dataclass(frozen=True)
class ComplexForm:
    """Without a formula, the real reference gives each part from the same part of the inputs."""

    formula: Callable[..., Any] | None = None  # over `Complex` arrays; returns one of those, or an `Approx`
    multiplies: bool = True  # so a library may let an infinite part reach the other one, as Inf * 0
    gives_real: bool = False
    only: Mapping[str, Sequence[Any]] = field(default_factory=dict)  # the values that an attribute may have


MOVED = ComplexForm(multiplies=False)
LINEAR = ComplexForm()


def has_complex(inputs: Inputs) -> bool:
    for item in inputs:  # Every case passes here, and a generator would take thrice as long.
        if item and (has_complex(item) if isinstance(item, tuple) else item.dtype in COMPLEX):
            return True
    return False


def real_parts(inputs: Inputs) -> Inputs:
    return mapped(inputs, lambda tensor: replace(tensor, dtype=part_dtype(tensor.dtype)))


def _operands(signature: Signature, inputs: Inputs) -> Iterator[Tensor]:
    for parameter, item in zip(signature.inputs, inputs, strict=False):
        yield from () if parameter.name in SELECTORS else tensors_of((item,))


def complex_outputs(
    form: ComplexForm,
    signature: Signature,
    inputs: Inputs,
    attrs: dict[str, Any],
    real_outputs: Sequence[Output],
    *,
    promotes: bool,
) -> list[Output]:
    dtypes = {tensor.dtype for tensor in _operands(signature, inputs)}
    if not promotes and len(dtypes) > 1:
        raise NotCoveredError(f"the farm has no reference for {signature.name} of complex and other dtypes")
    for name, allowed in form.only.items():
        if (value := (signature.defaults | attrs)[name]) not in allowed:
            raise NotCoveredError(f"{signature.name} of complex numbers with {name}={value!r}")
    if any(is_float(output.dtype) and output.dtype not in COMPLEX_OF for output in real_outputs):
        raise NotCoveredError("dtype complex32")
    if form.gives_real:
        return list(real_outputs)
    return [Output(COMPLEX_OF[output.dtype], output.shape) for output in real_outputs]
