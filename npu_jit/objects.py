"""Object files, which are compiled once and kept in the user's cache folder."""

import fcntl
import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import llvmlite.binding as llvm
import platformdirs

from npu_jit import processor


@cache
def _target() -> bytes:
    return repr(
        (llvmlite.__version__, llvm.get_process_triple(), processor.name(), processor.features())
    ).encode()


def _read(file: Path) -> bytes | None:
    with suppress(OSError):
        checksum, _, code = file.read_bytes().partition(b"\n")
        if checksum.decode("latin-1") == hashlib.sha256(code).hexdigest():  # else it is half written
            return code
    return None


def _file(name: str, source: bytes) -> Path:
    """Named after all that its code depends on: the source, the compiler and the processor."""
    digest = hashlib.sha256(source + _target()).hexdigest()[:20]
    return platformdirs.user_cache_path("npu-farm") / f"{name}-{digest}.o"


def kept(name: str, source: bytes) -> bytes | None:
    """The code, if it has been compiled before."""
    return _read(_file(name, source))


def cached(name: str, source: bytes, build: Callable[[], bytes]) -> bytes:
    file = _file(name, source)
    if code := _read(file):
        return code
    with suppress(OSError):
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("ab") as kept:
            fcntl.flock(kept, fcntl.LOCK_EX)  # one job compiles, and the others wait for it
            if not (code := _read(file)):
                code = build()
                file.write_bytes(hashlib.sha256(code).hexdigest().encode() + b"\n" + code)
    return code or build()  # with nowhere to keep it, each process compiles it


@cache
def _linker() -> Any:
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), processor.target_machine())


def load(code: bytes, symbol: str) -> int:
    """The address of a function in an object file, which stays loaded."""
    _linker().add_object_file(llvm.ObjectFileRef.from_data(code))
    _linker().finalize_object()
    return int(_linker().get_function_address(symbol))
