"""Notices the modules, shared libraries and programs that a host's library uses, also in mid-run."""

import os
import re
import sys
import sysconfig
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

# The C runtime, and what Python's standard library links. Every machine has its own.
_SYSTEM_LIBRARY = re.compile(
    r"/(ld-|libnss_|libpython)[^/]*$|/(gconv|lib-dynload)/|/lib(c|m|mvec|dl|rt|pthread|util|resolv|crypt|nsl"
    r"|gcc_s|stdc\+\+|c\+\+|atomic|gomp|ffi|z|zstd|bz2|lzma|ssl|crypto|expat|uuid|sqlite3|mpdec|readline"
    r"|tinfow?|ncursesw?)[.-][^/]*$"
)
_SHARED_LIBRARY = re.compile(r" (/.*\.so(?:\.\d+)*)$", re.MULTILINE)
# What a just-in-time compiler keeps between processes.
_COMPILER_CACHE = re.compile(r"/(torchinductor_[^/]*|torch_extensions|\.triton|__pycache__|kernel_meta)/")
# The host imports these before the library does.
_PRELOADED = frozenset({"numpy", "ml_dtypes"})


class LoadedCode:
    """Made before the library is loaded."""

    def __init__(self) -> None:
        self._started = time.time()
        self._standard_library = sysconfig.get_path("stdlib")
        self._seen_modules = set(sys.modules) - _PRELOADED
        self._module_count = 0
        self._seen_files: set[str] = set()
        self._seen_operators: set[str] = set()
        # Python files that were executed, and programs that were started, since the last news.
        self._run_by_path: set[str] = set()

        # Every id() is an event too, and Python takes three times as long to call a bound method for it.
        def hook(event: str, arguments: tuple[Any, ...]) -> None:
            if event in {"exec", "subprocess.Popen"}:
                self._note_event(event, arguments)

        sys.addaudithook(hook)

    def _note_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        """Neither a file that is run by its path nor a program leaves a trace in `sys.modules`."""
        if event == "exec":
            file = getattr(arguments[0], "co_filename", "")
            if (
                file.endswith(".py")
                and "-packages" not in file
                and not file.startswith(self._standard_library)
            ):
                self._run_by_path.add(file)
        else:
            program, folder = Path(os.fsdecode(arguments[0])), os.fsdecode(arguments[2] or "")
            # What is on the PATH is a tool, such as a compiler.
            is_tool = os.sep not in os.fsdecode(arguments[0]) or str(program.parent) in os.get_exec_path()
            if not is_tool and str(program) != sys.executable:
                self._run_by_path.add(str(folder / program))

    def after_call(self, op: str, *, ends_batch: bool) -> list[tuple[str, str]]:
        """Reading the memory map costs more than a small call, so it is read only at likely moments."""
        has_news = len(sys.modules) != self._module_count or not self._run_by_path <= self._seen_files
        if op in self._seen_operators and not has_news and not ends_batch:
            return []
        self._seen_operators.add(op)
        return self.news()

    def news(self) -> list[tuple[str, str]]:
        """Each new package's name and file, and then each other new file of code, with no name."""
        found, others = [], (*_shared_libraries(), *self._files_run_by_path())
        for name, file in (*self._new_packages(), *(("", file) for file in others)):
            if file not in self._seen_files:
                self._seen_files.add(file)
                if self._was_there_before(file):
                    found.append((name, os.path.realpath(file)))
        return found

    def _files_run_by_path(self) -> list[str]:
        files, self._run_by_path = self._run_by_path - self._seen_files, set()
        return sorted(files.difference(map(_file_of, list(sys.modules.values())))) if files else []

    def _new_packages(self) -> list[tuple[str, str]]:
        if len(sys.modules) == self._module_count:
            return []
        modules = dict(sys.modules)
        new_names, self._module_count = sorted(modules.keys() - self._seen_modules), len(modules)
        self._seen_modules.update(new_names)
        return [
            (name, file)
            for name in new_names
            # A package stands for all that is in it. A namespace package has no file, and stands for nothing.
            if (file := _file_of(modules[name]))
            and not any(_file_of(modules.get(name[: dot.start()])) for dot in re.finditer(r"\.", name))
            and not (file.startswith(self._standard_library) and "-packages" not in file)
        ]

    def _was_there_before(self, file: str) -> bool:
        """Code that the library has generated follows from the code that generated it."""
        with suppress(OSError):
            is_new = self._started <= Path(file).stat().st_mtime <= time.time()
            return not (is_new or _COMPILER_CACHE.search(file))
        return False


def _file_of(module: object) -> str | None:
    """Without asking the module, since a lazy one would load itself."""
    with suppress(AttributeError):
        file = object.__getattribute__(module, "__dict__").get("__file__")
        return file if isinstance(file, str) else None
    return None


def _shared_libraries() -> list[str]:
    with suppress(OSError):  # Only Linux has this file.
        files = set(_SHARED_LIBRARY.findall(os.fsdecode(Path("/proc/self/maps").read_bytes())))
        return sorted(file for file in files if not _SYSTEM_LIBRARY.search(file))
    return []
