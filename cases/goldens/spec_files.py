"""A run's files of specs, as source that travels with it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class SpecFiles:
    """Source by relative path. Only `scripts` are run; the others run when a script imports them."""

    scripts: Mapping[str, str] = field(default_factory=dict)
    importable: Mapping[str, str] = field(default_factory=dict)

    def __hash__(self) -> int:
        return hash(tuple(self.scripts.items()))

    def __or__(self, other: SpecFiles) -> SpecFiles:
        """A script that both hold, under any name, is run once."""
        own = {name: source for name, source in self.scripts.items() if source not in other.scripts.values()}
        return SpecFiles({**own, **other.scripts}, {**self.importable, **other.importable})
