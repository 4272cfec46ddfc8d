"""Einstein sums of two tensors."""

import math
import re

import numpy as np

from cases.defining.draw import Call, Draw
from cases.defining.registry import operator
from cases.dtypes import NUMBERS
from cases.errors import NotCoveredError, require
from cases.ops.matmul import MOST_PRODUCTS, PRODUCTS_PER_ELEMENT
from cases.references import sums
from cases.references.approx import Approx
from cases.shapes import Output, same_dtype
from cases.tensor import Tensor

_EQUATION = re.compile(r"([a-zA-Z]*),([a-zA-Z]*)->([a-zA-Z]*)")


def _extents(operands: tuple[Tensor, ...], equation: str) -> tuple[dict[str, int], str]:
    """The extent of each letter, and the letters of the result."""
    parts = _EQUATION.fullmatch(equation.replace(" ", ""))
    if not parts:
        raise NotCoveredError("einsum of other than two operands, with an ellipsis, or without ->")
    *sides, result = parts.groups()
    require(len(operands) == len(sides), "the equation names two operands")
    extents: dict[str, int] = {}
    for letters, operand in zip(sides, operands, strict=True):
        require(len(letters) == operand.ndim, "the equation needs one letter for each dimension")
        if len(set(letters)) < len(letters):
            raise NotCoveredError("einsum of a diagonal")
        for letter, extent in zip(letters, operand.shape, strict=True):
            known = extents.setdefault(letter, extent)
            require(known == extent or 1 in (known, extent), f"the extents of {letter} do not broadcast")
            extents[letter] = extent if known == 1 else known
    require(len(set(result)) == len(result), "the result names a letter twice")
    require(set(result) <= set(extents), "the result has a letter that no operand has")
    if (set(sides[0]) ^ set(sides[1])) - set(result):
        raise NotCoveredError("einsum that sums over an axis of one operand alone")
    return extents, result


def einsum_output(operands: tuple[Tensor, ...], *, equation: str) -> Output:
    extents, result = _extents(operands, equation)
    if len({operand.dtype for operand in operands}) > 1:
        raise NotCoveredError("einsum of mixed dtypes")
    return Output(same_dtype(*operands), tuple(extents[letter] for letter in result))


def einsum_work(operands: tuple[Tensor, ...], *, equation: str) -> int:
    return math.prod(_extents(operands, equation)[0].values()) // PRODUCTS_PER_ELEMENT


def draw_einsum(d: Draw) -> Call:
    """Each axis of the main operand is its own, shared with the other, or summed."""
    main = d.shape(min_rank=1, max_rank=5)
    extents = dict(zip("abcde", main, strict=False))
    first = list(extents)
    roles = {letter: d.choice(("own", "shared", "summed", "summed")) for letter in first}
    second = [letter for letter in first if roles[letter] != "own"]
    result = [letter for letter in first if roles[letter] != "summed"]
    if d.chance(0.7):
        size = max(math.prod(main), 1)
        widest = max(math.prod(extents[letter] for letter in letters) for letters in (second, result))
        extents["z"] = d.size(min(max(size, 64) // max(widest, 1), MOST_PRODUCTS // size))
        second, result = [*second, "z"], [*result, "z"]
    sides = d.shuffled([first, d.shuffled(second)])
    operands = [d.tensor([extents[letter] for letter in side]) for side in sides]
    return d.call(operands, equation=",".join(map("".join, sides)) + "->" + "".join(d.shuffled(result)))


@operator("matmul", dtypes=NUMBERS, outputs=einsum_output, draw=draw_einsum, work=einsum_work)
def einsum(operands: list[Approx], *, equation: str) -> Approx:
    """Sums of products over the letters that the result lacks"""
    extents, result = _extents(tuple(Tensor(x.dtype, x.shape) for x in operands), equation)
    terms = math.prod(extent for letter, extent in extents.items() if letter not in result)
    sides = re.split(",|->", equation.replace(" ", ""))
    a, b = (x.broadcast_to([extents[c] for c in side]) for x, side in zip(operands, sides, strict=False))
    large = a.size * b.size > 1 << 24  # numpy's search for a quick order costs more than a small sum
    return sums.bilinear(lambda p, q: np.asarray(np.einsum(equation, p, q, optimize=large)), a, b, terms)
