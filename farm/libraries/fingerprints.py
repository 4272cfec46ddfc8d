"""Digests of code that lies outside a version: files, folders and installed distributions."""

import base64
import csv
import hashlib
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from importlib.metadata import Distribution
from pathlib import Path

from platformdirs import user_cache_path

# A larger distribution's own list of hashes is trusted for files that have not been written since.
ALWAYS_READ_BYTES = 4 * 2**20
# Logs and caches that a package writes beside its code must not change its digest.
_CODE = re.compile(r"\.(py|so(\.\d+)*|dylib|o|a|bin|c|cc|cpp|h|hpp|cu|cuh|cl|ptx|cubin|metal)$")


def file_digest(path: str) -> str:
    """In the form that a distribution's RECORD has. Empty for a file that cannot be read."""
    try:
        status = os.stat(path)  # noqa: PTH116 (pathlib would take most of the time)
        identity = f"{path} {status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        return _remembered(path, identity) if status.st_size > ALWAYS_READ_BYTES else _read(path)
    except OSError:
        return ""


def _read(path: str) -> str:
    with open(path, "rb") as file:  # noqa: PTH123
        digest = hashlib.file_digest(file, "sha256").digest()
    return "sha256=" + base64.urlsafe_b64encode(digest).decode().rstrip("=")


def _remembered(path: str, identity: str) -> str:
    """A toolkit's libraries run to gigabytes, so each is read once."""
    note = user_cache_path("npu-farm") / "digests" / hashlib.sha256(os.fsencode(identity)).hexdigest()
    with suppress(OSError):
        if known := note.read_text():
            return known
    digest = _read(path)
    with suppress(OSError):
        note.parent.mkdir(parents=True, exist_ok=True)
        note.write_text(digest)
    return digest


def _combined(digests: Iterable[tuple[str, str]]) -> str:
    return hashlib.sha256(repr(sorted(digests)).encode()).hexdigest()


def module_digest(path: Path) -> str:
    """Of a module's file, or of the code in a package's folder."""
    if not path.is_dir():
        return file_digest(str(path))
    files = (os.path.join(top, name) for top, _, names in os.walk(path) for name in names)  # noqa: PTH118
    return _combined((one.removeprefix(str(path)), file_digest(one)) for one in files if _CODE.search(one))


def distribution_digest(info: Path) -> str:
    """Of the files that a `.dist-info` folder lists, as they are now."""
    record, root = info / "RECORD", f"{info.parent}/"
    installed_at = record.stat().st_mtime_ns
    rows = _listed_files(record, installed_at)
    trusted = sum(size for _, _, size in rows) > ALWAYS_READ_BYTES

    def digest_now(name: str, recorded: str, size: int) -> str:
        with suppress(OSError):
            status = os.stat(root + name)  # noqa: PTH116
            if trusted and recorded and status.st_size == size and status.st_mtime_ns <= installed_at:
                return recorded
        return file_digest(root + name)

    return _combined((name, digest_now(name, recorded, size)) for name, recorded, size in rows)


@lru_cache(maxsize=64)
def _listed_files(record: Path, _modified: int) -> list[tuple[str, str, int]]:
    """Scripts, caches and installers' notes are left out, since they differ by machine."""
    rows = ([*row, "", ""] for row in csv.reader(record.read_text(errors="replace").splitlines()) if row)
    return [
        (name, digest, int(size) if size.isdigit() else 0)
        for name, digest, size, *_ in rows
        if not name.startswith("../") and not name.endswith(".pyc") and ".dist-info/" not in name
    ]


class Owners:
    """Finds the installed distribution that a file belongs to."""

    def __init__(self) -> None:
        self._in_folder: dict[Path, list[Path]] = {}
        self._records: dict[Path, bytes] = {}

    def of(self, path: Path) -> Path | None:
        """Its `.dist-info` folder."""
        for folder in path.parents:
            relative = path.relative_to(folder)
            entry, top = os.fsencode(f"\n{relative},"), relative.parts[0].partition(".")[0].lower()
            # Most packages are named after their distribution, so few records are read.
            for info in sorted(
                self._distributions(folder), key=lambda one: not one.name.lower().startswith(top)
            ):
                if entry in self._record(info):
                    return info
        return None

    def _distributions(self, folder: Path) -> list[Path]:
        if folder not in self._in_folder:
            self._in_folder[folder] = [record.parent for record in folder.glob("*.dist-info/RECORD")]
        return self._in_folder[folder]

    def _record(self, info: Path) -> bytes:
        if info not in self._records:
            self._records[info] = b"\n" + (info / "RECORD").read_bytes()
        return self._records[info]


def is_from_an_index(info: Path) -> bool:
    """pip and uv note where a package came from only if it was a file, a folder or a URL."""
    distribution = Distribution.at(info)
    installer = (distribution.read_text("INSTALLER") or "").strip()
    return installer == "conda" or (bool(installer) and distribution.read_text("direct_url.json") is None)
