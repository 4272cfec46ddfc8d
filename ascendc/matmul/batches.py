"""The products of IterateBatch and IterateNBatch, and where each one's matrices lie."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from ascendc.matmul.abi import BatchLayout, MatmulCall, MatmulMatrix
from ascendc.matmul.products import Factor, Product, Result, require
from npu import FRACTAL
from opsnn.tiling import round_up

_INTERLEAVED = (BatchLayout.BSNGD, BatchLayout.SBNGD)  # a row holds that row of several matrices


class Member(NamedTuple):
    """One matrix of C: the sum of some products."""

    products: list[Product]
    result: Result
    offset: int


def members(first: Product, call: MatmulCall) -> Iterator[Member]:
    """`call.count` batches, one after another."""
    state = first.state
    a, b, c = state.a, state.b, state.c
    require(min(a.batches, b.batches) > 0, "a batch of a Matmul has no matrices")
    each = max(a.batches, b.batches)
    require(not (each % a.batches or each % b.batches), "one of batchA and batchB must divide the other")
    terms = min(max(a.g, b.g, 1), each) if c.g == 1 else 1  # C has no axis G, so it is summed over that
    result = first.on_its_own()
    if c.layout in _INTERLEAVED:
        result = result._replace(pitch=_row_length(c))
    for number in range(call.count * each // terms):
        bias = first.bias and first.bias[number * state.n * state.has_batched_bias :]
        products = [
            replace(
                first,
                a=_factor(first.a, a, index * a.batches // each, state.m, state.k, call.stride_a),
                b=_factor(first.b, b, index * b.batches // each, state.n, state.k, call.stride_b),
                bias=bias,
            )
            for index in range(number * terms, (number + 1) * terms)
        ]
        yield Member(products, result, _start(c, number, result.size(state.m, state.n)))


def _factor(first: Factor, matrix: MatmulMatrix, index: int, lines: int, k: int, stride: int) -> Factor:
    dtype = first.tensor.dtype
    rows, columns = (lines, k) if first.k_inner else (k, lines)
    size = round_up(rows, FRACTAL) * dtype.align(columns) if first.is_nz else rows * columns
    tensor = first.tensor[index * stride if stride else _start(matrix, index, size) :]
    factor = Factor.dense(tensor, first.k_inner, first.is_nz, lines, k)
    return factor._replace(pitch=_row_length(matrix)) if matrix.layout in _INTERLEAVED else factor


def _row_length(matrix: MatmulMatrix) -> int:
    return int(matrix.n * matrix.g * matrix.d * (matrix.b if matrix.layout == BatchLayout.SBNGD else 1))


def _start(matrix: MatmulMatrix, index: int, size: int) -> int:
    if matrix.layout not in _INTERLEAVED:
        return index * size
    require(_row_length(matrix) > 0, "the tiling lacks SetALayout, SetBLayout or SetCLayout")
    plane, head = divmod(index, _row_length(matrix) // matrix.d)
    return int(plane * matrix.s * _row_length(matrix) + head * matrix.d)
