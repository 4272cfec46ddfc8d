"""The decorators that define an operator. `cases.catalogue` finds what they register."""

from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from typing import Any, TypeVar

from cases.defining.draw import Call, Draw
from cases.defining.spec import Spec
from cases.errors import SuiteError
from cases.shapes import Output, promoted
from cases.tensor import Number, Shape, Tensor

Reference = TypeVar("Reference", bound=Callable[..., Any])
Range = tuple[Number, Number]

REGISTERED: dict[str, Spec] = {}
# A run with specs of its own has a copy of that table, in which they are registered.
IN_USE = ContextVar("specs", default=REGISTERED)
GRAPH_FAMILY = "graph"


def register(spec: Spec) -> None:
    """A run's own spec stands in for the farm's of that name, which a later release may have added."""
    table = IN_USE.get()
    if taken := table.get(spec.name):
        is_ours = table is not REGISTERED and taken is REGISTERED.get(spec.name) and not taken.graph
        if not is_ours:
            raise SuiteError(f"the operator {spec.name!r} is already defined: choose another name")
    table[spec.name] = spec


def operator(
    family: str,
    *,
    outputs: Callable[..., Output | Sequence[Output]],
    draw: Callable[[Draw], Call],
    name: str = "",
    **options: Any,
) -> Callable[[Reference], Reference]:
    """Make the decorated function an operator's reference. `options` are further fields of `Spec`."""

    def decorate(reference: Reference) -> Reference:
        register(Spec(name or reference.__name__.rstrip("_"), family, reference, outputs, draw, **options))
        return reference

    return decorate


def elementwise(
    family: str,
    *,
    outputs: Callable[..., Output | Sequence[Output]] = promoted,
    usual: Mapping[str, Range] | None = None,
    within: Mapping[str, Range] | None = None,
    broadcasts: bool = True,
    promotes: bool = True,
    **options: Any,
) -> Callable[[Reference], Reference]:
    """An operator that works element by element. `usual` and `within` give ranges by input name."""

    def tensor(d: Draw, name: str, shape: Shape, dtype: str) -> Tensor:
        return d.tensor(shape, dtype, usual=(usual or {}).get(name), within=(within or {}).get(name))

    def draw(d: Draw) -> Call:
        parameters, shape = d.spec.inputs, d.shape()
        if len(parameters) == 1 and parameters[0].required:
            return d.call(tensor(d, parameters[0].name, shape, d.dtype))
        shapes = d.broadcasting(shape, len(parameters)) if broadcasts else [shape] * len(parameters)
        dtypes = [d.dtype, *[d.partner_dtype() if promotes else d.dtype for _ in parameters[1:]]]
        inputs = [tensor(d, p.name, s, t) for p, s, t in zip(parameters, shapes, dtypes, strict=True)]
        return d.call(*[x if p.required else d.optional(x) for p, x in zip(parameters, inputs, strict=True)])

    return operator(family, outputs=outputs, pointwise=True, promotes=promotes, **{"draw": draw, **options})
