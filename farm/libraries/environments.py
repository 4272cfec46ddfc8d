"""Cached virtual environments for libraries that are named by requirements or a wheel."""

import fcntl
import hashlib
import subprocess
import sys
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path

from farm.errors import LoadError
from farm.secrets import redact
from farm.settings import Settings

HOST_NEEDS = ("numpy", "ml_dtypes!=0.7.0")  # that one takes 0.4 s to import


class InstallError(LoadError):
    """uv could not resolve or install; on a worker that may be the network's fault."""


def _uv(*arguments: str | Path, given: str = "") -> str:
    command = [sys.executable, "-m", "uv", "--quiet", *arguments]
    done = subprocess.run(command, input=given, capture_output=True, text=True)
    if done.returncode:
        raise InstallError(f"cannot install the library: {redact(done.stderr.strip())}")
    return done.stdout


def _key(parts: Sequence[str]) -> str:
    return hashlib.sha256(" ".join([sys.version, *parts]).encode()).hexdigest()[:16]


def resolve(requirements: Sequence[str], settings: Settings, *, remember: bool) -> tuple[str, ...]:
    """Exact versions for the requirements and for what a host needs. Remembered ones work offline."""
    known = settings.folder("environments") / f"{_key(requirements)}.txt"
    if remember and known.exists():
        return tuple(known.read_text().splitlines())
    options = ("--python", sys.executable, "--no-header", "--no-annotate")
    pins = _uv("pip", "compile", "-", *options, given="\n".join([*requirements, *HOST_NEEDS]))
    if remember:
        known.write_text(pins)
    return tuple(pins.splitlines())


def python_with(requirements: Sequence[str], settings: Settings) -> Path:
    """The interpreter of an environment that holds exactly these, built by whoever asks first."""
    folder = settings.folder("environments") / _key(requirements)
    python, ready = folder / "bin" / "python", folder / "ready"
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not ready.exists():
            _uv("venv", "--clear", "--python", sys.executable, folder)
            _uv("pip", "install", "--python", python, "--no-deps", "--compile-bytecode", "--", *requirements)
            ready.touch()
    return python


def installed_digest(distribution: metadata.Distribution) -> str:
    """RECORD lists a hash of every file. Scripts, caches and installers' notes differ by machine."""
    lines = (distribution.read_text("RECORD") or "").splitlines()
    content = sorted(line for line in lines if not any(s in line for s in ("../", ".pyc,", ".dist-info/")))
    return hashlib.sha256("\n".join([distribution.version, *content]).encode()).hexdigest()
