"""The inner loops: a formula over a run of blocks, a reduction of one row, and the cube's product."""

import math
import operator
from functools import partial
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from npu.dtypes import BLOCK, bfloat16, float16, float32, int32
from npu.engine import formulas
from npu.engine.jit import generated, inlined, linked
from npu.engine.lanes import FLOAT, I32, I64, Lanes, decode, encode, load
from npu.isa import FRACTAL, SUMS_ROW, Op
from npu_jit import processor

PRODUCT_ROWS = 6  # rows of C that the product keeps in registers: more would not fit those of AVX2
WIDE_PANELS = 4 if processor.has_avx512() else 1  # of 16 columns each, that the registers then have room for
PAIRED = 1 << 24  # in a key: the formula takes two neighbouring blocks at a turn
_OFTEN = (Op.ADD, Op.SUB, Op.MUL, Op.DIV, Op.MUL_ADD, Op.MAX, Op.EXP, Op.MOVE, Op.COMPARE, Op.SELECT)
_HALF_AND_SINGLE = ({float16, float32}, {bfloat16, float32})


@inlined
def formula_key(op: int, mode: int, result: int, source: int) -> int:
    return ((op * 32 + mode) * 16 + result) * 16 + source


def _switch(builder: Any, key: Any, cases: dict[int, Any]) -> Any:
    """Run the body that `key` picks. The result says whether there was one."""
    end = builder.append_basic_block()
    arrivals = [(I64(0), builder.block)]
    switch = builder.switch(key, end)
    for number, body in cases.items():
        builder.position_at_end(builder.append_basic_block())
        switch.add_case(I64(number), builder.block)
        body()
        arrivals.append((I64(1), builder.block))
        builder.branch(end)
    builder.position_at_end(end)
    found = builder.phi(I64)
    for value, block in arrivals:
        found.add_incoming(value, block)
    return found


def _step(builder: Any, address: Any, index: Any, stride: Any) -> Any:
    return builder.add(address, builder.mul(index, stride))


def _build_apply(builder: Any, key: Any, blocks: Any, *places: Any) -> Any:
    def loop(entry: formulas.Entry, span: int) -> None:
        op, _, result, source, sources, formula = entry
        count = span * BLOCK // max(result.size, source.size)
        with cgutils.for_range(builder, blocks) as turn:
            dst, *inputs = (_step(builder, places[i], turn.index, places[4 + i]) for i in range(sources + 1))
            values = [decode(load(builder, at, ir.IntType(8 * source.size), count), source) for at in inputs]
            if op == Op.SELECT:
                bits = load(builder, inputs[2], ir.IntType(count), 1).value
                values[2] = Lanes(builder, builder.bitcast(bits, ir.VectorType(ir.IntType(1), count)))
            value = formula(*values)
            if op == Op.COMPARE:
                value = value.new(builder.bitcast(value.value, ir.VectorType(ir.IntType(count), 1)))
            encode(value, result).store(dst)

    cases = {}
    for entry in formulas.entries():
        op, mode, result, source, *_ = entry
        number = formula_key(op, mode, result.code, source.code)
        cases[number] = partial(loop, entry, 1)
        # Each loop lengthens the first run's compilation, so only the busiest come in two widths.
        is_plain_cast = op == Op.CAST and not mode and {result, source} in _HALF_AND_SINGLE
        if is_plain_cast or (op in _OFTEN and source is (int32 if op in (Op.MOVE, Op.SELECT) else float32)):
            cases[number | PAIRED] = partial(loop, entry, 2)
    return _switch(builder, key, cases)


