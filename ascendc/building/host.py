"""Compiles an operator's op_host/ into a library. Each source is built, and cached, on its own."""

import os
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path

from ascendc.building.cache import built, digest_of, digest_of_files
from ascendc.building.sources import STAGE, Sources, write_files
from ascendc.project.codes import codes_header
from ascendc.project.manifest import OperatorSources
from ascendc.toolchain import CompileError, Compiler

_PACKAGE = Path(__file__).parents[1]
INCLUDE_FOLDER, _RUNTIME = _PACKAGE / "host" / "include", _PACKAGE / "host" / "runtime"
_KERNEL_TILING = _PACKAGE / "include" / "kernel_tiling" / "kernel_tiling.h"
FLAGS = (
    "-std=c++17",
    "-fPIC",
    "-g1",
    "-fno-strict-aliasing",
    f"-I{INCLUDE_FOLDER}",
    f"-I{_PACKAGE / 'include'}",
)
# A project's warnings are not our business, and each compiler accepts some things that the other does not.
_LENIENT = ("-w", "-fpermissive", "-Wno-narrowing")
_HEADER, _OBJECT, _LIBRARY = "prelude.h", "code.o", "host.so"
_UNDEFINED = re.compile(r"undefined (?:reference to `|symbol: )(\w+)")


def host_library(compiler: Compiler, sources: Sources, operator: OperatorSources) -> Path:
    compile_own = partial(_project_object, compiler, sources, [f"-D{one}" for one in operator.host_defines])
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        own = pool.map(compile_own, operator.host)
        helpers = [pool.submit(compile_own, path) for path in dict.fromkeys(operator.helpers)]
        ours = pool.map(partial(_runtime_object, compiler), sorted(_RUNTIME.glob("*.cpp")))
        objects = [*ours, *own]
        objects += [one.result() for one in helpers if not isinstance(one.exception(), CompileError)]
    return built(digest_of(map(str, objects)), partial(_link, compiler, objects)) / _LIBRARY


def generated_headers() -> dict[str, str]:
    return {"npu_farm_codes.h": codes_header()}


@cache
def _prelude(compiler: Compiler) -> list[str]:
    """The flags that put our precompiled headers before a source."""

    def build(folder: Path) -> None:
        write_files(generated_headers() | {_HEADER: '#include "npu_farm_host.h"\n'}, folder)
        output = folder / f"{_HEADER}.{'pch' if compiler.is_clang else 'gch'}"
        # clang++ would refuse the result once a header's time has changed, though its text has not.
        timeless = ["-Xclang", "-fno-pch-timestamp"] * compiler.is_clang
        compiler.run(
            [*FLAGS, *_LENIENT, *timeless, f"-I{folder}", "-xc++-header", folder / _HEADER, "-o", output]
        )

    headers = digest_of_files([*INCLUDE_FOLDER.rglob("*"), _KERNEL_TILING])
    folder = built(digest_of([compiler.identity, headers, codes_header(), *FLAGS, *_LENIENT]), build)
    return [*FLAGS, *_LENIENT, f"-I{folder}", "-include", str(folder / _HEADER)]


def _runtime_object(compiler: Compiler, source: Path) -> Path:
    flags = _prelude(compiler)
    key = digest_of([*flags, source.name, digest_of_files(_RUNTIME.iterdir())])
    return built(key, lambda folder: compiler.run([*flags, "-c", source, "-o", folder / _OBJECT])) / _OBJECT


def _project_object(compiler: Compiler, sources: Sources, defines: Sequence[str], path: str) -> Path:
    files, flags = sources.needed_by([path]), [*_prelude(compiler), *defines]

    def build(folder: Path) -> None:
        write_files(files, folder)
        compiler.run([*flags, f"-I{folder}", "-xc++", "-c", folder / STAGE / path, "-o", folder / _OBJECT])

    return built(digest_of([*flags, *files.values()]), build) / _OBJECT


def _link(compiler: Compiler, objects: Sequence[Path], folder: Path) -> None:
    """Code for other chips is not compiled, so what it defines is missing. Calling that is reported."""
    # Hidden symbols keep two operators, or two versions of one, from sharing their registries.
    (folder / "exports").write_text("{ global: npu_farm_*; local: *; };")
    options = (
        f"-Wl,-z,defs,-z,muldefs,--wrap=__cxa_atexit,--no-demangle,--version-script={folder / 'exports'}"
    )
    command: list[str | Path] = ["-shared", options, *objects, "-o", folder / _LIBRARY]
    try:
        compiler.run(command)
    except CompileError as error:
        missing = sorted(set(_UNDEFINED.findall(error.output)))
        compiler.run([*command, *(f"-Wl,--defsym={name}=npu_farm_missing_function" for name in missing)])
