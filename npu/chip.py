"""Chips are data: a TOML file gives the cores, the memories and the costs."""

import math
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from npu.dtypes import BLOCK, BY_NAME, DType
from npu.isa import LONGEST_QUEUE

FOLDER = Path(__file__).parent / "chips"
DEFAULT = "910b2"
MOST_CORES = 128
LARGEST_LOCAL_MEMORY = 16 << 20


@dataclass(frozen=True, eq=False)
class Chip:
    name: str
    vector_cores: int
    cube_cores: int
    block_bytes: int
    repeat_bytes: int
    clock_mhz: float
    vector_dtypes: frozenset[DType]
    cube_dtypes: frozenset[DType]
    ub: int
    l1: int
    l0a: int
    l0b: int
    l0c: int
    bt: int
    l2: int
    timing: Mapping[str, float]


def load_chip(source: str | Mapping[str, Any] = DEFAULT) -> Chip:
    """A bundled chip by name, or a user's parsed TOML, whose missing keys are the 910B2's."""
    return _bundled(source.lower()) if isinstance(source, str) else _build(source)


@cache
def _bundled(name: str) -> Chip:
    names = sorted(path.stem for path in FOLDER.glob("*.toml"))
    if name not in names:
        raise ValueError(f"chip: there is no chip {name!r}; choose from {', '.join(names)}")
    return _build(_read(name))


def _read(name: str) -> dict[str, Any]:
    return tomllib.loads((FOLDER / f"{name}.toml").read_text())


def _build(given: Mapping[str, Any]) -> Chip:
    data = _overlay(_read(DEFAULT), {"name": "custom", **given}, "")
    memory = data.pop("memory")
    limits = {"vector_cores": MOST_CORES, "cube_cores": MOST_CORES}
    if not isinstance(data["timing"]["burst"], int):
        raise ValueError("chip: timing.burst must be a whole number of bytes")
    for key in ("vector_queue", "copy_queue", "cube_queue"):
        if data["timing"][key] not in range(1, LONGEST_QUEUE + 1):
            raise ValueError(f"chip: timing.{key} must be a whole number from 1 to {LONGEST_QUEUE}")
    limits |= {f"memory.{name}": LARGEST_LOCAL_MEMORY for name in memory if name != "l2"}
    for key, limit in limits.items():
        value = (data | memory)[key.removeprefix("memory.")]
        if not isinstance(value, int) or value > limit:
            raise ValueError(f"chip: {key} must be a whole number up to {limit}, not {value!r}")
    if data["block_bytes"] != BLOCK:
        raise ValueError(f"chip: block_bytes must be {BLOCK}, the only block size that is simulated")
    if data["repeat_bytes"] % BLOCK:
        raise ValueError(f"chip: repeat_bytes must be a multiple of {BLOCK}")
    for key in ("vector_dtypes", "cube_dtypes"):
        if unknown := [name for name in data[key] if str(name) not in BY_NAME]:
            raise ValueError(f"chip: {key} has {unknown[0]!r}; choose from {', '.join(BY_NAME)}")
        data[key] = frozenset(BY_NAME[name] for name in data[key])
    return Chip(**data, **memory)


def _overlay(defaults: dict[str, Any], given: Mapping[str, Any], table: str) -> dict[str, Any]:
    merged = dict(defaults)
    for key, value in given.items():
        if key not in defaults:
            raise ValueError(f"chip: unknown key {table}{key}; choose from {', '.join(defaults)}")
        default = defaults[key]
        if isinstance(default, int | float):
            may_be_zero = table == "timing." and not key.endswith(("rate", "burst"))
            is_number = type(value) in (int, float) and math.isfinite(value)
            if not is_number or value < 0 or (value == 0 and not may_be_zero):
                raise ValueError(f"chip: {table}{key} must be a positive number, not {value!r}")
        elif not isinstance(value, type(default)):
            raise ValueError(f"chip: {table}{key} must be a {type(default).__name__}, not {value!r}")
        merged[key] = _overlay(default, value, f"{key}.") if isinstance(default, dict) else value
    return merged
