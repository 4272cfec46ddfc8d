"""All that a version declares about itself, and what follows from it for each operator."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, Self, TypeVar

from pydantic import ValidationError

import cases
from cases.conventions import PYTORCH, Conventions
from farm.errors import LoadError, UsageError
from farm.project.scope import Departure, Numerics, Scope, dtypes_in
from farm.project.settings import FILENAME, ProjectSettings
from farm.project.table import Table

_WithOps = TypeVar("_WithOps", Scope, Departure)


class Declarations(Table):
    """It names each operator explicitly, so that it can be read without the user's specs."""

    # From farm.toml. Only this one is a promise, which the library can break by declining.
    written: Scope = Scope()
    # From the adapter.
    derived: Scope = Scope()
    numerics: Numerics = Numerics()

    @classmethod
    def of(cls, project: ProjectSettings, from_adapter: Mapping[str, Any]) -> Self:
        try:
            adapter = ProjectSettings.model_validate(from_adapter)
        except ValidationError as error:
            problem = error.errors()[0]
            place = ".".join(map(str, problem["loc"]))
            raise LoadError(f"the adapter's declarations(): {place}: {problem['msg']}") from None
        return cls(
            written=_resolved(project.scope, FILENAME),
            derived=_resolved(adapter.scope, "the adapter's declarations()"),
            numerics=adapter.numerics.model_copy(update=project.numerics.model_dump(exclude_unset=True)),
        )

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_defaults=True)

    @property
    def ops(self) -> tuple[str, ...] | None:
        return self.derived.ops if self.written.ops is None else self.written.ops

    @cached_property
    def dtypes(self) -> tuple[str, ...] | None:
        names = self.derived.dtypes if self.written.dtypes is None else self.written.dtypes
        return None if names is None else dtypes_in(names)

    @property
    def departures(self) -> tuple[Departure, ...]:
        return (*self.derived.departures, *self.written.departures)

    def departures_of(self, op: str) -> list[Departure]:
        return [line for line in self.departures if line.ops is None or op in line.ops]

    def claims(self, op: str) -> bool:
        return self.ops is None or op in self.ops

    def dtypes_of(self, spec: "cases.Spec") -> list[str]:
        """Those in which the library claims the operator."""
        conventions = self.conventions(spec.name)
        claimed = (name for name in spec.dtypes if self.dtypes is None or name in self.dtypes)
        return [name for name in claimed if conventions.takes(name, spec.data)]

    def conventions(self, op: str) -> Conventions:
        if op not in self._conventions:
            spec = cases.specs().get(op)
            self._conventions[op] = _joined(self.departures_of(op), self.numerics, spec) if spec else PYTORCH
        return self._conventions[op]

    @cached_property
    def _conventions(self) -> dict[str, Conventions]:
        return {}


def _joined(lines: Iterable[Departure], numerics: Numerics, spec: "cases.Spec") -> Conventions:
    """What a library does without adds up. For the other keys, a later line replaces an earlier one."""
    joined: dict[str, Any] = {"without": (), "attrs": {}, "returns": {}}
    for line in lines:
        joined["without"] = dtypes_in([*joined["without"], *line.without])
        joined["attrs"] |= {name: values for name, values in line.attrs.items() if name in spec.attrs}
        if line.returns:
            dtypes = [name for name in spec.dtypes if line.dtypes is None or name in dtypes_in(line.dtypes)]
            joined["returns"] |= dict.fromkeys(dtypes, line.returns)
        if line.signatures is not None:
            joined["signatures"] = tuple(tuple(name or None for name in one) for one in line.signatures)
        if line.ranks:
            joined["ranks"] = line.ranks
        if line.promotes_scalars and spec.pointwise:
            joined["promotes_scalars"] = True
    conventions = replace(numerics.conventions, **joined)
    return PYTORCH if conventions == PYTORCH else conventions


def _named(table: _WithOps) -> _WithOps:
    return (
        table if table.ops is None else table.model_copy(update={"ops": tuple(cases.select_ops(table.ops))})
    )


def _resolved(scope: Scope, source: str) -> Scope:
    """With families and globs replaced by their operators."""
    try:
        departures = tuple(map(_named, scope.departures))
        for line in departures:
            known = {name for op in line.ops or cases.operators() for name in cases.specs()[op].attrs}
            for name in line.attrs.keys() - known:
                raise cases.SuiteError(cases.unknown("attribute", name, known))
        return _named(scope).model_copy(update={"departures": departures})
    except cases.SuiteError as error:
        raise UsageError(f"{source}: scope: {error}") from None
