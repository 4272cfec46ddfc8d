import os
import subprocess
import sys

# Compiling the whole engine again would take too long, so this links one of its functions as the build does.
SCRIPT = """
import ctypes
import llvmlite.binding as llvm
from npu.engine import bounds, jit, pointers, shadow
from npu_jit import processor

function = jit.compiled["npu.engine.shadow.mark"]
program = llvm.parse_assembly(function.inspect_llvm())
program.link_in(llvm.parse_assembly(pointers.DEFINITION))
linker = llvm.create_mcjit_compiler(program, processor.target_machine())
mark = ctypes.CFUNCTYPE(*[ctypes.c_int64] * 4)(linker.get_function_address(function.native_name))
bits = ctypes.c_int64()
bounds.allow(ctypes.addressof(bits), 8)
mark(ctypes.addressof(bits), 0, 64)
print(bits.value, flush=True)
mark(ctypes.addressof(bits), 0, 65)
"""


def test_an_invalid_access_of_the_engine_is_named_and_ends_the_process(tmp_path):
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT],
        env=os.environ | {"NPU_ENGINE_DEBUG": "1"},
        cwd=tmp_path,
        capture_output=True,
        text=True,
        check=False,
    )
    assert (done.stdout, bool(done.returncode)) == ("-1\n", True)
    assert "the engine's shadow.mark reaches 8 bytes" in done.stderr
