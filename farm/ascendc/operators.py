"""One operator of a project, as the farm sees it."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from ascendc.project.definition import Definition
from farm.ascendc.binding import Binding, OwnTerms
from farm.ascendc.meanings import meanings, possible_ops
from farm.ascendc.settings_check import check_settings
from farm.host.replies import HostReply
from farm.project.ascendc import OperatorSettings


@dataclass
class Operator:
    key: str
    name: str
    settings: OperatorSettings
    # One of these is set once its host code has been compiled.
    definition: Definition | None = None
    failure: HostReply | None = None

    @cached_property
    def possible_ops(self) -> list[str | None]:
        return possible_ops(self.name, self.settings)

    @cached_property
    def _tried(self) -> list[Binding]:
        assert self.definition
        found = list(meanings(self.definition, self.settings))
        check_settings(self.definition, self.settings, found[0] if found else None)
        return [Binding(self.definition, self.settings, meaning) for meaning in found]

    def binding(self, op: str) -> Binding | None:
        tried = self._tried if self.definition else ()
        return next((one for one in tried if one.spec.name == op and not one.problem), None)

    @cached_property
    def own_terms(self) -> OwnTerms:
        assert self.definition
        check_settings(self.definition, self.settings, None)
        return OwnTerms(self.definition, self.settings)

    @property
    def ops(self) -> list[str]:
        """Ours that it can stand for, the best first. Until it is compiled, this goes by its name alone."""
        names = (
            [one.spec.name for one in self._tried if not one.problem]
            if self.definition
            else self.possible_ops
        )
        return list(dict.fromkeys(filter(None, names)))

    def ops_to_test(self, named: Collection[str] | None) -> list[str]:
        """CANN's RmsNorm is tested as rms_norm_with_rstd, unless a run asks for rms_norm."""
        return [op for op in self.ops if named and op in named] or self.ops[:1]

    @property
    def problem(self) -> str:
        """Why it stands for none of ours."""
        if self.failure:
            return self.failure.message
        if self.definition and self._tried:
            return self._tried[0].problem or ""
        return (
            "it takes other arguments than CANN's"
            if self.possible_ops
            else "the farm has no operator of this name"
        )