def _build_fold(builder: Any, key: Any, dst: Any, src: Any, width: Any) -> Any:
    def fold(dtype: Any, combine: formulas.Formula, neutral: float) -> None:
        def rounded(a: Lanes, b: Lanes) -> Lanes:
            return decode(encode(combine(a, b), dtype), dtype)

        count = dtype.per_block
        lane = Lanes(builder, ir.Constant(ir.VectorType(I32, count), [I32(i) for i in range(count)]))
        start = lane.as_float().like(neutral)
        total = cgutils.alloca_once(builder, start.value.type)
        builder.store(start.value, total)
        with cgutils.for_range_slice(builder, I64(0), width, I64(count)) as (at, _):
            stored = load(
                builder, _step(builder, src, at, I64(dtype.size)), ir.IntType(8 * dtype.size), count
            )
            left = builder.insert_element(lane.value, builder.trunc(builder.sub(width, at), I32), I32(0))
            x = decode(stored, dtype).unless(lane >= lane.new(left).shuffle([0] * count), neutral)
            builder.store(rounded(lane.new(builder.load(total)), x).value, total)
        x = lane.new(builder.load(total))
        while x.count > 1:
            x = rounded(x.shuffle(list(range(x.count // 2))), x.shuffle(list(range(x.count // 2, x.count))))
        encode(x, dtype).store(dst)

    kinds = {
        Op.ADD: (operator.add, 0.0),
        Op.MAX: (formulas.maximum, -math.inf),
        Op.MIN: (formulas.minimum, math.inf),
    }
    cases = {
        formula_key(Op.REDUCE, op, dtype.code, dtype.code): lambda dtype=dtype, how=how: fold(dtype, *how)
        for op, how in kinds.items()
        for dtype in (float16, float32)
    }
    return _switch(builder, key, cases)


def _build_product(
    builder: Any, key: Any, c: Any, a: Any, b: Any, k: Any, a_pitch: Any, rows: Any, b_step: Any, c_step: Any
) -> Any:
    pitch = I64(SUMS_ROW)

    def product(element: Any, panels: int) -> None:
        zero, numbers = ir.Constant(ir.VectorType(element, FRACTAL), None), list(map(I64, range(panels)))
        sums = [[cgutils.alloca_once_value(builder, zero) for _ in numbers] for _ in range(PRODUCT_ROWS)]
        with cgutils.for_range(builder, k) as turn:
            line, column = _step(builder, b, turn.index, pitch), _step(builder, a, turn.index, I64(4))
            rights = [load(builder, _step(builder, line, at, b_step), element, FRACTAL) for at in numbers]
            for row, totals in enumerate(sums):
                left = load(builder, _step(builder, column, I64(row), a_pitch), element, 1)
                left = left.shuffle([0] * FRACTAL)
                for right, total in zip(rights, totals, strict=True):
                    old = right.new(builder.load(total))
                    new = left.call("fma", right, old) if left.is_float else left * right + old
                    builder.store(new.value, total)
        for row, totals in enumerate(sums):
            with builder.if_then(builder.icmp_signed("<", I64(row), rows), likely=True):
                for panel, total in zip(numbers, totals, strict=True):
                    at = _step(builder, _step(builder, c, panel, c_step), I64(row), pitch)
                    old, more = load(builder, at, element, FRACTAL), Lanes(builder, builder.load(total))
                    (old + more if old.is_float else old.call("sadd.sat", more)).store(at)

    cases = {
        2 * panels + integers: partial(product, element, panels)
        for panels in (1, WIDE_PANELS)
        for integers, element in enumerate((FLOAT, I32))
    }
    return _switch(builder, key, cases)


def _build_transpose(builder: Any, size: Any, dst: Any, src: Any) -> Any:
    def transpose(size: int) -> None:
        """Interleaving the two halves of a fractal moves one bit of a row's number below the column's."""
        count, half = BLOCK // size, FRACTAL // 2
        zipped = [I32(lane // 2 + lane % 2 * count) for lane in range(2 * count)]
        orders = [ir.Constant(ir.VectorType(I32, count), part) for part in (zipped[:count], zipped[count:])]
        places = [I64(row * BLOCK) for row in range(FRACTAL)]
        rows = [load(builder, builder.add(src, at), ir.IntType(8 * size), count).value for at in places]
        for _ in range(half.bit_length()):
            rows = [
                builder.shuffle_vector(rows[r], rows[r + half], order)
                for r in range(half)
                for order in orders
            ]
        for at, row in zip(places, rows, strict=True):
            Lanes(builder, row).store(builder.add(dst, at))

    return _switch(builder, size, {size: partial(transpose, size) for size in (1, 2, 4)})


_transpose = generated(types.int64, 3, _build_transpose)
_apply = generated(types.int64, 10, _build_apply)
_fold = generated(types.int64, 4, _build_fold)
_product = generated(types.int64, 9, _build_product)


@linked
def apply(
    key: int,
    blocks: int,
    dst: int,
    a: int,
    b: int,
    c: int,
    dst_step: int,
    a_step: int,
    b_step: int,
    c_step: int,
) -> int:
    """Apply a formula to whole blocks of its widest type. Gives 0 if the chip has no such formula."""
    return int(_apply(key, blocks, dst, a, b, c, dst_step, a_step, b_step, c_step))


@linked
def fold(key: int, dst: int, src: int, width: int) -> int:
    """Reduce `width` elements to one. Gives 0 if the chip has no such reduction."""
    return int(_fold(key, dst, src, width))


@linked
def add_product(
    integers: int, panels: int, c: int, a: int, b: int, k: int, a_pitch: int, m: int, b_step: int, c_step: int
) -> None:
    """Add A x B to m rows of C. All are 32-bit and row-major. B and C lie in panels of 16 columns."""
    for r in range(0, m, PRODUCT_ROWS):
        _product(
            2 * panels + integers, c + r * SUMS_ROW, a + r * a_pitch, b, k, a_pitch, m - r, b_step, c_step
        )


@linked
def transpose_fractal(size: int, dst: int, src: int) -> None:
    """From 16 rows of a block each to rows of 16 elements."""
    _transpose(size, dst, src)
