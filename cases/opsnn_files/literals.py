"""Python literals in text, parsed and never evaluated."""

import ast
import math
import warnings
from functools import lru_cache
from typing import Any

MAX_NESTING = 8
_NAMES = {"inf": math.inf, "nan": math.nan, "true": True, "false": False, "none": None}


@lru_cache(maxsize=4096)
def parse_literal(text: str, *, bare_words: bool = False) -> Any:
    """The number, string, tuple or dict that `text` spells, lists as tuples. Do not change the result.

    With `bare_words`, a name such as float16 is that text.
    """
    try:
        with warnings.catch_warnings(action="ignore"):  # about escapes and odd numbers in users' text
            tree = ast.parse(text.strip(), mode="eval")
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise ValueError(f"{quoted(text)} is not a Python literal") from None
    try:
        return _value(tree.body, 0, bare_words)
    except ValueError as problem:
        raise ValueError(f"{quoted(text)} is not a Python literal: {problem}") from None


def _value(node: ast.expr | None, depth: int, bare_words: bool = False) -> Any:
    if depth > MAX_NESTING:
        raise ValueError(f"it is nested more than {MAX_NESTING} deep")
    match node:
        case ast.Constant(value=int() | float() | str() | None as value):
            return value
        case ast.Tuple(elts=items) | ast.List(elts=items):
            return tuple([_value(item, depth + 1, bare_words) for item in items])
        case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
            number = _value(operand, depth + 1)
            if isinstance(number, int | float):
                return -number if isinstance(sign, ast.USub) else number
        case ast.Name(id=name) if name.lower() in _NAMES:
            return _NAMES[name.lower()]
        case ast.Name(id=name) if bare_words:
            return name
        case ast.Attribute(value=ast.Name(id="np" | "numpy" | "math" | "torch"), attr=name):
            return _NAMES.get(name.lower(), name)  # np.inf, or a dtype
        case ast.Call(func=ast.Name(id="float"), args=[ast.Constant(value=str() as number)], keywords=[]):
            return float(number)
        case ast.Dict(keys=keys, values=values):
            pairs = zip(keys, values, strict=True)
            return {str(_value(key, depth + 1)): _value(value, depth + 1) for key, value in pairs}
    raise ValueError("only numbers, quoted text, None, inf, nan, tuples, lists and dicts are allowed")


def quoted(value: object) -> str:
    """A user's value for a message, cut short."""
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."
