"""A graph's nodes as the lines of text that a case holds: `m = mean(x0, dim=[-1], keepdim=True)`."""

import ast
from functools import lru_cache
from typing import Any

from cases.defining.nodes import Names, Node
from cases.errors import InvalidCallError

_LONGEST_LINE = 2000


def _names_text(item: Names) -> str:
    return f"[{', '.join(item)}]" if isinstance(item, list) else str(item)


def node_text(node: Node) -> str:
    arguments = [*map(_names_text, node.inputs), *(f"{name}={value!r}" for name, value in node.attrs.items())]
    return f"{', '.join(node.outputs)} = {node.op}({', '.join(arguments)})"


def _name(tree: ast.expr) -> str:
    if not isinstance(tree, ast.Name):
        raise ValueError
    return tree.id


def _names(tree: ast.expr) -> Names:
    if isinstance(tree, ast.Constant) and tree.value is None:
        return None
    return list(map(_name, tree.elts)) if isinstance(tree, ast.List) else _name(tree)


def _literal(tree: ast.expr) -> Any:
    """Python writes `inf` and `nan` as names."""
    text = ast.unparse(tree) if isinstance(tree, ast.Name | ast.UnaryOp) else ""
    return float(text) if text in ("inf", "-inf", "nan") else ast.literal_eval(tree)


@lru_cache(maxsize=4096)
def parse_node(line: str) -> Node:
    """The line is only parsed, never run. The result is shared, so it must not be changed."""
    try:
        match ast.parse(line.strip()).body if len(line) <= _LONGEST_LINE else []:
            case [ast.Assign([target], ast.Call(ast.Name(op), arguments, keywords))]:
                outputs = list(map(_name, target.elts if isinstance(target, ast.Tuple) else [target]))
                attrs = {str(one.arg): _literal(one.value) for one in keywords}
                return Node(f"{op} {outputs[0]}", op, list(map(_names, arguments)), outputs, attrs)
    except (SyntaxError, ValueError, TypeError, IndexError, RecursionError, MemoryError):
        pass
    raise InvalidCallError(f"the node {line!r:.80} must have the form 'y = add(x0, x1, alpha=2)'")
