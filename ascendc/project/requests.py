"""What the farm asks of `ascendc.adapter`. A request travels as the `attrs` of a call."""

from collections.abc import Sequence
from enum import StrEnum
from typing import Any, NotRequired, TypedDict

# Where this is set in the environment, kernels are built with full debugging information.
DEBUG_VARIABLE = "NPU_FARM_DEBUG_KERNELS"

# A dtype and a shape. An output's shape is None where the farm does not know it.
Described = tuple[str, Sequence[int] | None]


class Action(StrEnum):
    # Compiles the host code, and gives the bytes of its description in JSON.
    DESCRIBE = "describe"
    # Runs the tiling alone, to see whether it takes the call.
    TILE = "tile"
    # Compiles the kernel that the call needs.
    BUILD = "build"
    # Never compiles, so that a case's time limit holds: it raises NotBuiltError.
    RUN = "run"


class NotBuiltError(NotImplementedError):
    """Its text is the same for all calls that need the same build."""


class UnclearBuildError(NotImplementedError):
    """The code does not compile, and the fault may be the project's or that of our headers."""

    doubt = "an operator does not build, perhaps through its own mistake"


class BuildError(RuntimeError):
    """The project's own code does not compile."""

    def __init__(self, message: str, lines: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.source_lines = list(lines)


class Operand(TypedDict):
    """One of the operator's inputs or outputs."""

    # None if it is absent, and any number for a list.
    tensors: Sequence[Described]
    # The position of the call's array that an input is made from.
    source: NotRequired[int]
    # Whether that array's last two axes are swapped first.
    is_transposed: NotRequired[bool]
    # What an input holds if it has no source, or what an output holds before the launch.
    values: NotRequired[Sequence[float]]


class Result(TypedDict):
    """An array to return: a tensor of an output, in the dtype and shape that the reference has."""

    output: int
    member: int
    dtype: str
    shape: Sequence[int] | None


class OperatorCall(TypedDict):
    variant: int
    inputs: Sequence[Operand]
    outputs: Sequence[Operand]
    attrs: Sequence[Any]
    results: Sequence[Result]
    # The common shape of element-wise inputs that differ. They are given it, unless the kernel broadcasts.
    broadcast_to: NotRequired[Sequence[int]]


class Request(TypedDict):
    action: str
    call: NotRequired[OperatorCall]
