"""Compiles the engine to one object file on standard output. `loader` runs this as a process of its own."""

import gc
import sys

import llvmlite.binding as llvm

from npu.engine import jit, pointers
from npu.engine.loader import ENTRY_POINT
from npu_jit import processor

# numba's way of reporting an exception starts here. The engine raises none, and runs without numba.
_NO_EXCEPTIONS = """
declare void @llvm.trap()
define void @numba_gil_ensure(ptr %state) {
  call void @llvm.trap()
  unreachable
}
"""


def build() -> bytes:
    gc.disable()  # numba makes millions of objects, and this process is about to end
    from npu.engine import interpreter  # importing it compiles it

    machine = processor.target_machine()
    program = llvm.parse_assembly(_NO_EXCEPTIONS + pointers.DEFINITION)
    program.triple, program.data_layout = machine.triple, str(machine.target_data)
    for symbol, function in jit.compiled.items():
        module = llvm.parse_assembly(function.inspect_llvm())
        is_entry = symbol == f"{interpreter.__name__}.advance"
        module.get_function(function.native_name).name = ENTRY_POINT if is_entry else symbol
        program.link_in(module)
    for value in (*program.functions, *program.global_variables):
        if not value.is_declaration and value.name != ENTRY_POINT:
            value.linkage = "internal"
    builder = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=2))
    builder.getModulePassManager().run(program, builder)
    return bytes(machine.emit_object(program))


if __name__ == "__main__":
    sys.stdout.buffer.write(build())
