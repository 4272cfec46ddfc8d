"""The float16 conversions for processors that have none, against this processor's or numpy's."""

import ctypes

import llvmlite.binding as llvm
import numpy as np
import pytest
from llvmlite import ir
from numba.core import cgutils

from npu import float16
from npu.engine.lanes import FLOAT, I16, I64, decode, encode, load
from npu_jit import processor


def convert(values, result):
    """Compile one conversion for the processor that the environment names, and apply it."""
    module = ir.Module()
    function = ir.Function(module, ir.FunctionType(ir.VoidType(), [I64, I64]), "convert")
    builder, out = ir.IRBuilder(function.append_basic_block()), np.empty(values.size, result)
    with cgutils.for_range(builder, I64(values.size // 8)) as turn:
        dst, src = (
            builder.add(address, builder.mul(turn.index, I64(8 * array.itemsize)))
            for address, array in zip(function.args, (out, values), strict=True)
        )
        step, element = (decode, I16) if values.dtype == np.float16 else (encode, FLOAT)
        step(load(builder, src, element, 8), float16).store(dst)
    builder.ret_void()
    program, machine = llvm.parse_assembly(str(module)), processor.target_machine()
    assert "hf2" not in machine.emit_assembly(program)  # the names of LLVM's missing helpers end so
    linker = llvm.create_mcjit_compiler(program, machine)
    run = ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.c_int64)(linker.get_function_address("convert"))
    run(out.ctypes.data, values.ctypes.data)
    return out


HALVES = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
# Every float32 with a short mantissa, among them all ties, and its two neighbours.
SINGLES = ((np.arange(1 << 20, dtype=np.uint32) << 12) + np.uint32([[0], [1], [2**32 - 1]])).view("f").ravel()


@pytest.mark.parametrize(("values", "result"), [(HALVES, np.float32), (SINGLES, np.float16)])
def test_a_processor_without_float16_gives_the_same_bits(values, result, monkeypatch):
    own = convert(values, result)
    monkeypatch.setenv("NUMBA_CPU_NAME", "generic")
    plain = convert(values, result)
    assert plain.tobytes() == own.tobytes()
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(plain, values.astype(result))
