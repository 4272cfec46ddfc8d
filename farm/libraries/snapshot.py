"""A version is content: the files of a library and what they load, named by their digest."""

import hashlib
import io
import json
import posixpath
import re
import zipfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePath

import cases
from farm.errors import UsageError
from farm.libraries.dependencies import Dependency
from farm.project.settings import ProjectSettings, parse

MAX_BYTES = 512 * 2**20
MAX_FILES = 100_000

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
    # The requirements as the user wrote them.
    requested: tuple[str, ...] = ()
    # What its files import from the environment. None if that is not followed: for a library on the
    # simulator, which has a fingerprint of its own, and for a version that an earlier farm stored.
    imports: tuple[Dependency, ...] | None = None
    # What its hosts have loaded besides. That is known only after the digest is, so the same content
    # and imports get a new generation when any of this has changed.
    loaded: tuple[Dependency, ...] = ()
    generation: int = 0
    # For a project with no build: the files that its adapter reaches. Its other sources never ran.
    reached: tuple[str, ...] = ()
    # The command that builds it, and the files that the build may run.
    build: str = ""
    executables: tuple[str, ...] = ()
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
    def content_digest(self) -> str:
        """Of all that the farm copies or installs."""
        digest = hashlib.sha256(json.dumps([self.requirements, dict(self.installed)]).encode())
        adapted = self.module.partition(":")[2]
        further = [adapted, self.project_text, self.project_folder, self.build, *self.executables]
        if any(further):
            digest.update(json.dumps(further).encode())
        for name in sorted(self.files):
            digest.update(json.dumps([name, len(self.files[name])]).encode())
            digest.update(self.files[name])
        return digest.hexdigest()

    @property
    def digest(self) -> str:
        return self.digest_of_generation(self.generation)

    def digest_of_generation(self, generation: int) -> str:
        if self.imports is None:
            return self.content_digest
        imports = [(one.name, one.digest) for one in self.imports]
        return hashlib.sha256(json.dumps([self.content_digest, imports, generation]).encode()).hexdigest()

    @property
    def dependencies(self) -> tuple[Dependency, ...]:
        return *(self.imports or ()), *self.loaded

    @property
    def title(self) -> str:
        return title_of(self.label, self.digest)

    @property
    def place(self) -> str:
        """The folder, file or URL that it came from, without the commit."""
        return self.origin.removesuffix(f"@{self.commit}")

    @property
    def project(self) -> ProjectSettings:
        return parse(self.project_text)

    @property
    def specs(self) -> cases.SpecFiles:
        """The files that its farm.toml names as specs."""
        scripts = [posixpath.join(self.project_folder, name) for name in self.project.specs]
        return cases.specs_among(self.files, scripts) if scripts else cases.SpecFiles()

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


def import_folders(module: str, project_folder: str) -> list[str]:
    """The folders of a project that its adapter can import from."""
    beside_adapter = [posixpath.dirname(module)] if module.endswith(".py") else []
    return list(dict.fromkeys([*beside_adapter, project_folder, posixpath.join(project_folder, "src")]))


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
                f"{MAX_FILES:,} files. Move data out of the library, or have git ignore it."
            )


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
