"""Loads the engine's machine code from the user's cache, so that only the first run ever imports numba."""

import ctypes
import os
import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import Any

from npu.engine import bounds
from npu_jit import objects, processor

ENTRY_POINT = "advance"
_ENGINE = Path(__file__).parent
_PYTHON_SIDE = ("diagnosis", "loader", "machine")
_LONGEST_CAUSE = 1500  # characters of the compiler's last words


class EngineError(RuntimeError):
    """The simulator cannot be built on this machine."""


def _source() -> bytes:
    sources = [path for path in sorted(_ENGINE.glob("*.py")) if path.stem not in _PYTHON_SIDE]
    sources += [_ENGINE.parent / "isa.py", _ENGINE.parent / "dtypes.py", Path(processor.__file__)]
    return b"".join(path.read_bytes() for path in sources) + bytes([bounds.ENABLED])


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


@cache
def _address() -> int:
    bounds.provide_symbols()
    return objects.load(objects.cached("engine", _source(), _compile), ENTRY_POINT)


def load_engine() -> Any:
    """The compiled `interpreter.advance`."""
    number = ctypes.c_int64
    signature = ctypes.CFUNCTYPE(number, number, ctypes.c_char_p, number, number)
    return signature(_address())
