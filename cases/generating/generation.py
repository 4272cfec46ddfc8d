"""Generated cases. Case i of an operator is a pure function of the settings and i."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any

from cases.case import Case
from cases.cells.cell import Cell
from cases.cells.sizes import Boundaries
from cases.conventions import Conventions
from cases.generating.settings import CANN_STYLE, GenerationSettings
from cases.rule import Rule

if TYPE_CHECKING:
    from cases.generating.sampler import Sampler


@dataclass(frozen=True)
class Generation(GenerationSettings):
    """The generated cases of one operator."""

    @cached_property
    def sampler(self) -> Sampler:
        from cases.generating import cann, sampler  # late: they need numpy and the specs

        return cann.CannSampler(self) if self.style == CANN_STYLE else sampler.Sampler(self)

    @property
    def possible(self) -> bool:
        """Whether the filters leave the operator anything."""
        return self.sampler.possible

    def cases(self, start: int = 0, stop: int | None = None) -> Iterator[Case]:
        """Cases `start` up to `stop`, by default up to `count`."""
        return self.sampler.cases(start, self.count if stop is None else stop)

    def to_json(self) -> dict[str, Any]:
        data = {each.name: getattr(self, each.name) for each in fields(self)}
        data |= {"rule": self.rule and self.rule.to_json(), "boundaries": self.boundaries._asdict()}
        data["conventions"] = self.conventions.to_json()
        return {name: list(value) if isinstance(value, tuple) else value for name, value in data.items()}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Generation:
        given: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in data.items()}
        given["rule"] = data["rule"] and Rule.from_json(data["rule"])
        given["boundaries"] = Boundaries(**data["boundaries"])
        given["conventions"] = Conventions.from_json(data.get("conventions", {}))
        return cls(**given)


def possible_cells(op: str) -> list[Cell]:
    """The cells that the operator's generator aims at."""
    return Generation(op).sampler.cells()
