"""A graph that passes can search and rewrite."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from numpy.typing import NDArray

from opsnn.graph.node import Node
from opsnn.graph.shapes import Shape, infer_shapes, is_static

Array = NDArray[Any]


class SkipError(Exception):
    """A pass found its pattern, and may not rewrite it. The message says why."""


def skip_unless(condition: object, why: str) -> None:
    if not condition:
        raise SkipError(why)


class Graph:
    """`evaluate(node, constants)` runs a node on the device, ahead of any call."""

    def __init__(
        self,
        given: Mapping[str, Any],
        signature: Sequence[Any],
        evaluate: Callable[[Node, Mapping[str, Array]], list[Array]],
    ) -> None:
        self.inputs: list[str] = given["inputs"]
        self.outputs: list[str] = given["outputs"]
        self.constants: dict[str, Array] = dict(given["constants"])
        self.evaluate = evaluate
        self._types = dict(given["types"])
        self.nodes: dict[int, Node] = {}  # by position, in running order
        self._readers: dict[str, set[Node]] = defaultdict(set)
        self._writers: dict[str, Node] = {}
        for position, node in enumerate(given["nodes"]):
            self._add(Node(**node, position=position, members=[node["name"]]))
        self._shapes = infer_shapes(given, signature, self.nodes.values())

    def _add(self, node: Node) -> None:
        self.nodes[node.position] = node
        self._writers.update(dict.fromkeys(node.outputs, node))
        for name in node.reads:
            self._readers[name].add(node)

    def _unlink(self, node: Node) -> None:
        for name in node.reads:
            self._readers[name].discard(node)
        for name in node.outputs:
            del self._writers[name]

    def remove(self, node: Node) -> None:
        self._unlink(node)
        del self.nodes[node.position]

    def fuse(self, matched: Sequence[Node], op: str, inputs: list[Any], attrs: dict[str, Any]) -> list[Node]:
        """Put one node in the place of these. The last of them runs last, and only its results stay."""
        *earlier, last = matched
        for node in earlier:
            self.remove(node)
        self._unlink(last)
        members = [name for node in matched for name in node.members]
        self._add(Node(matched[0].name, op, inputs, last.outputs, attrs, last.position, members))
        return list(matched)

    def dtype(self, name: str) -> str:
        return str(self._types[name][0])

    def rank(self, name: str) -> int:
        return len(self._types[name][1])

    def shape(self, name: str) -> tuple[int, ...]:
        skip_unless(is_static(self.symbolic_shape(name)), "a dynamic shape")
        return tuple(self._types[name][1])

    def symbolic_shape(self, name: str) -> Shape:
        return self.constants[name].shape if name in self.constants else self._shapes[name]

    def require_same(self, first: Shape, second: Shape, otherwise: str) -> None:
        """They must be equal in every call."""
        skip_unless(first == second, otherwise if is_static(first + second) else "a dynamic shape")

    def number(self, name: str) -> float | None:
        """The value of a constant that is one number, and that cannot add an axis by broadcasting."""
        array = self.constants.get(name)
        return None if array is None or array.size != 1 or array.ndim > 1 else float(array.item())

    def writer(self, name: str, *ops: str) -> Node | None:
        node = self._writers.get(name)
        return node if node and node.op in ops else None

    def reader(self, node: Node, *ops: str) -> Node | None:
        """The first of these operators to read a node's result."""
        found = [one for one in self._readers[node.outputs[0]] if one.op in ops]
        return min(found, key=lambda one: one.position, default=None)

    def is_private(self, *matched: Node) -> bool:
        """Whether nothing outside these nodes needs a result of any but the last."""
        inner = [name for node in matched[:-1] for name in node.outputs]
        return all(name not in self.outputs and self._readers[name] <= set(matched) for name in inner)

    def require_private(self, *matched: Node) -> None:
        skip_unless(self.is_private(*matched), "a result inside the pattern is needed elsewhere")

    def require_one_dtype(self, *names: str | None) -> None:
        dtypes = sorted({self.dtype(name) for name in names if name})
        skip_unless(len(dtypes) == 1, f"a dtype mismatch: {' and '.join(dtypes)}")
        skip_unless("float" in dtypes[0], f"no fused kernel for {dtypes[0]}")

    def folded(self, op: str, inputs: list[Any], **attrs: Any) -> list[str]:
        """New constants, computed from constants."""
        names = []
        for array in self.evaluate(Node(op, op, inputs, [], attrs), self.constants):
            names.append(f"folded constant {len(self._types)}")
            self.constants[names[-1]], self._types[names[-1]] = array, (array.dtype.name, array.shape)
        return names
