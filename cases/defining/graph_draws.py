"""The interface that generators of graphs are written against."""

import math
from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import Any

from cases.defining.draw import Call, Draw, Range
from cases.defining.graph_references import output_types
from cases.defining.node_lists import NodeList
from cases.defining.nodes import Names, Node
from cases.errors import InvalidCallError, NotCoveredError, require
from cases.tensor import Shape, Tensor

MOST_ELEMENTS = 8192  # an optimiser's faults depend on the graph, and seldom on its size
_EXTENTS = (1, 2, 2, 3, 3, 4, 4, 5, 6, 8, 8, 16, 17, 32)
_ATTEMPTS = 4


class Miss(Enum):
    """A way in which a graph nearly is what an optimiser looks for."""

    AXIS = auto()
    KEEPDIM = auto()
    WIDER_OPERAND = auto()
    OTHER_NUMBER = auto()
    SWAPPED_OPERANDS = auto()
    NOT_CONSTANT = auto()
    SECOND_READER = auto()


# It adds nodes that read a value, and returns the name of their result.
Step = Callable[["GraphDraw", str], str]


class GraphDraw:
    """A graph as it grows. Calling it adds a node, and raises InvalidCallError if that is not legal."""

    def __init__(self, d: Draw) -> None:
        self.d = d
        self.most = min(d.most, MOST_ELEMENTS)
        self.misses = {d.choice(list(Miss)) for _ in range(d.choice((0, 1, 1, 1, 2)))}
        # Only where axes are equally long can one be mistaken for another without an error.
        is_square = d.chance(0.75 if self.misses & {Miss.AXIS, Miss.KEEPDIM} else 0.2)
        self._extents = (d.integer(2, 5),) if is_square else _EXTENTS
        self._types: dict[str, Tensor] = {}
        self._constants: set[str] = set()
        self._nodes: list[Node] = []
        self._also_outputs: list[str] = []

    def shape(self, x: str) -> Shape:
        return self._types[x].shape

    def rank(self, x: str) -> int:
        return self._types[x].ndim

    def dtype(self, x: str) -> str:
        return self._types[x].dtype

    def extent(self) -> int:
        return self.d.choice(self._extents)

    def new_shape(self, rank: int) -> Shape:
        extents = [self.extent() for _ in range(rank)]
        while math.prod(extents) > max(self.most // 4, 1):
            extents[extents.index(max(extents))] //= 2
        return tuple(extents)

    def missing(self, miss: Miss, chance: float = 1) -> bool:
        return miss in self.misses and self.d.chance(chance)

    def axis(self, x: str, usual: int = -1) -> int:
        """Counted from either end."""
        rank = max(self.rank(x), 1)
        axis = self.d.integer(0, rank - 1) if self.missing(Miss.AXIS, 0.8) else usual % rank
        return axis - rank if self.d.chance(0.6) else axis

    def given(self, tensor: Tensor, *, is_constant: bool = False) -> str:
        require(tensor.size <= self.most, "too large")
        name = f"v{len(self._types)}"
        self._types[name] = tensor
        if is_constant and not self.missing(Miss.NOT_CONSTANT, 0.4):
            self._constants.add(name)
        return name

    def input(self, like: str, shape: Shape | None = None) -> str:
        return self.given(Tensor(self.dtype(like), self.shape(like) if shape is None else shape, (-2, 2)))

    def weight(self, like: str, shape: Sequence[int], within: Range = (-1, 1)) -> str:
        return self.given(Tensor(self.dtype(like), tuple(shape), within), is_constant=True)

    def parameter(self, x: str, shape: Sequence[int], within: Range = (-2, 2)) -> str:
        """A constant that is broadcast against `x`, such as a bias."""
        if self.missing(Miss.WIDER_OPERAND, 0.6):
            whole = self.shape(x)
            others = [whole, (2, *whole), (1, *whole), (1, *shape), (*shape, 1), self.d.broadcastable(whole)]
            shape = self.d.choice([*others, (1,), ()])
        return self.weight(x, shape, within)

    def number(self, x: str, value: float) -> str:
        if self.missing(Miss.OTHER_NUMBER, 0.4):
            value = self.d.choice((value * 1.02, value * 2, value + 0.5))
        is_wider = self.missing(Miss.WIDER_OPERAND, 0.3)
        shape = self.d.choice(((1,), (1,) * (self.rank(x) + 1), self.shape(x)[-1:])) if is_wider else ()
        return self.given(Tensor(self.dtype(x), shape, constant=value), is_constant=True)

    def earlier(self, x: str) -> str:
        """Any value so far of the dtype and shape of `x`. Reading it closes a diamond."""
        kind = self.dtype(x), self.shape(x)
        alike = [name for name, one in self._types.items() if (one.dtype, one.shape) == kind and name != x]
        return self.d.choice(alike) if alike else self.input(x)

    def __call__(self, op: str, *inputs: Names, **attrs: Any) -> str:
        commutes = op in ("add", "mul", "maximum", "minimum") and self.d.chance(0.25)
        if commutes or (op in ("sub", "div") and not attrs and self.missing(Miss.SWAPPED_OPERANDS, 0.5)):
            inputs = inputs[::-1]
        node = Node(op, op, list(inputs), [name := f"v{len(self._types)}"], attrs)
        result = output_types(node, self._types)[name]
        require(0 < result.size <= self.most, "too large, or empty")
        self._types[name] = result
        self._nodes.append(node)
        return name

    def extend(self, x: str, steps: Sequence[Step]) -> str:
        """The result of one of the steps, or `x` itself if none that was tried fits it."""
        for _ in range(_ATTEMPTS):
            values, nodes = len(self._types), len(self._nodes)
            try:
                y = self.d.choice(steps)(self, x)
            except (InvalidCallError, NotCoveredError):
                while len(self._types) > values:
                    self._constants.discard(self._types.popitem()[0])
                del self._nodes[nodes:]
            else:
                return y
        return x

    def _add_second_reader(self) -> None:
        inner = self.d.choice(self._nodes[:-1]).outputs[0]
        if self.d.chance(0.5):
            self._also_outputs.append(inner)
        else:
            self.extend(inner, [lambda g, x: g("abs", x)])

    def call(self) -> Call:
        if len(self._nodes) > 1 and self.missing(Miss.SECOND_READER):
            self._add_second_reader()
        results = {node.outputs[0] for node in self._nodes}
        given = {name: tensor for name, tensor in self._types.items() if name not in results}
        constants = {name: given.pop(name) for name in list(given) if name in self._constants}
        inputs, attrs = NodeList(given, constants, self._nodes, self._also_outputs).call()
        return Call(inputs, attrs | ({"fused": False} if self.d.chance(0.05) else {}))
