"""A small graph as a spec. It is generated, judged, timed and shrunk as an operator is."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from cases.defining.draw import Call, Draw
from cases.defining.graph_references import carry_bounds, infer_types, with_one_rounding
from cases.defining.nodes import Names, Node, graph_json
from cases.defining.registry import GRAPH_FAMILY, operator
from cases.dtypes import CHIP_FLOATS
from cases.references.approx import Approx
from cases.shapes import Output
from cases.tensor import Inputs, Tensor

RESULT = "result"  # in a step: what the step before it gave
Step = tuple[str, list[Names], dict[str, Any]]  # an operator, its inputs and its attributes


@dataclass(frozen=True)
class Pattern:
    """`steps` is given the names of its inputs, and its attributes. Step i gives `str(i)`."""

    steps: Callable[..., list[Step]]
    names: Sequence[str]
    constants: Sequence[str]
    folded: Sequence[str]  # constants that a pass may combine, and then round again

    def nodes(self, attrs: Mapping[str, Any]) -> list[Node]:
        own = {name: value for name, value in attrs.items() if name != "fused"}
        return [
            Node(
                f"{op} {at}", op, [str(at - 1) if one == RESULT else one for one in inputs], [str(at)], given
            )
            for at, (op, inputs, given) in enumerate(self.steps(*self.names, **own))
        ]

    def types(self, inputs: Sequence[Any], nodes: Sequence[Node]) -> dict[str, Tensor]:
        return infer_types(nodes, dict(zip(self.names, inputs, strict=True)))

    def output(self, *inputs: Tensor, **attrs: Any) -> Output:
        result = self.types(inputs, nodes := self.nodes(attrs))[nodes[-1].outputs[0]]
        return Output(result.dtype, result.shape)

    def reference(self, *inputs: Approx, **attrs: Any) -> Approx:
        nodes, values = self.nodes(attrs), dict(zip(self.names, inputs, strict=True))
        types = self.types([Tensor(x.dtype, x.shape) for x in inputs], nodes)
        values |= {name: with_one_rounding(values[name]) for name in self.folded}
        return carry_bounds(nodes, types, values)[nodes[-1].outputs[0]]

    def to_json(self, inputs: Inputs, attrs: Mapping[str, Any]) -> dict[str, Any]:
        """The constants are the last of the inputs."""
        nodes, fed = self.nodes(attrs), [name for name in self.names if name not in self.constants]
        return graph_json(nodes, self.types(inputs, nodes), fed, list(self.constants), nodes[-1].outputs)


def pattern(
    draw: Callable[[Draw], Call], constants: str = "", folded: str = "", **options: Any
) -> Callable[[Callable[..., list[Step]]], None]:
    """Make a spec of a function that lists a graph's steps. It gains the attribute `fused`."""

    def register(steps: Callable[..., list[Step]]) -> None:
        parameters = list(inspect.signature(steps).parameters.values())
        names = [one.name for one in parameters if one.kind is not one.KEYWORD_ONLY]
        graph = Pattern(steps, names, constants.split(), folded.split())
        switch = inspect.Parameter("fused", inspect.Parameter.KEYWORD_ONLY, default=True, annotation=bool)
        reference: Any = functools.wraps(steps)(functools.partial(graph.reference))
        reference.__signature__ = inspect.Signature([*parameters, switch])
        options.setdefault("dtypes", CHIP_FLOATS)
        operator(GRAPH_FAMILY, outputs=graph.output, draw=draw, graph=graph, **options)(reference)

    return register
