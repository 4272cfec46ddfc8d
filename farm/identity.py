"""Digests of the farm's own code, which say whether two processes would give the same results."""

import hashlib
import json
from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any


def package_folder(name: str) -> Path:
    """Where an installed package lies, found without importing it."""
    spec = find_spec(name)
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError(name)
    return Path(spec.origin).parent


@cache
def _source_digest(package: str) -> str:
    digest = hashlib.sha256()
    for path in sorted(package_folder(package).rglob("*")):
        if path.suffix in (".py", ".h", ".cpp"):
            digest.update(path.read_bytes())
    return digest.hexdigest()


def _short(*parts: str) -> str:
    return hashlib.sha256("".join(parts).encode()).hexdigest()[:12]


@cache
def farm_version() -> str:
    """Any change to generators, rules or the simulator moves results, so the release number is not enough."""
    packages = ("ascendc", "cases", "farm", "npu", "npu_jit")
    return f"{version('npu-farm')}+{_short(*map(_source_digest, packages))}"


def simulator_fingerprint(chip: Mapping[str, Any]) -> str:
    """Simulated times are comparable only between runs with the same fingerprint."""
    return _short(_source_digest("npu"), _source_digest("ascendc"), json.dumps(chip, sort_keys=True))
