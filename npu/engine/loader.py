"""Loads the engine's machine code from the user's cache, so that only the first run ever imports numba."""

import ctypes
import fcntl
import hashlib
import os
import subprocess
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import llvmlite.binding as llvm
import platformdirs

from npu.engine import bounds, processor

ENTRY_POINT = "advance"
_ENGINE = Path(__file__).parent
_PYTHON_SIDE = ("diagnosis", "loader", "machine")
_LONGEST_CAUSE = 1500  # characters of the compiler's last words


class EngineError(RuntimeError):
    """The simulator cannot be built on this machine."""


def _cache_file() -> Path:
    """Named after all that the code depends on: its source, the compiler and the processor."""
    sources = [path for path in sorted(_ENGINE.glob("*.py")) if path.stem not in _PYTHON_SIDE]
    sources += [_ENGINE.parent / "isa.py", _ENGINE.parent / "dtypes.py"]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources))
    target = (llvmlite.__version__, llvm.get_process_triple(), processor.name(), processor.features())
    digest.update(repr((target, bounds.ENABLED)).encode())
    return platformdirs.user_cache_path("npu-farm") / f"engine-{digest.hexdigest()[:20]}.o"


def _compile() -> bytes:
    # The linked program is optimised as a whole, so numba need not optimise each function first.
    settings = {"PYTHONPATH": os.pathsep.join(sys.path), "NUMBA_OPT": "0", "NUMBA_DISABLE_JIT": "0"}
    command = [sys.executable, "-P", "-m", "npu.engine.build"]
    done = subprocess.run(command, env=os.environ | settings, capture_output=True, check=False)
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip()[-_LONGEST_CAUSE:]
        raise EngineError(
            f"the simulator does not compile on this machine, which is no fault of the kernels. "
            f"`python -m npu.engine.build` ended with status {done.returncode}: {cause}"
        )
    return done.stdout


def _cached(file: Path) -> bytes | None:
    with suppress(OSError):
        checksum, _, code = file.read_bytes().partition(b"\n")
        if checksum.decode("latin-1") == hashlib.sha256(code).hexdigest():  # else it is half written
            return code
    return None


def _object_code() -> bytes:
    file = _cache_file()
    if code := _cached(file):
        return code
    with suppress(OSError):
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("ab") as kept:
            fcntl.flock(kept, fcntl.LOCK_EX)  # one job compiles, and the others wait for it
            if not (code := _cached(file)):
                code = _compile()
                file.write_bytes(hashlib.sha256(code).hexdigest().encode() + b"\n" + code)
    return code or _compile()  # with nowhere to keep it, each process compiles it


@cache
def _linker() -> Any:
    bounds.provide_symbols()
    linker = llvm.create_mcjit_compiler(llvm.parse_assembly(""), processor.target_machine())
    linker.add_object_file(llvm.ObjectFileRef.from_data(_object_code()))
    linker.finalize_object()
    return linker


def load_engine() -> Any:
    """The compiled `interpreter.advance`."""
    number = ctypes.c_int64
    signature = ctypes.CFUNCTYPE(number, number, ctypes.c_char_p, number, number)
    return signature(_linker().get_function_address(ENTRY_POINT))
