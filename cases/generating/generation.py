"""Generated cases. Case i of an operator is a pure function of the settings and i."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from cases.case import Case
from cases.cells.cell import Cell
from cases.cells.sizes import Boundaries
from cases.conventions import Conventions
from cases.generating.settings import CANN_STYLE, GenerationSettings
from cases.rule import Rule
from cases.tensor import COMPLEX, COMPLEX_OF, Tensor, mapped

if TYPE_CHECKING:
    from cases.generating.sampler import Sampler


@dataclass(frozen=True)
class Generation(GenerationSettings):
    """The generated cases of one operator."""

    @cached_property
    def sampler(self) -> Sampler:
        from cases.generating import cann, sampler  # late: they need numpy and the specs

        real = replace(self, dtypes=(COMPLEX[self._complex_dtype],)) if self._complex_dtype else self
        return cann.CannSampler(real) if self.style == CANN_STYLE else sampler.Sampler(real)

    @property
    def _complex_dtype(self) -> str | None:
        """Complex cases are made only if that one dtype is asked for, from the cases of its parts' dtype."""
        return self.dtypes[0] if self.dtypes and len(self.dtypes) == 1 and self.dtypes[0] in COMPLEX else None

    @property
    def possible(self) -> bool:
        """Whether the filters leave the operator anything."""
        from cases.catalogue import specs

        return self.sampler.possible and not (self._complex_dtype and not specs()[self.op].complex)

    def cases(self, start: int = 0, stop: int | None = None) -> Iterator[Case]:
        """Cases `start` up to `stop`, by default up to `count`."""
        drawn = self.sampler.cases(start, self.count if stop is None else stop)
        return map(self._as_complex, drawn) if self._complex_dtype else drawn

    def _as_complex(self, case: Case) -> Case:
        def changed(tensor: Tensor) -> Tensor:
            is_part = COMPLEX_OF.get(tensor.dtype) == self._complex_dtype
            return replace(tensor, dtype=COMPLEX_OF[tensor.dtype]) if is_part else tensor

        *before, inputs = (mapped(call, changed) for call in (*case.before, case.inputs))
        return replace(case, inputs=inputs, before=tuple(before), into=None)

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
