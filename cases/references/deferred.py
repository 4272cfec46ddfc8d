"""What a spec of release 0.1 may import. Large arrays now need no marks."""

from typing import TypeVar

Function = TypeVar("Function")


def piecewise(function: Function) -> Function:
    return function
