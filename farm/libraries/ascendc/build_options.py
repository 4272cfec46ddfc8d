"""What a project's own configuration says about compiling a kernel for the 910B."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Any

from ascendc.project.definition import SOCS
from ascendc.project.names import plain
from ascendc.project.source_text import decoded
from farm.libraries.ascendc.includes import HOST, KERNEL, SourceFiles
from farm.libraries.trees import joined

_CMAKE_FILE = "CMakeLists.txt"
# Where CANN's operator repositories list the options of all their kernels.
_OPTIONS_FILE = "ascendc_config.json"
_COMMAND = re.compile(r"\b(add_ops_compile_options|npu_op_kernel_options|add_kernel_sources)\s*\(([^)]*)\)")
_AUTO_SYNC = re.compile(r"(?:--cce-auto-sync=|\bAUTO_SYNC )(\w+)")
_DEFINITIONS = re.compile(r"\b(?:target|add)_compile_definitions\s*\(([^)]*)\)")
# Of a choice, $<IF:condition,first,second>, this takes the second.
_DEFINITION = re.compile(r'(?<!\S)(?:-D)?(\w+)=(?:\$<IF:\S*,)?("[\w ]*"|\w+)>?(?!\S)')
_SETTLING = re.compile(r"#\s*(?:define\s+\w+|(?:el)?if.*)")
_KEYWORDS = ("COMPUTE_UNIT", "OPTIONS")


def kernel_options(files: SourceFiles, project: str, operator: str) -> str:
    """The words of the CMake commands that set options for this operator."""
    paths = [joined(project, folder, _CMAKE_FILE) for folder in ("", HOST, KERNEL)]
    texts = [_cmake_text(files, path) for path in paths]
    commands = [
        (name, text.replace('"', " ").split()) for one in texts for name, text in _COMMAND.findall(one)
    ]
    return " ".join(word for name, words in commands if _applies(name, words, operator) for word in words)


def _applies(command: str, words: list[str], operator: str) -> bool:
    socs = [word.lower() for word in words if re.match(r"ascend\d|kirin", word, re.IGNORECASE)]
    if socs and not any(soc.startswith(SOCS[0]) for soc in socs):
        return False
    named = words[: next((at for at, word in enumerate(words) if word in _KEYWORDS), len(words))]
    is_for_all = command == "add_kernel_sources" or "ALL" in named or any("${" in word for word in named)
    return is_for_all or plain(operator) in map(plain, named)


def defines_in(options: str) -> list[str]:
    return [define for define in re.findall(r"(?<!\S)-D(\S+)", options) if "$" not in define]


def host_defines(files: SourceFiles, sources: Sequence[str]) -> list[str]:
    """Macros that host code uses and never defines or tests, as the CMake files above it set them."""
    reached = files.reached_from(sources)
    given: dict[str, str] = {}
    for path in _cmake_files_above(files, reached):
        for words in _DEFINITIONS.findall(_cmake_text(files, path)):
            for name, value in _DEFINITION.findall(words):
                given.setdefault(name, value)
    code = "\n".join(map(files.code, reached))
    used = set(re.findall(r"\w+", code)) if given else set()
    settled = {word for line in _SETTLING.findall(code) for word in re.findall(r"\w+", line)}
    return [f"{name}={value}" for name, value in given.items() if name in used - settled]


def _cmake_files_above(files: SourceFiles, paths: Sequence[str]) -> Iterator[str]:
    folders = dict.fromkeys(joined(str(one)) for path in paths for one in PurePosixPath(path).parents)
    for folder in (one for one in folders if one.startswith(files.top)):
        yield joined(folder, _CMAKE_FILE)
        if files.tree.is_folder(modules := joined(folder, "cmake")):
            yield from (
                joined(modules, name) for name in files.tree.names_in(modules) if name.endswith(".cmake")
            )


def _cmake_text(files: SourceFiles, path: str) -> str:
    return re.sub(r"#.*", "", decoded(files.tree.read(path))) if files.tree.is_file(path) else ""


def auto_sync_of(files: SourceFiles, operator: str, options: str) -> bool:
    """Whether the compiler orders the vector pipe. It does unless the project says otherwise."""
    if said := _AUTO_SYNC.findall(options):
        return said[-1].lower() not in ("off", "false")
    for entry in _listed_options(files):
        if entry.get("name") == operator and SOCS[0] in entry.get("compute_units", SOCS):
            setting = entry.get("auto_sync", True)
            return (setting.get(SOCS[0], True) if isinstance(setting, dict) else setting) is not False
    return True


def _listed_options(files: SourceFiles) -> Iterator[dict[str, Any]]:
    for path in files.named(_OPTIONS_FILE):
        with suppress(ValueError, TypeError):
            yield from (one for one in json.loads(decoded(files.tree.read(path))) if isinstance(one, dict))
