"""The C++ compiler of this machine."""

import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

_HOW_TO_INSTALL = "Install g++ or clang++ (on Debian and Ubuntu: apt install g++), or set CXX to one"


class MissingCompilerError(RuntimeError):
    """No C++ compiler was found."""


class CompileError(RuntimeError):
    """The compiler refused a source. `output` is all that it printed."""

    def __init__(self, output: str) -> None:
        super().__init__(output)
        self.output = output

    @property
    def is_about_sources(self) -> bool:
        """Whether it names a line, and so would come again."""
        return bool(re.search(r":\d+: (fatal )?error: ", self.output)) and "No space left" not in self.output


@dataclass(frozen=True)
class Compiler:
    path: str
    identity: str  # what `--version` prints, for the keys of caches

    @property
    def is_clang(self) -> bool:
        return "clang" in self.identity

    def run(self, arguments: Sequence[str | Path]) -> str:
        """Gives the warnings, or raises `CompileError`."""
        # In the C locale, messages are in English and quote with plain apostrophes.
        done = subprocess.run(
            [self.path, *arguments],
            env=os.environ | {"LC_ALL": "C"},
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
        if done.returncode:
            raise CompileError(done.stderr)
        return done.stderr


def find_compiler(name: str | None = None) -> Compiler:
    """The one named, or else `$CXX`, g++ or clang++."""
    chosen = name or os.environ.get("CXX")
    for candidate in [chosen] if chosen else ["g++", "clang++"]:
        if path := shutil.which(candidate):
            return _described(path)
    missing = f"the C++ compiler {chosen} was not found" if chosen else "no C++ compiler was found"
    raise MissingCompilerError(f"Ascend C must be compiled, and {missing}. {_HOW_TO_INSTALL}.")


@cache
def _described(path: str) -> Compiler:
    return Compiler(path, subprocess.run([path, "--version"], capture_output=True, text=True).stdout)
