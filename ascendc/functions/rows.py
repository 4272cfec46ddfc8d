"""Calls on a matrix whose rows also have statistics, such as a sum or a mean."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import Any

from ascendc.functions.tiles import Function, Operand, Spare, apply
from npu import LocalTensor
from opsnn.elementwise import Formula


class Role(Enum):
    """How an operand lies beside the matrix."""

    MATRIX = auto()
    COLUMNS = auto()  # one number for each column, or a number for all
    BLOCKS = auto()  # a block for each row, filled with its number
    PACKED = auto()  # a number for each row, and these follow one another


def apply_to_rows(
    spare: Spare,
    formula: Formula,
    roles: tuple[Sequence[Role], Sequence[Role]],
    operands: Sequence[Operand | None],
    shape: Sequence[int],
) -> None:
    """`roles` are the outputs' and the inputs'. `shape` is the rows, their pitch and their width."""
    rows, pitch, width = shape

    def placed(x: Operand | None, role: Role, is_output: bool) -> Operand | None:
        if not isinstance(x, LocalTensor):
            return x
        if role is Role.PACKED:
            return spare.blocks(rows) if is_output else spare.spread(x, rows)
        return x.per_row() if role is Role.BLOCKS else x.strided(pitch if role is Role.MATRIX else 0)

    given = iter(operands)
    targets = [(role, next(given)) for role in roles[0]]
    outputs = [y if isinstance(y := placed(x, role, True), LocalTensor) else None for role, x in targets]
    inputs = [placed(x, role, False) for role, x in zip(roles[1], given, strict=True)]
    apply(spare, formula, outputs, inputs, width, rows)
    for (role, target), blocks in zip(targets, outputs, strict=True):
        if role is Role.PACKED and isinstance(target, LocalTensor) and blocks:
            spare.pack(target, blocks, rows)


def row_function(formula: Formula, outputs: Sequence[Role], inputs: Sequence[Role]) -> Function:
    """The function whose operands are these outputs and inputs, and whose sizes are the shape."""

    def function(spare: Spare, *arguments: Any) -> None:
        count = len(outputs) + len(inputs)
        apply_to_rows(spare, formula, (outputs, inputs), arguments[:count], arguments[count:])

    return function
