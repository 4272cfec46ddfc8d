"""Chip files, read as data: the farm aims its shapes at a chip without importing the simulator."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any

import cases
from farm.errors import UsageError
from farm.identity import package_folder

DEFAULT_CHIP = "910b2"


@cache
def bundled_chips() -> dict[str, Path]:
    return {path.stem: path for path in sorted((package_folder("npu") / "chips").glob("*.toml"))}


def read_chip(name_or_path: str) -> dict[str, Any]:
    path = bundled_chips().get(name_or_path.lower(), Path(name_or_path))
    if not path.is_file():
        raise UsageError(f"unknown chip {name_or_path!r}: use {', '.join(bundled_chips())} or a TOML file")
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise UsageError(f"{path}: not a chip file: {error}") from None


def chip_option(name_or_path: str) -> str | dict[str, Any]:
    """The chip as `configure` takes it: a bundled one by name, the user's own by content."""
    name = name_or_path.lower()
    return name if name in bundled_chips() else read_chip(name_or_path)


def boundaries_of(name_or_path: str) -> "cases.Boundaries":
    def size(*keys: str) -> int:
        value: Any = read_chip(name_or_path)
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        if not isinstance(value, int) or value <= 0:
            raise UsageError(f"{name_or_path}: {'.'.join(keys)} must be a positive integer, not {value!r}")
        return value

    return cases.Boundaries(
        vector_cores=size("vector_cores"),
        cube_cores=size("cube_cores"),
        block_bytes=size("block_bytes"),
        repeat_bytes=size("repeat_bytes"),
        ub_bytes=size("memory", "ub"),
    )
