"""Cached virtual environments for libraries that are named by requirements or a wheel."""

import hashlib
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

from farm.errors import LoadError
from farm.libraries.git import without_repository
from farm.libraries.locks import locked
from farm.libraries.package_index import index_options, uv_environment
from farm.secrets import redact
from farm.settings import Settings

HOST_NEEDS = ("numpy", "ml_dtypes!=0.7.0")  # that one takes 0.4 s to import
OLDEST_PYTHON = "3.11"


class InstallError(LoadError):
    """uv could not resolve or install; on a worker that may be the network's fault."""


def _uv(*arguments: str | Path, given: str = "") -> str:
    command = [sys.executable, "-m", "uv", "--quiet", *arguments]
    environment = without_repository(uv_environment())
    done = subprocess.run(command, input=given, capture_output=True, text=True, env=environment)
    if done.returncode:
        raise InstallError(f"cannot install the library: {redact(done.stderr.strip())}")
    return done.stdout


def _key(parts: Sequence[str]) -> str:
    return hashlib.sha256(" ".join([sys.version, *parts]).encode()).hexdigest()[:16]


def resolve(requirements: Sequence[str], settings: Settings, *, remember: bool) -> tuple[str, ...]:
    """Exact versions for the requirements and for what a host needs. Remembered ones work offline."""
    known = settings.folder("environments") / f"{_key(requirements)}.pins"
    if remember and known.exists():
        return tuple(known.read_text().splitlines())
    pins = _pins("\n".join([*requirements, *HOST_NEEDS]))
    if remember:
        known.write_text(pins)
    return tuple(pins.splitlines())


def _pins(requirements: str) -> str:
    """With markers for every platform and Python, since a worker's may not be this machine's."""
    command = (
        "pip",
        "compile",
        "-",
        "--python",
        sys.executable,
        "--no-header",
        "--no-annotate",
        *index_options(),
    )
    for oldest in dict.fromkeys([OLDEST_PYTHON, "{}.{}".format(*sys.version_info)]):
        with suppress(InstallError):
            return _uv(*command, "--universal", "--python-version", oldest, given=requirements)
    # A mirror may hold only the packages of its own machines.
    return _uv(*command, given=requirements)


def pinned_release(name: str, pins: Sequence[str]) -> str:
    """The release that the pins give this package, on this machine if they give several."""
    own = [pin for pin in map(Requirement, pins) if pin.name == name]
    own.sort(key=lambda pin: pin.marker is not None and not pin.marker.evaluate())
    return next((rule.version for pin in own for rule in pin.specifier), "")


def python_with(requirements: Sequence[str], settings: Settings) -> Path:
    """The interpreter of an environment that holds exactly these, built by whoever asks first."""
    folder = settings.folder("environments") / _key(requirements)
    python, ready = folder / "bin" / "python", folder / "ready"
    with locked(folder):
        if not ready.exists():
            _uv("venv", "--clear", "--python", sys.executable, folder)
            options = ("--no-deps", "--compile-bytecode", *index_options())
            _uv("pip", "install", "--python", python, *options, "--", *requirements)
            ready.touch()
    return python


def installed_digest(distribution: metadata.Distribution) -> str:
    """RECORD lists a hash of every file. Scripts, caches and installers' notes differ by machine."""
    lines = (distribution.read_text("RECORD") or "").splitlines()
    content = sorted(line for line in lines if not any(s in line for s in ("../", ".pyc,", ".dist-info/")))
    return hashlib.sha256("\n".join([distribution.version, *content]).encode()).hexdigest()
