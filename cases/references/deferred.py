"""For the specs of users that import `piecewise`. Large arrays are recorded without any mark."""

from typing import TypeVar

Function = TypeVar("Function")


def piecewise(function: Function) -> Function:
    return function
