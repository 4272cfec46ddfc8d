"""The processor that code is compiled for: this one, unless numba's own variables name another."""

import os
from typing import Any

import llvmlite.binding as llvm


def name() -> str:
    return os.environ.get("NUMBA_CPU_NAME") or str(llvm.get_host_cpu_name())


def features() -> str:
    if "NUMBA_CPU_FEATURES" in os.environ or name() == "generic":
        return os.environ.get("NUMBA_CPU_FEATURES", "")
    return str(llvm.get_host_cpu_features().flatten())


def converts_float16() -> bool:
    """Whether it has instructions for that. If not, LLVM calls functions that nothing here provides."""
    return llvm.get_process_triple().startswith(("aarch64", "arm64")) or "+f16c" in features().split(",")


def has_avx512() -> bool:
    return "+avx512f" in features().split(",")


def target_machine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(name(), features(), jit=True)
