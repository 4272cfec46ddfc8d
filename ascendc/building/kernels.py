"""Compiles one instance of an operator's kernel: for a variant's dtypes, and for a tiling key if need be."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path, PurePosixPath

from ascendc.building.cache import built, digest_of, digest_of_files
from ascendc.building.host import INCLUDE_FOLDER, generated_headers
from ascendc.building.sources import STAGE, Sources, write_files
from ascendc.host.tiling_layout import TilingLayout
from ascendc.kernel_build import build_kernel, sources_digest
from ascendc.launching import KernelLibrary
from ascendc.project.codes import DATA_TYPES, DTYPE_CODES, FORMAT_CODES
from ascendc.project.definition import Definition, Variant
from ascendc.project.manifest import COMPILED_ROOT, OperatorSources
from ascendc.project.names import plain
from ascendc.project.requests import DEBUG_VARIABLE, BuildError
from ascendc.project.source_text import kernels_in, without_comments
from ascendc.toolchain import Compiler

ENTRY = "entry"
_UNIT, _LIBRARY = "unit.cpp", "kernel.so"
_HEADERS_FOR_KERNELS = (
    INCLUDE_FOLDER / "npu_farm_acl.h",
    INCLUDE_FOLDER / "npu_farm_template_kernel.h",
    INCLUDE_FOLDER / "npu_farm_host" / "template_constants.h",
)


@dataclass(frozen=True)
class KernelUnit:
    """Generated code, and the project's files that it includes."""

    compiler: Compiler
    text: str
    files: Mapping[str, str]

    @cached_property
    def key(self) -> str:
        tools = [self.compiler.identity, _kernel_headers_digest(), *_debug_flags()]
        return digest_of([*tools, self.text, *self.files.values()])

    def build(self) -> Path:
        def build(folder: Path) -> None:
            write_files({**self.files, **generated_headers(), _UNIT: self.text}, folder)
            build_kernel(
                self.compiler,
                folder / _UNIT,
                folder / _LIBRARY,
                [f"-I{folder}", f"-I{INCLUDE_FOLDER}", *_debug_flags()],
            )

        return built(self.key, build) / _LIBRARY

    def load(self) -> KernelLibrary:
        return KernelLibrary(self.build(), root=Path(COMPILED_ROOT))


def _debug_flags() -> list[str]:
    return ["-g2"] if os.environ.get(DEBUG_VARIABLE) else []


@cache
def _kernel_headers_digest() -> str:
    return digest_of([sources_digest(), digest_of_files(_HEADERS_FOR_KERNELS), *generated_headers().values()])


def defined(defines: Sequence[str]) -> Iterator[str]:
    """`NAME=value`, as on a command line."""
    for define in defines:
        name, _, value = define.partition("=")
        yield f"#define {name} {value or 1}"


def direct_unit(
    compiler: Compiler, files: Mapping[str, str], path: str, function: str, defines: Sequence[str]
) -> KernelUnit:
    """For a source that has no operator project around it."""
    lines = [
        '#include "npu_farm_acl.h"',
        *defined(defines),
        f"#include <{STAGE}/{path}>",
        f"ASCENDC_ENTRY({ENTRY}, {function})\n",
    ]
    return KernelUnit(compiler, "\n".join(lines), files)


class OperatorKernel:
    """The source of an operator's kernel. What it never mentions does not lead to another build."""

    def __init__(
        self,
        compiler: Compiler,
        sources: Sources,
        own: OperatorSources,
        definition: Definition,
        layout: TilingLayout,
    ) -> None:
        self._compiler, self._own, self._definition, self._layout = compiler, own, definition, layout
        self._path, self._function = _entry_of(definition, own.kernels, sources)
        self._files = sources.needed_by([self._path])
        self._words = {word for text in self._files.values() for word in re.findall(r"\w+", text)}
        self._is_template = any(
            re.search(
                rf"\btemplate\s*<[^;{{}}]*\b__global__\b[^;{{}}]*\b{self._function}\s*\(",
                without_comments(text),
            )
            for text in self._files.values()
        )

    def unit(self, variant: Variant, tiling_key: int) -> KernelUnit:
        macros = dict(self._macros(variant)) | {"TILING_KEY_VAR": f"{tiling_key}UL"}
        pastes = bool(self._words & {"DTYPE_", "ORIG_DTYPE_", "FORMAT_"})
        # A kernel may be named like a function of the C library.
        function = f"{self._function}_kernel" if self._function in _c_functions() else self._function
        arguments = self._layout.template_arguments(tiling_key) if self._is_template else None
        lines = [
            '#include "npu_farm_template_kernel.h"',
            *defined(self._own.kernel_defines),
            *(f"#define {name} {value}" for name, value in macros.items() if pastes or name in self._words),
            *[f"#define {self._function}(...) {function}(__VA_ARGS__)"] * (function != self._function),
            *self._layout.declarations(tiling_key, self._files),
            f"#include <{STAGE}/{self._path}>",
            f"ASCENDC_ENTRY({ENTRY}, {function}{'' if arguments is None else f'<{arguments}>'})",
        ]
        return KernelUnit(self._compiler, "\n".join([*lines, ""]), self._files)

    def _macros(self, variant: Variant) -> Iterator[tuple[str, object]]:
        for parameter, dtype, layout in zip(self._definition.parameters, *variant, strict=True):
            name, code = parameter.name.upper(), DTYPE_CODES[dtype]
            yield f"DTYPE_{name}", DATA_TYPES[code].kernel_type
            yield f"ORIG_DTYPE_{name}", code
            yield f"FORMAT_{name}", FORMAT_CODES[layout]


def _entry_of(definition: Definition, paths: Sequence[str], sources: Sources) -> tuple[str, str]:
    """The file to compile, and the kernel's name in it."""
    file = plain(definition.extended.get("opFile.value", definition.name))
    function = plain(definition.extended.get("opInterface.value", definition.name))
    found = [(path, name) for path in paths for name in kernels_in(sources.needed_by([path]).values())]
    named = [(path, name) for path, name in found if plain(name) == function]
    in_file = [(path, name) for path, name in named or found if plain(PurePosixPath(path).stem) == file]
    if best := in_file or named or found * (len(found) == 1):
        return best[0]
    raise BuildError(f"op_kernel/ has no __global__ function that is named after {definition.name}")


@cache
def _c_functions() -> frozenset[str]:
    maths = "acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc exp exp2 expm1 floor"
    more = (
        "fmod gamma hypot lgamma log log10 log1p log2 pow remainder rint round sin sinh sqrt tan tanh trunc"
    )
    return frozenset([*maths.split(), *more.split(), "abs", "div", "index", "select", "sleep", "random"])
