"""Arithmetic on shapes and attributes, written as in Python: `x.shape[-1] % 8 == 0`."""

import ast
from collections.abc import Mapping
from functools import lru_cache
from math import prod
from types import CodeType
from typing import Any, NamedTuple

LONGEST = 1000
_FUNCTIONS = {"abs": abs, "len": len, "max": max, "min": min, "prod": prod}
_ALLOWED = (
    *(ast.Expression, ast.Constant, ast.Name, ast.Load, ast.Attribute, ast.Call, ast.List, ast.Tuple),
    *(ast.Subscript, ast.Slice, ast.IfExp, ast.BoolOp, ast.boolop, ast.UnaryOp, ast.unaryop, ast.Compare),
    *(ast.cmpop, ast.BinOp, ast.Add, ast.Sub, ast.Mult, ast.FloorDiv, ast.Mod),
)


class TensorTraits(NamedTuple):
    """What an expression may ask of a tensor."""

    dtype: str
    shape: list[int]
    ndim: int
    size: int


@lru_cache(maxsize=256)
def _compiled(text: str) -> CodeType:
    if len(text) > LONGEST:
        raise ValueError(f"an expression may have at most {LONGEST} characters")
    try:
        tree = ast.parse(text.strip(), mode="eval")
    except (SyntaxError, RecursionError, MemoryError):
        raise ValueError(f"{text!r} is not an expression, such as x.shape[-1] % 8 == 0") from None
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and node.attr not in TensorTraits._fields:
            raise ValueError(f"a tensor has no {node.attr}, only {', '.join(TensorTraits._fields)}")
        if not isinstance(node, _ALLOWED):
            raise ValueError(f"{text!r} may only compare, index, and use + - * // % {' '.join(_FUNCTIONS)}")
    return compile(tree, "farm.toml", "eval")


def checked(text: str) -> str:
    _compiled(text)
    return text


def names_in(text: str) -> set[str]:
    return set(_compiled(text).co_names) - {*_FUNCTIONS, *TensorTraits._fields}


def evaluate(text: str, names: Mapping[str, Any]) -> Any:
    return eval(_compiled(text), {"__builtins__": {}, **_FUNCTIONS}, names)
