"""Compiles a kernel against our headers, and the runtime that all kernels share."""

import hashlib
import json
import tempfile
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path

from ascendc import core_types
from ascendc.core_types import Outline, calls_in, may_use_cube
from ascendc.generated_header import generated_header
from ascendc.project.source_text import decoded
from ascendc.toolchain import Compiler

INCLUDE_FOLDER = Path(__file__).with_name("include")
# What debugging information calls that folder. A build in the cache may come from another installation.
INCLUDE_ALIAS = Path("/npu-farm/include")
_HEADER = INCLUDE_FOLDER / "kernel_operator.h"
RUNTIME_FOLDER = Path(__file__).with_name("runtime")
# Beside a kernel's library, if it may run on cube cores: its code for those, and each kernel's cores.
CUBE_SUFFIX, CORES_SUFFIX = ".cube.so", ".cores.json"

CUBE_FLAG = "-DNPU_FARM_CUBE_CORE"

# Frame pointers give a hazard its line.
_COMMON = ("-std=c++20", "-fPIC", "-fno-omit-frame-pointer", "-fno-strict-aliasing")
# Optimising takes longer than it saves. The sanitizers' hooks are our own: see runtime/pointers.cpp.
_KERNEL = (
    *("-O0", "-gdwarf-4", "-g1", "-w", "-fvisibility=hidden", "-fno-builtin", "-fno-threadsafe-statics"),
    *("-fwrapv", "-funsigned-char", "-fsanitize=thread,integer-divide-by-zero", "-Wno-narrowing"),
)
_FOR_GCC = ("-fpermissive", "--param=tsan-instrument-func-entry-exit=0")
_FOR_CLANG = (
    *("-fno-strict-return", "-fdelayed-template-parsing", "-Wno-c++11-narrowing"),
    *("-mllvm", "-tsan-instrument-func-entry-exit=0", "-mllvm", "-tsan-instrument-read-before-write"),
)


def build_kernel(
    compiler: Compiler, source: Path, output: Path, flags: Sequence[str] = (), included: str = ""
) -> None:
    """Compile and link one source, before which kernel_operator.h is included.

    `included` is the text of the files that it includes. If nothing names the cube, it is compiled only once.
    """
    with tempfile.TemporaryDirectory() as folder:
        compiled = Path(folder, "kernel.o")

        def build(library: Path, *side: str) -> None:
            options = [*_precompiled_flags(compiler, flags, side), "-ffunction-sections"]
            compiler.run([*options, *flags, "-c", source, "-o", compiled])
            wraps = "-Wl,--wrap=memcpy,--wrap=memmove,--wrap=memset,-z,defs"
            compiler.run(["-shared", compiled, runtime_library(compiler), wraps, "-o", library])

        outline = Outline("")
        if may_use_cube(decoded(source.read_bytes()) + included):
            text = Path(folder, "outline")
            preprocess_kernel(compiler, source, text, [*flags, "-DNPU_FARM_OUTLINE"])
            outline = Outline(decoded(text.read_bytes()).partition("NPU_FARM_END_OF_HEADERS")[2])
        if has_vector_side := outline.may_need("vector"):
            build(output)
        if outline.may_need("cube"):
            vector_calls = calls_in(compiled) if has_vector_side else {}
            build(output.with_suffix(CUBE_SUFFIX) if has_vector_side else output, CUBE_FLAG)
            cores = outline.cores_by_symbol(vector_calls, calls_in(compiled))
            output.with_suffix(CORES_SUFFIX).write_text(json.dumps(cores))


def check_kernel(compiler: Compiler, source: Path, flags: Sequence[str] = ()) -> None:
    """Raise what `build_kernel` would, short of linking, in less time."""
    compiler.run([*_kernel_flags(compiler), *flags, "-fsyntax-only", source])


def preprocess_kernel(compiler: Compiler, source: Path, output: Path, flags: Sequence[str] = ()) -> None:
    compiler.run([*_kernel_flags(compiler), *flags, "-E", "-P", source, "-o", output])


def include_flags() -> list[str]:
    """The language, and where our headers are."""

    def write(header: Path) -> None:
        header.write_text(generated_header())

    header = _cached("include/npu_farm/generated.h", write)
    return [*_COMMON, f"-I{INCLUDE_FOLDER}", f"-I{header.parents[1]}"]


def runtime_library(compiler: Compiler) -> Path:
    """Whichever compiler builds it first serves the kernels of all."""
    name = f"libnpu_farm_{sources_digest()}.so"

    def build(library: Path) -> None:
        # As one unit, the headers are read once.
        parts = [flag for path in sorted(RUNTIME_FOLDER.glob("*.cpp")) for flag in ("-include", str(path))]
        options = [
            "-O1",
            "-shared",
            "-fno-semantic-interposition",
            "-U_FORTIFY_SOURCE",
            f"-Wl,-soname,{name}",
        ]
        compiler.run([*include_flags(), *options, *parts, "-x", "c++", "/dev/null", "-ldl", "-o", library])

    return _cached(name, build)


def _kernel_flags(compiler: Compiler) -> list[str]:
    return [*_options(compiler), "-include", str(_HEADER)]


def _options(compiler: Compiler) -> list[str]:
    own = _FOR_CLANG if compiler.is_clang else _FOR_GCC
    return [*include_flags(), *_KERNEL, *own, f"-fdebug-prefix-map={INCLUDE_FOLDER}={INCLUDE_ALIAS}"]


def _precompiled_flags(compiler: Compiler, flags: Sequence[str], side: Sequence[str]) -> list[str]:
    """Our headers are most of a small kernel. g++ reads their text if it cannot use the result."""
    if compiler.is_clang or any(flag.startswith("-g") for flag in flags):
        return [*_kernel_flags(compiler), *side]
    options = [*_options(compiler), *side]
    name = f"{hashlib.sha256(repr([compiler.identity, options]).encode()).hexdigest()[:20]}.h"
    header = _cached(name, lambda path: path.write_text(f"#include <{_HEADER.name}>\n"))
    _cached(f"{name}.gch", lambda path: compiler.run([*options, "-xc++-header", header, "-o", path]))
    return [*options, "-include", str(header)]


@cache
def sources_digest() -> str:
    sources = [
        *INCLUDE_FOLDER.rglob("*.h"),
        *RUNTIME_FOLDER.iterdir(),
        Path(__file__),
        Path(core_types.__file__),
    ]
    digest = hashlib.sha256(generated_header().encode())
    for path in sorted(sources):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:20]


def _cached(name: str, make: Callable[[Path], object]) -> Path:
    """A file appears whole or not at all, so processes that make it at the same time do no harm."""
    path = user_cache_path("npu-farm") / "ascendc-runtime" / sources_digest() / name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            make(Path(folder, path.name))
            Path(folder, path.name).replace(path)
    return path
