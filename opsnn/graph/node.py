"""One call in a graph."""

from dataclasses import dataclass, field
from typing import Any

CONVOLUTIONS = ("conv1d", "conv2d", "conv3d")


@dataclass(eq=False)
class Node:
    name: str
    op: str
    inputs: list[Any]  # each the name of a value, a list of names, or None
    outputs: list[str]
    attrs: dict[str, Any]
    position: int = 0
    members: list[str] = field(default_factory=list)  # the nodes of the given graph that it stands for
    keeps_view: bool = False  # or else its results are written out densely, as a lone operator's are

    @property
    def reads(self) -> list[str]:
        return [name for item in self.inputs if item for name in ([item] if isinstance(item, str) else item)]

    def input(self, position: int) -> Any:
        return self.inputs[position] if position < len(self.inputs) else None

    def other_than(self, name: str) -> str:
        """The other operand of a binary operator."""
        return str(self.input(self.inputs[0] == name))
