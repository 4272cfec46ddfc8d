"""A version is content: the files of a library, named by their digest."""

import hashlib
import io
import json
import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePath

from farm.errors import UsageError
from farm.project.settings import ProjectSettings, parse

MAX_BYTES = 512 * 2**20
MAX_FILES = 20_000

_VERSION = re.compile(rb"""^__version__\s*(?::\s*str\s*)?=\s*["']([\w.+!-]+)["']""", re.MULTILINE)


@dataclass(frozen=True)
class Snapshot:
    library: str
    label: str
    # What the host imports: a module among the files or requirements, or a built-in adapter.
    module: str
    files: Mapping[str, bytes] = field(default_factory=dict, repr=False)
    # Exact versions, installed into an environment of their own.
    requirements: tuple[str, ...] = ()
    # For a package of the farm's own environment: {distribution: digest of its files}.
    installed: Mapping[str, str] = field(default_factory=dict)
    # The text of its farm.toml, if it has one, and the folder among the files that its paths start from.
    project_text: str = ""
    project_folder: str = ""
    # These place the version in its library's history.
    number: str = ""
    commit: str = ""
    commit_time: float | None = None
    commit_depth: int = 0
    origin: str = ""

    @cached_property
    def digest(self) -> str:
        digest = hashlib.sha256(json.dumps([self.requirements, dict(self.installed)]).encode())
        if self.project_text:
            digest.update(json.dumps([self.project_text, self.project_folder]).encode())
        for name in sorted(self.files):
            digest.update(json.dumps([name, len(self.files[name])]).encode())
            digest.update(self.files[name])
        return digest.hexdigest()

    @property
    def title(self) -> str:
        return title_of(self.label, self.digest)

    @property
    def project(self) -> ProjectSettings:
        return parse(self.project_text)

    def archive(self) -> bytes:
        return _zipped(self.files, zipfile.ZIP_DEFLATED)


def _zipped(files: Mapping[str, bytes], compression: int) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", compression, compresslevel=1) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def unpack(files: Mapping[str, bytes], folder: Path) -> None:
    """By way of zipfile, which drops `..` and leading slashes, and never makes links."""
    zipfile.ZipFile(io.BytesIO(_zipped(files, zipfile.ZIP_STORED))).extractall(folder)


def title_of(label: str, digest: str) -> str:
    return label or digest[:8]


def declared_version(source: bytes) -> str:
    found = _VERSION.search(source)
    return found[1].decode() if found else ""


def is_own_file(relative: PurePath) -> bool:
    """Caches are not content, and hidden files are where secrets are kept."""
    return not any(part.startswith(".") or part == "__pycache__" for part in relative.parts)


def check_size(source: object, sizes: Iterable[int]) -> None:
    total = 0
    for count, size in enumerate(sizes, 1):
        total += size
        if total > MAX_BYTES or count > MAX_FILES:
            raise UsageError(
                f"{source} is too large to snapshot: the limits are {MAX_BYTES >> 20} MiB and "
                f"{MAX_FILES:,} files. Move data out of the library's package."
            )


def read_files(root: Path, members: Iterable[Path]) -> dict[str, bytes]:
    """The given files and folders below `root`, by relative name."""
    inside = root.resolve()
    paths: list[Path] = []

    def sizes() -> Iterator[int]:
        for member in members:
            for path in [member, *member.rglob("*")] if member.is_dir() else [member]:
                if not is_own_file(path.relative_to(root)):
                    continue
                if not path.resolve().is_relative_to(inside):
                    raise UsageError(f"{path} is a link that leaves {root}: copy its target in, or remove it")
                if path.is_file():
                    paths.append(path)
                    yield path.stat().st_size

    try:
        check_size(root, sizes())
        return {path.relative_to(root).as_posix(): path.read_bytes() for path in paths}
    except OSError as error:
        raise UsageError(f"cannot read {error.filename}: {error.strerror}") from None


def read_archive(source: object, content: bytes, prefix: str = "") -> dict[str, bytes]:
    """The files of a zip archive whose names begin with `prefix`."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = [
            member
            for member in archive.infolist()
            if member.filename.startswith(prefix)
            and not member.is_dir()
            and is_own_file(PurePath(member.filename))
        ]
        check_size(source, (member.file_size for member in members))
        return {member.filename: archive.read(member) for member in members}
