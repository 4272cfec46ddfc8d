"""Runs a project's build command in a copy of a version, once on each machine."""

import hashlib
import os
import platform
import shutil
import signal
import site
import subprocess
import sys
import sysconfig
import time
import venv
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from farm.errors import LoadError
from farm.libraries.git import without_repository
from farm.libraries.locks import locked
from farm.libraries.snapshot import Snapshot, unpack
from farm.secrets import environment_without_secrets, redact
from farm.settings import Settings

LOG_LINES_SHOWN = 20
LOG_BYTES_SHOWN = 3000
MAX_LOG_BYTES = 256 * 2**20
# A failure is not repeated by each task of a run, yet the next command tries again: it may have a compiler.
FAILURE_REMEMBERED_SECONDS = 300
_PROCESS_START = time.time()
# ELF, an archive of objects, and Mach-O.
_COMPILED = (b"\x7fELF", b"!<arch>", b"\xcf\xfa\xed\xfe")


class BuildError(LoadError):
    """The build command failed, or took too long."""


@dataclass(frozen=True)
class Build:
    folder: Path

    @property
    def source(self) -> Path:
        return self.folder / "source"

    @property
    def environment(self) -> Path:
        """What the build installs with pip goes here, so that no two versions share it."""
        return self.folder / "environment"

    @property
    def packages(self) -> Path:
        return _packages_of(self.environment)

    @property
    def log(self) -> Path:
        return self.folder.with_suffix(".log")


def built(content_digest: str, fetch: Callable[[], Snapshot], python: Path, settings: Settings) -> Build:
    """`python` has the version's requirements."""
    key = hashlib.sha256(f"{content_digest} {platform.machine()} {sys.version}".encode()).hexdigest()[:16]
    build = Build(settings.folder("builds") / key)
    ready, failed = build.folder / "ready", build.folder.with_suffix(".failed")
    with locked(build.folder):
        if ready.exists():
            return build
        since = max(_PROCESS_START, time.time() - FAILURE_REMEMBERED_SECONDS)
        if not (failed.exists() and failed.stat().st_mtime > since):
            if (problem := _build(build, fetch(), python)) is None:
                ready.touch()
                return build
            failed.write_text(problem)
            shutil.rmtree(build.folder, ignore_errors=True)
        raise BuildError(f"{failed.read_text()}\n{_end_of(build.log)}\nThe whole log is in {build.log}")


def _build(build: Build, snapshot: Snapshot, python: Path) -> str | None:
    """What went wrong, if anything did. It builds in place, because build tools record absolute paths."""
    shutil.rmtree(build.folder, ignore_errors=True)
    _copy_sources(snapshot, build.source)
    venv.create(build.environment, symlinks=True)
    outer = site.getsitepackages() if python == Path(sys.executable) else [_packages_of(python.parents[1])]
    link_to_outer = build.packages / "outer_environment.pth"
    link_to_outer.write_text("".join(f"import site; site.addsitedir({str(one)!r})\n" for one in outer))
    programs = [build.environment / "bin", python.parent, os.environ.get("PATH", os.defpath)]
    variables = without_repository(environment_without_secrets()) | {
        "PATH": os.pathsep.join(map(str, programs)),
        "VIRTUAL_ENV": str(build.environment),
        "PIP_PYTHON": str(build.environment / "bin" / "python"),
        # The data folder may lie inside the user's repository, which the build's git must not find.
        "GIT_CEILING_DIRECTORIES": str(build.folder),
    }
    with build.log.open("wb") as log:
        ending = _run(snapshot, build.source / snapshot.project_folder, variables, log)
    link_to_outer.unlink(missing_ok=True)
    return ending and f"`{redact(snapshot.build)}` {ending}"


def _packages_of(environment: Path) -> Path:
    return Path(sysconfig.get_path("purelib", "venv", {"base": str(environment)}))


def _copy_sources(snapshot: Snapshot, folder: Path) -> None:
    """Compiled files that came with the sources are made to look old, so that `make` does not trust them."""
    (folder / snapshot.project_folder).mkdir(parents=True)
    unpack(snapshot.files, folder)
    now = time.time()
    for path in filter(Path.is_file, folder.rglob("*")):
        name = path.relative_to(folder).as_posix()
        modified = now - (3600 if snapshot.files.get(name, b"").startswith(_COMPILED) else 2)
        os.utime(path, (modified, modified))
        if name in snapshot.executables:
            path.chmod(0o755)


def _run(snapshot: Snapshot, folder: Path, variables: dict[str, str], log: BinaryIO) -> str | None:
    seconds = snapshot.project.build_timeout
    deadline = time.monotonic() + seconds
    process = subprocess.Popen(
        # With -e, a command of several lines ends at the first that fails.
        ["sh", "-e", "-c", snapshot.build],
        cwd=folder,
        env=variables,
        stdin=subprocess.DEVNULL,
        stdout=log,
        stderr=log,
        start_new_session=True,
    )
    try:
        while time.monotonic() < deadline:
            with suppress(subprocess.TimeoutExpired):
                return f"ended with status {process.returncode}" if process.wait(0.25) else None
            if log.tell() > MAX_LOG_BYTES:
                return f"was stopped after printing {MAX_LOG_BYTES >> 20} MiB"
        return f"was stopped after {seconds:g} s. If it needs longer, raise build_timeout in farm.toml."
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _end_of(log: Path) -> str:
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - LOG_BYTES_SHOWN))
        lines = file.read().decode(errors="replace").splitlines()
    return redact("\n".join(f"  {line}" for line in lines[-LOG_LINES_SHOWN:]))
