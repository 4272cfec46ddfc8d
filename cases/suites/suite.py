"""A suite, once it has been read."""

from dataclasses import dataclass, field
from typing import Any

from cases.case import Case
from cases.errors import NoSuiteError, SuiteError
from cases.rule import Rule


@dataclass(frozen=True)
class Generate:
    """One `generate` entry of a suite. What it does not give is None."""

    ops: tuple[str, ...]
    dtypes: tuple[str, ...] | None = None
    modes: tuple[str, ...] | None = None
    cases: int | None = None
    rule: Rule | None = None
    invalid: bool | None = None
    max_elements: int | None = None
    filters: dict[str, Any] = field(default_factory=dict)  # further arguments of `Generation`
    seed: int | None = None  # of its own file, in a suite made of a folder


@dataclass(frozen=True)
class Suite:
    name: str
    seed: int | None = None
    generate: list[Generate] = field(default_factory=list)
    cases: list[Case] = field(default_factory=list)
    waivers: list[dict[str, Any]] = field(default_factory=list)
    # Of a folder: its other files, and the case files that could not be read.
    passed_over: list[NoSuiteError] = field(default_factory=list)
    broken: list[SuiteError] = field(default_factory=list)
