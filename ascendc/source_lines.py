"""From a call stack of compiled code to the line of the kernel that is in it."""

import ctypes
import os
import re
import subprocess
from collections.abc import Iterator
from functools import cache
from itertools import count
from pathlib import Path

from ascendc.kernel_build import INCLUDE_ALIAS

_PLACE = re.compile(r"^(.+):([1-9]\d*)", re.MULTILINE)


class SourceLines:
    def __init__(self, runtime: ctypes.CDLL) -> None:
        self._frame = runtime.npu_farm_frame
        self._frame.restype = ctypes.c_char_p
        self._frame.argtypes = (ctypes.c_int64, ctypes.c_int, ctypes.c_void_p)
        self.roots: dict[str, Path] = {}  # for each kernel's library, the folder that its lines start from
        self.line_of = cache(self._find_line)

    def _find_line(self, site: int) -> str:
        """The innermost line that is not in our headers."""
        frames = [(library, offset) for library, offset in self._frames(site) if library in self.roots]
        if frames:
            library, _ = frames[0]
            command = ["addr2line", "--inlines", "--exe", library, *(hex(offset) for _, offset in frames)]
            listing = os.fsdecode(subprocess.run(command, capture_output=True, check=False).stdout)
            for file, line in _PLACE.findall(listing):
                path, root = Path(os.path.normpath(file)), self.roots[library]
                if not path.is_relative_to(INCLUDE_ALIAS):
                    return f"{path.relative_to(root) if path.is_relative_to(root) else path}:{line}"
        return "the kernel's start"

    def _frames(self, site: int) -> Iterator[tuple[str, int]]:
        offset = ctypes.c_int64()
        for depth in count():
            if not (library := self._frame(site, depth, ctypes.byref(offset))):
                return
            yield os.fsdecode(library), offset.value
