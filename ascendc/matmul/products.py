"""One product as a kernel has set it up: where its matrices lie, and the blocks that it is made in."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import npu
from ascendc.abi import Cell
from ascendc.matmul.abi import MatmulMatrix, MatmulState, MatrixFormat, Triangle
from npu import FRACTAL, DType, GlobalTensor, LocalTensor, cores
from npu.dtypes import DTYPES
from npu.isa import LOCAL_BUFFERS, MOST_STRIDE, SCALAR_OPERAND, Fault
from opsnn.tiling import ceil_div, round_up

Tensor = GlobalTensor | LocalTensor


def tensor_at(cell: Cell) -> Tensor | None:
    if cell.buffer == SCALAR_OPERAND:
        return None
    kind = GlobalTensor if cell.buffer >= LOCAL_BUFFERS else LocalTensor
    return kind(cell.buffer, DTYPES[cell.dtype], cell.offset)


def require(condition: object, what: str) -> None:
    if not condition:
        cores.running().fail(Fault.ILLEGAL_INSTRUCTION, what)


class Factor(NamedTuple):
    """A or B. Its lines are the rows of A, or the columns of B."""

    tensor: Tensor
    k_inner: bool
    is_nz: bool
    pitch: int  # from row to row, or for NZ from one group of columns to the next

    @classmethod
    def dense(cls, tensor: Tensor, k_inner: bool, is_nz: bool, lines: int, k: int) -> Self:
        rows, columns = (lines, k) if k_inner else (k, lines)
        return cls(
            tensor, k_inner, is_nz, round_up(rows, FRACTAL) * tensor.dtype.per_block if is_nz else columns
        )

    def at(self, line: int, k: int) -> Tensor:
        row, column = (line, k) if self.k_inner else (k, line)
        if not self.is_nz:
            return self.tensor[row * self.pitch + column :].strided(self.pitch)
        group, inside = divmod(column, self.tensor.dtype.per_block)
        require(not inside, "a block of an NZ matrix must start at a fractal: baseM or baseN is not aligned")
        return self.tensor[group * self.pitch + row * self.tensor.dtype.per_block :].strided(self.pitch)


class Block(NamedTuple):
    row: int
    rows: int
    column: int
    columns: int
    depths: range  # its part of k


class Result(NamedTuple):
    """How C lies in memory."""

    dtype: DType
    is_nz: bool
    pitch: int

    @classmethod
    def of(cls, c: MatmulMatrix, rows: int, columns: int) -> Self:
        dtype = DTYPES[c.place.dtype]
        if c.format == MatrixFormat.NZ:
            return cls(dtype, True, rows * FRACTAL)
        return cls(dtype, False, dtype.align(columns) if c.format == MatrixFormat.ND_ALIGN else columns)

    @classmethod
    def in_whole(cls, state: MatmulState) -> Self:
        """As a part of the whole matrix in global memory."""
        return cls.of(state.c, state.whole_m, state.whole_nc or state.whole_n)

    def offset(self, block: Block) -> int:
        if self.is_nz:
            return block.column // FRACTAL * self.pitch + block.row * FRACTAL
        return block.row * self.pitch + block.column

    def size(self, rows: int, columns: int) -> int:
        return self.pitch * (ceil_div(columns, FRACTAL) if self.is_nz else rows)


@dataclass(frozen=True, eq=False)
class Product:
    state: MatmulState  # a copy, which later calls of the kernel do not change
    a: Factor
    b: Factor
    bias: Tensor | None

    @classmethod
    def of(cls, given: MatmulState) -> Self:
        state = MatmulState.from_buffer_copy(given)
        if state.is_int4:
            raise NotImplementedError("the simulator's headers lack a Matmul of int4b_t")
        require(
            min(state.base_m, state.base_n, state.base_k) > 0, "the Matmul has no tiling, or a base size of 0"
        )
        for base, size in ((state.base_m, state.m), (state.base_n, state.n)):
            require(base >= size or not base % FRACTAL, "baseM and baseN must be multiples of 16")
        a = _factor(state, state.a, "A", not state.a.is_transposed, state.whole_m, state.whole_ka, state.m)
        b = _factor(state, state.b, "B", bool(state.b.is_transposed), state.whole_n, state.whole_kb, state.n)
        return cls(state, a, b, tensor_at(state.bias) if state.has_bias else None)

    @cached_property
    def blocks(self) -> list[Block]:
        """In the order of the iteration."""
        state = self.state
        rows, columns = range(0, state.m, state.base_m), range(0, state.n, state.base_n)
        if state.is_row_first:
            corners = [(row, column) for row in rows for column in columns]
        else:
            corners = [(row, column) for column in columns for row in rows]
        if state.triangle:
            side = 1 if state.triangle == Triangle.UPPER else -1
            corners = [(r, c) for r, c in corners if side * (c // state.base_n - r // state.base_m) >= 0]
        depth = state.base_k if state.has_partial_output else max(state.k, 1)
        return [
            Block(row, min(state.base_m, state.m - row), column, min(state.base_n, state.n - column), depths)
            for row, column in corners
            for depths in (range(k, min(k + depth, state.k)) for k in range(0, state.k, depth))
        ]

    @cached_property
    def sums_dtype(self) -> DType:
        return npu.float32 if self.a.tensor.dtype.is_float else npu.int32

    @cached_property
    def scale(self) -> Tensor | int | None:
        """A vector or one word, as the chip packs them. Only a result that is quantised has one."""
        result = DTYPES[self.state.c.place.dtype]
        if result is self.sums_dtype or (result.is_float and self.sums_dtype.is_float):
            return None
        require(self.state.has_scale, f"a Matmul to {result} needs SetQuantScalar or SetQuantVector")
        return tensor_at(self.state.scales) or int(self.state.scale)

    def on_its_own(self) -> Result:
        return Result.of(self.state.c, self.state.m, self.state.n)

    def block_alone(self, block: Block) -> Result:
        return Result.of(self.state.c, block.rows, block.columns)


def _factor(
    state: MatmulState, matrix: MatmulMatrix, name: str, k_inner: bool, whole: int, whole_k: int, lines: int
) -> Factor:
    tensor = tensor_at(matrix.place)
    require(tensor, f"the Matmul starts before SetTensor{name}")
    assert tensor
    if isinstance(tensor, LocalTensor):  # in L1, where all of a core's part lies as NZ
        return Factor.dense(tensor, k_inner, True, lines, state.k if k_inner else tensor.dtype.align(state.k))
    factor = Factor.dense(tensor, k_inner, matrix.format == MatrixFormat.NZ, whole, whole_k)
    rows = lines if k_inner else state.k
    if factor.pitch > MOST_STRIDE and rows > 1 and not (factor.is_nz or state.has_long_rows):
        what = f"the rows of {name} are {factor.pitch} long, and more than {MOST_STRIDE} need intrinsicsCheck"
        cores.running().fail(Fault.FIELD_OVERFLOW, what)
    return factor
