"""Builds, kept under the digest of everything that went into them. Processes share them."""

import fcntl
import hashlib
import os
import shutil
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path

from ascendc.project.source_text import encoded
from ascendc.toolchain import CompileError

DAYS_KEPT = 30
_DONE, _ERRORS, _LOCK = "done", "errors.txt", "lock"


def digest_of(parts: Iterable[str | bytes]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(hashlib.sha256(encoded(part) if isinstance(part, str) else part).digest())
    return digest.hexdigest()[:32]


def digest_of_files(paths: Iterable[Path]) -> str:
    return digest_of(path.read_bytes() for path in sorted(paths) if path.is_file())


def is_built(key: str) -> bool:
    return (_root() / key / _DONE).exists()


def built(key: str, build: Callable[[Path], object]) -> Path:
    """The folder that `build` has filled. An error in the sources is remembered, and raised again."""
    folder = _root() / key
    if not is_built(key):
        folder.mkdir(exist_ok=True)
        with (folder / _LOCK).open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not is_built(key):
                _build_in(folder, build)
    os.utime(folder)
    if (folder / _ERRORS).exists():
        raise CompileError((folder / _ERRORS).read_text())
    return folder


def _build_in(folder: Path, build: Callable[[Path], object]) -> None:
    try:
        build(folder)
    except CompileError as error:
        if not error.is_about_sources:  # such as a full disk, or a compiler that was killed
            raise
        (folder / _ERRORS).write_text(error.output)
    (folder / _DONE).touch()


@cache
def _root() -> Path:
    root = user_cache_path("npu-farm") / "ascendc-builds"
    root.mkdir(parents=True, exist_ok=True)
    oldest = time.time() - DAYS_KEPT * 86400
    for entry in os.scandir(root):
        with suppress(OSError):  # Another process may be removing it too.
            if entry.stat().st_mtime < oldest:
                Path(entry.path, _DONE).unlink(missing_ok=True)
                shutil.rmtree(entry.path)
    return root
