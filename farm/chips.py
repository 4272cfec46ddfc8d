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


def _as_written(name_or_path: str) -> dict[str, Any]:
    path = bundled_chips().get(name_or_path.lower(), Path(name_or_path))
    if not path.is_file():
        problem = f"{path}: no such file" if path.suffix == ".toml" else f"unknown chip {name_or_path!r}"
        raise UsageError(f"{problem}: use {', '.join(bundled_chips())} or a TOML file")
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise UsageError(f"{path}: not a chip file: {error}") from None


def read_chip(name_or_path: str) -> dict[str, Any]:
    """The whole chip: what its file leaves out is the default chip's."""

    def over(defaults: dict[str, Any], given: dict[str, Any], table: str) -> dict[str, Any]:
        whole = dict(defaults)
        for key, value in given.items():
            if key not in defaults:
                raise UsageError(f"{name_or_path}: {cases.unknown(f'key{table}', key, defaults)}")
            if _kind(value) != _kind(defaults[key]):
                raise UsageError(
                    f"{name_or_path}: {key}{table} must be {_kind(defaults[key])}, not {value!r}"
                )
            whole[key] = over(defaults[key], value, f" of [{key}]") if isinstance(value, dict) else value
        return whole

    if not (given := _as_written(name_or_path)):
        raise UsageError(f"{name_or_path}: the file is empty. Start from {bundled_chips()[DEFAULT_CHIP]}")
    return over(_as_written(DEFAULT_CHIP), given, "")


def _kind(value: object) -> str:
    return {int: "a number", float: "a number", str: "text", list: "a list", dict: "a table"}.get(
        type(value), ""
    )


def chip_option(name_or_path: str) -> str | dict[str, Any]:
    """The chip as `configure` takes it: a bundled one by name, the user's own by content."""
    name = name_or_path.lower()
    if name in bundled_chips():
        return name
    return read_chip(name_or_path) | {"name": _as_written(name_or_path).get("name", "custom")}


def boundaries_of(name_or_path: str) -> "cases.Boundaries":
    chip = read_chip(name_or_path)

    def size(key: str) -> int:
        value = (chip | chip["memory"])[key]
        if not isinstance(value, int) or value <= 0:
            raise UsageError(f"{name_or_path}: {key} must be a positive integer, not {value!r}")
        return value

    return cases.Boundaries(
        vector_cores=size("vector_cores"),
        cube_cores=size("cube_cores"),
        block_bytes=size("block_bytes"),
        repeat_bytes=size("repeat_bytes"),
        ub_bytes=size("ub"),
    )
