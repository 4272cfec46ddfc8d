"""Compiles one instance of an operator's kernel: for a variant's dtypes, and for a tiling key if need be."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from pathlib import Path, PurePosixPath

from ascendc.building.cache import built, digest_of, digest_of_files
from ascendc.building.diagnosis import explained
from ascendc.building.host import INCLUDE_FOLDER, generated_headers
from ascendc.building.sources import STAGE, Sources, write_files
from ascendc.host.tiling_layout import TilingLayout
from ascendc.kernel_build import build_kernel, preprocess_kernel, sources_digest
from ascendc.launching import KernelLibrary
from ascendc.project.codes import DATA_TYPES, DTYPE_CODES, FORMAT_CODES
from ascendc.project.definition import Definition, Variant
from ascendc.project.manifest import COMPILED_ROOT, OperatorSources
from ascendc.project.names import plain
from ascendc.project.requests import DEBUG_VARIABLE, BuildError
from ascendc.project.source_text import OTHER_CHIPS, decoded, kernels_in, without_comments
from ascendc.toolchain import Compiler

ENTRY = "entry"
_UNIT, _LIBRARY = "unit.cpp", "kernel.so"
# A kernel may be named like one of these, from the C library.
_C_FUNCTIONS = re.findall(
    r"\w+",
    """abs acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh div erf erfc exp exp2 expm1
    floor fmod gamma hypot index lgamma log log10 log1p log2 pow random remainder rint round select sin sinh
    sleep sqrt tan tanh trunc""",
)
_HEADERS_FOR_KERNELS = (*INCLUDE_FOLDER.rglob("*.h"), *INCLUDE_FOLDER.with_name("runtime").iterdir())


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
        included = "".join(text for path, text in self.files.items() if not OTHER_CHIPS.search(path))
        return self._made(self.key, partial(build_kernel, included=included), _LIBRARY)

    def preprocessed(self) -> str:
        return decoded(self._made(f"{self.key}-text", preprocess_kernel, "unit.ii").read_bytes())

    def _made(self, key: str, make: Callable[[Compiler, Path, Path, list[str]], None], name: str) -> Path:
        def build(folder: Path) -> None:
            write_files({**self.files, **generated_headers(), _UNIT: self.text}, folder)
            make(
                self.compiler,
                folder / _UNIT,
                folder / name,
                [f"-I{folder}", f"-I{INCLUDE_FOLDER}", *_debug_flags()],
            )

        return built(key, build) / name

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
    tiles = any(re.search(r"\b(?:platform_ascendc|matmul_tiling)\b", text) for text in files.values())
    # Kernels have the names of types as macros, and tiling code has them as enumerators.
    tiling = [
        *(f"#undef {one.enumerator}" for one in DATA_TYPES.values()),
        '#include "npu_farm_direct_tiling.h"',
    ]
    lines = [
        '#include "npu_farm_acl.h"',
        *tiling * tiles,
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
        self._code = list(map(without_comments, self._files.values()))
        self._words = {word for text in self._code for word in re.findall(r"\w+", text)}
        if any(re.search(r"\bconstexpr\b[^;{]*\bTILING_KEY_IS\b", text) for text in self._code):
            self._words.add("TILING_KEY_VAR")

    def unit(self, variant: Variant, tiling_key: int) -> KernelUnit:
        source = self._source(variant, tiling_key)
        arguments = f"<{self._layout.template_arguments(tiling_key)}>" if self._is_template(source) else ""
        return replace(
            source, text=f"{source.text}ASCENDC_ENTRY({ENTRY}, {self._compiled_name}{arguments})\n"
        )

    @property
    def _compiled_name(self) -> str:
        return f"{self._function}_kernel" if self._function in _C_FUNCTIONS else self._function

    def _source(self, variant: Variant, tiling_key: int) -> KernelUnit:
        macros = dict(self._macros(variant)) | {"TILING_KEY_VAR": f"{tiling_key}UL"}
        pastes = bool(self._words & {"DTYPE_", "ORIG_DTYPE_", "FORMAT_"})
        is_renamed = self._compiled_name != self._function
        lines = [
            '#include "npu_farm_template_kernel.h"',
            *defined(self._own.kernel_defines),
            *(f"#define {name} {value}" for name, value in macros.items() if pastes or name in self._words),
            *[f"#define {self._function}(...) {self._compiled_name}(__VA_ARGS__)"] * is_renamed,
        ]

        def unit_with(*declarations: str) -> KernelUnit:
            text = "\n".join([*lines, *declarations, f"#include <{STAGE}/{self._path}>\n"])
            return KernelUnit(self._compiler, text, self._files)

        with explained():
            return unit_with(*self._layout.declarations(tiling_key, self._files, unit_with().preprocessed))

    def _is_template(self, source: KernelUnit) -> bool:
        """A kernel may be a template for one chip and not for another. Then only the preprocessor knows."""
        heads = [
            head for text in self._code for head in _heads_of(self._function, text) if "__global__" in head
        ]
        kinds = {"template" in head for head in heads}
        if True in kinds and (False in kinds or any(re.search(r"#\s*(?:if|el)", head) for head in heads)):
            with explained():
                return any(
                    "template" in head for head in _heads_of(self._compiled_name, source.preprocessed())
                )
        return True in kinds

    def _macros(self, variant: Variant) -> Iterator[tuple[str, object]]:
        for parameter, dtype, layout in zip(self._definition.parameters, *variant, strict=True):
            name, code = parameter.name.upper(), DTYPE_CODES[dtype]
            yield f"DTYPE_{name}", DATA_TYPES[code].kernel_type
            yield f"ORIG_DTYPE_{name}", code
            yield f"FORMAT_{name}", FORMAT_CODES[layout]


def _heads_of(function: str, code: str) -> Iterator[str]:
    """What stands before the name in each declaration of the function."""
    for found in re.finditer(rf"\bvoid\b[^;{{}}(]*\b{function}\s*\(", code):
        start = max(code.rfind(mark, 0, found.start()) for mark in ";{}")
        yield re.sub(r"#\s*(?:include|line).*", "", code[start + 1 : found.end()])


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
